"""Gaussian process regression through inducing points."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Kernel, WhiteKernel
from sklearn.utils import check_array, check_random_state

from fastml._base import sharing_docs, warn_of_shortfall
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, Rule
from fastml._samples import check_finite, is_numeric, spaced_rows
from fastml._types import Data, Floats, Seed
from fastml.gaussian_process._bound import Bound, Rows, Setting, Summed, factorise_inducing
from fastml.gaussian_process._factor import OVERFLOW
from fastml.gaussian_process._optimise import Descent
from fastml.gaussian_process._predictor import ProcessPredictor
from fastml.gaussian_process._prior import Prior, make_prior
from fastml.gaussian_process._process import SHARED_DOCS
from fastml.gaussian_process._regression import REGRESSION_DOCS, Regression
from fastml.gaussian_process._scattered import ScatteredRows, Total, scaling_of_all
from fastml.gaussian_process._targets import noise_for

_ROUNDS, _CANDIDATES_FOR_EACH = 8, 20
_MATRICES_HELD = 9
_SURVEYED_ROWS = 4096
_RANGE = np.array([1e-5, 1e5])  # of each of the default kernel's hyperparameters, about its start
_TOLERABLE_MISFIT = 100


def _choose_points(job: native.Job, prior: Prior, X: Data, count: int, random: np.random.Generator) -> Data:
    """Draw distinct rows in rounds, each in proportion to the variance that the earlier rounds leave unexplained."""
    pool = X[np.sort(random.choice(len(X), min(len(X), count * _CANDIDATES_FOR_EACH), replace=False))]
    if is_numeric(pool):
        pool = np.unique(pool.astype(np.float64), axis=0)
    if len(pool) <= count:
        return pool
    sites, chosen = prior.sites(pool), np.empty(0, np.int64)
    unexplained = prior.diagonal(job, sites, noisy=False)
    noise = prior.diagonal(job, sites) - unexplained
    for wanted in np.unique(np.linspace(0, count, _ROUNDS + 1).astype(int))[1:]:
        if len(chosen):
            anchors = prior.sites(pool[chosen])
            posterior = prior.posterior(anchors, np.zeros((len(chosen), 1)), factorise_inducing(job, prior, anchors)[0])
            unexplained = posterior.predict(job, sites, True)[1] - noise
        ranks = np.log(unexplained.clip(np.finfo(float).tiny)) + random.gumbel(size=len(pool))
        ranks[chosen] = np.inf
        chosen = np.argsort(-ranks, kind="stable")[:wanted]
    return pool[np.sort(chosen)]


@sharing_docs(regression=REGRESSION_DOCS, **SHARED_DOCS)
class SparseGaussianProcessRegressor(Regression):
    """Gaussian process regression for many rows, by Titsias's (2009) variational inducing points.

    With m of them, a pass over n rows takes O(n m^2) time. It reads the rows in blocks, and keeps none of them.

    Parameters
    ----------
    kernel : Kernel, optional
        By default, a constant times an RBF with a length scale for each feature, plus white noise, all starting from
        the spread of the data. The model needs noise, from the kernel or from `alpha`.
    inducing_points : int or array-like of shape (m, n_features), default=256
        The points, or how many distinct rows of X to choose. More come closer to the exact model.
    optimize_inducing_points : bool, default=False
        Move them along with the hyperparameters. It tightens the bound, and takes many more passes.
    %(regression)s
    %(search)s
    max_iter : int, default=200
        The most iterations of each search by "fmin_l_bfgs_b".
    %(run)s

    Attributes
    ----------
    kernel_ : Kernel
    inducing_points_ : ndarray of shape (m, n_features)
    alpha_ : ndarray of shape (m,) or (m, n_targets)
        Their weights.
    log_marginal_likelihood_value_ : float
        The lower bound, which is what the fit maximises.
    jitter_ : float
        What was added to the diagonal of the inducing points' matrix.
    n_iter_ : int

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 6, (5000, 1))
    >>> y = np.sin(X[:, 0]) + 0.1 * rng.standard_normal(5000)
    >>> SparseGaussianProcessRegressor(inducing_points=20, random_state=0).fit(X, y).predict([[1.57]]).round(1)
    array([1.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Regression._rules,
        "inducing_points": AT_LEAST_ONE | Rule("an array of points", lambda points: hasattr(points, "__len__")),
        "optimize_inducing_points": BOOLEAN,
        "max_iter": AT_LEAST_ONE,
    }
    _model_attributes: ClassVar[frozenset[str]] = Regression._model_attributes | {"inducing_points_", "_doubt"}

    inducing_points: Data
    optimize_inducing_points: bool
    max_iter: int
    inducing_points_: Data

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        inducing_points: Data = 256,
        optimize_inducing_points: bool = False,
        alpha: float | Floats = 1e-10,
        normalize_y: bool = False,
        optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        max_iter: int = 200,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Choose the hyperparameters, and summarise the samples. y has a column for each of several targets."""
        return self._run_fit(X, y, None)

    def fit_parts(self, X_sample: Data, y_sample: Data, total: Total) -> Self:
        """Fit rows that lie in parts, on other machines or on disk. The sample only sets where the fit starts.

        `total(function)` must call `function(X_part, y_part)` on each part that has rows, and add up the tuples that it
        returns, item by item. `fastml.distributed.fit_sparse_process` does that for Dask arrays.
        """
        if np.ndim(self.alpha):
            raise ValueError("With rows in parts, alpha must be one number for them all.")
        return self._run_fit(X_sample, y_sample, total)

    def _default_kernel(self, X: Data, y: Floats) -> Kernel:
        sample = np.asarray(spaced_rows(X, _SURVEYED_ROWS), dtype=np.float64)
        check_finite(sample)
        with np.errstate(over="ignore"):
            spreads, variance, power = (sample - sample[0]).std(axis=0), y.var(axis=0).mean(), np.mean(y**2) or 1
        if not np.isfinite(spreads.sum() + power):
            raise ValueError(OVERFLOW)
        lengths, noise = np.where(spreads > 0, spreads, 1) * math.sqrt(len(spreads)), (variance or power) / 10
        signal = ConstantKernel(power, tuple(power * _RANGE)) * RBF(lengths, np.outer(lengths, _RANGE))
        kernel: Kernel = signal + WhiteKernel(noise, tuple(noise * _RANGE))
        return kernel

    def _starting_points(self, job: native.Job, prior: Prior, X: Data) -> Data:
        counted = isinstance(self.inducing_points, Integral)
        count = min(len(X), self.inducing_points) if counted else len(self.inducing_points)
        require_memory(8.0 * _MATRICES_HELD * count**2, f"A model of {count:,} inducing points", "Use fewer.")
        if counted:
            last = getattr(self, "inducing_points_", np.empty(0))
            if self.warm_start and self.optimize_inducing_points and last.shape == (count, *X.shape[1:]):
                return last
            random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
            return _choose_points(job.quietly(), prior, X, count, random)
        dtype = np.float64 if is_numeric(X) else None
        points = check_array(
            self.inducing_points, dtype=dtype, ensure_2d=False, copy=True, input_name="inducing_points"
        )
        if points.shape[1:] != X.shape[1:]:
            raise ValueError(f"inducing_points has shape {points.shape}, but X's samples have {X.shape[1:]}.")
        return points

    def _fit(self, job: native.Job, *data: Any) -> None:
        kernel, X, y, scaling = self._read_examples(*data[:2])
        rows: Summed = Rows(job, X, y, noise_for(self.alpha, len(X)))
        if total := data[2]:
            scaling = scaling_of_all(total, scaling) if self.normalize_y else scaling
            rows = ScatteredRows(job, total, kernel, scaling, float(self.alpha))
        prior = make_prior(kernel, X)
        if self.optimize_inducing_points and not prior.knows_slopes:
            raise ValueError("optimize_inducing_points does not work with Weighted, or a kernel that runs in Python.")
        points = self._starting_points(job, prior, X)
        bound = Bound(job, prior, rows, points)
        free = points.ravel() if self.optimize_inducing_points else None
        moved, self.n_iter_ = self._optimise(job, kernel, bound, free, Descent(self.max_iter, starts_gently=True))
        points = moved.reshape(points.shape) if self.optimize_inducing_points else points
        at = Setting.of(job.quietly(), make_prior(kernel, X), None, points)
        (doubt, weights, value, misfit), factor = bound.summarise(at), at.factor
        if misfit > _TOLERABLE_MISFIT and self.optimizer:
            warn_of_shortfall(
                f"The squared errors are {misfit:.2g} times the noise that the model allows, so it is far too certain. "
                "Add a WhiteKernel or widen its bounds, or raise alpha."
            )
        self._store(
            kernel_=kernel,
            inducing_points_=points,
            alpha_=factor.solve(job, weights, forward=False).reshape(-1, *y.shape[1:]),
            log_marginal_likelihood_value_=value,
            jitter_=at.jitter,
            _factor=factor.values,
            _doubt=doubt.values,
            _y_train_mean=scaling.mean,
            _y_train_std=scaling.scale,
        )

    def _build_predictor(self) -> ProcessPredictor:
        return self._predictor_on(self.inducing_points_, self._triangle(len(self.inducing_points_), "_doubt"))

    def log_marginal_likelihood(
        self, theta: Data = None, eval_gradient: bool = False, *, X: Data = None, y: Data = None
    ) -> Any:
        """The fitted lower bound; or that of X and y at `theta`, and on request its gradient."""

        def bound() -> Bound:
            if X is None or y is None:
                raise ValueError("The sparse model keeps no rows, so pass X and y along with theta.")
            predictor, rows = self._read_new(X)
            targets = (
                self._read_targets(y, len(rows), self._y_train_std.size) - self._y_train_mean
            ) / self._y_train_std
            job, noise = native.Job(self.n_jobs), noise_for(self.alpha, len(rows))
            return Bound(job, predictor.prior, Rows(job, rows, targets, noise), self.inducing_points_)

        if theta is None and X is not None:
            self._current()
            theta = self.kernel_.theta
        return self._report_likelihood(bound, theta, eval_gradient)
