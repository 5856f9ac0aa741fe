"""Cholesky factors as plain lower-triangular arrays. The work is done in a packed copy of half the size."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._core import native
from fastml._engine import Reals
from fastml._parameters import RUN_RULES, check_parameters
from fastml._reals import real_array
from fastml._samples import all_finite, check_finite
from fastml.ops._out import check_out

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def _job(name: str, n_jobs: int | None) -> native.Job:
    if n_jobs is not None:
        check_parameters(name, RUN_RULES, {"n_jobs": n_jobs})
    return native.Job(n_jobs)


def _precision(first: NDArray[Any], second: NDArray[Any] | None = None) -> np.dtype[Any]:
    return _SINGLE if first.dtype.char == "f" and (second is None or second.dtype.char == "f") else _DOUBLE


def _square(name: str, values: ArrayLike) -> NDArray[Any]:
    matrix = real_array(values, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square matrix, but its shape is {matrix.shape}.")
    return matrix


def _packed(job: native.Job, name: str, matrix: NDArray[Any], dtype: np.dtype[Any], growth: int = 0) -> native.Triangle:
    if matrix.dtype != dtype or not matrix.flags.aligned:
        matrix = matrix.astype(dtype)
    try:
        return native.Triangle(len(matrix), dtype, None, growth).load(job, matrix)
    except ValueError:
        raise ValueError(f"{name} contains NaN or infinity.") from None


def _factor(job: native.Job, L: NDArray[Any], dtype: np.dtype[Any], growth: int = 0) -> native.Triangle:
    factor = _packed(job, "L", L, dtype, growth)
    if np.count_nonzero(factor.diagonal()) < len(L):
        raise np.linalg.LinAlgError("L has a zero on its diagonal, so it is not the factor of an invertible matrix.")
    return factor


def _check_result(values: Reals) -> None:
    if not all_finite(values):
        raise np.linalg.LinAlgError("The result overflowed: the matrix is too near to singular for this precision.")


def _check_definite(definite: int, size: int) -> None:
    if definite < size:
        raise np.linalg.LinAlgError(
            f"The matrix is not positive definite: its leading block of {definite + 1} rows is not. If rounding is the "
            "cause, add a little to the diagonal."
        )


def cholesky(a: ArrayLike, *, out: Reals | None = None, n_jobs: int | None = None) -> Reals:
    """Find the lower-triangular L with `L @ L.T == a`.

    Parameters
    ----------
    a : array-like of shape (n, n)
        Symmetric and positive definite. Only its lower triangle is read.
    out : ndarray, optional
        Where to write the result. It may be `a` itself, and an error leaves it unchanged.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Returns
    -------
    ndarray of shape (n, n)
        float32 if `a` is, and otherwise float64.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is not positive definite.

    Examples
    --------
    >>> cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    job, matrix = _job("cholesky", n_jobs), _square("a", a)
    dtype = _precision(matrix)
    check_out(out, matrix.shape, dtype)
    triangle = _packed(job, "a", matrix, dtype)
    _check_definite(triangle.factorise(job), len(matrix))
    return triangle.store(job, out)


def cho_solve(L: ArrayLike, b: ArrayLike, *, out: Reals | None = None, n_jobs: int | None = None) -> Reals:
    """Solve `L @ L.T @ x == b`, for a vector or for each column of a matrix.

    `out` may be `b` itself. See `cholesky` for the rest.

    Examples
    --------
    >>> cho_solve([[2, 0], [1, 3]], [6, 12])
    array([1., 1.])
    """
    job, matrix, sides = _job("cho_solve", n_jobs), _square("L", L), real_array(b, "b")
    if sides.ndim not in (1, 2) or len(sides) != len(matrix):
        raise ValueError(f"b must be a vector or a matrix of {len(matrix)} rows, but its shape is {sides.shape}.")
    dtype = _precision(matrix, sides)
    check_out(out, sides.shape, dtype)
    solution = sides.astype(dtype)
    check_finite(solution, "b")
    _factor(job, matrix, dtype).solve(job, solution if solution.ndim == 2 else solution[:, None])
    _check_result(solution)
    if out is None:
        return solution
    out[...] = solution
    return out


def cho_inverse(L: ArrayLike, *, out: Reals | None = None, n_jobs: int | None = None) -> Reals:
    """Find the whole inverse of `L @ L.T`.

    `out` may be `L` itself. See `cholesky` for the rest.

    Examples
    --------
    >>> cho_inverse([[1, 0], [1, 1]])
    array([[ 2., -1.],
           [-1.,  1.]])
    """
    job, matrix = _job("cho_inverse", n_jobs), _square("L", L)
    dtype = _precision(matrix)
    check_out(out, matrix.shape, dtype)
    inverse = _factor(job, matrix, dtype).invert(job)
    _check_result(inverse.diagonal())
    return inverse.store(job, out, mirrored=True)


def cholesky_append(L: ArrayLike, rows: ArrayLike, *, out: Reals | None = None, n_jobs: int | None = None) -> Reals:
    """Find the factor of a matrix that has grown, in O(n^2) for each new row.

    Parameters
    ----------
    L : array-like of shape (n, n)
        The factor of its first n rows and columns.
    rows : array-like of shape (k, n + k), or (n + 1,) for one
        Its new last rows.
    out : ndarray of shape (n + k, n + k), optional
        To grow in place, let both `L` and `out` be top-left corners of one larger array. `L` is then not rewritten.
    n_jobs : int, optional

    Examples
    --------
    >>> cholesky_append([[2]], [2, 10])
    array([[2., 0.],
           [1., 3.]])
    """
    job, matrix, added = _job("cholesky_append", n_jobs), _square("L", L), np.atleast_2d(real_array(rows, "rows"))
    size = len(matrix) + len(added)
    if added.shape != (len(added), size):
        raise ValueError(f"rows must have shape (k, {len(matrix)} + k), but its shape is {np.shape(rows)}.")
    dtype = _precision(matrix, added)
    check_out(out, (size, size), dtype)
    check_finite(added := np.tril(added.astype(dtype), len(matrix)), "rows")
    grown, definite = _factor(job, matrix, dtype, len(added)).extended(job, added)
    _check_definite(definite, size)
    if out is None or out[: len(matrix), : len(matrix)].__array_interface__ != matrix.__array_interface__:
        return grown.store(job, out)
    out[: len(matrix), len(matrix) :], out[len(matrix) :] = 0, added
    return out
