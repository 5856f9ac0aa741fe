"""GaussianNB."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from fastml._base import TakesSparse, float_type
from fastml._moments import GroupMoments, group_moments
from fastml._parameters import NON_NEGATIVE, RUN_RULES, Rule
from fastml._predictors import Terms
from fastml._types import Floats
from fastml.frozen._linear import FrozenLinear
from fastml.naive_bayes._bayes import PRIORS, Batch, NaiveBayes, log_ratio

_FLOAT32_RANGE = 1e37  # the squares of float32 values can leave it


def _pooled(weights: Floats, means: Floats, variances: Floats) -> GroupMoments:
    """Over the first axis."""
    totals = weights.sum(axis=0)
    shares = (weights / np.where(totals > 0, totals, 1))[..., None]
    origin = np.take_along_axis(means, weights.argmax(axis=0, keepdims=True)[..., None], axis=0)[0]
    mean = origin + (shares * (means - origin)).sum(axis=0)
    return GroupMoments(totals, mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0))


class GaussianNB(TakesSparse, NaiveBayes):
    """Naive Bayes for real features, each normal within a class.

    Parameters
    ----------
    priors : array-like of shape (n_classes,), optional
    var_smoothing : float, default=1e-9
        The share of the greatest variance of a feature that is added to every variance.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Attributes
    ----------
    theta_, var_ : ndarray of shape (n_classes, n_features)
    classes_, class_count_, class_prior_, epsilon_

    Examples
    --------
    >>> GaussianNB().fit([[0], [1], [4], [6]], [0, 0, 1, 1]).predict([[3]])
    array([1])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {"priors": PRIORS, "var_smoothing": NON_NEGATIVE}
    _model_attributes = frozenset({"classes_", "class_prior_", "theta_", "var_"})

    priors: Any
    var_smoothing: float
    theta_: Any
    var_: Any
    class_prior_: Any
    epsilon_: float

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None) -> None:
        self._keep_parameters(locals())

    def _learn(self, batch: Batch) -> None:
        moments = group_moments(batch.job, batch.X, batch.weights, batch.labels, batch.classes)
        if batch.goes_on:
            earlier = self.class_count_, self.theta_, np.maximum(self.var_ - self.epsilon_, 0)
            moments = _pooled(*map(np.stack, zip(earlier, moments, strict=True)))
        priors = moments.weights / moments.weights.sum() if self.priors is None else self._given_priors(self.priors)
        if abs(priors.sum() - 1) > 1e-5:
            raise ValueError("The sum of the priors should be 1.")
        # If nothing varies, any variance gives the priors.
        epsilon, dtype = self.var_smoothing * (_pooled(*moments).variances.max() or 1), float_type(batch.X)
        variances = moments.variances + epsilon
        if dtype is np.float32 and (variances.max() > _FLOAT32_RANGE or 0 < variances.min() < 1 / _FLOAT32_RANGE):
            dtype = np.float64
        if not variances[moments.weights > 0].all():
            raise ValueError("A feature is constant within a class, so its variance is 0. Raise var_smoothing.")
        self._store(
            theta_=moments.means.astype(dtype),
            var_=variances.astype(dtype, copy=False),
            class_count_=moments.weights,
            class_prior_=priors.astype(dtype),
            epsilon_=epsilon,
        )

    def _describe(self) -> FrozenLinear:
        variances = np.where(self.var_ > 0, self.var_, 1).astype(np.float64)  # a class with no rows may have none
        intercepts = log_ratio(self.class_prior_.astype(np.float64)) - np.log(2 * np.pi * variances).sum(axis=1) / 2
        centres, keeps_float32 = self.theta_.astype(np.float64).ravel(), self.theta_.dtype == np.float32
        return self._log_joints(
            (2 * variances) ** -0.5,
            intercepts,
            terms=Terms.DISTANCES.value,
            centres=centres,
            keeps_float32=keeps_float32,
        )
