"""The exact marginal likelihood of regression. See Rasmussen and Williams (2006), algorithm 2.1 and equation 5.9."""

import math
from typing import NamedTuple

import numpy as np

from fastml._core import native
from fastml._types import Floats
from fastml.gaussian_process._factor import OVERFLOW, factorise, gaussian_constant, half_log_determinant
from fastml.gaussian_process._prior import Prior, Sites


class Solution(NamedTuple):
    factor: native.Triangle
    jitter: float
    weights: Floats
    likelihood: float


def solve(job: native.Job, factor: native.Triangle, jitter: float, targets: Floats) -> Solution:
    """`targets` has a column for each."""
    weights = factor.solve(job, targets.copy())
    fit = float(np.einsum("ij,ij->", targets, weights))
    if not math.isfinite(fit):
        raise native.NotFiniteResultError(OVERFLOW)
    likelihood = -fit / 2 - targets.shape[1] * (half_log_determinant(factor) + gaussian_constant(factor.size))
    return Solution(factor, jitter, weights, likelihood)


class ExactLikelihood:
    """All its evaluations share one triangle."""

    def __init__(self, job: native.Job, prior: Prior, sites: Sites, y: Floats, noise: float | Floats) -> None:
        self._job, self._prior, self._sites, self._noise = job.quietly(), prior, sites, noise
        self._targets = y.reshape(len(y), -1)
        self._root_targets = np.full(len(y), math.sqrt(self._targets.shape[1]))
        self._work = native.Triangle(len(y))

    def solve(self, prior: Prior) -> Solution:
        job = self._job
        factor, jitter = factorise(job, lambda: prior.fill(job, self._sites, self._work).add_to_diagonal(self._noise))
        return solve(job, factor, jitter, self._targets)

    def __call__(self, theta: Floats, gradient: bool) -> tuple[float, Floats | None]:
        prior = self._prior.at(theta, gradient)
        factor, _, weights, likelihood = self.solve(prior)
        if not gradient:
            return likelihood, None
        inverse = factor.invert(self._job)
        return likelihood, prior.gradient(self._job, self._sites, weights, weights, inverse, self._root_targets) / 2
