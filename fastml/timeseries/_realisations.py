"""A process's mean and variance at each time, from several runs of it."""

import numpy as np

from fastml._parameters import NON_NEGATIVE, check_parameters
from fastml._signals import read_signals
from fastml._types import Data, Floats


def _read(realisations: Data) -> Floats:
    runs = read_signals(realisations, "realisations")
    if runs.ndim != 2 or np.isinf(runs).any():
        raise ValueError("realisations must be finite or NaN, with a row for each run and a column for each time.")
    return runs


def _averaged(terms: Floats, lost: int) -> Floats:
    counts = np.count_nonzero(~np.isnan(terms), axis=0) - lost
    room = 2.0 ** len(terms).bit_length()  # which keeps the sum from overflowing, and rounds nothing
    return np.nansum(terms / room, axis=0) / np.where(counts > 0, counts / room, np.nan)  # type: ignore[no-any-return]


def mean_function(realisations: Data) -> Floats:
    """The mean at each time, of an array of shape (runs, times). NaN is left out.

    Examples
    --------
    >>> mean_function([[1, 2, 6], [3, 2, float("nan")]])
    array([2., 2., 6.])
    """
    return _averaged(_read(realisations), 0)


def variance_function(realisations: Data, ddof: int = 1) -> Floats:
    """The variance at each time, of an array of shape (runs, times). It is NaN where `ddof` runs or fewer are known.

    Examples
    --------
    >>> variance_function([[1, 2, 6], [3, 2, 0]])
    array([ 2.,  0., 18.])
    """
    check_parameters("variance_function", {"ddof": NON_NEGATIVE}, locals())
    runs = _read(realisations)
    with np.errstate(over="ignore"):
        variances = _averaged((runs - _averaged(runs, 0)) ** 2, ddof)
    if np.isinf(variances).any():
        raise ValueError("The variances overflow. Scale the realisations down.")
    return variances
