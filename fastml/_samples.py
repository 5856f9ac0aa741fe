"""Reading samples in any container, without importing the container's library."""

import mmap
from collections.abc import Iterator

import numpy as np

from fastml._memory import fits_in_memory
from fastml._types import Data, Floats, Indices, Matrix

_BLOCK_VALUES = 1 << 19
_ROWS_IN_CACHE = 128
_SMALL_ARRAY = 10_000
_LARGEST_TARGET = 1e150  # whose square is still finite
_AMPLE = 4  # times the size of a copy


def all_finite(values: Data) -> bool:
    if values.size >= _SMALL_ARRAY:  # a sum takes no memory, but longer to set up
        with np.errstate(all="ignore"):
            if np.isfinite(values.sum()):
                return True
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def check_finite(X: Matrix, name: str = "X") -> None:
    """For input that the core may not read in full."""
    values = X if isinstance(X, np.ndarray) else X.data
    if values.dtype.kind not in "iub" and not all_finite(values):
        raise ValueError(f"Input {name} contains NaN or infinity. Drop those rows, or fill them in with an imputer.")


def check_size_of_targets(y: Floats, name: str) -> None:
    if (largest := float(abs(y).max())) > _LARGEST_TARGET:
        raise ValueError(f"{name} reaches {largest:g}, so its variance overflows. Scale it down.")


def is_numeric(X: Data) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiub"


def runs_of(size: int, length: float, multiple: int = 1) -> list[slice]:
    """Slices that cover `size` rows. Each but the last is `length` long, rounded down to at least one `multiple`."""
    step = multiple * max(1, int(length / multiple))
    return [slice(start, min(size, start + step)) for start in range(0, size, step)]


def take_rows(X: Data, rows: Indices) -> Data:
    if isinstance(X, (list, tuple)):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def count_rows(X: Data) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def densified(X: Data) -> Data:
    return X.toarray() if hasattr(X, "toarray") else X


def spaced_rows(X: Matrix, most: int) -> Matrix:
    """An evenly spaced sample of X's rows."""
    return X[:: 1 + X.shape[0] // most]


def row_blocks(X: Matrix, values: int = _BLOCK_VALUES) -> Iterator[Matrix]:
    """X in runs of rows, small enough that copying one takes little memory."""
    rows = 1 + values * X.shape[0] // (1 + X.size)
    return (X[start : start + rows] for start in range(0, X.shape[0], rows))


def is_memory_mapped(X: object) -> bool:
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def with_rows_together(X: Matrix) -> Matrix:
    """A row-major copy of a column-major X, as a data frame's is, if there is ample memory. Otherwise X itself.

    Shuffled rows of X would cost a cache miss for each value.
    """
    if not isinstance(X, np.ndarray) or abs(X.strides[0]) >= abs(X.strides[1]) or 1 in X.shape:
        return X
    if is_memory_mapped(X) or not fits_in_memory(_AMPLE * X.nbytes):
        return X
    copy = np.empty(X.shape, X.dtype)
    for start in range(0, len(X), _ROWS_IN_CACHE):
        copy[start : start + _ROWS_IN_CACHE] = X[start : start + _ROWS_IN_CACHE]
    return copy
