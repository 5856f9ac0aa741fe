"""How far stochastic training has come: all that a later call needs to go on as if there had been no pause."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastml._engine import Arrays, Examples
from fastml._samples import spaced_rows

_SAMPLED_ROWS = 64


@dataclass
class Progress:
    """A model stores it as a dict of its fields."""

    seed: int
    epochs: int = 0
    rows: int = 0
    mean_weight: float = 0.0  # of those rows
    first_loss: float = 0.0

    # The optimiser's state.
    steps: int = 0
    moments: list[Arrays] = field(default_factory=list)

    # The stopping rule's state. It holds for the data and weights that have this fingerprint.
    fingerprint: int | None = None
    best_loss: float = math.inf
    best_score: float = -math.inf
    stale_epochs: int = 0
    slowdowns: int = 0
    latest: Arrays | None = None  # the last weights, where the model has the best ones

    def weigh(self, examples: Examples, incremental: bool) -> float:
        """The mean weight to divide by. In a stream it spans all the calls, or each batch would weigh the same."""
        share = examples.size / (examples.size + self.rows) if incremental else 1
        mean = examples.mean_weight
        self.mean_weight = mean if share == 1 else self.mean_weight + share * (mean - self.mean_weight)
        return self.mean_weight

    def forget_the_best(self) -> None:
        self.best_loss, self.best_score, self.stale_epochs, self.latest = math.inf, -math.inf, 0, None
        self.slowdowns = 0


def fingerprint(sets: Iterable[Examples], parameters: Arrays) -> int:
    """Of the weights, all of y, and a sample of X."""
    arrays: list[Any] = list(parameters)
    for X, y, *_ in sets:
        sample = spaced_rows(X, _SAMPLED_ROWS)
        arrays += [
            y if isinstance(y, np.ndarray) else y.indices,
            sample if isinstance(sample, np.ndarray) else sample.data,
        ]
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
