"""LinearRegression."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import linalg
from sklearn.utils.validation import check_is_fitted

from fastml._base import check_features, float_type
from fastml._core import native
from fastml._parameters import NON_NEGATIVE, Rule, check_parameters, one_of
from fastml._samples import all_finite
from fastml._types import Data, Floats
from fastml.linear_model._diagnosis import Diagnosis, critical_value, diagnose
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._least_squares import least_squares, leverage, residuals_of
from fastml.linear_model._penalised import solve_iteratively
from fastml.linear_model._positive import solve_positive
from fastml.linear_model._problem import Problem, SquaredErrorModel

# The data given to `diagnose` is the fit's if the model is this near its best fit, as a share of the targets' squares.
_SAME_FIT = 1e-6


@with_shared_docs
class LinearRegression(SquaredErrorModel):
    """Ordinary least squares, for one target or many. Where columns are dependent, it gives the shortest coefficients.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        Changes nothing: X is never changed.
    tol : float, default=1e-6
        The share of the gradient to leave, for a large sparse X. Any other is solved to rounding.
    positive : bool, default=False
        Whether to keep the coefficients from being negative.
    %(run)s

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_, singular_
        Of the centred X. They are not there with `positive`, or for a large sparse X.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4]], [0.9, 3.2, 4.8, 7.1, 9.0]
    >>> model = LinearRegression().fit(X, y)
    >>> model.coef_.round(2), model.diagnose(X, y).standard_errors.round(2)
    (array([2.01]), array([0.14, 0.06]))
    >>> [bound.round(1) for bound in model.predict_interval([[5]])]
    [array([10.2]), array([11.9])]
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**SquaredErrorModel._rules, "tol": NON_NEGATIVE}

    tol: float
    rank_: int
    _uncertainty: dict[str, Any] | None = None

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        problem = Problem.read(job, self, *data)
        no_penalties = np.zeros(problem.Y.shape[1])
        vars(self).pop("rank_", None)
        vars(self).pop("singular_", None)
        self._uncertainty = None
        if self.positive:
            fit = solve_positive(problem, no_penalties)
        elif problem.is_too_sparse_to_fill:
            fit, _ = solve_iteratively(problem, no_penalties, self.tol, None)
        else:
            fit, whitener, weight, squares = least_squares(problem)
            self.rank_ = whitener.shape[1]
            self._uncertainty = {
                "whitener": whitener,
                "means": fit.x_means,
                "at_the_means": self.fit_intercept / weight,
                "residual_squares": np.maximum(squares, 0),
                "freedom": problem.rows - self.rank_ - self.fit_intercept,
                "shortest_side": min(problem.X.shape),
            }
        self._adopt(problem, fit, problem.has_axis)

    @cached_property
    def singular_(self) -> Floats:
        if not self._uncertainty:
            raise AttributeError("singular_ is only there after a direct fit with positive=False.")
        values = np.zeros(self._uncertainty["shortest_side"], float_type(self.coef_))
        values[: self.rank_] = 1 / linalg.svdvals(self._uncertainty["whitener"])[::-1] if self.rank_ else 0
        return values

    def predict_interval(self, X: Data, level: float = 0.95, *, of: str = "observation") -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for each prediction.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        level : float, default=0.95
        of : {"observation", "mean"}, default="observation"
            Whether it is for a new observation of weight 1, or for the mean at that row.
        """
        predicted = self.predict(X)
        check_parameters("predict_interval", {"of": one_of("observation", "mean")}, {"of": of})
        if not (known := self._uncertainty):
            raise ValueError("Intervals need a fit by fastml, with positive=False, on a dense or a narrow X.")
        critical = critical_value(known["freedom"], level)
        spread = leverage(native.Job(self.n_jobs), check_features(self, X), known["whitener"], known["means"])
        variances = np.outer(spread + known["at_the_means"] + (of == "observation"), known["residual_squares"])
        half = (critical * np.sqrt(variances / known["freedom"])).reshape(predicted.shape).astype(predicted.dtype)
        if not all_finite(half):
            raise ValueError("The intervals overflowed, because X is too far from the rows of the fit.")
        return predicted - half, predicted + half

    def diagnose(self, X: Data, y: Data, sample_weight: Data = None, *, level: float = 0.95) -> Diagnosis:
        """The fit's statistics, given the data that it was fitted on. See `Diagnosis`.

        As in weighted least squares, a row's weight is the inverse of its noise's variance, and adds no degrees of
        freedom. `level` is that of the confidence intervals.
        """
        check_is_fitted(self)
        problem = Problem.read(native.Job(self.n_jobs), self, X, y, sample_weight, reset=False)
        solution, predicted = least_squares(problem), self.predict(X).reshape(len(problem.Y), -1)
        if predicted.shape != problem.Y.shape:
            raise ValueError(f"y has {problem.Y.shape[1]} targets, but the model was fitted on {predicted.shape[1]}.")
        weights, best = problem.all_weights(), problem.Y + residuals_of(problem._replace(weights=None), solution.fit)[0]
        sizes = weights @ predicted**2 + weights.sum() * np.square(self.intercept_, dtype=np.float64)
        rounding = (100 * np.finfo(self.coef_.dtype).eps) ** 2 * sizes
        allowed = _SAME_FIT * weights @ (problem.Y - solution.fit.y_means) ** 2 + rounding
        if (weights @ (predicted - best) ** 2 > allowed).any():
            raise ValueError(
                "This model is not the least-squares fit to this data. diagnose takes the X, y and sample_weight that "
                "it was fitted on, with positive=False."
            )
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(problem.X.shape[1])])
        return diagnose(problem, solution, list(names), level)
