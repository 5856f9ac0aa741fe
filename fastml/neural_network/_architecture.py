"""A list of layers, laid out for images of one shape."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastml._engine import ACTIVATIONS, CHANNELWISE, Arrays, LayerKind, LayerSpec, Shape, dense_spec
from fastml.neural_network._layers import Conv1D, Conv2D, Dense, GlobalAvgPool, Layer, MaxPool1D, MaxPool2D

# The default network pools an axis while it has this many pixels, and begins with a stride where it has very many.
_POOLED_SIDE, _STRIDED_SIDE = 8, 96
_FIRST_FILTERS, _MOST_FILTERS, _DENSE_UNITS = 32, 128, 128


def default_layers(shape: tuple[int, ...]) -> tuple[Layer, ...]:
    """Convolution and pooling in turn, with more filters as the image shrinks, and then a dense layer."""
    sides, layers = list(shape[:-1]), list[Layer]()
    while not layers or max(sides) >= _POOLED_SIDE:
        filters = min(_MOST_FILTERS, _FIRST_FILTERS << len(layers) // 2)
        stride = 2 if not layers and min(sides) >= _STRIDED_SIDE else 1
        sizes = [2 if side >= _POOLED_SIDE else 1 for side in sides]
        if len(sides) == 1:
            layers += [Conv1D(filters, 5, stride), MaxPool1D()]
        else:
            layers += [Conv2D(filters, 3, stride), MaxPool2D(2 if min(sizes) == 2 else (sizes[0], sizes[1]))]
        sides = [-(-side // stride) // size for side, size in zip(sides, sizes, strict=True)]
    return (*(layers if max(sizes) == 2 else layers[:-1]), Dense(_DENSE_UNITS))


def as_image(shape: tuple[int, ...]) -> Shape:
    """A signal is an image one pixel high."""
    return Shape(*shape) if len(shape) == 3 else Shape(1, *shape)


class Stage(NamedTuple):
    """One of the user's layers, or the output layer."""

    name: str
    specs: list[LayerSpec]
    shape: tuple[int, ...]  # of its output, as users see it


class Weights(NamedTuple):
    stage: int
    spec: LayerSpec
    shape: tuple[int, ...]  # as users see them; the last axis is the biases'
    input: Shape

    @property
    def trained(self) -> bool:
        return self.spec.kind != LayerKind.NORMALISE


class Architecture:
    """`shape` is (height, width, channels) or (length, channels)."""

    def __init__(self, layers: Sequence[Layer], shape: tuple[int, ...], outputs: int, output_activation: str) -> None:
        self.input = image = as_image(shape)
        self.stages: list[Stage] = []
        axes = len(shape)
        for number, layer in enumerate(layers):
            specs = self._specs_of(layer, f"layers[{number}], {layer!r}", image, axes)
            image, axes = specs[-1].output, 1 if isinstance(layer, (Dense, GlobalAvgPool)) else axes
            self.stages.append(Stage(repr(layer), specs, tuple(image[-axes:])))
        self.stages.append(Stage(f"Output ({output_activation})", [dense_spec(outputs, output_activation)], (outputs,)))
        self.weights = list(self._find_weights(len(shape)))

    @staticmethod
    def _specs_of(layer: Layer, name: str, image: Shape, axes: int) -> list[LayerSpec]:
        layer._check()
        if layer._dimensions not in (None, axes - 1) or (isinstance(layer, GlobalAvgPool) and axes == 1):
            given = ("flat features", "a signal", "an image")[axes - 1]
            raise ValueError(f"{name}, can't work on {given}, of shape {tuple(image[-axes:])}, which is its input.")
        try:
            return layer._specs(image)
        except ValueError as error:
            raise ValueError(f"The image runs out at {name}. {error} Pool less, or use padding='same'.") from None

    def _find_weights(self, axes: int) -> Iterator[Weights]:
        image = self.input
        for number, stage in enumerate(self.stages):
            for spec in stage.specs:
                if spec.kind == LayerKind.CONVOLUTION:
                    window = (spec.down.size, spec.across.size, image.channels)[-axes:]
                    yield Weights(number, spec, (*window, spec.output.channels), image)
                elif spec.kind == LayerKind.DENSE:
                    yield Weights(number, spec, (math.prod(image), spec.output.channels), image)
                elif spec.kind in CHANNELWISE:
                    yield Weights(number, spec, (image.channels,), image)
                image = spec.output

    def specs(self, stages: int | None = None) -> list[LayerSpec]:
        return [spec for stage in self.stages[:stages] for spec in stage.specs]

    def initial_parameters(self, random: np.random.RandomState, dtype: np.dtype[Any]) -> Arrays:
        """Uniform weights with He's variance before ReLU, and Glorot's otherwise. Scales and variances start at 1."""
        parameters = []
        for _, spec, shape, _ in self.weights:
            inputs, outputs = math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1]
            bound = math.sqrt(6 / (inputs if ACTIVATIONS[spec.activation] == "relu" else inputs + outputs))
            weights = random.uniform(-bound, bound, shape) if len(shape) > 1 else np.ones(shape)
            parameters += [weights.reshape(-1, shape[-1]).astype(dtype), np.zeros(shape[-1], dtype)]
        return parameters

    def summary(self) -> str:
        counts = [0] * len(self.stages)
        for weights in self.weights:
            counts[weights.stage] += weights.trained * (math.prod(weights.shape) + weights.shape[-1])
        rows = [("", "Layer", "Output", "Parameters")]
        for number, (stage, count) in enumerate(zip(self.stages, counts, strict=True)):
            rows.append((str(number), stage.name, str(stage.shape), f"{count:,}"))
        rows.append(("", "Total", "", f"{sum(counts):,}"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "{:>{}}  {:{}}  {:{}}  {:>{}}".format(*(x for pair in zip(row, widths, strict=True) for x in pair))
            for row in rows
        )


# A fit asks for the same one at several of its steps, and a stream in every call. Callers must not change it.
lay_out = lru_cache(maxsize=8)(Architecture)
