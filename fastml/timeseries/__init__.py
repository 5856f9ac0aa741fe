"""Correlations of series, and ARIMA models of them."""

from fastml.timeseries._arima import ARIMA, AutoARIMA
from fastml.timeseries._correlations import acf, acovf, ccf, ccovf, ljung_box, pacf
from fastml.timeseries._realisations import mean_function, variance_function

__all__ = [
    "ARIMA",
    "AutoARIMA",
    "acf",
    "acovf",
    "ccf",
    "ccovf",
    "ljung_box",
    "mean_function",
    "pacf",
    "variance_function",
]
