"""MultinomialNB and BernoulliNB."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from fastml._base import TakesSparse
from fastml._core import native
from fastml._parameters import NON_NEGATIVE, NONE, Rule
from fastml._predictors import Terms
from fastml._types import Floats
from fastml.frozen._linear import FrozenLinear
from fastml.naive_bayes._bayes import IMPOSSIBLE, Batch, DiscreteBayes, log_ratio, with_shared_docs

# A feature that a class always has leaves this for the chance of its absence, so that sums keep their digits.
_LEAST_ABSENCE = 1e-300


class _Counting(TakesSparse, DiscreteBayes):
    feature_count_: Floats

    def _add_counts(self, batch: Batch, threshold: float | None) -> bool:
        """Returns whether X has negative values."""
        counts, _, has_negatives = native.sum_groups(
            batch.job, batch.X, batch.weights, batch.labels, batch.classes, threshold=threshold
        )
        self.feature_count_ = counts + self.feature_count_ if batch.goes_on else counts
        return has_negatives


@with_shared_docs
class MultinomialNB(_Counting):
    """Naive Bayes for counts, such as those of words.

    Parameters
    ----------
    %(smoothing)s

    Attributes
    ----------
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
    classes_, class_count_, class_log_prior_

    Examples
    --------
    >>> MultinomialNB().fit([[3, 0], [2, 1], [0, 4]], ["cat", "cat", "dog"]).predict([[0, 2]])
    array(['dog'], dtype='<U3')
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _count(self, batch: Batch, alpha: Floats) -> None:
        if self._add_counts(batch, None):
            self._refuse_negatives()
        smoothed = self.feature_count_ + alpha
        self._store(feature_log_prob_=log_ratio(smoothed, smoothed.sum(axis=1, keepdims=True)))

    def _describe(self) -> FrozenLinear:
        return self._log_joints(np.maximum(self.feature_log_prob_, IMPOSSIBLE, order="F"), self.class_log_prior_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


@with_shared_docs
class BernoulliNB(_Counting):
    """Naive Bayes for features that are present or absent.

    Parameters
    ----------
    binarize : float or None, default=0.0
        A value over this is present. With None, X is already 0s and 1s.
    %(smoothing)s

    Attributes
    ----------
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
    classes_, class_count_, class_log_prior_

    Examples
    --------
    >>> BernoulliNB().fit([[3, 0], [2, 0], [0, 4]], ["cat", "cat", "dog"]).predict([[0, 2]])
    array(['dog'], dtype='<U3')
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**DiscreteBayes._rules, "binarize": NONE | NON_NEGATIVE}

    binarize: float | None
    _threshold: float | None

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _count(self, batch: Batch, alpha: Floats) -> None:
        has_negatives, totals = self._add_counts(batch, self.binarize), self.class_count_[:, None]
        if self.binarize is None and (has_negatives or (self.feature_count_ > totals * (1 + 1e-9)).any()):
            raise ValueError("With binarize=None, X must hold values from 0 to 1.")
        self._store(
            feature_log_prob_=log_ratio(self.feature_count_ + alpha, totals + 2 * alpha), _threshold=self.binarize
        )

    def _describe(self) -> FrozenLinear:
        absent = np.log(np.maximum(-np.expm1(self.feature_log_prob_), _LEAST_ABSENCE))
        weights = np.maximum(self.feature_log_prob_ - absent, IMPOSSIBLE, order="F")
        terms = {} if self._threshold is None else {"terms": Terms.BINARISED.value, "threshold": self._threshold}
        return self._log_joints(weights, self.class_log_prior_ + absent.sum(axis=1), **terms)
