"""Maximum likelihood for a generalized linear model, by iteratively reweighted least squares."""

from typing import NamedTuple

import numpy as np

from fastml._core import native
from fastml._predictors import LINKS
from fastml._types import Floats
from fastml.linear_model._families import FAMILIES, LINK_FUNCTIONS
from fastml.linear_model._least_squares import Solution, least_squares
from fastml.linear_model._problem import Problem

_MOST_HALVINGS = 40
_NEAREST = 1e-15  # that a share is taken to be to 0 or 1
_LEAST_MEAN = 1e-150  # of any other family that has a bound
_STILL_MOVING = 0.02  # a last step of a linear predictor, on its way to infinity


class Estimate(NamedTuple):
    parameters: Floats  # the coefficients, and then the linear predictor at the means
    linear: Floats
    means: Floats
    deviance: float


class Reweighting:
    """Every row of the problem has some weight."""

    def __init__(self, problem: Problem, family: str, link: str, offset: Floats | float) -> None:
        self.problem, self.offset, self.family = problem, offset, FAMILIES[family]
        self._link, self._link_number = LINK_FUNCTIONS[link], LINKS.index(link)
        self.y, self.weights = problem.Y[:, 0], problem.all_weights()
        self.centre = problem.means()[0]
        self.runs_away = False
        self._least_costs = self.family.least_cost(self.y)

    def deviance_at(self, means: Floats) -> float:
        return 2 * self._total(self.family.cost(self.y, means) - self._least_costs)

    def _total(self, values: Floats) -> float:
        return float(np.einsum("i,i", self.weights, values))

    def _judge(self, parameters: Floats, linear: Floats) -> Estimate:
        means, (low, high) = native.invert_link(self._link_number, linear), self.family.bounds
        if not (means.min() >= low and means.max() <= high):
            return Estimate(parameters, linear, means, np.inf)
        if low == 0:
            means.clip(_NEAREST if high == 1 else _LEAST_MEAN, (1 - _NEAREST) * high, out=means)
        deviance = self.deviance_at(means)
        return Estimate(parameters, linear, means, max(deviance, 0) if deviance == deviance else np.inf)

    def at(self, parameters: Floats) -> Estimate:
        problem, coefficients = self.problem, parameters[None, :-1]
        scores = native.Scorer(coefficients, parameters[-1:], self.centre).score(problem.job, problem.X)
        return self._judge(parameters, scores[:, 0] + self.offset)

    def solve_at(self, linear: Floats, means: Floats) -> Solution:
        slopes = self._link.slope(means, linear)
        if self.family.bounds[1] == 1:  # as the means are held back
            slopes = np.copysign(np.maximum(abs(slopes), _NEAREST), slopes)
        weights = self.weights * slopes**2 / self.family.variance(means)
        aims = np.where(weights > 0, linear - self.offset + (self.y - means) / slopes, 0)
        return least_squares(self.problem._replace(Y=aims[:, None], weights=weights))

    def _parameters(self, solution: Solution) -> Floats:
        coefficients, x_means, y_means = solution.fit
        return np.append(coefficients, y_means + (self.centre - x_means) @ coefficients)

    def _start(self) -> Estimate:
        """A regression on means that are halfway from the mean to the targets, or if that is not allowed a constant."""
        mean = float(np.average(self.y, weights=self.weights))
        halfway, constant = (self.y + mean) / 2, np.zeros(len(self.centre) + 1)
        if not np.isfinite(self._link.of_mean(halfway)).all():
            halfway = np.full_like(halfway, mean if np.isfinite(self._link.of_mean(np.array(mean))) else 0.5)
        linear = self._link.of_mean(halfway)
        estimate = self.at(self._parameters(self.solve_at(linear, halfway)))
        if estimate.deviance == np.inf and self.problem.fits_intercept:
            constant[-1] = self._link.of_mean(halfway.mean(keepdims=True))[0] - np.mean(self.offset)
            estimate = self.at(constant)
        if estimate.deviance == np.inf:
            raise ValueError("No start was found whose means the family allows. Use its usual link, or an intercept.")
        return estimate

    def run(self, tol: float, max_iter: int) -> tuple[Estimate, Solution, int, float]:
        """The estimate, the regression there, the iterations, and the next step over `tol`."""
        estimate, iteration = self._start(), 1
        while True:
            solution = self.solve_at(estimate.linear, estimate.means)
            trial = self.at(self._parameters(solution))
            # The step's length, where a standard error is 1.
            variances = self.family.variance(estimate.means)
            moved = self._total((trial.means - estimate.means) ** 2 / variances)
            noise = solution.residual_squares[0] / len(self.y) if self.family.has_dispersion else 1
            rounding = 1e-28 * self._total(estimate.means**2 / variances) if self.family.has_dispersion else 0
            left = np.sqrt(moved / (noise * tol**2 + rounding + 1e-300))
            for _ in range(_MOST_HALVINGS):
                if trial.deviance <= estimate.deviance * (1 + 1e-12) or (left <= 1 and trial.deviance < np.inf):
                    break
                trial = self._judge((trial.parameters + estimate.parameters) / 2, (trial.linear + estimate.linear) / 2)
            else:
                return estimate, solution, iteration, left
            self.runs_away = (
                not self.family.has_dispersion and abs(trial.linear - estimate.linear).max() > _STILL_MOVING
            )
            estimate, iteration = trial, iteration + 1
            self.problem.job.report(iteration / max_iter)
            if left <= 1 or iteration >= max_iter or self.problem.job.out_of_time():
                return estimate, solution, iteration, left
