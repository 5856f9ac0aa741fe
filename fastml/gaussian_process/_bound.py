"""Titsias's (2009) lower bound on the marginal likelihood, from passes over blocks of rows.

With L L' the inducing points' kernel matrix, a row's v solves L v = k, for its kernel values k with them. Rows have
noise s, and B = I + the sum of v v' / s.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fastml._core import native
from fastml._samples import all_finite, runs_of
from fastml._types import Data, Floats
from fastml.gaussian_process._factor import JITTERS, OVERFLOW, factors, gaussian_constant
from fastml.gaussian_process._prior import NativePrior, Prior, Sites

_BLOCK_VALUES, _LEAST_BLOCK_ROWS = 1 << 19, 512

# The inducing points have no noise, so a barely definite matrix would magnify rounding.
_INDUCING_JITTERS = JITTERS[-3:]

# In theta, for a kernel that runs in Python.
_STEP = 1e-5


class Summary(NamedTuple):
    """With its setting, all that predictions need."""

    doubt: native.Triangle  # the factor of B
    whitened_weights: Floats
    bound: float
    misfit: float  # the squared errors over the noise, which is about 1 if the noise is right


class Block(NamedTuple):
    X: Data
    sites: Sites
    targets: Floats
    whitened: Floats  # a row of v for each
    variances: Floats  # of the function
    noise: Floats


def factorise_inducing(job: native.Job, prior: Prior, sites: Sites) -> tuple[native.Triangle, float]:
    matrix = prior.matrix(job, sites, sites)
    if not all_finite(matrix):
        raise native.NotFiniteResultError("The kernel's values overflowed. Scale the features to about 1.")
    return next(factors(job, lambda: native.Triangle(len(matrix)).load(job, matrix), _INDUCING_JITTERS))


class Setting(NamedTuple):
    """The kernel and the inducing points at which the rows are summed. Without `theta`, it is the kernel's own."""

    theta: Floats | None
    prior: Prior
    inducing: Data
    anchors: Sites
    factor: native.Triangle
    jitter: float

    @classmethod
    def of(cls, job: native.Job, prior: Prior, theta: Floats | None, inducing: Data) -> Self:
        prior = prior if theta is None else prior.at(theta)
        anchors = prior.sites(inducing)
        return cls(theta, prior, inducing, anchors, *factorise_inducing(job, prior, anchors))


class Summed(Protocol):
    """Rows, whose every result adds up over any parts that they are cut into."""

    def sums(self, at: Setting) -> tuple[Any, ...]: ...
    def slopes(self, at: Setting, weights: Floats, shrinkage: Floats, moves: bool) -> tuple[Any, ...]: ...


class Rows:
    def __init__(self, job: native.Job, X: Data, y: Floats, noise: float | Floats) -> None:
        self._job, self._X = job.quietly(), X
        self._targets, self._noise = y.reshape(len(y), -1), np.broadcast_to(noise, len(y))

    def _blocks(self, at: Setting) -> Iterator[Block]:
        job, prior, step = self._job, at.prior, max(_LEAST_BLOCK_ROWS, _BLOCK_VALUES // at.factor.size)
        posterior = prior.posterior(at.anchors, np.zeros((at.factor.size, 1)), at.factor)
        for rows in runs_of(len(self._X), step):
            sites = prior.sites(self._X[rows])
            variances = prior.diagonal(job, sites, noisy=False)
            noise = (prior.diagonal(job, sites) - variances).clip(0) + self._noise[rows]
            if not noise.all():
                raise native.NotFiniteResultError("The sparse model needs noise. Add a WhiteKernel, or raise alpha.")
            whitened = posterior.predict(job, sites, False, True)[2]
            yield Block(self._X[rows], sites, self._targets[rows], whitened, variances, noise)

    @np.errstate(all="ignore")
    def sums(self, at: Setting) -> tuple[Any, ...]:
        """Their count, B - I as a packed triangle, the sums of v y / s and y y / s, and the noise's penalty."""
        job, size, (rows, targets) = self._job, at.factor.size, self._targets.shape
        products, projected, fit, penalty = native.Triangle(size), np.zeros((size, targets)), 0.0, 0.0
        products.values[:] = 0
        for block in self._blocks(at):
            roots = np.sqrt(block.noise)[:, None]
            whitened, y = np.multiply(block.whitened, 1 / roots, out=block.whitened), block.targets / roots
            products.add_products(job, whitened, 1)
            projected += native.matmul(y.T, whitened, job.n_jobs).T
            fit += (y**2).sum()
            penalty += np.log(block.noise).sum() + (block.variances / block.noise).sum()
        return rows, products.values, projected, fit, penalty

    def slopes(self, at: Setting, weights: Floats, shrinkage: Floats, moves: bool) -> tuple[Any, ...]:
        """Their part of the gradient, in theta and in the inducing points."""
        job, prior, targets = self._job, at.prior, weights.shape[1]
        assert isinstance(prior, NativePrior)
        in_theta = in_points = np.zeros(1)
        for block in self._blocks(at):
            precisions = 1 / block.noise
            residuals = block.targets - native.matmul(block.whitened, weights, job.n_jobs)
            in_whitened = native.matmul(block.whitened, shrinkage, job.n_jobs)
            unexplained = targets * block.variances - np.einsum("ij,ij->i", block.whitened, in_whitened)
            in_noise = precisions / 2 * (precisions * ((residuals**2).sum(axis=1) + unexplained) - targets)
            in_whitened += native.matmul(residuals, weights.T, job.n_jobs)
            in_whitened *= precisions[:, None]
            across = prior.cross_gradient(
                job, at.anchors, block.sites, at.factor.solve(job, in_whitened.T, forward=False), moves
            )
            in_theta = in_theta + across[0] + prior.diagonal_gradient(job, block.X, in_noise, True, False)[0]
            in_theta -= prior.diagonal_gradient(job, block.X, in_noise + targets / 2 * precisions, False, False)[0]
            in_points = in_points + across[1]
        return in_theta, in_points


class Bound:
    def __init__(self, job: native.Job, prior: Prior, rows: Summed, inducing: Data) -> None:
        self._job, self._prior, self._rows, self._inducing = job.quietly(), prior, rows, inducing

    def __call__(self, theta: Floats, gradient: bool) -> tuple[float, Floats | None]:
        """The inducing points may follow the hyperparameters in theta."""
        count = self._prior.n_dims
        inducing = theta[count:].reshape(self._inducing.shape) if (moves := len(theta) > count) else self._inducing
        summary = self.summarise(at := Setting.of(self._job, self._prior, theta[:count], inducing))
        if not gradient:
            return summary.bound, None
        if isinstance(at.prior, NativePrior):
            return summary.bound, self._gradient(at.prior, at, summary, moves)
        differences = [self(theta + step, False)[0] - self(theta - step, False)[0] for step in _STEP * np.eye(count)]
        return summary.bound, np.array(differences) / (2 * _STEP)

    @np.errstate(all="ignore")
    def summarise(self, at: Setting) -> Summary:
        job, (rows, packed, projected, fit, penalty) = self._job, self._rows.sums(at)
        products, targets = native.Triangle(at.factor.size), projected.shape[1]
        products.values[:] = packed
        penalty -= products.diagonal().sum()
        if not np.isfinite(fit + penalty):
            raise native.NotFiniteResultError(OVERFLOW)
        doubt, _ = next(factors(job, products.add_to_diagonal(1).copy))
        weights = doubt.solve(job, projected.copy())
        fit -= (projected * weights).sum()
        bound = -fit / 2 - targets * (penalty / 2 + doubt.log_determinant() + gaussian_constant(rows))
        return Summary(doubt, weights, float(bound), fit / (rows * targets) if rows > at.factor.size else 1)

    def _gradient(self, prior: NativePrior, at: Setting, summary: Summary, moves: bool) -> Floats:
        """Each step finds the bound's gradient in some of the kernel's values, which then weighs the kernel's own."""
        job, factor, weights = self._job, at.factor, summary.whitened_weights
        identity, targets = np.eye(factor.size), weights.shape[1]
        shrinkage = targets * (identity - summary.doubt.copy().invert(job).store(job, mirrored=True))
        root = summary.doubt.store(job)
        inner = targets * (native.matmul(root, root.T, job.n_jobs) - identity) - shrinkage
        inner += native.matmul(weights, weights.T, job.n_jobs)
        own = factor.solve(job, factor.solve(job, inner / -2, forward=False).T, forward=False)
        in_theta, in_points = prior.cross_gradient(job, at.anchors, at.anchors, own, moves)
        more_theta, more_points = self._rows.slopes(at, weights, shrinkage, moves)
        return np.concatenate([in_theta + more_theta, (2 * in_points + more_points).ravel()])
