"""A workload's network, described for the frameworks that have no estimator to hand the parameters to."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from .layers import Dense, Layer, ReLU
from .workload import Workload

Loss = Literal["squared", "logistic", "softmax"]


@dataclass(frozen=True)
class Network:
    """Layers that Adam trains with no penalty. Each epoch visits every row once, so its last batch may be short."""

    layers: tuple[Layer, ...]
    loss: Loss
    batch_size: int
    epochs: int
    learning_rate: float
    seed: int

    @classmethod
    def of(cls, workload: Workload, y: np.ndarray) -> Self:
        """Return the network that scikit-learn would fit to these targets: two classes share one logistic output."""
        params = workload.params
        loss: Loss = "squared" if workload.estimator.endswith("Regressor") else "softmax" if y.max() > 1 else "logistic"
        if "layers" in params:
            hidden = params["layers"]
        else:
            hidden = [layer for units in params["hidden_layer_sizes"] for layer in (Dense(units), ReLU())]
        output = Dense(int(y.max()) + 1 if loss == "softmax" else 1)
        return cls(
            layers=(*hidden, output),
            loss=loss,
            batch_size=params["batch_size"],
            epochs=params["max_iter"],
            learning_rate=params["learning_rate_init"],
            seed=params["random_state"],
        )


# From the last layer's outputs to what `predict` returns. These work on any framework's arrays.
PREDICTIONS = {
    "squared": lambda outputs: outputs[:, 0],
    "logistic": lambda outputs: outputs[:, 0] > 0,
    "softmax": lambda outputs: outputs.argmax(1),
}
