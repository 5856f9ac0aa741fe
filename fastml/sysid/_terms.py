"""Tables of lagged terms. See fm_lag_term. Channel 0 is the output, and the inputs follow it."""

import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from fastml._types import Floats, Indices

MOST_LAGS, MOST_TERMS = 100_000, 5000

Factor = tuple[int, int]  # a channel, and a lag
Term = tuple[Factor, ...]  # all of whose beginnings are earlier terms. With no factors it is 1

OUTPUT: Term = ((0, 0),)


def check_count(terms: int) -> None:
    if terms > MOST_TERMS:
        raise ValueError(f"These orders make {terms} terms, but the limit is {MOST_TERMS}. Lower them.")


@lru_cache(64)
def table_of(terms: tuple[Term, ...]) -> Indices:
    places = {term: place for place, term in reversed(list(enumerate(terms))) if term}
    table = np.array([(places.get(term[:-1], -1), *term[-1]) if term else (-1, -1, 0) for term in terms], np.int64)
    table.flags.writeable = False
    return table


def lags_of(channel: int, lags: Iterable[int]) -> tuple[Term, ...]:
    return tuple([((channel, lag),) for lag in lags])


def powers_of(factors: Sequence[Factor], degree: int) -> tuple[Term, ...]:
    """Of each factor, by rising power."""
    return tuple([(factor,) * power for power in range(1, degree + 1) for factor in factors])


@lru_cache(64)
def _factors_of(counts: tuple[int, ...], delays: tuple[int, ...]) -> tuple[Factor, ...]:
    spans = enumerate(zip(counts, delays, strict=True), 1)
    return tuple([(channel, lag) for channel, (count, delay) in spans for lag in range(delay, delay + count)])


class Structure(NamedTuple):
    """How many past outputs there are, and for each input how many values, from what lag."""

    na: int
    counts: tuple[int, ...]
    delays: tuple[int, ...]
    first: int  # the first sample that has all its past

    @classmethod
    def of(cls, na: int, nb: Any, delay: Any, inputs: int) -> Self:
        each = []
        for name, given in (("nb or memory", nb), ("delay", delay)):
            each.append(tuple(map(int, given)) if hasattr(given, "__len__") else (int(given),) * inputs)
            if len(each[-1]) != inputs:
                raise ValueError(f"{name} has {len(given)} values, but u has {inputs} inputs.")
        counts, delays = each
        structure = cls(int(na), counts, delays, max(int(na), max(map(operator.add, counts, delays)) - 1))
        check_count(na + sum(structure.counts))
        if max(structure.delays) > MOST_LAGS:
            raise ValueError(f"delay is {delay}, but the limit is {MOST_LAGS}.")
        return structure

    @property
    def past_outputs(self) -> tuple[Term, ...]:
        return lags_of(0, range(1, self.na + 1))

    @property
    def input_factors(self) -> tuple[Factor, ...]:
        return _factors_of(self.counts, self.delays)

    def input_powers(self, degree: int) -> tuple[Term, ...]:
        return powers_of(self.input_factors, degree)

    def as_polynomials(self, weights: Floats) -> Floats:
        """B for each input, with zeros for its delay, from a weight for each factor."""
        factors = self.input_factors
        b = np.zeros((len(self.counts), 1 + max([lag for _, lag in factors])))
        for (channel, lag), weight in zip(factors, weights.tolist(), strict=True):
            b[channel - 1, lag] = weight
        return b
