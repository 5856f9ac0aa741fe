"""Checks of stored state, which the core must never see unchecked."""

from typing import Any

import numpy as np

from fastml._samples import all_finite
from fastml._types import Floats, Indices


def require(sound: object, what: str) -> None:
    if not sound:
        raise ValueError(f"The model is damaged: its {what} are not valid.")


def doubles(values: Any, shape: tuple[int, ...], what: str) -> Floats:
    array: Floats = np.require(values, np.float64, ["C", "A"])
    require(array.shape == shape and all_finite(array), what)
    return array


def positions(values: Any, limit: int, what: str) -> Indices:
    require(values.ndim == 1 and values.dtype.kind in "iu" and ((values >= 0) & (values < limit)).all(), what)
    return np.require(values, np.int64, ["C", "A"])


def are_exact_doubles(values: list[Any]) -> bool:
    """Whether there are some, and doubles hold them exactly."""
    return bool(values) and all(isinstance(value, (int, float)) and abs(value) <= 2**53 for value in values)
