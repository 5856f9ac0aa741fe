"""Distributions of parameters as a unit cube, in which a uniform point is a random draw."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastml._types import Floats, Indices

_DRAWS = 500  # that stand in for a distribution that can only be drawn from
_EDGE = 1e-4  # of the chances, which keeps an unbounded distribution's values sane


class _Choices:
    """Numbers lie in order along one feature, and other values have a feature each."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._is_ordered = all(isinstance(value, Real) for value in values)
        self._values = sorted(values) if self._is_ordered else list(values)

    def _numbers(self, shares: Floats) -> Indices:
        return (shares * len(self._values)).astype(np.int64).clip(0, len(self._values) - 1)

    def value(self, share: float) -> Any:
        return self._values[self._numbers(np.array(share))]

    def features(self, shares: Floats) -> Floats:
        numbers = self._numbers(shares)[:, None]
        if self._is_ordered or len(self._values) <= 2:
            return (numbers + 0.5) / len(self._values)
        return (numbers == np.arange(len(self._values))) / 2  # type: ignore[no-any-return]


class _Quantiles:
    def __init__(self, distribution: Any) -> None:
        self._distribution, self._is_discrete = distribution, hasattr(distribution, "pmf")

    def value(self, share: float) -> Any:
        value = self._distribution.ppf(np.clip(share, _EDGE, 1 - _EDGE))
        return int(value) if self._is_discrete and value == round(value) else float(value)

    def features(self, shares: Floats) -> Floats:
        shares = shares.clip(_EDGE, 1 - _EDGE)
        return (self._distribution.cdf(self._distribution.ppf(shares)) if self._is_discrete else shares)[:, None]


def _axis(name: str, given: Any, random: np.random.Generator) -> _Choices | _Quantiles:
    if hasattr(given, "ppf"):
        return _Quantiles(given)
    if hasattr(given, "rvs"):
        return _Choices([given.rvs(random_state=seed) for seed in random.integers(2**31, size=_DRAWS).tolist()])
    if isinstance(given, (str, Mapping)) or not hasattr(given, "__len__") or not len(given):
        raise ValueError(f"The parameter {name!r} needs a distribution, or a list of values. Got {given!r}.")
    return _Choices(given)


class Space:
    """A point's first coordinate picks one of the mappings, and each of their parameters has one more."""

    def __init__(self, distributions: Any, random: np.random.Generator) -> None:
        branches = [distributions] if isinstance(distributions, Mapping) else distributions
        if not branches or not all(isinstance(each, Mapping) for each in branches):
            raise ValueError(f"The distributions must be a dict, or a list of dicts. Got {distributions!r}.")
        self._count = len(branches)
        self._axes = [
            (k, name, _axis(name, given, random)) for k, each in enumerate(branches) for name, given in each.items()
        ]
        self.size = 1 + len(self._axes)

    def _branches(self, points: Floats) -> Indices:
        return (points[..., 0] * self._count).astype(np.int64).clip(0, self._count - 1)

    def parameters(self, point: Floats) -> dict[str, Any]:
        chosen = self._branches(point)
        return {
            name: axis.value(share) for (k, name, axis), share in zip(self._axes, point[1:], strict=True) if k == chosen
        }

    def features(self, points: Floats) -> Floats:
        """Points that give the same parameters have the same."""
        chosen = self._branches(points)[:, None]
        parts = [
            np.where(chosen == k, axis.features(shares), 0.5)
            for (k, _, axis), shares in zip(self._axes, points.T[1:], strict=True)
        ]
        return np.hstack(
            [*parts, chosen == np.arange(self._count)] if self._count > 1 or not parts else parts, dtype=np.float64
        )
