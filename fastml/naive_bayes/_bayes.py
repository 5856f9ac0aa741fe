"""What the naive Bayes classifiers share."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from fastml._base import GivesChances, check_features, find_labels, labels_among, sharing_docs, warn_caller
from fastml._core import native
from fastml._parameters import BOOLEAN, NON_NEGATIVE, NONE, RUN_RULES, Rule, sequence_of
from fastml._types import Data, Floats, Indices, Matrix
from fastml._weights import check_sample_weight
from fastml.frozen._linear import FrozenLinear

# Stands for the logarithm of 0, so that a count of 0 times it is 0.
IMPOSSIBLE = -1e100
_LEAST_ALPHA = 1e-10

PRIORS = NONE | sequence_of(NON_NEGATIVE)

with_shared_docs = sharing_docs(
    smoothing="""
        alpha : float, default=1.0
            What is added to every count.
        force_alpha : bool, default=True
            If not, an alpha under 1e-10 is raised to that.
        fit_prior : bool, default=True
            If not, the classes are taken as equally likely.
        class_prior : array-like of shape (n_classes,), optional
        n_jobs : int, optional
            The most threads to use. By default, all usable cores.
        """
)


@np.errstate(divide="ignore", invalid="ignore")
def log_ratio(above: Any, below: Any = 1.0) -> Floats:
    """-inf for 0 over anything."""
    return np.where(above > 0, np.log(above) - np.log(below), -np.inf)


class Batch(NamedTuple):
    job: native.Job
    X: Matrix
    labels: Indices
    weights: Floats | None
    classes: int
    goes_on: bool  # from earlier batches


class NaiveBayes(GivesChances):
    class_count_: Any

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Count the rows. One of weight 2 counts twice."""
        return self._run_fit(X, y, sample_weight, False, None)

    def partial_fit(self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None) -> Self:
        """Count these rows too. The first call needs all the `classes`."""
        return self._run_fit(X, y, sample_weight, True, classes)

    def predict_joint_log_proba(self, X: Data) -> NDArray[Any]:
        """log P(x, class), for each class."""
        return self._answer("predict_joint_log_proba", X)  # type: ignore[no-any-return]

    def _learn(self, batch: Batch) -> None:
        raise NotImplementedError

    def _fit(self, job: native.Job, *data: Any) -> None:
        X, y, sample_weight, is_partial, classes = data
        goes_on = is_partial and "classes_" in vars(self)
        X = check_features(self, X, reset=not goes_on)
        known, labels = labels_among(self, y, X.shape[0], classes) if is_partial else find_labels(self, y, X.shape[0])
        weights = None if sample_weight is None else check_sample_weight(sample_weight, len(labels))
        self._store(classes_=known)
        self._learn(Batch(job, X, labels, weights, len(known), goes_on))

    def _given_priors(self, priors: Any) -> Floats:
        if len(priors) != len(self.classes_):
            raise ValueError("Number of priors must match number of classes.")
        return np.array(priors, np.float64)

    def _log_joints(self, weights: Floats, intercepts: Floats, **others: Any) -> FrozenLinear:
        return FrozenLinear(self.classes_, weights, np.maximum(intercepts, IMPOSSIBLE), "log joints", **others)


class DiscreteBayes(NaiveBayes):
    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "alpha": NON_NEGATIVE | sequence_of(NON_NEGATIVE),
        "force_alpha": BOOLEAN,
        "fit_prior": BOOLEAN,
        "class_prior": PRIORS,
    }
    _model_attributes = frozenset({"classes_", "class_log_prior_", "feature_log_prob_"})

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    class_log_prior_: Floats
    feature_log_prob_: Any

    def _count(self, batch: Batch, alpha: Floats) -> None:
        raise NotImplementedError

    def _refuse_negatives(self) -> None:
        raise ValueError(f"Negative values in data passed to {type(self).__name__} (input X).")

    def _smoothing(self) -> Floats:
        alpha = np.array(self.alpha, np.float64)
        if alpha.shape not in ((), (self.n_features_in_,)):
            raise ValueError(
                f"When alpha is an array, it needs n_features values. Got {len(alpha)} for {self.n_features_in_}."
            )
        if not self.force_alpha and alpha.min() < _LEAST_ALPHA:
            warn_caller(f"alpha too small will result in numeric errors, setting alpha = {_LEAST_ALPHA:.1e}.")
            return np.maximum(alpha, _LEAST_ALPHA)
        return alpha

    def _learn(self, batch: Batch) -> None:
        counts = np.bincount(batch.labels, batch.weights, batch.classes) + (self.class_count_ if batch.goes_on else 0.0)
        shares = counts / counts.sum() if self.fit_prior else np.full(batch.classes, 1 / batch.classes)
        priors = shares if self.class_prior is None else self._given_priors(self.class_prior)
        self._store(class_count_=counts, class_log_prior_=log_ratio(priors))
        self._count(batch, self._smoothing())

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.classifier_tags.poor_score = True  # type: ignore[union-attr]
        return tags
