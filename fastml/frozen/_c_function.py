"""A frozen predictor's method, for compiled code. See fastml/include/fastml.h."""

import ctypes
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml.frozen._checks import are_exact_doubles

_POINTER, _COUNT = ctypes.c_void_p, ctypes.c_int64
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int, _POINTER, _POINTER, _COUNT, _COUNT, _POINTER, _POINTER, _COUNT)


def get_include() -> str:
    """The directory that holds `fastml.h`, for a C compiler's include path."""
    return str(Path(__file__).parent.parent / "include")


class CFunction(NamedTuple):
    """A method that needs no GIL and allocates nothing. It is valid while this, or its frozen predictor, lives.

    Attributes
    ----------
    address : int
        Of its `fastml_function`.
    call : ctypes function
        `call(address, rows, n_rows, n_features, out, workspace, workspace_bytes)` returns a `fastml_status`, which is
        0 for success. Numba can call it.
    dtype : numpy.dtype
        Of the rows. `out` always holds doubles.
    n_features, n_outputs : int
        Of each row.
    workspace_bytes : int
        What each calling thread must provide.
    """

    address: int
    call: Any
    dtype: np.dtype[Any]
    n_features: int
    n_outputs: int
    workspace_bytes: int
    owner: object

    def new_workspace(self) -> NDArray[np.uint8]:
        return np.empty(self.workspace_bytes, np.uint8)


def _as_numbers(labels: NDArray[Any] | None) -> NDArray[np.float64] | None:
    """The labels, if doubles can hold them."""
    values = [] if labels is None else labels.tolist()
    return np.array(values, np.float64) if are_exact_doubles(values) else None


def open_c_function(method: native.Method, example: NDArray[Any], labels: NDArray[Any] | None) -> CFunction:
    entry = native.EntryPoint(method, example, _as_numbers(labels))
    address, function, outputs, workspace_bytes = entry.describe()
    return CFunction(address, _PROTOTYPE(function), example.dtype, example.shape[1], outputs, workspace_bytes, entry)
