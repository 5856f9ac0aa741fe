"""The errors of a polynomial and a filter in cascade, their slopes, and where a search for them starts."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from fastml._core import native
from fastml._types import Floats
from fastml.sysid._model import Record
from fastml.sysid._search import FilteredErrors, Slopes, lags, regress, stabilised, sum_of_squares
from fastml.sysid._terms import Term, lags_of


class HammersteinErrors:
    """The parameters are the past outputs' weights, B, each input's polynomial, and the constant.

    They give the weights of an equation with each power of each lagged input.
    """

    def __init__(self, record: Record, degree: int, in_output: bool) -> None:
        structure = record.structure
        self.record, self._degree, self._owners, self._na = record, degree, structure.owners, structure.na
        self._terms = (*structure.past_outputs, *structure.input_powers(degree), ())
        self._order = structure.na * in_output
        self._inner = FilteredErrors(record, self._terms, self._order, is_exact=False)
        na, gains, size = structure.na, len(self._owners), len(self._terms)
        # Where each product of a gain and a coefficient lies among the weights, and where the two do.
        powers, factors = np.divmod(np.arange(degree * gains), gains)
        self._rows = na + np.arange(degree * gains)
        self._gains, self._coefficients = na + factors, na + gains + self._owners[factors] * degree + powers
        self._jacobian = np.zeros((size + self._order, na + gains + len(structure.counts) * degree + 1))
        self._jacobian[:na, :na], self._jacobian[size - 1, -1] = np.eye(na), 1
        self._jacobian[size:, :na] = -np.eye(self._order, na)

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats, float]:
        na, end = self._na, self._na + len(self._owners)
        return parameters[:na], parameters[na:end], parameters[end:-1].reshape(-1, self._degree), float(parameters[-1])

    def start(self) -> tuple[Floats, float]:
        """The nearest products to the weights that least squares gives, and its squares, which none can beat."""
        weights, squares = regress(self.record, self._terms)
        products, gains, shapes = weights[self._na : -1].reshape(self._degree, -1), [], []
        for first, end in pairwise((0, *accumulate(self.record.structure.counts))):
            left, lengths, right = np.linalg.svd(products[:, first:end], full_matrices=False)
            gains.append(right[0])
            shapes.append(left[:, 0] * lengths[0])
        return np.concatenate([weights[: self._na], *gains, *shapes, weights[-1:]]), squares

    def made_stable(self, parameters: Floats) -> Floats:
        return np.concatenate([-stabilised(-parameters[: self._na]), parameters[self._na :]])

    def suggest_output_noise(self, parameters: Floats) -> bool:
        """Whether the equation's errors are coloured, as noise on the output would make them, beyond chance."""
        self.squares(parameters)
        products = lags(self.record, lags_of(self.record.spare, range(self._na + 1))).products()[0]
        return bool(self.record.samples * (products[1:] @ products[1:]) > 2 * self._na * products[0] ** 2)

    def squares(self, parameters: Floats) -> float:
        na = self._na
        products = parameters[self._gains] * parameters[self._coefficients]
        self._weights = np.concatenate([parameters[:na], products, parameters[-1:], -parameters[: self._order]])
        return self._inner.squares(self._weights)

    def slopes(self, parameters: Floats) -> Slopes:
        jacobian, inner = self._jacobian, self._inner.slopes(self._weights)
        jacobian[self._rows, self._gains] = parameters[self._coefficients]
        jacobian[self._rows, self._coefficients] = parameters[self._gains]
        return Slopes(inner.descent @ jacobian, jacobian.T @ inner.outer @ jacobian)


class WienerErrors:
    """The parameters are the weights of x's past, B, the first values' effects, and the polynomial.

    The spare channels are the errors, x, and a pulse at the first sample.
    """

    def __init__(self, record: Record, degree: int) -> None:
        structure, (errors, hidden, pulse) = record.structure, range(record.spare, record.spare + 3)
        self.record, self._na, self._first = record, structure.na, structure.first
        self._inputs, pulses = structure.input_powers(1), lags_of(pulse, range(structure.na))
        self._powers: tuple[Term, ...] = tuple(((hidden, 0),) * power for power in range(degree + 1))
        self._linear = structure.na + len(self._inputs) + len(pulses)
        record.require(self._linear + len(self._powers))
        record.channels[pulse, self._first] = 1
        self._forcing = lags(record, self._inputs + pulses)
        self._polynomial = lags(record, (*self._powers, ((0, 0),)))
        past = lags_of(hidden, range(1, structure.na + 1))
        self._columns = lags(record, (*past, *self._inputs, *pulses, *self._powers, ((errors, 0),)))
        self._errors, self._hidden = record.channels[errors], record.channels[hidden]
        self._derivative, self._gains = lags(record, self._powers[:-1]), np.zeros(len(self._errors))

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        return parameters[: self._na], parameters[self._na : self._na + len(self._inputs)], parameters[self._linear :]

    def _filter(self, parameters: Floats) -> None:
        self._forcing.weigh(parameters[self._na : self._linear], self._hidden)
        native.feed_back(self.record.job, -parameters[: self._na], self._hidden, self._first)

    def _completed(self, recurrence: Floats, gains: Floats) -> Floats:
        linear = np.concatenate([-stabilised(-recurrence), gains, np.zeros(self._na)])
        self._filter(linear)
        reach = float(abs(self._hidden).max()) or 1
        linear[self._na :] /= reach
        self._hidden /= reach
        return np.concatenate([linear, regress(self.record, self._powers)[0]])

    def starts(self) -> Iterator[Floats]:
        """The linear model's filter. If that explains little, as with an even polynomial, also some slow filters."""
        weights = regress(self.record, (*self.record.structure.past_outputs, *self._inputs, ()))[0]
        yield (start := self._completed(weights[: self._na], weights[self._na : -1]))
        outputs = self.record.channels[0, self._first :]
        if self.squares(start) > 0.5 * len(outputs) * outputs.var():
            for gains in np.eye(len(self._inputs))[:8]:
                yield self._completed(0.7 * np.eye(1, self._na)[0], gains)

    def squares(self, parameters: Floats) -> float:
        if not native.is_stable(-parameters[: self._na]):
            return np.inf
        self._filter(parameters)
        self._polynomial.weigh(np.append(-parameters[self._linear :], 1), self._errors)
        return sum_of_squares(self._errors)

    def slopes(self, parameters: Floats) -> Slopes:
        shape = parameters[self._linear + 1 :]
        self._derivative.weigh(shape * np.arange(1, len(shape) + 1), self._gains)
        products = self._columns.products(self._linear, -parameters[: self._na], self._gains)
        return Slopes(products[-1, :-1], products[:-1, :-1])
