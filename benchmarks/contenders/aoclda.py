"""AMD's AOCL Data Analytics library."""

from dataclasses import replace
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..datasets import Dataset
from ..kkt import DualSolution, scale_gamma
from ..workload import Workload
from .contender import Contender, Model, NotEnteredError, Trainer
from .scikit_learn import best_settings

_TREES = {
    "tree.DecisionTreeClassifier": "decision_tree.decision_tree",
    "ensemble.RandomForestClassifier": "decision_forest.decision_forest",
}
_RENAMED = {"cluster.KMeans": "sklearn._kmeans.kmeans", "decomposition.PCA": "sklearn._pca.PCA"}


class Aoclda(Contender):
    # Which order is quicker depends on the shape and the task.
    orders = ("C", "F")
    bins_features = False

    def estimator_class(self, path: str) -> type:
        """Where it has classes with scikit-learn's interface, those set it up to solve the same problem."""
        family, _, name = path.partition(".")
        if path in _RENAMED:
            return super().estimator_class(_RENAMED[path])
        return super().estimator_class(f"sklearn._{family}.{name}" if family in ("linear_model", "neighbors") else path)

    def adapt(self, data: Dataset) -> Dataset:
        if data.is_sparse:
            raise NotEnteredError("aoclda takes no sparse input")
        return replace(data, y_train=data.y_train.astype(data.X_train.dtype))

    def trainer(self, workload: Workload) -> Trainer:
        if workload.estimator in _TREES:
            trees = self.estimator_class(_TREES[workload.estimator])
            return partial(_fit_trees, partial(trees, seed=0, histogram=self.bins_features))
        if workload.estimator == "svm.SVCCV":
            svc = self.estimator_class("svm.SVC")
            return partial(_search, partial(svc, **best_settings(svc)), **workload.params)
        if workload.task == "fit-from-first-rows" and workload.estimator == "cluster.KMeans":
            return partial(_fit_kmeans, self.estimator_class("clustering.kmeans"), **workload.params)
        estimator = self.estimator_class(workload.estimator)
        params = (best_settings(estimator) if workload.estimator.startswith("svm.") else {}) | workload.params
        if workload.estimator.startswith("svm.") and "gamma" not in params:
            # The others work out gamma="scale" while they are timed, so aoclda's user does too.
            return lambda X, y: estimator(gamma=scale_gamma(X), **params).fit(X, y)
        return lambda X, y: estimator(**params).fit(X, y)

    def iterations(self, model: Model) -> int | None:
        counts = getattr(model, "n_iter", None)
        return None if counts is None else int(np.sum(counts))

    def dual_solution(self, model: Model) -> DualSolution:
        return DualSolution(model.support_vectors_idx, model.dual_coef)


class BinnedAoclda(Aoclda):
    """With the histograms that its trees offer."""

    bins_features = True

    def trainer(self, workload: Workload) -> Trainer:
        if not workload.has_trees:
            raise NotEnteredError("aoclda bins only for trees")
        return super().trainer(workload)


def _fit_trees(make: Any, X: np.ndarray, y: np.ndarray) -> Model:
    model = make()
    model.fit(X, y)
    return model


def _fit_kmeans(kmeans: Any, X: np.ndarray, y: np.ndarray, init: np.ndarray, **params: Any) -> Model:
    """Its class with scikit-learn's interface fails on given centres."""
    model = kmeans(C=init, initialization_method="supplied", **params)
    model.fit(X)
    return SimpleNamespace(cluster_centers_=model.cluster_centres, n_iter=model.n_iter)


def _search(svc: Any, X: np.ndarray, y: np.ndarray, Cs: tuple[float, ...], gammas: tuple[float, ...], cv: Any) -> Model:
    """Search with a plain loop and refit the best, because `GridSearchCV` can't clone aoclda's estimators."""
    order = "F" if np.isfortran(X) else "C"

    def take(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(X[rows], order=order), y[rows]

    def mean_score(setting: dict[str, float]) -> float:
        return np.mean([svc(**setting).fit(*train).score(*test) for train, test in folds])

    folds = [(take(train), take(test)) for train, test in cv.split(X, y)]
    best = max(({"C": C, "gamma": gamma} for C, gamma in product(Cs, gammas)), key=mean_score)
    return svc(**best).fit(X, y)
