"""Neighbours are those that measuring every pair finds."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.neighbors as theirs
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import documents, interrupted, labelled, wavy
from scipy.spatial.distance import cdist

from fastml import from_sklearn
from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from fastml.neighbors._search import TreeSearch

METRICS = [
    ("euclidean", {}),
    ("sqeuclidean", {}),
    ("cityblock", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 1.5}),
    ("canberra", {}),
]


def assert_exact(model, queries, distances, count):
    found, points = model.kneighbors(queries, count)
    assert_allclose(found, np.sort(distances)[:, :count], rtol=1e-12, atol=1e-14 * np.median(distances))
    assert_allclose(np.take_along_axis(distances, points, 1), found, rtol=1e-12, atol=1e-14 * np.median(distances))
    assert all(len(set(row)) == count for row in points.tolist())


@pytest.mark.usefixtures("cpu_level")
@given(
    rows=st.integers(1, 300),
    features=st.integers(1, 70),
    share=st.floats(0, 1),
    metric=st.sampled_from(METRICS),
    form=st.sampled_from([np.array, np.float32, np.asfortranarray]),
)
def test_any_shape_and_metric(rows, features, share, metric, form):
    rng, (name, options) = np.random.default_rng(rows), metric
    X, queries = form(rng.standard_normal((rows, features))), form(rng.standard_normal((103, features)))
    model, distances = (
        NearestNeighbors(metric=name, **options).fit(X),
        cdist(queries.astype(float), X.astype(float), name, **options),
    )
    assert_exact(model, queries, distances, 1 + int(share * (rows - 1)))
    radius = share * distances.max() * (1 - 1e-9)
    assert_array_equal(model.radius_neighbors_graph(queries, radius).toarray(), distances <= radius)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e-30,
        lambda X: X * 1e100,
        lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
        lambda X: X * np.where(np.arange(len(X)) % 50 == 7, 1e40, 1)[:, None],
        lambda X: X * [1e8, 1, 1, 1e-8, 1, 1],
    ],
)
def test_offsets_scales_and_outliers(p, change):
    X = change(labelled(400)[0])
    assert_exact(NearestNeighbors(p=p).fit(X[:300]), X[300:], cdist(X[300:], X[:300], "minkowski", p=p), 5)


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("count", [3, 200])
def test_boxes_within_boxes(p, count):
    X = np.random.default_rng(0).standard_normal((9100, 3)) ** 3
    assert_exact(NearestNeighbors(p=p).fit(X[100:]), X[:100], cdist(X[:100], X[100:], "minkowski", p=p), count)


def test_the_earliest_of_equal_points_comes_first():
    X = np.random.default_rng(0).integers(0, 3, (500, 4))
    distances = cdist(X, X) + np.diag(np.full(500, np.inf))
    model = NearestNeighbors(n_neighbors=20).fit(X)
    assert_array_equal(model.kneighbors()[1], distances.argsort(kind="stable")[:, :20])
    assert_array_equal(model.radius_neighbors_graph(radius=2**0.5).toarray(), distances <= 2**0.5)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_the_tree_finds_what_the_core_does(p):
    X = np.random.default_rng(0).random((9000, 2))
    X[:9] = X[0]
    tree, core = (NearestNeighbors(p=p, algorithm=algorithm, radius=0.01).fit(X) for algorithm in ("auto", "brute"))
    assert isinstance(tree._predictor, TreeSearch)
    for queries in (None, X[:600] + 0.001):
        assert_allclose(tree.kneighbors(queries)[0], core.kneighbors(queries)[0])
        assert_array_equal(*(each.radius_neighbors_graph(queries).sorted_indices().indices for each in (tree, core)))
    assert not (tree.kneighbors()[1] == np.arange(9000)[:, None]).any()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("fitted_as", [sp.csr_array, sp.csr_array.toarray])
@pytest.mark.parametrize("asked_as", [sp.csc_matrix, sp.csr_array.toarray])
def test_sparse_rows(metric, fitted_as, asked_as):
    X = sp.csr_array(documents(120, 300)[0] * (np.arange(120) % 9)[:, None])
    expected = theirs.NearestNeighbors(metric=metric).fit(X[:80]).kneighbors(X[80:])[0]
    assert_allclose(
        NearestNeighbors(metric=metric).fit(fitted_as(X[:80])).kneighbors(asked_as(X[80:]))[0], expected, atol=1e-7
    )


def test_given_distances_and_a_callable():
    X, y = labelled(80)
    expected = KNeighborsClassifier().fit(X, y).predict_proba(X + 0.1)
    assert_allclose(
        KNeighborsClassifier(metric="precomputed").fit(cdist(X, X), y).predict_proba(cdist(X + 0.1, X)), expected
    )
    assert_allclose(
        KNeighborsClassifier(metric=lambda a, b: np.linalg.norm(a - b)).fit(X, y).predict_proba(X + 0.1), expected
    )
    graphs = [NearestNeighbors().fit(X).kneighbors_graph(each, 6, "distance") for each in (X, X + 0.1)]
    model = KNeighborsClassifier(metric="precomputed").fit(graphs[0], y)
    assert_allclose(model.predict_proba(graphs[1]), expected)
    with pytest.raises(ValueError, match="7 neighbors"):
        model.kneighbors(graphs[1], 7)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("outputs", [1, 2])
def test_scikit_learns_predictions(weights, outputs):
    X, values = wavy()
    values = values if outputs == 1 else np.column_stack([values, values**2])
    for ours, y in [(KNeighborsClassifier, values.round().astype(int)), (KNeighborsRegressor, values)]:
        expected = getattr(theirs, ours.__name__)(weights=weights, algorithm="kd_tree").fit(X[:200], y[:200])
        for found in (ours(weights=weights).fit(X[:200], y[:200]), from_sklearn(expected)):
            for queries in (X[150:], None):
                assert_allclose(found.predict(queries), expected.predict(queries))
            if ours is KNeighborsClassifier:
                assert_allclose(found.predict_proba(X)[-1], expected.predict_proba(X)[-1])


def test_sorted_radius_results():
    X = labelled()[0]
    found, expected = (
        each(radius=1.5).fit(X).radius_neighbors(X[:9], sort_results=True)
        for each in (NearestNeighbors, theirs.NearestNeighbors)
    )
    assert_array_equal(np.concatenate(found[1]), np.concatenate(expected[1]))


def test_the_model_has_its_own_rows_and_serves_many_threads():
    X, y = labelled(2000)
    queries, model = X[:300] + 0.1, KNeighborsClassifier().fit(X, y)
    expected = pickle.loads(pickle.dumps(model)).predict_proba(queries)
    X[:] = 0
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(model.predict_proba, [queries] * 8)), [expected] * 8)


def test_ctrl_c():
    model = NearestNeighbors().fit(labelled(300_000, 30)[0])
    with interrupted():
        model.kneighbors()


@pytest.mark.parametrize(
    ("metric", "shape"),
    [("euclidean", (5000, 2)), ("sqeuclidean", (90, 3)), ("cosine", (90, 3)), ("canberra", (90, 3))],
)
def test_a_radius_for_each_row(metric, shape, monkeypatch):
    monkeypatch.setattr("fastml.neighbors._search._BLOCK_DISTANCES", 300)
    X, radii = np.random.default_rng(0).random(shape), np.linspace(0, 0.8, 7) + 1e-9
    model = NearestNeighbors(metric=metric).fit(X)
    assert_array_equal(model.radius_neighbors_graph(X[:7], radii).toarray(), cdist(X[:7], X, metric) <= radii[:, None])
    for bad in (radii[1:], -radii, radii * np.nan, "far"):
        with pytest.raises(ValueError, match="one for each of 7 rows"):
            model.radius_neighbors(X[:7], bad)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_huge_rows_are_measured_or_refused(form):
    X = np.array([[0.0, 0], [1, 0], [1, 2], [0, 3]])
    model = NearestNeighbors(n_neighbors=1).fit(form(X))
    for ask in (model.kneighbors, lambda rows: model.radius_neighbors(rows, np.inf)):
        with pytest.raises(ValueError, match="overflowed"):
            ask(form(X * 1e300))
    model = NearestNeighbors(n_neighbors=1, metric="cosine").fit(form(X * 1e-300))
    assert model.kneighbors(form(X[1:] * 1e300))[1].ravel().tolist() == [1, 2, 3]
    assert model.kneighbors(form(X[:1]))[0] == 1


@pytest.mark.parametrize("form", [sp.bsr_array, sp.dia_array, sp.dok_array])
def test_graphs_that_add_or_drop_zeros_are_refused(form):
    with pytest.raises(TypeError, match="explicit zeros"):
        NearestNeighbors(metric="precomputed").fit(form(1 - np.eye(4)))


@pytest.mark.parametrize("outlier", [1e37, 1e200])
def test_an_outlier_does_not_set_the_scale(outlier):
    X = np.random.default_rng(0).random((100, 3))
    X[0, 0] = outlier
    assert_exact(NearestNeighbors().fit(X), X[1:], cdist(X[1:], X), 3)
