"""How a tree is grown: the parameters, and their translation. The enumerations follow src_c/tree/tree.h."""

import math
from collections.abc import Mapping
from enum import IntEnum
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fastml._columns import Categories
from fastml._parameters import (
    AT_LEAST_ONE,
    AT_LEAST_TWO,
    CLASS_WEIGHT,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    PROPER_FRACTION,
    RANDOM_STATE,
    Rule,
    is_list_of,
    number,
    one_of,
)
from fastml._predictors import TreeShape
from fastml._samples import check_size_of_targets
from fastml._types import Floats, Seed

_UNLIMITED = 2**62


class Criterion(IntEnum):
    SQUARES, ENTROPY, ERRORS, POISSON, ABSOLUTES = range(5)


class Splitter(IntEnum):
    BEST, RANDOM, GAIN, RATIO, CALLERS = range(5)


_FOR_CLASSES = {
    "gini": Criterion.SQUARES,
    "entropy": Criterion.ENTROPY,
    "log_loss": Criterion.ENTROPY,
    "error": Criterion.ERRORS,
}
_FOR_VALUES = {
    "squared_error": Criterion.SQUARES,
    "friedman_mse": Criterion.SQUARES,
    "absolute_error": Criterion.ABSOLUTES,
    "poisson": Criterion.POISSON,
}


_FLOAT_FRACTION = Rule(FRACTION.description, lambda value: not isinstance(value, Integral) and FRACTION.allows(value))

GROWTH_RULES = {
    "splitter": one_of("best", "random"),
    "max_depth": NONE | AT_LEAST_ONE,
    "min_samples_split": AT_LEAST_TWO | _FLOAT_FRACTION,
    "min_samples_leaf": AT_LEAST_ONE | PROPER_FRACTION,
    "min_weight_fraction_leaf": number("a number from 0 to 0.5", lambda value: 0 <= value <= 0.5),
    "max_features": NONE | one_of("sqrt", "log2") | AT_LEAST_ONE | _FLOAT_FRACTION,
    "max_leaf_nodes": NONE | AT_LEAST_TWO,
    "min_impurity_decrease": NON_NEGATIVE,
    "ccp_alpha": NON_NEGATIVE,
    "monotonic_cst": NONE
    | Rule("a sequence of -1, 0 and 1", lambda signs: np.ndim(signs) == 1 and np.isin(signs, (-1, 0, 1)).all()),
    "max_bins": NONE | AT_LEAST_TWO,
    "random_state": RANDOM_STATE,
}
CLASS_RULES = {
    "criterion": one_of(*_FOR_CLASSES),
    "class_weight": CLASS_WEIGHT
    | Rule(
        "a list of dicts",
        lambda given: isinstance(given, list) and is_list_of(lambda each: isinstance(each, dict), given),
    ),
}
VALUE_RULES = {"criterion": one_of(*_FOR_VALUES)}


class Settings(NamedTuple):
    """See fm_tree_settings."""

    criterion: Criterion
    splitter: Splitter
    max_features: int
    max_depth: int = _UNLIMITED
    min_split: int = 2
    min_leaf: int = 1
    max_leaves: int = 0
    min_leaf_share: float = 0
    min_branch_weight: float = 0
    min_decrease: float = 0
    complexity_cost: float = 0
    monotonic: NDArray[np.int8] | None = None
    max_bins: int = 0

    def check(self, shape: TreeShape, y: Floats, weights: Floats, categories: Categories) -> None:
        if self.criterion == Criterion.POISSON and (y.min() < 0 or not y[weights > 0].any()):
            raise ValueError("For criterion='poisson', y must have no negative values, and some positive ones.")
        if not shape.classes:
            check_size_of_targets(y, "y")
        if self.monotonic is None:
            return
        if len(self.monotonic) != shape.features:
            raise ValueError(f"monotonic_cst has {len(self.monotonic)} entries, but X has {shape.features} features.")
        if shape.outputs > 1 or shape.classes > 2:
            raise ValueError("monotonic_cst needs one output, with at most two classes.")
        if any(sign and values is not None for sign, values in zip(self.monotonic, categories, strict=True)):
            raise ValueError("monotonic_cst must be 0 for a column of categories, which have no order.")


def _rows(given: float, rows: int) -> int:
    return min(int(given) if isinstance(given, Integral) else math.ceil(given * rows), rows + 1)


def _count_features(given: str | float | None, features: int) -> int:
    if isinstance(given, str):
        return max(1, int(math.sqrt(features) if given == "sqrt" else math.log2(features)))
    return features if given is None else int(given) if isinstance(given, Integral) else max(1, int(given * features))


def translate(parameters: Mapping[str, Any], rows: int, features: int) -> Settings:
    """From those of CART's parameters that there are."""
    get, min_leaf = parameters.get, _rows(parameters.get("min_samples_leaf", 1), rows)
    return Settings(
        (_FOR_CLASSES | _FOR_VALUES)[get("criterion", "entropy")],
        Splitter.RANDOM if get("splitter") == "random" else Splitter.BEST,
        min(features, _count_features(get("max_features"), features)),
        get("max_depth") or _UNLIMITED,
        max(_rows(get("min_samples_split", 2), rows), 2 * min_leaf),
        min_leaf,
        get("max_leaf_nodes") or 0,
        min_leaf_share=get("min_weight_fraction_leaf", 0),
        min_decrease=get("min_impurity_decrease", 0),
        complexity_cost=get("ccp_alpha", 0),
        monotonic=None if get("monotonic_cst") is None else np.array(parameters["monotonic_cst"], np.int8),
        max_bins=get("max_bins") or 0,
    )


def draw_seeds(random_state: Seed, count: int) -> NDArray[np.uint64]:
    """More seeds begin with the same ones."""
    seeds: NDArray[np.uint64] = check_random_state(random_state).randint(2**31 - 1, size=count).astype(np.uint64)
    return seeds
