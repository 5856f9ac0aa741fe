"""scikit-learn's mixins, with a quick `score` for plain targets. Its own takes half a millisecond to validate."""

import math

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from fastml._base._input import plain_column
from fastml._types import Data


def _are_plain(y: Data, predicted: Data, sample_weight: Data) -> bool:
    return (
        sample_weight is None and type(y) is type(predicted) is np.ndarray and y.shape == predicted.shape == (y.size,)
    )


class Classifier(ClassifierMixin):
    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The share of the rows, by weight, whose labels are all predicted."""
        predicted, y = self.predict(X), plain_column(y)  # type: ignore[attr-defined]
        if _are_plain(y, predicted, sample_weight) and y.dtype.kind == predicted.dtype.kind and y.dtype.kind in "iubU":
            return int(np.count_nonzero(y == predicted)) / len(y)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


class Regressor(RegressorMixin):
    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R^2: 1 less the squared errors' share of the targets' variance. For several targets, the mean of theirs."""
        predicted, y = self.predict(X), plain_column(y)  # type: ignore[attr-defined]
        if _are_plain(y, predicted, sample_weight) and y.dtype == np.float64:
            with np.errstate(all="ignore"):
                unexplained = float(np.square(y - predicted).sum() / np.square(y - y.mean()).sum())
            if 0 < unexplained < math.inf:
                return 1 - unexplained
        return float(r2_score(y, predicted, sample_weight=sample_weight))
