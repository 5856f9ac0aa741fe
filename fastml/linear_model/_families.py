"""The distributions and links of generalized linear models."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fastml._types import Floats


class Link(NamedTuple):
    """The core has its inverse."""

    of_mean: Callable[[Floats], Floats]
    slope: Callable[[Floats, Floats], Any]  # of the mean in the linear predictor, given the two


LINK_FUNCTIONS = {
    "identity": Link(lambda mean: mean, lambda mean, linear: 1.0),
    "log": Link(np.log, lambda mean, linear: mean),
    "logit": Link(special.logit, lambda mean, linear: mean * (1 - mean)),
    "probit": Link(special.ndtri, lambda mean, linear: np.exp(-(linear**2) / 2) / np.sqrt(2 * np.pi)),
    "cloglog": Link(lambda mean: np.log(-np.log1p(-mean)), lambda mean, linear: np.exp(linear - np.exp(linear))),
    "inverse": Link(np.reciprocal, lambda mean, linear: -(mean**2)),
    "sqrt": Link(np.sqrt, lambda mean, linear: 2 * linear),
}


def _x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1))


class Family(NamedTuple):
    """A row's deviance is twice its `cost` at the mean, less its `least_cost`."""

    usual_link: str
    targets: str  # those that `allows` lets through
    allows: Callable[[Floats], Any]
    bounds: tuple[float, float]  # of the mean
    variance: Callable[[Floats], Any]
    cost: Callable[[Floats, Floats], Floats]
    least_cost: Callable[[Floats], Any]
    # Of rows that their means fit exactly, given the targets, the weights and the dispersion.
    best_log_likelihood: Callable[[Floats, Floats, float], Any]
    has_dispersion: bool


def _best_binomial(y: Floats, trials: Floats, dispersion: float) -> Any:
    ways = special.gammaln(trials + 1) - special.gammaln(trials * y + 1) - special.gammaln(trials * (1 - y) + 1)
    return ways + trials * (_x_log_x(y) + _x_log_x(1 - y))


def _best_gamma(y: Floats, weights: Floats, dispersion: float) -> Any:
    shapes = weights / dispersion
    return _x_log_x(shapes) - shapes - special.gammaln(shapes) - np.log(y)


FAMILIES = {
    "gaussian": Family(
        "identity",
        "numbers",
        np.isfinite,
        (-np.inf, np.inf),
        variance=lambda mean: 1.0,
        cost=lambda y, mean: (y - mean) ** 2 / 2,
        least_cost=np.zeros_like,
        best_log_likelihood=lambda y, weights, dispersion: -np.log(2 * np.pi * dispersion / weights) / 2,
        has_dispersion=True,
    ),
    "binomial": Family(
        "logit",
        "shares from 0 to 1",
        lambda y: (y >= 0) & (y <= 1),
        (0, 1),
        variance=lambda mean: mean * (1 - mean),
        cost=lambda y, mean: -(y * np.log(mean) + (1 - y) * np.log(1 - mean)),
        least_cost=lambda y: -(_x_log_x(y) + _x_log_x(1 - y)),
        best_log_likelihood=_best_binomial,
        has_dispersion=False,
    ),
    "poisson": Family(
        "log",
        "numbers of at least 0",
        lambda y: y >= 0,
        (0, np.inf),
        variance=lambda mean: mean,
        cost=lambda y, mean: mean - y * np.log(mean),
        least_cost=lambda y: y - _x_log_x(y),
        best_log_likelihood=lambda y, weights, dispersion: weights * (_x_log_x(y) - y - special.gammaln(y + 1)),
        has_dispersion=False,
    ),
    "gamma": Family(
        "log",
        "positive numbers",
        lambda y: y > 0,
        (0, np.inf),
        variance=np.square,
        cost=lambda y, mean: y / mean + np.log(mean),
        least_cost=lambda y: 1 + np.log(y),
        best_log_likelihood=_best_gamma,
        has_dispersion=True,
    ),
}
