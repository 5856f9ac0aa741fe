"""What every Gaussian process does: read its samples, choose its hyperparameters, and hold a factor."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import CompoundKernel, Kernel
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from fastml._base import Estimator, check_features, warn_of_shortfall
from fastml._core import native
from fastml._parameters import BOOLEAN, CALLABLE, COUNT, NONE, RANDOM_STATE, RUN_RULES, Rule, one_of
from fastml._samples import is_numeric
from fastml._types import Data, Floats, Seed
from fastml.frozen._kernels import describe_kernel
from fastml.frozen._process import FrozenProcess
from fastml.gaussian_process._optimise import Descent, Likelihood, Search, guarded
from fastml.gaussian_process._predictor import ProcessPredictor, as_doubles
from fastml.kernels import compile_differentiable

RULES = RUN_RULES | {
    "kernel": NONE
    | Rule("a kernel object", lambda kernel: isinstance(kernel, Kernel) and not isinstance(kernel, CompoundKernel)),
    "optimizer": NONE | one_of("fmin_l_bfgs_b") | CALLABLE,
    "n_restarts_optimizer": COUNT,
    "copy_X_train": BOOLEAN,
    "warm_start": BOOLEAN,
    "random_state": RANDOM_STATE,
}

SHARED_DOCS = {
    "search": """
        optimizer : "fmin_l_bfgs_b", callable or None, default="fmin_l_bfgs_b"
            Maximises the likelihood. None keeps the kernel's hyperparameters. A callable is called as
            `optimizer(loss, theta, bounds=bounds)` and returns the best theta and its loss; `loss(theta)` returns the
            loss and its gradient, and `loss(theta, eval_gradient=False)` the loss alone.
        n_restarts_optimizer : int, default=0
            More searches, from points drawn evenly within the logarithms of the bounds.
        random_state : int or RandomState, optional
        """,
    "run": """
        verbose : bool, default=False
            Show a progress bar.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores.
        max_time : float, optional
            Seconds after which the search ends at its best hyperparameters so far, with a warning. It finishes the
            evaluation in hand, and the fit then takes one more.
        """,
}


def read_samples(estimator: BaseEstimator, vectors: bool, X: Data, reset: bool = False) -> Data:
    """An array of rows; or if the kernel does not need `vectors`, of whatever objects it compares."""
    if hasattr(X, "tocsr"):
        raise TypeError("Sparse data was passed for X, but a Gaussian process needs dense data. Use X.toarray().")
    if vectors:
        return check_features(estimator, X, reset=reset)
    return validate_data(estimator, X, reset=reset, ensure_2d=False, dtype=None)


def _warn_at_bounds(kernel: Kernel, theta: Floats, bounds: Floats) -> None:
    reached = np.argwhere(np.isclose(theta[:, None], bounds))
    free = [each for each in kernel.hyperparameters if not each.fixed] if len(reached) else []
    names = [(each.name, dimension) for each in free for dimension in range(each.n_elements)]
    for place, side in reached:
        name, dimension = names[place]
        warn_of_shortfall(
            f"The optimal value found for dimension {dimension} of parameter {name} is at or near its "
            f"{('lower', 'upper')[side]} bound, {np.exp(bounds[place, side]):.3g}. A wider one may fit better."
        )


class Process(Estimator[ProcessPredictor]):
    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _model_attributes: ClassVar[frozenset[str]] = frozenset({"kernel_", "_factor"})

    kernel: Kernel | None
    optimizer: str | Callable[..., Any] | None
    n_restarts_optimizer: int
    warm_start: bool
    random_state: Seed

    kernel_: Kernel
    log_marginal_likelihood_value_: float
    _factor: Floats  # a triangle's values

    def _optimise(
        self,
        job: native.Job,
        kernel: Kernel,
        likelihood: Likelihood,
        free: Floats | None = None,
        descent: Descent | None = None,
    ) -> tuple[Floats, int]:
        """Set the kernel's hyperparameters. Return the `free` values that follow them in theta, and the iterations."""
        free = np.empty(0) if free is None else free
        if self.optimizer is None:
            return free, 0
        with np.errstate(divide="ignore"):
            theta, bounds = kernel.theta, kernel.bounds.reshape(-1, 2)
        if not len(theta) + len(free):
            return free, 0
        starts = [theta]
        if self.n_restarts_optimizer:
            if not np.isfinite(bounds).all():
                raise ValueError("n_restarts_optimizer requires that all bounds are finite, and above zero.")
            random = check_random_state(self.random_state)
            starts += [random.uniform(*bounds.T) for _ in range(self.n_restarts_optimizer)]
        search = Search(
            job, likelihood, np.vstack([bounds, np.tile([-np.inf, np.inf], (len(free), 1))]), descent or Descent()
        )
        best = search.run(self.optimizer, [np.concatenate([start, free]) for start in starts])
        kernel.theta = best.theta[: len(theta)]
        _warn_at_bounds(kernel, best.theta[: len(theta)], bounds)
        return best.theta[len(theta) :], best.iterations

    def _read_new(self, X: Data) -> tuple[ProcessPredictor, Data]:
        predictor = self._current()
        return predictor, read_samples(self, predictor.kernel.takes_vectors, X)

    def _current(self) -> ProcessPredictor:
        """The predictor, after any edit of `kernel_`."""
        if "_factor" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        if not self._predictor.kernel.is_current():
            self._store()
        return self._predictor

    def _freeze(self) -> FrozenProcess:
        predictor = self._current()
        anchors = predictor.anchors
        covariance = compile_differentiable(self.kernel_, anchors.shape[1]) if is_numeric(anchors) else None
        terms, picks = describe_kernel(self.kernel_, covariance)
        problem = {
            "terms": terms,
            "anchors": anchors,
            "weights": predictor.weights,
            "factor": predictor.factor.values,
            "scales": predictor.scales,
            "doubt": predictor.doubt and predictor.doubt.values,
        }
        means, scales = map(np.ravel, predictor.scaling)
        return FrozenProcess(getattr(self, "classes_", None), [problem], picks, means, scales)

    def _report_likelihood(self, likelihood: Callable[[], Likelihood], theta: Data, gradient: bool) -> Any:
        """As NumPy's float64, because arithmetic with a float32 would round a Python float to that."""
        self._current()
        if theta is None:
            if gradient:
                raise ValueError("The gradient can only be evaluated for a given theta. Pass kernel_.theta.")
            return np.float64(self.log_marginal_likelihood_value_)
        theta = np.asarray(theta, dtype=np.float64)
        if theta.shape != (count := self._current().prior.n_dims,):
            raise ValueError(f"theta must hold the kernel's {count} free hyperparameters, but has shape {theta.shape}.")
        value, slope = guarded(likelihood(), theta, gradient)
        return (np.float64(value), slope) if gradient else np.float64(value)

    def _triangle(self, size: int, name: str = "_factor") -> native.Triangle:
        return native.Triangle(size, values=as_doubles(getattr(self, name)))

    def _own_copy(self, name: str, value: Any) -> Any:
        return clone(value) if name == "kernel_" else super()._own_copy(name, value)


class ExactProcess(Process):
    """One that keeps its training samples, and a factor of their size."""

    X_train_: Data

    @property
    def L_(self) -> Floats:
        """The lower Cholesky factor. The model holds it packed, and unpacks it when this is first read."""
        return self._current().lower

    @L_.setter
    def L_(self, lower: Data) -> None:
        self._store(_factor=native.Triangle(len(lower)).load(native.Job(), as_doubles(lower)).values)

    def _likelihood(self, job: native.Job, predictor: ProcessPredictor) -> Likelihood:
        raise NotImplementedError

    def log_marginal_likelihood(
        self, theta: Data = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """The log marginal likelihood of the training data, and on request its gradient, at `theta`.

        `theta` holds the logarithms of the kernel's free hyperparameters; by default, the fitted ones. The likelihood
        is -inf where the kernel is indefinite. With `clone_kernel=False`, `kernel_` is left at `theta`.
        """
        found = self._report_likelihood(
            lambda: self._likelihood(native.Job(self.n_jobs), self._current()), theta, eval_gradient
        )
        if theta is not None and not clone_kernel:
            self.kernel_.theta = np.asarray(theta)
        return found
