"""What every network estimator does: read its examples, start or resume, train, and predict."""

from collections.abc import Callable, Mapping
from operator import add, iadd, is_
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state

from fastml._base import Estimator, Watchers, check_features
from fastml._core import native
from fastml._engine import Arrays, Examples, LayerSpec, Readout, Reals, as_targets, precision_of
from fastml._parameters import Rule, check_parameters
from fastml._samples import check_finite, with_rows_together
from fastml._types import Data, Floats, Matrix
from fastml._weights import check_sample_weight
from fastml.neural_network._descent import Descent
from fastml.neural_network._lbfgs import run_lbfgs
from fastml.neural_network._lesson import Lesson, Outcome
from fastml.neural_network._options import TRAINING_RULES, TrainingOptions, translate
from fastml.neural_network._predictor import NetworkPredictor
from fastml.neural_network._progress import Progress
from fastml.neural_network._validation import Validation, hold_out

_CURVES = ("loss_curve_", "validation_scores_")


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

    coefs_: Arrays
    intercepts_: Arrays
    out_activation_: str
    n_outputs_: int
    loss_curve_: list[float]

    def _read_first_y(self, call: Call, n_samples: int, resuming: bool) -> Matrix:
        """The training targets, for the engine. Unless the fit resumes, they set `n_outputs_`."""
        raise NotImplementedError

    def _read_y(self, y: Data, n_samples: int) -> Matrix:
        """Targets that must agree with those."""
        raise NotImplementedError

    def _output_activation(self) -> str:
        raise NotImplementedError

    def _check_outputs(self, units: int) -> None:
        """Raise if a network with so many outputs can't do the task."""

    def _weigh(self, sets: list[Examples]) -> list[Floats | None]:
        return [examples.weights for examples in sets]

    def _loss_scale(self) -> float:
        return 1.0

    def _plan_layers(self, resuming: bool) -> list[LayerSpec]:
        """The layers to train. It also stores whatever `_build_predictor` needs beside the weights."""
        raise NotImplementedError

    def _initial_parameters(self, random: np.random.RandomState, dtype: np.dtype[Any]) -> Arrays:
        raise NotImplementedError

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

    def transform(self, X: Data) -> Reals:
        """The values of the last hidden layer."""
        return self._predict(X, Readout.HIDDEN)

    @property
    def _n_features_out(self) -> int:
        return len(self.coefs_[-1])

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit is only available for stochastic optimizers. lbfgs is not stochastic.")
        return True

    @with_callbacks  # type: ignore[untyped-decorator]
    def _train(self, call: Call) -> None:
        check_parameters(type(self).__name__, {"max_iter": self._rules["max_iter"]}, vars(self))
        watchers = Watchers(self, 1 if call.incremental else self.max_iter, *call.training)
        self._run_fit(call, watchers)
        watchers.end_fit()

    def _fit(self, job: native.Job, *data: Any) -> None:
        call, watchers = data
        self._refuse_what_cannot_be_honoured(call)
        resuming = hasattr(self, "coefs_") and (self.warm_start or call.incremental)
        if not resuming:
            for name in [name for name in vars(self) if name.endswith("_") or name == "_progress"]:
                del vars(self)[name]
        examples, held_out = self._read_examples(call, resuming and hasattr(self, "n_outputs_"))
        self._store(out_activation_=self._output_activation())
        layers = self._plan_layers(resuming)
        start, progress = self._starting_point(examples.X, resuming)
        if self.early_stopping and not held_out and self.solver != "lbfgs":
            examples, held_out = hold_out(examples, self.validation_fraction, progress.seed)

        training = translate(self, examples.size, progress.seed)
        precision = precision_of(*(array.dtype for array in start))
        if training.shuffle and training.batch_size < examples.size:
            examples = examples._replace(X=with_rows_together(examples.X))
        if not (classifies := isinstance(self, ClassifierMixin)):
            examples = examples._replace(y=as_targets(examples.y, precision))
        trainer = native.Trainer(layers, examples.X.shape[1], precision, examples, training)
        lesson = Lesson(job, self, watchers, trainer, examples, start, self._loss_scale(), self._snapshot)
        if self.solver == "lbfgs":
            outcome = run_lbfgs(lesson)
        else:
            outcome = Descent(lesson, progress, held_out and Validation(held_out, classifies), call.incremental).run()
        self._store(**self._attributes_after(outcome, iadd))

    def _refuse_what_cannot_be_honoured(self, call: Call) -> None:
        if call.incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True, because it sees one batch at a time.")
        asked = {"X_val": call.held_out, "max_grad_norm": self.max_grad_norm, "dropout": self._drops_out()}
        if self.solver == "lbfgs" and (name := next(filter(asked.get, asked), None)):
            raise ValueError(f"{name} does not work with solver='lbfgs'. Use 'adam', 'adamw' or 'sgd'.")

    def _drops_out(self) -> bool:
        raise NotImplementedError

    def _read_examples(self, call: Call, resuming: bool) -> tuple[Examples, Examples | None]:
        X = check_features(self, call.training.X, reset=not resuming)
        sets = [Examples(X, self._read_first_y(call, X.shape[0], resuming))]
        if call.held_out:
            X = check_features(self, call.held_out.X)
            check_finite(X, "X_val")
            sets.append(Examples(X, self._read_y(call.held_out.y, X.shape[0])))
        for i, given in enumerate(filter(None, (call.training, call.held_out))):
            if given.sample_weight is not None:
                sets[i] = sets[i]._replace(weights=check_sample_weight(given.sample_weight, sets[i].size))
        training, *held_out = map(Examples.weighted, sets, self._weigh(sets))
        return training, held_out[0] if held_out else None

    def _starting_point(self, X: Matrix, resuming: bool) -> tuple[Arrays, Progress]:
        if resuming and "_progress" in vars(self):
            return self._parameters(), Progress(**vars(self)["_progress"])
        random = check_random_state(self.random_state)
        start = self._parameters() if resuming else self._initial_parameters(random, precision_of(X.dtype))
        return start, Progress(seed=int(random.randint(2**31)))

    def _parameters(self) -> Arrays:
        raise NotImplementedError

    def _attributes_after(self, outcome: Outcome, join: Callable[[list[float], list[float]], Any]) -> dict[str, Any]:
        """`join` puts this call's curves after the earlier ones. In place, its cost doesn't grow with the calls."""
        parameters, record = outcome
        curves = {
            name: join(vars(self).get(name) or [], record[name]) for name in _CURVES if record.get(name) is not None
        }
        return record | curves | {"coefs_": parameters[::2], "intercepts_": parameters[1::2]}

    def _snapshot(self, outcome: Outcome) -> dict[str, Any]:
        return vars(self) | self._attributes_after(outcome, add)

    def _own_copy(self, name: str, value: Any) -> Any:
        if name in ("coefs_", "intercepts_"):
            return [np.array(array) for array in value]
        return value if isinstance(value, str) else super()._own_copy(name, value)

    def _predict(self, X: Data, readout: Readout) -> NDArray[Any]:
        predictor = self._predictor
        sources = self.coefs_ + self.intercepts_
        if len(sources) != len(predictor.sources) or not all(map(is_, sources, predictor.sources)):
            self.coefs_, self.intercepts_ = self.coefs_, self.intercepts_  # an item of a list was assigned to
            predictor = self._predictor
        X = check_features(self, X)
        return predictor[X.dtype].predict(X, readout, self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.transformer_tags
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
