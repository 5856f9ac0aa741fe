"""Weights that were trained elsewhere, in the layouts that other libraries have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._engine import Arrays, Reals, Shape, precision_of
from fastml._parameters import check_parameters, one_of
from fastml._reals import real_array
from fastml._samples import densified


def read_weights(coefs: Sequence[Any], intercepts: Sequence[Any], layout: str) -> tuple[Arrays, Arrays]:
    """Copies, in one precision, with the outputs as the last axis."""
    check_parameters("from_weights", {"layout": one_of("keras", "torch")}, {"layout": layout})
    weights = [real_array(densified(array), "coefs") for array in coefs]
    if len(weights) != len(intercepts) or not (weights and weights[-1].ndim == 2):
        raise ValueError(
            f"from_weights got {len(weights)} coefs and {len(intercepts)} intercepts. It needs one of each for every "
            "layer that has weights, and the last coefs is the output layer's matrix."
        )
    if layout == "torch":
        weights = [np.moveaxis(array, (0, 1), (-1, -2)) if array.ndim > 1 else array for array in weights]
    precision = precision_of(np.dtype(np.float32), *(array.dtype for array in weights))
    biases = [
        np.zeros(array.shape[-1:]) if bias is None else real_array(bias, "intercepts")
        for array, bias in zip(weights, intercepts, strict=True)
    ]
    return [np.array(array, precision, order="C") for array in weights], [np.array(bias, precision) for bias in biases]


def with_channels_last(matrix: Reals, image: Shape) -> Reals:
    """A dense layer's weights, from those that read a flattened image channel by channel."""
    return np.moveaxis(matrix.reshape(image.channels, -1, matrix.shape[1]), 0, 1).reshape(matrix.shape)
