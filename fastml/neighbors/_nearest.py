"""NearestNeighbors."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._parameters import NONE, Rule, check_parameters, number
from fastml._types import Data, Floats, Indices
from fastml.neighbors._base import MODE, Neighbours, graph_of, with_shared_docs
from fastml.neighbors._search import Found, Radius

_RADIUS = number("a number of at least 0", lambda value: value >= 0)


def _radius_for_each(radius: Data, rows: int) -> Floats:
    radii = np.asarray(radius)
    if radii.dtype.kind not in "fiu" or radii.shape not in ((), (1,), (rows,)) or not (radii >= 0).all():
        raise ValueError(f"radius must be a number of at least 0, or one for each of {rows} rows. Got {radii!r}.")
    return np.full(rows, radii, np.float64)


def _ragged(values: NDArray[Any], counts: Indices) -> NDArray[Any]:
    ends = counts.cumsum().tolist()
    return np.fromiter((values[start:end] for start, end in zip([0, *ends], ends, strict=False)), object, len(ends))


@with_shared_docs
class NearestNeighbors(Neighbours):
    """Finds each row's nearest fitted rows, or all those within a radius, exactly.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    %(search)s

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]]).kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**Neighbours._rules, "radius": NONE | _RADIUS}

    radius: float

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Keep a copy of the rows."""
        return self._run_fit(X)

    def _fit(self, job: native.Job, *data: Any) -> None:
        self._keep_points(*data)

    def _within(self, X: Data, radius: Any, sorts: bool) -> Found:
        search, radius = self._predictor, self.radius if radius is None else radius
        X = None if X is None else self._read(X)
        if hasattr(radius, "__len__"):
            radius = _radius_for_each(radius, (self._fit_X if X is None else X).shape[0])
        else:
            check_parameters(type(self).__name__, {"radius": _RADIUS}, {"radius": radius})
        distances, points, counts = search.within(X, radius, self.n_jobs)
        order = np.lexsort((distances, np.arange(len(counts)).repeat(counts))) if sorts else slice(None)
        return Found(distances[order], points[order], counts)

    def radius_neighbors(
        self, X: Data = None, radius: Radius | None = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """For each row, an array of its distances to the fitted rows within the radius, and one of their numbers.

        With no X, it is for the fitted rows, each without itself. There may be a radius for each row.
        `sort_results` puts the nearest first.
        """
        distances, points, counts = self._within(X, radius, sort_results)
        return (_ragged(distances, counts), _ragged(points, counts)) if return_distance else _ragged(points, counts)

    def radius_neighbors_graph(
        self, X: Data = None, radius: Radius | None = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """`radius_neighbors` as a sparse matrix of ones, or with `mode="distance"` of distances."""
        check_parameters("radius_neighbors_graph", MODE, {"mode": mode})
        distances, points, counts = self._within(X, radius, sort_results)
        return graph_of(
            distances if mode == "distance" else np.ones(len(points)), points, counts.cumsum(), self.n_samples_fit_
        )
