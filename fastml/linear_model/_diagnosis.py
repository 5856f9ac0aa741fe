"""The statistics of a least-squares fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastml._moments import group_moments
from fastml._parameters import PROPER_FRACTION, check_parameters
from fastml._types import Floats
from fastml.linear_model._least_squares import Solution, residuals_of
from fastml.linear_model._problem import Problem

_LEVEL = {"level": PROPER_FRACTION}


def critical_value(freedom: int, level: float) -> float:
    """Student's t, for a two-sided interval."""
    check_parameters("the interval", _LEVEL, {"level": level})
    if freedom < 1:
        raise ValueError("The fit leaves no degrees of freedom to estimate the noise. It needs more rows than terms.")
    return -float(special.stdtrit(freedom, (1 - level) / 2))


def unit_variances(solution: Solution, fits_intercept: bool) -> Floats:
    """Of the intercept, if there is one, and then the coefficients, where that of the noise is 1."""
    whitener = solution.whitener
    variances = (whitener**2).sum(axis=1)
    at_zero = 1 / solution.weight + ((solution.fit.x_means @ whitener) ** 2).sum()
    return np.append(at_zero, variances) if fits_intercept else variances


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `LinearRegression.diagnose` returns. It prints as a table.

    With several targets, what belongs to a term has the targets first, as `coef_` has, and all else has them last.

    Attributes
    ----------
    names : list of str
        The terms: the intercept if there is one, and then the features.
    coefficients, standard_errors, t_values, p_values : ndarray of shape (n_terms,)
    confidence_intervals : ndarray of shape (n_terms, 2)
        At `level`.
    r_squared, adjusted_r_squared, f_statistic, f_p_value, residual_standard_error : float
        Without an intercept or a constant column, the first three compare the fit with zero, and not with the mean.
    model_degrees_of_freedom, residual_degrees_of_freedom : int
    residuals, leverage, cooks_distance : ndarray of shape (n_samples,)
    studentized_residuals, externally_studentized_residuals : ndarray of shape (n_samples,)
        Each over its standard error. For the second, the noise is estimated without that row.
    autocorrelation, durbin_watson : float
        Of each residual with the next.
    residual_covariance, partial_correlations : ndarray of shape (n_targets, n_targets)
        The second is the correlation of two targets with the features held fixed.
    """

    names: list[str]
    level: float
    coefficients: Floats
    standard_errors: Floats
    t_values: Floats
    p_values: Floats
    confidence_intervals: Floats
    r_squared: Any
    adjusted_r_squared: Any
    f_statistic: Any
    f_p_value: Any
    residual_standard_error: Any
    model_degrees_of_freedom: int
    residual_degrees_of_freedom: int
    residuals: Floats
    leverage: Floats
    studentized_residuals: Floats
    externally_studentized_residuals: Floats
    cooks_distance: Floats
    autocorrelation: Any
    durbin_watson: Any
    residual_covariance: Floats
    partial_correlations: Floats
    has_dependent_columns: bool

    def _table(self, target: Any) -> str:
        def of(values: Any) -> Any:
            return np.asarray(values)[target]

        width, tail = max(map(len, self.names)), 50 * (1 - self.level)
        headings = "coefficient", "std error", "t", "p", f"{tail:g}%", f"{100 - tail:g}%"
        columns = self.coefficients, self.standard_errors, self.t_values, self.p_values, self.confidence_intervals
        rows = np.column_stack([of(column) for column in columns])
        return "\n".join(
            [
                " " * width + "".join(f"{heading:>13}" for heading in headings),
                *(
                    name.ljust(width) + "".join(f"{value:13.5g}" for value in row)
                    for name, row in zip(self.names, rows, strict=True)
                ),
                f"R^2 {of(self.r_squared):.4f}, adjusted {of(self.adjusted_r_squared):.4f}; "
                f"F({self.model_degrees_of_freedom}, {self.residual_degrees_of_freedom}) "
                f"{of(self.f_statistic):.5g}, "
                f"p {of(self.f_p_value):.3g}",
                f"Residual standard error {of(self.residual_standard_error):.5g}; "
                f"Durbin-Watson {of(self.durbin_watson):.3f}",
            ]
        )

    def __repr__(self) -> str:
        tables = (
            [f"Target {target}\n{self._table(target)}" for target in range(len(self.residual_covariance))]
            if self.coefficients.ndim == 2
            else [self._table(())]
        )
        caution = ["Some columns depend on others, so the data does not settle their coefficients."]
        return "\n\n".join(tables + caution * self.has_dependent_columns)


@np.errstate(divide="ignore", invalid="ignore")  # a perfect fit has infinite t values, and no studentized residuals
def diagnose(problem: Problem, solution: Solution, names: list[str], level: float) -> Diagnosis:
    fit, constant, weights = solution.fit, int(problem.fits_intercept), problem.all_weights()
    rank = solution.whitener.shape[1]
    freedom = problem.rows - rank - constant
    critical = critical_value(freedom, level)
    errors = -residuals_of(problem, fit)[0]
    covariance = errors.T @ errors / freedom
    noise = covariance.diagonal()

    values = np.vstack([fit.y_means - fit.x_means @ fit.coefficients] * constant + [fit.coefficients]).T
    standard_errors = np.sqrt(np.outer(noise, unit_variances(solution, problem.fits_intercept)))
    _, (levels,), (spreads,) = group_moments(problem.job, problem.X, problem.weights)
    has_level = bool(constant or (levels[spreads == 0] != 0).any())  # a column of ones is an intercept too
    total = weights @ (problem.Y - has_level * np.average(problem.Y, 0, weights)) ** 2
    unexplained, slopes = noise * freedom, rank + constant - has_level
    f_statistic = (total - unexplained) / slopes / noise
    leverage = weights * solution.leverage(problem.job, problem.X, problem.fits_intercept)
    studentized = errors / np.sqrt(np.outer(1 - leverage, noise))
    counted = errors[weights > 0]
    per_term = {
        "coefficients": values,
        "standard_errors": standard_errors,
        "t_values": values / standard_errors,
        "p_values": 2 * special.stdtr(freedom, -abs(values / standard_errors)),
        "confidence_intervals": values[..., None] + standard_errors[..., None] * [-critical, critical],
    }
    per_target: dict[str, NDArray[Any]] = {
        "r_squared": 1 - unexplained / total,
        "adjusted_r_squared": 1 - noise * (problem.rows - has_level) / total,
        "f_statistic": f_statistic,
        "f_p_value": special.fdtrc(slopes, freedom, f_statistic),
        "residual_standard_error": np.sqrt(noise),
        "residuals": -residuals_of(problem._replace(weights=None), fit)[0],
        "studentized_residuals": studentized,
        "externally_studentized_residuals": studentized * np.sqrt((freedom - 1) / (freedom - studentized**2)),
        "cooks_distance": studentized**2 * (leverage / (1 - leverage) / (rank + constant))[:, None],
        "autocorrelation": (counted[1:] * counted[:-1]).sum(axis=0) / unexplained,
        "durbin_watson": (np.diff(counted, axis=0) ** 2).sum(axis=0) / unexplained,
    }
    return Diagnosis(
        ["intercept"] * constant + names,
        level,
        model_degrees_of_freedom=slopes,
        residual_degrees_of_freedom=freedom,
        leverage=leverage,
        residual_covariance=covariance,
        partial_correlations=covariance / np.sqrt(np.outer(noise, noise)),
        has_dependent_columns=rank < len(names),
        **{name: each if problem.has_axis else each[0] for name, each in per_term.items()},
        **{name: each if problem.has_axis else each.T[0] for name, each in per_target.items()},
    )
