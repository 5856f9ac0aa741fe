"""Measures of how well scores put the positive rows first."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from fastml._types import Data
from fastml._weights import check_sample_weight


def break_even_point(y: Data, scores: Data, *, pos_label: Any = None, sample_weight: Data = None) -> float:
    """The precision where it equals the recall, which is when as many rows are called positive as truly are.

    Rows whose scores tie at that point count in proportion. By default, the greater of two labels is positive.

    Examples
    --------
    >>> break_even_point([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1])
    0.5
    """
    check_consistent_length(y, scores)
    y, scores = column_or_1d(y), column_or_1d(check_array(scores, ensure_2d=False, input_name="scores"))
    labels = np.unique(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
    if pos_label is None and len(labels) != 2:
        raise ValueError(f"y has {len(labels)} classes, and not 2, so say which is positive with pos_label.")
    weights, is_positive = (
        check_sample_weight(sample_weight, len(y)),
        y == (labels[-1] if pos_label is None else pos_label),
    )
    if not (positives := weights[is_positive].sum()):
        raise ValueError(f"y has no positive row with any weight. Its labels are {labels}.")
    levels = np.unique(scores, return_inverse=True)[1]
    called, right = (
        np.append(0, np.bincount(levels, each)[::-1].cumsum()) for each in (weights, weights * is_positive)
    )
    return float(np.interp(positives, called, right) / positives)
