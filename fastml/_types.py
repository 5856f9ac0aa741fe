"""Names for the kinds of array that pass between the layers."""

from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array, csr_matrix

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

# What the core reads: real numbers in any layout, or CSR.
Matrix: TypeAlias = Union[NDArray[Any], "csr_array[Any]", "csr_matrix[Any]"]

# What users pass: lists, arrays, data frames or sparse matrices.
Data: TypeAlias = Any

ClassWeight: TypeAlias = str | dict[Any, float] | None
Seed: TypeAlias = "int | np.random.RandomState | None"
