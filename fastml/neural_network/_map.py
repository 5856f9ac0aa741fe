"""SelfOrganizingMap."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from fastml._base import Estimator, TakesSparse, dense_features, draw_seed, sharing_docs, warn_of_shortfall
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._memory import require_memory
from fastml._moments import group_moments
from fastml._parameters import (
    AT_LEAST_ONE,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    RANDOM_STATE,
    RUN_RULES,
    Rule,
    is_list_of,
    one_of,
)
from fastml._predictors import Terms
from fastml._samples import runs_of, spaced_rows
from fastml._types import Data, Floats, Indices, Seed
from fastml.decomposition import PCA
from fastml.neighbors import NearestNeighbors

_MOST_UNITS = 1 << 22
_LAST_RATE = 0.02  # as a share of the first
_NARROWEST = 0.01  # a radius that leaves the winner alone
_BLOCK_VALUES = 1 << 20
_SAMPLED_ROWS = 500
_BATCH_PASSES, _ONLINE_PASSES, _LEAST_STEPS_FOR_EACH_UNIT = 30, 10, 200


class Schedule(NamedTuple):
    """See fm_map_schedule."""

    first_rate: float
    last_rate: float
    first_radius: float
    last_radius: float


def _places(rows: int, columns: int, topology: str) -> Floats:
    down, across = np.divmod(np.arange(float(rows * columns)), columns)
    return np.column_stack(
        [across + down % 2 / 2, down * math.sqrt(3) / 2] if topology == "hexagonal" else [across, down]
    )


@sharing_docs()
class SelfOrganizingMap(
    TakesSparse, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator[Floats]
):
    """Kohonen's map: a grid of units whose neighbours learn to stand for neighbouring rows.

    Parameters
    ----------
    shape : (rows, columns), default=(10, 10)
    max_iter : int, optional
        Passes over the data. By default 30 in batches; and online 10, or enough to give each unit 200 rows.
    algorithm : {"online", "batch"}, default="online"
        Each row pulls its nearest unit and that one's neighbours; or each pass moves every unit to a weighted mean.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
        A hexagonal grid's odd rows lie half a unit to the right.
    radius, final_radius : float, default=None and 0.5
        The Gaussian neighbourhood's standard deviation on the grid, at the start and at the end. The first is by
        default half the longer side. A final 0 moves the winner alone, which fits closer but keeps less order.
    learning_rate : float, default=0.5
        Online, at the start. It falls to a fiftieth.
    init : {"pca", "random"} or array-like, default="pca"
        A sheet along the two main directions, which has no twist; some of the rows; or a row for each unit.
    random_state : int or RandomState, optional
    %(run)s

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (rows * columns, n_features)
        A row of the grid after another.
    positions_ : ndarray of shape (rows * columns, 2)
        Across and down, where neighbours are 1 apart.
    u_matrix_ : ndarray of shape (rows, columns)
        Each unit's mean distance from its neighbours. Ridges in it divide clusters.
    labels_, n_iter_

    Examples
    --------
    >>> line = SelfOrganizingMap((1, 3), algorithm="batch", final_radius=0).fit([[0], [1], [10], [11], [20], [21]])
    >>> line.cluster_centers_.ravel().round(6)
    array([ 0.5, 10.5, 20.5])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "shape": Rule(
            f"two integers of at least 1, for up to {_MOST_UNITS} units",
            lambda shape: (
                is_list_of(AT_LEAST_ONE.allows, shape) and len(shape) == 2 and math.prod(shape) <= _MOST_UNITS
            ),
        ),
        "max_iter": NONE | AT_LEAST_ONE,
        "algorithm": one_of("online", "batch"),
        "topology": one_of("rectangular", "hexagonal"),
        "radius": NONE | NON_NEGATIVE,
        "final_radius": NON_NEGATIVE,
        "learning_rate": FRACTION,
        "init": one_of("pca", "random") | Rule("an array", lambda given: np.ndim(given) > 1),
        "random_state": RANDOM_STATE,
    }
    _model_attributes = frozenset({"cluster_centers_"})

    shape: tuple[int, int]
    max_iter: int | None
    algorithm: str
    topology: str
    radius: float | None
    final_radius: float
    learning_rate: float
    init: Any
    random_state: Seed
    cluster_centers_: Floats
    positions_: Floats
    _shape: tuple[int, int]

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        max_iter: int | None = None,
        *,
        algorithm: str = "online",
        topology: str = "rectangular",
        radius: float | None = None,
        final_radius: float = 0.5,
        learning_rate: float = 0.5,
        init: Any = "pca",
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Train the map. The features should be on like scales."""
        return self._run_fit(X)

    def _start(self, X: NDArray[Any], places: Floats, seed: int) -> Floats:
        if not isinstance(self.init, str):
            given = np.array(self.init, np.float64, order="C")
            if given.shape[-1] != X.shape[1] or given.size != len(places) * X.shape[1] or not np.isfinite(given).all():
                raise ValueError(
                    f"init must be finite, and of shape {len(places), X.shape[1]}. Got shape {given.shape}."
                )
            return given.reshape(len(places), -1)
        if self.init == "random":
            return np.array(
                X[np.random.default_rng(seed).choice(len(X), len(places), len(X) < len(places))], np.float64, order="C"
            )
        sample = np.asarray(spaced_rows(X, _SAMPLED_ROWS), np.float64)
        with serial_blas_for(X.shape[1]):
            main = PCA(min(2, *sample.shape), iterated_power=2, random_state=0, n_jobs=self.n_jobs).fit(sample)
        spans = np.ptp(places, axis=0)
        sheet = ((places - places.mean(axis=0)) / np.maximum(spans, 1))[:, np.argsort(-spans, kind="stable")]
        axes = 3 * np.sqrt(main.explained_variance_)[:, None] * main.components_
        return np.ascontiguousarray(main.mean_ + sheet[:, : len(axes)] @ axes)

    def _train_in_batches(
        self, job: native.Job, X: NDArray[Any], centres: Floats, origin: Floats, schedule: Schedule, passes: int
    ) -> int:
        units, places, step = len(centres), self.positions_, job.quietly()
        cloud, origins = native.Cloud(step, X, units, np.ones(len(X))), np.tile(origin, (units, 1))
        for done in range(passes):
            if done and job.out_of_time():
                return done
            labels = cloud.label(centres)[0].astype(np.int64)
            sums = np.column_stack(
                [native.sum_groups(step, X, None, labels, units, origins)[0], np.bincount(labels, minlength=units)]
            )
            radius = max(_NARROWEST, native.map_radius(schedule, done / max(1, passes - 1)))
            for run in runs_of(units, _BLOCK_VALUES / units):
                squares = (places[run, :1] - places[:, 0]) ** 2 + (places[run, 1:] - places[:, 1]) ** 2
                pulled = native.matmul(np.exp(np.maximum(squares / (-2 * radius**2), -500)), sums, self.n_jobs)
                reached = pulled[:, -1] > 1e-100
                centres[run][reached] = origin + pulled[reached, :-1] / pulled[reached, -1:]
            job.report((done + 1) / passes)
        return passes

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, (rows, columns) = dense_features(self, data[0], reset=True), self.shape
        require_memory(40 * rows * columns * X.shape[1], "The map", "Use a smaller shape.")
        self.positions_, seed = _places(rows, columns, self.topology), draw_seed(self.random_state)
        _, (means,), (variances,) = group_moments(job.quietly(), X, None)
        centres = self._start(X, self.positions_, seed)
        first = max(rows, columns) / 2 if self.radius is None else self.radius
        schedule = Schedule(self.learning_rate, _LAST_RATE * self.learning_rate, first, min(first, self.final_radius))
        if self.algorithm == "batch":
            done = self._train_in_batches(job, X, centres, means, schedule, passes := self.max_iter or _BATCH_PASSES)
        else:
            passes = self.max_iter or max(_ONLINE_PASSES, math.ceil(_LEAST_STEPS_FOR_EACH_UNIT * len(centres) / len(X)))
            scale = 1 / (math.sqrt(variances.sum()) or 1)
            done = native.train_map(job, X, centres, self.positions_, means, scale, schedule, seed, passes)
        if done < passes:
            warn_of_shortfall(f"max_time ran out after {done} of {passes} passes, so the map is still coarse.")
        labels = native.Cloud(job.quietly(), X, len(centres)).label(centres)[0]
        self._store(cluster_centers_=centres, labels_=labels, n_iter_=done, _shape=(rows, columns))

    def _build_predictor(self) -> Floats:
        centres = np.ascontiguousarray(self.cluster_centers_, np.float64)
        if centres.shape != (math.prod(self._shape), self.n_features_in_) or not np.isfinite(centres).all():
            raise ValueError("The model is damaged: cluster_centers_ must have a finite row for each unit.")
        return centres

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _nearest(self, X: Data, measures: bool) -> tuple[NDArray[np.int32], Floats]:
        centres = self._predictor
        return native.Cloud(native.Job(self.n_jobs), dense_features(self, X), len(centres)).label(centres, measures)

    def predict(self, X: Data) -> NDArray[np.int32]:
        """The number of each row's nearest unit. `np.unravel_index(numbers, shape)` gives its place."""
        return self._nearest(X, False)[0]

    def transform(self, X: Data) -> Floats:
        """Each row's distance from each unit."""
        centres = self._predictor
        scorer = native.Scorer(np.ones_like(centres), None, centres.ravel(), Terms.DISTANCES)
        squares: Floats = scorer.score(native.Job(self.n_jobs), dense_features(self, X))
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def quantization_error(self, X: Data) -> float:
        """The rows' mean distance from their nearest units."""
        error = float(np.sqrt(self._nearest(X, True)[1]).mean())
        if error == math.inf:
            raise ValueError("The distances overflowed. Scale X as the rows that the map was fitted on.")
        return error

    def score(self, X: Data, y: Data = None) -> float:
        """Minus `quantization_error`."""
        return -self.quantization_error(X)

    def _touch(self, first: Indices, second: Indices) -> NDArray[np.bool_]:
        squares: Floats = ((self.positions_[first] - self.positions_[second]) ** 2).sum(axis=-1)
        return squares < 2.5

    def topographic_error(self, X: Data) -> float:
        """The share of rows whose two nearest units do not touch. On a rectangular grid, corners count."""
        index = NearestNeighbors(n_neighbors=min(2, len(self._predictor)), n_jobs=self.n_jobs).fit(self._predictor)
        nearest = index.kneighbors(dense_features(self, X), return_distance=False)
        return float(1 - self._touch(nearest[:, 0], nearest[:, -1]).mean())

    @property
    def u_matrix_(self) -> Floats:
        centres, (rows, columns) = self._predictor, self._shape
        units, sums, counts = np.arange(len(centres)), np.zeros(len(centres)), np.zeros(len(centres))
        for offset in {1, columns - 1, columns, columns + 1} - {0}:
            first = units[:-offset][self._touch(units[:-offset], units[offset:])]
            distances = np.linalg.norm(centres[first] - centres[first + offset], axis=1)
            for ends in (first, first + offset):
                sums[ends] += distances
                counts[ends] += 1
        return (sums / np.maximum(counts, 1)).reshape(rows, columns)
