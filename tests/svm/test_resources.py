"""Threads, memory, time limits, interrupts and forks."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import added_megabytes, documents, interrupted, labelled, outputs, wavy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastml.svm import SVC, SVCCV, SVR, LinearSVC, NuSVC

REPEATABLE = {
    "binary": (SVC(C=5), lambda: labelled(6000)),
    "deep": (SVC(C=5), lambda: labelled(2500, features=300)),
    "classes": (SVC(probability=True, random_state=0), lambda: labelled(1500, classes=6)),
    "nu": (NuSVC(), lambda: labelled(3000)),
    "regression": (SVR(C=5), lambda: wavy(5000)),
    "text": (SVC(), lambda: documents(1500)),
    "search": (SVCCV(Cs=[1, 5], gammas=[0.1]), lambda: labelled(1500)),
    "newton": (LinearSVC(), lambda: labelled(30_000, features=30)),
    "descent": (LinearSVC(dual=True, C=0.01, random_state=0), lambda: labelled(9000, classes=4)),
}


@pytest.mark.parametrize("case", REPEATABLE)
def test_same_bits_at_any_thread_count_and_cache_size(case):
    model, make_data = REPEATABLE[case]
    X, y = make_data()
    expected = outputs(clone(model).set_params(n_jobs=1).fit(X, y), X)
    for setting in [{"n_jobs": None}, {"n_jobs": 5}, {"cache_size": 0.01}, {"cache_size": 8}, {"cache_size": 25}]:
        if setting.keys() <= model.get_params().keys():
            assert_array_equal(outputs(clone(model).set_params(**setting).fit(X, y), X), expected, err_msg=str(setting))


def test_one_fresh_model_serves_many_threads():
    X, y = labelled(2000, classes=4)
    model = SVC().fit(X, y)
    for method in ("predict", "decision_function"):
        fresh = getattr(pickle.loads(pickle.dumps(model)), method)
        with ThreadPoolExecutor(8) as pool:
            for result in pool.map(fresh, [X] * 16):
                assert_array_equal(result, getattr(model, method)(X))


def test_one_row_equals_its_place_in_a_batch():
    X, y = labelled(classes=7)
    model = SVC().fit(X, y)
    assert_array_equal(np.vstack([model.decision_function(row[None]) for row in X]), model.decision_function(X))


def fit_large():
    return SVC(n_jobs=2).fit(*labelled(4000)).dual_objective_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected = fit_large()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_large).get(timeout=120) == expected


def test_fits_beside_busy_processes_agree():
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        jobs = [pool.apply_async(SVC(n_jobs=4).fit, labelled(4000)) for _ in range(3)]
        assert [job.get(timeout=240).dual_objective_ for job in jobs] == [fit_large()] * 3


@pytest.mark.parametrize("model", [SVC(C=100), LinearSVC(loss="hinge", C=100, max_iter=10**9, tol=1e-12)], ids=repr)
def test_an_interrupt_leaves_the_model_as_it_was(model):
    """Either fit would run for many minutes."""
    X, y = labelled(200_000, features=20, noise=5)
    before = model.fit(np.eye(20), y[:20]).predict(X[:100])
    with interrupted():
        model.fit(X, y)
    assert_array_equal(model.predict(X[:100]), before)


@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_max_time_gives_a_useful_model(machine):
    X, y = labelled(202_000, features=20, noise=3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(max_time=1).fit(X[2000:], y[2000:])
    assert model.score(X[:2000], y[:2000]) > 0.65


def test_500_classes_of_3_rows():
    set_up = "y = np.arange(1500) // 3; X = rng.standard_normal((500, 8))[y] + 0.01 * rng.standard_normal((1500, 8))"
    work = "model = SVC(C=100).fit(X, y); assert model.score(X, y) > 0.99; model.decision_function(X)"
    assert added_megabytes(set_up, work) < 120


def test_cache_size_limits_the_memory_of_200000_rows():
    set_up = "X = rng.standard_normal((200_000, 300)); y = np.arange(len(X)) % 2; X[1::2] += 0.4"
    assert added_megabytes(set_up, "SVC(cache_size=200).fit(X, y)") < 200


def test_a_billion_sparse_columns_take_no_memory():
    set_up = (
        "import scipy.sparse as sp; y = np.arange(300) % 2; columns = rng.integers(1, 10**9, (300, 20)); "
        "columns[:, 0] = y; X = sp.csr_array((np.ones(6000), columns.ravel(), np.arange(0, 6001, 20)), (300, 10**9))"
    )
    work = "assert all(SVC(kernel=kernel).fit(X, y).score(X, y) == 1 for kernel in ('rbf', 'linear'))"
    assert added_megabytes(set_up, work) < 50
