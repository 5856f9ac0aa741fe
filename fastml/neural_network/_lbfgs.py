"""Full-batch training: SciPy's L-BFGS on the engine's loss and gradient."""

import math
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fastml._blas import serial_blas
from fastml._core import native
from fastml._engine import Vector
from fastml._types import Floats
from fastml.neural_network._lesson import Lesson, Outcome

_OVERFLOW = "The loss overflowed. Scale the features and targets to about 1, for example with StandardScaler."


def run_lbfgs(lesson: Lesson) -> Outcome:
    options, trainer, step = lesson.options, lesson.trainer, lesson.job.quietly()
    flat = np.concatenate([array.ravel() for array in lesson.start], dtype=trainer.dtype)
    parts = np.split(flat, np.cumsum([array.size for array in lesson.start[:-1]]))
    views = [part.reshape(array.shape) for part, array in zip(parts, lesson.start, strict=True)]
    iterations, stopped = 0, False
    # The line search can't back away from infinity, so a point that overflows gets a finite loss above the first.
    too_far: tuple[float, Floats] | None = None

    def evaluate(point: Floats) -> tuple[float, float]:
        flat[:] = point
        trainer.write(Vector.PARAMETERS, views)
        return trainer.evaluate(step)

    def objective(point: Floats) -> tuple[float, Floats]:
        nonlocal too_far
        try:
            value = sum(evaluate(point))
            trainer.read(Vector.GRADIENT, views)
        except native.NotFiniteResultError:
            value = math.inf
        if math.isfinite(value):
            too_far = too_far or (10 * value + 1, np.zeros(len(point)))
            return value, flat.astype(np.float64)
        if not too_far:
            raise ValueError(_OVERFLOW)
        return too_far

    def outcome_at(point: Floats) -> Outcome:
        loss, penalty = evaluate(point)
        if not math.isfinite(loss + penalty):
            raise ValueError(_OVERFLOW)
        record = {"n_iter_": iterations, "t_": 0, "loss_": lesson.loss_scale * loss + penalty}
        return Outcome(trainer.read(Vector.PARAMETERS), record)

    def after_iteration(intermediate_result: "OptimizeResult[Any]") -> None:
        nonlocal iterations, stopped
        iterations += 1
        lesson.job.report(iterations / options.max_iter)
        lesson.watchers.begin_iteration("iteration", None)
        stopped = lesson.watchers.end_iteration(lambda: lesson.snapshot(outcome_at(intermediate_result.x)))
        if stopped or lesson.job.out_of_time():
            raise StopIteration

    with serial_blas(), np.errstate(all="ignore"):
        found = minimize(
            objective,
            flat.astype(np.float64),
            method="L-BFGS-B",
            jac=True,
            callback=after_iteration,
            options={"maxfun": options.max_fun, "maxiter": options.max_iter, "gtol": options.tol},
        )
        outcome = outcome_at(found.x)
    if not (found.success or stopped):
        limits = {
            "max_iter": iterations >= options.max_iter,
            "max_fun": found.nfev > options.max_fun,
            "max_time": lesson.job.out_of_time(),
        }
        limit = next((name for name, reached in limits.items() if reached), None)
        message = (
            f"lbfgs failed to converge after {iterations} iterations: its gradient is {np.abs(found.jac).max():.2g}, "
            f"and tol is {options.tol:g}. {f'Raise {limit}, or scale' if limit else 'Scale'} the features to about 1."
        )
        return outcome._replace(shortfall=message)
    return outcome
