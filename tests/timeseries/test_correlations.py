"""Correlations against statsmodels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa import stattools

from fastml.timeseries import acf, acovf, ccf, ccovf, ljung_box, mean_function, pacf, variance_function

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

X, Y = 3 + lfilter([1, 0.4], [1, -0.7], np.random.default_rng(0).standard_normal((2, 700)))


def assert_all_close(ours, theirs):
    for each in zip(ours, theirs, strict=True):
        assert_allclose(*each, atol=1e-10)


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize("nlags", [None, 1, 5, 300])
def test_one_series(nlags, adjusted):
    assert_all_close(acf(X, nlags, adjusted=adjusted, alpha=0.1), stattools.acf(X, adjusted, nlags, alpha=0.1))
    for demean in (False, True):
        assert_allclose(
            acovf(X, nlags, adjusted=adjusted, demean=demean),
            stattools.acovf(X, adjusted, demean, nlag=nlags),
            atol=1e-10,
        )


@pytest.mark.parametrize("method", ["ywadjusted", "ywm"])
def test_partial_correlations(method):
    assert_all_close(pacf(X, method=method, alpha=0.05), stattools.pacf(X, method=method, alpha=0.05))


@pytest.mark.parametrize("adjusted", [False, True])
def test_two_series(adjusted):
    assert_all_close(ccf(X, Y, 9, adjusted=adjusted, alpha=0.05), stattools.ccf(X, Y, adjusted, nlags=9, alpha=0.05))
    assert_allclose(ccf(X, Y, adjusted=adjusted), stattools.ccf(X, Y, adjusted), atol=1e-10)
    for demean in (False, True):
        assert_allclose(
            ccovf(X, Y, adjusted=adjusted, demean=demean), stattools.ccovf(X, Y, adjusted, demean), atol=1e-10
        )


def test_bands_of_covariances_are_those_of_correlations_rescaled():
    assert_allclose(acovf(X, 6, alpha=0.05)[1][1:], X.var() * acf(X, 6, alpha=0.05)[1][1:])
    assert_allclose(ccovf(X, Y, 6, alpha=0.05)[1], X.std() * Y.std() * ccf(X, Y, 6, alpha=0.05)[1])


@pytest.mark.parametrize("adjusted", [False, True])
def test_gaps(adjusted):
    gappy = np.where(np.arange(700) % 11 == 0, np.nan, X)
    expected = stattools.acovf(gappy, adjusted, missing="conservative")[:8]
    for held in (
        gappy,
        pd.Series(gappy).astype("Float64"),
        np.ma.masked_invalid(gappy),
        pl.Series(gappy).fill_nan(None),
    ):
        assert_allclose(acovf(held, 7, adjusted=adjusted), expected)


@pytest.mark.parametrize("changed", [1e-200 * X, 1e200 * X, X + 1e9])
def test_units_change_nothing(changed):
    assert_allclose(acf(changed), acf(X), atol=1e-7)


def test_ljung_box():
    noise = np.random.default_rng(1).standard_normal(300)
    assert_allclose(ljung_box(noise, 12, 2)[:2], acorr_ljungbox(noise, [12], model_df=2).iloc[0])
    assert ljung_box(X).pvalue < 1e-10


def test_realisations():
    runs = np.where(np.arange(700) % 9 == 0, np.nan, X).reshape(20, 35)
    assert_allclose(mean_function(runs), np.nanmean(runs, axis=0))
    assert_allclose(variance_function(runs), np.nanvar(runs, axis=0, ddof=1))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: acf(np.full(30, 0.1)), "constant"),
        (lambda: acf(X, 700), "lags 0 to 699"),
        (lambda: acf([1, np.inf, 2]), "infinity"),
        (lambda: acf([np.nan] * 3), "nothing but NaN"),
        (lambda: acf([]), "real numbers"),
        (lambda: acf(["a", "b"]), "real numbers"),
        (lambda: acf(pd.date_range("2020", periods=9)), "holds times"),
        (lambda: acf(np.ones((9, 2))), "one series"),
        (lambda: ccf(X, Y[1:]), "same times"),
        (lambda: ljung_box(X, 2, 2), "more than n_fitted"),
        (lambda: mean_function(X), "a row for each run"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
