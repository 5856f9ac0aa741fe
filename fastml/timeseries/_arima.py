"""ARIMA, with given orders or with the best."""

import math
from collections.abc import Mapping
from itertools import accumulate, product
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, sharing_docs, warn_caller, warn_of_shortfall
from fastml._core import native
from fastml._parameters import (
    AT_LEAST_ONE,
    BOOLEAN,
    NONE,
    POSITIVE,
    PROPER_FRACTION,
    RUN_RULES,
    Rule,
    check_parameters,
    one_of,
)
from fastml._signals import read_series
from fastml._types import Data, Floats
from fastml.timeseries._index import Labels, labelled, labels_of
from fastml.timeseries._orders import PARTS, Orders, orders_rule
from fastml.timeseries._process import Process

_ROOT_MARGIN = 1.01
_CALL_RULES = {
    "steps": AT_LEAST_ONE,
    "level": PROPER_FRACTION,
    "noise_variance": NONE | POSITIVE,
}
_PLAIN_RULE, _SEASONAL_RULE = orders_rule("p, d, q"), orders_rule("P, D, Q, period")

_with_shared_docs = sharing_docs(
    parameters="""
        fit_mean : bool or "auto", default="auto"
            Whether the differences have a mean, which after one difference is a drift. "auto" fits one unless there are
            two differences or more.
        method : {"likelihood", "least_squares"}, default="likelihood"
            The exact likelihood, or the squares of the one-step errors given the first values.
        max_iter : int, default=500
        """,
    attributes="""
        ar_, ma_, seasonal_ar_, seasonal_ma_ : ndarray
            With statsmodels' signs: w[t] = ar_[0] w[t - 1] + ... + e[t] + ma_[0] e[t - 1] + ..., where w is the
            differences less `mean_`.
        mean_, noise_variance_ : float
        log_likelihood_, aic_, bic_ : float
            Exact, with either method. `n_samples_` is the number of values that they count.
        params_, param_names_, standard_errors_
            The coefficients, and then the mean if it is fitted.
        residuals_ : ndarray or Series
            The one-step errors, which are NaN in gaps and for the values that differencing takes.
        order_, seasonal_order_, n_iter_
        """,
)


class _Forecaster(Estimator[Process]):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "fit_mean": BOOLEAN | one_of("auto"),
        "method": one_of("likelihood", "least_squares"),
        "max_iter": AT_LEAST_ONE,
    }
    _model_attributes = frozenset({"ar_", "ma_", "seasonal_ar_", "seasonal_ma_"})

    fit_mean: bool | str
    method: str
    max_iter: int
    order_: tuple[int, ...]
    seasonal_order_: tuple[int, ...]
    mean_: float
    noise_variance_: float
    _has_mean: bool
    _values: Floats
    _labels: Labels

    def _candidates(self) -> list[Orders]:
        raise NotImplementedError

    def _choose(self, fits: list[dict[str, Any]]) -> dict[str, Any]:
        return fits[0]

    def _fits_mean(self, orders: Orders) -> bool:
        return orders.differences + orders.seasonal_differences < 2 if self.fit_mean == "auto" else bool(self.fit_mean)

    def fit(self, y: Data) -> Self:
        """Fit one series of evenly spaced values, in which NaN is a gap."""
        return self._run_fit(y)

    def fit_many(self, series: Data) -> Any:
        """Fit a copy of this model to each series, on all cores.

        The series are the items of a list, the rows of an array, the values of a dict or the columns of a data frame.
        For the last two it returns a dict of models, and otherwise a list.
        """
        check_parameters(type(self).__name__, self._rules, vars(self))
        if not hasattr(series, "__iter__"):
            raise TypeError(f"fit_many takes a list, an array, a dict or a data frame of series. Got {series!r}.")
        named = {name: series[name] for name in series.columns} if hasattr(series, "columns") else series
        has_names = isinstance(named, Mapping)
        named = named if has_names else dict(enumerate(series))
        with self._job() as job:
            states = self._fit_each(job, {f"The series {name!r}": y for name, y in named.items()})
        models, parameters = [object.__new__(type(self)) for _ in states], self.get_params(deep=False)  # type: ignore[no-untyped-call]
        for model, state in zip(models, states, strict=True):
            model._store(**parameters, **state)
        return dict(zip(named, models, strict=True)) if has_names else models

    def _fit(self, job: native.Job, *data: Any) -> None:
        self._store(**self._fit_each(job, {"y": data[0]})[0])

    def _requests(self, values: Floats, name: str, candidates: list[Orders]) -> list[tuple[Floats, Orders, bool]]:
        """Those of the candidates that the series is long enough for, which must include the first."""
        known, requests = len(values) - np.count_nonzero(np.isnan(values)), []
        for orders in candidates:
            fits_mean = self._fits_mean(orders)
            given = (orders.ar + orders.seasonal_ar * orders.period) * (self.method == "least_squares")
            if known >= (needed := orders.lost + given + sum(orders.counts) + fits_mean + 1):
                requests.append((values, orders, fits_mean))
            elif not requests:
                raise ValueError(f"{name} has {known} known values, but these orders need at least {needed}.")
        return requests

    def _fit_each(self, job: native.Job, series: dict[str, Data]) -> list[dict[str, Any]]:
        candidates, labels = self._candidates(), list(map(labels_of, series.values()))
        groups = [self._requests(read_series(y, name).copy(), name, candidates) for name, y in series.items()]
        requests = [request for group in groups for request in group]
        outcomes = native.fit_arimas(job, requests, self.method == "least_squares", self.max_iter)
        if shortfalls := [outcome[-1] for outcome in outcomes if outcome[-1]]:
            warn_of_shortfall(
                f"{len(shortfalls)} of {len(outcomes)} fits reached {'max_time' if job.out_of_time() else 'max_iter'}, "
                f"with a gradient of up to {max(shortfalls):.3g}. Allow them more, or lower the orders."
            )
        fits = map(_attributes, requests, outcomes)
        return [
            self._choose([next(fits) for _ in group]) | {"_labels": each}
            for group, each in zip(groups, labels, strict=True)
        ]

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mean_":
            vars(self).pop("_predictor", None)
        super().__setattr__(name, value)

    def _build_predictor(self) -> Process:
        parts = [vars(self)[f"{name}_"] for name in PARTS]
        return Process.of(Orders.of(self.order_, self.seasonal_order_), parts, self.mean_)

    def _series(self, y: Data) -> tuple[Floats, Labels]:
        check_is_fitted(self)
        return (self._values, self._labels) if y is None else (read_series(y, "y"), labels_of(y))

    def forecast(self, steps: int = 1, *, y: Data = None, return_interval: bool = False, level: float = 0.95) -> Any:
        """The values that follow the fitted series, or `y`. A pandas index is continued.

        With `return_interval`, it returns them and the lower and upper ends of an interval for each. Those allow for
        the shocks to come, but not for error in the coefficients.
        """
        check_parameters("forecast", _CALL_RULES, locals())
        values, labels = self._series(y)
        means, variances = (each[-steps:].copy() for each in self._predictor.predict(values, steps, return_interval))
        if np.isnan(means).any():
            warn_caller("Some forecasts are NaN, because the series has too few known values in their season.")
        if not return_interval:
            return labelled(labels, means, follows=True)[0]
        half = special.ndtri((1 + level) / 2) * np.sqrt(variances * self.noise_variance_)
        return tuple(labelled(labels, means, means - half, means + half, follows=True))

    def predict(self, y: Data = None) -> Any:
        """Each value of the fitted series, or of `y`, from those before it. Those that differencing takes are NaN."""
        values, labels = self._series(y)
        return labelled(labels, self._predictor.predict(values)[0])[0]

    def log_likelihood(
        self,
        y: Data = None,
        *,
        ar: Data = None,
        ma: Data = None,
        seasonal_ar: Data = None,
        seasonal_ma: Data = None,
        mean: float | None = None,
        noise_variance: float | None = None,
    ) -> float:
        """The exact log likelihood of `y`, or of the fitted series, at these parameters.

        Those that are not given are the fitted ones, or before a fit zeros. The noise's variance is by default the best
        for the others.
        """
        check_parameters("log_likelihood", _CALL_RULES, locals())
        state = vars(self)
        if "order_" not in state:
            check_parameters(type(self).__name__, self._rules, state)
        orders = self._predictor.orders if "order_" in state else self._candidates()[-1]
        parts = [
            state.get(f"{name}_", np.zeros(count)) if given is None else np.atleast_1d(given)
            for name, count, given in zip(PARTS, orders.counts, (ar, ma, seasonal_ar, seasonal_ma), strict=True)
        ]
        process = Process.of(orders, parts, state.get("mean_", 0.0) if mean is None else mean)
        best, deviation, count = process.score(self._series(y)[0] if y is None else read_series(y, "y"))
        ratio = 1 if noise_variance is None else deviation / math.sqrt(noise_variance)
        return best + count * (math.log(ratio) + (1 - ratio * ratio) / 2)

    @property
    def residuals_(self) -> Any:
        return -(self.predict() - self._values)

    @property
    def params_(self) -> Floats:
        return self._predictor.point[: len(self.param_names_)].copy()

    @property
    def param_names_(self) -> list[str]:
        counts = zip(PARTS, self._predictor.orders.counts, strict=True)
        return [f"{name}{lag + 1}" for name, count in counts for lag in range(count)] + ["mean"] * self._has_mean

    @property
    def standard_errors_(self) -> Floats:
        return self._predictor.standard_errors(self._values, self._has_mean)


def _attributes(
    request: tuple[Floats, Orders, bool], outcome: tuple[Floats, float, float, int, int, float]
) -> dict[str, Any]:
    (values, orders, has_mean), (point, log_likelihood, deviation, count, steps, _) = request, outcome
    if not math.isfinite(deviation * deviation + log_likelihood):
        raise ValueError("The series' variance overflows. Scale it down.")
    size, ends = len(point) + has_mean, (0, *accumulate(orders.counts))
    return {f"{name}_": point[ends[k] : ends[k + 1]] for k, name in enumerate(PARTS)} | {
        "order_": orders[:3],
        "seasonal_order_": orders[3:],
        "mean_": float(point[-1]),
        "noise_variance_": deviation * deviation,
        "log_likelihood_": log_likelihood,
        "aic_": 2 * size - 2 * log_likelihood,
        "bic_": math.log(max(1, count)) * size - 2 * log_likelihood,
        "n_samples_": count,
        "n_iter_": steps,
        "_has_mean": has_mean,
        "_values": values,
    }


def _is_spurious(fit: dict[str, Any]) -> bool:
    """A lone MA term on the unit circle is what one difference too many leaves."""
    pairs = (fit["ar_"], fit["ma_"]), (fit["seasonal_ar_"], fit["seasonal_ma_"])
    return any(
        len(ar) + len(ma) > 1 and not native.is_stable(ma * _ROOT_MARGIN ** np.arange(1, len(ma) + 1))
        for ar, ma in pairs
        if len(ma)
    )


@_with_shared_docs
class ARIMA(_Forecaster):
    """An autoregressive, integrated, moving-average model of one series. It is kept stationary and invertible.

    Parameters
    ----------
    order : (p, d, q), default=(1, 0, 0)
        The numbers of AR coefficients, of differences and of MA coefficients.
    seasonal_order : (P, D, Q, period), default=(0, 0, 0, 0)
    %(parameters)s
    %(run)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> ARIMA((0, 1, 0)).fit([1, 3, 5, 7, float("nan"), 11]).forecast(2).round(6)
    array([13., 15.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Forecaster._rules,
        "order": _PLAIN_RULE,
        "seasonal_order": _SEASONAL_RULE,
    }

    order: Any
    seasonal_order: Any

    def __init__(
        self,
        order: Any = (1, 0, 0),
        seasonal_order: Any = (0, 0, 0, 0),
        *,
        fit_mean: bool | str = "auto",
        method: str = "likelihood",
        max_iter: int = 500,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _candidates(self) -> list[Orders]:
        return [Orders.of(self.order, self.seasonal_order)]


@_with_shared_docs
class AutoARIMA(_Forecaster):
    """The `ARIMA` model with the least AIC or BIC, of all whose orders are up to the given ones.

    Parameters
    ----------
    max_order : (p, d, q), default=(3, 0, 3)
    max_seasonal_order : (P, D, Q, period), default=(0, 0, 0, 0)
        d, D and the period are taken as they are, because likelihoods of different differences can't be compared.
    criterion : {"aic", "bic"}, default="aic"
    %(parameters)s
    %(run)s

    Attributes
    ----------
    criteria_ : ndarray of shape (p + 1, q + 1, P + 1, Q + 1)
        Of each candidate. It is infinite for one that the series is too short for, and for one whose MA roots are
        within 1%% of the unit circle, where chance makes peaks that forecast badly. A lone MA term is let be.
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> shocks = np.random.default_rng(0).standard_normal(501)
    >>> AutoARIMA(criterion="bic").fit(shocks[1:] + 0.8 * shocks[:-1]).order_
    (0, 0, 1)
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Forecaster._rules,
        "max_order": _PLAIN_RULE,
        "max_seasonal_order": _SEASONAL_RULE,
        "criterion": one_of("aic", "bic"),
    }

    max_order: Any
    max_seasonal_order: Any
    criterion: str

    def __init__(
        self,
        max_order: Any = (3, 0, 3),
        max_seasonal_order: Any = (0, 0, 0, 0),
        *,
        criterion: str = "aic",
        fit_mean: bool | str = "auto",
        method: str = "likelihood",
        max_iter: int = 500,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep_parameters(locals())

    def _candidates(self) -> list[Orders]:
        most = Orders.of(self.max_order, self.max_seasonal_order)
        every = product(*(range(count + 1) for count in most.counts))
        return [most._replace(**dict(zip(PARTS, counts, strict=True))) for counts in every]

    def _choose(self, fits: list[dict[str, Any]]) -> dict[str, Any]:
        name, most = f"{self.criterion}_", Orders.of(self.max_order, self.max_seasonal_order)
        criteria = np.full(np.add(most.counts, 1), np.inf)
        for fit in fits:
            criteria[tuple(len(fit[f"{part}_"]) for part in PARTS)] = np.inf if _is_spurious(fit) else fit[name]
        best = min(fits, key=lambda fit: criteria[tuple(len(fit[f"{part}_"]) for part in PARTS)])
        return best | {"criteria_": criteria}
