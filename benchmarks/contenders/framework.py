"""What the deep-learning frameworks share: they race networks alone, and their user writes the training loop."""

from dataclasses import dataclass

import numpy as np

from ..datasets import Dataset, Matrix
from ..network import Network
from ..workload import Workload
from .chunks import in_fastest_chunks
from .contender import Contender, Model, NotEnteredError, Predictor, Trainer


@dataclass(frozen=True)
class FittedNetwork:
    predict: Predictor
    n_iter_: int


class Framework(Contender):
    starts_lazily = True
    recurs = False

    def trainer(self, workload: Workload) -> Trainer:
        if not workload.is_network or (workload.is_recurrent and not self.recurs):
            raise NotEnteredError(f"{self.name} does not race that")

        def fit(X: Matrix, y: np.ndarray) -> Model:
            network = Network.of(workload, y)
            return FittedNetwork(self.train(network, X, y), network.epochs)

        return fit

    def predictor(self, model: Model, data: Dataset) -> Predictor:
        return in_fastest_chunks(model.predict, data.X_test) if data.holds_images else model.predict

    def train(self, network: Network, X: Matrix, y: np.ndarray) -> Predictor:
        """Train from He's initialisation, in the precision of X. The predictor takes and returns NumPy's arrays."""
        raise NotImplementedError
