"""Hammerstein and Wiener: a polynomial and a linear filter, in either order."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyder, polyval
from scipy.optimize import leastsq
from sklearn.utils.validation import check_is_fitted

from fastml._core import native
from fastml._parameters import Rule, integer, one_of
from fastml._types import Floats
from fastml.sysid._cascades import HammersteinParameters, WienerParameters
from fastml.sysid._equation import ONE, Equation
from fastml.sysid._model import EquationPlant, Plant, with_shared_docs
from fastml.sysid._terms import check_count, powers_of, table_of

_MOST_DEGREE = 20
_OPENING = 50  # outputs after the first, from which a hidden state is estimated
_BLOCK_RULES = {
    **Plant._rules,
    "degree": integer(f"an integer from 1 to {_MOST_DEGREE}", lambda value: 0 < value <= _MOST_DEGREE),
}


def _in_plain_powers(coefficients: Floats, centre: float, scale: float) -> Floats:
    """Of x, given those of (x - centre) / scale."""
    plain = Polynomial(coefficients)(Polynomial([-centre / scale, 1 / scale])).coef
    padded = np.zeros(len(coefficients))
    padded[: len(plain)] = plain
    padded.flags.writeable = False
    return padded


def _signed_length(values: Floats) -> float:
    """What to divide by for a length of 1, and a positive largest entry."""
    each = values.tolist()
    return math.copysign(math.hypot(*each), max(each, key=abs)) or 1.0


@with_shared_docs
class Hammerstein(EquationPlant):
    """A polynomial of each input, and then a linear filter: A(q) y = B(q) f(u) + a constant + C(q) e.

    Parameters
    ----------
    %(orders)s
    degree : int, default=3
    %(delay)s
    noise : {"auto", "output", "equation"}, default="auto"
        Whether white noise is added to the output, so that C = A, or enters the equation, so that C = 1. "auto" takes
        the one with the smaller one-step errors.
    max_iter : int, default=200
    %(run)s

    Attributes
    ----------
    %(polynomials)s
        Each B has a length of 1, which leaves the gain to f.
    polynomial_ : ndarray
        f, by rising powers, and for several inputs in rows. It is for reading.
    intercept_, noise_, noise_variance_, n_initial_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-1, 1, 200)
    >>> model = Hammerstein(1, 1, 2).fit(u, lfilter([0, 1], [1, -0.5], u + 2 * u**2))
    >>> model.a_.round(6), model.polynomial_[1:].round(6)
    (array([ 1. , -0.5]), array([1., 2.]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = _BLOCK_RULES | {"noise": one_of("auto", "output", "equation")}
    _model_attributes = frozenset({"a_", "b_", "c_"})

    degree: int
    noise: str
    max_iter: int
    a_: Floats
    b_: Floats
    c_: Floats
    _shapes: Floats  # [inputs][powers from 1], of the standardised inputs
    _constant: float
    _centres: Floats
    _scales: Floats

    def __init__(
        self,
        na: int = 2,
        nb: Any = 2,
        degree: int = 3,
        delay: Any = 1,
        *,
        noise: str = "auto",
        max_iter: int = 200,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        record = self._open_record(job.quietly(), data[0], data[1], spare=2)
        check_count(self.na + sum(record.structure.counts) * self.degree)
        layout = HammersteinParameters(record, self.degree)
        (start, bound), fits = layout.start(), {}
        if self.na and (self.noise == "output" or (self.noise == "auto" and layout.suggest_output_noise(start))):
            fits["output"] = layout.in_output.minimise(job, record, layout.made_stable(start), self.max_iter)
        if not fits or (self.noise == "auto" and fits["output"].squares > bound):
            fits["equation"] = layout.in_equation.minimise(job, record, start, self.max_iter)
        noise, found = min(fits.items(), key=lambda each: each[1].squares)
        found.warn(job)
        recurrence, gains, shapes, constant = layout.split(found.parameters)
        a, b, scale = (
            np.concatenate([ONE, -recurrence]),
            record.structure.as_polynomials(gains),
            float(record.scales[0]),
        )
        lengths = np.array([[_signed_length(row)] for row in b])
        b /= lengths
        self._store(
            a_=a,
            b_=b if len(b) > 1 else b[0],
            c_=a.copy() if noise == "output" else np.ones(1),
            noise_=noise,
            noise_variance_=found.squares / record.samples * scale * scale,
            n_iter_=found.iterations,
            _shapes=shapes * (scale * lengths),
            _constant=scale * constant + record.centres.item(0) * sum(a.tolist()),
            _centres=record.centres[1:],
            _scales=record.scales[1:],
        )

    def _build_predictor(self) -> Equation:
        b, shapes = self.b_.reshape(len(self._shapes), -1).tolist(), self._shapes.T.tolist()
        gains = {(channel, lag): gain for channel, row in enumerate(b, 1) for lag, gain in enumerate(row) if gain}
        terms = (*powers_of(list(gains), len(shapes)), ())
        products = [shape[channel - 1] * gain for shape in shapes for (channel, _), gain in gains.items()]
        weights = np.array([*products, self._constant], np.float64)
        return Equation.of(self.a_, self.c_, table_of(terms), weights, self._centres, self._scales)

    def _plain_polynomials(self) -> Floats:
        check_is_fitted(self)
        each = zip(self._shapes, self._centres, self._scales, strict=True)
        return np.array([_in_plain_powers(np.append(0, shape), centre, scale) for shape, centre, scale in each])

    @property
    def polynomial_(self) -> Floats:
        polynomials = self._plain_polynomials()
        polynomials[:, 0] = 0
        polynomials.flags.writeable = False
        return polynomials if len(polynomials) > 1 else polynomials[0]

    @property
    def intercept_(self) -> float:
        return float(self._plain_polynomials()[:, 0] @ np.atleast_2d(self.b_).sum(axis=1) + self._constant)


@with_shared_docs
class Wiener(Plant[Equation]):
    """A linear filter, and then a polynomial: A(q) x = B(q) u, and y = f(x) + e.

    Past outputs say nothing more about the next, so `predict` is a free run. x is hidden: its first values are
    estimated from the first outputs that are given, and otherwise it starts from rest.

    Parameters
    ----------
    %(orders)s
    degree : int, default=3
    %(delay)s
    max_iter : int, default=200
    %(run)s

    Attributes
    ----------
    a_, b_ : ndarray
        As `scipy.signal.lfilter` takes them. B has a length of 1, which leaves the gain to f, and a row for each input
        if there are several.
    polynomial_ : ndarray
        f, by rising powers. It is for reading.
    noise_variance_, n_initial_, n_iter_

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-1, 1, 200)
    >>> x = lfilter([0, 1], [1, -0.5], u)
    >>> model = Wiener(1, 1, 2).fit(u, 3 + x + 0.2 * x**2)
    >>> model.a_.round(6), model.polynomial_.round(6)
    (array([ 1. , -0.5]), array([3. , 1. , 0.2]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = _BLOCK_RULES
    _model_attributes = frozenset({"a_", "b_"})

    degree: int
    max_iter: int
    a_: Floats
    b_: Floats
    _shape: Floats  # of x over `_unit`, where the inputs are less their centres
    _unit: float
    noise_variance_: float
    _centres: Floats

    def __init__(
        self,
        na: int = 2,
        nb: Any = 2,
        degree: int = 3,
        delay: Any = 1,
        *,
        max_iter: int = 200,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        record = self._open_record(job.quietly(), data[0], data[1], spare=3)
        layout = WienerParameters(record, self.degree)
        found = min(
            (layout.errors.minimise(job, record, start, self.max_iter) for start in layout.starts()),
            key=lambda each: each.squares,
        )
        found.warn(job)
        recurrence, gains, shape = layout.split(found.parameters)
        b, scale = record.structure.as_polynomials(gains) / record.scales[1:, None], float(record.scales[0])
        length = _signed_length(b.ravel())
        b /= length
        shape = shape * scale
        shape[0] += record.centres[0]
        self._store(
            a_=np.concatenate([ONE, -recurrence]),
            b_=b if len(b) > 1 else b[0],
            noise_variance_=found.squares / record.samples * scale * scale,
            n_iter_=found.iterations,
            _shape=shape,
            _unit=1 / length,
            _centres=record.centres[1:],
        )

    def _build_predictor(self) -> Equation:
        return Equation.linear(self.a_, self.b_, ONE, 0)._replace(
            centres=self._centres, scales=np.ones_like(self._centres)
        )

    @property
    def polynomial_(self) -> Floats:
        check_is_fitted(self)
        middle = self._centres @ np.atleast_2d(self.b_).sum(axis=1) / self.a_.sum()
        return _in_plain_powers(self._shape, middle, self._unit)

    def _free_run(self, job: native.Job, signals: Floats, first: int, known: int) -> Floats:
        """From `first` on, with a start that suits the `known` first outputs."""
        resting, padding = self._resting_inputs(signals[1:, 0]), self.n_initial_
        padded = np.empty((len(signals), padding + signals.shape[1]))
        padded[:, padding:] = signals
        padded[0, :padding], padded[1:, :padding] = self._predictor.steady_output(job, resting), resting[:, None]
        hidden = self._predictor.run(job, padded, padding)[padding:] / self._unit
        start, known = max(0, padding + 1 - len(self.a_)), min(known, padding + _OPENING)
        hidden[start:] += self._transient(job, hidden[start:], signals[0, start:known], padding - start)
        signals[0, first:] = polyval(hidden[first:], self._shape)
        return signals[0]  # type: ignore[no-any-return]

    def _transient(self, job: native.Job, hidden: Floats, outputs: Floats, states: int) -> Floats | float:
        """What the filter's first states add to a run from rest. The noise's size keeps them from fitting it."""
        count, noise = len(outputs), math.sqrt(self.noise_variance_)
        if not states or not (abs(polyval(hidden[:count], self._shape) - outputs) > 4 * noise).any():
            return 0.0

        def response(pulses: Floats, length: int) -> Floats:
            padded = np.concatenate([np.zeros(len(self.a_)), pulses, np.zeros(length)])
            native.feed_back(job, self._predictor.a[1:], padded, len(self.a_))
            return padded[len(self.a_) :][:length]

        basis, slope = np.column_stack([response(each, count) for each in np.eye(states)]), polyder(self._shape)

        def errors(pulses: Floats) -> Floats:
            return np.append(polyval(hidden[:count] + basis @ pulses, self._shape) - outputs, noise * pulses)

        def jacobian(pulses: Floats) -> Floats:
            return np.vstack([polyval(hidden[:count] + basis @ pulses, slope)[:, None] * basis, noise * np.eye(states)])

        return response(leastsq(errors, np.zeros(states), Dfun=jacobian, full_output=True, ftol=1e-3)[0], len(hidden))

    def _run(self, job: native.Job, signals: Floats, first: int) -> Floats:
        return self._free_run(job, signals, first, first)

    def _run_from_rest(self, job: native.Job, signals: Floats, first: int) -> Floats:
        return self._free_run(job, signals, first, 0)

    def _errors(self, job: native.Job, signals: Floats) -> Floats:
        return signals[0].copy() - self._free_run(job, signals, self.n_initial_, signals.shape[1])  # type: ignore[no-any-return]
