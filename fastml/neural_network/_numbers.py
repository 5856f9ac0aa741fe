"""Arrays of any shape, which scikit-learn's validation does not read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._samples import densified
from fastml._types import Data


def as_numbers(given: Data, name: str = "X") -> NDArray[Any]:
    array = np.asarray(densified(given))
    if array.dtype.kind not in "fiubO":
        raise ValueError(f"{name} must hold real numbers, but has dtype {array.dtype}.")
    return array.astype(np.float64) if array.dtype == object else array
