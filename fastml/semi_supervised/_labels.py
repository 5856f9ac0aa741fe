"""Labels, of which some are missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d

from fastml._base import find_labels
from fastml._types import Data, Indices


def read_labels(estimator: BaseEstimator, y: Data, rows: int) -> tuple[NDArray[Any], Indices, Indices]:
    """The classes, the rows that are not marked -1, and their classes' numbers."""
    labels = None if y is None else column_or_1d(y, warn=True)
    is_text = labels is not None and labels.dtype.kind in "OU"
    known = (
        np.zeros(0, np.int64)
        if labels is None
        else np.flatnonzero(labels.astype(str) != "-1" if is_text else labels != -1)
    )
    classes, codes = find_labels(estimator, labels, rows, known)
    if not len(classes):
        raise ValueError("Every row is marked -1, so there is no label to learn from.")
    return classes, known, codes
