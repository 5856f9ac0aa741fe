"""What the exact and the sparse regressor share: their targets and noise, and all their predictions."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import MultiOutputMixin, clone
from sklearn.gaussian_process.kernels import Kernel
from sklearn.utils import check_random_state

from fastml._base import Regressor, check_targets
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import BOOLEAN, COUNT, Rule, check_parameters
from fastml._samples import is_numeric
from fastml._types import Data, Floats, Seed
from fastml.gaussian_process._factor import JITTERS, factors
from fastml.gaussian_process._predictor import ProcessPredictor, WatchedKernel, as_doubles
from fastml.gaussian_process._prior import Prior, Sites
from fastml.gaussian_process._process import RULES, Process, read_samples
from fastml.gaussian_process._slopes import find_slopes
from fastml.gaussian_process._targets import NOISE_RULES, Scaling, normalised

# A posterior that is nearly certain is dwarfed by the prior's rounding, which extrapolating magnifies.
_SAMPLING_JITTERS = (*JITTERS, 1e-8, 1e-7, 1e-6)

REGRESSION_DOCS = """
    alpha : float or array-like of shape (n_samples,), default=1e-10
        A known variance of the noise, for all rows or for each. To fit the noise, add a `WhiteKernel`.
    normalize_y : bool, default=False
        Fit each target with mean 0 and variance 1, and scale the predictions back.
    warm_start : bool, default=False
        Begin at the last fit's hyperparameters, unless `kernel` has changed since.
    """


class PredictionWithGradient(NamedTuple):
    """Several targets add a last axis to each."""

    mean: Floats
    std: Floats
    mean_gradient: Floats
    std_gradient: Floats


class Joint(NamedTuple):
    """Before any scaling."""

    means: Floats
    covariance: Floats
    prior_variance: float  # the largest


def are_equal(first: Kernel | None, second: Kernel | None) -> bool:
    with suppress(ValueError):  # arrays of different lengths
        return bool(first == second)
    return False


def prior_covariance(job: native.Job, prior: Prior, sites: Sites, size: int, anchors: int) -> native.Triangle:
    require_memory(8.0 * size * (2.5 * size + anchors), "The covariance", "Ask for return_std, or pass fewer rows.")
    return prior.fill(job, sites, native.Triangle(size))


class Regression(MultiOutputMixin, Regressor, Process):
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
    _given_kernel: Kernel | None  # at the last fit

    def _default_kernel(self, X: Data, y: Floats) -> Kernel:
        raise NotImplementedError

    def _read_examples(self, X: Data, y: Data) -> tuple[Kernel, Data, Floats, Scaling]:
        """The kernel to start from, the samples, the targets to fit, and what was taken out of them."""
        features = getattr(self, "n_features_in_", None)
        X = read_samples(self, self.kernel is None or self.kernel.requires_vector_input, X, reset=True)
        y, scaling = normalised(self._read_targets(y, len(X)), self.normalize_y)
        resumes = self.warm_start and hasattr(self, "kernel_") and features == getattr(self, "n_features_in_", None)
        if resumes and are_equal(self.kernel, self._given_kernel):
            return clone(self.kernel_), X, y, scaling
        self._given_kernel = deepcopy(self.kernel)
        return self._default_kernel(X, y) if self.kernel is None else clone(self.kernel), X, y, scaling

    def _read_targets(self, y: Data, n_samples: int, targets: int | None = None) -> Floats:
        found = np.array(check_targets(self, y, n_samples, columns=True), order="C")
        if targets not in (None, found[0].size):
            raise ValueError(f"y has {found[0].size} targets, but the model was fitted on {targets}.")
        return found

    def _predictor_on(self, anchors: Data, doubt: native.Triangle | None = None) -> ProcessPredictor:
        weights = as_doubles(self.alpha_[:, None] if self.alpha_.ndim == 1 else self.alpha_)
        kernel, scaling = WatchedKernel(self.kernel_, anchors), Scaling(self._y_train_mean, self._y_train_std)
        return ProcessPredictor(kernel, anchors, weights, self._triangle(len(anchors)), None, doubt, scaling)

    def predict(self, X: Data, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean at each row of X, and on request its standard deviation or the rows' covariance.

        Both count a `WhiteKernel`'s noise, but not `alpha`. Several targets add a last axis to each result.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if not return_cov:
            return self._marginals(X, return_std)
        joint, scaling = self._joint(X)
        return scaling.means(joint.means), scaling.spreads(joint.covariance, 2)

    def _marginals(self, X: Data, return_std: bool) -> Any:
        predictor, X = self._read_new(X)
        return predictor.scaling.prediction(*predictor.predict(X, self.n_jobs, return_std))

    def _joint(self, X: Data) -> tuple[Joint, Scaling]:
        (predictor, X), job = self._read_new(X), native.Job(self.n_jobs)
        sites = predictor.prior.sites(X)
        covariance = prior_covariance(job, predictor.prior, sites, len(X), predictor.factor.size)
        prior_variance = covariance.diagonal().max()
        means, _, whitened = predictor.posterior.predict(job, sites, False, True)
        covariance.add_products(job, whitened.T, -1)
        if predictor.doubt:
            covariance.add_products(job, predictor.doubt.solve(job, whitened.T, backward=False), 1)
        matrix = covariance.store(job, mirrored=True)
        np.fill_diagonal(matrix, matrix.diagonal().clip(0))
        return Joint(means, matrix, prior_variance), predictor.scaling

    def sample_y(self, X: Data, n_samples: int = 1, random_state: Seed = 0) -> Floats:
        """Draw functions at the rows of X. The shape is (rows, n_samples), or (rows, targets, n_samples)."""
        check_parameters("sample_y", {"n_samples": COUNT}, {"n_samples": n_samples})
        (means, covariance, variance), scaling = self._joint(X)
        job, (size, targets) = native.Job(self.n_jobs), means.shape
        work = native.Triangle(size)
        root = next(factors(job, lambda: work.load(job, covariance), _SAMPLING_JITTERS, variance))[0].store(
            job, covariance
        )
        normals = check_random_state(random_state).standard_normal((targets * n_samples, size))
        draws = means[..., None] + native.matmul(root, normals.T, self.n_jobs).reshape(size, targets, n_samples)
        samples: Floats = draws * scaling.scale.reshape(-1, 1) + scaling.mean.reshape(-1, 1)
        return samples[:, 0] if targets == 1 else samples

    def predict_gradient(self, X: Data) -> PredictionWithGradient:
        """The mean and the standard deviation at each row of X, and the gradient of each in that row's features.

        Where the deviation is zero, so is its gradient. With `Weighted`, or a kernel that runs in Python, the gradients
        are central differences.
        """
        predictor, X = self._read_new(X)
        if not is_numeric(X):
            raise ValueError("predict_gradient needs rows of real numbers.")
        means, variances, mean_slopes, variance_slopes = find_slopes(native.Job(self.n_jobs), predictor, X)
        deviations, scaling = np.sqrt(variances), predictor.scaling
        slopes = variance_slopes / np.where(deviations > 0, 2 * deviations, np.inf)[:, None]
        mean_slopes *= scaling.scale
        return PredictionWithGradient(
            scaling.means(means),
            scaling.spreads(deviations),
            mean_slopes[..., 0] if scaling.scale.size == 1 else mean_slopes,
            scaling.spreads(slopes),
        )
