"""What a workload is: a model, its data, the call that is timed, and how the outcome is judged."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

from . import datasets

PRECISIONS = ("float32", "float64")
GP_REGRESSOR = "gaussian_process.GaussianProcessRegressor"


@dataclass(frozen=True)
class Workload:
    name: str  # "group/name"; a race is summed up by group
    data: str
    n_train: int | None  # None is every row that is not held out
    estimator: str  # the path below `fastml`, such as "svm.SVC"
    params: dict[str, Any] = field(default_factory=dict)
    task: str = "fit"  # a key of `trial.TASKS`
    metric: str = "accuracy"  # a key of `quality.METRICS` or `unsupervised.JUDGES`, or `quality.LIKELIHOOD`

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_network(self) -> bool:
        return self.estimator.startswith(("neural_network.MLP", "neural_network.CNN", "neural_network.RNN"))

    @property
    def is_convolutional(self) -> bool:
        return self.estimator.startswith("neural_network.CNN")

    @property
    def is_recurrent(self) -> bool:
        return self.estimator.startswith("neural_network.RNN")

    @property
    def is_gaussian_process(self) -> bool:
        return self.estimator.startswith("gaussian_process.")

    @property
    def is_logistic(self) -> bool:
        return self.estimator == "linear_model.LogisticRegression"

    @property
    def has_trees(self) -> bool:
        return self.estimator.startswith(("tree.", "ensemble."))

    @property
    def precisions(self) -> tuple[str, ...]:
        """Some families need float64, and the peers' float64 convolutions and cells are too slow to race."""
        if self.is_gaussian_process or self.estimator.startswith(("timeseries.", "sysid.")):
            return ("float64",)
        return ("float32",) if "layers" in self.params else PRECISIONS

    @property
    def version(self) -> str:
        """A hash of the definition, so that asv never compares results of different work."""
        params = sorted(self.params.items())
        definition = (datasets.REVISION, self.data, self.n_train, self.estimator, params, self.task, self.metric)
        return hashlib.sha256(repr(definition).encode()).hexdigest()[:16]

    def load(self, precision: str, order: Literal["C", "F"] = "C") -> datasets.Dataset:
        return datasets.load(self.data, self.n_train).converted(precision, order)
