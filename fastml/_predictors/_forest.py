"""Fitted trees in the core. The enumeration follows src_c/tree/tree.h."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._types import Floats

# A tree's arrays, by the names of fm_tree's fields.
Packed: TypeAlias = dict[str, NDArray[Any]]


class ForestOutput(IntEnum):
    MEAN_VALUES, BEST_CLASSES, LEAF_NUMBERS, MEDIAN_VALUE, MARGINS, BOOSTED_CHANCES = range(6)


class TreeShape(NamedTuple):
    features: int
    outputs: int
    classes: int  # the most that an output has; 0 for regression


class ForestPredictor:
    """`labels` has each output's classes, and is empty for regression. With `categories`, rows hold no codes."""

    def __init__(
        self,
        trees: Sequence[Packed],
        features: int,
        outputs: int,
        labels: Sequence[NDArray[Any]],
        weights: Floats | None = None,
        votes: bool = False,
        categories: Sequence[Floats] = (),
    ) -> None:
        if len(labels) not in (0, outputs) or any(each.ndim != 1 or not len(each) for each in labels):
            raise ValueError(f"The model is damaged: it lacks the classes of its {outputs} outputs.")
        self.trees, self.labels, self.votes = list(trees), list(labels), votes
        self.shape = TreeShape(features, outputs, max(map(len, labels), default=0))
        self.weights = np.ones(len(trees)) if weights is None else np.array(weights, np.float64)
        self.sources: list[Any] = []  # the very objects that an ensemble built it from
        self.core = native.Forest(trees, self.shape, self.weights, votes, categories)

    def as_labels(self, numbers: NDArray[np.int64]) -> NDArray[Any]:
        """From a column of class numbers for each of several outputs."""
        return np.stack([each[numbers[..., output]] for output, each in enumerate(self.labels)], axis=-1)

    def by_output(self, shares: Floats) -> list[Floats]:
        width = self.shape.classes
        return [shares[..., i * width : i * width + len(each)] for i, each in enumerate(self.labels)]
