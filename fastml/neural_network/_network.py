"""What every network estimator does: read its examples, start or resume, train, and predict."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from operator import add, iadd, is_
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state

from fastml._base import Classifier, Estimator, Watchers, check_features, warn_of_shortfall
from fastml._core import native
from fastml._engine import Arrays, Examples, LayerSpec, Readout, Reals, Shape, Training, as_targets, precision_of
from fastml._parameters import Rule, check_parameters
from fastml._predictors import NetworkPredictor
from fastml._samples import check_finite, with_rows_together
from fastml._types import Data, Floats, Matrix
from fastml._weights import check_sample_weight
from fastml.frozen._network import FrozenNetwork, describe_layers
from fastml.neural_network._descent import Descent
from fastml.neural_network._import import read_weights
from fastml.neural_network._lbfgs import run_lbfgs
from fastml.neural_network._lesson import Lesson, Outcome
from fastml.neural_network._options import TRAINING_RULES, TrainingOptions, translate
from fastml.neural_network._progress import Progress
from fastml.neural_network._validation import Validation, hold_out

_CURVES = ("loss_curve_", "validation_scores_")

# The weights at the start, and in the core and outside it with their two moments.
COPIES_OF_THE_WEIGHTS = 8


class Given(NamedTuple):
    X: Data
    y: Data
    sample_weight: Data


class Call(NamedTuple):
    """The arguments of `fit`, or of `partial_fit` if it is incremental."""

    training: Given
    held_out: Given | None = None
    incremental: bool = False
    classes: Data = None


class NetworkEstimator(
    TrainingOptions,
    CallbackSupportMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    Estimator[NetworkPredictor],
):
    """A subclass supplies a task, from `_tasks.py`, and an architecture."""

    _rules: ClassVar[Mapping[str, Rule]] = TRAINING_RULES
    _model_attributes: ClassVar[frozenset[str]] = frozenset({"coefs_", "intercepts_", "out_activation_", "classes_"})
    _weight_lists: ClassVar[tuple[str, ...]] = ("coefs_", "intercepts_")

    coefs_: Arrays
    intercepts_: Arrays
    out_activation_: str
    n_outputs_: int
    loss_curve_: list[float]

    # The task.

    def _read_first_y(self, call: Call, n_samples: int, resuming: bool) -> Matrix:
        """The training targets, for the engine. Unless the fit resumes, they set `n_outputs_`."""
        raise NotImplementedError

    def _knows_its_data(self) -> bool:
        """Weights that were assigned may come without the attributes that a fit sets."""
        return hasattr(self, "n_outputs_") and hasattr(self, "n_features_in_")

    def _read_y(self, y: Data, n_samples: int) -> Matrix:
        """Targets that must agree with those."""
        raise NotImplementedError

    def _output_activation(self) -> str:
        raise NotImplementedError

    def _check_outputs(self, units: int) -> None:
        """Raise if a network with so many outputs can't do the task."""

    def _take_outputs(self, coefs: Arrays, intercepts: Arrays, classes: Data) -> None:
        """Set the task's attributes for weights from elsewhere. It may replace the last of each list."""
        raise NotImplementedError

    def _weigh(self, sets: list[Examples]) -> list[Floats | None]:
        return [examples.weights for examples in sets]

    def _loss_scale(self) -> float:
        return 1.0

    # The architecture.

    def _read_X(self, X: Data, reset: bool) -> Matrix:
        return check_features(self, X, reset=reset)

    def _input_scale(self, X: Matrix) -> float:
        return 1

    def _randomness(self) -> dict[str, Any]:
        """The settings that make a batch's loss random, by name."""
        return {"dropout": self.dropout}

    def _adapt(self, training: Training) -> Training:
        return training

    def _plan_layers(self, X: Matrix, resuming: bool) -> tuple[list[LayerSpec], Shape]:
        """The layers to train, and their input. It also stores whatever `_build_predictor` needs beside the weights."""
        raise NotImplementedError

    def _initial_parameters(self, random: np.random.RandomState, examples: Examples) -> Arrays:
        raise NotImplementedError

    def _prepare(
        self, job: native.Job, layers: list[LayerSpec], examples: Examples, start: Arrays, seed: int, resuming: bool
    ) -> Outcome:
        """Whatever comes before descent."""
        return Outcome(start, {})

    def _read_targets(self, X: Matrix, y: Data, read: Callable[[Data, int], Matrix]) -> Matrix:
        """`read` is the task's, for so many rows."""
        return read(y, X.shape[0])

    def _validation(self, examples: Examples, classifies: bool) -> Validation:
        return Validation(examples, classifies)

    def _parameters(self) -> Arrays:
        """The weight lists, checked and in the engine's form."""
        raise NotImplementedError

    def _take_layers(self, coefs: Arrays, channels_first: bool) -> int:
        """The same for the architecture, which may replace any of them. Returns how many layers normalise."""
        raise NotImplementedError

    def _weight_attributes(self, parameters: Arrays) -> dict[str, Any]:
        return {"coefs_": parameters[::2], "intercepts_": parameters[1::2]}

    # The same for all.

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
    ) -> Self:
        """Train for up to `max_iter` epochs. With `warm_start`, go on from where the last call ended.

        `X_val` and `y_val` are scored after each epoch, in `validation_scores_`. `early_stopping` then goes by them,
        and holds out no rows of X.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val must be given together, and sample_weight_val only with them.")
        self._train(Call(Given(X, y, sample_weight), None if X_val is None else Given(X_val, y_val, sample_weight_val)))
        return self

    @classmethod
    def from_weights(
        cls,
        coefs: Sequence[Data],
        intercepts: Sequence[Data],
        *,
        classes: Data = None,
        running_means: Sequence[Data] = (),
        running_variances: Sequence[Data] = (),
        layout: str = "keras",
        **parameters: Any,
    ) -> Self:
        """A fitted network with weights that were trained elsewhere. `partial_fit` goes on from them.

        Parameters
        ----------
        coefs, intercepts : lists of arrays
            For each layer that has weights, the output layer included. An intercept of None is zero. PyTorch's
            must be detached, as those in a `state_dict` are.
        classes : array-like or "multilabel", optional
            A classifier's labels, in the order of its outputs. By default, their numbers.
        running_means, running_variances : lists of arrays, optional
            For each `BatchNorm`.
        layout : {"keras", "torch"}, default="keras"
            The first is fastml's and scikit-learn's too. Images have their channels last with either.
        **parameters
            The constructor's: a perceptron's `activation`, or a convolutional network's `layers` and `input_shape`.
        """
        model = cls(**parameters)
        check_parameters(cls.__name__, cls._rules, vars(model))
        weights, biases = read_weights(coefs, intercepts, layout)
        model._take_outputs(weights, biases, classes)
        model._store(n_outputs_=weights[-1].shape[1], out_activation_=model._output_activation())
        normalisers = model._take_layers(weights, channels_first=layout == "torch")
        if not len(running_means) == len(running_variances) == normalisers:
            raise ValueError(f"running_means and running_variances need an array for each of {normalisers} BatchNorm.")
        running = ([np.array(array, weights[0].dtype) for array in each] for each in (running_variances, running_means))
        model._store(**dict(zip(cls._weight_lists, (weights, biases, *running), strict=False)))
        model._predictor[weights[0].dtype]  # which checks them
        return model

    def transform(self, X: Data) -> Reals:
        """The values of the last hidden layer."""
        return self._predict(X, Readout.HIDDEN)

    @property
    def _n_features_out(self) -> int:
        return len(self.coefs_[-1])

    def _is_stochastic(self) -> bool:
        if self.solver not in ("adam", "adamw", "sgd"):
            raise AttributeError(
                f"partial_fit is only available for stochastic optimizers. {self.solver} is not stochastic."
            )
        return True

    @with_callbacks  # type: ignore[untyped-decorator]
    def _train(self, call: Call) -> None:
        check_parameters(
            type(self).__name__, dict.fromkeys(("max_iter", "n_init"), self._rules["max_iter"]), vars(self)
        )
        watchers = Watchers(self, self.n_init * (1 if call.incremental else self.max_iter), *call.training)
        self._run_fit(call, watchers)
        watchers.end_fit()

    def _fit(self, job: native.Job, *data: Any) -> None:
        call, watchers = data
        self._refuse_what_cannot_be_honoured(call)
        resuming = hasattr(self, "coefs_") and (self.warm_start or call.incremental)
        if not resuming:
            for name in [name for name in vars(self) if name.endswith("_") or name in ("_progress", "_has_unit_axis")]:
                del vars(self)[name]
        examples, held_out = self._read_examples(call, resuming and self._knows_its_data())
        self._store(out_activation_=self._output_activation())
        layers, input_shape = self._plan_layers(examples.X, resuming)
        start, progress = self._starting_point(examples, resuming)
        if self.early_stopping and not held_out and self._descent != "lbfgs":
            examples, held_out = hold_out(examples, self.validation_fraction, progress.seed)

        examples = examples._replace(mean_weight=progress.weigh(examples, call.incremental))
        training = self._adapt(translate(self, examples.size, progress.seed))
        precision = precision_of(*(array.dtype for array in start))
        if training.shuffle and training.batch_size < examples.size:
            examples = examples._replace(X=with_rows_together(examples.X))
        if not (classifies := isinstance(self, Classifier)):
            examples = examples._replace(y=as_targets(examples.y, precision))
        validation = held_out and self._validation(held_out, classifies)

        def learn(start: Arrays, attempt: int) -> Outcome:
            prepared = self._prepare(job, layers, examples, start, progress.seed + progress.epochs + attempt, resuming)
            if not self._descent:
                return prepared
            trainer = native.Trainer(layers, input_shape, precision, examples, training)
            lesson = Lesson(
                job, self, watchers, trainer, examples, prepared.parameters, self._loss_scale(), self._snapshot
            )
            found = (
                run_lbfgs(lesson)
                if self._descent == "lbfgs"
                else Descent(lesson, copy(progress), validation, call.incremental).run()
            )
            return found._replace(record=prepared.record | found.record)

        best = learn(start, 0)
        for attempt in range(1, 1 if resuming else self.n_init):
            if not job.out_of_time():
                start = self._initial_parameters(np.random.RandomState([progress.seed, attempt]), examples)
                best = min(best, learn(start, attempt), key=self._badness)
        if best.shortfall:
            warn_of_shortfall(best.shortfall)
        self._store(**self._attributes_after(best, iadd))

    def _badness(self, outcome: Outcome) -> float:
        score = outcome.record.get("best_validation_score_") if self.early_stopping else None
        return float(outcome.record["loss_"] if score is None else -score)

    def _refuse_what_cannot_be_honoured(self, call: Call) -> None:
        if call.incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True, because it sees one batch at a time.")
        asked = {"X_val": call.held_out, "max_grad_norm": self._gradient_limit} | self._randomness()
        asked["early_stopping"] = self.early_stopping and not self._descent
        if self._descent in ("lbfgs", None) and (name := next(filter(asked.get, asked), None)):
            raise ValueError(
                f"{name} does not work with solver={self._descent or self.solver!r}. Use 'adam', 'adamw' or 'sgd'."
            )

    def _read_examples(self, call: Call, resuming: bool) -> tuple[Examples, Examples | None]:
        def read_first(y: Data, rows: int) -> Matrix:
            return self._read_first_y(call._replace(training=call.training._replace(y=y)), rows, resuming)

        X = self._read_X(call.training.X, reset=not resuming)
        sets = [self._examples(X, self._read_targets(X, call.training.y, read_first), call.training)]
        if call.held_out:
            try:
                X = self._read_X(call.held_out.X, reset=False)
                check_finite(X)
                sets.append(self._examples(X, self._read_targets(X, call.held_out.y, self._read_y), call.held_out))
            except ValueError as error:
                raise ValueError(re.sub(r"\b(X|y|sample_weight)\b", r"\1_val", str(error))) from None
        training, *held_out = map(Examples.weighted, sets, self._weigh(sets))
        return training, held_out[0] if held_out else None

    def _examples(self, X: Matrix, y: Matrix, given: Given) -> Examples:
        weights = None if given.sample_weight is None else check_sample_weight(given.sample_weight, X.shape[0])
        return Examples(X, y, weights, scale=self._input_scale(X))

    def _starting_point(self, examples: Examples, resuming: bool) -> tuple[Arrays, Progress]:
        if resuming and "_progress" in vars(self):
            return self._parameters(), Progress(**vars(self)["_progress"])
        random = check_random_state(self.random_state)
        start = self._parameters() if resuming else self._initial_parameters(random, examples)
        return start, Progress(seed=int(random.randint(2**31)))

    def _attributes_after(self, outcome: Outcome, join: Callable[[list[float], list[float]], Any]) -> dict[str, Any]:
        """`join` puts this call's curves after the earlier ones. In place, its cost doesn't grow with the calls."""
        parameters, record, _ = outcome
        curves = {
            name: join(vars(self).get(name) or [], record[name]) for name in _CURVES if record.get(name) is not None
        }
        return record | curves | self._weight_attributes(parameters)

    def _snapshot(self, outcome: Outcome) -> dict[str, Any]:
        return vars(self) | self._attributes_after(outcome, add)

    def _own_copy(self, name: str, value: Any) -> Any:
        if name in self._weight_lists:
            return [np.array(array) for array in value]
        return np.array(value) if name == "classes_" else tuple(value) if isinstance(value, list) else value

    def _sources(self) -> list[Reals]:
        return [array for name in self._weight_lists for array in getattr(self, name, ())]

    def _current(self) -> NetworkPredictor:
        predictor, sources = self._predictor, self._sources()
        if len(sources) != len(predictor.sources) or not all(map(is_, sources, predictor.sources)):
            for name in self._weight_lists:  # an item of one was assigned to, and its owner may hold the list
                arrays = getattr(self, name, [])
                arrays[:] = self._own_copy(name, arrays)
                self._store(**{name: arrays})
            predictor = self._predictor
        return predictor

    def _freeze(self) -> FrozenNetwork:
        predictor = self._current()
        layers = describe_layers(predictor.layers)
        return FrozenNetwork(None, layers, tuple(predictor.input_shape), predictor.parameters, "values")

    def _predict(self, X: Data, readout: Readout) -> NDArray[Any]:
        predictor, X = self._current(), self._read_X(X, False)
        return predictor[X.dtype].predict(X, readout, self.n_jobs, self._input_scale(X))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        assert tags.transformer_tags
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
