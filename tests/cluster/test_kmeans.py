"""k-means against scikit-learn from equal starts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, documents, interrupted
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from fastml.cluster import KMeans, kmeans_plusplus


def assert_agrees(X, count, weights=None, **parameters):
    start = X[:count].toarray() if sp.issparse(X) else X[:count]
    ours, theirs = (
        kind(count, init=start, **parameters).fit(X, sample_weight=weights) for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert_allclose(ours.inertia_, theirs.inertia_, atol=1e-10)
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert_allclose(ours.score(X), theirs.score(X), atol=1e-10)


@pytest.mark.usefixtures("cpu_level")
@given(rows=st.integers(150, 3000), features=st.integers(1, 70), count=st.integers(1, 40), weighted=st.booleans())
def test_equal_starts_give_scikit_learns_clusters(rows, features, count, weighted):
    weights = np.random.default_rng(rows).uniform(0.1, 3, rows) if weighted else None
    assert_agrees(blobs(rows, features, seed=rows), count, weights)


@pytest.mark.parametrize("parameters", [{"max_iter": 1}, {"max_iter": 4}, {"tol": 0}, {"tol": 0.1}], ids=str)
def test_it_stops_where_scikit_learn_does(parameters):
    assert_agrees(blobs(9000, 9), 150, **parameters)


@pytest.mark.usefixtures("cpu_level")
def test_sparse_rows():
    assert_agrees(sp.csr_array(blobs(2000, 30).clip(1) - 1), 7)
    X = documents(500)[0]
    X.data *= np.random.default_rng(0).uniform(0.9, 1.1, X.nnz)
    assert_agrees(X, 5)


@pytest.mark.parametrize(
    "change", [lambda X: X + 1e9, lambda X: X * 2.0**-150, lambda X: X * 2.0**150, np.asfortranarray]
)
def test_offsets_and_scales_change_no_label(change):
    X = blobs(3000).round(3)
    plain, changed = (KMeans(9, init=each[:9]).fit(each) for each in (X, change(X)))
    assert_array_equal(changed.labels_, plain.labels_)
    assert_array_equal(changed.predict(change(X)), plain.labels_)


def test_tight_clusters_far_apart_are_told_apart():
    X = 1e-3 * blobs(2000, 20) + 1e6 * (np.arange(2000) % 2)[:, None]
    model = KMeans(8, random_state=0).fit(X)
    assert_array_equal(model.labels_, cdist(X, model.cluster_centers_).argmin(axis=1))


def test_weights_repeat_and_drop_rows():
    X, weights = blobs(), np.arange(300) % 3
    weighted = KMeans(5, init=X[:5], tol=0).fit(X, sample_weight=weights)
    assert_allclose(weighted.cluster_centers_, KMeans(5, init=X[:5], tol=0).fit(X.repeat(weights, 0)).cluster_centers_)
    assert weights[kmeans_plusplus(X, 50, sample_weight=weights, random_state=0)[1]].all()


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_fewer_distinct_rows_than_clusters(init):
    X = np.array([[0.0, 1], [2, 3], [9, 9]]).repeat(20, axis=0)
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
        model = KMeans(5, init=init, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_[model.labels_], X, atol=1e-12)
    assert np.isfinite(model.cluster_centers_).all()


def test_an_empty_cluster_takes_the_farthest_row():
    X = blobs()
    start = np.vstack([X[:3], np.full(5, 1e3)])
    ours, theirs = (kind(4, init=start).fit(X) for kind in (KMeans, sklearn.cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)


def test_starts_are_as_good_as_scikit_learns():
    X = blobs(2000, 6, count=30)
    ours, theirs = (
        np.mean([cdist(X, seeding(X, 30, random_state=seed)[0], "sqeuclidean").min(axis=1).sum() for seed in range(30)])
        for seeding in (kmeans_plusplus, sklearn.cluster.kmeans_plusplus)
    )
    assert ours < 1.02 * theirs


def test_the_same_bits_on_any_threads():
    X = blobs(40_000, 20).astype(np.float32)
    one, every = (KMeans(30, random_state=0, max_iter=20, n_jobs=n_jobs).fit(X) for n_jobs in (1, -1))
    assert_array_equal(one.cluster_centers_, every.cluster_centers_)
    assert (one.inertia_, one.cluster_centers_.dtype) == (every.inertia_, np.float32)


def test_time_limit_and_interrupt():
    X = np.random.default_rng(0).standard_normal((100_000, 50))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert KMeans(50, max_time=1e-3).fit(X).predict(X[:500]).max() > 20
    with interrupted():
        KMeans(2000, n_init=100).fit(X)


def test_sparse_rows_far_from_zero():
    X = blobs().clip(0).round(2)
    far = sp.csr_array(X + np.array([0, 1e9, 0, 1e8, 0]))
    plain, model = KMeans(4, init=X[:4]).fit(X), KMeans(4, init=far[:4].toarray()).fit(far)
    assert_array_equal([model.labels_, model.predict(far)], [plain.labels_] * 2)
    assert_allclose(model.transform(far[:1]), plain.transform(X[:1]), atol=1e-5)
    assert_allclose([model.inertia_, -model.score(far)], plain.inertia_, rtol=1e-6)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_many_trials_find_the_best_next_seed(form):
    X = np.random.default_rng(0).random((12, 2))
    first, second = kmeans_plusplus(form(X), 2, n_local_trials=300, random_state=0)[1]
    squares = cdist(X, X, "sqeuclidean")
    assert second == np.minimum(squares, squares[first]).sum(axis=1).argmin()
    assert len(set(kmeans_plusplus(form(X), 12, n_local_trials=1)[1])) == 12


def test_seeding_takes_odd_data_or_names_the_cause():
    X = np.random.default_rng(0).integers(0, 2, (30, 6)).astype(np.float64)
    expected, frame = kmeans_plusplus(X, 3, random_state=0)[0], pd.DataFrame(X).add_prefix("x")
    arrays = [X.astype(dtype) for dtype in (">f8", np.float16, bool, object)]
    for held in (*arrays, np.flip(np.flip(X).copy()), frame.convert_dtypes(), pl.from_pandas(frame)):
        assert_array_equal(kmeans_plusplus(held, 3, random_state=0)[0], expected)
    bad = {"0 sample": X[:0], "n_samples=1": X[:1], "NaN": X * np.nan, "inf": X + np.inf, "2D": X[0]}
    for cause, held in (bad | {"overflow": X * 1e300, "string": np.full(X.shape, "a")}).items():
        with pytest.raises(ValueError, match=cause):
            kmeans_plusplus(held, 3)


@pytest.mark.parametrize("rows", [1, 200])
def test_sparse_rows_far_from_zero_beside_a_distant_centre(rows):
    far = np.column_stack([1e9 + np.random.default_rng(0).normal(size=200) + np.repeat([0, 10], 100), np.zeros(200)])
    model, X = KMeans(3, random_state=0).fit(np.vstack([far, [[0, 1]] * 5])), far[:rows]
    np.testing.assert_array_equal(model.predict(sp.csr_array(X)), model.predict(X))
    np.testing.assert_allclose(model.transform(sp.csr_array(X)), model.transform(X), atol=1e-5)
