"""What the way of building and installing can break. For a clean environment, so `make test` leaves it out."""

import multiprocessing
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

import fastml
from fastml._core import native
from fastml.svm import SVC

PACKAGE = Path(fastml.__file__).resolve().parent
OPENMP = os.environ.get("EXPECT_OPENMP") != "no"
X, y = make_classification(4000, random_state=0)


def fit(n_jobs):
    return SVC(n_jobs=n_jobs).fit(X, y).dual_objective_


def test_the_installed_package_is_the_one_under_test():
    assert PACKAGE.is_relative_to(Path(sys.prefix).resolve())


@pytest.mark.parametrize("name", ["py.typed", "_core/_native.pyi", "include/fastml.h", "c_api.pxd"])
def test_types_and_headers_are_installed(name):
    assert (PACKAGE / name).is_file()


def test_show_config_tells_of_a_build_without_openmp(capsys):
    fastml.show_config()
    assert ("without OpenMP" not in capsys.readouterr().out) == OPENMP


def test_threadpoolctl_finds_our_openmp():
    if native.default_threads() == 1:
        pytest.skip("there is only one thread to begin with")
    with threadpool_limits(1, user_api="openmp"):
        assert native.default_threads() == 1
    assert native.default_threads() > 1


def test_fits_alternate_with_scikit_learns_openmp():
    expected = fit(n_jobs=1)
    for _ in range(3):
        KMeans(random_state=0).fit(X)
        assert fit(n_jobs=2) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="forking is unsafe on macOS, and Windows cannot")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits():
    expected = fit(n_jobs=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit, [2]).get(timeout=60) == expected


@pytest.mark.skipif(not find_spec("torch"), reason="`make test-torch` installs PyTorch")
@pytest.mark.parametrize("imports", ["torch, fastml.svm", "fastml.svm, torch"])
def test_fits_alternate_with_pytorchs_threads(imports):
    code = f"""if True:
        import {imports}
        from sklearn.datasets import make_classification
        for _ in range(3):
            assert (torch.ones(600, 600) @ torch.ones(600, 600)).min() == 600
            print(fastml.svm.SVC(n_jobs=2).fit(*make_classification(4000, random_state=0)).dual_objective_)
        """
    printed = subprocess.run(
        [sys.executable, "-I", "-c", code], capture_output=True, check=True, text=True, timeout=300
    )
    assert printed.stdout.splitlines() == [str(fit(n_jobs=1))] * 3
