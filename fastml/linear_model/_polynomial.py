"""PolynomialRegression."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from fastml._base import Described, Regressor, TakesSparse, make_read_only
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, RUN_RULES, Rule, one_of
from fastml._predictors import Terms
from fastml._samples import check_finite, densified
from fastml._types import Data, Floats, Indices
from fastml.frozen._linear import FrozenLinear
from fastml.linear_model._chebyshev import Basis, count_terms
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._least_squares import Solution, least_squares, residuals_of
from fastml.linear_model._problem import Problem

_MOST_TERMS, _MOST_TERMS_TO_TRY = 10_000, 1000
_ROUNDING = 1e-24  # errors that differ by this share of the targets' squares are a tie, which the lower degree wins


def _leave_one_out_error(problem: Problem, solution: Solution) -> float:
    weights = problem.all_weights()
    freedom = 1 - weights * solution.leverage(problem.job, problem.X, fits_intercept=True)
    if freedom.min() < 1e-10:
        return np.inf
    errors = residuals_of(problem, solution.fit)[0] / freedom[:, None]
    return float((errors**2).sum() / weights.sum() / errors.shape[1])


@with_shared_docs
class PolynomialRegression(TakesSparse, MultiOutputMixin, Regressor, Described):
    """Least squares on every product of the features up to a degree. High degrees and large offsets cost it no digits.

    Parameters
    ----------
    degree : int or "auto", default="auto"
        "auto" takes the one with the least leave-one-out error.
    max_degree : int, default=10
        For "auto", which also stops at 1,000 terms, or at as many as there are rows.
    %(threads)s

    Attributes
    ----------
    degree_ : int
    loo_errors_ : ndarray
        With "auto", the mean squared leave-one-out error of each degree that it tried, from 1.
    coef_, intercept_, powers_ : ndarray
        The polynomial in plain powers: term `t` is `coef_[t]` times each feature to its power in `powers_[t]`. They
        are for reading; `predict` uses a better conditioned form.

    Examples
    --------
    >>> model = PolynomialRegression().fit([[x] for x in range(8)], [3 - x + 2 * x**2 for x in range(8)])
    >>> model.degree_, model.coef_.round(6)
    (2, array([-1.,  2.]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "degree": AT_LEAST_ONE | one_of("auto"),
        "max_degree": AT_LEAST_ONE,
    }

    degree: int | str
    max_degree: int
    _basis: dict[str, Any]
    _weights: Floats  # with the constant first on the last axis

    def __init__(self, degree: int | str = "auto", *, max_degree: int = 10, n_jobs: int | None = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the polynomial. In leave-one-out, a row is left out with all its weight."""
        return self._run_fit(X, y, sample_weight)

    def predict(self, X: Data) -> NDArray[Any]:
        """A value for each row, or for each row and target."""
        return self._answer("predict", X)  # type: ignore[no-any-return]

    def _degrees(self, rows: int, features: int) -> list[int]:
        if isinstance(self.degree, str):
            most = min(_MOST_TERMS_TO_TRY, rows - 2)
            return [1, *(d for d in range(2, min(self.max_degree, most) + 1) if count_terms(features, d) <= most)]
        if self.degree > _MOST_TERMS or count_terms(features, self.degree) > max(features, _MOST_TERMS):
            raise ValueError(f"Degree {self.degree} in {features} features is over {_MOST_TERMS} terms. Lower it.")
        return [int(self.degree)]

    def _fit(self, job: native.Job, *data: Any) -> None:
        problem = Problem.read(job, self, *data)
        rows, features = problem.X.shape
        degrees = self._degrees(problem.rows, features)
        require_memory(8 * rows * count_terms(features, degrees[-1]), "The polynomial's terms", "Lower the degree.")
        check_finite(problem.X)
        counted: Any = problem.X if problem.weights is None else problem.X[problem.weights > 0]
        lows, highs = (
            np.ravel(densified(end)).astype(np.float64) for end in (counted.min(axis=0), counted.max(axis=0))
        )
        basis = Basis.spanning(lows, highs, degrees[-1])
        values = basis.values(job, problem.X)
        problems = [problem._replace(X=values[:, : count_terms(features, degree)]) for degree in degrees]
        solutions, best = [least_squares(each) for each in problems], 0
        vars(self).pop("loo_errors_", None)
        if self.degree == "auto":
            self.loo_errors_ = errors = np.array(list(map(_leave_one_out_error, problems, solutions)))
            best = int((errors <= errors.min() + _ROUNDING * (problem.Y**2).mean()).argmax())
        coefficients, x_means, y_means = solutions[best].fit
        weights = np.vstack([y_means - x_means @ coefficients, coefficients]).T.copy()
        self._store(
            degree_=degrees[best],
            _basis=basis._replace(table=basis.table[: 3 * len(coefficients)].copy())._asdict(),
            _weights=weights if problem.has_axis else weights[0],
        )

    def _describe(self) -> FrozenLinear:
        weights = self._weights
        return FrozenLinear(
            None, weights[..., 1:], weights[..., :1].ravel(), terms=Terms.POLYNOMIAL.value, **self._basis
        )

    def _in_plain_powers(self) -> Floats:
        check_is_fitted(self)
        make_read_only(weights := Basis(**self._basis).as_powers(self._weights))
        return weights

    @property
    def coef_(self) -> Floats:
        return self._in_plain_powers()[..., 1:]

    @property
    def intercept_(self) -> Any:
        return self._in_plain_powers().T[0]

    @property
    def powers_(self) -> Indices:
        check_is_fitted(self)
        return Basis(**self._basis).powers()
