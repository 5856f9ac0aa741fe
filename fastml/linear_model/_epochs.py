"""What Perceptron and Adaline share: a unit for each class against the rest, taught one row at a time."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fastml._base import (
    LinearClassifier,
    Sparsifies,
    TakesSparse,
    check_features,
    encode_labels,
    float_type,
    labels_among,
    warn_of_shortfall,
)
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, CLASS_WEIGHT, NON_NEGATIVE, NONE, RANDOM_STATE, RUN_RULES, Rule
from fastml._samples import all_finite, check_finite, densified, with_rows_together
from fastml._types import ClassWeight, Data, Floats, Indices, Matrix, Seed
from fastml._weights import check_sample_weight, class_weights

_LEAST_STEPS = 200  # before which a shuffled pass's loss is mostly luck, and so can't end a fit


class Settings(NamedTuple):
    """See fm_online_settings."""

    is_perceptron: bool
    fits_intercept: bool
    shuffles: bool
    l1: float = 0
    l2: float = 0
    seed: int = 0


class Lesson(NamedTuple):
    job: native.Job
    X: Matrix
    labels: Indices
    weights: Floats
    rows: Indices  # to train on
    held_out: Indices


class OnlineClassifier(TakesSparse, LinearClassifier, Sparsifies):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "fit_intercept": BOOLEAN,
        "max_iter": AT_LEAST_ONE,
        "tol": NONE | NON_NEGATIVE,
        "shuffle": BOOLEAN,
        "random_state": RANDOM_STATE,
        "n_iter_no_change": AT_LEAST_ONE,
        "class_weight": CLASS_WEIGHT,
        "warm_start": BOOLEAN,
    }
    # How often a unit that has stopped improving goes on at a lower rate.
    _slowdowns: ClassVar[int] = 0

    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    random_state: Seed
    n_iter_no_change: int
    class_weight: ClassWeight
    warm_start: bool
    t_: float

    def fit(
        self, X: Data, y: Data, coef_init: Data = None, intercept_init: Data = None, sample_weight: Data = None
    ) -> Self:
        """Pass over the rows until the loss stops falling. A row's weight multiplies its steps."""
        return self._run_fit(X, y, sample_weight, (coef_init, intercept_init), None)

    def partial_fit(self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None) -> Self:
        """One more pass, over these rows. The first call needs all the `classes`."""
        if self.class_weight == "balanced":
            raise ValueError("class_weight 'balanced' is not supported for partial_fit. Give the weights as a dict.")
        return self._run_fit(X, y, sample_weight, None, classes)

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _rate(self, lesson: Lesson, heaviest_class: float) -> float:
        raise NotImplementedError

    def _hold_out(self, lesson: Lesson, random: np.random.RandomState) -> Lesson:
        return lesson

    def _costs(self, lesson: Lesson, units: NDArray[Any], parameters: Floats, losses: Floats) -> Floats:
        """What each unit must keep lowering, given its mean loss."""
        return losses

    def _start(self, outputs: int, features: int, given: tuple[Data, Data] | None) -> Floats:
        parameters = np.zeros((outputs, features + 1))
        goes_on = "coef_" in vars(self) and (given is None or self.warm_start)
        last = (densified(self.coef_), self.intercept_) if goes_on else (None, None)
        places = {"coef_init": parameters[:, :-1], "intercept_init": parameters[:, -1]}
        for (name, place), new, old in zip(places.items(), given or (None, None), last, strict=True):
            if (values := old if new is None else new) is not None:
                if np.squeeze(values).shape != place.squeeze().shape:
                    raise ValueError(f"Provided {name} does not match dataset: it needs shape {place.shape}.")
                place[:] = np.reshape(values, place.shape)
        return parameters

    def _units(self, lesson: Lesson) -> NDArray[Any]:
        factors = class_weights(self.class_weight, self.classes_, lesson.labels, lesson.weights)
        has_two = len(factors) == 2
        units = np.zeros(1 if has_two else len(factors), native.ONLINE_UNIT)
        units["output"] = np.arange(len(units))
        units["label"], units["own_factor"] = units["output"] + has_two, factors[int(has_two) :]
        units["others_factor"] = factors[0] if has_two else 1
        units["rate"] = self._rate(lesson, max(1, factors.max()))
        return units

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight, starts, classes = data
        is_partial = starts is None
        goes_on = is_partial and "classes_" in vars(self)
        X = check_features(self, X, reset=not goes_on)
        known, labels = labels_among(self, y, X.shape[0], classes) if is_partial else encode_labels(self, y, X.shape[0])
        if len(known) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class")
        weights, random = check_sample_weight(sample_weight, len(labels)), check_random_state(self.random_state)
        self._store(classes_=known, t_=self.t_ if goes_on else 1.0)
        lesson = Lesson(job, with_rows_together(X), labels, weights, weights.nonzero()[0], labels[:0])
        if not is_partial:
            lesson = self._hold_out(lesson, random)
        if len(lesson.rows) < len(labels):
            check_finite(X)
        units = self._units(lesson)
        parameters = self._start(len(units), X.shape[1], starts)
        curve = self._train(lesson, units, parameters, int(random.randint(2**31)), is_partial)
        dtype = float_type(X)
        self._store(
            coef_=parameters[:, :-1].astype(dtype),
            intercept_=parameters[:, -1].astype(dtype),
            loss_curve_=[*(vars(self).get("loss_curve_", []) if goes_on else []), *curve],
            n_iter_=len(curve),
            t_=self.t_ + len(curve) * len(labels),
        )
        if not all_finite(self.coef_):
            raise ValueError("The weights overflowed. Lower eta0, or scale the features to about 1.")

    def _train(
        self, lesson: Lesson, units: NDArray[Any], parameters: Floats, seed: int, is_partial: bool
    ) -> list[float]:
        """It changes the parameters, and returns each epoch's loss."""
        job, matrix, settings = lesson.job, native.Matrix(lesson.X), self._settings()
        count, curve = len(units), list[float]()
        losses, best, stale, slowed = np.zeros(count), [np.inf] * count, [0] * count, [0] * count
        while len(units) and len(curve) < (1 if is_partial else self.max_iter) and not (curve and job.out_of_time()):
            epoch = settings._replace(seed=(seed << 32) + (int(self.t_) + len(curve)) % 2**32)
            is_telling = not self.shuffle or (len(curve) + 1) * len(lesson.rows) >= _LEAST_STEPS
            native.online_epoch(
                job.quietly(), epoch, matrix, lesson.rows, lesson.labels, lesson.weights, units, parameters
            )
            losses[units["output"]] = latest = units["loss"]
            curve.append(sum(losses.tolist()) / count)
            job.report(len(curve) / self.max_iter)
            if is_partial or self.tol is None:
                continue
            outputs, costs = units["output"].tolist(), self._costs(lesson, units, parameters, latest).tolist()
            for place, (unit, cost) in enumerate(zip(outputs, costs, strict=True)):
                stale[unit] = stale[unit] + 1 if is_telling and cost > best[unit] - self.tol else 0
                best[unit] = min(best[unit], cost)
                if stale[unit] >= self.n_iter_no_change and slowed[unit] < self._slowdowns:
                    stale[unit], slowed[unit] = 0, slowed[unit] + 1
                    units["rate"][place] /= 5
            if max(stale[unit] for unit in outputs) >= self.n_iter_no_change:
                units = units[[stale[unit] < self.n_iter_no_change for unit in outputs]]
        if len(units) and not is_partial and (self.tol is not None or len(curve) < self.max_iter):
            limit = "max_iter" if len(curve) == self.max_iter else "max_time"
            warn_of_shortfall(f"It reached {limit} after {len(curve)} passes, while the loss was still falling.")
        return curve
