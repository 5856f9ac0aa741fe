"""Fits on a real cluster of worker processes on loopback, against the same on one machine."""

import os
import pickle

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import fastml
from fastml.distributed import CascadeSVC, fit_forest, fit_sparse_process, predict_blocks
from fastml.ensemble import ExtraTreesRegressor, RandomForestClassifier, merge_forests
from fastml.gaussian_process import SparseGaussianProcessRegressor
from fastml.kernels import RBF, WhiteKernel
from fastml.svm import SVC


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as connected:
        yield connected


pytestmark = pytest.mark.usefixtures("client")


def blobs(classes=2, by_class=False, rows=3000):
    X, y = make_blobs(rows, 4, centers=classes, cluster_std=3.5, random_state=1)
    order = y.argsort() if by_class else slice(None)
    return X[order], np.array(["a", "b", "c", "d"])[y[order]]


def lazy(*arrays, rows=450):
    return [da.from_array(each, chunks=(rows, *[3] * (each.ndim - 1))) for each in arrays]


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize(
    ("classes", "options"),
    [(2, {}), (2, {"kernel": "linear", "C": 0.1}), (4, {"class_weight": {"a": 3}}), (3, {"class_weight": "balanced"})],
)
def test_the_cascade_reaches_the_single_machines_objective(by_class, classes, options):
    X, y = blobs(classes, by_class)
    single, cascade = SVC(**options).fit(X, y), CascadeSVC(**options).fit(*lazy(X, y))
    assert_allclose(cascade.dual_objective_, single.dual_objective_, rtol=1e-5)
    assert_allclose(cascade.decision_function(*lazy(X)).compute(), single.decision_function(X), atol=0.01)
    assert_array_equal(cascade.support_vectors_, X[cascade.support_])
    assert cascade.kkt_gap_ <= 1e-3
    assert_array_equal(fastml.freeze(pickle.loads(pickle.dumps(cascade))).predict(X), cascade.predict(X))


def test_frames_in_memory():
    X, y = blobs(rows=200)
    assert CascadeSVC().fit(pd.DataFrame(X), pd.Series(y)).score(X, y) == SVC().fit(X, y).score(X, y)


def test_too_few_passes_warn():
    with pytest.warns(ConvergenceWarning, match="violates the KKT"):
        CascadeSVC(max_passes=1).fit(*lazy(*blobs(by_class=True)))


def test_the_cascade_survives_a_lost_worker(client, tmp_path):
    def dying_once(block):
        with open(tmp_path / "reads", "a") as reads:
            reads.write("x")
        if (tmp_path / "reads").stat().st_size > 16 and not (tmp_path / "died").exists():  # in the first feedback
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    X, y = blobs(by_class=True)
    rows = da.from_array(X, chunks=(450, 4)).map_blocks(dying_once, meta=X[:0])
    assert CascadeSVC().fit(rows, *lazy(y)).dual_objective_ == pytest.approx(SVC().fit(X, y).dual_objective_, rel=1e-5)
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


@pytest.mark.parametrize("options", [{"optimizer": None}, {"normalize_y": True}])
def test_the_sparse_process_is_the_single_machines(options):
    rng = np.random.default_rng(0)
    X = np.sort(rng.uniform(0, 6, (6000, 1)), axis=0)
    y = np.column_stack([np.sin(X), 2 + np.cos(X)]) + 0.2 * rng.standard_normal((6000, 2))
    model = SparseGaussianProcessRegressor(RBF() + WhiteKernel(0.1), inducing_points=X[::600], **options)
    single, spread = clone(model).fit(X, y), fit_sparse_process(model, *lazy(X, y, rows=2100))
    assert spread.log_marginal_likelihood_value_ == pytest.approx(single.log_marginal_likelihood_value_)
    assert_allclose(spread.predict(X, return_std=True), single.predict(X, return_std=True), atol=1e-4)


def test_a_forest_from_sorted_rows_with_a_rare_class():
    X, y = blobs(3, by_class=True)
    y[-1] = "d"
    forest = fit_forest(RandomForestClassifier(30, random_state=0), *lazy(X[1::2], y[1::2]))
    assert (len(forest), forest.classes_.tolist()) == (30, list("abcd"))
    assert (
        forest.score(X[::2], y[::2])
        > RandomForestClassifier(30, random_state=0).fit(X[1::2], y[1::2]).score(X[::2], y[::2]) - 0.02
    )
    for method in ("predict", "predict_proba"):
        assert_array_equal(predict_blocks(forest, *lazy(X), method).compute(), getattr(forest, method)(X))
    assert fit_forest(ExtraTreesRegressor(5), *lazy(X, X[:, :2]), n_groups=2).score(X, X[:, :2]) > 0.99


def test_searches_and_ensembles_run_on_the_workers_with_a_thread_each():
    def threads_elsewhere(model, X, y, here=os.getpid()):  # noqa: B008
        return fastml._core.native.default_threads() * (os.getpid() != here)

    X, y = blobs(rows=300)
    scoring = {"accuracy": "accuracy", "threads": threads_elsewhere}
    search, bag = (
        GridSearchCV(SVC(), {"C": [0.1, 1]}, scoring=scoring, refit=False),
        BaggingClassifier(SVC(), random_state=0),
    )
    with joblib.parallel_config("dask", n_jobs=-1):
        results, chances = (
            clone(search).fit(X, y).cv_results_,
            clone(bag).set_params(n_jobs=-1).fit(X, y).predict_proba(X),
        )
    assert results["mean_test_threads"].tolist() == [1, 1]
    assert_array_equal(results["mean_test_accuracy"], search.fit(X, y).cv_results_["mean_test_accuracy"])
    assert_array_equal(chances, bag.fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: CascadeSVC().fit(X, y[1:]), "same number of rows"),
        (lambda X, y: CascadeSVC().fit(X[X[:, 0] > 0], y), "compute_chunk_sizes"),
        (lambda X, y: CascadeSVC().fit(X * np.nan, y), "NaN"),
        (lambda X, y: CascadeSVC().fit(X, y == "z"), "1 class"),
        (lambda X, y: CascadeSVC().fit(X, X[:, 0]), "Unknown label type"),
        (lambda X, y: CascadeSVC(kernel="precomputed").fit(X, y), "precomputed"),
        (lambda X, y: fit_forest(RandomForestClassifier(oob_score=True), X, y), "oob_score"),
        (lambda X, y: fit_forest(SVC(), X, y), "forests"),
        (
            lambda X, y: merge_forests([RandomForestClassifier(1).fit([[0], [1]], [0, k]) for k in (1, 2)]),
            "same columns",
        ),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*lazy(*blobs(rows=900)))
