"""A matrix's leading singular values and directions, by whichever road its shape makes quickest."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.utils import check_random_state

from fastml._base import float_type
from fastml._blas import serial_blas, serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows, find_moments, graded_svd, group_moments, square_root
from fastml._types import Floats, Matrix, Seed

# Products of X with itself give a square to this many digits less than rounding does. Smaller ones take another road.
_LEAST_SHARE = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-4}
_SMALL_MATRIX = 1 << 20
_MANY_PRODUCTS = 1e7  # from which float32 rows are multiplied as they are
_SERIAL_ORDER = 1000  # of an eigenproblem that gains less from threads than their spinning costs
_EIGEN_COST = 5  # in multiply-adds of a product, for each cube of the order
_SPARSE_COST = 25  # of a stored value, in dense ones
_LEAST_INDEPENDENCE = 1e-5  # an eigenvalue of unit columns' Gram matrix
_APPROXIMATING = ("auto", "randomized")  # the only solvers that may

Product = Callable[[Floats], Floats]


class Request(NamedTuple):
    rank: int
    centres: bool
    solver: str
    iterations: int
    oversamples: int
    tol: float
    random_state: Seed


class Spectrum(NamedTuple):
    means: Floats
    squares: Floats  # of the singular values, falling; rounding may take the last below zero
    directions: Floats  # as rows
    total: float  # of all the squares


def leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Of a symmetric matrix, with the greatest first, and the vectors as columns."""
    size = len(matrix)
    if count < size / 5:
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    if count >= size / 5 or len(values) < count:  # LAPACK finds too few where many are equal
        values, vectors, failed = (lapack.ssyevd if matrix.dtype == np.float32 else lapack.dsyevd)(matrix, lower=True)
        if failed:
            raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _by_svd(root: Floats, count: int) -> tuple[Floats, Floats]:
    _, values, directions = graded_svd(np.vstack([root, np.zeros((root.shape[1] - len(root), root.shape[1]))]))
    return values[:count] ** 2, directions[:count]


def _by_features(job: native.Job, X: Matrix, request: Request) -> Spectrum:
    count, features = request.rank, X.shape[1]
    if X.dtype == np.float32 and isinstance(X, np.ndarray) and X.size * features > _MANY_PRODUCTS:
        with suppress(native.NotFiniteResultError):
            means, scatter, _ = find_moments(job, X, None, None, request.centres, in_floats=True)
            total = scatter.trace()
            with serial_blas_for(features, _SERIAL_ORDER):
                squares, vectors = leading_eigenpairs((scatter / (total or 1)).astype(np.float32), count)
            if squares[-1] > _LEAST_SHARE[X.dtype] * squares[0]:
                return Spectrum(means, squares * total, vectors.T, total)
    means, scatter, _ = find_moments(job, X, None, None, request.centres)
    with serial_blas_for(features, _SERIAL_ORDER):
        squares, vectors = leading_eigenpairs(scatter, count)
    if squares[-1] > _LEAST_SHARE[scatter.dtype] * squares[0]:
        return Spectrum(means, squares, vectors.T, sum(scatter.diagonal().tolist()))
    if request.solver == "full" or X.shape[0] * features < _SMALL_MATRIX:
        factor = centred_rows(X, means)
    else:  # about the true means, whose squares would hide the rest
        centre, spread, rows = (means, scatter, 0) if request.centres else find_moments(job, X, None)
        factor = np.vstack([rows**0.5 * centre, square_root(spread)[0]])
    root = np.asarray(np.linalg.qr(factor, "r"))
    return Spectrum(means, *_by_svd(root, count), scatter.trace())


def _centred(X: Any, means: Floats) -> Floats:
    if not isinstance(X, np.ndarray):
        return centred_rows(X, means)
    return X - means.astype(float_type(X)) if means.any() else X.astype(float_type(X), copy=False)


def _by_rows(centred: Floats, count: int) -> tuple[Floats, Floats]:
    if count < len(centred):
        squares, vectors = leading_eigenpairs(centred @ centred.T, count)
        if squares[-1] > _LEAST_SHARE[centred.dtype] * squares[0]:
            return squares, (vectors / np.sqrt(squares)).T @ centred
    _, values, directions = linalg.svd(centred, full_matrices=False, check_finite=False)
    return values[:count] ** 2, directions[:count]


def _by_lanczos(job: native.Job, X: Matrix, means: Floats, request: Request) -> tuple[Floats, Floats]:
    """For sparse rows, which are centred without being filled in."""
    features, objective = X.shape[1], native.Objective(X, np.ones(X.shape[0]), 1)

    def product(vector: Floats) -> Floats:
        gradient = objective.evaluate(job, np.append(vector, -means @ vector)[:, None])[1][:, 0]
        return gradient[:-1] - means * gradient[-1]  # type: ignore[no-any-return]

    start = check_random_state(request.random_state).uniform(-1, 1, features)
    with serial_blas():
        operator = LinearOperator((features, features), product, dtype=np.float64)
        squares, vectors = eigsh(operator, request.rank, which="LA", v0=start, tol=request.tol**2)
    return squares[::-1], vectors[:, ::-1].T


def _products(job: native.Job, X: Any, means: Floats) -> tuple[Product, Product]:
    """Of the centred matrix with some columns, and of its transpose."""
    if isinstance(X, np.ndarray):
        centred = _centred(X, means)
        return lambda columns: centred @ columns.astype(centred.dtype), lambda columns: (columns.T @ centred).T
    turned = X.T.tocsr()

    def turned_product(columns: Floats) -> Floats:
        return native.Scorer(np.ascontiguousarray(columns).T).score(job, turned)

    def centred_product(columns: Floats) -> Floats:
        return native.Scorer(np.ascontiguousarray(columns).T, -means @ columns).score(job, X)

    return centred_product, (
        lambda columns: turned_product(columns - columns.mean(axis=0))
    ) if means.any() else turned_product


def _orthonormal(columns: Floats) -> Floats:
    """From their Gram matrix where that loses few digits, which is several times quicker than QR."""
    exact = columns.astype(np.float64, copy=False)
    gram = exact.T @ exact
    scales = np.where(gram.diagonal() > 0, gram.diagonal(), 1) ** -0.5
    gram *= scales * scales[:, None]
    if np.linalg.eigvalsh(gram)[0] < _LEAST_INDEPENDENCE:
        return np.linalg.qr(columns)[0]
    return (exact @ (scales[:, None] * np.linalg.inv(np.linalg.cholesky(gram)).T)).astype(columns.dtype, copy=False)


def _by_random_subspace(job: native.Job, X: Matrix, means: Floats, request: Request) -> tuple[Floats, Floats]:
    """Halko, Martinsson and Tropp's method. Columns are made orthonormal on the shorter side."""
    (rows, features), (product, turned_product) = X.shape, _products(job, X, means)
    random = np.random.default_rng(check_random_state(request.random_state).randint(2**31))
    basis = random.random((features, min(rows, features, request.rank + request.oversamples))) - 0.5
    with nullcontext() if isinstance(X, np.ndarray) else serial_blas():
        for _ in range(request.iterations):
            places = product(basis)
            basis = turned_product(_orthonormal(places)) if rows < features else _orthonormal(turned_product(places))
        projected = turned_product(_orthonormal(product(basis)))
    return _by_rows(projected.T, request.rank)


def _is_cheaper_whole(X: Any, request: Request) -> bool:
    short, long = sorted(X.shape)
    is_dense = isinstance(X, np.ndarray)
    if request.rank >= 0.8 * short or (is_dense and request.solver not in _APPROXIMATING):
        return True
    stored = X.size if is_dense else _SPARSE_COST * X.nnz
    iterating = 4 * (request.iterations + 1) * (stored + 10 * long) * (request.rank + request.oversamples)
    return bool(short**2 * (long / 2 + _EIGEN_COST * short) < iterating)


def find_spectrum(job: native.Job, X: Matrix, request: Request) -> Spectrum:
    """Each direction's largest entry is positive."""
    is_whole = _is_cheaper_whole(X, request)
    if is_whole and X.shape[0] >= X.shape[1]:
        means, squares, directions, total = _by_features(job, X, request)
    else:
        (rows,), (means,), (variances,) = group_moments(job, X, None)
        means, total = means * request.centres, rows * (variances + means**2 * (not request.centres)).sum()
        if is_whole:
            squares, directions = _by_rows(_centred(X, means), request.rank)
        elif not total:
            squares, directions = np.zeros(request.rank), np.eye(request.rank, X.shape[1])
        else:
            road = _by_random_subspace if request.solver in _APPROXIMATING else _by_lanczos
            squares, directions = road(job, X, means, request)
    return Spectrum(means, squares, native.with_steady_signs(directions), total)
