"""AdaBoostClassifier and AdaBoostRegressor."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import accuracy_score, r2_score

from fastml._base import sharing_docs
from fastml._parameters import Rule, one_of
from fastml._predictors import ForestOutput
from fastml._types import Data, Floats, Seed
from fastml.ensemble._boosting import LOSSES, Booster
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._learner import TreeClassifier, TreeRegressor

_with_docs = sharing_docs(
    rounds="""
        n_estimators : int, default=50
        learning_rate : float, default=1.0
            A factor on each learner's weight.
        random_state : int or RandomState, optional
        verbose, n_jobs, max_time
            As for a tree. When time runs out, no more rounds begin.
        """,
    attributes="""
        estimators_ : list
        estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
        feature_importances_ : ndarray
        """,
)


@_with_docs
class AdaBoostClassifier(Booster, TreeClassifier):
    """Boosting by SAMME, which for two classes is AdaBoost.

    Parameters
    ----------
    estimator : classifier, optional
        By default, a stump. One that takes no `sample_weight` is fitted on samples drawn by the weights, and a round
        that is no better than chance then begins again, up to ten times.
    %(rounds)s

    Attributes
    ----------
    classes_ : ndarray
    %(attributes)s

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4], [5], [6]], list("aabbaa")
    >>> AdaBoostClassifier(n_estimators=3).fit(X, y).score(X, y)
    1.0
    """

    _cart, _default_depth = DecisionTreeClassifier, 1

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Seed = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _staged_votes(self, X: Data) -> Iterator[Floats]:
        """Each class's share of the weight so far."""
        votes, whole = np.zeros(1), 0.0
        for numbers, weight in zip(self._each_members(X), self._weights(), strict=True):
            votes, whole = votes + weight * (numbers[:, None] == np.arange(len(self.classes_))), whole + weight
            yield votes / whole

    def _margins(self, votes: Floats) -> Floats:
        return (len(self.classes_) * votes - 1) / max(1, len(self.classes_) - 1)

    def staged_decision_function(self, X: Data) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return (
            each[:, 1] - each[:, 0] if each.shape[1] == 2 else each
            for each in map(self._margins, self._staged_votes(X))
        )

    def staged_predict_proba(self, X: Data) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return (
            softmax(self._margins(votes) / max(1, len(self.classes_) - 1), axis=1) for votes in self._staged_votes(X)
        )

    def staged_predict(self, X: Data) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return (self.classes_[votes.argmax(axis=1)] for votes in self._staged_votes(X))

    def staged_score(self, X: Data, y: Data, sample_weight: Data = None) -> Iterator[float]:
        """The accuracy after each round."""
        return (accuracy_score(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))

    def decision_function(self, X: Data) -> Floats:
        """Of two classes, one value from -2 to 2 that is positive for the second. Of more, one for each."""
        if not self._is_in_the_core:
            return _last(self.staged_decision_function(X))
        margins = self._predict(X, ForestOutput.MARGINS)
        return margins.ravel() if len(self.classes_) == 2 else margins

    def predict_proba(self, X: Data) -> Floats:
        """A column for each of `classes_`."""
        return (
            self._predict(X, ForestOutput.BOOSTED_CHANCES)
            if self._is_in_the_core
            else _last(self.staged_predict_proba(X))
        )

    def predict(self, X: Data) -> NDArray[Any]:
        """The class that has most of the learners' weight."""
        return TreeClassifier.predict(self, X) if self._is_in_the_core else _last(self.staged_predict(X))


@_with_docs
class AdaBoostRegressor(Booster, TreeRegressor):
    """Drucker's AdaBoost.R2: each learner is fitted on a sample drawn by the weights.

    Parameters
    ----------
    estimator : regressor, optional
        By default, a tree of depth 3.
    loss : {"linear", "square", "exponential"}, default="linear"
    %(rounds)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> AdaBoostRegressor(random_state=0).fit([[x] for x in range(20)], [0] * 10 + [5] * 10).predict([[15]])
    array([5.])
    """

    _cart, _default_depth = DecisionTreeRegressor, 3
    _rules: ClassVar[Mapping[str, Rule]] = {**Booster._rules, "loss": one_of(*LOSSES[1:])}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Seed = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _median(self, each: Floats) -> Floats:
        """Of a column for each of the first learners."""
        order = each.argsort(axis=1, kind="stable")
        below = self._weights()[order].cumsum(axis=1)
        middle = np.take_along_axis(order, (below >= below[:, -1:] / 2).argmax(axis=1, keepdims=True), axis=1)
        return np.take_along_axis(each, middle, axis=1).ravel()

    def predict(self, X: Data) -> Floats:
        """The learners' weighted median."""
        if self._is_in_the_core:
            return self._predict(X, ForestOutput.MEDIAN_VALUE).ravel()
        return self._median(np.column_stack(list(self._each_members(X))))

    def staged_predict(self, X: Data) -> Iterator[Floats]:
        """`predict` after each round."""
        each = np.column_stack(list(self._each_members(X)))
        return (self._median(each[:, : count + 1]) for count in range(each.shape[1]))

    def staged_score(self, X: Data, y: Data, sample_weight: Data = None) -> Iterator[float]:
        """R² after each round."""
        return (r2_score(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))


def _last(stages: Iterator[NDArray[Any]]) -> NDArray[Any]:
    return deque(stages, maxlen=1).pop()
