"""Ridge and RidgeCV."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV

from fastml._base import float_type
from fastml._core import native
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    CALLABLE,
    NON_NEGATIVE,
    NONE,
    RANDOM_STATE,
    Rule,
    instance,
    one_of,
    sequence_of,
)
from fastml._types import Data, Floats, Seed
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._least_squares import least_squares
from fastml.linear_model._leave_one_out import leave_one_out
from fastml.linear_model._penalised import solve_directly, solve_iteratively
from fastml.linear_model._positive import has_many_features, solve_positive, solve_positive_iteratively
from fastml.linear_model._problem import Fit, Problem, SquaredErrorModel

_PENALTIES = NON_NEGATIVE | sequence_of(NON_NEGATIVE)


@with_shared_docs
class Ridge(SquaredErrorModel):
    """Least squares with a penalty on the squares of the coefficients.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1.0
        The penalty's weight.
    fit_intercept : bool, default=True
    max_iter, tol : int and float, default=None and 1e-4
        For a large sparse X, the most steps, and the share of the gradient to leave. With `positive`, they are also
        for an X with over 500 features and fewer rows, and the share is squared. Any other X is solved directly.
    positive : bool, default=False
        Whether to keep the coefficients from being negative.
    solver, copy_X, random_state
        Hints, which change nothing. X is never changed, and its shape decides the method.
    %(run)s

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_, n_iter_, solver_

    Examples
    --------
    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [-2, 0, 2]).coef_.round(6)
    array([1.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SquaredErrorModel._rules,
        "alpha": _PENALTIES,
        "max_iter": NONE | AT_LEAST_ONE,
        "tol": NON_NEGATIVE,
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
        "random_state": RANDOM_STATE,
    }

    alpha: Any
    max_iter: int | None
    tol: float

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        problem = Problem.read(job, self, *data)
        targets, given = problem.Y.shape[1], np.array(self.alpha, np.float64, ndmin=1)
        if len(given) not in (1, targets):
            raise ValueError(f"Number of targets and number of penalties do not correspond: {len(given)} != {targets}")
        penalties, solver, steps = given.repeat(targets // len(given)), "cholesky", None
        if self.positive and penalties.all() and has_many_features(problem):
            fit, counts = solve_positive_iteratively(problem, penalties, self.tol, self.max_iter)
            solver, steps = "lbfgs", np.array(counts, np.int32)
        elif self.positive:
            fit, solver = solve_positive(problem, penalties), "nnls"
        elif problem.is_too_sparse_to_fill:
            fit, count = solve_iteratively(problem, penalties, self.tol, self.max_iter)
            solver, steps = "sparse_cg", np.full(targets, count, np.int32)
        else:
            fit = solve_directly(problem, penalties) if penalties.any() else least_squares(problem).fit
        self._store(solver_=solver, n_iter_=steps)
        self._adopt(problem, fit, targets > 1)


class _Predicted(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


@with_shared_docs
class RidgeCV(SquaredErrorModel):
    """Ridge regression whose penalty is chosen by cross-validation, by default leaving out one row in closed form.

    Parameters
    ----------
    alphas : array-like, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str or callable, optional
        By default the mean squared error for leave-one-out, and R^2 for folds.
    cv : int, splitter or iterable of splits, optional
    gcv_mode : str, optional
        A hint, which changes nothing.
    store_cv_results : bool, default=False
        Whether to keep each row's squared error, or with `scoring` its prediction. Only for leave-one-out.
    alpha_per_target : bool, default=False
        Only for leave-one-out.
    %(threads)s

    Attributes
    ----------
    alpha_, best_score_, cv_results_, coef_, intercept_

    Examples
    --------
    >>> RidgeCV().fit([[0], [1], [2], [3]], [0, 2.1, 3.9, 6]).alpha_
    0.1
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SquaredErrorModel._rules,
        "alphas": _PENALTIES,
        "scoring": NONE | instance("a scorer's name", str) | CALLABLE,
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),
        "store_cv_results": BOOLEAN,
        "alpha_per_target": BOOLEAN,
    }

    alphas: Any
    scoring: Any
    cv: Any
    store_cv_results: bool
    alpha_per_target: bool

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, groups: Data = None) -> Self:
        """Choose the penalty, and fit all the rows with it. `groups` is for the splitter."""
        return self._run_fit(X, y, sample_weight, groups)

    def _fit(self, job: native.Job, *data: Any) -> None:
        problem = Problem.read(job, self, *data[:-1])
        penalties = np.array(self.alphas, np.float64, ndmin=1)
        vars(self).pop("cv_results_", None)
        if self.cv is not None:
            self._search_folds(problem, penalties, data[-1])
        elif not penalties.all():
            raise ValueError("Leave-one-out needs alphas that are above 0. Give cv to try 0.")
        else:
            self._leave_one_out(problem, penalties)

    def _search_folds(self, problem: Problem, penalties: Floats, groups: Data) -> None:
        for name in ("store_cv_results", "alpha_per_target"):
            if getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        ridge = Ridge(fit_intercept=self.fit_intercept, n_jobs=self.n_jobs)
        search = GridSearchCV(
            ridge, {"alpha": penalties.tolist()}, cv=self.cv, scoring=self.scoring, error_score="raise"
        )
        given = {
            name: value
            for name, value in {"sample_weight": problem.weights, "groups": groups}.items()
            if value is not None
        }
        best = search.fit(problem.X, _without_lone_axis(problem.Y), **given).best_estimator_
        self._store(coef_=best.coef_, intercept_=best.intercept_, alpha_=best.alpha, best_score_=search.best_score_)

    def _judge(self, problem: Problem, errors: Floats) -> tuple[Floats, Floats]:
        """Each target's score, and each row's result."""
        apart, targets = self.alpha_per_target, problem.Y.shape[1]
        if self.scoring is None:
            squares = errors**2 if problem.weights is None else errors**2 * problem.weights[:, None]
            return -squares.mean(axis=0) if apart else np.full(targets, -squares.mean()), squares
        scorer, predicted = get_scorer(self.scoring), problem.Y - errors
        weighted = {} if problem.weights is None else {"sample_weight": problem.weights}
        pairs = (
            zip(predicted.T, problem.Y.T, strict=True) if apart else [map(_without_lone_axis, (predicted, problem.Y))]
        )
        return np.resize([scorer(_Predicted(), *pair, **weighted) for pair in pairs], targets), predicted

    def _leave_one_out(self, problem: Problem, penalties: Floats) -> None:
        fits, scores, results = list[Fit](), list[Floats](), list[Floats]()
        for fit, errors in leave_one_out(problem, penalties):
            score, result = self._judge(problem, errors)
            fits.append(fit)
            scores.append(score)
            results += [result if problem.has_axis else result[:, 0]] * self.store_cv_results
        winners = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        chosen = np.column_stack([fits[winner].coefficients[:, target] for target, winner in enumerate(winners)])
        self._adopt(problem, fits[0]._replace(coefficients=chosen), len(winners) > 1)
        alphas, best = penalties[winners], np.array(scores)[winners, np.arange(len(winners))]
        apart = self.alpha_per_target and len(winners) > 1
        self._store(alpha_=alphas if apart else alphas.item(0), best_score_=best if apart else best.item(0))
        if self.store_cv_results:
            self._store(cv_results_=np.stack(results, axis=-1, dtype=float_type(problem.X)))


def _without_lone_axis(Y: Floats) -> Floats:
    return Y[:, 0] if Y.shape[1] == 1 else Y
