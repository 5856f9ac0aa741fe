"""Three ways to find neighbours: the core's, SciPy's k-d tree, and from distances that are worked out in blocks."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances

from fastml._core import native
from fastml._samples import check_finite, densified, runs_of
from fastml._types import Floats, Indices, Matrix

_POWERS = {
    "euclidean": 2,
    "l2": 2,
    "manhattan": 1,
    "l1": 1,
    "cityblock": 1,
    "chebyshev": math.inf,
    "infinity": math.inf,
}
_BLOCK_DISTANCES = 1 << 22
_QUERIES_FOR_EACH_THREAD = 250

# With more features, or fewer points, the core is quicker than the tree.
_TREE_FEATURES, _TREE_POINTS = 2, 5000

Radius = float | Floats  # for all the queries, or for each


class Found(NamedTuple):
    """For one query after another."""

    distances: Floats
    points: Indices
    counts: Indices


class Search:
    """Queries of None are the points, of which none is then its own neighbour."""

    def nearest(self, X: Matrix | None, count: int, n_jobs: int | None) -> tuple[Floats, Indices]:
        raise NotImplementedError

    def within(self, X: Matrix | None, radius: Radius, n_jobs: int | None) -> Found:
        raise NotImplementedError


def _of_unit_length(X: Any) -> Any:
    """Each row is first divided by its largest value, so that its squares neither overflow nor underflow."""
    check_finite(X)
    if isinstance(X, np.ndarray):
        X = X / np.maximum(abs(X.astype(np.float64)).max(axis=1, keepdims=True), np.finfo(np.float64).tiny)
        return X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1)
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    counts = np.diff(X.indptr)
    starts, counts = X.indptr[:-1][counts > 0], counts[counts > 0]
    X.data /= np.maximum.reduceat(abs(X.data), starts).repeat(counts)
    X.data /= np.sqrt(np.add.reduceat(X.data**2, starts)).repeat(counts)
    return X


class CoreSearch(Search):
    def __init__(self, points: Matrix, power: float, metric: str, n_jobs: int | None) -> None:
        self._points, self._power, self._n_jobs = points, power, n_jobs
        self._is_cosine, self._squares = metric == "cosine", metric == "sqeuclidean"

    @cached_property
    def _prepared(self) -> tuple[Matrix, native.NeighbourIndex]:
        points = _of_unit_length(self._points) if self._is_cosine else self._points
        return points, native.NeighbourIndex(points, self._power, self._is_cosine, self._n_jobs)

    def _queries(self, X: Any) -> tuple[Matrix, int]:
        if X is None:
            return self._prepared[0], 0
        if (type(X) is not np.ndarray or type(self._points) is not np.ndarray) and sp.issparse(X) != sp.issparse(
            self._points
        ):
            X = sp.csr_array(X, dtype=np.float64) if isinstance(X, np.ndarray) else X.toarray()
        return _of_unit_length(X) if self._is_cosine else X, -1

    def nearest(self, X: Matrix | None, count: int, n_jobs: int | None) -> tuple[Floats, Indices]:
        queries, first_point = self._queries(X)
        distances, points = self._prepared[1].nearest(queries, count, first_point, n_jobs)
        return distances**2 if self._squares else distances, points

    def within(self, X: Matrix | None, radius: Radius, n_jobs: int | None) -> Found:
        queries, first_point = self._queries(X)
        distances, points, counts = self._prepared[1].within(
            queries, radius**0.5 if self._squares else radius, first_point, n_jobs
        )
        return Found(distances**2 if self._squares else distances, points, counts)


class TreeSearch(CoreSearch):
    """The core serves only for a radius for each query."""

    @staticmethod
    def _grown(points: Matrix) -> "KDTree[Any]":
        check_finite(points)
        return KDTree(densified(points), 24, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _tree(self) -> "KDTree[Any]":
        return self._grown(self._points)

    def nearest(self, X: Matrix | None, count: int, n_jobs: int | None) -> tuple[Floats, Indices]:
        tree = self._tree
        # Points that are near each other in the tree find what they need in the cache.
        queries = tree.data[tree.indices] if X is None else densified(X)
        check_finite(queries)
        threads = len(queries) // _QUERIES_FOR_EACH_THREAD
        if threads > 1:
            threads = min(threads, n_jobs if n_jobs and n_jobs > 0 else native.default_threads() + 1 + (n_jobs or -1))
        found: Any = tree.query(queries, count + (X is None), p=self._power, workers=max(1, threads))
        distances, points = (each.reshape(len(queries), -1) for each in found)
        if points.max() >= tree.n:
            raise ValueError("The distances overflowed. Scale the features to about 1.")
        if X is not None:
            return distances, points
        others = points != tree.indices[:, None]
        others[others.all(axis=1), -1] = False  # copies of a point have crowded it out
        order = tree.indices.argsort()
        return distances[others].reshape(-1, count)[order], points[others].reshape(-1, count)[order]

    def within(self, X: Matrix | None, radius: Radius, n_jobs: int | None) -> Found:
        if isinstance(radius, np.ndarray):
            return super().within(X, radius, n_jobs)
        queries = self._tree if X is None else self._grown(X)
        pairs: Any = queries.sparse_distance_matrix(self._tree, radius, self._power, output_type="ndarray")
        pairs = pairs[pairs["i"] != pairs["j"]] if X is None else pairs
        order = (pairs["i"] * self._tree.n + pairs["j"]).argsort()
        return Found(pairs["v"][order], pairs["j"][order], np.bincount(pairs["i"], minlength=queries.n))


def check_distances(X: Matrix) -> None:
    check_finite(X)
    if X.size and (X if isinstance(X, np.ndarray) else X.data).min() < 0:
        raise ValueError("Negative values in data passed to precomputed distance matrix.")


class BlockSearch(Search):
    """`measure` gives the distances from some queries to all the points. With None, queries are those distances."""

    def __init__(self, points: Matrix, measure: Callable[[Matrix], Any] | None) -> None:
        self._points, self._measure, self._selector = points, measure, native.NeighbourIndex()

    def _blocks(self, X: Matrix | None) -> Iterator[tuple[Any, slice]]:
        """Distances, and the queries that they are from."""
        queries = self._points if X is None else X
        if self._measure is None:
            check_distances(queries)
            yield queries, slice(0, queries.shape[0])
            return
        for rows in runs_of(queries.shape[0], _BLOCK_DISTANCES / self._points.shape[0]):
            yield self._measure(queries[rows]), rows

    def nearest(self, X: Matrix | None, count: int, n_jobs: int | None) -> tuple[Floats, Indices]:
        found = [
            self._selector.nearest(block, count, rows.start if X is None else -1, n_jobs)
            for block, rows in self._blocks(X)
        ]
        distances, points = map(np.concatenate, zip(*found, strict=True))
        if points.min() < 0:
            raise ValueError(f"{count} neighbors per samples are required, but some have distances to fewer points.")
        return distances, points

    def within(self, X: Matrix | None, radius: Radius, n_jobs: int | None) -> Found:
        found = [
            self._selector.within(
                block,
                radius[rows] if isinstance(radius, np.ndarray) else radius,
                rows.start if X is None else -1,
                n_jobs,
            )
            for block, rows in self._blocks(X)
        ]
        return Found(*map(np.concatenate, zip(*found, strict=True)))


def _by_distance_metric(metric: Any, points: Matrix, queries: Matrix) -> Any:
    check_finite(queries)
    return metric.pairwise(queries, points)


def open_search(points: Matrix, metric: Any, options: dict[str, Any], algorithm: str, n_jobs: int | None) -> Search:
    if metric == "precomputed":
        return BlockSearch(points, None)
    if hasattr(metric, "pairwise"):  # one of scikit-learn's DistanceMetric objects
        return BlockSearch(points, partial(_by_distance_metric, metric, points))
    name = metric if isinstance(metric, str) else ""
    (rows, features), is_dense = points.shape, isinstance(points, np.ndarray)
    power = options["p"] if name == "minkowski" and options.keys() == {"p"} else 0 if options else _POWERS.get(name, 0)
    if is_dense and power >= 1 and algorithm != "brute" and features <= _TREE_FEATURES and rows >= _TREE_POINTS:
        return TreeSearch(points, power, name, n_jobs)
    power = 2 if name in ("cosine", "sqeuclidean") and not options else power
    if power == 2 or (power >= 1 and is_dense):
        return CoreSearch(points, power, name, n_jobs)
    measure = partial(pairwise_distances, Y=points, metric=metric, **options)
    if name:
        pairwise_distances(points[:1], points[:1], metric=metric, **options)  # which refuses one that it does not know
    return BlockSearch(points, measure)
