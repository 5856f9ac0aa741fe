"""Quinlan's trees, which have a branch for each category, and send a gap down all of them."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from fastml._core import native
from fastml._parameters import CLASS_WEIGHT, NONE, POSITIVE, PROPER_FRACTION, Rule, check_parameters
from fastml._types import ClassWeight, Data, Floats
from fastml.tree._docs import with_tree_docs
from fastml.tree._learner import LEARNER_RULES, Examples, OneOutput, TreeClassifier
from fastml.tree._pruning import pessimistic_errors, prune_from_the_leaves
from fastml.tree._settings import Criterion, Settings, Splitter
from fastml.tree._single import SingleTree
from fastml.tree._structure import Tree


def _weight_of_a_case(weights: Floats) -> float:
    """Weights count copies of a row, unless they are too small for that, as those of boosting are."""
    return min(1.0, float(weights[weights > 0].mean()))


class _Multiway(OneOutput, TreeClassifier, SingleTree):
    _splitter: ClassVar[Splitter]
    _rules: ClassVar[Mapping[str, Rule]] = {
        **SingleTree._rules,
        "min_cases": POSITIVE,
        "confidence": NONE | PROPER_FRACTION,
        "class_weight": CLASS_WEIGHT,
    }

    min_cases: float

    def _settings(self, examples: Examples) -> Settings:
        least = self.min_cases * _weight_of_a_case(examples.weights) * (1 - 1e-9)  # shares of a case add up inexactly
        return super()._settings(examples)._replace(splitter=self._splitter, min_branch_weight=least)


@with_tree_docs
class ID3Classifier(_Multiway):
    """A tree that tests the column of greatest information gain, with a branch for each of its values.

    With `categorical_features="auto"`, the default, a column of whole numbers holds categories too. Other numbers are
    cut in two.

    Parameters
    ----------
    max_depth : int, optional
    min_cases : float, default=1
        The weight that at least two of a test's branches must have.
    min_impurity_decrease, ccp_alpha, class_weight
        As in `DecisionTreeClassifier`, with entropy in bits.
    %(run)s

    Attributes
    ----------
    tree_ : Tree
    classes_ : ndarray
    %(attributes)s

    Examples
    --------
    >>> model = ID3Classifier().fit([["sun"], ["rain"], ["cloud"], ["sun"]], ["go", "stay", "go", "go"])
    >>> model.get_n_leaves(), model.predict_proba([["rain"], ["snow"]]).tolist()
    (3, [[0.0, 1.0], [0.75, 0.25]])
    """

    _splitter = Splitter.GAIN

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_cases: float = 1,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        class_weight: ClassWeight = None,
        categorical_features: Data = "auto",
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _choose_columns(self, table: Data) -> Callable[[int, Floats], bool]:
        if isinstance(self.categorical_features, str):
            return lambda number, values: bool(
                (np.isnan(values) | (np.isfinite(values) & (values == values.round()))).all()
            )
        return super()._choose_columns(table)


@with_tree_docs
class C45Classifier(_Multiway):
    """A tree that takes the best gain ratio among the columns whose gain is at least the mean, and is then pruned.

    Categories have a branch each, and numbers are cut in two. A gap goes down every branch, by the branches' weights.

    Parameters
    ----------
    max_depth : int, optional
    min_cases : float, default=2
        The weight that at least two of a test's branches must have.
    confidence : float or None, default=0.25
        A subtree goes if the upper limit of its errors, at this level, is no better than a leaf's. Less prunes more,
        and None not at all.
    min_impurity_decrease, ccp_alpha, class_weight
        As in `DecisionTreeClassifier`, with entropy in bits.
    %(run)s

    Attributes
    ----------
    tree_ : Tree
    classes_ : ndarray
    %(attributes)s

    Examples
    --------
    >>> model = C45Classifier().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb"))
    >>> model.predict_proba([[4], [None]]).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    _splitter = Splitter.RATIO

    confidence: float | None

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_cases: float = 2,
        confidence: float | None = 0.25,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        class_weight: ClassWeight = None,
        categorical_features: Data = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _grow(self, job: native.Job, examples: Examples) -> Tree:
        tree = super()._grow(job, examples)
        if self.confidence is None:
            return tree
        draft = tree.unpack()
        prune_from_the_leaves(draft, pessimistic_errors(draft, _weight_of_a_case(examples.weights), self.confidence))
        return tree.repacked(draft)


def split_scores(
    X: Data, y: Data, sample_weight: Data = None, *, categorical_features: Data = None
) -> dict[Any, dict[str, float]]:
    """How good each column is as the first test of a tree: with a branch for each category, or at a number's best cut.

    Parameters
    ----------
    X, y, sample_weight, categorical_features
        As for `C45Classifier`.

    Returns
    -------
    dict
        From each column's name or number to its "gain" in bits, its "gain_ratio", the "gini" index that is left after
        the split, and for numbers the "threshold" of greatest gain. A gain is that among the rows that have a value,
        times their share. For the ratio, the gaps count as one more branch.

    Examples
    --------
    >>> split_scores([["a", 1], ["a", 2], ["b", 3], ["c", 4]], [0, 0, 1, 1])[1]
    {'gain': 1.0, 'gain_ratio': 1.0, 'gini': 0.0, 'threshold': 2.5}
    """
    reader = C45Classifier(categorical_features=categorical_features)
    check_parameters("split_scores", LEARNER_RULES, vars(reader))
    examples = reader._read_examples(X, y, sample_weight)
    (_, gains, information, thresholds), (impurity, decreases, _, _) = (
        reader._grower(
            native.Job(), examples, Settings(criterion, Splitter.GAIN, reader.n_features_in_)
        ).score_columns()
        for criterion in (Criterion.ENTROPY, Criterion.SQUARES)
    )
    scores = {
        "gain": gains,
        "gain_ratio": gains / np.where(information > 0, information, 1),
        "gini": (impurity - decreases).clip(0),
        "threshold": thresholds,
    }
    return {
        name: {score: float(values[column]) for score, values in scores.items() if not np.isnan(values[column])}
        for column, name in enumerate(getattr(X, "columns", range(len(gains))))
    }
