"""Sequences as people have them, and as the engine reads them.

Each is a row of one step's values after another's. Unequal ones are the rows of a CSR matrix, zeros included.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastml._reals import real_array
from fastml._samples import densified
from fastml._types import Data, Floats, Indices, Matrix

_LARGEST_PLAIN, _LEAST_PLAIN_RANGE = 20, 0.1
_FORMS = "X is (n_samples, steps, features), or a list of arrays of shape (steps, features)."


def is_listed(given: Data) -> bool:
    return isinstance(given, (list, tuple)) or (getattr(given, "ndim", 0) == 1 and given.dtype == object)


def lengths_of(matrix: Matrix, step_size: int) -> Indices:
    if isinstance(matrix, np.ndarray):
        return np.full(len(matrix), matrix.shape[1] // step_size)
    return np.diff(matrix.indptr).astype(np.int64) // step_size


def steps_of(matrix: Matrix, step_size: int) -> NDArray[Any]:
    """A row for each."""
    return (matrix if isinstance(matrix, np.ndarray) else matrix.data).reshape(-1, step_size)


def units_of(rows: NDArray[Any]) -> Floats | None:
    """Each column's mean and deviation, unless the values are near enough to 1 for the usual first weights and rate."""
    low, high = float(rows.min()), float(rows.max())
    if not np.isfinite(high - low) or (max(-low, high) <= _LARGEST_PLAIN and not 0 < high - low < _LEAST_PLAIN_RANGE):
        return None
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    sizes = np.ldexp(0.5, np.frexp(np.abs([rows.min(axis=0), rows.max(axis=0)], dtype=np.float64).max(axis=0))[1])
    scaled = rows / sizes
    means, deviations = scaled.mean(axis=0) * sizes, scaled.std(axis=0) * sizes
    return np.array([means, np.where(np.ptp(scaled, axis=0) > 0, deviations, 1)], np.float64)


def as_rows(steps: NDArray[Any], lengths: Indices) -> Matrix:
    """From all the steps, one after another."""
    sizes = lengths * (steps.size // len(steps))
    starts = np.append(0, sizes.cumsum())
    index = np.int32 if starts[-1] < 2**31 else np.int64
    places = np.arange(starts[-1], dtype=index) - starts[:-1].astype(index).repeat(sizes)
    return sp.csr_array((steps.ravel(), places, starts.astype(index)), (len(lengths), sizes.max()))


class Sequences(NamedTuple):
    matrix: Matrix
    features: int
    is_listed: bool

    def regroup(self, results: Any) -> Any:
        """Those of each step, in the form that the sequences came in."""
        lengths = lengths_of(self.matrix, self.features)
        if self.is_listed:
            return np.split(densified(results), lengths.cumsum()[:-1])
        return densified(results).reshape(len(lengths), -1, *results.shape[1:])


def read_sequences(X: Data) -> Sequences:
    if not is_listed(X):
        array = real_array(densified(X))
        if not array.size:
            raise ValueError(f"X is empty: it has shape {array.shape}. {_FORMS}")
        if array.ndim not in (2, 3):
            raise ValueError(f"X has shape {array.shape}. Reshape your data: {_FORMS}")
        return Sequences(array.reshape(len(array), -1), 1 if array.ndim == 2 else array.shape[2], False)
    items = [real_array(densified(item)) for item in X]
    for number, item in enumerate(items):
        if item.ndim not in (1, 2) or not item.size or item.shape[1:] != items[0].shape[1:]:
            raise ValueError(f"Sequence {number} has shape {item.shape}, and the first has {items[0].shape}. {_FORMS}")
    if not items:
        raise ValueError(f"X is empty: it holds no sequences. {_FORMS}")
    lengths, steps = np.array(list(map(len, items))), np.concatenate(items)
    steps = steps.astype(np.float32) if steps.dtype == np.float16 else steps
    return Sequences(
        as_rows(steps, lengths) if np.ptp(lengths) else steps.reshape(len(items), -1), steps.size // len(steps), True
    )


def flatten_targets(y: Data, lengths: Indices) -> NDArray[Any] | None:
    """One step's after another's, if y has a target for each step."""
    if is_listed(y):
        items = list(map(np.asarray, y))
        fits = [item.shape[:1] for item in items] == [(length,) for length in lengths.tolist()]
        return np.concatenate(items) if fits else None
    array = np.asarray(y)
    fits = array.ndim > 1 and len(array) == len(lengths) and (lengths == array.shape[1]).all()
    return array.reshape(-1, *array.shape[2:]) if fits else None
