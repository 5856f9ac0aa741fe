"""A whole kernel matrix."""

from collections.abc import Callable
from typing import Any

from sklearn.utils import check_array

from fastml._core import native
from fastml._covariance import takes_any_samples
from fastml._memory import require_memory
from fastml._parameters import CALLABLE, RUN_RULES, check_parameters
from fastml._samples import check_finite, count_rows
from fastml._types import Data, Floats
from fastml.kernels._compile import compile_kernel


def gram(kernel: Callable[..., Any], X: Data, Y: Data = None, *, n_jobs: int | None = None) -> Floats:
    """Compute a kernel's value for each row of X and each row of Y.

    Parameters
    ----------
    kernel : Kernel or callable
    X : array-like or sparse matrix of shape (n_samples_X, n_features)
    Y : array-like or sparse matrix of shape (n_samples_Y, n_features), optional
        By default X itself. Only then does a `WhiteKernel` add to the diagonal.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y), in float64

    Examples
    --------
    >>> from fastml.kernels import RBF, WhiteKernel
    >>> gram(2 * RBF() + WhiteKernel(0.1), [[0.0], [1.0]]).round(3)
    array([[2.1  , 1.213],
           [1.213, 2.1  ]])
    """
    check_parameters("gram", {"kernel": CALLABLE, **RUN_RULES}, {"kernel": kernel, "n_jobs": n_jobs})
    X, Y = (
        each if each is None or takes_any_samples(kernel, each) else check_array(each, accept_sparse="csr")
        for each in (X, Y)
    )
    require_memory(
        8 * count_rows(X) * count_rows(X if Y is None else Y), "The kernel matrix", "Compute it in blocks of rows."
    )
    covariance = compile_kernel(kernel)
    right = None if Y is None else covariance.samples(Y)
    K = native.gram(native.Job(n_jobs), covariance.kernel, covariance.samples(X, Y), right)
    try:
        check_finite(K)
    except ValueError:
        raise ValueError("The kernel's values are not finite. Scale the features, and check its exponents.") from None
    return K
