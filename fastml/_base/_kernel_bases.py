"""What the models that are sums of kernels on stored rows share, where no support vector machine fits them."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from fastml._base._input import check_features
from fastml._core import native
from fastml._covariance import KERNEL_RULES, Covariance, named_term, resolve_gamma
from fastml._memory import require_memory
from fastml._parameters import CALLABLE, RUN_RULES, Rule, one_of
from fastml._predictors import Expansion, KernelPredictor, Prediction, Voting
from fastml._samples import all_finite, check_finite
from fastml._types import Data, Floats, Matrix

KERNEL_DOCS = """
    kernel : {"rbf", "laplacian", "poly", "sigmoid", "linear"}, Kernel or callable
    gamma, degree, coef0
        Of a named kernel, as `fastml.svm.SVC` has them.
    """

# Rows of float32 are compared in single precision only if that adds less than this to an output.
_LARGEST_ROUNDING = 1e-6


class KernelBases:
    """For an estimator. Its outputs are the kernel between a row and each of `X_fit_`, times `dual_coef_`."""

    _kernel_rules: ClassVar[Mapping[str, Rule]] = {
        **RUN_RULES,
        **KERNEL_RULES,
        "kernel": one_of("linear", "poly", "rbf", "laplacian", "sigmoid") | CALLABLE,
    }

    kernel: str | Callable[..., Any]
    gamma: Any
    degree: int
    coef0: float
    n_jobs: int | None

    X_fit_: Any
    # The kernel and its gamma, degree and coef0 as they were fitted, which a later set_params must not change.
    _fitted_kernel: tuple[Any, float, int, float]

    def _fix_kernel(self, job: native.Job, X: Matrix, weights: Floats, gamma: Any = None) -> None:
        check_finite(X)
        rows = weights.nonzero()[0]
        gamma = resolve_gamma(self.kernel, self.gamma if gamma is None else gamma, X, rows, weights[rows], job)
        kernel = copy.deepcopy(self.kernel) if hasattr(self.kernel, "get_params") else self.kernel
        self._fitted_kernel = kernel, gamma, self.degree, self.coef0

    def _covariance(self) -> Covariance:
        kernel, *settings = self._fitted_kernel
        if isinstance(kernel, str):
            return Covariance((named_term(kernel, *settings),))
        from fastml.kernels import compile_kernel  # slow to import, and named kernels do without

        return compile_kernel(kernel)

    def _gram(self, job: native.Job, X: Matrix, Y: Matrix | None = None, copies: float = 1) -> Floats:
        """`copies` says how many such matrices the caller will hold."""
        size = 8 * copies * X.shape[0] * (X if Y is None else Y).shape[0]
        require_memory(size, f"{type(self).__name__}'s kernel matrix", "Fit it on fewer rows.")
        covariance = self._covariance()
        K = native.gram(job, covariance.kernel, covariance.samples(X, Y), None if Y is None else covariance.samples(Y))
        if not all_finite(K):
            raise ValueError("The kernel's values are not finite. Scale the features, and check its exponents.")
        return K

    def _expansion(self, coefficients: Floats, intercepts: Floats) -> KernelPredictor:
        """`coefficients` has a row for each of `X_fit_`."""
        count = self.X_fit_.shape[0]
        if coefficients.ndim != 2 or len(coefficients) != count:
            raise ValueError(f"The model is damaged: it has {count} rows, and weights of shape {coefficients.shape}.")
        lines = np.ascontiguousarray(coefficients.T, np.float64)
        expansion = Expansion(self.X_fit_, np.arange(count), lines, np.array([0, count]))
        return KernelPredictor(self._covariance(), expansion, intercepts, Voting(), _LARGEST_ROUNDING)

    def _kernel_outputs(self, predictor: KernelPredictor, X: Data) -> Floats:
        X = check_features(self, X)  # type: ignore[arg-type]
        return predictor.predict(X, Prediction.OUTPUTS, self.n_jobs).reshape(X.shape[0], -1)
