"""Reading samples in any container, without importing the container's library."""

import numpy as np

from fastml._types import Data, Indices, Matrix


def check_finite(X: Matrix, name: str = "X") -> None:
    """For input that the core may not read in full."""
    values = X if isinstance(X, np.ndarray) else X.data
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise ValueError(f"Input {name} contains NaN or infinity. Drop those rows, or fill them in with an imputer.")


def take_rows(X: Data, rows: Indices) -> Data:
    if isinstance(X, (list, tuple)):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def count_rows(X: Data) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def densified(X: Data) -> Data:
    return X.toarray() if hasattr(X, "toarray") else X
