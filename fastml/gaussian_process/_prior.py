"""A kernel at given hyperparameters, and all that the models ask of it. `_python_prior.py` has its twin."""

import math
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from fastml._core import native
from fastml._samples import is_numeric, runs_of
from fastml._types import Data, Floats
from fastml.gaussian_process._python_prior import DIAGONAL_ROWS, PythonPrior
from fastml.kernels import DifferentiableCovariance, compile_differentiable


class NativePrior:
    """Sites are samples in the form that the other methods take. They serve at any theta."""

    def __init__(self, kernel: Kernel, covariance: DifferentiableCovariance, n_features: int) -> None:
        self._kernel, self._covariance, self._n_features = kernel, covariance, n_features
        self._native = covariance.kernel
        self.sites = covariance.samples
        self.knows_slopes = covariance.picks is not None

    @property
    def n_dims(self) -> int:
        return len(self._covariance.linear_map[0])

    def at(self, theta: Floats, differentiating: bool = False) -> "NativePrior":
        origin, matrix = self._covariance.linear_map
        if not math.isfinite(sum(origin.tolist())):  # no factor moves a hyperparameter from zero
            covariance = compile_differentiable(self._kernel.clone_with_theta(theta), self._n_features)
            assert covariance
            return NativePrior(self._kernel, covariance, self._n_features)
        moved = NativePrior(self._kernel, self._covariance, self._n_features)
        moved._native = self._covariance.kernel.scaled(np.exp(matrix.dot(theta - origin)))
        return moved

    def fill(self, job: native.Job, sites: native.Samples, out: native.Triangle) -> native.Triangle:
        return native.fill_triangle(job, self._native, sites, out)

    def matrix(self, job: native.Job, left: native.Samples, right: native.Samples) -> Floats:
        """Between different samples, so with no white noise."""
        return native.gram(job, self._native, left, right)

    def diagonal(self, job: native.Job, sites: native.Samples, noisy: bool = True) -> Floats:
        return native.kernel_diagonal(job, self._native, sites, noisy)

    def posterior(
        self,
        sites: native.Samples,
        weights: Floats,
        factor: native.Triangle,
        scales: Floats | None = None,
        doubt: native.Triangle | None = None,
    ) -> native.Posterior:
        return native.Posterior(self._native, sites, weights, factor, scales, doubt)

    # Each gradient is that of a sum of weights times the kernel's values.

    def gradient(
        self,
        job: native.Job,
        sites: native.Samples,
        left: Floats,
        right: Floats,
        inverse: native.Triangle,
        scales: Floats,
    ) -> Floats:
        """In theta, for the weights left right' - diag(scales) inverse diag(scales)."""
        found = native.symmetric_gradient(job, self._native, sites, left, right, inverse, scales)
        return found @ self._covariance.linear_map[1]

    def cross_gradient(
        self, job: native.Job, left: native.Samples, right: native.Samples | None, weights: Floats, moves: bool
    ) -> tuple[Floats, Floats]:
        """In theta, and if `moves`, in the left samples. With no right samples, the left ones meet themselves."""
        in_parameters, in_sources = native.cross_gradient(job, self._native, left, right, weights, moves)
        in_samples = in_sources[0] if moves else np.zeros((len(weights), 0))
        for columns, gradient in zip(self._covariance.picks or [], in_sources[1:], strict=False):
            np.add.at(in_samples.T, columns, gradient.T)
        return in_parameters @ self._covariance.linear_map[1], in_samples

    def diagonal_gradient(
        self, job: native.Job, X: Floats, weights: Floats, noisy: bool, moves: bool
    ) -> tuple[Floats, Floats | float]:
        """The same for the diagonal."""
        if self._covariance.is_stationary:
            sites = self.sites(X[:1])
            return self.cross_gradient(job, sites, None if noisy else sites, np.array([[weights.sum()]]), False)[0], 0.0
        parts = []
        for run in runs_of(len(X), DIAGONAL_ROWS):
            sites = self.sites(X[run])
            parts.append(self.cross_gradient(job, sites, None if noisy else sites, np.diag(weights[run]), moves))
        in_theta, in_samples = zip(*parts, strict=True)
        return np.sum(in_theta, axis=0), 2 * np.vstack(in_samples)


Prior = NativePrior | PythonPrior
Sites = Any


def make_prior(kernel: Kernel, X: Data) -> Prior:
    """For samples like X."""
    covariance = compile_differentiable(kernel, X.shape[1]) if is_numeric(X) else None
    return NativePrior(kernel, covariance, X.shape[1]) if covariance else PythonPrior(kernel)
