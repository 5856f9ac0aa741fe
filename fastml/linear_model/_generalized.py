"""GeneralizedLinearModel."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.utils import Tags, column_or_1d

from fastml._base import check_features, check_targets, warn_of_shortfall
from fastml._core import native
from fastml._parameters import AT_LEAST_ONE, NONE, POSITIVE, Rule, one_of
from fastml._predictors import LINKS
from fastml._types import Data, Floats
from fastml.frozen._linear import FrozenLinear
from fastml.linear_model._diagnosis import unit_variances
from fastml.linear_model._docs import with_shared_docs
from fastml.linear_model._families import FAMILIES
from fastml.linear_model._least_squares import Solution
from fastml.linear_model._problem import Fit, Problem, SquaredErrorModel
from fastml.linear_model._reweighting import Estimate, Reweighting


@with_shared_docs
class GeneralizedLinearModel(SquaredErrorModel):
    """A model in which a link of the target's mean is linear in the features, fitted by maximum likelihood.

    Parameters
    ----------
    family : {"gaussian", "binomial", "poisson", "gamma"}, default="gaussian"
        A binomial target is 0 or 1, or a share whose number of trials is its weight.
    link : {"identity", "log", "logit", "probit", "cloglog", "inverse", "sqrt"}, optional
        By default identity, logit, log and log for the four families. Gaussian with "log" is log-linear regression.
    fit_intercept : bool, default=True
    max_iter : int, default=100
    tol : float, default=1e-6
        The length of the last step, in standard errors.
    %(run)s

    Attributes
    ----------
    coef_, intercept_, n_iter_
    standard_errors_, z_values_, p_values_ : ndarray
        Of the intercept if there is one, and then the coefficients.
    deviance_, null_deviance_, log_likelihood_, aic_ : float
    dispersion_ : float
        Pearson's estimate, or 1 for the binomial and Poisson families.

    Examples
    --------
    >>> model = GeneralizedLinearModel("poisson").fit([[0], [1], [2], [3]], [1, 2, 4, 8])
    >>> model.predict([[4]]).round(6), model.standard_errors_.round(2)
    (array([16.]), array([0.68, 0.28]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SquaredErrorModel._rules,
        "family": one_of(*FAMILIES),
        "link": NONE | one_of(*LINKS),
        "max_iter": AT_LEAST_ONE,
        "tol": POSITIVE,
    }

    family: str
    link: str | None
    max_iter: int
    tol: float
    link_: str

    def __init__(
        self,
        family: str = "gaussian",
        link: str | None = None,
        *,
        fit_intercept: bool = True,
        max_iter: int = 100,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> Self:
        """Fit the coefficients.

        A row's weight divides its variance. `offset` is added to each row's linear predictor, as the logarithm of an
        exposure is for counts.
        """
        return self._run_fit(X, y, sample_weight, offset)

    def predict(self, X: Data, *, offset: Data = None) -> NDArray[Any]:
        """The mean for each row."""
        means = super().predict(X)
        if offset is None:
            return means
        scorer = native.Scorer(self.coef_[None], np.ravel(self.intercept_))
        linear = scorer.score(native.Job(self.n_jobs), check_features(self, X))[:, 0]
        return native.invert_link(LINKS.index(self.link_), linear + self._offsets(offset, len(means))).astype(
            means.dtype
        )

    def _offsets(self, offset: Data, rows: int) -> Floats:
        try:
            return column_or_1d(check_targets(self, offset, rows))  # type: ignore[no-any-return]
        except (ValueError, TypeError) as error:
            raise ValueError(f"offset must be a finite number for each of {rows} rows.") from error

    @np.errstate(all="ignore")  # a step may leave the means that the family allows, and is then shortened
    def _fit(self, job: native.Job, *data: Any) -> None:
        if data[1] is not None and np.asarray(data[1]).dtype.kind in "US":
            raise ValueError("y holds text, but it must hold numbers. For classes, use LogisticRegression.")
        problem = Problem.read(job, self, *data[:-1]).of_one_target()
        family, y = FAMILIES[self.family], problem.Y[:, 0]
        offset: Any = 0.0 if data[-1] is None else self._offsets(data[-1], len(y))
        if problem.weights is not None and not problem.weights.all():
            rows = problem.weights.nonzero()[0]
            problem, y = problem._replace(X=problem.X[rows], Y=problem.Y[rows], weights=problem.weights[rows]), y[rows]
            offset = offset[rows] if np.ndim(offset) else offset
        if not family.allows(y).all():
            raise ValueError(
                f"The {self.family} family takes {family.targets}, but y runs from {y.min():g} to {y.max():g}."
            )
        self.link_ = self.link or family.usual_link
        method = Reweighting(problem, self.family, self.link_, offset)
        estimate, solution, self.n_iter_, left = method.run(self.tol, self.max_iter)
        if left > 1:
            warn_of_shortfall(f"It stopped after {self.n_iter_} iterations, with a step of {left:.3g} times tol left.")
        elif method.runs_away:
            warn_of_shortfall(
                "The features separate rows whose targets are all 0 or all 1, so some coefficients are infinite."
            )
        parameters = estimate.parameters
        self._adopt(problem, Fit(parameters[:-1, None], method.centre, parameters[-1:]), keeps_axis=False)
        self._store_statistics(method, estimate, solution)

    def _null_deviance(self, method: Reweighting) -> float:
        """Of the intercept and the offset alone."""
        problem = method.problem
        if self.fit_intercept and not np.ndim(method.offset):
            mean: Any = np.clip(np.average(method.y, weights=method.weights), *np.nextafter(method.family.bounds, 0.5))
            return method.deviance_at(mean)
        no_features = problem._replace(X=np.zeros((len(method.y), 1)), job=problem.job.quietly())
        bare = Reweighting(no_features, self.family, self.link_, method.offset)
        return (bare.run(self.tol, self.max_iter)[0] if self.fit_intercept else bare.at(np.zeros(2))).deviance

    def _store_statistics(self, method: Reweighting, estimate: Estimate, solution: Solution) -> None:
        family, y, weights, means = method.family, method.y, method.weights, estimate.means
        terms, dispersion = solution.whitener.shape[1] + self.fit_intercept, np.float64(1)
        if family.has_dispersion:
            dispersion = np.einsum("i,i", weights, (y - means) ** 2 / family.variance(means)) / (len(y) - terms)
        # Only plain least squares has a closed form for the likeliest dispersion, and statsmodels uses it there.
        scale = (
            np.float64(estimate.deviance / len(y))
            if (self.family, self.link_) == ("gaussian", "identity")
            else dispersion
        )
        log_likelihood = family.best_log_likelihood(y, weights, scale).sum() - estimate.deviance / (2 * scale)
        errors = np.sqrt(dispersion * unit_variances(solution, self.fit_intercept))
        z_values = np.append([self.intercept_] * self.fit_intercept, self.coef_) / errors
        self._store(
            standard_errors_=errors,
            z_values_=z_values,
            p_values_=2 * special.ndtr(-abs(z_values)),
            deviance_=estimate.deviance,
            null_deviance_=self._null_deviance(method),
            dispersion_=float(dispersion),
            log_likelihood_=float(log_likelihood),
            aic_=float(2 * (terms - log_likelihood)),
        )

    def _describe(self) -> FrozenLinear:
        return replace(super()._describe(), link=LINKS.index(self.link_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.positive_only = False, self.family != "gaussian"
        return tags
