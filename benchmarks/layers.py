"""Plain descriptions of layers, which each contender translates to its own. Images have their channels last."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

Shape = tuple[int, ...]  # of one row


@dataclass(frozen=True)
class Dense:
    """It flattens an image in the order (height, width, channel)."""

    units: int


@dataclass(frozen=True)
class ReLU:
    pass


@dataclass(frozen=True)
class Conv2D:
    filters: int
    kernel_size: int
    stride: int = 1
    padding: int = 0  # a number, because libraries disagree about "same" when there is a stride


@dataclass(frozen=True)
class MaxPool2D:
    size: int


@dataclass(frozen=True)
class BatchNorm:
    """Of an image's channels."""

    momentum: float = 0.1
    epsilon: float = 1e-5


@dataclass(frozen=True)
class Elman:
    """It gives its last step."""

    units: int


@dataclass(frozen=True)
class LSTM:
    units: int


Recurrent = Elman | LSTM

# A new kind of layer is listed here, and gets a case in each contender that races networks.
Layer = Dense | ReLU | Conv2D | MaxPool2D | BatchNorm | Recurrent


def output_shape(layer: Layer, shape: Shape) -> Shape:
    match layer:
        case Dense(units) | Elman(units) | LSTM(units):
            return (units,)
        case Conv2D(filters, size, stride, padding):
            return (*((length + 2 * padding - size) // stride + 1 for length in shape[:2]), filters)
        case MaxPool2D(size):
            return (shape[0] // size, shape[1] // size, shape[2])
        case _:
            return shape


def pooling_first(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Return the same function with max-pooling before its ReLU, which leaves a framework fewer values to rectify."""
    ordered = list(layers)
    for index, (first, second) in enumerate(pairwise(layers)):
        if isinstance(first, ReLU) and isinstance(second, MaxPool2D):
            ordered[index : index + 2] = second, first
    return tuple(ordered)
