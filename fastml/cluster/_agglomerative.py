"""AgglomerativeClustering. The enumerations follow src_c/cluster/cluster.h."""

import heapq
from collections.abc import Mapping
from enum import IntEnum
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import ClusterMixin
from sklearn.utils import Tags

from fastml._base import Estimator, check_features
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    CALLABLE,
    NON_NEGATIVE,
    NONE,
    RUN_RULES,
    Rule,
    instance,
    one_of,
)
from fastml._samples import check_finite, runs_of
from fastml._types import Data, Floats, Indices
from fastml.cluster._connected import edges_of, link_connected

_LINKAGES = ("single", "complete", "average", "ward")
_SCIPYS_NAMES = {"l2": "euclidean", "l1": "cityblock", "manhattan": "cityblock"}


class Separation(IntEnum):
    EUCLIDEAN, HALF_SQUARED, MANHATTAN, GIVEN = range(4)


def cut_tree(children: Indices, clusters: int) -> Indices:
    """Each row's cluster once the last merges are undone, numbered as scikit-learn numbers them."""
    rows = len(children) + 1
    tops = [-2 * (rows - 1)]
    for _ in range(clusters - 1):
        first, second = children[-tops[0] - rows].tolist()
        heapq.heappush(tops, -first)
        heapq.heappushpop(tops, -second)
    parents, labels = np.arange(2 * rows - 1), np.zeros(2 * rows - 1, np.intp)
    parents[children[: rows - clusters]] = np.arange(rows, 2 * rows - clusters)[:, None]
    for _ in range(rows.bit_length()):
        parents = parents[parents]
    labels[np.negative(tops)] = np.arange(clusters)
    return labels[parents[:rows]]


class AgglomerativeClustering(ClusterMixin, Estimator[None]):
    """Merges the two nearest clusters until one is left, and then undoes the last merges.

    Ward's linkage, and single linkage by Euclidean, Manhattan or cosine distance, need memory only for a copy of X. The
    others hold a matrix of the rows squared.

    Parameters
    ----------
    n_clusters : int or None, default=2
    metric : str or callable, default="euclidean"
        Any that SciPy's `pdist` names, "manhattan", "l1", "l2", "haversine", "precomputed", or a function from X to
        the matrix of distances.
    connectivity : matrix or callable, optional
        Only clusters that it joins may merge.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
    distance_threshold : float, optional
        In place of `n_clusters`, the height from which merges are undone.
    memory, compute_full_tree, compute_distances
        Hints, which change nothing. The whole tree is always kept, with its heights.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The tree, for SciPy's `dendrogram` and `fcluster`.
    labels_, n_clusters_, children_, distances_, n_leaves_, n_connected_components_

    Examples
    --------
    >>> AgglomerativeClustering(linkage="single").fit([[0], [1], [5]]).linkage_matrix_
    array([[0., 1., 1., 2.],
           [2., 3., 4., 3.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_clusters": NONE | AT_LEAST_ONE,
        "metric": instance("a name", str) | CALLABLE,
        "memory": NONE
        | Rule("a folder or a joblib Memory", lambda value: isinstance(value, str) or hasattr(value, "cache")),
        "connectivity": NONE | CALLABLE | Rule("a matrix", lambda value: np.ndim(value) == 2),
        "compute_full_tree": BOOLEAN | one_of("auto"),
        "linkage": one_of(*_LINKAGES),
        "distance_threshold": NONE | NON_NEGATIVE,
        "compute_distances": BOOLEAN,
    }
    max_time = None

    n_clusters: int | None
    metric: Any
    connectivity: Any
    linkage: str
    distance_threshold: float | None

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Build the tree, and cut it."""
        return self._run_fit(X)

    def _build_predictor(self) -> None:
        """It has nothing to say of new rows."""

    def _as_measured(self, X: NDArray[Any], metric: Any) -> tuple[NDArray[Any], Separation]:
        if self.linkage == "ward":  # centroids keep their digits near zero
            return X - X[0].astype(np.float64), Separation.EUCLIDEAN
        if metric in ("euclidean", "cityblock"):
            return X, Separation.EUCLIDEAN if metric == "euclidean" else Separation.MANHATTAN
        if metric == "cosine":
            if not (largest := abs(X.astype(np.float64)).max(axis=1, keepdims=True)).all():
                raise ValueError("Cosine affinity cannot be used when X contains zero vectors")
            X = X / largest  # whose squares neither overflow nor underflow
            return X / np.linalg.norm(X, axis=1, keepdims=True), Separation.HALF_SQUARED
        if metric == "haversine":
            from sklearn.metrics.pairwise import haversine_distances  # slow to import

            metric = haversine_distances
        require_memory(16 * len(X) ** 2, "The distances", "Use fewer rows, or Ward's linkage.")
        distances = (
            np.asarray(metric(X))
            if callable(metric)
            else X
            if metric == "precomputed"
            else squareform(pdist(X, metric))
        )
        if distances.shape != (len(X), len(X)):
            raise ValueError(f"Distance matrix should be square, got matrix of shape {distances.shape}")
        check_finite(distances, "distances")
        return distances, Separation.GIVEN

    def _link(self, job: native.Job, X: NDArray[Any], metric: Any) -> tuple[Floats, int]:
        """Also the number of the graph's components."""
        if self.connectivity is None:
            measured, separation = self._as_measured(X, metric)
            if self.linkage in ("complete", "average"):
                require_memory(8 * len(X) ** 2, f"{self.linkage.title()} linkage", "Use Ward's or single linkage.")
            return native.link_rows(job, measured, separation, _LINKAGES.index(self.linkage)), 1
        graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        X = X.astype(np.float64, copy=False)
        measure = partial(_measure, *self._as_measured(X, metric))
        firsts, seconds, components = edges_of(graph, len(X), measure)
        return link_connected(X, firsts, seconds, measure(firsts, seconds, True), self.linkage), components

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, metric = check_features(self, data[0], reset=True), _SCIPYS_NAMES.get(self.metric, self.metric)
        if not isinstance(X, np.ndarray):
            raise TypeError("Sparse data was passed for X, but dense data is required. Use '.toarray()'.")
        check_finite(X)
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, and the other needs to be None."
            )
        if self.linkage == "ward" and metric != "euclidean":
            raise ValueError(f"{self.metric} was provided as metric. Ward can only work with euclidean distances.")
        if len(X) < max(2, self.n_clusters or 0):
            raise ValueError(
                f"Cannot extract more clusters than samples, and needs at least 2. X has {len(X)} sample(s)."
            )
        merges, components = self._link(job, X, metric)
        children, heights = merges[:, :2].astype(np.intp), merges[:, 2].copy()
        clusters = self.n_clusters or 1 + int(np.count_nonzero(heights >= (self.distance_threshold or 0)))
        self._store(
            linkage_matrix_=merges,
            children_=children,
            distances_=heights,
            n_clusters_=clusters,
            labels_=cut_tree(children, clusters),
            n_leaves_=len(X),
            n_connected_components_=components,
        )

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def _measure(X: Floats, separation: Separation, firsts: Indices, seconds: Indices, are_paired: bool) -> Floats:
    if separation == Separation.GIVEN:
        return X[firsts, seconds] if are_paired else X[np.ix_(firsts, seconds)]
    power = 1 if separation == Separation.MANHATTAN else 2
    if are_paired:
        runs = runs_of(len(firsts), 1e6 / X.shape[1])
        found = np.concatenate(
            [np.zeros(0), *(np.linalg.norm(X[firsts[run]] - X[seconds[run]], power, axis=1) for run in runs)]
        )
    else:
        found = cdist(X[firsts], X[seconds], "minkowski", p=power)
    return found**2 / 2 if separation == Separation.HALF_SQUARED else found
