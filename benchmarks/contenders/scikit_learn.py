"""scikit-learn, and Intel's extension of it."""

import inspect
from typing import Any

from sklearn.model_selection import GridSearchCV

from ..workload import Workload
from .contender import Contender, Model, Trainer

# Settings that make a peer faster and leave its model alone. Each goes to every estimator that takes it.
BEST_SETTINGS = {"cache_size": 2000, "n_jobs": -1}


def best_settings(estimator: type) -> dict[str, Any]:
    accepted = inspect.signature(estimator).parameters
    return {name: value for name, value in BEST_SETTINGS.items() if name in accepted}


def _on_one_thread(model: Model) -> Model:
    return model.set_params(n_jobs=1) if "n_jobs" in model.get_params() else model


class ScikitLearn(Contender):
    takes_pipelines = True

    def trainer(self, workload: Workload) -> Trainer:
        if workload.estimator == "svm.SVCCV":
            return self._grid_search(**workload.params)
        estimator = self.estimator_class(workload.estimator)
        params = best_settings(estimator) | workload.params
        if workload.task == "predict-row":  # for which joblib's threads only cost time
            return lambda X, y: _on_one_thread(estimator(**params).fit(X, y))
        return lambda X, y: estimator(**params).fit(X, y)

    def _grid_search(self, Cs: tuple[float, ...], gammas: tuple[float, ...], cv: Any) -> Trainer:
        svc = self.estimator_class("svm.SVC")
        settings = best_settings(svc)
        return lambda X, y: GridSearchCV(svc(**settings), {"C": Cs, "gamma": gammas}, cv=cv, n_jobs=-1).fit(X, y)
