"""What the two discriminants share."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastml._base import warn_caller
from fastml._parameters import AT_LEAST_ONE, FINITE, NONE, sequence_of
from fastml._types import Floats

RULES = {"priors": NONE | sequence_of(FINITE), "n_components": NONE | AT_LEAST_ONE}

_LEAST_PRIOR = 1e-300


def log_priors(priors: Floats) -> Floats:
    return np.log(np.maximum(priors, _LEAST_PRIOR))


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    priors: Any
    n_components: int | None

    def _find_priors(self, counts: Floats) -> Floats:
        priors = np.array(counts if self.priors is None else self.priors, np.float64)
        if priors.shape != counts.shape:
            raise ValueError(f"There are {len(counts)} classes, but {len(priors)} priors.")
        if priors.min() < 0 or not priors.any():
            raise ValueError("priors must be non-negative, and not all zero.")
        if self.priors is not None and abs(priors.sum() - 1) > 1e-5:
            warn_caller("The priors do not sum to 1. Renormalizing")
        return priors / priors.sum()  # type: ignore[no-any-return]

    def _count_components(self, most: int) -> int:
        if (self.n_components or 0) > most:
            raise ValueError(f"n_components cannot be larger than min(n_features, n_classes - 1), which is {most}.")
        return self.n_components or most
