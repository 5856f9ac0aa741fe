"""What every model of a plant shares: reading records, where a run starts, and judging the result."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, sharing_docs
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, COUNT, RUN_RULES, Rule, sequence_of
from fastml._samples import all_finite
from fastml._signals import read_signals
from fastml._types import Data, Floats
from fastml.sysid._equation import Equation
from fastml.sysid._residuals import ResidualCheck, check_residuals
from fastml.sysid._terms import Structure

Predictor = TypeVar("Predictor")

with_shared_docs = sharing_docs(
    orders="""
        na : int, default=2
            How many past outputs count.
        nb : int or list of int, default=2
            How many values of each input count.
        """,
    delay="""
        delay : int or list of int, default=1
            The lag of each input's newest value that counts. With 0, an input acts at once.
        """,
    intercept="""
        fit_intercept : bool, default=True
            Whether there is a constant, so that the signals may be far from zero.
        """,
    polynomials="""
        a_, b_, c_ : ndarray
            The polynomials in the lag, as `scipy.signal.lfilter` takes them. `b_` begins with a zero for each sample of
            delay, and has a row for each input if there are several.
        """,
)


class Record(NamedTuple):
    """Each channel is (its signal - its centre) / its scale."""

    job: native.Job
    channels: Floats  # the output, the inputs, and any spare ones, which start as zeros
    centres: Floats
    scales: Floats
    structure: Structure

    @property
    def spare(self) -> int:
        """The first spare channel."""
        return len(self.scales)

    @property
    def samples(self) -> int:
        """Those that have all their past."""
        return self.channels.shape[1] - self.structure.first  # type: ignore[no-any-return]

    def require(self, parameters: int) -> None:
        if self.samples < parameters:
            raise ValueError(
                f"There are {self.channels.shape[1]} samples, but {parameters} parameters and lags of up to "
                f"{self.structure.first} need at least {self.structure.first + parameters}. Lower the orders."
            )


def _refuse_gaps(signals: Floats) -> ValueError:
    name = "u" if all_finite(signals[0]) else "y"
    return ValueError(f"{name} contains NaN or infinity. Fill short gaps in, or use a stretch that has none.")


class Plant(RegressorMixin, Estimator[Predictor]):
    """A subclass writes `_fit`, and `_errors` and `_run`, which use up their signals."""

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "na": COUNT,
        "nb": AT_LEAST_ONE | sequence_of(AT_LEAST_ONE),
        "nc": COUNT,
        "delay": COUNT | sequence_of(COUNT),
        "degree": AT_LEAST_ONE,
        "fit_intercept": BOOLEAN,
        "max_iter": AT_LEAST_ONE,
    }
    max_time = None
    verbose = False

    na: int
    nb: Any
    delay: Any
    n_initial_: int
    _length: int  # of the record
    _lows: Floats
    _highs: Floats

    def fit(self, u: Data, y: Data) -> Self:
        """Fit one record. `u` has a value for each sample, or a column for each input."""
        return self._run_fit(u, y)

    def _read_inputs(self, u: Data, reset: bool) -> Floats:
        """As rows."""
        state, inputs = vars(self), read_signals(u, "u")
        names = list(u.columns) if hasattr(u, "columns") and all(isinstance(each, str) for each in u.columns) else None
        inputs = inputs[None] if inputs.ndim == 1 else inputs.T
        if reset:
            state.pop("feature_names_in_", None)
            state.update(
                {"n_features_in_": len(inputs)}, **({"feature_names_in_": np.array(names, object)} if names else {})
            )
        if len(inputs) != self.n_features_in_:
            raise ValueError(f"u has {len(inputs)} inputs, but this model takes {self.n_features_in_}, as columns.")
        if names and names != list(state.get("feature_names_in_", names)):
            raise ValueError(f"u has the columns {names}, but this model takes {list(state['feature_names_in_'])}.")
        return inputs

    def _read(self, u: Data, y: Data, reset: bool = False, spare: int = 0, checks: bool = True) -> Floats:
        """A copy, with the output as its first row."""
        if y is None:
            raise ValueError("y is None, but this needs the plant's output. For a run without it, use simulate.")
        inputs, outputs = self._read_inputs(u, reset), read_signals(y, "y")
        if outputs.shape not in ((inputs.shape[1],), (inputs.shape[1], 1)):
            raise ValueError(
                f"u has {inputs.shape[1]} samples, so y must be one signal as long. Its shape is {outputs.shape}."
            )
        signals = np.zeros((1 + len(inputs) + spare, len(outputs)))
        signals[0], signals[1 : 1 + len(inputs)] = outputs.ravel(), inputs
        if checks and not all_finite(signals):
            raise _refuse_gaps(signals)
        return signals

    def _structure(self) -> Structure:
        return Structure.of(self.na, self.nb, self.delay, self.n_features_in_)

    def _open_record(self, job: native.Job, u: Data, y: Data, centres: bool = True, spare: int = 0) -> Record:
        channels, structure = self._read(u, y, True, spare, checks=False), self._structure()
        if (found := native.standardise(channels[: 1 + self.n_features_in_], centres)) is None:
            raise _refuse_gaps(channels)
        vars(self).update(n_initial_=structure.first, _length=channels.shape[1], _lows=found[2], _highs=found[3])
        return Record(job, channels, found[0], found[1], structure)

    @property
    def _reach(self) -> int:
        """How far back a run looks, which an edit of the polynomials may have changed."""
        return max(getattr(self._predictor, "first", 0), self.n_initial_)

    def _errors(self, job: native.Job, signals: Floats) -> Floats:
        raise NotImplementedError

    def _run(self, job: native.Job, signals: Floats, first: int) -> Floats:
        raise NotImplementedError

    def _resting_output(self, job: native.Job, inputs: Floats) -> float:
        raise NotImplementedError

    def _run_from_rest(self, job: native.Job, signals: Floats, first: int) -> Floats:
        signals[0, :first] = self._resting_output(job, signals[1:, 0])
        return self._run(job, signals, first)

    def _resting_inputs(self, first_inputs: Floats) -> Floats:
        return np.where((self._lows[1:] <= 0) & (self._highs[1:] >= 0), 0, first_inputs)

    def _one_step_errors(self, signals: Floats) -> Floats:
        if signals.shape[1] <= self.n_initial_:
            return np.zeros(signals.shape[1])
        with np.errstate(all="ignore"):
            errors = self._errors(native.Job(self.n_jobs), signals)
        if not all_finite(errors):
            raise ValueError("The predictions overflowed. Check that u and y are like the fitted record.")
        return errors

    def predict(self, u: Data, y: Data = None) -> Floats:
        """Each output from the inputs and the outputs before it. The first `n_initial_` are y's own."""
        check_is_fitted(self)
        signals = self._read(u, y)
        return signals[0].copy() - self._one_step_errors(signals)  # type: ignore[no-any-return]

    def simulate(self, u: Data, y_initial: Data = None) -> Floats:
        """The output for these inputs, in a free run that sees only its own past.

        It goes on from `y_initial`, which is the first `n_initial_` outputs or more. Without that it starts from rest,
        with each input held at zero if the fitted record reached zero, and otherwise at its first value.
        """
        job, reach, inputs = native.Job(self.n_jobs), self._reach, self._read_inputs(u, reset=False)
        padding = reach if y_initial is None else 0
        signals, first = np.zeros((1 + len(inputs), padding + inputs.shape[1])), padding
        signals[1:, padding:] = inputs
        if y_initial is not None:
            given = read_signals(y_initial, "y_initial").ravel()[: signals.shape[1]]
            if (first := len(given)) < min(reach, signals.shape[1]):
                raise ValueError(f"y_initial has {first} values, but this model needs the first {reach}.")
            signals[0, :first] = given
        if not all_finite(signals):
            raise _refuse_gaps(signals)
        with np.errstate(all="ignore"):
            if padding:
                signals[1:, :padding] = self._resting_inputs(inputs[:, 0])[:, None]
            run = self._run_from_rest if padding else self._run
            outputs = (run(job, signals, first) if first < signals.shape[1] else signals[0])[padding:].copy()
        if not all_finite(outputs):
            raise ValueError(
                f"The free run diverged by sample {np.isfinite(outputs).argmin()}: the model is unstable for this "
                "input. Try lower orders, or a record that covers such inputs."
            )
        return outputs

    def score(self, u: Data, y: Data) -> float:  # type: ignore[override]
        """R^2 of `predict`, after the first `n_initial_` samples."""
        check_is_fitted(self)
        return float(r2_score(read_signals(y, "y").ravel()[self.n_initial_ :], self.predict(u, y)[self.n_initial_ :]))

    def _noise_parameters(self) -> int:
        """Those that take degrees of freedom from the test of whiteness."""
        return 0

    def check_residuals(self, u: Data, y: Data, lags: int = 20, level: float = 0.99) -> ResidualCheck:
        """Test whether the one-step errors are white, and independent of the inputs. See `ResidualCheck`."""
        check_is_fitted(self)
        signals, first = self._read(u, y), self.n_initial_
        errors = self._one_step_errors(signals.copy())
        return check_residuals(errors[first:], signals[1:, first:], lags, level, self._noise_parameters())


class EquationPlant(Plant[Equation]):
    def _errors(self, job: native.Job, signals: Floats) -> Floats:
        return self._predictor.errors(job, signals, self.n_initial_)

    def _run(self, job: native.Job, signals: Floats, first: int) -> Floats:
        return self._predictor.run(job, signals, first)

    def _resting_output(self, job: native.Job, inputs: Floats) -> float:
        """The record says nothing of where a model that is all but an integrator rests, so that starts near zero."""
        steady, low, high = self._predictor.steady_output(job, inputs), self._lows[0], self._highs[0]
        a = self._predictor.a
        settles = abs(a @ np.arange(len(a))) <= abs(a.sum()) * self._length  # its mean lag is shorter than the record
        is_near = low - (high - low) <= steady <= high + (high - low)
        return float(steady if settles and is_near else np.clip(0, low, high))

    def _noise_parameters(self) -> int:
        return len(self._predictor.c) - 1
