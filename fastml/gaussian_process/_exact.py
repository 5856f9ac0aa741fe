"""Exact Gaussian process regression."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel
from sklearn.utils import Tags

from fastml._base import sharing_docs
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, NONE, Rule, check_parameters
from fastml._types import Data, Floats, Seed
from fastml.gaussian_process._likelihood import ExactLikelihood, Observations, Solution, extend, require_triangles
from fastml.gaussian_process._optimise import Descent, Likelihood
from fastml.gaussian_process._predictor import ProcessPredictor
from fastml.gaussian_process._prior import Prior, Sites, make_prior
from fastml.gaussian_process._process import SHARED_DOCS, ExactProcess, read_samples
from fastml.gaussian_process._regression import REGRESSION_DOCS, Joint, Regression, are_equal, prior_covariance
from fastml.gaussian_process._targets import NOISE_RULES, Scaling, no_scaling, noise_for, normalised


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
    _factored_kernel: Kernel  # an edit may have moved kernel_ from it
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
        n_jobs: int | None = None,
        warm_start: bool = False,
        verbose: bool | int = False,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_kernel(self, X: Data = None, y: Data = None) -> Kernel:
        kernel: Kernel = ConstantKernel() * RBF()
        return kernel

    def fit(self, X: Data, y: Data) -> Self:
        """Choose the hyperparameters, and condition on the samples. y has a column for each of several targets."""
        return self._run_fit(X, y, self.alpha, True)

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, alpha, optimises = data
        kernel, X, y, scaling = self._read_examples(X, y)
        if self.n_targets not in (None, targets := y[0].size):
            raise ValueError(f"The number of targets seen in `y` is {targets}, but n_targets is {self.n_targets}.")
        require_triangles(len(X))
        observed = Observations(np.array(X, order="C"), y, scaling, noise_for(alpha, len(X)))
        prior = make_prior(kernel, X)
        likelihood = ExactLikelihood(job, prior, prior.sites(observed.X), y, observed.noise)
        if optimises:
            self._optimise(job, kernel, likelihood, descent=Descent(floor=likelihood.of_pure_noise()))
        solution = likelihood.solve(make_prior(kernel, X))
        self._adopt(observed, solution, kernel_=kernel, _factored_kernel=deepcopy(kernel), _normalises=self.normalize_y)

    def _adopt(self, observed: Observations, solution: Solution, **more: Any) -> None:
        self._store(
            X_train_=observed.X,
            y_train_=observed.y,
            alpha_=solution.weights.reshape(observed.y.shape),
            jitter_=solution.jitter,
            log_marginal_likelihood_value_=solution.likelihood,
            _y_train_mean=observed.scaling.mean,
            _y_train_std=observed.scaling.scale,
            _noise=observed.noise,
            _factor=solution.factor.values,
            **more,
        )

    def _build_predictor(self) -> ProcessPredictor:
        return self._predictor_on(self.X_train_)

    def _likelihood(self, job: native.Job, predictor: ProcessPredictor) -> Likelihood:
        require_triangles(len(self.X_train_), 1, "A likelihood")
        return ExactLikelihood(job, predictor.prior, predictor.sites, self.y_train_.astype(np.float64), self._noise)

    def update(self, X: Data, y: Data, alpha: Data = None) -> Self:
        """Add observations, in O(n^2) time for each, and return the model.

        The result is that of a fit on all the rows, with the hyperparameters as they are. `alpha` is the new rows'
        noise, which must be given if the fit had one for each row. Other threads may predict meanwhile, but not update.
        """
        if alpha is not None:
            check_parameters("update", NOISE_RULES, {"alpha": alpha})
        y = [y] if np.isscalar(y) else y
        if not hasattr(self, "X_train_"):
            return self._run_fit(X, y, self.alpha if alpha is None else alpha, False)
        (predictor, X), job = self._read_new(X), native.Job(self.n_jobs)
        observed, kernel = self._joined(X, y, alpha), predictor.kernel
        edited = not (kernel.is_factored or are_equal(self.kernel_, self._factored_kernel))
        solution = None if edited else extend(job, predictor.prior, predictor.factor, self.jitter_, observed)
        if not solution:
            require_triangles(len(observed.X))
            sites = kernel.prior.sites(observed.X)
            solution = ExactLikelihood(job, kernel.prior, sites, observed.y, observed.noise).solve(kernel.prior)
        extended = ProcessPredictor(kernel, observed.X, solution.weights, solution.factor, scaling=observed.scaling)
        factored = deepcopy(self.kernel_) if edited else self._factored_kernel
        self._adopt(observed, solution, _predictor=extended, _factored_kernel=factored)
        kernel.is_factored = True
        return self

    def _joined(self, X: Data, y: Data, alpha: Data) -> Observations:
        """The model's observations, and then these."""
        old, noise = self.y_train_, self._noise
        y = self._read_targets(y, len(X), old[0].size).reshape(len(X), *old.shape[1:])
        if self._normalises:
            old = old * self._y_train_std + self._y_train_mean
        if alpha is None and isinstance(noise, np.ndarray):
            raise ValueError("This model has an alpha for each row, so update needs alpha for the new ones.")
        added = noise if alpha is None else noise_for(alpha, len(X))
        if isinstance(noise, np.ndarray) or isinstance(added, np.ndarray) or added != noise:
            noise = np.concatenate([np.broadcast_to(noise, len(old)), np.broadcast_to(added, len(X))])
        y, scaling = normalised(np.concatenate([old, y]), self._normalises)
        return Observations(np.concatenate([self.X_train_, X]), y, scaling, noise)

    def loo_predict(self, return_std: bool = False) -> Any:
        """Predict each training row from all the others, in closed form.

        The hyperparameters and the normalisation stay as fitted. As in `predict`, the standard deviation counts a
        `WhiteKernel`'s noise, but not `alpha`. See Rasmussen and Williams (2006), equation 5.12.
        """
        predictor = self._current()
        require_triangles(predictor.factor.size, 1, "Leaving one out")
        variances = 1 / predictor.factor.copy().invert(native.Job(self.n_jobs)).diagonal()
        means = self.y_train_.reshape(len(variances), -1) - predictor.weights * variances[:, None]
        return predictor.scaling.prediction(
            means, (variances - self._noise - self.jitter_).clip(0) if return_std else None
        )

    def _unfitted(self, X: Data) -> tuple[Prior, Sites, Floats]:
        """The prior, X's sites, and the means."""
        check_parameters(type(self).__name__, self._rules, vars(self))
        kernel = self.kernel or self._default_kernel()
        prior = make_prior(kernel, X := read_samples(self, kernel.requires_vector_input, X))
        return prior, prior.sites(X), np.zeros((len(X), self.n_targets or 1))

    def _marginals(self, X: Data, return_std: bool) -> Any:
        if hasattr(self, "X_train_"):
            return super()._marginals(X, return_std)
        prior, sites, means = self._unfitted(X)
        variances = prior.diagonal(native.Job(), sites)
        return no_scaling(means.shape[1]).prediction(means, variances if return_std else None)

    def _joint(self, X: Data) -> tuple[Joint, Scaling]:
        if hasattr(self, "X_train_"):
            return super()._joint(X)
        (prior, sites, means), job = self._unfitted(X), native.Job(self.n_jobs)
        covariance = prior_covariance(job, prior, sites, len(means), 0).store(job, mirrored=True)
        return Joint(means, covariance, covariance.diagonal().max()), no_scaling(means.shape[1])

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.requires_fit = False
        return tags
