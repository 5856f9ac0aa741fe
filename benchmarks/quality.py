"""How good a model is. Higher is better, and each of the `METRICS`, which judge held-out predictions, is at most 1."""

from collections.abc import Callable

import numpy as np
from sklearn import gaussian_process
from sklearn.metrics import r2_score

from .datasets import Dataset
from .workload import Workload

# The metric of a Gaussian process's hyperparameters: the log marginal likelihood of the training rows.
LIKELIHOOD = "likelihood"


def reference_likelihood(workload: Workload, data: Dataset, theta: np.ndarray) -> float:
    """Return scikit-learn's likelihood at anybody's hyperparameters, so that no library's jitter or scaling counts."""
    estimator = getattr(gaussian_process, workload.estimator.rpartition(".")[2])
    reference = estimator(**workload.params | {"optimizer": None}).fit(data.X_train, data.y_train)
    return float(reference.log_marginal_likelihood(theta))


def _coverage(workload: Workload, predicted: np.ndarray) -> float:
    """A novelty detector should reject the share `nu` of new rows that come from the training distribution."""
    return 1 - abs(np.mean(predicted < 0) - workload.params["nu"])


METRICS: dict[str, Callable[[Workload, np.ndarray, np.ndarray], float]] = {
    "accuracy": lambda workload, truth, predicted: np.mean(truth == predicted),
    "r2": lambda workload, truth, predicted: r2_score(truth, predicted),
    "coverage": lambda workload, truth, predicted: _coverage(workload, predicted),
}
