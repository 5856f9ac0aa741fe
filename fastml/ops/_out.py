"""The array that a caller gives for a result."""

from typing import Any

import numpy as np


def check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """None passes."""
    fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype and out.flags.writeable
    if out is not None and not fits:
        raise ValueError(f"out must be a writeable {dtype} array of shape {shape}.")
