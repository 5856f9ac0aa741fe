"""A regressor's targets: their known noise, and the scale on which they are fitted."""

from typing import Any, NamedTuple

import numpy as np

from fastml._parameters import NON_NEGATIVE, Rule
from fastml._types import Data, Floats


def _are_variances(alpha: Any) -> bool:
    values = np.asarray(alpha)
    return bool(values.ndim <= 1 and values.dtype.kind in "fiu" and (np.isfinite(values) & (values >= 0)).all())


NOISE_RULES = {"alpha": NON_NEGATIVE | Rule("an array of them", _are_variances)}


def noise_for(alpha: Data, n_samples: int) -> float | Floats:
    if isinstance(alpha, float):
        return alpha
    noise = np.array(alpha, dtype=np.float64).ravel()
    if len(noise) not in (1, n_samples):
        raise ValueError(f"alpha must be a scalar or have one entry for each row ({len(noise)} != {n_samples}).")
    return noise if np.ndim(alpha) and len(noise) == n_samples else float(noise[0])


class Scaling(NamedTuple):
    """What was taken out of each target. Putting it back drops the last axis if there is only one."""

    mean: Floats
    scale: Floats

    def means(self, fitted: Floats) -> Floats:
        if self.scale.size > 1:
            return fitted * self.scale + self.mean
        scale, mean = self.scale.item(), self.mean.item()
        return fitted.ravel() if (scale, mean) == (1, 0) else np.add(fitted.ravel() * scale, mean)

    def spreads(self, shared: Floats, power: int = 1) -> Floats:
        """Each target's deviations, or with `power=2` its covariance."""
        if self.scale.size > 1:
            return shared[..., None] * self.scale**power
        return shared if (scale := self.scale.item()) == 1 else shared * np.float64(scale) ** power

    def prediction(self, fitted: Floats, variances: Floats | None) -> Any:
        return self.means(fitted) if variances is None else (self.means(fitted), self.spreads(np.sqrt(variances)))


def no_scaling(targets: int) -> Scaling:
    return Scaling(np.zeros(targets), np.ones(targets))


def normalised(y: Floats, wanted: bool) -> tuple[Floats, Scaling]:
    if not wanted:
        return y, no_scaling(y[0].size)
    # Measured from the first row, a constant target has no spread from rounding. The squares must not underflow.
    offsets = y - y[0]
    unit = abs(offsets).max(axis=0)
    unit = unit + (constant := unit == 0)
    mean = (offsets := offsets / unit).sum(axis=0) / len(y)
    offsets -= mean
    scale = np.sqrt((offsets * offsets).sum(axis=0) / len(y)) + constant
    return offsets / scale, Scaling(np.asarray(y[0] + mean * unit), np.asarray(scale * unit))
