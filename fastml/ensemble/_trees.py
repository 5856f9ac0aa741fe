"""What forests and boosted trees share: members that are trees of the ensemble's own columns."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastml._predictors import ForestPredictor, Packed
from fastml._types import Floats
from fastml.tree._learner import TreeLearner

_tree_of = attrgetter("tree_")


class TreeEnsemble(TreeLearner):
    estimator_: Any
    estimators_: list[Any]

    def _members(self, trees: Iterable[Packed], seeds: Iterable[int], **fitted: object) -> list[Any]:
        """Copies of `estimator_`, as if each had been fitted to one of the trees."""
        members, shared = [], {name: vars(self)[name] for name in ("n_features_in_", "n_outputs_", "categories_")}
        for packed, seed in zip(trees, seeds, strict=False):
            members.append(member := object.__new__(type(self.estimator_)))
            vars(member).update(
                vars(self.estimator_), **shared, **fitted, random_state=int(seed), tree_=self._as_tree(packed)
            )
        return members

    def _predictor_of(self, weights: Floats | None, votes: bool) -> ForestPredictor:
        check_is_fitted(self)
        if any(member.categories_ != self.categories_ for member in self.estimators_):
            raise ValueError("Some of estimators_ were fitted on other categories, so they can't predict together.")
        forest = self._forest_of(trees := list(map(_tree_of, self.estimators_)), weights, votes)
        forest.sources = trees
        return forest

    def _current(self) -> ForestPredictor:
        """The predictor, after any change to the list of members or to one of them."""
        if self._predictor.sources != list(map(_tree_of, self.estimators_)):
            self._store()
        return self._predictor

    def _mean_importances(self, weights: Floats) -> Floats:
        total = np.zeros(self.n_features_in_)
        for member, weight in zip(self.estimators_, weights, strict=False):
            total += weight * member.feature_importances_
        return total / (total.sum() or 1)

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]
