"""Exact Gaussian process regression."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel
from sklearn.utils import Tags

from fastml._base import sharing_docs
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, NONE, Rule, check_parameters
from fastml._types import Data, Floats, Seed
from fastml.gaussian_process._likelihood import ExactLikelihood, Solution, solve
from fastml.gaussian_process._optimise import Likelihood
from fastml.gaussian_process._predictor import ProcessPredictor, WatchedKernel
from fastml.gaussian_process._prior import Prior, make_prior
from fastml.gaussian_process._process import SHARED_DOCS, ExactProcess, read_samples
from fastml.gaussian_process._regression import (
    NOISE_RULES,
    REGRESSION_DOCS,
    Regression,
    noise_for,
    normalised,
)


def _require_triangles(size: int, count: float, purpose: str) -> None:
    way_out = "SparseGaussianProcessRegressor takes any number of rows."
    require_memory(count * 4.0 * size * (size + 1024), f"{purpose} on {size:,} rows", way_out)


@sharing_docs(regression=REGRESSION_DOCS, **SHARED_DOCS)
class GaussianProcessRegressor(Regression, ExactProcess):
    """Exact Gaussian process regression, in the memory of half a kernel matrix.

    Before it is fitted, it predicts from its prior.

    Parameters
    ----------
    kernel : Kernel, optional
        By default, `ConstantKernel() * RBF()`.
    %(regression)s
    %(search)s
    copy_X_train : bool, default=True
        A hint. The model always has its own copy.
    n_targets : int, optional
        How many targets the prior has. If it is given, y must have as many.
    %(run)s

    Attributes
    ----------
    kernel_ : Kernel
        With the fitted hyperparameters.
    X_train_, y_train_ : ndarray
        The second is normalised, if that was asked for.
    L_ : ndarray of shape (n_samples, n_samples)
    alpha_ : ndarray of the shape of y
        The samples' weights.
    log_marginal_likelihood_value_ : float
    jitter_ : float
        What had to be added to the diagonal, beyond `alpha`, where rounding made the matrix singular. Usually 0.

    Examples
    --------
    >>> model = GaussianProcessRegressor(optimizer=None).fit([[0.0], [2.0]], [1.0, 3.0])
    >>> mean, std = model.update([[1.0]], [0.0]).predict([[1.0], [1.5]], return_std=True)
    >>> mean.round(2) + 0, std.round(2)
    (array([0.  , 1.33]), array([0.  , 0.13]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**Regression._rules, "n_targets": NONE | AT_LEAST_ONE}
    _model_attributes: ClassVar[frozenset[str]] = Regression._model_attributes | {"X_train_", "y_train_"}

    n_targets: int | None
    y_train_: Floats
    # As the fit was given them.
    _y: Floats
    _noise: float | Floats
    _normalises: bool

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        alpha: float | Floats = 1e-10,
        optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_kernel(self) -> Kernel:
        kernel: Kernel = ConstantKernel() * RBF()
        return kernel

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, *noise = data  # only `update` gives the noise, and it keeps the hyperparameters
        kernel = self._starting_kernel()
        X = read_samples(self, kernel.requires_vector_input, X, reset=True)
        y = self._read_targets(y, len(X))
        if self.n_targets not in (None, targets := y[0].size):
            raise ValueError(f"The number of targets in y differs from n_targets. Got {targets} != {self.n_targets}.")
        _require_triangles(len(X), 1, "An exact Gaussian process")
        self._noise, self._normalises = noise_for(noise[0] if noise else self.alpha, len(X)), self.normalize_y
        observed = self._observations(np.array(X, order="C"), y)
        prior = make_prior(kernel, X)
        likelihood = ExactLikelihood(job, prior, prior.sites(observed["X_train_"]), observed["y_train_"], self._noise)
        if not noise:
            self._optimise(job, kernel, likelihood)
        self._store(kernel_=kernel, **observed, **self._solved(likelihood.solve(make_prior(kernel, X)), y))

    def _observations(self, X: Data, y: Floats) -> dict[str, Any]:
        targets, mean, scale = normalised(y, self._normalises)
        return {"X_train_": X, "_y": y, "y_train_": targets, "_y_train_mean": mean, "_y_train_std": scale}

    @staticmethod
    def _solved(solution: Solution, y: Floats) -> dict[str, Any]:
        return {
            "_factor": solution.factor.values,
            "jitter_": solution.jitter,
            "alpha_": solution.weights.reshape(y.shape),
            "log_marginal_likelihood_value_": solution.likelihood,
        }

    def _build_predictor(self) -> ProcessPredictor:
        X = self.X_train_
        return ProcessPredictor(WatchedKernel(self.kernel_, X), X, self._weights(), self._triangle(len(X)))

    def _likelihood(self, job: native.Job, predictor: ProcessPredictor) -> Likelihood:
        _require_triangles(len(self.X_train_), 1, "A likelihood")
        return ExactLikelihood(job, predictor.prior, predictor.sites, self.y_train_.astype(np.float64), self._noise)

    def update(self, X: Data, y: Data, alpha: Data = None) -> Self:
        """Add observations, in O(n^2) time for each, and return the model.

        The result is that of a fit on all the rows, with the hyperparameters as they are. `alpha` is the new rows'
        noise, which must be given if the fit had one for each row.
        """
        if alpha is not None:
            check_parameters("update", NOISE_RULES, {"alpha": alpha})
        y = [y] if np.isscalar(y) else y
        if not hasattr(self, "X_train_"):
            return self._run_fit(X, y, self.alpha if alpha is None else alpha)
        (predictor, X), job = self._read_new(X), native.Job(self.n_jobs)
        y, (added_noise, noise) = self._read_targets(y, len(X)), self._extended_noise(alpha, len(X))
        if y[0].size != self._y[0].size:
            raise ValueError(f"y has {y[0].size} targets, but the model was fitted on {self._y[0].size}.")
        y = np.concatenate([self._y, y.reshape(len(y), *self._y.shape[1:])])
        observed = self._observations(np.concatenate([self.X_train_, X]), y)
        solution = self._solve_extended(job, predictor, X, observed, added_noise, noise)
        extended = ProcessPredictor(predictor.kernel, observed["X_train_"], solution.weights, solution.factor)
        self._store(**observed, **self._solved(solution, y), _noise=noise)
        self._predictor = extended
        return self

    def _extended_noise(self, alpha: Data, added: int) -> tuple[float | Floats, float | Floats]:
        """That of the new rows, and of all."""
        if alpha is None:
            if isinstance(self._noise, np.ndarray):
                raise ValueError("This model has an alpha for each row, so update needs alpha for the new ones.")
            return self._noise, self._noise
        noise = noise_for(alpha, added)
        return noise, np.concatenate([np.broadcast_to(self._noise, len(self._y)), np.broadcast_to(noise, added)])

    def _solve_extended(
        self,
        job: native.Job,
        predictor: ProcessPredictor,
        X: Data,
        observed: dict[str, Any],
        added_noise: float | Floats,
        noise: float | Floats,
    ) -> Solution:
        prior, old, targets = predictor.prior, predictor.factor.size, observed["y_train_"]
        size = len(targets)
        if not predictor.factor.has_room(size):
            _require_triangles(size, 1.5 + 3 * len(X) / size, "An exact Gaussian process")
        new, everything = prior.sites(X), prior.sites(observed["X_train_"])
        rows = np.require(prior.matrix(job, new, everything), requirements=["C", "W", "O"])
        rows.ravel()[old :: size + 1] = prior.diagonal(job, new) + (added_noise + self.jitter_)
        factor, definite = predictor.factor.extended(job, rows)
        if definite < size:  # it needs more jitter, on every row
            return ExactLikelihood(job, prior, everything, targets, noise).solve(prior)
        return solve(job, factor, self.jitter_, targets.reshape(size, -1))

    def loo_predict(self, return_std: bool = False) -> Any:
        """Predict each training row from all the others, in closed form.

        The hyperparameters and the normalisation stay as fitted. As in `predict`, the standard deviation counts a
        `WhiteKernel`'s noise, but not `alpha`. See Rasmussen and Williams (2006), equation 5.12.
        """
        predictor = self._current()
        _require_triangles(predictor.factor.size, 1, "Leaving one out")
        variances = 1 / predictor.factor.copy().invert(native.Job(self.n_jobs)).diagonal()
        means = self.y_train_.reshape(len(variances), -1) - predictor.weights * variances[:, None]
        return self._with_deviations(
            self._scaled_back(means), (variances - self._noise - self.jitter_).clip(0), self._y_train_std, return_std
        )

    def _unfitted(self, X: Data) -> tuple[Prior, Any, Floats, Floats]:
        """The prior, X's sites, the means, and the targets' scales."""
        check_parameters(type(self).__name__, self._rules, vars(self))
        kernel, scales = self.kernel or self._default_kernel(), np.ones(self.n_targets or 1)
        prior = make_prior(kernel, X := read_samples(self, kernel.requires_vector_input, X))
        return prior, prior.sites(X), np.zeros((len(X), len(scales)) if len(scales) > 1 else len(X)), scales

    def _marginals(self, X: Data, variance: bool) -> tuple[Floats, Floats, Floats]:
        if hasattr(self, "X_train_"):
            return super()._marginals(X, variance)
        prior, sites, means, scales = self._unfitted(X)
        return means, prior.diagonal(native.Job(), sites), scales

    def _joint(self, X: Data) -> tuple[Floats, Floats, Floats]:
        if hasattr(self, "X_train_"):
            return super()._joint(X)
        (prior, sites, means, scales), job = self._unfitted(X), native.Job(self.n_jobs)
        return means, self._prior_covariance(job, prior, sites, len(means), 0).store(job, mirrored=True), scales

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.requires_fit = False
        return tags
