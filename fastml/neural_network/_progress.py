"""How far stochastic training has come: all that a later call needs to go on as if there had been no pause."""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from fastml._engine import Arrays, Examples


@dataclass
class Progress:
    """A model stores it as a dict of its fields."""

    seed: int
    epochs: int = 0
    rows: int = 0
    slowdowns: int = 0
    first_loss: float = 0.0

    # The optimiser's state.
    steps: int = 0
    moments: list[Arrays] = field(default_factory=list)

    # The stopping rule's state. It holds for the targets and weights that have this fingerprint.
    fingerprint: int | None = None
    best_loss: float = math.inf
    best_score: float = -math.inf
    stale_epochs: int = 0
    latest: Arrays | None = None  # the last weights, where the model has the best ones

    def forget_the_best(self) -> None:
        self.best_loss, self.best_score, self.stale_epochs, self.latest = math.inf, -math.inf, 0, None


def fingerprint(sets: Iterable[Examples], parameters: Arrays) -> int:
    checksum = 0
    for array in [each.y if isinstance(each.y, np.ndarray) else each.y.indices for each in sets] + parameters:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum
