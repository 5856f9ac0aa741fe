"""The search for the hyperparameters of greatest likelihood."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from fastml._base import warn_of_shortfall
from fastml._blas import serial_blas
from fastml._core import native
from fastml._types import Floats
from fastml.gaussian_process._factor import IndefiniteKernelError

# The log likelihood at theta, and its gradient if that is asked for.
Likelihood = Callable[[Floats, bool], tuple[float, Floats | None]]

# How long a search takes is not known, so each evaluation moves the progress bar this share of the rest of the way.
_PROGRESS = 0.05


class Optimum(NamedTuple):
    theta: Floats
    loss: float
    shortfall: str = ""
    iterations: int = 0


class Descent(NamedTuple):
    """Settings for L-BFGS-B. The defaults are SciPy's, and so follow scikit-learn's path."""

    max_iter: int = 15000
    # Its first step is the whole gradient, which on many rows leaps to the bounds, and often to a model of pure noise.
    starts_gently: bool = False
    # The likelihood of such a model. If no search does better, the first is repeated with a gentle start.
    floor: float = -math.inf


class _OutOfTimeError(Exception):
    pass


def guarded(likelihood: Likelihood, theta: Floats, gradient: bool) -> tuple[float, Floats]:
    """Where the kernel is indefinite or overflows, the likelihood is zero."""
    try:
        with np.errstate(all="ignore"):
            value, slope = likelihood(theta, gradient)
    except (IndefiniteKernelError, native.NotFiniteResultError):
        value, slope = -math.inf, None
    if slope is None:
        slope = np.zeros(len(theta))
    return (value, slope) if math.isfinite(sum(slope.tolist(), value)) else (-math.inf, np.zeros(len(theta)))


class Search:
    """Minimises the negated log likelihood, from one start after another."""

    def __init__(self, job: native.Job, likelihood: Likelihood, bounds: Floats, descent: Descent) -> None:
        self._job, self._likelihood, self._bounds, self._descent = job, likelihood, bounds, descent
        self._best: Optimum | None = None
        self._starts = self._finished = self._evaluations = 0

    def run(self, optimizer: str | Callable[..., Any], starts: list[Floats]) -> Optimum:
        self._starts, found = len(starts), []
        try:
            for self._finished, start in enumerate(starts):
                self._evaluations = 0
                if callable(optimizer):
                    theta, loss = optimizer(self._loss, start, bounds=self._bounds)
                    found.append(Optimum(np.asarray(theta, dtype=np.float64), loss))
                else:
                    found.append(self._descend(start, self._descent.starts_gently))
            if not callable(optimizer) and -min(optimum.loss for optimum in found) < self._descent.floor:
                again = self._descend(starts[0], gently=True)
                if -again.loss > self._descent.floor:
                    found.append(again)
        except _OutOfTimeError:
            assert self._best
            found = [self._best._replace(shortfall="max_time ran out. It has the best hyperparameters so far.")]
        best = min(found, key=lambda optimum: optimum.loss)
        if best.shortfall:
            warn_of_shortfall(f"The optimizer did not converge: {best.shortfall}")
        return best

    def _loss(self, theta: Floats, eval_gradient: bool = True) -> Any:
        if self._best and self._job.out_of_time():
            raise _OutOfTimeError
        theta = np.array(theta, dtype=np.float64)
        value, slope = guarded(self._likelihood, theta, eval_gradient)
        if not self._best or -value < self._best.loss:
            self._best = Optimum(theta, -value)
        self._evaluations += 1
        self._job.report((self._finished + 1 - (1 - _PROGRESS) ** self._evaluations) / self._starts)
        return (-value, -slope) if eval_gradient else -value

    def _descend(self, start: Floats, gently: bool) -> Optimum:
        too_far, unit = math.inf, 1.0
        if gently:
            unit = max(1, abs(self._loss(start)[1]).max()) ** -0.5

        # SciPy asks for the loss and then for its gradient, and takes far longer to remember the pair than this does.
        @lru_cache(maxsize=1)
        def loss(point: bytes) -> tuple[float, Floats]:
            """The line search can't back away from infinity, so it gets a loss well above the first."""
            nonlocal too_far
            value, slope = self._loss(np.frombuffer(point) * unit)
            if too_far == math.inf:
                too_far = value + 10 * abs(value) + 1
            return too_far if value == math.inf else value, slope * unit

        with serial_blas():
            point, value, report = fmin_l_bfgs_b(
                lambda point: loss(point.tobytes())[0],
                start / unit,
                lambda point: loss(point.tobytes())[1],
                bounds=(self._bounds / unit).tolist(),
                pgtol=1e-5 * unit,
                maxiter=self._descent.max_iter,
            )
        theta = point * unit
        if not report["warnflag"]:
            return Optimum(theta, value, iterations=report["nit"])
        gradient = abs(np.clip(theta - report["grad"] / unit, *self._bounds.T) - theta).max()
        cure = (
            "Raise max_iter." if report["warnflag"] == 1 else "Rounding is the likely cause: raise alpha, or add noise."
        )
        shortfall = f"after {report['nit']} iterations, the likelihood's gradient is {gradient:.2g}. {cure}"
        return Optimum(theta, value, shortfall, report["nit"])
