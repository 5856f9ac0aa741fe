"""A fitted network in the core."""

from typing import Any

import numpy as np

from fastml._core import native
from fastml._engine import Arrays, LayerSpec, Shape, Vector, precision_of
from fastml._predictors._folding import fold_scalings


class NetworkPredictor(dict[np.dtype[Any], native.Network]):
    """The network to use for each dtype of X. A precision is built when it is first needed."""

    def __init__(self, layers: list[LayerSpec], input_shape: Shape, parameters: Arrays, sources: list[Any]) -> None:
        self.layers, self.input_shape, self.parameters = layers, input_shape, parameters
        self.sources = sources  # the very objects that it was built from

    def __missing__(self, dtype: np.dtype[Any]) -> native.Network:
        precision = precision_of(dtype, *(array.dtype for array in self.parameters))
        if precision != dtype:
            return self.setdefault(dtype, self[precision])
        layers, parameters = fold_scalings(self.layers, self.parameters)
        network = native.Network(layers, self.input_shape, precision)
        network.write(Vector.PARAMETERS, parameters)
        return self.setdefault(dtype, network)
