"""Least squares at the speed of the normal equations, and as accurately as by QR.

The scatter matrix settles the directions in which the scaled columns vary well. Any others are worked out from the rows
themselves, where rounding has not been squared.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack

from fastml._blas import serial_blas_for
from fastml._core import native
from fastml._moments import centred_rows
from fastml._samples import runs_of
from fastml._types import Floats, Matrix
from fastml.linear_model._problem import Fit, Problem

_EPSILON = float(np.finfo(np.float64).eps)
# The normal equations lose digits in proportion to a column's variance inflation. Up to the first they need no help,
# and up to the second one correction from the residuals is enough.
_HARMLESS_INFLATION, _CORRECTABLE_INFLATION = 1e3, 1e6
_LEAST_DEPENDENCE = 1e-9  # of one column on another that is more than rounding, on their own scales
_BLOCK_VALUES = 1 << 17
_FEW_ROWS = 32  # whose SVD does not repay limiting the threads


class Solution(NamedTuple):
    """The whitener T has a column for each unit of rank, and T T' is the pseudo-inverse of X's scatter."""

    fit: Fit
    whitener: Floats
    weight: float
    residual_squares: Floats

    def leverage(self, job: native.Job, X: Matrix, fits_intercept: bool) -> Floats:
        """The variance of each row's prediction, where that of the noise at weight 1 is 1."""
        return leverage(job, X, self.whitener, self.fit.x_means) + fits_intercept / self.weight


def leverage(job: native.Job, X: Matrix, whitener: Floats, means: Floats) -> Floats:
    squares = np.zeros(X.shape[0])
    if whitener.size:
        scorer = native.Scorer(whitener.T, None, means)
        for rows in runs_of(len(squares), _BLOCK_VALUES / whitener.shape[1], 256):
            whitened = scorer.score(job, X[rows])
            squares[rows] = np.einsum("ij,ij->i", whitened, whitened)
    return squares


def _split_directions(scatter: Floats, varies: NDArray[np.bool_]) -> tuple[Floats, Floats | None, float]:
    """A whitener of the strong directions, any weak ones, and the greatest inflation."""
    factor, failed = lapack.dpotrf(scatter)
    if not failed and all(varies.tolist()):
        whitener = lapack.dtrtri(factor, overwrite_c=True)[0]
        if (inflation := max((np.vecdot(whitener, whitener) * scatter.diagonal()).tolist())) < _CORRECTABLE_INFLATION:
            return whitener, None, inflation
    scales = scatter.diagonal()[varies, None] ** -0.5
    values, vectors = np.linalg.eigh(scatter[np.ix_(varies, varies)] * scales * scales.T)
    directions, strong = np.zeros((len(scatter), len(values))), values * _CORRECTABLE_INFLATION > 1
    directions[varies] = vectors * scales
    return directions[:, strong] / np.sqrt(values[strong]), directions[:, ~strong], np.inf


def residuals_of(problem: Problem, fit: Fit) -> tuple[Floats, Floats]:
    """The errors times the roots of their weights, and the gradient of half their squares.

    Columns beyond the targets aim at zero.
    """
    weights, outputs = problem.all_weights(), fit.coefficients.shape[1]
    is_dense = isinstance(problem.X, np.ndarray)
    intercepts = np.zeros(outputs) if is_dense else -fit.x_means @ fit.coefficients
    objective = native.Objective(
        problem.X, weights, outputs, fit.x_means if is_dense else None, None, problem.Y - fit.y_means
    )
    errors = np.empty((len(weights), outputs))
    _, gradient = objective.evaluate(
        problem.job, np.ascontiguousarray(np.vstack([fit.coefficients, intercepts])), errors
    )
    if problem.weights is not None:
        errors /= np.sqrt(np.where(weights > 0, weights, 1))[:, None]
    return errors, gradient[:-1] - (0 if is_dense else np.outer(fit.x_means, gradient[-1]))


def _shortener(null: Floats, noise: Floats) -> Callable[[Floats], Floats]:
    """Takes the null directions out. Each is first made one column's dependence on some others, and on no more."""
    scaled = null * noise[:, None]
    pivots = linalg.qr(scaled.T, mode="r", pivoting=True)[1][: null.shape[1]]
    shares = np.linalg.solve(scaled[pivots].T, scaled.T).T
    cleaned = np.divide(shares, noise[:, None], out=np.zeros_like(shares), where=abs(shares) > _LEAST_DEPENDENCE)
    cleaned /= linalg.norm(cleaned, axis=0)
    return lambda columns: columns - cleaned @ np.linalg.lstsq(cleaned.T @ cleaned, cleaned.T @ columns, rcond=None)[0]


def _refined(problem: Problem, rough: Solution, weak: Floats, noise: Floats) -> Solution:
    """`noise` is the length of what rounding has added to each column. A direction that is no longer is not there."""
    targets, whitener = problem.Y.shape[1], rough.whitener
    columns = np.column_stack([rough.fit.coefficients, weak])
    for _ in range(2):
        errors, gradient = residuals_of(problem, rough.fit._replace(coefficients=columns))
        explained = whitener.T @ gradient
        columns = columns - whitener @ explained
        squares = np.maximum(np.einsum("ij,ij->j", errors, errors) - (explained**2).sum(axis=0), 0)
        coefficients, null, residual_squares = columns[:, :targets], columns[:, targets:], squares[:targets]
        if (squares[targets:] <= noise**2 @ null**2).all():
            break
    else:
        count = null.shape[1]
        triangle: Any = np.linalg.qr(np.roll(errors, count, axis=1), mode="r")
        left, lengths, right = np.linalg.svd(triangle[:count, :count])
        turned = null @ right.T
        real = lengths**2 > noise**2 @ turned**2
        found, along = turned[:, real] / lengths[real], left.T @ triangle[:count, count:]
        coefficients, null = coefficients - found @ along[real], turned[:, ~real]
        whitener = np.column_stack([whitener, found])
        residual_squares = (triangle[count:, count:] ** 2).sum(axis=0) + (along[~real] ** 2).sum(axis=0)
    if null.size:
        shorten = _shortener(null, noise)
        shorter = shorten(coefficients)
        # Each change is only as harmless as the directions are null.
        harm, rounding = noise**2 @ (shorter - coefficients) ** 2, noise**2 @ coefficients**2
        if (harm <= 1e-6 * residual_squares + 1e3 * rounding).all():
            coefficients, whitener = shorter, shorten(whitener)
    return Solution(rough.fit._replace(coefficients=coefficients), whitener, rough.weight, residual_squares)


def _solve_tall(problem: Problem) -> Solution:
    means, scatter, weight = problem.moments()
    features = problem.X.shape[1]
    squares, offsets = scatter.diagonal(), means[:features] ** 2 * weight
    varies = squares[:features] > (4 * _EPSILON) ** 2 * offsets
    whitener, weak, inflation = _split_directions(scatter[:features, :features], varies)
    explained, target_squares = whitener.T @ scatter[:features, features:], squares[features:]
    residual_squares = target_squares - np.vecdot(explained.T, explained.T)
    rough = Solution(Fit(whitener @ explained, means[:features], means[features:]), whitener, weight, residual_squares)
    if inflation < _HARMLESS_INFLATION and all((residual_squares * _CORRECTABLE_INFLATION >= target_squares).tolist()):
        return rough
    stored = np.finfo(problem.X.dtype).eps if problem.X.dtype == np.float32 else _EPSILON
    noise = (0.7 * stored + 100 * _EPSILON * features**0.5) * np.sqrt(squares[:features] + offsets)
    return _refined(problem, rough, whitener[:, :0] if weak is None else weak, noise)


def _solve_wide(problem: Problem) -> Solution:
    x_means, y_means = problem.means()
    weights = problem.all_weights()
    rows = weights.nonzero()[0]
    roots = np.sqrt(weights[rows])
    A, B = centred_rows(problem.X[rows], x_means, roots), centred_rows(problem.Y[rows], y_means, roots)
    gram = A @ A.T
    with serial_blas_for(len(gram)):
        values, vectors = np.linalg.eigh(gram)
    values, vectors = values[int(problem.fits_intercept) :], vectors[:, int(problem.fits_intercept) :]
    if len(values) and values[0] * _HARMLESS_INFLATION > values[-1]:
        whitener = A.T @ (vectors / values)
    else:
        with serial_blas_for(A.shape[1] if len(A) > _FEW_ROWS else 0):
            right, lengths, left = linalg.svd(A.T, full_matrices=False, check_finite=False)
        real = lengths > _EPSILON * (lengths[0] * max(A.shape) + 4 * np.linalg.norm(x_means) * np.linalg.norm(roots))
        whitener, vectors = right[:, real] / lengths[real], left[real].T
    explained = vectors.T @ B
    residual_squares = ((B - vectors @ explained) ** 2).sum(axis=0)
    return Solution(Fit(whitener @ explained, x_means, y_means), whitener, weights.sum(), residual_squares)


def least_squares(problem: Problem) -> Solution:
    """Of the best fits, the one with the shortest coefficients."""
    if problem.is_wide:
        return _solve_wide(problem)
    with serial_blas_for(problem.X.shape[1]):
        return _solve_tall(problem)
