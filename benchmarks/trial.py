"""One contender made ready for one workload: the call to time, and the means to judge what it returns."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from . import kkt
from .contenders import Contender, Model
from .datasets import Dataset
from .quality import METRICS
from .workload import Workload


class Trial:
    """Building a trial does all the untimed work. `call` is timed, and the other methods take its outcome."""

    call: Callable[[], Any]

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        if workload.is_network:  # it stops at `max_iter` by design
            warnings.simplefilter("ignore", ConvergenceWarning)
        self.workload = workload
        self.contender = contender
        trainer = contender.trainer(workload)
        self.data = contender.adapt(data)
        self.fit = partial(trainer, self.data.X_train, self.data.y_train)

    def model(self, outcome: Any) -> Model:
        raise NotImplementedError

    def quality(self, outcome: Any) -> float:
        predicted = self.contender.predictor(self.model(outcome), self.data)(self.data.X_test)
        return float(METRICS[self.workload.metric](self.workload, self.data.y_test, np.ravel(predicted)))

    def iterations(self, outcome: Any) -> int | None:
        return self.contender.iterations(self.model(outcome))

    def kkt_gap(self, outcome: Any) -> float | None:
        return None


class Fit(Trial):
    """Times making a model and fitting it."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.call = self.fit

    def model(self, outcome: Model) -> Model:
        return outcome

    def kkt_gap(self, outcome: Model) -> float | None:
        if self.workload.estimator not in kkt.FORMULATIONS:
            return None
        solution = self.contender.dual_solution(outcome)
        return kkt.kkt_gap(
            self.workload.estimator, self.workload.params, self.data.X_train, self.data.y_train, solution
        )


class Predict(Trial):
    """Times predicting all the held-out rows in one call."""

    rows = slice(None)

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.fitted = self.fit()
        X = self.data.X_test[self.rows]
        self.call = partial(contender.predictor(self.fitted, self.data), X if data.is_sparse else X.copy(order="K"))

    def model(self, outcome: np.ndarray) -> Model:
        return self.fitted


class PredictRow(Predict):
    """Times predicting one row."""

    rows = slice(1)


TASKS: dict[str, type[Trial]] = {"fit": Fit, "predict": Predict, "predict-row": PredictRow}


def prepare(workload: Workload, contender: Contender, data: Dataset) -> Trial:
    """Return the workload's trial, or raise `NotEnteredError` if the contender can't do that work."""
    return TASKS[workload.task](workload, contender, data)
