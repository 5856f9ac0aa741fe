"""Adaptive resonance: ART1, FuzzyART and ART."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin

from fastml._base import Estimator, TakesSparse, dense_features, sharing_docs, warn_caller, warn_of_shortfall
from fastml._core import native
from fastml._memory import require_memory
from fastml._moments import group_moments
from fastml._parameters import AT_LEAST_ONE, FRACTION, NONE, POSITIVE, RUN_RULES, SHARE, Rule
from fastml._samples import check_finite, row_blocks
from fastml._types import Data, Floats, Indices

_BINARY, _FUZZY, _DISTANCE = range(3)
_LEAST_ROOM = 64
_SETTLED = 1e-6  # the most that a weight may move in the last pass

_with_shared_docs = sharing_docs(
    passes="""
        max_iter : int, default=100
            The most passes that `fit` makes, in the rows' order, until the categories are stable.
        """,
    attributes="""
        labels_ : ndarray
            The categories of the rows of the last call, which are numbered as they were founded.
        weights_ : ndarray
            Each category's prototype.
        n_clusters_, n_iter_
        """,
)


class Resonance(NamedTuple):
    """See fm_art."""

    kind: int
    origin: Floats
    scales: Floats
    vigilance: float
    choice: float
    rate: float


class _Resonating(TakesSparse, ClusterMixin, Estimator[Floats]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "vigilance": SHARE,
        "choice": POSITIVE,
        "max_iter": AT_LEAST_ONE,
    }
    _model_attributes = frozenset({"weights_"})
    _kind: ClassVar[int]

    vigilance: float
    max_iter: int
    weights_: Floats
    labels_: Indices
    _counts: Floats
    _rule: dict[str, Any]

    def _units(self, job: native.Job, X: NDArray[Any]) -> tuple[Floats, Floats]:
        """The origin and the scales, from the first rows."""
        return np.zeros(X.shape[1]), np.ones(X.shape[1])

    def _needs_spread(self, X: NDArray[Any]) -> bool:
        return not getattr(self, "scale", None) if self._kind == _DISTANCE else not 0 <= X.min() <= X.max() <= 1

    def _read(self, X: Data, reset: bool) -> NDArray[Any]:
        check_finite(rows := dense_features(self, X, reset=reset))
        return rows

    def fit(self, X: Data, y: Data = None) -> Self:
        """Forget all categories, and learn these rows'."""
        return self._run_fit(X, False)

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Show each row once. It joins a category or founds one, and the old ones keep their numbers."""
        return self._run_fit(X, True)

    def _learn(self, job: native.Job, X: NDArray[Any], rule: Resonance) -> tuple[Indices, float]:
        """One pass. Returns the labels, and the largest move of a weight."""
        weights, counts, count = self.weights_, self._counts, len(self.weights_)
        labels, done, change = np.empty(len(X), np.int64), 0, 0.0
        while done < len(X):
            more = min(len(X) - done, max(_LEAST_ROOM, count))
            require_memory(24 * (count + more) * weights.shape[1], "The categories", "Lower the vigilance.")
            weights, counts = (
                np.concatenate([weights, np.zeros((more, weights.shape[1]))]),
                np.append(counts, np.zeros(more)),
            )
            found, count, moved = native.learn_categories(job, X[done:], rule, weights, counts, count)
            weights, counts, labels[done : done + len(found)] = weights[:count], counts[:count], found
            done, change = done + len(found), max(change, moved)
        self._store(weights_=weights.copy(), _counts=counts.copy())
        return labels, change

    def _fit(self, job: native.Job, *data: Any) -> None:
        is_partial = data[1]
        is_first = not (is_partial and "weights_" in vars(self))
        X, step = self._read(data[0], is_first), job.quietly()
        origin, scales = self._units(step, X) if is_first else (self._rule["origin"], self._rule["scales"])
        if is_first and is_partial and len(X) == 1 and self._needs_spread(X):
            warn_caller("The first call sets the units, and one row has no spread. Begin with more rows, or scale X.")
        rule = Resonance(
            self._kind,
            origin,
            scales,
            self.vigilance,
            getattr(self, "choice", 1),
            getattr(self, "learning_rate", 1) or 0,
        )
        if is_first:
            self._store(weights_=np.empty((0, X.shape[1] * (1 + (self._kind == _FUZZY)))), _counts=np.empty(0))
        for passes in range(1, 2 if is_partial else self.max_iter + 1):
            before, (labels, change) = len(self.weights_), self._learn(step, X, rule)
            job.report(passes / self.max_iter)
            is_stable = len(self.weights_) == before and (change <= _SETTLED or self._kind == _DISTANCE)
            if is_stable or job.out_of_time():
                break
        self._store(_rule=rule._asdict(), labels_=labels, n_iter_=passes)
        if is_partial:
            return
        if not is_stable:
            limit = "max_iter" if passes == self.max_iter else "max_time"
            warn_of_shortfall(f"The categories were still changing, by {change:.2g}, when {limit} was reached.")
        # A category that has lost all its rows was never anyone's first choice, so dropping it changes no label.
        kept, labels = np.unique(self._labels(step, X, self.weights_, False), return_inverse=True)
        self._store(weights_=self.weights_[kept], _counts=self._counts[kept], labels_=labels)

    def _build_predictor(self) -> Floats:
        return np.ascontiguousarray(self.weights_, np.float64)

    def _labels(self, job: native.Job, X: NDArray[Any], weights: Floats, marks_novel: bool) -> Indices:
        labels = native.find_categories(job, X, Resonance(**self._rule), weights)
        return np.where(labels >= 0, labels, -1 if marks_novel else -1 - labels)

    def predict(self, X: Data, *, mark_novel: bool = False) -> Indices:
        """Each row's category, with no learning. A novel row gets the best match, or with `mark_novel` -1."""
        weights = self._predictor
        return self._labels(native.Job(self.n_jobs), self._read(X, reset=False), weights, mark_novel)

    @property
    def n_clusters_(self) -> int:
        return len(self._predictor)


@_with_shared_docs
class ART1(_Resonating):
    """Categories of binary rows. A prototype is the ones that all its rows share.

    Parameters
    ----------
    vigilance : float, default=0.5
        The share of a row's ones that a prototype must have. More gives finer categories.
    choice : float, default=0.001
        Of the prototypes that match, a row takes the greatest overlap / (`choice` + the prototype's ones).
    %(passes)s
    %(run)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> ART1(0.6).fit_predict([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1], [0, 1, 1, 1]])
    array([0, 0, 1, 1])
    """

    _kind = _BINARY

    def __init__(
        self,
        vigilance: float = 0.5,
        *,
        choice: float = 0.001,
        max_iter: int = 100,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _read(self, X: Data, reset: bool) -> NDArray[Any]:
        rows = super()._read(X, reset)
        if any(np.any(block != (block != 0)) for block in row_blocks(rows)):
            raise ValueError("ART1 takes only 0 and 1. For other values, use FuzzyART or ART.")
        return rows


@_with_shared_docs
class FuzzyART(_Resonating):
    """Categories that are boxes, by complement coding.

    Values are read on a scale of 0 to 1. If the first rows are not all on it, each column is scaled by their range.

    Parameters
    ----------
    vigilance : float, default=0.5
        A box's mean side may be up to 1 - `vigilance`. More gives finer categories.
    choice : float, default=0.001
        Near zero, a row takes the smallest box that holds it.
    learning_rate : float, default=1.0
        How far a box grows towards a row.
    %(passes)s
    %(run)s

    Attributes
    ----------
    boxes_ : ndarray of shape (n_clusters, 2, n_features)
        The low and the high corner of each, in the units of X.
    cluster_centers_ : ndarray
    %(attributes)s

    Examples
    --------
    >>> FuzzyART(0.7).fit([[0, 10], [1, 12], [9, 50], [10, 48]]).boxes_[0].round(6)
    array([[ 0., 10.],
           [ 1., 12.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_Resonating._rules, "learning_rate": FRACTION}
    _kind = _FUZZY

    def __init__(
        self,
        vigilance: float = 0.5,
        *,
        choice: float = 0.001,
        learning_rate: float = 1.0,
        max_iter: int = 100,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _units(self, job: native.Job, X: NDArray[Any]) -> tuple[Floats, Floats]:
        lows, highs = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
        if lows.min() >= 0 and highs.max() <= 1:
            return super()._units(job, X)
        return lows, 1 / np.where(highs > lows, highs - lows, 1)

    @property
    def boxes_(self) -> Floats:
        corners = self._predictor.reshape(self.n_clusters_, 2, -1) * [[1], [-1]] + [[0], [1]]
        return corners / self._rule["scales"] + self._rule["origin"]  # type: ignore[no-any-return]

    @property
    def cluster_centers_(self) -> Floats:
        return self.boxes_.mean(axis=1)  # type: ignore[no-any-return]


@_with_shared_docs
class ART(_Resonating):
    """Categories of real rows as they are. A row joins the nearest centre if that is near enough, or founds another.

    Parameters
    ----------
    vigilance : float, default=0.5
        Near enough is within (1 - `vigilance`) * `scale`. More gives finer categories.
    scale : float, optional
        By default, twice the first rows' root mean square distance from their mean, or 1 if they are all the same.
    learning_rate : float, optional
        How far a centre moves towards a row. By default it stays at the mean of its rows.
    %(passes)s
    %(run)s

    Attributes
    ----------
    cluster_centers_, scale_
    %(attributes)s

    Examples
    --------
    >>> model = ART(0.5, scale=10).partial_fit([[100], [102]]).partial_fit([[200], [104]])
    >>> model.cluster_centers_.round(6).ravel(), model.predict([[199], [500]], mark_novel=True)
    (array([102., 200.]), array([ 1, -1]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Resonating._rules,
        "scale": NONE | POSITIVE,
        "learning_rate": NONE | FRACTION,
    }
    _kind = _DISTANCE

    scale: float | None

    def __init__(
        self,
        vigilance: float = 0.5,
        *,
        scale: float | None = None,
        learning_rate: float | None = None,
        max_iter: int = 100,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _units(self, job: native.Job, X: NDArray[Any]) -> tuple[Floats, Floats]:
        _, (means,), (variances,) = group_moments(job, X, None)
        self.scale_ = self.scale or 2 * math.sqrt(variances.sum()) or 1.0
        return means, np.full(len(means), 1 / self.scale_)

    @property
    def cluster_centers_(self) -> Floats:
        return self._predictor / self._rule["scales"] + self._rule["origin"]  # type: ignore[no-any-return]
