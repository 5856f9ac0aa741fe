"""The Laplace approximation for two classes. See Rasmussen and Williams (2006), algorithms 3.1 and 5.1.

With K the kernel matrix and W the logistic loss's curvature at the latent values, B = I + root(W) K root(W).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from fastml._core import native
from fastml._types import Floats, Indices
from fastml.gaussian_process._factor import factors
from fastml.gaussian_process._prior import Prior, Sites

# Of a Newton step in the latent values. Below the second, a step that has stopped shrinking is only rounding.
_TOLERANCE, _ROUNDING = 1e-8, 1e-4
_HALVINGS = 30


class Mode(NamedTuple):
    latent: Floats
    roots: Floats  # of W
    factor: native.Triangle  # of B
    likelihood: float
    last_step: float  # 0 if it converged


class Laplace:
    """Each evaluation begins at the last one's mode, and all share their matrices."""

    def __init__(self, job: native.Job, prior: Prior, sites: Sites, labels: Indices, max_iter: int) -> None:
        self._job, self._prior, self._sites, self._max_iter = job.quietly(), prior, sites, max_iter
        self._signs = 2.0 * labels - 1
        self._matrix, self._work = np.empty((len(labels), len(labels))), native.Triangle(len(labels))
        self.guess = np.zeros(len(labels))

    def _times_kernel(self, vector: Floats) -> Floats:
        return native.matmul(self._matrix, vector[:, None], self._job.n_jobs)[:, 0]

    def _damped(self, vector: Floats, roots: Floats, factor: native.Triangle) -> Floats:
        """(I + W K)^-1 vector"""
        return vector - roots * factor.solve(self._job, (roots * self._times_kernel(vector))[:, None])[:, 0]

    def _residuals(self, latent: Floats) -> Floats:
        return self._signs * expit(-self._signs * latent)

    def _log_posterior(self, weights: Floats, latent: Floats) -> float:
        return float((log_expit(self._signs * latent) - weights * latent / 2).sum())

    def _factorise(self, roots: Floats | None) -> native.Triangle:
        """B, or else K itself."""
        shift = 0 if roots is None else 1
        return next(
            factors(self._job, lambda: self._work.load(self._job, self._matrix.T, roots).add_to_diagonal(shift))
        )[0]

    def find_mode(self, prior: Prior) -> Mode:
        """Newton's method, with latent = K weights. Its first step is from zero, but on the curvature at the guess."""
        prior.fill(self._job, self._sites, self._work).store(self._job, self._matrix.T, mirrored=True)
        weights, latent, centre = np.zeros_like(self.guess), np.zeros_like(self.guess), self.guess
        value, size = self._log_posterior(weights, latent), np.inf
        for _ in range(self._max_iter):
            curvature = expit(centre) * expit(-centre)
            factor = self._factorise(roots := np.sqrt(curvature))
            step = self._damped(curvature * (centre - latent) + self._residuals(centre) - weights, roots, factor)
            move = self._times_kernel(step)
            previous, size = size, float(abs(latent + move - centre).max())
            for share in (0.5**halving for halving in range(_HALVINGS)):
                reached = self._log_posterior(weights + share * step, latent + share * move)
                if size < _ROUNDING or reached >= value - 1e-12 * abs(value):
                    weights, latent, value = weights + share * step, latent + share * move, reached
                    break
            else:
                if centre is latent:  # with a definite kernel, a short enough Newton step always climbs
                    self._factorise(None)
                    factor = self._factorise(roots)
                    break
            centre = latent
            if size < _TOLERANCE or previous / 2 < size < _ROUNDING:
                size = 0
                break
        self.guess = latent
        return Mode(latent, roots, factor, value - factor.log_determinant(), size)

    def __call__(self, theta: Floats, gradient: bool) -> tuple[float, Floats | None]:
        prior = self._prior.at(theta, gradient)
        latent, roots, factor, likelihood, _ = self.find_mode(prior)
        if not gradient:
            return likelihood, None
        inverse, residuals = factor.copy().invert(self._job), self._residuals(latent)
        # The mode moves with theta, and moves the determinant: a row's W times its variance is 1 - B^-1 there.
        pull = self._damped((1 - inverse.diagonal()) * (expit(latent) - 0.5), roots, factor)
        left, right = np.column_stack([residuals + pull, residuals]), np.column_stack([residuals, pull])
        return likelihood, prior.gradient(self._job, self._sites, left, right, inverse, roots) / 2
