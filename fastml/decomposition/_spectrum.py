"""A matrix's leading singular values and directions, by whichever road its shape makes quickest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.utils import check_random_state
from sklearn.utils.extmath import randomized_svd

from fastml._blas import serial_blas, serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows, find_moments, graded_svd, group_moments, square_root, with_steady_signs
from fastml._samples import runs_of
from fastml._types import Floats, Matrix, Seed

# Products of X with itself give a square to this many digits less than rounding does. Smaller ones take another road.
_LEAST_SHARE = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-4}
_SMALL_MATRIX = 1 << 20
_MANY_FEATURES = 128  # from which float32 rows are multiplied as they are
_EIGEN_COST = 5  # in multiply-adds of a product, for each cube of the order
_SPARSE_COST = 25  # of a stored value, in dense ones
_BLOCK_VALUES = 1 << 20


class Request(NamedTuple):
    count: int
    centres: bool
    solver: str
    iterations: int
    oversamples: int
    tol: float
    random_state: Seed


class Spectrum(NamedTuple):
    means: Floats
    squares: Floats  # of the singular values, falling
    directions: Floats  # as rows
    total: float  # of all the squares


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Of a symmetric matrix, with the greatest first, and the vectors as columns."""
    size = len(matrix)
    if count < size / 5:
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    if count >= size / 5 or len(values) < count:  # LAPACK finds too few where many are equal
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _by_svd(root: Floats, count: int) -> tuple[Floats, Floats]:
    _, values, directions = graded_svd(np.vstack([root, np.zeros((root.shape[1] - len(root), root.shape[1]))]))
    return values[:count] ** 2, directions[:count]


def _single_scatter(job: native.Job, X: Any, centres: bool) -> tuple[Floats, Floats]:
    origin = X[:: 1 + len(X) // 256].mean(axis=0) * centres
    sums, scatter = np.zeros(X.shape[1]), np.zeros((X.shape[1],) * 2, np.float32)
    for rows in runs_of(len(X), max(4096, _BLOCK_VALUES / X.shape[1])):
        block = X[rows] - origin
        sums += np.ones(len(block), np.float32) @ block * centres
        scatter += block.T @ block
    return origin + sums / len(X), scatter - (np.outer(sums, sums) / len(X)).astype(np.float32)


def _by_features(job: native.Job, X: Matrix, request: Request) -> Spectrum:
    count, features = request.count, X.shape[1]
    if X.dtype == np.float32 and isinstance(X, np.ndarray) and features >= _MANY_FEATURES:
        with np.errstate(all="ignore"):
            means, scatter = _single_scatter(job, X, request.centres)
        if np.isfinite(total := float(scatter.trace())):
            squares, vectors = leading_eigenpairs(scatter, count)
            if squares[-1] > _LEAST_SHARE[X.dtype] * squares[0]:
                return Spectrum(means, squares, vectors.T, total)
    means, scatter, _ = find_moments(job, X, None, None, request.centres)
    with serial_blas_for(features, 400):
        squares, vectors = leading_eigenpairs(scatter, count)
    if squares[-1] > _LEAST_SHARE[scatter.dtype] * squares[0]:
        return Spectrum(means, squares, vectors.T, scatter.trace())
    is_exact = request.solver == "full" or X.shape[0] * features < _SMALL_MATRIX
    root = np.linalg.qr(centred_rows(X, means), "r") if is_exact else square_root(scatter)[0]
    return Spectrum(means, *_by_svd(root, count), scatter.trace())


def _by_rows(centred: Floats, count: int) -> tuple[Floats, Floats]:
    if count < len(centred):
        squares, vectors = leading_eigenpairs(centred @ centred.T, count)
        if squares[-1] > _LEAST_SHARE[centred.dtype] * squares[0]:
            return squares, (vectors / np.sqrt(squares)).T @ centred
    _, values, directions = linalg.svd(centred, full_matrices=False, check_finite=False)
    return values[:count] ** 2, directions[:count]


def _scatter_product(job: native.Job, X: Matrix, means: Floats, width: int) -> Callable[[Floats], Floats]:
    """Multiplies so many columns by the scatter of sparse rows."""
    objective, parameters = native.Objective(X, np.ones(X.shape[0]), width), np.empty((X.shape[1] + 1, width))

    def product(vectors: Floats) -> Floats:
        parameters[:-1] = vectors.reshape(-1, width)
        parameters[-1] = -means @ parameters[:-1]
        gradient = objective.evaluate(job, parameters)[1]
        return (gradient[:-1] - np.outer(means, gradient[-1]) if means.any() else gradient[:-1]).reshape(vectors.shape)

    return product


def _iterate_on_sparse(job: native.Job, X: Matrix, means: Floats, request: Request) -> tuple[Floats, Floats]:
    features, random = X.shape[1], check_random_state(request.random_state)
    if request.solver == "randomized":
        width = min(features, request.count + request.oversamples)
        product, basis = _scatter_product(job, X, means, width), random.standard_normal((features, width))
        for _ in range(request.iterations):
            basis = linalg.lu(product(basis), permute_l=True, check_finite=False)[0]
        basis = linalg.qr(product(basis), mode="economic", check_finite=False)[0]
        projected = native.Scorer(np.ascontiguousarray(basis).T, -means @ basis).score(job, X)
        squares, turn = leading_eigenpairs(projected.T @ projected, request.count)
        return squares, (basis @ turn).T
    operator = LinearOperator((features, features), _scatter_product(job, X, means, 1), dtype=np.float64)
    with serial_blas():
        squares, vectors = eigsh(
            operator, request.count, which="LA", v0=random.uniform(-1, 1, features), tol=request.tol**2
        )
    return squares[::-1], vectors[:, ::-1].T


def _is_cheaper_whole(X: Any, request: Request) -> bool:
    short, long = sorted(X.shape)
    is_dense = isinstance(X, np.ndarray)
    if request.count >= 0.8 * short or (is_dense and request.solver not in ("auto", "randomized")):
        return True
    stored = X.size if is_dense else _SPARSE_COST * X.nnz
    iterating = 4 * (request.iterations + 1) * (stored + 10 * long) * (request.count + request.oversamples)
    return bool(short**2 * (long / 2 + _EIGEN_COST * short) < iterating)


def find_spectrum(job: native.Job, X: Matrix, request: Request) -> Spectrum:
    """Each direction's largest entry is positive."""
    is_whole = _is_cheaper_whole(X, request)
    if is_whole and X.shape[0] >= X.shape[1]:
        means, squares, directions, total = _by_features(job, X, request)
    else:
        (rows,), (means,), (variances,) = group_moments(job, X, None)
        means, total = means * request.centres, rows * (variances + means**2 * (not request.centres)).sum()
        if not (is_whole or isinstance(X, np.ndarray)):
            squares, directions = (
                _iterate_on_sparse(job, X, means, request)
                if total
                else (np.zeros(request.count), np.eye(request.count, X.shape[1]))
            )
        elif is_whole:
            squares, directions = _by_rows(
                centred_rows(X, means.astype(np.float32) if X.dtype == np.float32 else means), request.count
            )
        else:
            centred = X - means.astype(np.float32 if X.dtype == np.float32 else np.float64) if request.centres else X
            settings = {
                "n_oversamples": request.oversamples,
                "n_iter": request.iterations,
                "random_state": request.random_state,
            }
            _, values, directions = randomized_svd(centred, request.count, flip_sign=False, **settings)
            squares = values**2
    return Spectrum(means, np.maximum(squares, 0).astype(np.float64), with_steady_signs(directions.T).T, total)
