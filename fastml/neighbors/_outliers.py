"""LocalOutlierFactor."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from fastml._base import float_type, warn_caller
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, Rule, number, one_of
from fastml._types import Data, Floats, Indices
from fastml.neighbors._base import Neighbours, with_shared_docs

# scikit-learn adds this to a mean distance, so that copies of a row have a finite density. Where the rows' distances
# are below 1, it is a share of them here.
_LEAST_REACH = 1e-10
_SPOILT_FACTOR = 1e7

Method = TypeVar("Method", bound=Callable[..., Any])


def _check_novelty(name: str, wanted: bool, model: "LocalOutlierFactor") -> bool:
    if model.novelty != wanted:
        raise AttributeError(
            f"{name} is not available when novelty={model.novelty}. With novelty=True it judges new rows, and with "
            "False its own, by fit_predict."
        )
    return True


def _when_novelty_is(wanted: bool) -> Callable[[Method], Method]:
    return lambda method: available_if(partial(_check_novelty, method.__name__, wanted))(method)


@with_shared_docs
class LocalOutlierFactor(OutlierMixin, Neighbours):
    """Finds rows that lie where the data is much sparser than around their neighbours.

    Parameters
    ----------
    n_neighbors : int, default=20
    contamination : float or "auto", default="auto"
        The share of the rows that are outliers. "auto" takes those whose factor is over 1.5.
    novelty : bool, default=False
        Whether it is to judge new rows, by `predict`, and not its own, by `fit_predict`.
    %(search)s

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n_samples,)
        Near -1 for an ordinary row, and lower for an outlier.
    offset_, n_neighbors_, effective_metric_, effective_metric_params_, n_samples_fit_

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [20]])
    array([ 1,  1,  1,  1, -1])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Neighbours._rules,
        "n_neighbors": AT_LEAST_ONE,
        "contamination": one_of("auto") | number("a number above 0 and at most 0.5", lambda value: 0 < value <= 0.5),
        "novelty": BOOLEAN,
    }

    contamination: float | str
    novelty: bool
    negative_outlier_factor_: NDArray[Any]

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find each row's factor."""
        return self._run_fit(X)

    def _density(self, distances: Floats, points: Indices) -> Floats:
        return 1 / (np.maximum(distances, self._radii.take(points)).mean(axis=1) + self._least_reach)  # type: ignore[no-any-return]

    def _scores(self, densities: Floats, points: Indices, X: Data) -> NDArray[Any]:
        return (-self._densities.take(points).mean(axis=1) / densities).astype(  # type: ignore[no-any-return]
            np.result_type(float_type(X), float_type(self._fit_X))
        )

    def _fit(self, job: native.Job, *data: Any) -> None:
        self._keep_points(*data)
        if self.n_neighbors > self.n_samples_fit_:
            warn_caller(
                f"n_neighbors ({self.n_neighbors}) is greater than the total number of samples, so n_neighbors will "
                "be set to (n_samples - 1)."
            )
        self.n_neighbors_ = max(1, min(self.n_neighbors, self.n_samples_fit_ - 1))
        distances, points = self._nearest(None, self.n_neighbors_)
        self._radii: Floats = distances[:, -1].copy()
        self._least_reach: float = _LEAST_REACH * min(1, self._radii.mean() or 1)
        self._densities: Floats = self._density(distances, points)
        self.negative_outlier_factor_ = scores = self._scores(self._densities, points, self._fit_X)
        self.offset_ = -1.5 if isinstance(self.contamination, str) else np.percentile(scores, 100 * self.contamination)
        if scores.min() < -_SPOILT_FACTOR and not self.novelty:
            warn_caller(
                "Duplicate values are leading to incorrect results. Increase the number of neighbors, or drop them."
            )

    @_when_novelty_is(False)
    def fit_predict(self, X: Data, y: Data = None) -> Indices:  # type: ignore[override]
        """Fit, and return -1 for each outlier and 1 for each other row."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_when_novelty_is(True)
    def score_samples(self, X: Data) -> NDArray[Any]:
        """Minus each new row's factor."""
        distances, points = self._nearest(X, vars(self).get("n_neighbors_"))
        return self._scores(self._density(distances, points), points, X if hasattr(X, "dtype") else self._fit_X)

    @_when_novelty_is(True)
    def decision_function(self, X: Data) -> NDArray[Any]:
        """`score_samples` less `offset_`, which is negative for an outlier."""
        return self.score_samples(X) - self.offset_  # type: ignore[no-any-return]

    @_when_novelty_is(True)
    def predict(self, X: Data = None) -> Indices:
        """-1 for each new row that is an outlier, and 1 for each other."""
        return np.where(self.decision_function(X) < 0, -1, 1)
