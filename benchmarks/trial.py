"""One contender made ready for one workload: the call to time, and the means to judge what it returns."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from . import kkt
from .contenders import Contender, Model, NotEnteredError
from .datasets import Dataset, Matrix
from .quality import LIKELIHOOD, METRICS, reference_likelihood
from .unsupervised import JUDGES
from .workload import Workload

# The training rows that an update loop starts from. Each of the others is a step.
FIRST_ROWS = 100


class Trial:
    """Building a trial does all the untimed work. `call` is timed, and the other methods take its outcome."""

    call: Callable[[], Any]

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        # By design, a network or a mixture stops at `max_iter`, and an irrelevant feature's length scale at its bound.
        if workload.is_network or workload.is_gaussian_process or workload.metric in JUDGES:
            warnings.simplefilter("ignore", ConvergenceWarning)
        self.workload = workload
        self.contender = contender
        self.trainer = contender.trainer(workload)
        self.data = contender.adapt(data)
        self.fit = partial(self.trainer, self.data.X_train, self.data.y_train)

    def model(self, outcome: Any) -> Model:
        raise NotImplementedError

    def quality(self, outcome: Any) -> float:
        if self.workload.metric == LIKELIHOOD:
            return reference_likelihood(self.workload, self.data, self.model(outcome).kernel_.theta)
        if self.workload.metric in JUDGES:
            return float(JUDGES[self.workload.metric](self.model(outcome), self.data))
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
        if self.workload.is_logistic:
            return kkt.logistic_gap(self.data.X_train, self.data.y_train, outcome.coef_, outcome.intercept_)
        if self.workload.estimator not in kkt.FORMULATIONS:
            return None
        solution = self.contender.dual_solution(outcome)
        return kkt.kkt_gap(
            self.workload.estimator, self.workload.params, self.data.X_train, self.data.y_train, solution
        )


class FitFromFirstRows(Fit):
    """Times a fit whose centres start at the first rows, so that every contender does the same work."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        count, start = ("n_clusters", "init") if "n_clusters" in workload.params else ("n_components", "means_init")
        rows = data.X_train[: workload.params[count]]
        params = workload.params | {start: rows.toarray() if data.is_sparse else rows.copy(order="K")}
        super().__init__(replace(workload, params=params), contender, data)


class FitToFewLabels(Fit):
    """Times a fit in which only every twentieth row has its label."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.call = partial(self.trainer, data.X_train, np.where(np.arange(len(data.y_train)) % 20, -1, data.y_train))


class FitAndPredict(Fit):
    """Times a fit and a prediction of the held-out rows, for models that may leave their work to either."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.call = self.both

    def both(self) -> Model:
        model = self.fit()
        self.contender.predictor(model, self.data)(self.data.X_test)
        return model


class FitSeries(Fit):
    """Times fitting each row as a series. The quality is the sum of the likelihoods that the library reports."""

    def quality(self, outcome: list[float]) -> float:
        return float(sum(outcome))


class Identify(Fit):
    """Times fitting a plant. The quality is that of a free run on the held-out record."""

    def run_freely(self, model: Model) -> np.ndarray:
        return model.simulate(self.data.X_test, self.data.y_test[: model.n_initial_])

    def quality(self, outcome: Any) -> float:
        return float(METRICS["r2"](self.workload, self.data.y_test, np.ravel(self.run_freely(self.model(outcome)))))


class Simulate(Identify):
    """Times that free run."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.fitted = self.fit()
        self.call = partial(self.run_freely, self.fitted)

    def model(self, outcome: np.ndarray) -> Model:
        return self.fitted


class Predict(Trial):
    """Times predicting all the held-out rows in one call."""

    rows = slice(None)

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.fitted = self.fit_model()
        X = self.data.X_test[self.rows]
        self.call = partial(self.predictor(), X if data.is_sparse else X.copy(order="K"))

    def fit_model(self) -> Model:
        return self.fit()

    def predictor(self) -> Callable[[Matrix], Any]:
        return self.contender.predictor(self.fitted, self.data)

    def model(self, outcome: np.ndarray) -> Model:
        return self.fitted


class PredictRow(Predict):
    """Times predicting one row."""

    rows = slice(1)


class PredictScaled(Predict):
    """Times a `StandardScaler` and the model together, on all the held-out rows."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        if not contender.takes_pipelines:
            raise NotEnteredError(f"{contender.name} has no pipelines")
        super().__init__(workload, contender, data)

    def fit_model(self) -> Model:
        X, scaler = self.data.X_train, StandardScaler()
        model = self.trainer(scaler.fit_transform(X.reshape(len(X), -1)).reshape(X.shape), self.data.y_train)
        return self.contender.freeze(make_pipeline(scaler, model))

    def iterations(self, outcome: Any) -> None:
        return None


class PredictRowScaled(PredictScaled):
    """Times the two on one row."""

    rows = slice(1)


class PredictProbabilities(Predict):
    """Times predicting each class's probability for all the held-out rows."""

    def predictor(self) -> Callable[[Matrix], Any]:
        return self.fitted.predict_proba


class PredictDensities(Predict):
    """Times the density at all the held-out rows."""

    def predictor(self) -> Callable[[Matrix], Any]:
        return self.fitted.score_samples


class Recall(Predict):
    """Times recalling all the held-out patterns."""

    def predictor(self) -> Callable[[Matrix], Any]:
        return self.fitted.recall


class PredictStd(Predict):
    """Times predicting the mean and the standard deviation of all the held-out rows."""

    def predictor(self) -> Callable[[Matrix], Any]:
        return partial(self.fitted.predict, return_std=True)


class PredictRowStd(PredictStd):
    """Times predicting the mean and the standard deviation of one row."""

    rows = slice(1)


class Gradient(Trial):
    """Times one log marginal likelihood with its gradient. The quality is the likelihood that the call returns."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.fitted = self.fit()
        self.call = partial(self.fitted.log_marginal_likelihood, workload.params["kernel"].theta, eval_gradient=True)

    def model(self, outcome: tuple[float, Any]) -> Model:
        return self.fitted

    def quality(self, outcome: tuple[float, Any]) -> float:
        return float(outcome[0])


class UpdateLoop(Fit):
    """Times fitting the first rows, then predicting and adding each of the rest. A model with no `update` refits."""

    def __init__(self, workload: Workload, contender: Contender, data: Dataset) -> None:
        super().__init__(workload, contender, data)
        self.call = self.loop

    def loop(self) -> Model:
        X, y = self.data.X_train, self.data.y_train
        model = self.trainer(X[:FIRST_ROWS], y[:FIRST_ROWS])
        for end in range(FIRST_ROWS + 1, len(y) + 1):
            new = slice(end - 1, end)
            model.predict(X[new], return_std=True)
            model = model.update(X[new], y[new]) if hasattr(model, "update") else self.trainer(X[:end], y[:end])
        return model


TASKS: dict[str, type[Trial]] = {
    "fit": Fit,
    "fit-from-first-rows": FitFromFirstRows,
    "fit-few-labels": FitToFewLabels,
    "fit-predict": FitAndPredict,
    "fit-series": FitSeries,
    "identify": Identify,
    "simulate": Simulate,
    "predict": Predict,
    "predict-row": PredictRow,
    "predict-scaled": PredictScaled,
    "predict-row-scaled": PredictRowScaled,
    "predict-probabilities": PredictProbabilities,
    "predict-densities": PredictDensities,
    "recall": Recall,
    "predict-std": PredictStd,
    "predict-row-std": PredictRowStd,
    "gradient": Gradient,
    "update-loop": UpdateLoop,
}


def prepare(workload: Workload, contender: Contender, data: Dataset) -> Trial:
    """Return the workload's trial, or raise `NotEnteredError` if the contender can't do that work."""
    return TASKS[workload.task](workload, contender, data)
