"""The parameters of a polynomial and a filter in cascade, and where a search for them starts."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg import lapack

from fastml._types import Floats
from fastml.sysid._model import Record
from fastml.sysid._search import Errors, lags, regress, stabilised
from fastml.sysid._terms import Structure, Term, lags_of, powers_of, table_of


@lru_cache(16)
def _hammerstein_errors(structure: Structure, degree: int) -> tuple[tuple[Term, ...], Errors, Errors]:
    """The equation's terms; and its errors with white noise in the equation, and in the output, where C is A."""
    na, factors, spare = structure.na, structure.input_factors, 1 + len(structure.counts)
    terms = (*structure.past_outputs, *powers_of(factors, degree), ())
    shapes = na + len(factors)
    one = shapes + len(structure.counts) * degree + 1
    products = [
        (gain, shapes + (channel - 1) * degree + power)
        for power in range(degree)
        for gain, (channel, _) in enumerate(factors, na)
    ]
    weights, feedback = [*[(k, one) for k in range(na)], *products, (one - 1, one)], [(k, one + 1) for k in range(na)]
    return (
        terms,
        Errors.of_equation(terms, 0, spare, np.ravel(weights)),
        Errors.of_equation(terms, na, spare, np.ravel(weights + feedback)),
    )


class HammersteinParameters:
    """They are the past outputs' weights, B, each input's polynomial, and the constant.

    They give the weights of an equation with each power of each lagged input.
    """

    def __init__(self, record: Record, degree: int) -> None:
        self._record, self._degree, self._na = record, degree, record.structure.na
        self._terms, self.in_equation, self.in_output = _hammerstein_errors(record.structure, degree)

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats, float]:
        na, end = self._na, self._na + sum(self._record.structure.counts)
        return parameters[:na], parameters[na:end], parameters[end:-1].reshape(-1, self._degree), float(parameters[-1])

    def start(self) -> tuple[Floats, float]:
        """The nearest products to the weights that least squares gives, and its squares, which none can beat."""
        weights, squares = regress(self._record, self._terms)
        products, gains, shapes = weights[self._na : -1].reshape(self._degree, -1), [], []
        for first, end in pairwise((0, *accumulate(self._record.structure.counts))):
            left, lengths, right, failed = lapack.dgesvd(products[:, first:end], full_matrices=False)
            if failed:
                raise np.linalg.LinAlgError("The SVD of the least-squares weights did not converge.")
            gains.append(right[0])
            shapes.append(left[:, 0] * lengths[0])
        return np.concatenate([weights[: self._na], *gains, *shapes, weights[-1:]]), squares

    def made_stable(self, parameters: Floats) -> Floats:
        stable = parameters.copy()
        stable[: self._na] = stabilised(parameters[: self._na])
        return stable

    def suggest_output_noise(self, parameters: Floats) -> bool:
        """Whether the equation's errors are coloured, as noise on the output would make them, beyond chance."""
        record = self._record
        self.in_equation.write(record, parameters)
        squares, *lagged = lags(record, lags_of(record.spare, range(self._na + 1))).products()[0].tolist()
        return bool(record.samples * math.hypot(*lagged) ** 2 > 2 * self._na * squares**2)


class WienerParameters:
    """They are the weights of x's past, B, the first values' effects, and the polynomial.

    The spare channels are the errors, x, and a pulse at the first sample.
    """

    def __init__(self, record: Record, degree: int) -> None:
        structure, (errors, hidden, pulse) = record.structure, range(record.spare, record.spare + 3)
        self._record, self._na, self._hidden = record, structure.na, record.channels[hidden]
        self._inputs = structure.input_powers(1)
        self._powers: tuple[Term, ...] = tuple([((hidden, 0),) * power for power in range(degree + 1)])
        linear = (*lags_of(hidden, range(1, self._na + 1)), *self._inputs, *lags_of(pulse, range(self._na)))
        record.require(len(linear) + len(self._powers))
        record.channels[pulse, structure.first] = 1
        self.errors = Errors(table_of((*linear, *self._powers, ((errors, 0),))), self._na, len(linear), None)

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        na = self._na
        return parameters[:na], parameters[na : na + len(self._inputs)], parameters[self.errors.filtered :]

    def _completed(self, recurrence: Floats, gains: Floats) -> tuple[Floats, float]:
        """With the best polynomial for that filter, and its squares."""
        start = np.concatenate([stabilised(recurrence), gains, np.zeros(self._na + len(self._powers))])
        self.errors.write(self._record, start)
        reach = float(abs(self._hidden).max()) or 1
        start[self._na :] /= reach
        self._hidden /= reach
        start[self.errors.filtered :], squares = regress(self._record, self._powers)
        return start, squares

    def starts(self) -> Iterator[Floats]:
        """The linear model's filter. If that explains little, as with an even polynomial, also some slow filters."""
        record = self._record
        weights = regress(record, (*record.structure.past_outputs, *self._inputs, ()))[0]
        start, squares = self._completed(weights[: self._na], weights[self._na : -1])
        yield start
        (count, total), (_, output_squares) = lags(record, ((), ((0, 0),))).products().tolist()
        if squares > 0.5 * (output_squares - total * total / count):
            for gains in np.eye(len(self._inputs))[:8]:
                yield self._completed(0.7 * np.eye(1, self._na)[0], gains)[0]
