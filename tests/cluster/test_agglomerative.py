"""Linkages against SciPy, and cuts and graphs against scikit-learn."""

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import added_megabytes, blobs, interrupted
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from fastml.cluster import AgglomerativeClustering

LINKAGES = ["single", "complete", "average", "ward"]


def tree_of(X, linkage, **parameters):
    return AgglomerativeClustering(linkage=linkage, **parameters).fit(X).linkage_matrix_


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("linkage", LINKAGES)
@given(rows=st.integers(2, 500), features=st.integers(1, 40))
def test_linkages_are_scipys(linkage, rows, features):
    X = blobs(rows, features, seed=rows)
    assert_allclose(tree_of(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-9)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_many_rows_on_any_threads(linkage):
    X = blobs(3000, 9)
    assert_allclose(found := tree_of(X, linkage), hierarchy.linkage(X, linkage), rtol=1e-9)
    assert_array_equal(tree_of(X, linkage, n_jobs=1), found)


@pytest.mark.parametrize("linkage", LINKAGES[:3])
@pytest.mark.parametrize("metric", ["cityblock", "cosine", "seuclidean", "precomputed"])
def test_other_metrics(linkage, metric):
    X = blobs(200)
    found = tree_of(cdist(X, X) if metric == "precomputed" else X, linkage, metric=metric)
    assert_allclose(found, hierarchy.linkage(X, linkage, metric.replace("precomputed", "euclidean")), atol=1e-12)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_offsets_and_scales(linkage):
    X = (blobs(400) * 2**18).round() / 2**18
    expected = tree_of(X, linkage)
    assert_allclose(tree_of(X + 1e9, linkage), expected, rtol=1e-9)
    for scale in (2.0**-100, 2.0**100):
        assert_allclose(tree_of(X * scale, linkage), expected * [1, 1, scale, 1], rtol=1e-9)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("values", [1, 2, 6])
def test_ties_and_copies_merge_a_nearest_pair_each_time(linkage, values):
    X = np.random.default_rng(0).integers(values, size=(60, 3)).astype(float)
    between = {
        "single": lambda a, b: cdist(a, b).min(),
        "complete": lambda a, b: cdist(a, b).max(),
        "average": lambda a, b: cdist(a, b).mean(),
        "ward": lambda a, b: np.linalg.norm(a.mean(0) - b.mean(0)) * np.sqrt(2 / (1 / len(a) + 1 / len(b))),
    }[linkage]
    clusters = dict(enumerate(X[:, None]))
    for new, (first, second, height, size) in enumerate(tree_of(X, linkage), len(X)):
        least = min(between(clusters[a], clusters[b]) for a in clusters for b in clusters if a < b)
        assert_allclose([height, between(clusters[first], clusters[second])], least, atol=1e-9)
        clusters[new] = np.vstack([clusters.pop(first), clusters.pop(second)])
        assert size == len(clusters[new])


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("cut", [{"n_clusters": 1}, {"n_clusters": 7}, {"n_clusters": None, "distance_threshold": 2}])
@pytest.mark.parametrize("is_connected", [False, True])
def test_cuts_are_scikit_learns(linkage, cut, is_connected):
    X = blobs(200, count=1)
    parameters = cut | {"linkage": linkage, "connectivity": kneighbors_graph(X, 6) if is_connected else None}
    ours, theirs = (
        kind(**parameters, compute_full_tree=True, compute_distances=True).fit(X)
        for kind in (AgglomerativeClustering, sklearn.cluster.AgglomerativeClustering)
    )
    assert_allclose(ours.distances_, theirs.distances_)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    if linkage != "single":  # for which scikit-learn does not order each pair
        assert_array_equal(ours.labels_, theirs.labels_)


def test_scipy_draws_and_cuts_the_tree():
    model = AgglomerativeClustering(4).fit(blobs())
    assert adjusted_rand_score(hierarchy.fcluster(model.linkage_matrix_, 4, "maxclust"), model.labels_) == 1
    assert sorted(hierarchy.dendrogram(model.linkage_matrix_, no_plot=True)["leaves"]) == list(range(300))


def test_a_graph_in_pieces_is_completed():
    X = np.array([[0], [1], [10], [11.5]])
    with pytest.warns(UserWarning, match="connected components"):
        assert_allclose(tree_of(X, "single", connectivity=kneighbors_graph(X, 1))[:, 2], [1, 1.5, 9])


@pytest.mark.parametrize("linkage", ["single", "ward"])
def test_memory_follows_the_rows(linkage):
    set_up = "from fastml.cluster import *; X = np.random.default_rng(0).standard_normal((15_000, 4))"
    assert added_megabytes(set_up, f"AgglomerativeClustering(linkage={linkage!r}).fit(X)") < 30


def test_too_many_rows_for_a_matrix_are_refused():
    with pytest.raises((MemoryError, ValueError), match="Ward"):
        tree_of(np.zeros((2_000_000, 1)), "average")


@pytest.mark.parametrize("linkage", ["single", "ward"])
def test_interrupt(linkage):
    X = np.random.default_rng(0).standard_normal((300_000, 30))
    with interrupted():
        tree_of(X, linkage)


@pytest.mark.parametrize(("metric", "scale"), [("haversine", 1), ("cosine", 1e300), ("cosine", 1e-300)])
def test_angles(metric, scale):
    X = np.random.default_rng(0).random((20, 2))
    expected = sklearn.cluster.AgglomerativeClustering(metric=metric, linkage="single", compute_distances=True).fit(X)
    assert_allclose(
        AgglomerativeClustering(metric=metric, linkage="single").fit(X * scale).distances_, expected.distances_
    )
