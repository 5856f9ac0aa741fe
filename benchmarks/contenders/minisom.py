"""MiniSom."""

from types import SimpleNamespace

import numpy as np

from ..workload import Workload
from .contender import Contender, Model, NotEnteredError, Trainer


class Minisom(Contender):
    """With its own defaults, whose narrow neighbourhood gives it its least quantisation error."""

    def trainer(self, workload: Workload) -> Trainer:
        if workload.estimator != "neural_network.SelfOrganizingMap":
            raise NotEnteredError("MiniSom only trains maps")
        from minisom import MiniSom

        def train(X: np.ndarray, y: np.ndarray) -> Model:
            som = MiniSom(*workload.params["shape"], X.shape[1], random_seed=0)
            som.random_weights_init(X)
            som.train(X, workload.params["max_iter"], random_order=True, use_epochs=True)
            return SimpleNamespace(cluster_centers_=som.get_weights().reshape(-1, X.shape[1]))

        return train
