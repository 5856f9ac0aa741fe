"""The libraries that fit ARIMA models. A trainer takes a series in each row, and returns their log likelihoods."""

import warnings
from typing import Any

import numpy as np

from ..datasets import Dataset
from ..workload import Workload
from .contender import Contender, NotEnteredError, Trainer


class Forecaster(Contender):
    starts_lazily = True
    takes_gaps = False

    def adapt(self, data: Dataset) -> Dataset:
        if not self.takes_gaps and np.isnan(data.X_train).any():
            raise NotEnteredError(f"{self.name} fails on gaps")
        return data

    def likelihoods(self, series: np.ndarray, order: Any, seasonal: Any, has_mean: bool) -> list[float]:
        raise NotImplementedError

    def trainer(self, workload: Workload) -> Trainer:
        if workload.task != "fit-series":
            raise NotEnteredError(f"{self.name} fits only ARIMA models")
        warnings.simplefilter("ignore")
        order, seasonal = workload.params["order"], workload.params.get("seasonal_order", (0, 0, 0, 0))
        return lambda X, y: self.likelihoods(X, order, seasonal, has_mean=order[1] + seasonal[1] == 0)


class Statsmodels(Forecaster):
    takes_gaps = True

    def likelihoods(self, series: np.ndarray, order: Any, seasonal: Any, has_mean: bool) -> list[float]:
        from statsmodels.tsa.arima.model import ARIMA

        return [
            ARIMA(y, order=order, seasonal_order=seasonal).fit(cov_type="none", low_memory=True).llf for y in series
        ]


class Statsforecast(Forecaster):
    def likelihoods(self, series: np.ndarray, order: Any, seasonal: Any, has_mean: bool) -> list[float]:
        from statsforecast.models import ARIMA

        return [ARIMA(order, seasonal[3] or 1, seasonal[:3], has_mean).fit(y).model_["loglik"] for y in series]


class Rustima(Forecaster):
    def likelihoods(self, series: np.ndarray, order: Any, seasonal: Any, has_mean: bool) -> list[float]:
        import rustima

        options = {"trend": "c"} if has_mean else {"simple_differencing": True}
        return [fit["loglike"] for fit in rustima.sarimax_batch_fit(list(series), order, seasonal, **options)]
