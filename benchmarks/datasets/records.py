"""Simulated series and plants. A set of series has one in each row of X, and a plant has its input as X's column."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter

from .dataset import Dataset

BURN_IN, HELD_OUT = 500, 4000
A, B = [1, -1.2, 0.5], [0, 1.0, 0.5]


def _series(ar: list[float], ma: list[float], count: int, length: int, gaps: float = 0) -> Dataset:
    rng = np.random.default_rng(0)
    X = 10 + lfilter(ma, ar, rng.standard_normal((count, BURN_IN + length)))[:, BURN_IN:]
    X[rng.random(X.shape) < gaps] = np.nan
    return Dataset(X, np.zeros(count), X, np.zeros(count))


def _airline(period: int, length: int) -> Dataset:
    def seasonal(coefficient: float) -> np.ndarray:
        return np.r_[1, np.zeros(period - 1), coefficient]

    return _series(np.convolve([1, -1], seasonal(-1)), np.convolve([1, -0.4], seasonal(-0.6)), 1, length)


def _plant(respond: Callable[[np.ndarray, np.ndarray], np.ndarray], length: int) -> Dataset:
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, length + HELD_OUT)
    y = respond(u, 0.05 * rng.standard_normal(len(u)))
    return Dataset(u[:length, None], y[:length], u[length:, None], y[length:])


def _bend(x: np.ndarray) -> np.ndarray:
    return x + 0.3 * x**2 - 0.05 * x**3


SOURCES: dict[str, Callable[[int], Dataset]] = {
    "short-series": partial(_series, [1, -0.6], [1, 0.3], 50),
    "long-series": partial(_series, [1, -0.5, 0.3, -0.2], [1, 0.4, 0.2], 1),
    "gappy-series": partial(_series, [1, -1.2, 0.5], [1, 0.4], 1, gaps=0.05),
    "monthly-series": partial(_airline, 12),
    "hourly-series": partial(_airline, 24),
    "arx-plant": partial(_plant, lambda u, e: lfilter(B, A, u) + lfilter([1], A, e)),
    "armax-plant": partial(_plant, lambda u, e: lfilter(B, A, u) + lfilter([1, 0.6, 0.2], A, e)),
    "volterra-plant": partial(
        _plant, lambda u, e: lfilter([0, 1, 0.5, 0.2], 1, u) * (1 + lfilter([0, 0, 0.4, 0.3, 0.1], 1, u)) + e
    ),
    "hammerstein-plant": partial(_plant, lambda u, e: lfilter(B, A, _bend(u)) + e),
    "wiener-plant": partial(_plant, lambda u, e: _bend(lfilter(B, A, u) / 2) + e),
}
