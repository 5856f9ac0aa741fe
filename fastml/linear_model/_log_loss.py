"""The mean log loss of a linear classifier. Parameters are [features + 1][outputs], and end with the intercepts."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastml._core import native
from fastml._moments import group_moments
from fastml._predictors import Terms
from fastml._types import Floats, Indices, Matrix

# A dense column whose mean is this many deviations from zero is centred before it is multiplied.
_FAR_OFF = 1e3
_SUFFICIENT_DECREASE, _SHORTEST_STEP = 1e-4, 1e-12


class Point(NamedTuple):
    parameters: Floats
    value: float
    gradient: Floats  # of all but the L1 penalty
    deltas: Floats
    curvatures: Floats


class LogLoss:
    """`weights` sum to 1. The intercepts are the scores at `centre`, if that is not None."""

    def __init__(
        self,
        job: native.Job,
        X: Matrix,
        labels: Indices,
        weights: Floats,
        classes: int,
        fits_intercept: bool,
        l1: float,
        l2: float,
    ) -> None:
        self.job, self.X, self.labels, self.weights = job, X, labels, weights
        self.fits_intercept, self.l1, self.l2 = fits_intercept, l1, l2
        self.outputs = 1 if classes == 2 else classes
        _, (means,), (variances,) = group_moments(job, X, weights)
        self.means, self.spreads = means * fits_intercept, variances if fits_intercept else variances + means**2
        is_far_off = isinstance(X, np.ndarray) and (self.means**2 > _FAR_OFF**2 * variances)[variances > 0].any()
        self.centre = self.means if is_far_off else None
        self.offsets = (self.means * (not is_far_off))[:, None]  # of the columns that the gradient is for
        self.matrix = native.Matrix(X)
        self._objective = native.Objective(self.matrix, weights, self.outputs, self.centre, labels, l2=l2)

    def start(self) -> Floats:
        parameters = np.zeros((len(self.means) + 1, self.outputs))
        if self.fits_intercept:
            logs = np.log(np.maximum(np.bincount(self.labels, self.weights, max(2, self.outputs)), 1e-30))
            parameters[-1] = logs[1] - logs[0] if self.outputs == 1 else logs - logs.mean()
        return parameters

    def at(self, parameters: Floats) -> Point:
        deltas, curvatures = np.empty((len(self.labels), self.outputs)), np.empty(len(self.labels))
        value, gradient = self._objective.evaluate(self.job, parameters, deltas, curvatures)
        if self.l1:
            value += self.l1 * abs(parameters[:-1]).sum()
        if not self.fits_intercept:
            gradient[-1] = 0
        return Point(parameters, value, gradient, deltas, curvatures)

    def step(self, point: Point, direction: Floats, promised: float) -> Point | None:
        """The whole step, or as much of it as lowers the loss by a part of what its slope promises."""
        length = 1.0
        while length > _SHORTEST_STEP:
            trial = self.at(point.parameters + (direction if length == 1 else length * direction))
            rise = trial.value - point.value
            if rise <= -_SUFFICIENT_DECREASE * length * promised:
                return trial
            lowest = length * promised / (2 * (rise + length * promised)) if rise < np.inf else 0  # of a parabola
            length *= min(0.5, max(0.1, lowest))
        return None

    @cached_property
    def reach(self) -> Floats:
        """How far out each row lies: one that has a rare or an extreme value says much about the curvature."""
        scales = np.divide(1, np.sqrt(self.spreads), out=np.zeros_like(self.spreads), where=self.spreads > 0)
        if not isinstance(self.X, np.ndarray):
            return np.asarray(len(scales) / 2 + self.X.astype(np.float64).power(2) @ scales**2)
        scorer = native.Scorer(scales[None], np.array([-len(scales) / 2]), self.means, Terms.DISTANCES)
        return -scorer.score(self.job, self.matrix)[:, 0]


class Outcome(NamedTuple):
    point: Point
    iterations: int
    shortfall: float  # the gradient that is left, or 0 on convergence


# Hears where each iteration began and ended, and returns whether to stop.
Listener = Callable[[Point, Point], bool]
