"""Covariances and correlations at each lag, with statsmodels' names, defaults and values."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, special

from fastml._base import sharing_docs
from fastml._parameters import BOOLEAN, COUNT, NONE, PROPER_FRACTION, check_parameters, one_of
from fastml._signals import read_series
from fastml._types import Data, Floats

_FEW_LAGS = 200  # up to which a dot product for each is quicker than Fourier transforms
_LARGEST_UNIT = 1e306  # leaves room for an interval
_RULES = {
    "nlags": NONE | COUNT,
    "lags": COUNT,
    "n_fitted": COUNT,
    "adjusted": BOOLEAN,
    "demean": BOOLEAN,
    "alpha": NONE | PROPER_FRACTION,
    "method": one_of("ywadjusted", "yw", "ywmle", "ywm"),
}

_with_shared_docs = sharing_docs(
    options="""
        adjusted : bool
            Whether a lag's sum is divided by its own number of pairs, and not by that of lag 0.
        demean : bool, default=True
            With False the series is not centred, which gives the correlation function of signal processing.
        alpha : float, optional
            If given, it also returns intervals of shape (lags, 2) around the values, at the level 1 - `alpha`.
        """,
)


class _Signal(NamedTuple):
    """Its values are at most 1, and are zero in any gaps."""

    values: Floats
    scale: float
    known: Floats | None
    size: int  # of those that are known


def _prepare(given: Data, name: str, demean: bool) -> _Signal:
    values = read_series(given, name)
    gaps = np.isnan(values)
    if not (count := len(values) - int(np.count_nonzero(gaps))):
        raise ValueError(f"{name} holds nothing but NaN.")
    values = values / 2  # so that no difference overflows
    values -= values[gaps.argmin()] if demean else 0  # so that a constant leaves exact zeros
    values[gaps] = 0
    scale = float(max(values.max(), -values.min())) or 1.0
    values /= scale
    if demean:
        values -= values.sum() / count
        values[gaps] = 0
    return _Signal(values, 2 * scale, None if count == len(values) else 1.0 - gaps, count)


def _lagged_products(later: Floats, earlier: Floats, count: int) -> Floats:
    if count <= _FEW_LAGS:
        return np.correlate(np.concatenate([later, np.zeros(count - 1)]), earlier)
    size = fft.next_fast_len(len(later) + count, real=True)
    spectrum = fft.rfft(later, size)
    return fft.irfft(spectrum * (spectrum if earlier is later else fft.rfft(earlier, size)).conj(), size)[:count]


def _covariances(x: _Signal, y: _Signal, count: int, adjusted: bool) -> Floats:
    length = len(x.values)
    if len(y.values) != length:
        raise ValueError(f"x has {length} values, but y has {len(y.values)}. They must be of the same times.")
    if not 0 < count <= length:
        raise ValueError(f"A series of {length} values has lags 0 to {length - 1}, but lag {count - 1} was asked for.")
    divisors: Any = math.sqrt(x.size * y.size)
    if adjusted and x.known is None and y.known is None:
        divisors = np.arange(length, length - count, -1)
    elif adjusted:
        first, second = (np.ones(length) if each.known is None else each.known for each in (x, y))
        divisors = np.maximum(_lagged_products(first, second, count).round(), 1)
    return _lagged_products(x.values, y.values, count) / divisors  # type: ignore[no-any-return]


def _unit(x: _Signal, y: _Signal) -> float:
    """Of their covariances."""
    if (unit := x.scale * y.scale) > _LARGEST_UNIT:
        raise ValueError("The covariances overflow. Scale the series down, or use the correlations.")
    return unit


def _spread(signal: _Signal, name: str | None = None) -> float:
    """Given a name, it must not be zero."""
    spread = math.sqrt(signal.values @ signal.values / signal.size)
    if name and not spread:
        raise ValueError(f"{name} is constant, so it has no correlations.")
    return spread


def _with_intervals(values: Floats, errors: Floats | float, alpha: float | None) -> Any:
    if alpha is None:
        return values
    half = -special.ndtri(alpha / 2) * errors
    return values, np.column_stack([values - half, values + half])


def _bartlett_errors(correlations: Floats, count: int) -> Floats:
    """Of each lag, if the true correlations end just before it."""
    return np.sqrt(np.append(0, 2 * np.cumsum(correlations[:-1] ** 2) - 1) / count)  # type: ignore[no-any-return]


def _usual_lags(length: int, most: int) -> int:
    return max(0, min(int(10 * math.log10(length)), most))


@_with_shared_docs
def acovf(
    x: Data, nlags: int | None = None, *, adjusted: bool = False, demean: bool = True, alpha: float | None = None
) -> Any:
    """The covariance of a series with itself, at lags 0 to `nlags`, or by default at all. NaN is a gap.

    Parameters
    ----------
    %(options)s

    Examples
    --------
    >>> acovf([1, 2, 3, 4], 1)
    array([1.25  , 0.3125])
    """
    check_parameters("acovf", _RULES, locals())
    signal = _prepare(x, "x", demean)
    scaled = _covariances(signal, signal, len(signal.values) if nlags is None else nlags + 1, adjusted)
    values = scaled * _unit(signal, signal)
    if alpha is None:
        return values
    correlations = scaled / scaled[0] if scaled[0] else np.eye(1, len(scaled))[0]
    errors = _bartlett_errors(correlations, signal.size)
    errors[0] = math.sqrt(2 / signal.size)
    return _with_intervals(values, values[0] * errors, alpha)


@_with_shared_docs
def acf(
    x: Data, nlags: int | None = None, *, adjusted: bool = False, demean: bool = True, alpha: float | None = None
) -> Any:
    """The correlation of a series with itself, at lags 0 to `nlags`, which is by default 10 log10(n). NaN is a gap.

    Parameters
    ----------
    %(options)s
        They are by Bartlett's formula.

    Examples
    --------
    >>> acf([1, 2, 3, 4], 1)
    array([1.  , 0.25])
    """
    check_parameters("acf", _RULES, locals())
    signal = _prepare(x, "x", demean)
    _spread(signal, "x")
    length = len(signal.values)
    values = _covariances(signal, signal, 1 + (_usual_lags(length, length - 1) if nlags is None else nlags), adjusted)
    values /= values[0]
    return values if alpha is None else _with_intervals(values, _bartlett_errors(values, signal.size), alpha)


def pacf(
    x: Data, nlags: int | None = None, method: str = "ywadjusted", *, demean: bool = True, alpha: float | None = None
) -> Any:
    """The correlation at each lag that the lags before it leave, by Yule and Walker's equations.

    It is as `acf`, but `method` is "ywadjusted" (or "yw") for adjusted covariances, and "ywmle" (or "ywm") for plain
    ones, which keep every value between -1 and 1.

    Examples
    --------
    >>> pacf([1, 2, 3, 4, 5, 6], 2, "ywm").round(3)
    array([ 1.   ,  0.5  , -0.257])
    """
    check_parameters("pacf", _RULES, locals())
    values = read_series(x, "x")
    nlags = _usual_lags(len(values), max(1, len(values) // 2 - 1)) if nlags is None else nlags
    correlations = acf(values, nlags, adjusted=method in ("ywadjusted", "yw"), demean=demean)
    partials, coefficients, variance = np.zeros(nlags + 1), np.zeros(nlags), 1.0
    partials[0] = 1
    for k in range(nlags):
        if abs(variance) < 1e-14:  # the lags so far leave nothing
            break
        partials[k + 1] = last = (correlations[k + 1] - coefficients[:k] @ correlations[k:0:-1]) / variance
        coefficients[:k] -= last * coefficients[:k][::-1]
        coefficients[k], variance = last, variance * (1 - last**2)
    return _with_intervals(partials, np.sign(np.arange(nlags + 1)) / np.count_nonzero(~np.isnan(values)) ** 0.5, alpha)


def _cross(x: _Signal, y: _Signal, nlags: int | None, adjusted: bool, alpha: float | None, unit: float) -> Any:
    values = unit * _covariances(x, y, len(x.values) if nlags is None else nlags, adjusted)
    return _with_intervals(values, unit * _spread(x) * _spread(y) / math.sqrt(min(x.size, y.size)), alpha)


@_with_shared_docs
def ccovf(
    x: Data,
    y: Data,
    nlags: int | None = None,
    *,
    adjusted: bool = True,
    demean: bool = True,
    alpha: float | None = None,
) -> Any:
    """The covariance of x[t + k] with y[t], for k from 0 to `nlags` - 1, or by default for all. Swap them for k < 0.

    Parameters
    ----------
    %(options)s

    Examples
    --------
    >>> ccovf([0, 0, 3, 0], [0, 2, 0, 0], 2, demean=False)
    array([0., 2.])
    """
    check_parameters("ccovf", _RULES, locals())
    first, second = _prepare(x, "x", demean), _prepare(y, "y", demean)
    return _cross(first, second, nlags, adjusted, alpha, _unit(first, second))


@_with_shared_docs
def ccf(
    x: Data,
    y: Data,
    nlags: int | None = None,
    *,
    adjusted: bool = True,
    demean: bool = True,
    alpha: float | None = None,
) -> Any:
    """The correlation of x[t + k] with y[t], for k from 0 to `nlags` - 1, or by default for all. Swap them for k < 0.

    Parameters
    ----------
    %(options)s
        They hold if the series are independent, and one is white.

    Examples
    --------
    >>> int(ccf([0, 0, 0, 1, 0, 0], [0, 1, 0, 0, 0, 0], 4).argmax())
    2
    """
    check_parameters("ccf", _RULES, locals())
    first, second = _prepare(x, "x", demean), _prepare(y, "y", demean)
    return _cross(first, second, nlags, adjusted, alpha, 1 / (_spread(first, "x") * _spread(second, "y")))


class LjungBox(NamedTuple):
    statistic: float
    pvalue: float
    degrees_of_freedom: int


def ljung_box(x: Data, lags: int = 10, n_fitted: int = 0) -> LjungBox:
    """Test whether a series is white noise. A small `pvalue` says that it is not.

    Parameters
    ----------
    x : array-like
        NaN is a gap.
    lags : int, default=10
        The autocorrelations that are tested together.
    n_fitted : int, default=0
        For residuals, the number of AR and MA coefficients, which take degrees of freedom.

    Examples
    --------
    >>> ljung_box([0, 1] * 20).pvalue < 0.01
    True
    """
    check_parameters("ljung_box", _RULES, locals())
    if lags <= n_fitted:
        raise ValueError(f"lags is {lags}, but it must be more than n_fitted, which is {n_fitted}.")
    values = read_series(x, "x")
    known = 1.0 - np.isnan(values)
    squares, pairs = acf(values, lags)[1:] ** 2, _lagged_products(known, known, lags + 1).round()
    statistic = float(pairs[0] * (pairs[0] + 2) * (squares / np.maximum(pairs[1:], 1)).sum())
    return LjungBox(statistic, float(special.chdtrc(lags - n_fitted, statistic)), lags - n_fitted)
