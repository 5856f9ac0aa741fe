"""What the exact and the sparse regressor share: their targets and noise, and all their predictions."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state

from fastml._base import check_targets
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, NON_NEGATIVE, Rule, check_parameters, sequence_of
from fastml._types import Data, Floats, Seed
from fastml.gaussian_process._factor import IndefiniteKernelError, factorise
from fastml.gaussian_process._prior import Prior, Sites, is_numeric
from fastml.gaussian_process._process import RULES, Process
from fastml.gaussian_process._slopes import find_slopes

_NOISES = Rule(
    "an array of them",
    lambda alpha: (
        bool(alpha.ndim <= 1 and (np.isfinite(alpha) & (alpha >= 0)).all())
        if isinstance(alpha, np.ndarray) and alpha.dtype.kind in "fiu"
        else sequence_of(NON_NEGATIVE).allows(alpha if not hasattr(alpha, "to_list") else alpha.to_list())
    ),
)
NOISE_RULES = {"alpha": NON_NEGATIVE | _NOISES}

REGRESSION_DOCS = """
    alpha : float or array-like of shape (n_samples,), default=1e-10
        A known variance of the noise, for all rows or for each. To fit the noise, add a `WhiteKernel`.
    normalize_y : bool, default=False
        Fit each target with mean 0 and variance 1, and scale the predictions back.
    """


class PredictionWithGradient(NamedTuple):
    """Several targets add a last axis to each."""

    mean: Floats
    std: Floats
    mean_gradient: Floats
    std_gradient: Floats


def noise_for(alpha: Data, n_samples: int) -> float | Floats:
    if isinstance(alpha, float):
        return alpha
    noise = np.array(alpha, dtype=np.float64).ravel()
    if len(noise) not in (1, n_samples):
        raise ValueError(f"alpha must be a scalar or have one entry for each row ({len(noise)} != {n_samples}).")
    return noise if np.ndim(alpha) and len(noise) == n_samples else float(noise[0])


def normalised(y: Floats, wanted: bool) -> tuple[Floats, Floats, Floats]:
    """The targets to fit, and the mean and scale that were taken out of them."""
    if not wanted:
        return y, np.zeros(y.shape[1:] or 1), np.ones(y.shape[1:] or 1)
    mean = y.sum(axis=0) / len(y)
    centred = y - mean
    with np.errstate(over="ignore"):
        scale = np.sqrt((centred * centred).sum(axis=0) / len(y))
    if not np.isfinite(scale).all():
        raise ValueError("The variance of y overflows. Scale it down.")
    # The rounding of a constant target's mean is not a spread.
    scale = np.where((y == y[0]).all(axis=0) | (scale == 0), 1.0, scale)
    return centred / scale, np.asarray(mean), scale


def _each_target(values: Floats, factors: Floats) -> Floats:
    if factors.size > 1:
        return values[..., None] * factors
    return values if (factor := factors.item()) == 1 else values * factor


class Regression(MultiOutputMixin, RegressorMixin, Process):
    _rules: ClassVar[Mapping[str, Rule]] = RULES | NOISE_RULES | {"normalize_y": BOOLEAN}
    _model_attributes: ClassVar[frozenset[str]] = Process._model_attributes | {
        "alpha_",
        "_y_train_mean",
        "_y_train_std",
    }

    alpha: float | Floats
    normalize_y: bool

    alpha_: Floats
    jitter_: float
    _y_train_mean: Floats
    _y_train_std: Floats

    def fit(self, X: Data, y: Data) -> Self:
        """Choose the hyperparameters, and condition on the samples. y has a column for each of several targets."""
        return self._run_fit(X, y)

    def _read_targets(self, y: Data, n_samples: int) -> Floats:
        return np.array(check_targets(self, y, n_samples, columns=True), order="C")

    def _weights(self) -> Floats:
        weights = np.require(self.alpha_, np.float64, ["C", "A"])
        weights = weights[:, None] if weights.ndim == 1 else weights
        if not (self._y_train_mean.size == self._y_train_std.size == weights.shape[-1]):
            raise ValueError(f"The model is damaged: its alpha_ has {weights.shape[-1]} targets, unlike its scales.")
        return weights

    def _scaled_back(self, means: Floats) -> Floats:
        if means.shape[1] > 1:
            return means * self._y_train_std + self._y_train_mean
        scale, mean = self._y_train_std.item(), self._y_train_mean.item()
        return means.ravel() if (scale, mean) == (1, 0) else np.add(means.ravel() * scale, mean)

    def predict(self, X: Data, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean at each row of X, and on request its standard deviation or the rows' covariance.

        Both count a `WhiteKernel`'s noise, but not `alpha`. Several targets add a last axis to each result.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if return_cov:
            means, covariance, scales = self._joint(X)
            return means, _each_target(covariance, scales**2)
        return self._with_deviations(*self._marginals(X, return_std), return_std)

    @staticmethod
    def _with_deviations(means: Floats, variances: Floats, scales: Floats, wanted: bool) -> Any:
        return (means, _each_target(np.sqrt(variances), scales)) if wanted else means

    def _marginals(self, X: Data, variance: bool) -> tuple[Floats, Floats, Floats]:
        """The means; and the variances of targets that have been divided by the scales that follow."""
        means, variances = self._predict_marginals(X, variance)
        return self._scaled_back(means), variances, self._y_train_std

    def _prior_covariance(self, job: native.Job, prior: Prior, sites: Sites, size: int, kept: int) -> native.Triangle:
        require_memory(8.0 * size * (2.5 * size + kept), "The covariance", "Ask for return_std, or pass fewer rows.")
        return prior.fill(job, sites, native.Triangle(size))

    def _joint(self, X: Data) -> tuple[Floats, Floats, Floats]:
        """The same, with the covariance."""
        (predictor, X), job = self._read_new(X), native.Job(self.n_jobs)
        sites = predictor.prior.sites(X)
        covariance = self._prior_covariance(job, predictor.prior, sites, len(X), predictor.factor.size)
        means, _, whitened = predictor.posterior.predict(job, sites, False, True)
        covariance.add_products(job, whitened.T, -1)
        if predictor.doubt:
            covariance.add_products(job, predictor.doubt.solve(job, whitened.T, backward=False), 1)
        matrix = covariance.store(job, mirrored=True)
        np.fill_diagonal(matrix, matrix.diagonal().clip(0))
        return self._scaled_back(means), matrix, self._y_train_std

    def sample_y(self, X: Data, n_samples: int = 1, random_state: Seed = 0) -> Floats:
        """Draw functions at the rows of X. The shape is (rows, n_samples), or (rows, targets, n_samples)."""
        check_parameters("sample_y", {"n_samples": AT_LEAST_ONE}, {"n_samples": n_samples})
        means, covariance, scales = self._joint(X)
        job, size = native.Job(self.n_jobs), len(covariance)
        try:
            root = factorise(job, lambda: native.Triangle(size).load(job, covariance))[0].store(job)
        except IndefiniteKernelError:  # the prior's rounding may dwarf a posterior that is nearly certain
            values, vectors = np.linalg.eigh(covariance)
            root = vectors * np.sqrt(values.clip(0))
        normals = check_random_state(random_state).standard_normal((size, scales.size * n_samples))
        draws = native.matmul(root, normals, self.n_jobs).reshape(size, scales.size, n_samples) * scales.reshape(-1, 1)
        samples: Floats = means[..., None] + draws.reshape(*means.shape, n_samples)
        return samples

    def predict_gradient(self, X: Data) -> PredictionWithGradient:
        """The mean and the standard deviation at each row of X, and the gradient of each in that row's features.

        Where the deviation is zero, so is its gradient. With `Weighted`, or a kernel that runs in Python, the gradients
        are central differences.
        """
        predictor, X = self._read_new(X)
        if not is_numeric(X):
            raise ValueError("predict_gradient needs rows of real numbers.")
        means, variances, mean_slopes, variance_slopes = find_slopes(native.Job(self.n_jobs), predictor, X)
        deviations, scales = np.sqrt(variances), self._y_train_std
        slopes = variance_slopes / np.where(deviations > 0, 2 * deviations, np.inf)[:, None]
        mean_slopes *= scales
        return PredictionWithGradient(
            self._scaled_back(means),
            _each_target(deviations, scales),
            mean_slopes[..., 0] if scales.size == 1 else mean_slopes,
            _each_target(slopes, scales),
        )
