"""Bagging in which each member is validated on the rows that it did not draw."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fastml._base import (
    LEARNER,
    Arrangement,
    Classifier,
    Regressor,
    check_targets,
    find_labels,
    seeded_clone,
    sharing_docs,
)
from fastml._columns import as_rows
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, RANDOM_STATE, RUN_RULES, Rule
from fastml._samples import count_rows, take_rows
from fastml._types import Data, Floats, Indices, Seed
from fastml.tree._settings import draw_seeds

_with_docs = sharing_docs(
    parameters="""
        estimator
            Its `fit` must take `X_val` and `y_val`, as a tree's does to pre-prune and a network's to stop early.
        n_estimators : int, default=10
        prune : bool, default=False
            Hand the rows to the fitted member's `prune`, and not to its `fit`.
        random_state : int or RandomState, optional
        n_jobs : int, optional
            How many members joblib fits at once.
        """
)


def _fit_member(member: Any, X: Data, y: NDArray[Any], drawn: Indices, prunes: bool) -> Any:
    left = np.setdiff1d(np.arange(len(y)), drawn)
    held_out = {"X_val": take_rows(X, left), "y_val": y[left]} if len(left) else {}
    member.fit(take_rows(X, drawn), y[drawn], **({} if prunes else held_out))
    return member.prune(**held_out) if prunes and held_out else member


class _OutOfBag(Arrangement):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "estimator": LEARNER,
        "n_estimators": AT_LEAST_ONE,
        "prune": BOOLEAN,
        "random_state": RANDOM_STATE,
    }

    n_estimators: int
    prune: bool
    random_state: Seed

    def __init__(
        self,
        estimator: Any,
        n_estimators: int = 10,
        *,
        prune: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Fit each member on a bootstrap sample."""
        return self._run_fit(X, y)

    def _read_y(self, y: Data, rows: int) -> NDArray[Any]:
        raise NotImplementedError

    def _fit(self, job: native.Job, *data: Any) -> None:
        if not (hasattr(self.estimator, "prune") if self.prune else has_fit_parameter(self.estimator, "X_val")):
            raise ValueError(
                f"A {type(self.estimator).__name__} has no {'prune' if self.prune else 'X_val in its fit'}."
            )
        rows = count_rows(X := as_rows(data[0]))
        y, seeds = self._read_y(data[1], rows), draw_seeds(self.random_state, self.n_estimators).tolist()
        self.estimators_samples_ = [
            np.repeat(np.arange(rows), native.draw_sample(seed, np.ones(rows), rows)) for seed in seeds
        ]
        self.estimators_ = Parallel(self.n_jobs)(
            delayed(_fit_member)(seeded_clone(self.estimator, seed), X, y, drawn, self.prune)
            for seed, drawn in zip(seeds, self.estimators_samples_, strict=True)
        )
        self._describe_by(self.estimators_[0])


@_with_docs
class OutOfBagClassifier(Classifier, _OutOfBag):
    """Bagging that hands each member its out-of-bag rows, to prune by or to stop early by.

    Parameters
    ----------
    %(parameters)s

    Examples
    --------
    >>> from fastml.tree import DecisionTreeClassifier
    >>> X = [[x] for x in range(40)]
    >>> OutOfBagClassifier(DecisionTreeClassifier(), prune=True).fit(X, [0] * 20 + [1] * 20).predict([[30]])
    array([1])
    """

    def _read_y(self, y: Data, rows: int) -> NDArray[Any]:
        self.classes_, codes = find_labels(self, y, rows)
        return self.classes_[codes]

    def predict_proba(self, X: Data) -> Floats:
        """The mean of the members', with a column for each of `classes_`."""
        check_is_fitted(self)
        total = np.zeros(1)
        for member in self.estimators_:
            total = total + member.predict_proba(X) @ (member.classes_[:, None] == self.classes_)
        return total / len(self.estimators_)

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class."""
        winners = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_.take(winners)
        return labels


@_with_docs
class OutOfBagRegressor(Regressor, _OutOfBag):
    """`OutOfBagClassifier`, for values.

    Parameters
    ----------
    %(parameters)s
    """

    def _read_y(self, y: Data, rows: int) -> Floats:
        return check_targets(self, y, rows)

    def predict(self, X: Data) -> Any:
        """The mean of the members'."""
        check_is_fitted(self)
        return sum(member.predict(X) for member in self.estimators_) / len(self.estimators_)
