"""ARIMA against statsmodels, and against the normal density of the whole series."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from reference import interrupted
from scipy import linalg, stats
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima_process import arma_acovf

from fastml.timeseries import ARIMA, AutoARIMA, ljung_box

NO_SEASON = (0, 0, 0, 0)


def simulated(n=300, ar=(0.6, -0.2), ma=(0.4,), seed=0):
    return 5 + lfilter([1, *ma], [1, *np.negative(ar)], np.random.default_rng(seed).standard_normal(n + 100))[100:]


def with_gaps(y, *places):
    return np.where(np.isin(np.arange(len(y)), places), np.nan, y)


def theirs(y, order, seasonal=NO_SEASON, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sm.tsa.ARIMA(y, order=order, seasonal_order=seasonal, **options).fit()


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("gaps", [(), (0, 1, 40, 41, 42, 150, 199)])
@pytest.mark.parametrize(
    ("ar", "ma"),
    [([], []), ([0.9], []), ([], [-1.0]), ([], [2.5]), ([1.2, -0.5, 0.1], [0.4]), ([0.5], [0.3, 0, -0.4, 0.2])],
)
def test_the_likelihood_is_the_normal_density(ar, ma, gaps):
    y = with_gaps(simulated(200), *gaps)
    known = ~np.isnan(y)
    covariance = linalg.toeplitz(arma_acovf(np.r_[1, np.negative(ar)], np.r_[1, ma], 200, 1.7))[np.ix_(known, known)]
    found = ARIMA((len(ar), 0, len(ma))).log_likelihood(y, ar=ar, ma=ma, mean=4.5, noise_variance=1.7)
    assert_allclose(found, stats.multivariate_normal.logpdf(y[known] - 4.5, cov=covariance), rtol=1e-10)


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("gaps", [(), (30, 31, 33, 90, 119), (2, 6, 50)])
@pytest.mark.parametrize(
    ("order", "seasonal"),
    [((1, 0, 1), (1, 0, 1, 4)), ((2, 1, 1), NO_SEASON), ((1, 2, 0), NO_SEASON), ((1, 1, 1), (1, 1, 1, 4))],
)
def test_the_filter_is_statsmodels(order, seasonal, gaps):
    y = with_gaps(simulated(120).cumsum() / 5 if order[1] else simulated(120) - 5, *gaps)
    ours = ARIMA(order, seasonal, fit_mean=False).fit(y)
    reference = sm.tsa.SARIMAX(y, order=order, seasonal_order=seasonal, use_exact_diffuse=True, tolerance=0)
    reference.ssm.tolerance = 0
    result = reference.filter([*ours.params_, ours.noise_variance_])
    counted = ~np.isnan(ours.residuals_)
    assert counted.sum() == ours.n_samples_ == 120 - len(gaps) - order[1] - seasonal[1] * seasonal[3]
    assert_allclose(ours.log_likelihood_, result.llf_obs[counted].sum(), rtol=1e-7)
    assert_allclose(ours.residuals_[counted], result.resid[counted], atol=1e-6)
    values, *ends = ours.forecast(9, return_interval=True, level=0.8)
    assert_allclose(values, result.forecast(9), atol=1e-6)
    assert_allclose(ours.forecast(9), values, atol=1e-8)
    assert_allclose(np.column_stack(ends), result.get_forecast(9).conf_int(alpha=0.2), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "order", "seasonal"),
    [
        ("sunspots", (2, 0, 0), NO_SEASON),
        ("sunspots", (3, 0, 3), NO_SEASON),
        ("nile", (1, 0, 1), NO_SEASON),
        ("nile", (1, 1, 1), NO_SEASON),
        ("co2", (1, 1, 1), (0, 1, 1, 12)),
    ],
)
def test_the_optimum_is_no_lower(name, order, seasonal):
    table = getattr(sm.datasets, name).load_pandas().data
    y = (table.resample("MS").mean() if name == "co2" else table).iloc[:, -1].to_numpy()
    ours = ARIMA(order, seasonal, fit_mean=not order[1]).fit(y)
    fitted = theirs(y, order, seasonal)
    found = {"ar": fitted.arparams, "ma": fitted.maparams, "seasonal_ma": fitted.seasonalmaparams}
    assert ours.log_likelihood_ >= ours.log_likelihood(**found, mean=0 if order[1] else fitted.params[0]) - 1e-6


def test_statistics():
    y = simulated()
    ours, fitted = ARIMA((2, 0, 1)).fit(y), theirs(y, (2, 0, 1))
    assert ours.param_names_ == ["ar1", "ar2", "ma1", "mean"]
    assert_allclose(
        [ours.aic_, ours.bic_, ours.noise_variance_], [fitted.aic, fitted.bic, fitted.params[-1]], rtol=1e-4
    )
    assert_allclose(ours.params_, np.roll(fitted.params[:-1], -1), atol=1e-3)
    assert_allclose(ours.standard_errors_, np.roll(np.sqrt(fitted.cov_params_approx.diagonal()[:-1]), -1), rtol=3e-3)
    assert ljung_box(ours.residuals_, 12, 3).pvalue > 0.05


@pytest.mark.parametrize("method", ["likelihood", "least_squares"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_long_series_is_recovered(method, gaps):
    y = (simulated(60_000) - 4.9).cumsum()
    y[np.random.default_rng(1).random(len(y)) < gaps] = np.nan
    assert_allclose(ARIMA((2, 1, 1), method=method).fit(y).params_, [0.6, -0.2, 0.4, 0.1], atol=0.03)


def test_least_squares_is_the_regression_on_past_values():
    y = simulated()
    ours, regression = ARIMA((3, 0, 0), method="least_squares").fit(y), AutoReg(y, 3).fit()
    assert_allclose([ours.mean_ * (1 - ours.ar_.sum()), *ours.ar_], regression.params, atol=2e-5)
    assert_allclose(ours.noise_variance_, regression.sigma2)
    assert_allclose(ours.log_likelihood_, ours.log_likelihood())


def test_no_difference_is_known():
    y = with_gaps(simulated(400, (), ()).cumsum(), *range(1, 400, 2))
    assert_allclose(ARIMA((0, 1, 0)).fit(y).params_, np.diff(y[::2]).mean() / 2)


def test_a_long_season_with_gaps():
    y = with_gaps(
        lfilter(np.r_[1, np.zeros(51), -0.5], np.r_[1, np.zeros(51), -1], simulated(900, (0.7,), ()) - 5), 7, 300, 301
    )
    assert_allclose(ARIMA((1, 0, 0), (0, 1, 1, 52), fit_mean=False).fit(y).params_, [0.7, -0.5], atol=0.1)


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1e-120, 0), (1, 1e9)])
@pytest.mark.parametrize("order", [(2, 0, 1), (1, 1, 1)])
def test_units_change_no_coefficient(order, factor, offset):
    y = with_gaps(simulated().cumsum() if order[1] else simulated(), 17)
    plain, changed = ARIMA(order).fit(y), ARIMA(order).fit(y * factor + offset)
    assert_allclose(changed.params_[:-1], plain.params_[:-1], atol=2e-5)
    assert_allclose(changed.standard_errors_[:-1], plain.standard_errors_[:-1], rtol=1e-2)
    assert_allclose((changed.forecast(3) - offset) / factor, plain.forecast(3), rtol=1e-5)


@pytest.mark.parametrize("method", ["likelihood", "least_squares"])
@pytest.mark.parametrize(
    ("slope", "order"),
    [(0, (0, 0, 0)), (0, (2, 0, 1)), (0, (1, 1, 1)), (2, (0, 1, 0)), (0.1, (2, 1, 2)), (2, (1, 2, 1))],
)
def test_a_ramp_or_a_constant_is_continued(slope, order, method):
    line = 3.3 + slope * np.arange(55)
    model = ARIMA(order, method=method).fit(line[:50])
    assert_allclose(model.forecast(5, return_interval=True), [line[50:]] * 3, atol=1e-9)
    assert np.isfinite(model.aic_)


def test_a_pure_tone_is_continued():
    tone = np.sin(0.3 * np.arange(110))
    assert_allclose(ARIMA((2, 0, 0)).fit(tone[:100]).forecast(10), tone[100:], atol=1e-3)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-31", periods=63, freq="ME", name="month"),
        pd.DatetimeIndex(pd.date_range("2021-01-15", periods=63, tz="Europe/Paris").to_list()),
        pd.bdate_range("2020-01-01", periods=63, freq="C", holidays=["2020-03-26"]),
        pd.period_range("2000Q1", periods=63, freq="Q"),
        pd.timedelta_range(0, periods=63, freq="5s"),
        pd.RangeIndex(10, 136, 2),
        pd.Index(1700 + np.arange(63) / 4),
    ],
)
def test_an_index_is_continued(index):
    y = pd.Series(simulated(60), index[:60], name="flow")
    model = pickle.loads(pickle.dumps(ARIMA().fit(y)))
    for each in model.forecast(3, return_interval=True):
        assert (each.name, each.index.name, list(each.index)) == ("flow", index.name, list(index[60:]))
    assert model.residuals_.index.equals(y.index)
    assert_array_equal(model.forecast(3), ARIMA().fit(y.to_numpy()).forecast(3))


def test_an_index_is_stored_by_skops():
    model = ARIMA().fit(pd.Series(simulated(60), pd.date_range("2020", periods=60, freq="MS")))
    stored = skops.io.dumps(model)
    assert (
        skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored)).forecast(2).equals(model.forecast(2))
    )


def test_an_uneven_index_is_loud():
    y = pd.Series(simulated(60), pd.date_range("2020", periods=61).delete(30))
    with pytest.warns(UserWarning, match="no even step"):
        assert list(ARIMA().fit(y).forecast(2).index) == [60, 61]
    with pytest.raises(ValueError, match="sort_index"):
        ARIMA().fit(y[::-1])


def test_another_series_is_predicted():
    model, other = ARIMA((2, 0, 0)).fit(simulated()), simulated(30, seed=1)
    expected = model.mean_ + lfilter([0, *model.ar_], 1, np.append(other, 0) - model.mean_)
    assert_allclose([*model.predict(other)[2:], *model.forecast(y=other)], expected[2:])


def test_choosing_the_order():
    y = simulated(3000, (0.5, -0.4), ())
    model = AutoARIMA((3, 0, 2), criterion="bic").fit(y)
    assert model.order_ == (2, 0, 0)
    assert model.criteria_.min() == model.bic_
    assert model.criteria_[1, 2, 0, 0] == ARIMA((1, 0, 2)).fit(y).bic_
    seasonal = AutoARIMA((1, 0, 1), (1, 0, 1, 4), criterion="bic").fit(simulated(2000, (0, 0, 0, 0.7), ()))
    assert (seasonal.order_, seasonal.seasonal_order_) == ((0, 0, 0), (1, 0, 0, 4))
    assert np.isinf(AutoARIMA().fit(y[:5]).criteria_[3, 3])


def test_many_series_have_the_bits_of_each_alone():
    series = [simulated(100 + 40 * seed, seed=seed) for seed in range(12)]
    model = ARIMA((2, 0, 2))
    for fitted, y in zip(model.fit_many(series), series, strict=True):
        assert_array_equal(fitted.forecast(2), clone(model).set_params(n_jobs=1).fit(y).forecast(2))
    by_name = model.fit_many(pd.DataFrame({"a": series[0], "b": series[1][:100]}))
    assert_array_equal(by_name["a"].params_, model.fit_many(series[0][None])[0].params_)
    with pytest.raises(NotFittedError):
        model.forecast()
    with pytest.raises(ValueError, match="The series 1 has 2 known values"):
        model.fit_many([series[0], [1, 2]])


def test_edits_take_effect_or_raise():
    y = simulated()
    model = ARIMA().fit(y)
    last = y[-1]
    y[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        model.ar_[0] = 0
    model.ar_, model.mean_ = [0.5], 1
    assert_allclose(model.forecast(), 1 + (last - 1) / 2)
    model.ar_ = [1.5]
    with pytest.raises(ValueError, match="stationary"):
        model.forecast()


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (ARIMA((1, 0)), simulated(), "'order' parameter"),
        (ARIMA(seasonal_order=(1, 0, 0, 0)), simulated(), "period"),
        (ARIMA(seasonal_order=(1, 0, 0, 10**9)), simulated(), "limits"),
        (ARIMA((2, 1, 2)), [1, 2, 3, 4], "need at least 7"),
        (ARIMA(), [np.nan] * 9, "0 known values"),
        (ARIMA(), [1, 2, np.inf, 4], "infinity"),
        (ARIMA(), simulated() * 1e300, "overflow"),
    ],
)
def test_bad_input(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(y)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_stopping_early_is_loud(limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        assert np.isfinite(ARIMA((2, 0, 1), **limit).fit(simulated()).forecast())


def test_ctrl_c():
    y = with_gaps(simulated(200_000), *range(0, 200_000, 3))
    with interrupted():
        ARIMA((2, 1, 2), (1, 1, 1, 100)).fit(y)


def test_the_chosen_orders_forecast_well():
    """The best likelihoods of mixed models often lie on the unit circle, by chance."""
    errors = []
    for seed in range(80, 100):
        y = lfilter([1], [1, -0.6], np.random.default_rng(seed).standard_normal(450))[50:]
        errors.append(((AutoARIMA().fit(y[:100]).predict(y) - y)[100:] ** 2).mean())
    assert np.mean(errors) < 1.25


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning", "ignore:Non-stationary")
@pytest.mark.parametrize(("drift", "length", "lags"), [(1, 200, 2), (3, 500, 3)])
def test_a_trend_does_not_strand_the_climb_at_the_unit_circle(drift, length, lags):
    for seed in range(4):
        y = (drift + np.random.default_rng(seed).standard_normal(length)).cumsum()
        assert ARIMA((lags, 0, 0)).fit(y).log_likelihood_ > sm.tsa.ARIMA(y, order=(lags, 0, 0)).fit().llf - 0.01


def test_every_other_value_missing():
    y = lfilter([1], [1, -0.8], np.random.default_rng(0).standard_normal(400))
    y[::2] = np.nan
    assert ARIMA().fit(y).ar_ == pytest.approx(0.8, abs=0.1)


def test_times_that_skip_or_fall_are_not_taken_for_even_steps():
    y = np.random.default_rng(0).standard_normal(30)
    for times in (pd.period_range("2000", periods=31, freq="M"), pd.date_range("2000", periods=31)):
        with pytest.warns(UserWarning, match="do not count as gaps"):
            ARIMA().fit(pd.Series(y, times.delete(9)))
    with pytest.raises(ValueError, match="do not rise"):
        ARIMA().fit(pd.Series(y, range(2020, 1990, -1)))
