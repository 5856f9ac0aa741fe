"""The orders of an ARIMA model, and the series that they suit."""

from typing import Any, NamedTuple, Self

import numpy as np

from fastml._parameters import COUNT, Rule
from fastml._types import Floats

MOST_LAGS, MOST_COEFFICIENTS = 2000, 200
PARTS = ("ar", "ma", "seasonal_ar", "seasonal_ma")


def orders_rule(names: str) -> Rule:
    size = names.count(",") + 1
    return Rule(
        f"{size} integers of at least 0, ({names})",
        lambda given: (
            isinstance(given, (tuple, list, np.ndarray)) and len(given) == size and all(map(COUNT.allows, given))
        ),
    )


class Orders(NamedTuple):
    ar: int
    differences: int
    ma: int
    seasonal_ar: int
    seasonal_differences: int
    seasonal_ma: int
    period: int

    @classmethod
    def of(cls, plain: Any, seasonal: Any) -> Self:
        orders = cls(*map(int, plain), *map(int, seasonal))
        if not any(orders[3:6]):
            orders = orders._replace(period=0)
        elif orders.period < 2:
            raise ValueError(f"Seasonal terms need a period of at least 2, but the seasonal order is {orders[3:]}.")
        lags = max(orders.ar + orders.seasonal_ar * orders.period, orders.ma + orders.seasonal_ma * orders.period)
        if min(orders) < 0 or lags + orders.lost > MOST_LAGS or sum(orders.counts) > MOST_COEFFICIENTS:
            raise ValueError(
                f"The orders {orders[:3]} and {orders[3:]} are beyond the limits of {MOST_LAGS} lags and "
                f"{MOST_COEFFICIENTS} coefficients. Lower them, or average the series over longer steps."
            )
        return orders

    @property
    def counts(self) -> tuple[int, int, int, int]:
        """Of each of the `PARTS`."""
        return self.ar, self.ma, self.seasonal_ar, self.seasonal_ma

    @property
    def lost(self) -> int:
        """The values that differencing takes."""
        return self.differences + self.seasonal_differences * self.period

    def check(self, values: Floats, more: int) -> None:
        known = len(values) - np.count_nonzero(np.isnan(values))
        if known < max(1, self.lost + more):
            raise ValueError(
                f"y has {known} known values, but the orders {self[:3]} and {self[3:]} need at least "
                f"{max(1, self.lost + more)}."
            )
