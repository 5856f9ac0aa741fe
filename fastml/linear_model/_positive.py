"""Least squares whose coefficients may not be negative."""

from typing import Any

import numpy as np
from scipy import linalg, optimize

from fastml._base import warn_of_shortfall
from fastml._blas import serial_blas, serial_blas_for
from fastml._moments import centred_rows, square_root
from fastml._types import Floats
from fastml.linear_model._least_squares import residuals_of
from fastml.linear_model._penalised import column_squares
from fastml.linear_model._problem import Fit, Problem

_FEW_FEATURES = 500  # whose scatter matrix is quickly decomposed, whatever the rows
_STEPS_FOR_EACH_FEATURE = 30
_USUAL_STEPS = 15_000


def _by_scatter(problem: Problem, penalties: Floats) -> Fit:
    features = problem.X.shape[1]
    means, scatter, _ = problem.moments()
    coefficients, steps = np.zeros((features, len(penalties))), _STEPS_FOR_EACH_FEATURE * features
    for penalty in set(penalties.tolist()):
        root, inverse = square_root(scatter[:features, :features] + penalty * np.eye(features))
        lengths = np.maximum(linalg.norm(root, axis=0), np.finfo(np.float64).tiny)
        for target in np.flatnonzero((penalties == penalty) & bool(root.size)):
            aim = inverse @ scatter[:features, features + target]
            coefficients[:, target] = optimize.nnls(root / lengths, aim, maxiter=steps)[0] / lengths
    return Fit(coefficients, means[:features], means[features:])


def _by_rows(problem: Problem) -> Fit:
    (x_means, y_means), roots = problem.means(), np.sqrt(problem.all_weights())
    rows, steps = centred_rows(problem.X, x_means, roots), _STEPS_FOR_EACH_FEATURE * len(x_means)
    found = [optimize.nnls(rows, aim, maxiter=steps)[0] for aim in centred_rows(problem.Y, y_means, roots).T]
    return Fit(np.column_stack(found), x_means, y_means)


def has_many_features(problem: Problem) -> bool:
    """Whether their scatter matrix would cost far more than the rows do."""
    return problem.X.shape[1] > _FEW_FEATURES and (problem.is_wide or problem.is_too_sparse_to_fill)


def solve_positive(problem: Problem, penalties: Floats) -> Fit:
    """Exactly, by Lawson and Hanson's method."""
    if has_many_features(problem) and problem.is_wide and not penalties.any():
        return _by_rows(problem)
    with serial_blas_for(problem.X.shape[1]):
        return _by_scatter(problem, penalties)


def _descend(problem: Problem, origin: Fit, penalty: float, scales: Floats, tolerance: float, steps: int) -> Any:
    """SciPy's result for one target, whose `x` is the coefficients. It searches in units of the scales."""

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        errors, gradient = residuals_of(problem, origin._replace(coefficients=coefficients[:, None]))
        value = (np.vdot(errors, errors) + penalty * coefficients @ coefficients) / 2
        return float(value), (gradient[:, 0] + penalty * coefficients) * scales

    def scaled_loss(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss(point * scales * size)
        return value / size**2, gradient / size

    def check_time(intermediate_result: Any) -> None:
        if problem.job.out_of_time():
            raise StopIteration

    start = np.zeros_like(scales)
    size = abs(loss(start)[1]).max() or 1  # so that the targets' units change nothing
    options: Any = {"gtol": tolerance**2, "ftol": 0, "maxiter": steps, "maxfun": 20 * steps}
    bounds: Any = optimize.Bounds(0, np.inf)
    result = optimize.minimize(
        scaled_loss, start, method="L-BFGS-B", jac=True, bounds=bounds, callback=check_time, options=options
    )
    result.x *= scales * size
    return result


def solve_positive_iteratively(
    problem: Problem, penalties: Floats, tolerance: float, max_steps: int | None
) -> tuple[Fit, list[int]]:
    """By L-BFGS-B, until the gradient has shrunk by the square of `tolerance`. Also each target's steps."""
    (x_means, squares), y_means = column_squares(problem), problem.means()[1]
    quiet, steps, results = problem._replace(job=problem.job.quietly()), max_steps or _USUAL_STEPS, []
    for target, penalty in enumerate(penalties):
        own, origin = quiet._replace(Y=problem.Y[:, [target]]), Fit(np.empty(0), x_means, y_means[[target]])
        with serial_blas():
            results.append(_descend(own, origin, penalty, (squares + penalty) ** -0.5, tolerance, steps))
        problem.job.report(len(results) / len(penalties))
    counts = [result.nit for result in results]
    if max(counts) >= steps or problem.job.out_of_time():
        limit = "max_iter" if max(counts) >= steps else "max_time"
        warn_of_shortfall(f"The lbfgs solver did not converge: it reached {limit} after {max(counts)} steps. Raise it.")
    return Fit(np.column_stack([result.x for result in results]), x_means, y_means), counts
