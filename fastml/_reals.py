"""Arrays of real numbers from whatever holds them, without scikit-learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._parameters import ParameterError
from fastml._types import Data


def real_array(values: Data, name: str = "X") -> NDArray[Any]:
    """It keeps its dtype, except that objects, such as a nullable frame gives, become float64."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and not hasattr(values, "tocsr"):
            array = np.array(array.tolist(), np.float64) if array.size else np.empty(array.shape)
    except (TypeError, ValueError) as error:
        raise ParameterError(
            f"{name} must hold real numbers, with none missing, in rows of one shape: {error}"
        ) from error
    if array.dtype.kind in "fiub":
        return array
    if hasattr(values, "tocsr"):
        raise TypeError(f"{name} is sparse, but it must be dense. Pass {name}.toarray().")
    raise ValueError(f"{name} has dtype {array.dtype}, but it must hold real numbers.")


def real_matrix(X: Data) -> Any:
    """`real_array`, or a CSR matrix if X is sparse."""
    if not hasattr(X, "tocsr"):
        return real_array(X)
    real_array((X := X.tocsr()).data)
    return X
