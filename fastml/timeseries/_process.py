"""An ARIMA process with known coefficients, and what it says of a series."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._memory import require_memory
from fastml._samples import all_finite
from fastml._types import Floats
from fastml.timeseries._orders import PARTS, Orders

_STEPS = (1e-4, 1e-5, 1e-6)  # for the Hessian's differences, until none leaves the stationary region


class Process(NamedTuple):
    orders: Orders
    point: Floats  # the coefficients, and then the mean

    @classmethod
    def of(cls, orders: Orders, parts: list[Any], mean: float) -> "Process":
        for name, part, count in zip(PARTS, parts, orders.counts, strict=True):
            if np.shape(part) != (count,):
                raise ValueError(
                    f"The order asks for {count} {name} coefficients, but their shape is {np.shape(part)}."
                )
        if not all_finite(point := np.concatenate([*parts, [mean]], dtype=np.float64)):
            raise ValueError("The coefficients and the mean must be finite.")
        return cls(orders, point)

    def _refuse(self) -> ValueError:
        return ValueError("The AR coefficients are not those of a stationary process. Use differences for a unit root.")

    def score(self, values: Floats) -> tuple[float, float, int]:
        """The log likelihood with the shocks' best deviation, that deviation, and the values that count."""
        self.orders.check(values, 1)
        score: tuple[float, float, int] = native.score_arima(native.Job(), values, self.orders, self.point[None]).item()
        if np.isnan(score[0]):
            raise self._refuse()
        return score

    def predict(self, values: Floats, steps: int = 0, is_exact: bool = False) -> tuple[Floats, Floats]:
        """Each value from those before it, and then `steps` more, with variances in units of the shocks'."""
        self.orders.check(values, 0)
        require_memory(48 * (len(values) + steps), f"A forecast of {steps} steps", "Ask for fewer.")
        extended = np.concatenate([values, np.full(steps, np.nan)])
        predictions, variances = native.predict_arima(native.Job(), extended, self.orders, self.point, is_exact)
        if np.isnan(predictions[-1]) and variances[-1] != np.inf:
            raise self._refuse()
        return predictions, variances

    def standard_errors(self, values: Floats, fits_mean: bool) -> Floats:
        """From the likelihood's curvature. They are NaN where it has no peak."""
        size = len(self.point) - (not fits_mean)
        units = np.eye(size, len(self.point))
        # The mean's own error is near this, and the likelihood is all but quadratic in it.
        units[:, -1] *= 100 * self.score(values)[1]
        first, second = np.triu_indices(size)
        moves = np.concatenate([sign * units[first] + other * units[second] for sign in (1, -1) for other in (1, -1)])
        hessian = np.zeros((size, size))
        for step in _STEPS if size else ():
            scores: NDArray[Any] = native.score_arima(native.Job(), values, self.orders, self.point + step * moves)
            sums = np.array([-1, 1, 1, -1]) @ scores["log_likelihood"].reshape(4, -1)
            hessian[first, second] = hessian[second, first] = sums / (4 * step**2)
            if all_finite(sums):
                break
        try:
            variances = np.linalg.inv(hessian).diagonal()
        except np.linalg.LinAlgError:
            return np.full(size, np.nan)
        return np.sqrt(np.where(variances > 0, variances, np.nan)) * units.diagonal()
