"""Least squares on lagged terms: at once where it is linear, and otherwise by damped Newton steps."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from fastml._base import warn_of_shortfall
from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import square_root
from fastml._types import Floats, Indices
from fastml.sysid._model import Record
from fastml.sysid._terms import OUTPUT, Term, lags_of, table_of

# The normal equations need no correction if the terms before it leave this share of each term's squares, and of y's.
_HARMLESS_SHARE = 1e-5
_CORRECTIONS = 2


def lags(record: Record, terms: tuple[Term, ...]) -> native.Lags:
    return native.Lags(record.job, record.channels, table_of(terms), record.structure.first)


def _is_harmless(pivot: float, squares: float) -> bool:
    return pivot * pivot > _HARMLESS_SHARE * squares


def regress(record: Record, terms: tuple[Term, ...]) -> tuple[Floats, float]:
    """The output's weights on the terms, and the errors' sum of squares. It may write to the first spare channel."""
    record.require(len(terms))
    with_output = lags(record, (*terms, OUTPUT))
    products = with_output.products()
    with serial_blas_for(len(terms)):
        factor, failed = lapack.dpotrf(products)
        if not failed and all(map(_is_harmless, factor.diagonal().tolist(), products.diagonal().tolist())):
            return lapack.dtrtrs(factor[:-1, :-1], factor[:-1, -1])[0], float(factor[-1, -1] ** 2)
        whitener = square_root(products[:-1, :-1])[1]
        weights, slopes, errors = np.zeros(len(terms)), products[-1, :-1], record.channels[record.spare]
        for correction in range(_CORRECTIONS + 1):
            weights += whitener @ slopes @ whitener
            with_output.weigh(np.append(-weights, 1), errors)
            if correction < _CORRECTIONS:
                slopes = lags(record, (*terms, ((record.spare, 0),))).products()[-1, :-1]
    return weights, float(np.einsum("i,i", errors, errors))  # the BLAS would wake its threads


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


class Errors(NamedTuple):
    """A plant's errors as a function of some parameters, which `fm_plant` describes. They take two spare channels."""

    columns: Indices
    order: int
    filtered: int
    factors: Indices | None

    @classmethod
    def of_equation(cls, terms: tuple[Term, ...], order: int, spare: int, factors: Indices | None = None) -> Self:
        """e = (y - the weighted terms) / C(q). Without `factors`, the parameters are the weights and then C's."""
        size, future = len(terms) + order, range(0)
        if factors is None:
            factors, future = np.full(2 * size, size), range(-1, -1 - order, -1)
            factors[::2] = range(size)
        columns = (*terms, *lags_of(spare, [*range(1, order + 1), 0]), *lags_of(spare + 1, future))
        return cls(table_of(columns), order, size, factors)

    def minimise(self, job: native.Job, record: Record, start: Floats, max_iter: int) -> Outcome:
        columns = native.Lags(job, record.channels, self.columns, record.structure.first)
        return Outcome(*columns.search(start, max_iter, *self[1:]))

    def write(self, record: Record, parameters: Floats) -> None:
        """To the spare channels."""
        self.minimise(record.job, record, parameters, 0)


def stabilised(recurrence: Floats) -> Floats:
    """The weights of a signal's own past, with their roots drawn inside the unit circle if they are not."""
    while not native.is_stable(-recurrence):
        recurrence = recurrence * 0.98 ** np.arange(1, len(recurrence) + 1)
    return recurrence
