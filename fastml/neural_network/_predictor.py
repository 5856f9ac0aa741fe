"""A fitted network in the core."""

from typing import Any

import numpy as np

from fastml._core import native
from fastml._engine import Arrays, LayerSpec, Vector, precision_of


class NetworkPredictor(dict[np.dtype[Any], native.Network]):
    """The network to use for each dtype of X. A precision is built when it is first needed."""

    def __init__(self, layers: list[LayerSpec], parameters: Arrays, sources: list[Any]) -> None:
        self._layers, self._parameters = layers, parameters
        self.sources = sources  # the very objects that it was built from

    def __missing__(self, dtype: np.dtype[Any]) -> native.Network:
        precision = precision_of(dtype, *(array.dtype for array in self._parameters))
        if precision != dtype:
            return self.setdefault(dtype, self[precision])
        network = native.Network(self._layers, len(self._parameters[0]), precision)
        network.write(Vector.PARAMETERS, self._parameters)
        return self.setdefault(dtype, network)
