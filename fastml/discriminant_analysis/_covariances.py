"""The covariance within classes, and shrunken estimates of it."""

from typing import Any

import numpy as np
from sklearn.base import clone

from fastml._core import native
from fastml._memory import require_memory
from fastml._moments import centred_rows, find_moments
from fastml._samples import densified
from fastml._types import Floats, Indices, Matrix


def within_classes(job: native.Job, X: Matrix, labels: Indices, means: Floats, weights: Floats | None) -> Floats:
    """The weighted sum of each row's products about its class's mean."""
    require_memory(48 * X.shape[1] ** 2, f"The covariance of {X.shape[1]} columns", "Use fewer features.")
    return native.scatter(job, X, weights, means, labels)[:-1, :-1]


def towards_a_sphere(covariance: Floats, share: float) -> Floats:
    size = len(covariance)
    return (1 - share) * covariance + share * covariance.trace() / size * np.eye(size)  # type: ignore[no-any-return]


def _ledoit_wolf(job: native.Job, X: Matrix) -> Floats:
    """On the standardised columns, the share is the covariance's own variance over its distance from the sphere."""
    means, scatter, rows = find_moments(job, X, None)
    deviations = np.sqrt(np.where(scatter.diagonal() > 0, scatter.diagonal() / rows, 1))
    scales = np.outer(deviations, deviations)
    correlations = scatter / rows / scales
    squares = np.einsum("ij,j->i", centred_rows(X, means) ** 2, deviations**-2)
    variance = ((squares**2).mean() - (correlations**2).sum()) / rows
    distance = ((correlations - towards_a_sphere(correlations, 1)) ** 2).sum()
    return towards_a_sphere(correlations, min(max(variance, 0) / distance, 1) if distance else 0) * scales  # type: ignore[no-any-return]


def estimate_covariance(job: native.Job, X: Matrix, estimator: Any) -> Floats:
    """By a scikit-learn estimator, or with None by Ledoit and Wolf's shrinkage."""
    if estimator is None:
        return _ledoit_wolf(job, X)
    (fitted := clone(estimator, safe=False)).fit(densified(X))
    if not hasattr(fitted, "covariance_"):
        raise ValueError(f"{type(estimator).__name__} does not have a covariance_ attribute")
    return np.atleast_2d(fitted.covariance_)
