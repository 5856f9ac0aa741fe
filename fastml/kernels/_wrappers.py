"""Kernels made from another kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.gaussian_process.kernels import Hyperparameter, Kernel
from sklearn.utils import check_array

from fastml._types import Data, Floats, Matrix


def _as_samples(X: Data, dtype: Any = "numeric") -> Matrix:
    samples: Matrix = check_array(X, accept_sparse="csr", dtype=dtype, ensure_min_samples=0)
    return samples


class _Wrapper(Kernel):
    """Its hyperparameters are those of the kernel inside."""

    kernel: Kernel

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        inner = {f"kernel__{name}": value for name, value in self.kernel.get_params().items()} if deep else {}
        return {**super().get_params(), **inner}  # type: ignore[no-untyped-call]

    @property
    def hyperparameters(self) -> list[Hyperparameter]:
        return [each._replace(name=f"kernel__{each.name}") for each in self.kernel.hyperparameters]

    @property
    def theta(self) -> Any:
        return self.kernel.theta

    @theta.setter
    def theta(self, theta: Floats) -> None:
        self.kernel.theta = theta

    @property
    def bounds(self) -> Any:
        return self.kernel.bounds

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.get_params(deep=False).values()))})"


class OnColumns(_Wrapper):
    """A kernel that sees only some of the columns.

    Parameters
    ----------
    kernel : Kernel
    columns : int, slice, or sequence of ints or booleans
        By position, as NumPy indexes them.

    Examples
    --------
    >>> from fastml.kernels import DotProduct
    >>> OnColumns(DotProduct(0), [1])([[5.0, 2.0]], [[7.0, 3.0]])
    array([[6.]])
    """

    def __init__(self, kernel: Kernel, columns: int | slice | Sequence[int]) -> None:
        self.kernel = kernel
        self.columns = columns

    def _select(self, X: Data) -> Matrix:
        matrix = _as_samples(X)
        try:
            columns = np.arange(matrix.shape[1])[
                self.columns if isinstance(self.columns, slice) else np.atleast_1d(self.columns)
            ]
        except IndexError as error:
            raise ValueError(
                f"OnColumns needs positions among X's {matrix.shape[1]} columns, but got {self.columns!r}."
            ) from error
        selected: Matrix = matrix[:, columns]
        return selected

    def __call__(self, X: Data, Y: Data = None, eval_gradient: bool = False) -> Any:
        return self.kernel(self._select(X), None if Y is None else self._select(Y), eval_gradient=eval_gradient)

    def diag(self, X: Data) -> Any:
        return self.kernel.diag(self._select(X))

    def is_stationary(self) -> Any:
        return self.kernel.is_stationary()


class Weighted(_Wrapper):
    """g(x) kernel(x, z) g(z).

    Parameters
    ----------
    kernel : Kernel
    g : callable
        Takes an array of samples, and returns one number for each.

    Examples
    --------
    >>> from fastml.kernels import RBF
    >>> Weighted(RBF(), lambda X: X[:, 0])([[3.0]])
    array([[9.]])
    """

    def __init__(self, kernel: Kernel, g: Callable[[Any], ArrayLike]) -> None:
        self.kernel = kernel
        self.g = g

    def _factors(self, X: Data) -> Floats:
        """g(X) as a column."""
        samples = _as_samples(X, np.float64)
        rows = samples.shape[0]
        factors = np.asarray(self.g(samples) if rows else [], dtype=np.float64)
        if factors.size != rows or not np.isfinite(factors).all():
            raise ValueError(
                f"Weighted's g must return one finite number for each sample. It was given {rows} samples."
            )
        return factors.reshape(rows, 1)

    def __call__(self, X: Data, Y: Data = None, eval_gradient: bool = False) -> Any:
        X, Y = _as_samples(X), None if Y is None else _as_samples(Y)
        factors = self._factors(X) * self._factors(X if Y is None else Y).T
        if not eval_gradient:
            return factors * self.kernel(X, Y)
        K, gradient = self.kernel(X, Y, eval_gradient=True)
        return factors * K, factors[:, :, None] * gradient

    def diag(self, X: Data) -> Any:
        return self._factors(X)[:, 0] ** 2 * self.kernel.diag(_as_samples(X))

    def is_stationary(self) -> bool:
        return False
