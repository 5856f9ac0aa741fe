"""Forests: independent trees, grown side by side on one table of ranks."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from fastml._base import as_configured_csr, warn_caller, warn_of_shortfall
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, CALLABLE, NONE, POSITIVE, Rule, one_of
from fastml._predictors import ForestOutput, ForestPredictor
from fastml._types import Data, Floats, Indices, Seed
from fastml.ensemble._trees import TreeEnsemble
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._learner import LEARNER_RULES, Examples, TreeClassifier, TreeRegressor
from fastml.tree._settings import CLASS_RULES, GROWTH_RULES, VALUE_RULES, draw_seeds, translate

_RULES = (
    LEARNER_RULES
    | GROWTH_RULES
    | {
        "n_estimators": AT_LEAST_ONE,
        "bootstrap": BOOLEAN,
        "oob_score": BOOLEAN | CALLABLE,
        "warm_start": BOOLEAN,
        "max_samples": NONE | POSITIVE,
    }
)
_MOST_DRAWS = 2**31
_UNKNOWN_SAMPLES = "Some of the trees came from scikit-learn or from other forests, without the rows that they drew."


class Forest(TreeEnsemble):
    _member: ClassVar[type[Any]]
    _splitter: ClassVar[str] = "best"

    n_estimators: int
    bootstrap: bool
    oob_score: bool | Callable[..., float]
    warm_start: bool
    max_samples: float | None
    random_state: Seed
    voting = "soft"

    _sample: tuple[Floats | int, int]  # the last fit's weights, or if they were equal their number; and its draws

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Grow the trees. With `bootstrap`, a row's weight is its chance of being drawn."""
        return self._run_fit(X, y, sample_weight)

    def _new_member(self) -> Any:
        parameters = {name: vars(self)[name] for name in (*GROWTH_RULES, "criterion") if name in vars(self)}
        return self._member(**parameters, splitter=self._splitter, categorical_features=self.categorical_features)

    def _count_draws(self, weights: Floats) -> int:
        if not self.bootstrap:
            if self.max_samples is not None or self.oob_score:
                raise ValueError("max_samples and oob_score need bootstrap=True.")
            return 0
        if self.max_samples is None:
            return int(np.count_nonzero(weights))
        draws = (
            int(self.max_samples)
            if isinstance(self.max_samples, Integral)
            else max(1, int(self.max_samples * weights.sum()))
        )
        if draws > _MOST_DRAWS:
            raise ValueError(
                f"max_samples comes to {draws:,} draws, but the limit is {_MOST_DRAWS:,}. Scale the weights."
            )
        return draws

    def _balances_each_sample(self) -> bool:
        return self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight = data
        kept = list(getattr(self, "estimators_", [])) if self.warm_start else []
        if len(kept) > self.n_estimators:
            raise ValueError(
                f"n_estimators={self.n_estimators} is fewer than the {len(kept)} trees that warm_start keeps."
            )
        knows_samples = not kept or "_sample" in vars(self)
        if self.oob_score and not knows_samples:
            raise ValueError(f"{_UNKNOWN_SAMPLES} Set oob_score=False.")
        examples = self._read_examples(X, y, sample_weight, resuming=bool(kept))
        weights, self.estimator_ = examples.weights, self._new_member()
        settings, draws = translate(vars(self.estimator_), *examples.X.shape), self._count_draws(weights)
        if len(seeds := draw_seeds(self.random_state, self.n_estimators)[len(kept) :]):
            trees, _ = self._grower(job, examples, settings).grow(seeds, draws, self._balances_each_sample())
            grown = [number for number, tree in enumerate(trees) if tree]
            fitted = self._fitted_attributes() | {"max_features_": settings.max_features}
            kept += self._members([trees[number] for number in grown], seeds[grown], **fitted)
        else:
            warn_caller("Warm-start fitting without increasing n_estimators does not fit new trees.")
        if job.out_of_time():
            warn_of_shortfall(f"max_time ran out after {len(kept)} trees, the last of which may be unfinished.")
        self._store(estimators_=kept)
        if knows_samples:
            self._sample = len(weights) if (weights == weights[0]).all() else weights.copy(), draws
        for name in [name for name in vars(self) if name.startswith("oob_") and name.endswith("_")]:
            del vars(self)[name]
        if self.oob_score:
            self._score_out_of_bag(examples, self._out_of_bag_means(examples))

    def _fitted_attributes(self) -> dict[str, object]:
        """Of a member."""
        return {}

    def _build_predictor(self) -> ForestPredictor:
        return self._predictor_of(None, votes=self.voting == "hard")

    def __setattr__(self, name: str, value: Any) -> None:
        self._store(voting=value) if name == "voting" else super().__setattr__(name, value)

    def _counts(self, member: Any) -> Indices:
        weights, draws = self._sample
        weights = np.ones(weights) if isinstance(weights, int) else np.array(weights, np.float64)
        return native.draw_sample(member.random_state, weights, draws) if draws else np.ones(len(weights), np.int64)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows that each tree drew, in order."""
        if hasattr(self, "estimators_") and "_sample" not in vars(self):
            raise AttributeError(_UNKNOWN_SAMPLES)
        return [np.arange(len(counts), dtype=np.int32).repeat(counts) for counts in map(self._counts, self.estimators_)]

    def _out_of_bag_means(self, examples: Examples) -> Floats:
        """NaN for a row that every tree drew."""
        X, shape = examples.X, self.estimators_[0].tree_.shape
        sums, counts = np.zeros((len(examples.y), shape.outputs * max(1, shape.classes))), np.zeros(len(examples.y))
        for member in self.estimators_:
            rows = np.flatnonzero(self._counts(member) == 0)
            alone = self._forest_of([member.tree_], votes=self.voting == "hard")
            sums[rows] += alone.core.predict(X[rows], ForestOutput.MEAN_VALUES, self.n_jobs)
            counts[rows] += 1
        if not counts.all():
            warn_caller("Some inputs do not have OOB scores, because every tree drew them. Use more trees.")
        return sums / np.where(counts > 0, counts, np.nan)[:, None]

    def _score_out_of_bag(self, examples: Examples, means: Floats) -> None:
        raise NotImplementedError

    def _keep_score(self, default: Callable[..., float], y: Any, predicted: Any, scored: Any) -> None:
        metric = self.oob_score if callable(self.oob_score) else default
        y, predicted = (each[scored, 0] if self.n_outputs_ == 1 else each[scored] for each in (y, predicted))
        self.oob_score_ = metric(y, predicted) if scored.any() else np.nan

    def apply(self, X: Data) -> Indices:
        """The number of each row's leaf in each tree."""
        return self._predict(X, ForestOutput.LEAF_NUMBERS)

    def decision_path(self, X: Data) -> tuple[Any, Indices]:
        """The trees' `decision_path` side by side, and the column at which each begins."""
        X = self._read_X(X)
        paths = [member._path_of(X) for member in self.estimators_]
        return as_configured_csr(sp.hstack(paths)), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def feature_importances_(self) -> Floats:
        """The mean of the trees'."""
        check_is_fitted(self)
        return self._mean_importances(np.ones(len(self.estimators_)))


class ForestClassifier(TreeClassifier, Forest):
    _member = DecisionTreeClassifier
    _rules: ClassVar[Mapping[str, Rule]] = {
        **_RULES,
        **CLASS_RULES,
        "class_weight": CLASS_RULES["class_weight"] | one_of("balanced_subsample"),
        "voting": one_of("soft", "hard"),
    }

    def _weigh(self, y: Floats, weights: Floats) -> Floats:
        return weights if self._balances_each_sample() else super()._weigh(y, weights)

    def _fitted_attributes(self) -> dict[str, object]:
        numbers = [np.arange(len(labels), dtype=np.float64) for labels in self._labels()]
        return {"classes_": numbers[0] if len(numbers) == 1 else numbers, "n_classes_": vars(self)["n_classes_"]}

    def _score_out_of_bag(self, examples: Examples, means: Floats) -> None:
        shares = means.reshape(len(means), self.n_outputs_, -1)
        self.oob_decision_function_ = means if self.n_outputs_ == 1 else shares.transpose(0, 2, 1)

        def all_right(y: Any, predicted: Any) -> float:
            return float(accuracy_score(y, predicted) if y.ndim == 1 else (y == predicted).all(axis=1).mean())

        self._keep_score(all_right, examples.y, shares.argmax(axis=2), ~np.isnan(means[:, 0]))


class ForestRegressor(TreeRegressor, Forest):
    _member = DecisionTreeRegressor
    _rules: ClassVar[Mapping[str, Rule]] = _RULES | VALUE_RULES

    def _score_out_of_bag(self, examples: Examples, means: Floats) -> None:
        self.oob_prediction_ = means.ravel() if self.n_outputs_ == 1 else means
        self._keep_score(r2_score, examples.y, means, ~np.isnan(means[:, 0]))


def merge_forests(forests: Sequence[Forest]) -> Forest:
    """One forest with the trees of several, which have the same kind, columns and classes. It has no out-of-bag scores.

    Examples
    --------
    >>> from fastml.ensemble import RandomForestRegressor
    >>> len(merge_forests([RandomForestRegressor(3).fit([[0], [1]], y) for y in ([0, 1], [2, 3])]))
    6
    """

    def description(forest: Forest) -> list[Any]:
        check_is_fitted(forest)
        names = list(getattr(forest, "feature_names_in_", ()))
        return [
            type(forest),
            forest.n_outputs_,
            forest.categories_,
            names,
            [each.tolist() for each in forest._labels()],
        ]

    if not forests or any(
        not isinstance(each, Forest) or description(each) != description(forests[0]) for each in forests
    ):
        raise ValueError("Expected fitted forests of one kind, with the same columns, categories and classes.")
    merged, trees = copy(forests[0]), [tree for forest in forests for tree in forest.estimators_]
    for name in ("_sample", "oob_score_", "oob_decision_function_", "oob_prediction_"):
        vars(merged).pop(name, None)
    merged._store(estimators_=trees, n_estimators=len(trees))
    return merged
