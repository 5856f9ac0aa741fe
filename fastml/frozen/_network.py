"""Perceptrons and convolutional networks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import index
from typing import Any

import numpy as np

from fastml._core import native
from fastml._engine import (
    ACTIVATIONS,
    CHANNELWISE,
    HIDDEN_ACTIVATIONS,
    Arrays,
    Axis,
    LayerKind,
    LayerSpec,
    Readout,
    Shape,
)
from fastml._predictors import NetworkPredictor
from fastml._windows import LENGTH, MARGIN, window_spec
from fastml.frozen._checks import require
from fastml.frozen._model import Finish, Images, Model, Output

_POOLS = (LayerKind.MAX_POOL, LayerKind.MEAN_POOL)


def describe_layers(layers: Sequence[LayerSpec]) -> list[tuple[Any, ...]]:
    return [
        (int(kind), tuple(output), activation, tuple(down), tuple(across), rate, epsilon)
        for kind, output, activation, down, across, rate, epsilon in layers
    ]


def _open_layer(stored: tuple[Any, ...]) -> LayerSpec:
    kind, output, activation, down, across, rate, epsilon = stored
    down, across = (Axis(*map(index, axis)) for axis in (down, across))
    return LayerSpec(LayerKind(kind), Shape(*map(index, output)), index(activation), down, across, rate, epsilon)


def _is_window_on(image: Shape, layer: LayerSpec) -> bool:
    size, stride, dilation, padding = zip(layer.down, layer.across, strict=True)
    if not (all(map(LENGTH.allows, size + stride + dilation)) and all(map(MARGIN.allows, padding))):
        return False
    if layer.kind in _POOLS:
        return layer == window_spec(layer.kind, image, image.channels, size, stride)
    bare = layer._replace(activation=0)
    return any(
        bare == window_spec(layer.kind, image, layer.output.channels, size, stride, zeros, dilation)
        for zeros in ("same", padding)
    )


def _weight_shapes(layers: list[LayerSpec], image: Shape) -> Iterator[tuple[int, ...]]:
    """It checks that each layer can follow the last."""
    flat = False
    for layer in layers:
        kind, channels = layer.kind, layer.output.channels
        if kind == LayerKind.DENSE:
            sound, rows, flat = layer.output[:2] == (1, 1), math.prod(image), True
        elif kind == LayerKind.CONVOLUTION or kind in _POOLS:
            sound = not flat and _is_window_on(image, layer)
            rows = 0 if kind in _POOLS else layer.down.size * layer.across.size * image.channels
        else:
            sound, rows = layer.output == image and kind < LayerKind.PATCHES, int(kind in CHANNELWISE)
        activations = ACTIVATIONS if layer is layers[-1] else HIDDEN_ACTIVATIONS
        require(sound and min(*image, channels) > 0 and 0 <= layer.activation < len(activations), "layers")
        yield from [(rows, channels), (channels,)] if rows else []
        image = layer.output


@dataclass
class FrozenNetwork(Model):
    family = "network"

    layers: list[tuple[Any, ...]]
    input_shape: tuple[int, ...]
    parameters: Arrays
    task: str  # "values", "one class" or "many labels"
    image_shape: tuple[int, ...] | None = None
    first_pixels: str = ""

    def open(self) -> None:
        super().open()
        layers, image = list(map(_open_layer, self.layers)), Shape(*map(index, self.input_shape))
        require(layers[-1].kind == LayerKind.DENSE, "layers")
        require(list(_weight_shapes(layers, image)) == [array.shape for array in self.parameters], "weights")
        self._networks = NetworkPredictor(layers, image, self.parameters, [])
        self._networks[self.parameters[0].dtype]  # which checks that they are finite
        self.inputs = math.prod(image)
        if self.image_shape:
            self.images = Images(tuple(self.image_shape), self.first_pixels)
        self.outputs = self._task_outputs(layers[-1].output.channels, ACTIVATIONS[layers[-1].activation])
        if len(layers) > 1:
            self.outputs["transform"] = Output(Readout.HIDDEN, keeps_axis=True)

    def _task_outputs(self, units: int, activation: str) -> dict[str, Output]:
        if self.task == "values":
            return {"predict": Output(Readout.UNITS)}
        two_sided = units == 1 and activation == "logistic"
        require(self.classes is not None and len(self.classes) == (2 if two_sided else units), "classes")
        winner = Output(Readout.EACH_OVER_HALF if two_sided else Readout.WINNER, labels=self.classes)
        require(self.task in ("one class", "many labels"), "outputs")
        many = self.task == "many labels"
        chances = Output(Readout.UNITS if many else Readout.DISTRIBUTION, keeps_axis=True)
        return {
            "predict": Output(Readout.EACH_OVER_HALF) if many else winner,
            "predict_proba": chances,
            "predict_log_proba": chances._replace(finish=Finish.LOGARITHMS),
        }

    def parts(self, asked: int, dtype: np.dtype[Any], scale: float) -> list[native.Part]:
        return [native.Part(self._networks[dtype], asked, scale)]
