"""Simple learners for the top of a stack, whose features are other learners' predictions."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from fastml._base import Classifier, Estimator, Regressor, check_targets, encode_labels
from fastml._core import native
from fastml._parameters import BOOLEAN, Rule
from fastml._types import Data, Floats
from fastml._weights import check_sample_weight


class _Combiner(Estimator[None]):
    n_jobs = max_time = None
    verbose = False

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the weights by least squares."""
        return self._run_fit(X, y, sample_weight)

    def _read_X(self, X: Data, reset: bool = False) -> Floats:
        if not reset:
            check_is_fitted(self)
        matrix: Floats = validate_data(self, X, reset=reset, dtype=np.float64)
        return matrix

    def _build_predictor(self) -> None:
        """Prediction is one product with the weights as they then stand."""


class MultiResponseLinearClassifier(Classifier, _Combiner):
    """A linear regression for each class, on whether a row is of it. The greatest response wins.

    Parameters
    ----------
    positive : bool, default=False
        Allow no negative weight, so that each reads as a member's say. There is then no intercept.

    Attributes
    ----------
    coef_ : ndarray of shape (n_classes, n_features)
    intercept_, classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> MultiResponseLinearClassifier().fit([[0.1], [0.2], [0.8], [0.9]], list("aabb")).predict([[0.7]]).tolist()
    ['b']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {"positive": BOOLEAN}

    positive: bool

    def __init__(self, *, positive: bool = False) -> None:
        self._keep_parameters(locals())

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = self._read_X(data[0], reset=True)
        weights = check_sample_weight(data[2], len(X))
        self.classes_, codes = encode_labels(self, data[1], len(X))
        indicators, roots = codes[:, None] == np.arange(len(self.classes_)), np.sqrt(weights)[:, None]
        if self.positive:
            self.coef_ = np.array([nnls(X * roots, column)[0] for column in (indicators * roots).T])
            self.intercept_ = np.zeros(len(self.classes_))
            return
        centre, shares = np.average(X, 0, weights), np.average(indicators, 0, weights)
        # Probabilities sum to 1, so some columns depend on others but for rounding, which may be float32's.
        self.coef_ = np.linalg.lstsq((X - centre) * roots, (indicators - shares) * roots, rcond=1e-6)[0].T
        self.intercept_ = shares - self.coef_ @ centre

    def _responses(self, X: Data) -> Floats:
        responses: Floats = self._read_X(X) @ self.coef_.T + self.intercept_
        return responses

    def decision_function(self, X: Data) -> Floats:
        """Each class's response; or of two classes, the second's less the first's."""
        responses = self._responses(X)
        return responses[:, 1] - responses[:, 0] if len(self.classes_) == 2 else responses

    def predict(self, X: Data) -> NDArray[Any]:
        """The class of greatest response."""
        winners = self._responses(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_.take(winners)
        return labels


class WeightedAverageRegressor(Regressor, _Combiner):
    """The mean of X's columns that is nearest to y, with weights that are not negative and sum to 1.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> WeightedAverageRegressor().fit([[0, 4], [4, 8], [9, 5]], [1, 5, 8]).weights_.round(2)
    array([0.75, 0.25])
    """

    def _fit(self, job: native.Job, *data: Any) -> None:
        X = self._read_X(data[0], reset=True)
        y = column_or_1d(check_targets(self, data[1], len(X)))
        weights = check_sample_weight(data[2], len(X))
        errors = (X / 2 - y[:, None] / 2) * np.sqrt(weights / weights.sum())[:, None]
        if (peaks := abs(errors).max(axis=0)).all():
            # The least |errors u|^2 + (1 - sum u)^2 is at a multiple of the best weights. Each column is in its own
            # unit, so that a wild one neither overflows nor swamps the others.
            units = peaks.min() / peaks
            found = units * nnls(np.vstack([errors / peaks / len(X) ** 0.5, units]), np.arange(len(X) + 1) == len(X))[0]
        else:
            found = peaks == 0
        self.weights_ = found / found.sum()

    def predict(self, X: Data) -> Floats:
        """The weighted mean of each row."""
        means: Floats = self._read_X(X) @ self.weights_
        return means

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.regressor_tags
        tags.regressor_tags.poor_score = True  # unless the columns are predictions of y
        return tags
