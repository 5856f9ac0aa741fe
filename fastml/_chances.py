"""The check of probabilities that a user gives."""

from collections.abc import Callable
from typing import Any

import numpy as np

_ALLOWED_ERROR = 1e-5  # of a sum, which leaves room for float32
_ROUNDING = 1e-14


def as_distributions(rows: Any, name_row: Callable[[int], str]) -> Any:
    """A matrix of float64, dense or CSR, with each row scaled to sum to 1. One that is far off is an error."""
    is_dense = isinstance(rows, np.ndarray)
    sums = rows @ np.ones(rows.shape[1])
    if (rows if is_dense else rows.data).min(initial=0) < 0:
        raise ValueError(f"The probabilities {name_row(int((rows < 0).nonzero()[0][0]))} must not be negative.")
    errors = abs(sums - 1)
    if not errors[worst := int(errors.argmax())] <= _ALLOWED_ERROR:
        raise ValueError(f"The probabilities {name_row(worst)} sum to {sums[worst]:.8g}, but must sum to 1.")
    if errors[worst] <= _ROUNDING:
        return rows
    return rows / sums[:, None] if is_dense else rows.multiply(1 / sums[:, None]).tocsr()
