"""CategoricalNB."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, NON_NEGATIVE, NONE, Rule, sequence_of
from fastml._predictors import Terms
from fastml._samples import check_finite, runs_of
from fastml._types import Floats, Indices
from fastml.frozen._linear import FrozenLinear
from fastml.naive_bayes._bayes import IMPOSSIBLE, Batch, DiscreteBayes, log_ratio, with_shared_docs

_BLOCK_VALUES = 1 << 16
_MOST_CATEGORIES = 2**31 - 1  # the core numbers them in 32 bits


@with_shared_docs
class CategoricalNB(DiscreteBayes):
    """Naive Bayes for categories, coded from 0. In prediction, a code that it has not seen counts for no class.

    Parameters
    ----------
    min_categories : int or array-like of shape (n_features,), optional
        The fewest that a feature is taken to have.
    %(smoothing)s

    Attributes
    ----------
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories), one for each feature
    classes_, class_count_, class_log_prior_, n_categories_

    Examples
    --------
    >>> CategoricalNB().fit([[0, 1], [0, 2], [1, 0]], ["cat", "cat", "dog"]).predict([[1, 0]])
    array(['dog'], dtype='<U3')
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **DiscreteBayes._rules,
        "alpha": NON_NEGATIVE,
        "min_categories": NONE | AT_LEAST_ONE | sequence_of(AT_LEAST_ONE),
    }

    min_categories: Any
    n_categories_: Indices
    category_count_: list[Floats]

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _own_copy(self, name: str, value: Any) -> Any:
        return list(map(np.array, value)) if name == "feature_log_prob_" else super()._own_copy(name, value)

    def _sizes(self, batch: Batch, X: Any) -> Indices:
        check_finite(X)
        if X.min() < 0:
            self._refuse_negatives()
        if np.shape(self.min_categories) not in ((), X.shape[1:]):
            raise ValueError(
                f"'min_categories' should have shape {X.shape[1:]}. Got {np.shape(self.min_categories)} instead."
            )
        sizes = np.maximum(
            np.floor(X.max(axis=0).astype(np.float64)) + 1, 1 if self.min_categories is None else self.min_categories
        )
        if sizes.sum() > _MOST_CATEGORIES:
            raise ValueError(f"X implies {sizes.sum():.3g} categories: too many. Code them from 0, with no gaps.")
        require_memory(32 * sizes.sum() * batch.classes, "Counting the categories", "Code them from 0, with no gaps.")
        return np.maximum(sizes.astype(np.int64), self.n_categories_ if batch.goes_on else 0)  # type: ignore[no-any-return]

    def _count(self, batch: Batch, alpha: Floats) -> None:
        if not isinstance(X := batch.X, np.ndarray):
            raise TypeError("Sparse data was passed for X, but dense data is required. Use '.toarray()'.")
        sizes = self._sizes(batch, X)
        starts, total = sizes.cumsum() - sizes, int(sizes.sum())
        counts = np.zeros((batch.classes, total))
        for rows in runs_of(len(X), max(_BLOCK_VALUES, counts.size) / X.shape[1]):
            places = X[rows].astype(np.int64, order="C") + starts
            places += total * batch.labels[rows, None]
            weights = None if batch.weights is None else batch.weights[rows].repeat(X.shape[1])
            counts += np.bincount(places.ravel(), weights, counts.size).reshape(counts.shape)
        for start, earlier in zip(starts, self.category_count_, strict=True) if batch.goes_on else ():
            counts[:, start : start + earlier.shape[1]] += earlier
        logs = log_ratio(counts + alpha, self.class_count_[:, None] + alpha * sizes.repeat(sizes))
        own = [slice(start, start + size) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)]
        self._store(
            n_categories_=sizes,
            category_count_=[counts[:, columns] for columns in own],
            feature_log_prob_=[logs[:, columns] for columns in own],
        )

    def _describe(self) -> FrozenLinear:
        weights = np.maximum(np.concatenate(self.feature_log_prob_, axis=1), IMPOSSIBLE, order="F")
        starts = np.cumsum([0, *(logs.shape[1] for logs in self.feature_log_prob_)])
        return self._log_joints(weights, self.class_log_prior_, terms=Terms.CATEGORIES.value, table=starts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = True
        return tags
