"""What a loaded data set is."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import sparse

# Raise this when any set's rows change. It retires the cached files, and asv's results with them.
REVISION = 1

Matrix = np.ndarray | sparse.csr_array
Rows = tuple[Matrix, np.ndarray]


class UnavailableDataError(Exception):
    """A set can't be had on this machine. The message says how to get it."""


@dataclass(frozen=True)
class Dataset:
    X_train: Matrix
    y_train: np.ndarray
    X_test: Matrix
    y_test: np.ndarray

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.X_train)

    @property
    def holds_images(self) -> bool:
        """Whether X is (n, height, width, channels)."""
        return self.X_train.ndim == 4

    def converted(self, precision: str, order: Literal["C", "F"] = "C") -> Self:
        """Return a copy with features, and real-valued targets, in this precision and memory order."""

        def features(X: Matrix) -> Matrix:
            return X.astype(precision) if self.is_sparse else X.astype(precision, order=order)

        def targets(y: np.ndarray) -> np.ndarray:
            return y.astype(precision if y.dtype.kind == "f" else y.dtype)

        return type(self)(features(self.X_train), targets(self.y_train), features(self.X_test), targets(self.y_test))
