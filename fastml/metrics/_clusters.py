"""Measures of a clustering. Distances are taken a block at a time, so memory does not grow with their number."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pair_confusion_matrix, pairwise_distances
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from fastml._samples import all_finite, runs_of
from fastml._types import Data, Floats

_BLOCK_ROWS = 1024
# These would take their scale from each block, or are not a distance between rows.
_UNSUITABLE = ("precomputed", "seuclidean", "mahalanobis")


class ClusterSpreads(NamedTuple):
    """For each of the `labels`, the mean and the greatest distance between two of its rows. One row alone has 0."""

    labels: NDArray[Any]
    mean_distances: Floats
    diameters: Floats


def pair_jaccard_score(first: Data, second: Data) -> float:
    """Of the pairs of rows that either clustering puts together, the share that both do. It is 1 if there are none.

    Examples
    --------
    >>> pair_jaccard_score([0, 0, 0, 1], ["a", "a", "b", "b"])
    0.25
    """
    with np.errstate(invalid="ignore"):  # its check for NaN casts the labels first
        (_, only_second), (only_first, both) = pair_confusion_matrix(first, second).tolist()
    return both / either if (either := both + only_first + only_second) else 1.0


def _grouped(X: Data, labels: Data, metric: Any) -> tuple[Any, NDArray[Any], list[int]]:
    """The rows by cluster, the clusters' labels, and where each begins."""
    if metric in _UNSUITABLE:
        raise ValueError(f"metric={metric!r} is not supported. Give the rows, scaled as you want them.")
    check_consistent_length(X, labels)
    rows = check_array(X, accept_sparse="csr", dtype=np.float64)
    found, codes = np.unique(
        check_array(column_or_1d(labels), ensure_2d=False, dtype=None, input_name="labels"), return_inverse=True
    )
    return rows[codes.argsort(stable=True)], found, [0, *np.bincount(codes).cumsum().tolist()]


def _distances(first: Any, second: Any, metric: Any) -> Floats:
    if metric in ("euclidean", "l2", "sqeuclidean") and isinstance(first, np.ndarray):
        first, second = first - first[0], second - first[0]  # or the products would round an offset's digits away
    with np.errstate(over="ignore", invalid="ignore"):
        distances: Floats = pairwise_distances(first, second, metric)
    if not all_finite(distances):
        raise ValueError(f"Some distances by {metric!r} are not finite. Look for constant or very large rows.")
    return distances


def _blocks(first: Any, second: Any, metric: Any) -> Iterator[Floats]:
    for rows in runs_of(first.shape[0], _BLOCK_ROWS):
        for columns in runs_of(second.shape[0], _BLOCK_ROWS**2 // min(first.shape[0], _BLOCK_ROWS)):
            yield _distances(first[rows], second[columns], metric)


def _spread(rows: Any, metric: Any) -> tuple[float, float]:
    total, diameter, count = 0.0, 0.0, rows.shape[0]
    for run in runs_of(count, _BLOCK_ROWS) if count > 1 else ():
        own = np.triu(_distances(rows[run], rows[run], metric), 1)
        for block in chain([own], _blocks(rows[run], rows[run.stop :], metric)):
            total, diameter = total + block.sum(), max(diameter, block.max())
    return 2 * total / max(1, count * (count - 1)), diameter


def cluster_spreads(X: Data, labels: Data, *, metric: Any = "euclidean") -> ClusterSpreads:
    """Each cluster's mean distance and diameter, in any of scikit-learn's metrics between rows.

    Examples
    --------
    >>> cluster_spreads([[0], [1], [3], [9]], [0, 0, 0, 1])
    ClusterSpreads(labels=array([0, 1]), mean_distances=array([2., 0.]), diameters=array([3., 0.]))
    """
    rows, found, starts = _grouped(X, labels, metric)
    return ClusterSpreads(found, *np.transpose([_spread(rows[start:end], metric) for start, end in pairwise(starts)]))


def dunn_index(X: Data, labels: Data, *, metric: Any = "euclidean") -> float:
    """The least distance between rows of two clusters, over the greatest within one. More is better.

    Examples
    --------
    >>> dunn_index([[0], [1], [3], [9]], [0, 0, 0, 1])
    2.0
    """
    rows, found, starts = _grouped(X, labels, metric)
    if len(found) < 2:
        raise ValueError("The Dunn index needs at least 2 clusters, but the labels have 1.")
    gap = min(
        block.min() for start, end in pairwise(starts[:-1]) for block in _blocks(rows[start:end], rows[end:], metric)
    )
    diameter = max(_spread(rows[start:end], metric)[1] for start, end in pairwise(starts))
    return float(gap / diameter if diameter else np.inf if gap else 0)
