"""Least squares on lagged terms: at once where it is linear, and otherwise by damped Newton steps."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from fastml._base import warn_of_shortfall
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import square_root
from fastml._types import Floats
from fastml.sysid._model import Record
from fastml.sysid._terms import OUTPUT, Term, lags_of, table_of

# The normal equations need no correction if the terms before it leave this share of each term's squares, and of y's.
_HARMLESS_SHARE = 1e-5
_CORRECTIONS = 2
_BLAS_THREADS = 10_000  # values, from which a dot product wakes threads that would fight the core's
_LEAST_GAIN = 1e-6  # in noise variances, which puts the parameters within a thousandth of their standard errors
_ROUNDING = 1e-28  # a mean square, of signals that are near 1
_LEAST_DAMPING, _FIRST_DAMPING = 1e-12, 1e-5


def lags(record: Record, terms: tuple[Term, ...]) -> native.Lags:
    return native.Lags(record.job, record.channels, table_of(terms), record.structure.first)


def sum_of_squares(values: Floats) -> float:
    return float(values @ values if len(values) < _BLAS_THREADS else np.einsum("i,i", values, values))


def regress(record: Record, terms: tuple[Term, ...]) -> tuple[Floats, float]:
    """The output's weights on the terms, and the errors' sum of squares. It may write to the first spare channel."""
    record.require(len(terms))
    with_output = lags(record, (*terms, OUTPUT))
    products = with_output.products()
    with serial_blas_for(len(terms)):
        factor, failed = lapack.dpotrf(products)
        if not failed and min((factor.diagonal() ** 2 / products.diagonal()).tolist()) > _HARMLESS_SHARE:
            return lapack.dtrtrs(factor[:-1, :-1], factor[:-1, -1])[0], float(factor[-1, -1] ** 2)
        whitener = square_root(products[:-1, :-1])[1]
        weights, slopes, errors = np.zeros(len(terms)), products[-1, :-1], record.channels[record.spare]
        for correction in range(_CORRECTIONS + 1):
            weights += whitener @ slopes @ whitener
            with_output.weigh(np.append(-weights, 1), errors)
            if correction < _CORRECTIONS:
                slopes = lags(record, (*terms, ((record.spare, 0),))).products()[-1, :-1]
    return weights, sum_of_squares(errors)


class Slopes(NamedTuple):
    """Of half the errors' sum of squares. The first Hessian is Gauss and Newton's."""

    descent: Floats
    outer: Floats
    hessian: Floats | None = None

    def step(self, damping: float) -> Floats | None:
        for matrix in (self.outer,) if self.hessian is None else (self.hessian, self.outer):
            damped = matrix.copy()
            damped.flat[:: len(damped) + 1] += damping * self.outer.diagonal() + _ROUNDING
            _, step, failed = lapack.dposv(damped.T, self.descent, overwrite_a=True)
            if not failed:
                return step  # type: ignore[no-any-return]
        return None


class Errors(Protocol):
    record: Record

    def squares(self, parameters: Floats) -> float:
        """It is infinite where the predictor is unstable."""

    def slopes(self, parameters: Floats) -> Slopes:
        """At the parameters that `squares` was last given."""


class Outcome(NamedTuple):
    parameters: Floats
    squares: float
    iterations: int
    gain: float  # that is left, in noise variances; or 0 on convergence

    def warn(self, job: native.Job) -> None:
        if self.gain:
            warn_of_shortfall(
                f"It reached {'max_time' if job.out_of_time() else 'max_iter'} after {self.iterations} steps, when the "
                f"next promised {self.gain:.3g} noise variances. Allow it more, or lower the orders."
            )


def minimise(job: native.Job, errors: Errors, parameters: Floats, max_iter: int) -> Outcome:
    samples, damping, iteration = errors.record.samples, _LEAST_DAMPING, 0
    with np.errstate(all="ignore"), serial_blas_for(len(parameters)):
        squares = errors.squares(parameters)
        while squares < np.inf:
            slopes, variance = errors.slopes(parameters), squares / samples
            while True:
                if (step := slopes.step(damping)) is not None:
                    if not (promised := float(step @ slopes.descent)) > _LEAST_GAIN * variance + _ROUNDING * samples:
                        return Outcome(parameters, squares, iteration, 0)
                    if iteration >= max_iter or job.out_of_time():
                        return Outcome(parameters, squares, iteration, promised / variance)
                    if (trial := errors.squares(moved := parameters + step)) < squares:
                        break
                if (damping := max(_FIRST_DAMPING, 10 * damping)) > 1 / _ROUNDING:
                    return Outcome(parameters, squares, iteration, 0)
            parameters, squares, damping, iteration = moved, trial, max(_LEAST_DAMPING, damping / 10), iteration + 1
            job.report(iteration / max_iter)
    return Outcome(parameters, np.inf, iteration, 0)


def stabilised(feedback: Floats) -> Floats:
    """With its roots drawn inside the unit circle, if they are not."""
    while not native.is_stable(feedback):
        feedback = feedback * 0.98 ** np.arange(1, len(feedback) + 1)
    return feedback


class FilteredErrors:
    """e = (y - the weighted terms) / C(q). The parameters are the weights, then C's. It takes two spare channels."""

    def __init__(self, record: Record, terms: tuple[Term, ...], order: int, is_exact: bool = True) -> None:
        """Unless it `is_exact`, it gives only Gauss and Newton's Hessian."""
        self.record, self._size, self._is_exact = record, len(terms), is_exact
        errors, adjoint = record.spare, record.spare + 1
        future = lags_of(adjoint, range(-1, -1 - order * is_exact, -1))
        self._equation = lags(record, (*terms, OUTPUT))
        self._columns = lags(record, (*terms, *lags_of(errors, [*range(1, order + 1), 0]), *future))
        self._errors, self._adjoint = record.channels[errors], record.channels[adjoint]
        self._weights, self._first = np.ones(len(terms) + 1), record.structure.first

    def squares(self, parameters: Floats) -> float:
        if not native.is_stable(feedback := parameters[self._size :]):
            return np.inf
        np.negative(parameters[: self._size], self._weights[:-1])
        self._equation.weigh(self._weights, self._errors)
        native.feed_back(self.record.job, feedback, self._errors, self._first)
        return sum_of_squares(self._errors)

    def slopes(self, parameters: Floats) -> Slopes:
        """The second derivatives' part is a product of the first ones with the errors, filtered backwards."""
        size, feedback = len(parameters), parameters[self._size :]
        if self._is_exact:
            self._adjoint[:] = self._errors
            native.feed_back(self.record.job, feedback, self._adjoint[::-1], 0)
        products = self._columns.products(size, feedback)
        if not self._is_exact:
            return Slopes(products[size, :size], products[:size, :size])
        hessian = products[:size, :size].copy()
        hessian[:, self._size :] += products[:size, size + 1 :]
        hessian[self._size :] += products[size + 1 :, :size]
        return Slopes(products[size, :size], products[:size, :size], hessian)
