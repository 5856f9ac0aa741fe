"""ElasticNet and Lasso."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from fastml._base import as_configured_csr, warn_of_shortfall
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, NON_NEGATIVE, RANDOM_STATE, SHARE, Rule, instance, one_of
from fastml._types import Data, Floats, Seed
from fastml.linear_model._descent import Descent, solve_lasso, stopping_at
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._least_squares import least_squares
from fastml.linear_model._penalised import solve_iteratively
from fastml.linear_model._positive import solve_positive
from fastml.linear_model._problem import Fit, Problem, SquaredErrorModel


class Descending(SquaredErrorModel):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **SquaredErrorModel._rules,
        "precompute": BOOLEAN | one_of("auto") | instance("a Gram matrix", np.ndarray),
        "max_iter": AT_LEAST_ONE,
        "tol": NON_NEGATIVE,
        "random_state": RANDOM_STATE,
        "selection": one_of("cyclic", "random"),
    }

    max_iter: int
    tol: float
    l1_ratio: Any = 1.0

    def _warn_if_short(self, job: native.Job, shortfall: float) -> None:
        if shortfall > 1:
            limit = "max_time" if job.out_of_time() else "max_iter"
            warn_of_shortfall(
                f"Objective did not converge: it reached {limit} with a duality gap of {shortfall:.3g} times its "
                f"tolerance. Raise {limit} or alpha."
            )

    def _descend(self, problem: Problem, descent: Descent, alpha: float, l1_ratio: float, starts: Any) -> None:
        (l1, l2), job = descent.penalties(np.array([alpha]), l1_ratio)[0], problem.job.quietly()
        rules = [stopping_at(self.tol, quadratic, self.max_iter, self.positive) for quadratic in descent.targets]
        found = (
            solve_lasso(job, quadratic, l1, l2, rule, start)
            for quadratic, rule, start in zip(descent.targets, rules, starts, strict=True)
        )
        solutions, rounds, gaps = zip(*found, strict=True)
        self._warn_if_short(job, max(gap / rule.gap_tolerance for gap, rule in zip(gaps, rules, strict=True)))
        fit = Fit(np.array(solutions).T, descent.x_means, descent.y_means)
        self._finish(problem, fit, list(rounds), np.divide(gaps, descent.weight))

    def _finish(self, problem: Problem, fit: Fit, rounds: list[int], gaps: Floats) -> None:
        several = len(rounds) > 1
        self._adopt(problem, fit, several)
        self._store(n_iter_=rounds if several else rounds[0], dual_gap_=gaps if several else gaps[0])

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        return as_configured_csr(np.atleast_2d(self.coef_))


@with_shared_docs
class ElasticNet(Descending):
    """Least squares with L1 and L2 penalties, by coordinate descent.

    It minimises half the mean squared error, plus `alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)`.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    warm_start : bool, default=False
        Whether a fit begins at the last one's coefficients.
    %(descent)s
    %(run)s

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_, sparse_coef_, dual_gap_, n_iter_

    Examples
    --------
    >>> ElasticNet(alpha=0.5).fit([[-1, 0.1], [0, -0.2], [1, 0.1]], [-2, 0, 2]).coef_.round(2)
    array([1.18, 0.  ])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Descending._rules,
        "alpha": NON_NEGATIVE,
        "l1_ratio": SHARE,
        "warm_start": BOOLEAN,
    }

    alpha: float
    warm_start: bool

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None, check_input: bool = True) -> Self:
        """Fit the coefficients. The input is checked whatever `check_input` is, because that costs nothing."""
        return self._run_fit(X, y, sample_weight)

    def _least_squares(self, problem: Problem) -> Fit:
        no_penalties = np.zeros(problem.Y.shape[1])
        if self.positive:
            return solve_positive(problem, no_penalties)
        if problem.is_too_sparse_to_fill:
            return solve_iteratively(problem, no_penalties, self.tol, None)[0]
        return least_squares(problem).fit

    def _fit(self, job: native.Job, *data: Any) -> None:
        problem = Problem.read(job, self, *data)
        shape = problem.Y.shape[1], problem.X.shape[1]
        if self.alpha == 0:
            self._finish(problem, self._least_squares(problem), [1] * shape[0], np.zeros(shape[0]))
            return
        starts = np.atleast_2d(self.coef_) if self.warm_start and "coef_" in vars(self) else np.zeros(shape)
        if starts.shape != shape:
            raise ValueError(f"warm_start needs the same targets and features, but {starts.shape} became {shape}.")
        self._descend(problem, Descent(problem), self.alpha, self.l1_ratio, starts)


@with_shared_docs
class Lasso(ElasticNet):
    """Least squares with an L1 penalty, which leaves many coefficients at zero.

    It minimises half the mean squared error, plus `alpha * |w|_1`. Its attributes are `ElasticNet`'s.

    Parameters
    ----------
    alpha : float, default=1.0
    warm_start : bool, default=False
        Whether a fit begins at the last one's coefficients.
    %(descent)s
    %(run)s

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[-1, 0.1], [0, -0.2], [1, 0.1]], [-2, 0, 2]).coef_.round(2)
    array([1.25, 0.  ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())
