"""How good a model's predictions on the held-out rows are. Every metric is at most 1, and higher is better."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import r2_score

from .workload import Workload


def _coverage(workload: Workload, predicted: np.ndarray) -> float:
    """A novelty detector should reject the share `nu` of new rows that come from the training distribution."""
    return 1 - abs(np.mean(predicted < 0) - workload.params["nu"])


METRICS: dict[str, Callable[[Workload, np.ndarray, np.ndarray], float]] = {
    "accuracy": lambda workload, truth, predicted: np.mean(truth == predicted),
    "r2": lambda workload, truth, predicted: r2_score(truth, predicted),
    "coverage": lambda workload, truth, predicted: _coverage(workload, predicted),
}
