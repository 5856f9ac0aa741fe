"""Weighted rows with real targets, and the regressors that are fitted to them."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, column_or_1d

from fastml._base import LinearRegressor, TakesSparse, check_features, check_targets, float_type
from fastml._core import native
from fastml._moments import Moments, find_moments, group_moments
from fastml._parameters import BOOLEAN, RUN_RULES, Rule
from fastml._samples import all_finite
from fastml._types import Data, Floats, Matrix
from fastml._weights import check_sample_weight

# Sparse rows are written out in full if that costs less than iterating on them would, or next to nothing.
_PRODUCTS_FOR_EACH_STORED_VALUE = 1500
_FEW_PRODUCTS = 1e8


class Problem(NamedTuple):
    job: native.Job
    X: Matrix
    Y: Floats  # a column for each target, in C order
    weights: Floats | None
    fits_intercept: bool
    has_axis: bool = False  # for the targets, in the y that was given

    @classmethod
    def read(cls, job: native.Job, estimator: BaseEstimator, *data: Any, reset: bool = True) -> Self:
        X, y, sample_weight = data
        X = check_features(estimator, X, reset=reset)
        y = check_targets(estimator, y, X.shape[0], columns=True)
        weights = None if sample_weight is None else check_sample_weight(sample_weight, len(y))
        Y = np.ascontiguousarray(y.reshape(len(y), -1))
        return cls(job, X, Y, weights, getattr(estimator, "fit_intercept", True), y.ndim == 2)

    def of_one_target(self) -> Self:
        column_or_1d(self.Y, warn=self.has_axis)
        return self._replace(has_axis=False)

    @property
    def rows(self) -> int:
        """Those that count."""
        return len(self.Y) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def is_wide(self) -> bool:
        return bool(self.X.shape[1] >= self.rows)

    @property
    def is_too_sparse_to_fill(self) -> bool:
        rows, features = self.X.shape
        if isinstance(self.X, np.ndarray):
            return False
        return bool(
            rows * features * min(rows, features) > max(_FEW_PRODUCTS, _PRODUCTS_FOR_EACH_STORED_VALUE * self.X.nnz)
        )

    def all_weights(self) -> Floats:
        return np.ones(len(self.Y)) if self.weights is None else self.weights

    def moments(self) -> Moments:
        """Of X and Y side by side."""
        return find_moments(self.job, self.X, self.weights, self.Y, self.fits_intercept)

    def means(self) -> tuple[Floats, Floats]:
        """Of X and of Y, or zeros without an intercept. It checks that X is finite."""
        x_means, y_means = (group_moments(self.job, each, self.weights).means[0] for each in (self.X, self.Y))
        return x_means * self.fits_intercept, y_means * self.fits_intercept


class Fit(NamedTuple):
    coefficients: Floats  # [features][targets]
    x_means: Floats
    y_means: Floats


class SquaredErrorModel(TakesSparse, LinearRegressor):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "positive": BOOLEAN,
    }

    fit_intercept: bool
    positive: bool

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the weights. A row of weight 2 counts twice, and one of weight 0 not at all."""
        return self._run_fit(X, y, sample_weight)

    def _adopt(self, problem: Problem, fit: Fit, keeps_axis: bool) -> None:
        dtype = float_type(problem.X)
        coefficients = fit.coefficients.T.astype(dtype, order="C")
        intercepts = (fit.y_means - coefficients @ fit.x_means).astype(dtype)
        if not all_finite(intercepts):
            raise ValueError("The weights overflowed. Scale the features and targets to about 1.")
        self._store(
            coef_=coefficients if keeps_axis else coefficients[0],
            intercept_=(intercepts if problem.has_axis else intercepts[0]) if problem.fits_intercept else 0.0,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
