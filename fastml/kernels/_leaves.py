"""Kernels that scikit-learn has only as functions, or not at all."""

from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.gaussian_process.kernels import Hyperparameter, Kernel, NormalizedKernelMixin, StationaryKernelMixin
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from fastml._core import native
from fastml._covariance import Covariance, Term, named_term
from fastml._parameters import FINITE, NON_NEGATIVE, POSITIVE, check_parameters
from fastml._samples import count_rows, densified
from fastml._types import Data, Floats, Matrix

Bounds = tuple[float, float] | str

_RULES = {
    "gamma": NON_NEGATIVE,
    "degree": NON_NEGATIVE,
    "coef0": FINITE,
    "length_scale": POSITIVE,
    "periodicity": POSITIVE,
}


class _Leaf(Kernel):
    """A kernel that is one term of the core's evaluator, with the gradients that a Gaussian process needs."""

    def _term(self) -> Term:
        raise NotImplementedError

    def _log_gradient(self, hyperparameter: str, X: Matrix, K: Floats) -> Floats:
        raise NotImplementedError

    def _embed(self, X: Matrix) -> Matrix:
        """The features that the term reads."""
        return X

    def _checked_term(self) -> Term:
        check_parameters(type(self).__name__, _RULES, vars(self))
        return self._term()

    def __call__(self, X: Data, Y: Data = None, eval_gradient: bool = False) -> Any:
        """The kernel matrix, and on request its gradient in the logarithms of the free hyperparameters."""
        if eval_gradient and Y is not None:
            raise ValueError("The gradient can only be evaluated when Y is None.")
        X = check_array(X, accept_sparse="csr")
        right = None if Y is None else native.Samples((self._embed(check_array(Y, accept_sparse="csr")),))
        K = native.gram(
            native.Job(), Covariance((self._checked_term(),)).kernel, native.Samples((self._embed(X),)), right
        )
        if not eval_gradient:
            return K
        gradients = [self._log_gradient(each.name, X, K) for each in self.hyperparameters if not each.fixed]
        return K, np.dstack(gradients) if gradients else np.empty((*K.shape, 0))

    def __repr__(self) -> str:
        shown = (f"{name}={value:.3g}" for name, value in vars(self).items() if not name.endswith("_bounds"))
        return f"{type(self).__name__}({', '.join(shown)})"


class _UnitDiagonal(StationaryKernelMixin, NormalizedKernelMixin):
    def diag(self, X: Data) -> Any:
        return np.ones(count_rows(X))


class _GammaLeaf(_Leaf):
    gamma: float
    gamma_bounds: Bounds

    @property
    def hyperparameter_gamma(self) -> Hyperparameter:
        return Hyperparameter("gamma", "numeric", self.gamma_bounds)


class _ProductLeaf(_GammaLeaf):
    """A function of gamma <x, z>."""

    def is_stationary(self) -> bool:
        return False

    def _scaled_products(self, X: Matrix) -> Any:
        X = X.astype(np.float64)
        return self.gamma * safe_sparse_dot(X, X.T, dense_output=True)

    def _scaled_norms(self, X: Data) -> Any:
        return self.gamma * row_norms(check_array(X, accept_sparse="csr", dtype=np.float64), squared=True)


class Polynomial(_ProductLeaf):
    """k(x, z) = (gamma <x, z> + coef0) ** degree.

    Parameters
    ----------
    degree, gamma, coef0 : float, default=3, 1.0 and 1.0
    gamma_bounds : pair of floats or "fixed", default=(1e-5, 1e5)
        Where a Gaussian process may move `gamma`.

    Examples
    --------
    >>> Polynomial(degree=2)([[1.0, 2.0]], [[3.0, 0.0]])
    array([[16.]])
    """

    def __init__(
        self, degree: float = 3, gamma: float = 1.0, coef0: float = 1.0, gamma_bounds: Bounds = (1e-5, 1e5)
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.gamma_bounds = gamma_bounds

    def diag(self, X: Data) -> Any:
        return (self._scaled_norms(X) + self.coef0) ** self.degree

    def _term(self) -> Term:
        return named_term("poly", self.gamma, self.degree, self.coef0)

    def _log_gradient(self, hyperparameter: str, X: Matrix, K: Floats) -> Any:
        products = self._scaled_products(X)
        return self.degree * products * (products + self.coef0) ** (self.degree - 1)


class Sigmoid(_ProductLeaf):
    """k(x, z) = tanh(gamma <x, z> + coef0). It is not always positive definite.

    Parameters
    ----------
    gamma, coef0 : float, default=1.0 and 0.0
    gamma_bounds : pair of floats or "fixed", default=(1e-5, 1e5)
        Where a Gaussian process may move `gamma`.

    Examples
    --------
    >>> Sigmoid()([[0.5]], [[1.0]]).round(3)
    array([[0.462]])
    """

    def __init__(self, gamma: float = 1.0, coef0: float = 0.0, gamma_bounds: Bounds = (1e-5, 1e5)) -> None:
        self.gamma = gamma
        self.coef0 = coef0
        self.gamma_bounds = gamma_bounds

    def diag(self, X: Data) -> Any:
        return np.tanh(self._scaled_norms(X) + self.coef0)

    def _term(self) -> Term:
        return named_term("sigmoid", self.gamma, coef0=self.coef0)

    def _log_gradient(self, hyperparameter: str, X: Matrix, K: Floats) -> Any:
        return (1 - K**2) * self._scaled_products(X)


class Laplacian(_UnitDiagonal, _GammaLeaf):
    """k(x, z) = exp(-gamma sum |x - z|). For the Euclidean distance, use `Matern(nu=0.5)`.

    Parameters
    ----------
    gamma : float, default=1.0
    gamma_bounds : pair of floats or "fixed", default=(1e-5, 1e5)
        Where a Gaussian process may move `gamma`.

    Examples
    --------
    >>> Laplacian(0.5)([[0.0, 0.0]], [[1.0, -1.0]]).round(3)
    array([[0.368]])
    """

    def __init__(self, gamma: float = 1.0, gamma_bounds: Bounds = (1e-5, 1e5)) -> None:
        self.gamma = gamma
        self.gamma_bounds = gamma_bounds

    def _term(self) -> Term:
        return named_term("laplacian", self.gamma)

    def _log_gradient(self, hyperparameter: str, X: Matrix, K: Floats) -> Any:
        return xlogy(K, K)


class Periodic(_UnitDiagonal, _Leaf):
    """k(x, z) = exp(-2 sum sin(pi (x - z) / periodicity)^2 / length_scale^2), summed over the features.

    On one feature it is `ExpSineSquared`. Unlike that kernel, it stays positive definite on several.

    Parameters
    ----------
    length_scale, periodicity : float, default=1.0
    length_scale_bounds, periodicity_bounds : pair of floats or "fixed", default=(1e-5, 1e5)
        Where a Gaussian process may move them.

    Examples
    --------
    >>> Periodic(periodicity=7)([[1.0]], [[15.0], [4.5]]).round(3)
    array([[1.   , 0.135]])
    """

    def __init__(
        self,
        length_scale: float = 1.0,
        periodicity: float = 1.0,
        length_scale_bounds: Bounds = (1e-5, 1e5),
        periodicity_bounds: Bounds = (1e-5, 1e5),
    ) -> None:
        self.length_scale = length_scale
        self.periodicity = periodicity
        self.length_scale_bounds = length_scale_bounds
        self.periodicity_bounds = periodicity_bounds

    @property
    def hyperparameter_length_scale(self) -> Hyperparameter:
        return Hyperparameter("length_scale", "numeric", self.length_scale_bounds)

    @property
    def hyperparameter_periodicity(self) -> Hyperparameter:
        return Hyperparameter("periodicity", "numeric", self.periodicity_bounds)

    def _embed(self, X: Matrix) -> Floats:
        """Wraps each feature round a circle, where the kernel is an RBF."""
        angles = _dense(X) % self.periodicity * (2 * np.pi / self.periodicity)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def _term(self) -> Term:
        return named_term("rbf", 0.5 / self.length_scale**2)

    def _log_gradient(self, hyperparameter: str, X: Matrix, K: Floats) -> Any:
        if hyperparameter == "length_scale":
            return -2 * xlogy(K, K)
        angles = (np.subtract.outer(column, column) * (2 * np.pi / self.periodicity) for column in _dense(X).T)
        return K * sum(angle * np.sin(angle) for angle in angles) / self.length_scale**2


def _dense(X: Any) -> Floats:
    return np.asarray(densified(X), dtype=np.float64)
