"""Values in time, as people hold them."""

import numpy as np
from sklearn.utils import check_array

from fastml._types import Data, Floats


def read_signals(given: Data, name: str) -> Floats:
    """Of one or two dimensions. What is missing becomes NaN."""
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(np.float64), np.nan)
    elif isinstance(given, (float, int, np.number)) or type(given) is list:
        given = np.array(given, ndmin=1)
    elif (
        type(given) is not np.ndarray
        and getattr(given, "ndim", 0) == 1
        and isinstance(getattr(given, "dtype", None), np.dtype)
    ):
        given = np.asarray(given)
    if type(given) is np.ndarray and given.dtype.kind in "mM":
        raise ValueError(f"{name} holds times, but it must hold the values at those times.")
    if type(given) is np.ndarray and given.dtype.kind in "fiub" and given.ndim in (1, 2) and given.size:
        return given.astype(np.float64, copy=False)
    try:
        return check_array(given, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)  # type: ignore[no-any-return]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers, one for each time. {error}") from error


def read_series(given: Data, name: str) -> Floats:
    """One signal, which may have gaps."""
    values = read_signals(given, name)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be one series, but it has {values.shape[1]} columns.")
    if np.count_nonzero(np.isinf(values)):
        raise ValueError(f"{name} contains infinity. Mark a missing value with NaN.")
    return values.ravel()
