"""What the benchmarks ask of a library."""

import importlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ..datasets import Dataset, Matrix
from ..kkt import DualSolution
from ..workload import Workload

Model = Any
Trainer = Callable[[Matrix, np.ndarray], Model]
Predictor = Callable[[Matrix], np.ndarray]


class NotEnteredError(Exception):
    """The contender lacks this model, task or kind of input."""


@dataclass(frozen=True)
class Contender:
    """A library with fastml's own names and interface. A peer overrides what it does differently."""

    name: str
    package: str  # where its estimators are imported from
    distribution: str  # whose version is reported

    # The memory orders of X that are worth racing.
    orders: ClassVar[tuple[str, ...]] = ("C",)
    # Whether the first call compiles or imports, so that neither its time nor its memory may count.
    starts_lazily: ClassVar[bool] = False
    # Whether its models can end a scikit-learn pipeline.
    takes_pipelines: ClassVar[bool] = False

    def estimator_class(self, path: str) -> type:
        family, _, name = path.rpartition(".")
        module_name = f"{self.package}.{family}"
        try:
            estimator = getattr(importlib.import_module(module_name), name, None)
        except ModuleNotFoundError as error:
            # A module that is there but can't be imported is a failure, not an absence.
            if error.name != module_name:
                raise
            estimator = None
        if estimator is None:
            raise NotEnteredError(f"{self.name} has no {path}")
        return estimator

    def adapt(self, data: Dataset) -> Dataset:
        """Return the data as this library's users would hold it. Not timed."""
        return data

    def trainer(self, workload: Workload) -> Trainer:
        """Return a function that makes and fits a model."""
        estimator = self.estimator_class(workload.estimator)
        return lambda X, y: estimator(**workload.params).fit(X, y)

    def predictor(self, model: Model, data: Dataset) -> Predictor:
        """Return the function that predicts with a fitted model. Any export or compilation happens here, untimed."""
        return model.predict

    def freeze(self, pipeline: Model) -> Model:
        """Return a fitted scaler and model in the form that `predictor` takes."""
        return pipeline

    def store(self, model: Model, data: Dataset, folder: Path) -> str:
        """Write the model to the folder. Return code that opens it there, and predicts `row`."""
        (folder / "model").write_bytes(pickle.dumps(model))
        return "import pickle; pickle.load(open('model', 'rb')).predict(row)"

    def iterations(self, model: Model) -> int | None:
        """Return the solver's iterations, summed over sub-problems; for a search, those of the refitted best."""
        counts = getattr(getattr(model, "best_estimator_", model), "n_iter_", None)
        return None if counts is None else int(np.sum(counts))

    def dual_solution(self, model: Model) -> DualSolution:
        coefficients = model.dual_coef_
        return DualSolution(model.support_, coefficients.toarray() if sparse.issparse(coefficients) else coefficients)
