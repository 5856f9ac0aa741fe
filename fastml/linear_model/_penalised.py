"""Least squares with a penalty on the squares of the coefficients: directly, or by iteration."""

from collections.abc import Callable

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastml._base import warn_of_shortfall
from fastml._blas import serial_blas, serial_blas_for
from fastml._core import native
from fastml._memory import require_memory
from fastml._moments import centred_rows, group_moments, square_root
from fastml._types import Floats
from fastml.linear_model._problem import Fit, Problem

_UNEVEN = 1e7  # one column's squares over a usual one's
# Scaling the columns speeds up a hard problem, but leaves the shortest solution, so it waits for so many steps.
_PLAIN_STEPS = 200


def solve_shifted(gram: Floats, right: Floats, penalties: Floats) -> Floats:
    """Each column with its own penalty on the diagonal."""
    solutions = np.empty_like(right)
    for penalty in set(penalties.tolist()):
        shifted, columns = np.array(gram, order="F"), penalties == penalty
        shifted.flat[:: len(gram) + 1] += penalty
        _, solved, failed = lapack.dposv(shifted, right[:, columns])
        if failed:
            inverse = square_root(shifted)[1]
            solved = inverse.T @ (inverse @ right[:, columns])
        solutions[:, columns] = solved
    return solutions


def row_gram(problem: Problem, x_means: Floats) -> Floats:
    """The products of the centred rows, each times the root of its weight."""
    require_memory(32 * len(problem.Y) ** 2, "The products of X's rows", "Use fewer rows.")
    roots = np.sqrt(problem.all_weights())
    if isinstance(problem.X, np.ndarray):
        centred = centred_rows(problem.X, x_means, roots)
        return centred @ centred.T
    X = problem.X.astype(np.float64)
    shifts = X @ x_means - x_means @ x_means / 2
    gram: Floats = ((X @ X.T).toarray() - shifts - shifts[:, None]) * roots * roots[:, None]
    return gram


def from_duals(problem: Problem, duals: Floats, x_means: Floats) -> Floats:
    """The coefficients that are those sums of the rows in `row_gram`."""
    duals = duals * np.sqrt(problem.all_weights())[:, None]
    if isinstance(problem.X, np.ndarray):
        return centred_rows(problem.X, x_means).T @ duals
    return np.asarray(problem.X.T @ duals - np.outer(x_means, duals.sum(axis=0)))


def has_uneven_columns(problem: Problem, penalties: Floats) -> bool:
    """Whether the largest would swamp the others in the products of the rows."""
    is_centred = problem.fits_intercept and isinstance(problem.X, np.ndarray)
    _, squares = column_squares(problem._replace(fits_intercept=is_centred))
    return bool(squares.any() and squares.max() > _UNEVEN * (penalties.min() + np.median(squares[squares > 0])))


def squared_up(problem: Problem) -> tuple[Problem, Callable[[Fit], Fit]]:
    """A wide problem, turned into as many columns as rows, and the way back. Pivots keep small columns' digits."""
    x_means = problem.means()[0]
    centred = centred_rows(problem.X, x_means)
    order = np.argsort(-abs(centred).max(axis=0))
    basis, triangle, rows = linalg.qr(centred.T[order], mode="economic", pivoting=True, check_finite=False)
    basis = basis[order.argsort()]
    return problem._replace(X=triangle.T[rows.argsort()]), lambda fit: Fit(
        basis @ fit.coefficients, x_means, fit.y_means
    )


def solve_directly(problem: Problem, penalties: Floats) -> Fit:
    features = problem.X.shape[1]
    if features > len(problem.Y) and has_uneven_columns(problem, penalties):
        square, restore = squared_up(problem)
        return restore(solve_directly(square, penalties))
    if features > len(problem.Y):
        x_means, y_means = problem.means()
        targets = centred_rows(problem.Y, y_means, np.sqrt(problem.all_weights()))
        gram = row_gram(problem, x_means)
        with serial_blas_for(len(gram)):
            duals = solve_shifted(gram, targets, penalties)
        return Fit(from_duals(problem, duals, x_means), x_means, y_means)
    means, scatter, _ = problem.moments()
    with serial_blas_for(features):
        coefficients = solve_shifted(scatter[:features, :features], scatter[:features, features:], penalties)
    return Fit(coefficients, means[:features], means[features:])


def column_squares(problem: Problem) -> tuple[Floats, Floats]:
    """The columns' means, or zeros without an intercept, and their weighted squares about those."""
    (total,), (means,), (variances,) = group_moments(problem.job, problem.X, problem.weights)
    return means * problem.fits_intercept, total * (variances if problem.fits_intercept else variances + means**2)


def solve_iteratively(problem: Problem, penalties: Floats, tolerance: float, max_steps: int | None) -> tuple[Fit, int]:
    """By conjugate gradients on sparse rows, until the gradient has shrunk by `tolerance`. Also the number of steps."""
    job, (_, features), weights = problem.job, problem.X.shape, problem.all_weights()
    x_means, squares = column_squares(problem)
    y_means, squares = weights @ problem.Y / weights.sum() * problem.fits_intercept, squares[:, None] + penalties
    scales = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    matrix, parameters = native.Matrix(problem.X), np.zeros((features + 1, len(penalties)))

    def centred(gradient: Floats) -> Floats:
        return gradient[:-1] - x_means[:, None] * gradient[-1]  # type: ignore[no-any-return]

    def dots(first: Floats, second: Floats) -> Floats:
        return np.einsum("ij,ij->j", first, second)  # type: ignore[no-any-return]

    def ratio(above: Floats, below: Floats) -> Floats:
        return np.divide(above, below, out=np.zeros_like(above), where=below > 0)

    squared_error = native.Objective(matrix, weights, len(penalties), targets=problem.Y - y_means)
    product = native.Objective(matrix, weights, len(penalties))
    residual = -centred(squared_error.evaluate(job, parameters)[1])
    solution, direction = np.zeros_like(residual), parameters[:-1]
    first, progress, steps = dots(residual * scales, residual), np.zeros(len(penalties)), 0
    with serial_blas():
        while (left := np.sqrt(ratio(dots(residual * scales, residual), first).max())) > tolerance:
            if steps >= (max_steps or _PLAIN_STEPS + 10 * features) or job.out_of_time():
                limit = "max_time" if job.out_of_time() else "max_iter" if max_steps else f"{steps} steps"
                warn_of_shortfall(f"It reached {limit} with {left:.3g} of the gradient left. Scale the features alike.")
                break
            scaled = residual * scales if steps >= _PLAIN_STEPS else residual
            previous, progress = progress * (steps != _PLAIN_STEPS), dots(residual, scaled)
            direction *= ratio(progress, previous)
            direction += scaled
            parameters[-1] = -x_means @ direction
            curved = centred(product.evaluate(job, parameters)[1]) + penalties * direction
            length = ratio(progress, dots(direction, curved))
            solution += length * direction
            residual -= length * curved
            steps += 1
            job.report(min(1, np.log(left) / np.log(tolerance)) if 0 < tolerance < 1 else 0)
    return Fit(solution, x_means, y_means), steps
