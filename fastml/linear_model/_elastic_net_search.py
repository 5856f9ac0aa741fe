"""ElasticNetCV and LassoCV."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import Tags

from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, NON_NEGATIVE, POSITIVE, SHARE, Rule, sequence_of
from fastml._samples import runs_of
from fastml._types import Data, Floats, Indices, Seed
from fastml.linear_model._descent import Descent, stopping_at
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._elastic_net import Descending
from fastml.linear_model._least_squares import residuals_of
from fastml.linear_model._problem import Fit, Problem

_BLOCK_VALUES = 1 << 17


def _test_errors(problem: Problem, descent: Descent, solutions: Floats, rows: Indices) -> Floats:
    """Each solution's weighted mean squared error on those rows."""
    is_dense, weights = isinstance(problem.X, np.ndarray), problem.all_weights()
    intercepts = descent.y_means - (
        np.zeros(len(solutions)) if is_dense else np.einsum("kj,j", solutions, descent.x_means)
    )
    scorer = native.Scorer(np.asfortranarray(solutions), intercepts, descent.x_means if is_dense else None)
    sums = np.zeros(len(solutions))
    for run in runs_of(len(rows), _BLOCK_VALUES / len(solutions)):
        errors = scorer.score(problem.job, problem.X[rows[run]])
        errors -= problem.Y[rows[run]]
        sums += native.sum_groups(problem.job, errors, weights[rows[run]], None, 1, None, True)[1][0]
    return sums / weights[rows].sum()  # type: ignore[no-any-return]


@with_shared_docs
class ElasticNetCV(Descending):
    """An `ElasticNet` whose penalties are chosen by cross-validation along a path.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
    eps : float, default=1e-3
        The least alpha over the greatest, which is the least that leaves every coefficient at zero.
    alphas : int or array-like, default=100
        How many to try, or which.
    cv : int, splitter or iterable of splits, optional
        By default five folds.
    %(descent)s
    %(run)s

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_, coef_, intercept_, dual_gap_, n_iter_
    mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), without any axis of length 1

    Examples
    --------
    >>> X = [[row, row %% 3] for row in range(20)]
    >>> ElasticNetCV().fit(X, [2 * row for row in range(20)]).coef_.round(1)
    array([2., 0.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Descending._rules,
        "l1_ratio": SHARE | sequence_of(SHARE),
        "eps": POSITIVE,
        "alphas": AT_LEAST_ONE | sequence_of(NON_NEGATIVE),
    }

    eps: float
    alphas: Any
    cv: Any

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None) -> Self:
        """Choose the penalties, and fit all the rows with them. `groups` is for the splitter."""
        return self._run_fit(X, y, sample_weight, groups)

    def _grid(self, problem: Problem, whole: Descent, ratios: Floats) -> Floats:
        """A falling row of alphas for each ratio."""
        if np.ndim(self.alphas):
            return np.tile(np.sort(np.array(self.alphas, np.float64))[::-1], (len(ratios), 1))
        if not ratios.all():
            raise ValueError("Automatic alpha grid generation is not supported for l1_ratio=0. Give the alphas.")
        slopes = -residuals_of(problem, Fit(np.zeros((len(whole.x_means), 1)), whole.x_means, whole.y_means))[1]
        steepest = (slopes if self.positive else abs(slopes)).max() / whole.weight
        if not steepest > 0:
            return np.full((len(ratios), self.alphas), np.finfo(np.float64).resolution)
        return np.outer(steepest / ratios, self.eps ** np.linspace(0, 1, self.alphas))

    def _fold_errors(
        self, problem: Problem, ratios: Floats, grid: Floats, train: Indices, test: Indices
    ) -> tuple[Floats, float]:
        weights = np.bincount(train, minlength=len(problem.Y)) * problem.all_weights()
        if not (weights.any() and problem.all_weights()[test].any()):
            raise ValueError("A fold has no rows with any weight to train or to test on. Drop those rows, or shuffle.")
        descent, errors, worst = Descent(problem._replace(weights=weights), for_a_path=True), list[Floats](), 0.0
        (quadratic,), start = descent.targets, np.zeros(problem.X.shape[1])
        stopping = stopping_at(self.tol, quadratic, self.max_iter, self.positive)
        for ratio, alphas in zip(ratios, grid, strict=True):
            solutions, reports = native.lasso_path(
                problem.job, quadratic, descent.penalties(alphas, ratio), stopping, start
            )
            errors.append(_test_errors(problem, descent, solutions, test))
            worst = max(worst, reports["gap"].max() / stopping.gap_tolerance)
        return np.array(errors), worst

    def _fit(self, job: native.Job, *data: Any) -> None:
        problem = Problem.read(job.quietly(), self, *data[:-1]).of_one_target()
        y = problem.Y[:, 0]
        whole, ratios = Descent(problem, for_a_path=True), np.array(self.l1_ratio, np.float64, ndmin=1)
        grid, rows = self._grid(problem, whole, ratios), np.arange(len(y))
        folds, found = list(check_cv(self.cv).split(problem.X, y, data[-1])), list[tuple[Floats, float]]()
        for train, test in folds:
            found.append(self._fold_errors(problem, ratios, grid, rows[train], rows[test]))
            job.report(len(found) / (len(folds) + 1))
        self._warn_if_short(job, max(shortfall for _, shortfall in found))
        errors = np.stack([each for each, _ in found], axis=-1)
        ratio, place = np.unravel_index(errors.mean(axis=-1).argmin(), grid.shape)
        alphas = grid if len(ratios) > 1 and not np.ndim(self.alphas) else grid[0]
        self._store(mse_path_=errors.squeeze(), alphas_=alphas, alpha_=grid[ratio, place])
        if "l1_ratio" in vars(self):
            self._store(l1_ratio_=ratios[ratio])
        self._descend(
            problem, whole, float(grid[ratio, place]), float(ratios[ratio]), np.zeros((1, problem.X.shape[1]))
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


@with_shared_docs
class LassoCV(ElasticNetCV):
    """A `Lasso` whose penalty is chosen by cross-validation along a path. See `ElasticNetCV`.

    Examples
    --------
    >>> X = [[row, row %% 3] for row in range(20)]
    >>> LassoCV().fit(X, [2 * row for row in range(20)]).coef_.round(1)
    array([2., 0.])
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
