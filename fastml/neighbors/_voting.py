"""KNeighborsClassifier and KNeighborsRegressor."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags

from fastml._base import Classifier, Regressor, check_targets, find_labels
from fastml._core import native
from fastml._parameters import CALLABLE, NONE, Rule, one_of
from fastml._samples import densified, runs_of
from fastml._types import Data, Floats, Indices
from fastml.neighbors._base import Neighbours, with_shared_docs

_BLOCK_VOTES = 1 << 18


class _Voting(MultiOutputMixin, Neighbours):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **Neighbours._rules,
        "weights": NONE | one_of("uniform", "distance") | CALLABLE,
    }

    weights: Any
    _y: NDArray[Any]

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Keep a copy of the rows and their targets."""
        return self._run_fit(X, y)

    def _voters(self, X: Data) -> tuple[Indices, Floats | None]:
        """Each row's neighbours, and unless they are equal, their shares."""
        distances, points = self._nearest(X)
        if self.weights is None or self.weights == "uniform":
            return points, None
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), np.float64)
        else:
            weights = np.divide(
                distances[:, :1], distances, out=np.ones_like(distances), where=distances > distances[:, :1]
            )
        totals = weights.sum(axis=1, keepdims=True)
        if not (np.isfinite(totals) & (totals != 0)).all():
            raise ValueError("All neighbors of some sample is getting zero weights, or weights that are not finite.")
        return points, weights / totals


def _count_votes(labels: Indices, shares: Floats | None, classes: int) -> NDArray[Any]:
    places = labels if len(labels) == 1 else labels + np.arange(0, len(labels) * classes, classes)[:, None]
    return np.bincount(places.ravel(), None if shares is None else shares.ravel(), len(labels) * classes).reshape(
        -1, classes
    )


def _winners(labels: Indices, shares: Floats | None, classes: NDArray[Any]) -> NDArray[Any]:
    if len(labels) > 1 and len(labels) * len(classes) > _BLOCK_VOTES:
        runs = runs_of(len(labels), _BLOCK_VOTES / len(classes))
        return np.concatenate([_winners(labels[run], None if shares is None else shares[run], classes) for run in runs])
    return classes.take(_count_votes(labels, shares, len(classes)).argmax(axis=1))  # type: ignore[no-any-return]


@with_shared_docs
class KNeighborsClassifier(Classifier, _Voting):
    """A vote among each row's nearest fitted rows, for one output or several. The earlier class wins a tie.

    Parameters
    ----------
    %(weights)s
    %(search)s

    Attributes
    ----------
    classes_, outputs_2d_, effective_metric_, effective_metric_params_, n_samples_fit_

    Examples
    --------
    >>> KNeighborsClassifier(3).fit([[0], [1], [2], [5], [6]], list("aaabb")).predict([[4.5]])
    array(['b'], dtype='<U1')
    """

    classes_: Any
    outputs_2d_: bool

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y = data
        self._keep_points(X)
        table = np.asarray(densified(y))
        if table.ndim == 2 and table.shape[1] > 1:
            classes, labels = zip(*(find_labels(self, column, self.n_samples_fit_) for column in table.T), strict=True)
            self._store(classes_=list(classes), _y=np.column_stack(labels), outputs_2d_=True)
        else:
            known, codes = find_labels(self, y, self.n_samples_fit_)
            self._store(classes_=known, _y=codes, outputs_2d_=False)

    def predict(self, X: Data) -> NDArray[Any]:
        """The class with the most votes. With X of None, for each fitted row without itself."""
        points, shares = self._voters(X)
        if not self.outputs_2d_:
            return _winners(self._y.take(points), shares, self.classes_)
        return np.column_stack(
            [_winners(own[points], shares, each) for own, each in zip(self._y.T, self.classes_, strict=True)]
        )

    def predict_proba(self, X: Data) -> Any:
        """Each class's share of the votes. For several outputs, a list."""
        points, shares = self._voters(X)
        outputs = zip(self._y.T, self.classes_, strict=True) if self.outputs_2d_ else [(self._y, self.classes_)]
        total = points.shape[1] if shares is None else 1
        chances = [_count_votes(own[points], shares, len(classes)) / total for own, classes in outputs]
        return chances if self.outputs_2d_ else chances[0]

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.classifier_tags.multi_label = True  # type: ignore[union-attr]
        return tags


@with_shared_docs
class KNeighborsRegressor(Regressor, _Voting):
    """The mean target of each row's nearest fitted rows.

    Parameters
    ----------
    %(weights)s
    %(search)s

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [0, 2, 9]).predict([[0.4]])
    array([1.])
    """

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y = data
        self._keep_points(X)
        targets = check_targets(self, y, self.n_samples_fit_, columns=True)
        self._store(_y=targets.astype(np.float32 if getattr(y, "dtype", None) == np.float32 else np.float64))

    def predict(self, X: Data) -> NDArray[Any]:
        """A value for each row, or for each row and target. With X of None, for each fitted row without itself."""
        points, shares = self._voters(X)
        targets = self._y.take(points, axis=0)
        return targets.sum(axis=1) / points.shape[1] if shares is None else np.einsum("ik...,ik->i...", targets, shares)  # type: ignore[no-any-return]
