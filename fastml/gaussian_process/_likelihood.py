"""The exact marginal likelihood of regression. See Rasmussen and Williams (2006), algorithm 2.1 and equation 5.9."""

import math
from typing import NamedTuple

import numpy as np

from fastml._core import native
from fastml._memory import require_memory
from fastml._types import Data, Floats
from fastml.gaussian_process._factor import OVERFLOW, factors, gaussian_constant
from fastml.gaussian_process._prior import Prior, Sites
from fastml.gaussian_process._targets import Scaling

# In a prediction, as a share of the largest target.
_TOLERABLE_ROUNDING = 1e-5


class Observations(NamedTuple):
    X: Data
    y: Floats  # as it is fitted
    scaling: Scaling
    noise: float | Floats


class Solution(NamedTuple):
    factor: native.Triangle
    jitter: float
    weights: Floats
    likelihood: float


def require_triangles(size: int, count: float = 1, purpose: str = "An exact Gaussian process") -> None:
    way_out = "SparseGaussianProcessRegressor takes any number of rows."
    require_memory(count * 4.0 * size * (size + 1024), f"{purpose} on {size:,} rows", way_out)


def solve(job: native.Job, factor: native.Triangle, jitter: float, targets: Floats) -> Solution:
    """`targets` has a column for each."""
    weights = factor.solve(job, targets.copy())
    fit = float(np.einsum("ij,ij->", targets, weights))
    if not math.isfinite(fit):
        raise native.NotFiniteResultError(OVERFLOW)
    likelihood = -fit / 2 - targets.shape[1] * (factor.log_determinant() + gaussian_constant(factor.size))
    return Solution(factor, jitter, weights, likelihood)


def is_sound(solution: Solution, targets: Floats) -> bool:
    """A jitter that barely factorises can leave weights so large that rounding swamps the predictions."""
    if not solution.jitter:
        return True
    rounding = (
        np.finfo(np.float64).eps * solution.factor.diagonal().max() ** 2 * np.linalg.norm(solution.weights, axis=0)
    )
    return bool((rounding <= _TOLERABLE_ROUNDING * abs(targets).max(axis=0)).all())


def extend(
    job: native.Job, prior: Prior, factor: native.Triangle, jitter: float, observed: Observations
) -> Solution | None:
    """From the factor of the first observations. It gives None if the matrix now needs more jitter."""
    X, y, _, noise = observed
    old, size = factor.size, len(X)
    if not factor.has_room(size):
        require_triangles(size, 1.5 + 3 * (size - old) / size)
    new, targets = prior.sites(X[old:]), y.reshape(size, -1)
    rows = np.array(prior.matrix(job, new, prior.sites(X)), order="C")
    rows.ravel()[old :: size + 1] = prior.diagonal(job, new) + (
        (noise if isinstance(noise, float) else noise[old:]) + jitter
    )
    factor, definite = factor.extended(job, rows)
    return solution if definite == size and is_sound(solution := solve(job, factor, jitter, targets), targets) else None


class ExactLikelihood:
    """All its evaluations share one triangle."""

    def __init__(self, job: native.Job, prior: Prior, sites: Sites, y: Floats, noise: float | Floats) -> None:
        self._job, self._prior, self._sites, self._noise = job.quietly(), prior, sites, noise
        self._targets = y.reshape(len(y), -1)
        self._root_targets = np.full(len(y), math.sqrt(self._targets.shape[1]))
        self._work = native.Triangle(len(y))

    def of_pure_noise(self) -> float:
        """A little over the most that a model can reach if it takes the targets for a constant plus noise."""
        with np.errstate(all="ignore"):
            variance, size = float(self._targets.var(axis=0).mean()), self._targets.size
        return 1 - size * (math.log(variance) + 1) / 2 - gaussian_constant(size) if variance > 0 else -math.inf

    def solve(self, prior: Prior) -> Solution:
        job = self._job
        for factor, jitter in factors(
            job, lambda: prior.fill(job, self._sites, self._work).add_to_diagonal(self._noise)
        ):
            if is_sound(solution := solve(job, factor, jitter, self._targets), self._targets):
                break
        return solution

    def __call__(self, theta: Floats, gradient: bool) -> tuple[float, Floats | None]:
        prior = self._prior.at(theta, gradient)
        factor, _, weights, likelihood = self.solve(prior)
        if not gradient:
            return likelihood, None
        inverse = factor.invert(self._job)
        return likelihood, prior.gradient(self._job, self._sites, weights, weights, inverse, self._root_targets) / 2
