"""Frozen predictors from compiled code. These tests also run against the installed wheel."""

import gc
import os
import pickle
import platform
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, labelled, printed_by
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from zoo import FREEZABLE, fitted, predictions

import fastml
from fastml.svm import SVC

HERE = Path(__file__).parent
OK, WRONG_SHAPE, NOT_FINITE, OVERFLOW, SMALL_WORKSPACE = range(5)


def flat_rows(X):
    return np.ascontiguousarray(dense(X).reshape(X.shape[0], -1))


def called(function, rows, workspace=None):
    out = np.full((len(rows), function.n_outputs), np.nan)
    workspace = function.new_workspace() if workspace is None else workspace
    arguments = (rows.ctypes.data, *rows.shape, out.ctypes.data, workspace.ctypes.data, workspace.size)
    return function.call(function.address, *arguments), out


@pytest.fixture(scope="module")
def pipeline():
    X, y = labelled(200, classes=3)
    X += 1e6
    return make_pipeline(StandardScaler(), PCA(5), SVC(probability=True, random_state=0)).fit(X, y + 7), X


@pytest.mark.parametrize("name", FREEZABLE)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_method_through_ctypes(name, dtype):
    model, X = fitted(name)
    frozen, rows = fastml.freeze(model), np.tile(flat_rows(X), (4, 1))
    rows = rows if rows.dtype == np.uint8 and dtype is np.float32 else (rows / max(1, rows.max() / 2)).astype(dtype)
    for method, expected in predictions(frozen, rows).items():
        function = frozen.c_function(method.split()[0], dtype=rows.dtype, return_std=" " in method)
        expected = frozen.classes_.searchsorted(expected) if expected.dtype.kind == "U" else expected
        for count in (1, 3, len(rows)):
            status, out = called(function, rows[:count])
            assert status == OK
            assert_allclose(out, expected[:count].reshape(count, -1), rtol=1e-5, atol=1e-6)


def test_statuses(pipeline):
    model, X = pipeline
    function = fastml.freeze(model).c_function()
    gc.collect()
    assert called(function, X[:0])[0] == OK
    assert called(function, X[:, :5].copy())[0] == WRONG_SHAPE
    assert called(function, np.vstack([X, [np.nan] * 6]))[0] == NOT_FINITE
    assert called(function, np.full((1, 6), 1e200))[0] == OVERFLOW
    assert called(function, X, function.new_workspace()[1:])[0] == SMALL_WORKSPACE
    assert function.call(function.address, X.ctypes.data, 1, 6, None, None, 10**9) == SMALL_WORKSPACE
    with pytest.raises(ValueError, match="no 'transform'"):
        fastml.freeze(model).c_function("transform")
    with pytest.raises(ValueError, match="dtype must be"):
        fastml.freeze(model).c_function(dtype=complex)


def test_it_keeps_within_a_workspace_at_any_alignment(pipeline):
    model, X = pipeline
    function = fastml.freeze(model).c_function()
    memory = np.full(function.workspace_bytes + 200, 77, np.uint8)
    assert_array_equal(called(function, X, memory[101:-99])[1].ravel(), model.predict(X))
    assert set(memory[:101]) == set(memory[-99:]) == {77}


@pytest.mark.parametrize("columns", [30, 900, 40_000])
@pytest.mark.parametrize("usual", [0, 1])
def test_the_workspace_is_enough_for_rows_unlike_any_before(usual, columns):
    rng = np.random.default_rng(0)
    X = abs(usual - (rng.random((60, columns)) < 0.02)).astype(np.float32)
    frozen = fastml.freeze(make_pipeline(MinMaxScaler(clip=True), SVC()).fit(X, np.arange(60) % 2))
    for method in ("predict", "decision_function"):
        assert called(frozen.c_function(method, dtype=np.float32), rng.random((70, columns), np.float32))[0] == OK


def test_from_a_numba_loop(pipeline):
    model, X = pipeline
    function = fastml.freeze(model).c_function("predict_proba")
    call = function.call

    @numba.njit(nogil=True)
    def predict(address, X, out, workspace):
        for i in range(len(X)):
            status = call(address, X[i].ctypes, 1, X.shape[1], out[i].ctypes, workspace.ctypes, workspace.size)
            if status:
                return status
        return 0

    out = np.empty((len(X), function.n_outputs))
    assert predict(function.address, X, out, function.new_workspace()) == OK
    assert_allclose(out, model.predict_proba(X), atol=1e-8)
    assert predict(function.address, X * np.nan, out, function.new_workspace()) == NOT_FINITE


def test_from_a_cython_prange(pipeline, tmp_path, monkeypatch):
    shutil.copy(HERE / "rows_in_parallel.pyx", tmp_path)
    code = """
        from pathlib import Path
        from Cython.Build import cythonize
        from setuptools import Extension, setup
        import fastml

        flags = {"extra_compile_args": ["-fopenmp", "-O0"], "extra_link_args": ["-fopenmp"]}
        extension = Extension("rows_in_parallel", ["rows_in_parallel.pyx"], [fastml.get_include()], **flags)
        beside_the_package = str(Path(fastml.__file__).parent.parent)  # which an editable install leaves off sys.path
        setup(ext_modules=cythonize(extension, include_path=[beside_the_package]), script_args=["build_ext", "-i"])
        """
    printed_by(code, cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    model, X = pipeline
    frozen, rows = fastml.freeze(model), np.vstack([X, [np.inf] * 6])
    out, statuses, takers = import_module("rows_in_parallel").predict(frozen.c_function().address, rows, 4)
    assert_array_equal(out[:-1, 0], model.predict(X))
    assert statuses.tolist() == [OK] * len(X) + [NOT_FINITE]
    assert set(takers) == {0, 1, 2, 3}


@pytest.mark.skipif(sys.platform != "linux" or platform.libc_ver()[0] != "glibc", reason="it wraps glibc's malloc")
def test_not_even_a_threads_first_call_allocates(pipeline, tmp_path):
    library = tmp_path / "count.so"
    source = HERE / "count_allocations.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-pthread", f"-I{fastml.get_include()}", source, "-o", library], check=True
    )
    stored = [(fastml.freeze(model), np.tile(flat_rows(X), (9, 1))) for model, X in (pipeline, *map(fitted, FREEZABLE))]
    (tmp_path / "all").write_bytes(pickle.dumps(stored))
    code = """
        import ctypes, pickle
        import numpy as np

        counter, found = ctypes.CDLL("./count.so"), set()
        for frozen, rows in pickle.load(open("all", "rb")):
            for method in filter(vars(frozen).get, ["predict", "predict_log_proba", "decision_function"]):
                function = frozen.c_function(method, dtype=rows.dtype)
                out, workspace = np.empty((len(rows), function.n_outputs)), function.new_workspace()
                for count in (1, len(rows)):
                    address = ctypes.c_void_p(function.address)
                    found.add(counter.allocations_in_a_call(address, rows.ctypes, count, out.ctypes, workspace.ctypes))
        print(found, counter.allocations_so_far() > 0)
        """
    assert printed_by(code, cwd=tmp_path, env=os.environ | {"LD_PRELOAD": str(library)}) == "{0} True"
