"""The tile product that every model stands on, as a whole matrix product."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._core import native
from fastml._parameters import RUN_RULES, check_parameters
from fastml._reals import real_array


def matmul(a: ArrayLike, b: ArrayLike, *, n_jobs: int | None = None) -> NDArray[np.floating[Any]]:
    """Multiply two matrices, with the same bits at any number of threads.

    Parameters
    ----------
    a, b : array-like of shapes (m, k) and (k, n)
        In any memory order.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Returns
    -------
    ndarray of shape (m, n)
        float32 if both operands are, and otherwise float64.

    Examples
    --------
    >>> matmul([[1, 2]], [[3], [4]])
    array([[11.]])
    """
    try:
        return native.matmul(a, b, n_jobs)
    except (TypeError, ValueError, OverflowError):  # checking first would slow a small product
        check_parameters("matmul", RUN_RULES, {"n_jobs": n_jobs})
        a, b = real_array(a, "a"), real_array(b, "b")
    return native.matmul(a, b, n_jobs)
