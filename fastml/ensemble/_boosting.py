"""AdaBoost's rounds: wholly in the core for CART, and otherwise one fit at a time. See src_c/tree/tree.h."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from fastml._base import LEARNER, check_table, seeded_clone, warn_of_shortfall
from fastml._columns import as_rows
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, NONE, POSITIVE, RANDOM_STATE, RUN_RULES, Rule, check_parameters
from fastml._predictors import ForestPredictor
from fastml._samples import count_rows, take_rows
from fastml._types import Data, Floats, Seed
from fastml._weights import check_sample_weight
from fastml.ensemble._trees import TreeEnsemble
from fastml.frozen._forest import FrozenForest
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._learner import OneOutput
from fastml.tree._settings import draw_seeds, translate

LOSSES = ("classes", "linear", "square", "exponential")

# How often a round that resamples may begin again, when its learner is no better than chance.
_RESTARTS = 10


class Verdict(IntEnum):
    USEFUL, PERFECT, NO_BETTER_THAN_CHANCE = range(3)


class Boosting(NamedTuple):
    """See fm_booster."""

    loss: int
    rate: float
    classes: int
    y: Floats
    weights: Floats


class Round(NamedTuple):
    member: Any
    error: float
    weight: float
    verdict: int


class Booster(OneOutput, TreeEnsemble):
    _cart: ClassVar[type[DecisionTreeClassifier] | type[DecisionTreeRegressor]]
    _default_depth: ClassVar[int]
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "estimator": NONE | LEARNER,
        "n_estimators": AT_LEAST_ONE,
        "learning_rate": POSITIVE,
        "random_state": RANDOM_STATE,
    }
    _model_attributes: ClassVar[frozenset[str]] = TreeEnsemble._model_attributes | {"estimator_weights_"}

    estimator: Any
    n_estimators: int
    learning_rate: float
    random_state: Seed
    loss = "classes"

    estimator_weights_: Floats
    estimator_errors_: Floats

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Add learners, until there are `n_estimators`, or one is perfect or no better than chance."""
        return self._run_fit(X, y, sample_weight)

    def _learner(self) -> Any:
        """scikit-learn's CART becomes ours."""
        given, kind = self.estimator, type(self.estimator)
        if given is None:
            return self._cart(max_depth=self._default_depth)
        is_theirs = kind.__module__.startswith("sklearn.") and kind.__name__ == self._cart.__name__
        return self._cart(**given.get_params()) if is_theirs else given

    def _boosting(self, y: Floats, weights: Floats) -> Boosting:
        shares = weights / weights.max()
        shares = np.where(weights > 0, np.maximum(shares / shares.sum(), np.finfo(np.float64).eps), 0)
        return Boosting(LOSSES.index(self.loss), self.learning_rate, sum(map(len, self._labels())), y.ravel(), shares)

    def _fit(self, job: native.Job, *data: Any) -> None:
        learner = self.estimator_ = seeded_clone(self._learner(), None)
        vars(self).pop("categories_", None)
        seeds = draw_seeds(self.random_state, self.n_estimators)
        in_core = type(learner) is self._cart and getattr(learner, "class_weight", None) is None
        rounds = (self._boost_in_the_core if in_core else self._boost_any)(job, seeds, *data)
        if rounds[-1].verdict == Verdict.NO_BETTER_THAN_CHANCE:
            if len(rounds) == 1 and is_classifier(self):
                raise ValueError(
                    f"The first {type(learner).__name__} is as bad as or worse than random, so it can't be boosted."
                )
            rounds = rounds[:-1] or [rounds[0]._replace(weight=1)]
        elif rounds[-1].verdict == Verdict.USEFUL and len(rounds) < self.n_estimators:
            warn_of_shortfall(f"max_time ran out after {len(rounds)} rounds.")
        members, errors, weights, _ = zip(*rounds, strict=True)
        unused = self.n_estimators - len(rounds)
        self._store(
            estimators_=list(members),
            estimator_errors_=np.append(errors, np.ones(unused)),
            estimator_weights_=np.append(weights, np.zeros(unused)),
        )

    def _boost_in_the_core(self, job: native.Job, seeds: Any, X: Data, y: Data, sample_weight: Data) -> list[Round]:
        learner = self.estimator_
        check_parameters(type(learner).__name__, learner._rules, vars(learner))
        examples = self._read_examples(X, y, sample_weight)
        settings, boosting = translate(vars(learner), *examples.X.shape), self._boosting(*examples[1:])
        draws = 0 if boosting.classes else int(np.count_nonzero(examples.weights))
        grower = self._grower(job, examples._replace(weights=boosting.weights), settings)
        trees, reports = grower.grow(seeds, draws, boosting=boosting, X=examples.X)
        fitted = {name: vars(self)[name] for name in ("classes_", "n_classes_") if name in vars(self)}
        members = self._members(filter(None, trees), seeds, **fitted, max_features_=settings.max_features)
        return [Round(member, *report) for member, report in zip(members, reports.tolist(), strict=False)]

    def _boost_any(self, job: native.Job, seeds: Any, X: Data, y: Data, sample_weight: Data) -> list[Round]:
        X, rounds = self._pass_on(X, reset=True), list[Round]()
        rows = count_rows(X)
        boosting = self._boosting(self._read_y(y, rows, False), check_sample_weight(sample_weight, rows))
        labels = self._labels()[0][boosting.y.astype(np.intp)] if boosting.classes else boosting.y
        reweighs = boosting.classes and has_fit_parameter(self.estimator_, "sample_weight")
        for seed in seeds.tolist():
            for attempt in range(1 + _RESTARTS * (boosting.classes and not reweighs)):
                member = seeded_clone(self.estimator_, (seed + attempt) % 2**31)
                if reweighs:
                    member.fit(X, labels, sample_weight=boosting.weights.copy())
                else:
                    counts = native.draw_sample(
                        seed + attempt * 2**32, boosting.weights, int(np.count_nonzero(boosting.weights))
                    )
                    member.fit(take_rows(X, drawn := np.repeat(np.arange(rows), counts)), labels[drawn])
                latest = Round(member, *native.boost_once(boosting, self._numbers_from(member, X)))
                if latest.verdict != Verdict.NO_BETTER_THAN_CHANCE:
                    break
            rounds.append(latest)
            job.report(len(rounds) / len(seeds))
            if latest.verdict != Verdict.USEFUL or job.out_of_time():
                break
        return rounds

    @property
    def categorical_features(self) -> Data:
        return getattr(self.estimator_, "categorical_features", None)

    def _pass_on(self, X: Data, reset: bool = False) -> Data:
        """X for learners that read it themselves."""
        X = as_rows(X)
        if len(X.shape) < 2 or 0 in X.shape:
            check_table(self, X, reset)
        return validate_data(self, X, skip_check_array=True, reset=reset)

    def _numbers_from(self, member: Any, X: Data) -> Any:
        """Its values, or its classes' numbers."""
        predicted = np.ravel(member.predict(X))
        return self._labels()[0].searchsorted(predicted) if self._labels() else predicted

    @property
    def _is_in_the_core(self) -> bool:
        return "categories_" in vars(self)

    def _each_members(self, X: Data) -> Any:
        """What `_numbers_from` gives, for one member after another."""
        check_is_fitted(self)
        if not self._is_in_the_core:
            X = self._pass_on(X)
            return (self._numbers_from(member, X) for member in self.estimators_)
        X = self._read_X(X)
        return (member._numbers_for(X) for member in self.estimators_)

    def _weights(self) -> Floats:
        return self.estimator_weights_[: len(self.estimators_)]

    def _own_copy(self, name: str, value: Any) -> Any:
        return np.array(value, np.float64) if name == "estimator_weights_" else super()._own_copy(name, value)

    def _build_predictor(self) -> ForestPredictor:
        return self._predictor_of(self._weights(), is_classifier(self)) if self._is_in_the_core else None  # type: ignore[return-value]

    def _freeze(self) -> FrozenForest:
        check_is_fitted(self)
        if not self._is_in_the_core:
            raise TypeError(
                f"Boosted {type(self.estimator_).__name__}s can't be frozen. CART trees with no class_weight can."
            )
        frozen = super()._freeze()
        frozen.is_boosted = True
        return frozen

    @property
    def feature_importances_(self) -> Floats:
        """The learners', weighted as they are."""
        check_is_fitted(self)
        return self._mean_importances(self._weights())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            theirs = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = theirs.sparse, theirs.allow_nan
        return tags
