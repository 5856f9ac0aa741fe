"""Sample and class weights. A weight counts copies of a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._reals import real_array
from fastml._types import ClassWeight, Data, Floats, Indices


def check_sample_weight(sample_weight: Data, n_samples: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_samples)
    weights = real_array(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but it needs one value for each of {n_samples} rows."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            "sample_weight contains NaN, infinity or negative values. Give a row weight 0 to leave it out."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def class_weights(class_weight: ClassWeight, classes: NDArray[Any], codes: Indices, weights: Floats) -> Floats:
    """The factor for each class. `codes` and `weights` give each row's class and sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        totals = np.bincount(codes, weights, len(classes))
        present = totals > 0
        balanced: Floats = np.divide(totals.sum() / present.sum(), totals, out=np.zeros(len(classes)), where=present)
        return balanced
    labels = classes.tolist()
    # A fold may lack a class, so an unknown key is a mistake only where some class was left without one.
    if (unknown := class_weight.keys() - labels) and (unweighted := set(labels) - class_weight.keys()):
        raise ValueError(f"The classes {sorted(unweighted)} are not in class_weight, which names {list(unknown)}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all() or not factors.any():
        raise ValueError(f"class_weight must hold finite numbers of at least 0, not all zero. Got {class_weight}.")
    return factors
