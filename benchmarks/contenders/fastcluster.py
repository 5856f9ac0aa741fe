"""fastcluster, which builds the tree and leaves it uncut."""

from types import SimpleNamespace

import numpy as np

from ..workload import Workload
from .contender import Contender, Model, NotEnteredError, Trainer


class Fastcluster(Contender):
    routine = "linkage"

    def trainer(self, workload: Workload) -> Trainer:
        method = workload.params.get("linkage", "ward")
        if workload.metric != "heights" or (self.routine != "linkage" and method not in ("single", "ward")):
            raise NotEnteredError(f"{self.name} can't do that")
        import fastcluster

        def link(X: np.ndarray, y: np.ndarray) -> Model:
            return SimpleNamespace(distances_=getattr(fastcluster, self.routine)(X, method)[:, 2])

        return link


class LeanFastcluster(Fastcluster):
    """With no matrix of distances."""

    routine = "linkage_vector"
