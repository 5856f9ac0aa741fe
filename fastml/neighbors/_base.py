"""What every estimator that searches its rows shares."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from fastml._base import Estimator, as_configured_csr, check_features, float_type, sharing_docs, warn_caller
from fastml._covariance import is_named
from fastml._memory import require_memory
from fastml._parameters import (
    AT_LEAST_ONE,
    CALLABLE,
    NONE,
    POSITIVE_OR_INFINITE,
    RUN_RULES,
    Rule,
    check_parameters,
    instance,
    one_of,
)
from fastml._samples import check_finite, with_rows_together
from fastml._types import Data, Floats, Indices, Matrix
from fastml.neighbors._search import Search, check_distances, open_search

MODE = {"mode": one_of("connectivity", "distance")}
_NAMED_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}

with_shared_docs = sharing_docs(
    search="""
        metric : str or callable, default="minkowski"
            Any that scikit-learn's `pairwise_distances` takes, or "precomputed". Minkowski's and the cosine are quick.
        p : float, default=2
            Minkowski's power.
        metric_params : dict, optional
        algorithm, leaf_size
            Hints. A k-d tree is used for many rows of one or two features, unless `algorithm` is "brute".
        n_jobs : int, optional
            The most threads to use. By default, all usable cores.
        """,
    weights="""
        n_neighbors : int, default=5
        weights : {"uniform", "distance"} or callable, default="uniform"
            "distance" weights by the inverse, and a neighbour at distance 0 takes all. A callable is given the
            distances.
        """,
)


def graph_of(values: Any, points: Indices, ends: Indices, columns: int) -> Any:
    return as_configured_csr((values, points, np.append(0, ends)), shape=(len(ends), columns))


class Neighbours(Estimator[Search]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "n_neighbors": NONE | AT_LEAST_ONE,
        "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": AT_LEAST_ONE,
        "p": NONE | POSITIVE_OR_INFINITE,
        "metric": instance("a name", str)
        | CALLABLE
        | Rule("a DistanceMetric", lambda value: hasattr(value, "pairwise")),
        "metric_params": NONE | instance("a dict", dict),
    }
    _model_attributes = frozenset({"_fit_X"})
    max_time, verbose = None, False

    n_neighbors: int
    algorithm: str
    p: float | None
    metric: Any
    metric_params: dict[str, Any] | None

    effective_metric_: Any
    effective_metric_params_: dict[str, Any]
    n_samples_fit_: int
    _fit_X: Any

    def _read(self, X: Data, reset: bool = False) -> Matrix:
        if self.metric == "nan_euclidean":
            return validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")  # type: ignore[no-any-return]
        if self.metric == "precomputed" and getattr(X, "format", None) in ("bsr", "dia", "dok"):
            raise TypeError(
                f"The sparse {X.format!r} format is not supported due to its handling of explicit zeros, which are "
                "distances here. Build the graph as 'csr', 'csc', 'coo' or 'lil'."
            )
        return check_features(self, X, reset=reset)

    def _keep_points(self, X: Data) -> None:
        """A copy, so that later changes to X do not reach the model."""
        given = self._read(X._fit_X if isinstance(X, Neighbours) else X, reset=True)
        metric, options = self.metric, dict(self.metric_params or {})
        if is_named(metric, "minkowski") or is_named(metric, "p"):
            named = {name: value for name, value in options.items() if value is not None}
            metric, options = "minkowski", {"p": self.p or 2} | named
            if self.p and self.p != options["p"]:
                warn_caller(f"metric_params has p={options['p']}, so p={self.p} is ignored. Set p=None.", SyntaxWarning)
            if options.keys() == {"p"} and options["p"] in _NAMED_POWERS:
                metric = _NAMED_POWERS[options.pop("p")]
        if is_named(metric, "precomputed"):
            check_distances(given)
            rows, columns = given.shape
            if rows != columns:
                raise ValueError(f"Precomputed matrix must be square. Input is a {rows}x{columns} matrix.")
        elif not is_named(metric, "nan_euclidean"):
            check_finite(given)
        points: Any = with_rows_together(given)
        if isinstance(points, np.ndarray):
            points = np.array(
                points, float_type(points), order="C", copy=True if points is given else None, subok=False
            )
        else:
            points = points.astype(float_type(points))
            points.sum_duplicates()
        self._store(
            _fit_X=points, effective_metric_=metric, effective_metric_params_=options, n_samples_fit_=points.shape[0]
        )

    def _build_predictor(self) -> Search:
        return open_search(
            self._fit_X, self.effective_metric_, self.effective_metric_params_, self.algorithm, self.n_jobs
        )

    def _nearest(self, X: Data, count: int | None = None) -> tuple[Floats, Indices]:
        search, count = self._predictor, self.n_neighbors if count is None else count
        if type(count) is not int or count < 1:
            check_parameters(type(self).__name__, {"n_neighbors": AT_LEAST_ONE}, {"n_neighbors": count})
        X, points = None if X is None else self._read(X), self._fit_X.shape[0]
        if count > points - (X is None):
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {count}, "
                f"n_samples_fit = {points}, n_samples = {points if X is None else X.shape[0]}"
            )
        require_memory(16 * count * (points if X is None else X.shape[0]), "The neighbours", "Ask in batches.")
        return search.nearest(X, count, self.n_jobs)

    def kneighbors(self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to each row's nearest fitted rows, and their numbers, with the nearest first.

        With no X, it is for the fitted rows, each without itself.
        """
        found = self._nearest(X, n_neighbors)
        return found if return_distance else found[1]

    def kneighbors_graph(self, X: Data = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """`kneighbors` as a sparse matrix of ones, or with `mode="distance"` of distances."""
        check_parameters("kneighbors_graph", MODE, {"mode": mode})
        distances, points = self._nearest(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(points.size)
        return graph_of(values, points.ravel(), np.arange(1, len(points) + 1) * points.shape[1], self.n_samples_fit_)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, is_named(self.metric, "nan_euclidean")
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_named(self.metric, "precomputed")
        return tags
