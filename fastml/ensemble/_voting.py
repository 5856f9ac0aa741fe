"""A vote that may decline to answer."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import VotingClassifier
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, check_length
from fastml._parameters import BOOLEAN, NONE, RANDOM_STATE, Rule, check_parameters, one_of
from fastml._samples import check_finite
from fastml._types import Data, Floats, Seed
from fastml.ensemble._diversity import MEMBER_WEIGHTS

_ROUNDING = 1e-12  # of shares of the vote


class MajorityVoteClassifier(VotingClassifier, Estimator[None]):  # type: ignore[override]
    """scikit-learn's hard `VotingClassifier`, with a choice of what to do when the vote is close.

    Parameters
    ----------
    estimators : list of (name, classifier)
    weights : array-like, optional
    require_majority : bool, default=False
        Answer only where one class has more than half of the votes.
    no_answer : object, default=None
        What `predict` gives elsewhere. If it is not of the labels' type, the result holds objects.
    ties : {"first", "random"}, default="first"
        Which of the classes with the most votes wins.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        How many members joblib fits at once.

    Examples
    --------
    >>> from fastml.svm import SVC
    >>> members = [("bold", SVC(class_weight={0: 99})), ("shy", SVC(class_weight={1: 99}))]
    >>> vote = MajorityVoteClassifier(members, require_majority=True, no_answer="?")
    >>> vote.fit([[0], [0], [1], [1]], list("abab")).predict([[0]]).tolist()
    ['?']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "weights": NONE | MEMBER_WEIGHTS,
        "require_majority": BOOLEAN,
        "ties": one_of("first", "random"),
        "random_state": RANDOM_STATE,
    }

    voting, flatten_transform, verbose = "hard", True, False
    require_majority: bool
    no_answer: Any
    ties: str
    random_state: Seed

    def __init__(
        self,
        estimators: list[tuple[str, Any]],
        *,
        weights: Data = None,
        require_majority: bool = False,
        no_answer: Any = None,
        ties: str = "first",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, **parameters: Any) -> Self:
        """Fit a copy of each member."""
        check_parameters(type(self).__name__, self._rules, vars(self))
        if (labels := np.asarray(y)).dtype.kind == "f":
            check_finite(labels, "y")
        VotingClassifier.fit(self, X, y, **parameters)
        return self

    def vote_shares(self, X: Data) -> Floats:
        """Each class's share of the members' weight."""
        check_is_fitted(self)
        given = np.ones(len(self.estimators)) if self.weights is None else self.weights
        weights = np.array(
            [weight for weight, (_, member) in zip(given, self.estimators, strict=True) if member != "drop"], float
        )
        votes = [np.ravel(member.predict(X))[:, None] == np.arange(len(self.classes_)) for member in self.estimators_]
        return np.tensordot(weights / weights.sum(), votes, 1)

    def predict(self, X: Data) -> NDArray[Any]:
        """The class with the most votes, or `no_answer`."""
        shares = self.vote_shares(X)
        most = shares.max(axis=1, keepdims=True)
        luck = 1 + check_random_state(self.random_state).random_sample(shares.shape) if self.ties == "random" else 1
        winners: NDArray[Any] = self.classes_[((shares >= most - _ROUNDING) * luck).argmax(axis=1)]
        if not self.require_majority:
            return winners
        blank = np.array(self.no_answer)
        alike = blank.dtype.kind == winners.dtype.kind or {blank.dtype.kind, winners.dtype.kind} <= set("iuf")
        return np.where(most[:, 0] > 0.5 + _ROUNDING, winners, blank if alike else blank.astype(object))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The share of the rows that it gets right. One that it declines is not."""
        predicted, labels = self.predict(X), column_or_1d(y)
        check_length(labels, len(predicted))
        right = predicted.astype(object) == labels.astype(object)
        return float(np.average(right, weights=sample_weight))
