"""The part of the list of workloads that models values in time."""

from dataclasses import replace
from functools import partial

from .quality import LIKELIHOOD
from .workload import Workload

_arima = partial(Workload, estimator="timeseries.ARIMA", task="fit-series", metric=LIKELIHOOD)
_plant = partial(Workload, task="identify", metric="r2")
_ORDERS = {"na": 2, "nb": 2}

_PLANTS = (
    _plant("arx", "arx-plant", 1000, "sysid.ARX", _ORDERS),
    _plant("armax", "armax-plant", 1000, "sysid.ARMAX", _ORDERS | {"nc": 2}),
    _plant("recursive", "arx-plant", 1000, "sysid.RecursiveARMAX", _ORDERS),
    _plant("volterra", "volterra-plant", 1000, "sysid.Volterra", {"memory": 5, "degree": 2}),
    _plant("hammerstein", "hammerstein-plant", 1000, "sysid.Hammerstein", _ORDERS | {"degree": 3}),
    _plant("wiener", "wiener-plant", 1000, "sysid.Wiener", _ORDERS | {"degree": 3}),
    _plant("narx", "hammerstein-plant", 1000, "sysid.NARX", _ORDERS | {"degree": 2}),  # around a polynomial
)

DYNAMIC = (
    _arima("arima/many-short", "short-series", 200, params={"order": (1, 0, 1)}),
    _arima("arima/long", "long-series", 20_000, params={"order": (3, 0, 2)}),
    _arima("arima/gaps", "gappy-series", 2000, params={"order": (2, 0, 1)}),
    _arima("arima/monthly", "monthly-series", 144, params={"order": (0, 1, 1), "seasonal_order": (0, 1, 1, 12)}),
    _arima("arima/hourly", "hourly-series", 1000, params={"order": (1, 1, 1), "seasonal_order": (0, 1, 1, 24)}),
    *(replace(each, name=f"identify/{each.name}") for each in _PLANTS),
    *(replace(each, name=f"identify/{each.name}-long", n_train=50_000) for each in _PLANTS),
    *(replace(each, name=f"free-run/{each.name}", task="simulate") for each in _PLANTS if each.name != "recursive"),
)
