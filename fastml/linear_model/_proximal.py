"""Minimises the log loss with an L1 penalty: each step solves a lasso on the loss's quadratic model."""

import numpy as np

from fastml._core import native
from fastml._types import Floats
from fastml.linear_model._curvature import hessian, kinds_for
from fastml.linear_model._descent import Descent, Quadratic, Stopping, solve_lasso
from fastml.linear_model._log_loss import Listener, LogLoss, Outcome, Point
from fastml.linear_model._problem import Problem

_MOST_PASSES = 100  # that the whole Hessian may cost
_INNER_ROUNDS = 10
_LEAST_CURVATURE = 1e-8  # of a row, over its weight
_DAMPING = 1e-9


def _by_whole_hessian(loss: LogLoss, point: Point, stopping: Stopping) -> Floats:
    """The intercepts have no penalty, so they are solved for and taken out first."""
    outputs, matrix, coefficients = loss.outputs, hessian(loss, point), point.parameters[:-1]
    matrix.flat[:: len(matrix) + 1] *= 1 + _DAMPING
    gradient = (point.gradient[:-1] - loss.offsets * point.gradient[-1] - loss.l2 * coefficients).ravel()
    cross = matrix[:-outputs, -outputs:]
    inverse = np.linalg.pinv(matrix[-outputs:, -outputs:], 1e-7, hermitian=True) * loss.fits_intercept
    gram, slopes = (
        matrix[:-outputs, :-outputs] - cross @ inverse @ cross.T,
        gradient - cross @ inverse @ point.gradient[-1],
    )
    quadratic = Quadratic(gram @ coefficients.ravel() - slopes, 0, gram)
    solved = solve_lasso(loss.job, quadratic, loss.l1, loss.l2, stopping, coefficients.ravel())[0]
    step = solved.reshape(coefficients.shape) - coefficients
    return np.vstack([step, -inverse @ (point.gradient[-1] + step.ravel() @ cross) - loss.offsets[:, 0] @ step])


def _class_by_class(loss: LogLoss, point: Point, stopping: Stopping) -> Floats:
    """Each output's model is a weighted regression."""
    parameters, weights = point.parameters, loss.weights
    scores = native.Scorer(parameters[:-1].T, parameters[-1], loss.centre).score(loss.job, loss.matrix)
    divisors, solved = np.where(weights > 0, weights, 1), np.empty_like(parameters)
    for output, deltas in enumerate(point.deltas.T):
        chances = abs(deltas) / divisors
        curvatures = np.maximum(chances * (1 - chances), _LEAST_CURVATURE)
        aims = scores[:, output] - deltas / divisors / curvatures
        descent = Descent(Problem(loss.job, loss.X, aims[:, None], curvatures * weights, loss.fits_intercept))
        coefficients = solve_lasso(loss.job, descent.targets[0], loss.l1, loss.l2, stopping, parameters[:-1, output])[0]
        offsets = descent.x_means - (0 if loss.centre is None else loss.centre)
        solved[:, output] = np.append(coefficients, descent.y_means - offsets @ coefficients)
    step = solved - parameters
    if loss.outputs > 1:
        step[-1] -= step[-1].mean()
    return step


def _steepest(loss: LogLoss, point: Point) -> float:
    """Of the least subgradient."""
    coefficients, slopes = point.parameters[:-1], point.gradient[:-1]
    left = np.where(coefficients == 0, abs(slopes) - loss.l1, abs(slopes + loss.l1 * np.sign(coefficients)))
    return float(max(left.max(), abs(point.gradient[-1]).max()))


def minimise(loss: LogLoss, start: Floats, tol: float, max_iter: int, listen: Listener) -> Outcome:
    best = kinds_for(loss)[0]
    is_whole = best.is_whole and best.cost <= _MOST_PASSES
    find_step = _by_whole_hessian if is_whole else _class_by_class
    point, iteration, inner_tolerance = loss.at(start), 0, 1e-2
    while True:
        step = find_step(loss, point, Stopping(inner_tolerance, np.inf, _INNER_ROUNDS))
        growth = abs(point.parameters + step)[:-1].sum() - abs(point.parameters[:-1]).sum()
        promised, steepest = -float(np.vdot(point.gradient, step) + loss.l1 * growth), _steepest(loss, point)
        enough = 0 if steepest > tol else tol**2 if is_whole or loss.outputs == 1 else tol**1.5
        if promised <= max(enough, 1e-14 * point.value):
            return Outcome(point, iteration, 0)
        if iteration >= max_iter or loss.job.out_of_time():
            return Outcome(point, iteration, steepest * (promised > tol**2))
        if (following := loss.step(point, step, promised)) is None:
            return Outcome(point, iteration, steepest * (promised > tol**2))
        last, point, iteration = point, following, iteration + 1
        inner_tolerance = min(inner_tolerance, promised**0.5 / 30)
        if listen(last, point):
            return Outcome(point, iteration, 0)
