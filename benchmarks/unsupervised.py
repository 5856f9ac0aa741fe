"""How good a model of X alone is, from its attributes. Higher is better, and each is at most 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.utils.sparsefuncs import mean_variance_axis

from .datasets import Dataset, Matrix


def _variance(X: Matrix) -> float:
    return float((X.var(axis=0) if isinstance(X, np.ndarray) else mean_variance_axis(X, 0)[1]).sum())


def _kept_by_centres(model: Any, data: Dataset) -> float:
    distances = pairwise_distances_argmin_min(data.X_test, model.cluster_centers_)[1]
    return 1 - np.mean(distances**2) / _variance(data.X_test)


JUDGES: dict[str, Callable[[Any, Dataset], float]] = {
    "centres": _kept_by_centres,
    "components": lambda model, data: _variance(data.X_test @ model.components_.T) / _variance(data.X_test),
    "eigenvalues": lambda model, data: model.eigenvalues_.sum() / data.X_train.shape[0],
    "density": lambda model, data: expit(model.score_samples(data.X_test[:500]).mean() / data.X_test.shape[1]),
    "heights": lambda model, data: 1 / (1 + model.distances_.mean()),
    "factors": lambda model, data: expit(np.median(model.negative_outlier_factor_)),
    "prototypes": lambda model, data: np.mean(model.weights_[model.predict(data.X_test)] == data.X_test),
    "recall": lambda model, data: np.mean(model.recall(data.X_test) == data.X_test),
    "transduction": lambda model, data: np.mean(model.transduction_ == data.y_train),
}
