"""A(q) y = a weighted sum of the inputs' terms + C(q) e, which all but NARX predict through."""

from typing import Any, NamedTuple, Self

import numpy as np

from fastml._core import native
from fastml._types import Floats, Indices
from fastml.sysid._terms import lags_of, table_of

ONE = np.ones(1)
ONE.flags.writeable = False


def _monic(name: str, given: Any) -> Floats:
    polynomial = np.ascontiguousarray(given, np.float64)
    if polynomial.ndim != 1 or not len(polynomial) or polynomial[0] != 1:
        raise ValueError(f"{name} must be a polynomial whose first coefficient is 1.")
    return polynomial


class Equation(NamedTuple):
    a: Floats
    c: Floats
    table: Indices  # of the inputs' terms
    weights: Floats
    centres: Floats | None = None  # the terms are of (u - centres) / scales
    scales: Floats | None = None

    @classmethod
    def of(cls, a: Any, c: Any, *rest: Any) -> Self:
        return cls(_monic("a_", a), _monic("c_", c), *rest)

    @classmethod
    def linear(cls, a: Any, b: Any, c: Any, intercept: float) -> Self:
        polynomials = np.asarray(b, np.float64).reshape(-1, np.shape(b)[-1])
        inputs, lags = (each.tolist() for each in polynomials.nonzero())
        terms = (*[((channel + 1, lag),) for channel, lag in zip(inputs, lags, strict=True)], ())
        return cls.of(a, c, table_of(terms), np.append(polynomials[inputs, lags], intercept))

    @property
    def first(self) -> int:
        return max(len(self.a) - 1, *self.table[:, 2].tolist())

    def _force(self, job: native.Job, signals: Floats, first: int) -> None:
        """Replaces the outputs from `first` on. It changes the inputs."""
        if self.centres is not None and self.scales is not None:
            signals[1:] -= self.centres[:, None]
            signals[1:] *= 1 / self.scales[:, None]
        native.Lags(job, signals, self.table, first).weigh(self.weights, signals[0])

    def steady_output(self, job: native.Job, inputs: Floats) -> float:
        """With the inputs held. It is NaN for an integrator."""
        signals = np.append(0, inputs)[:, None].repeat(self.first + 1, axis=1)
        self._force(job, signals, self.first)
        return float(signals[0, -1]) / (float(self.a.sum()) or np.nan)

    def run(self, job: native.Job, signals: Floats, first: int) -> Floats:
        """On from the outputs before `first`. It uses up the signals."""
        self._force(job, signals, first)
        native.feed_back(job, self.a[1:], signals[0], first)
        return signals[0]  # type: ignore[no-any-return]

    def errors(self, job: native.Job, signals: Floats, first: int) -> Floats:
        """Of one step ahead, which are zero before `first`. It uses up the signals."""
        errors = np.zeros(signals.shape[1])
        native.Lags(job, signals, table_of(lags_of(0, range(len(self.a)))), first).weigh(self.a, errors)
        self._force(job, signals, first)
        errors[first:] -= signals[0, first:]
        native.feed_back(job, self.c[1:], errors, first)
        return errors
