"""What the network engine is told. The enumerations and fields follow src_c/network/network.h."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastml._samples import check_finite, spaced_rows
from fastml._types import Floats, Indices, Matrix

Reals: TypeAlias = NDArray[np.floating[Any]]

# Each layer's weights, and then its biases.
Arrays: TypeAlias = list[Reals]

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "exp", "softmax")
HIDDEN_ACTIVATIONS = ACTIVATIONS[:4]
LOSSES = ("squared_error", "log_loss", "poisson")

_HEAVIEST = 1e100  # leaves room for sums and products of sample weights


class LayerKind(IntEnum):
    DENSE, DROPOUT, CONVOLUTION, MAX_POOL, MEAN_POOL, SCALE, NORMALISE, PATCHES = range(8)
    ELMAN, LSTM, STEPWISE = range(8, 11)


CHANNELWISE = (LayerKind.SCALE, LayerKind.NORMALISE)


class Optimiser(IntEnum):
    PLAIN_DESCENT, MOMENTUM, NESTEROV, ADAM = range(4)


class Vector(IntEnum):
    PARAMETERS, FIRST_MOMENTS, SECOND_MOMENTS, GRADIENT = range(4)


class Readout(IntEnum):
    UNITS, DISTRIBUTION, WINNER, EACH_OVER_HALF, HIDDEN = range(5)


class Direction(IntEnum):
    FORWARD, BACKWARD, WEIGHT_GRADIENT = range(3)


class Shape(NamedTuple):
    height: int
    width: int
    channels: int


class Axis(NamedTuple):
    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0


class LayerSpec(NamedTuple):
    kind: LayerKind
    output: Shape
    activation: int = 0
    down: Axis = Axis()
    across: Axis = Axis()
    rate: float = 0.0
    epsilon: float = 0.0


class Examples(NamedTuple):
    """`y` holds a class number for each row, or else a column for each output. `rows` are those that count."""

    X: Matrix
    y: Matrix
    weights: Floats | None = None
    rows: Indices | None = None
    mean_weight: float = 1.0
    scale: float = 1.0  # of X, if it holds integers

    @property
    def size(self) -> int:
        return self.X.shape[0] if self.rows is None else len(self.rows)

    def weighted(self, weights: Floats | None) -> "Examples":
        """With these weights, and without the rows whose weight is zero."""
        if weights is None:
            return self
        if not weights.any():
            raise ValueError("Every row's sample weight or class weight is zero, so there is nothing to fit.")
        if weights.max() > _HEAVIEST:
            raise ValueError(f"sample_weight reaches {weights.max():g}. Scale it to {_HEAVIEST:g} or less.")
        weighted = self._replace(weights=np.ascontiguousarray(weights))
        if weights.all():
            return weighted.narrowed(None)
        check_finite(self.X)
        return weighted.narrowed(np.flatnonzero(weights))

    def narrowed(self, rows: Indices | None) -> "Examples":
        part = self._replace(rows=rows)
        return part if self.weights is None else part._replace(mean_weight=float(part.chosen(self.weights).mean()))

    def chosen(self, values: Any) -> Any:
        return values if self.rows is None else values[self.rows]


class Training(NamedTuple):
    loss: int
    penalty: float
    penalise_biases: bool
    batch_size: int
    optimiser: Optimiser = Optimiser.PLAIN_DESCENT
    first_decay: float = 0.0
    second_decay: float = 0.0
    epsilon: float = 0.0
    weight_decay: float = 0.0
    max_gradient_norm: float = math.inf
    shuffle: bool = False
    seed: int = 0
    max_shift: int = 0
    flip_across: bool = False
    flip_down: bool = False


def features(count: int) -> Shape:
    return Shape(1, 1, count)


def dense_spec(units: int, activation: str) -> LayerSpec:
    return LayerSpec(LayerKind.DENSE, features(units), ACTIVATIONS.index(activation))


def dense_layers(units: Sequence[int], activation: str, output: str, dropout: float = 0) -> list[LayerSpec]:
    """A perceptron's layers. `units` ends with its outputs."""
    layers = []
    for width in units[:-1]:
        layers.append(dense_spec(width, activation))
        if dropout:
            layers.append(LayerSpec(LayerKind.DROPOUT, features(width), rate=dropout))
    return [*layers, dense_spec(units[-1], output)]


def interleave(coefs: Sequence[Any], intercepts: Sequence[Any]) -> Arrays:
    """Check that weights and biases make a chain of layers, and put them in the engine's order."""
    arrays = [np.asarray(array) for pair in zip(coefs, intercepts, strict=False) for array in pair]
    sound = len(coefs) == len(intercepts) > 0 and all(array.dtype.kind in "fiub" and array.size for array in arrays)
    inputs = None
    for weights, biases in zip(arrays[::2], arrays[1::2], strict=True):
        sound = sound and weights.ndim == 2 and biases.shape == weights.shape[1:] and inputs in (None, len(weights))
        inputs = biases.size
    if not sound:
        raise ValueError(
            f"Weights of shapes {[np.shape(each) for each in coefs]} and biases of shapes "
            f"{[np.shape(each) for each in intercepts]} do not make a network. Each layer needs real weights of shape "
            "(inputs, outputs) and biases of shape (outputs,)."
        )
    return arrays


def precision_of(*dtypes: np.dtype[Any]) -> np.dtype[np.floating[Any]]:
    """float32 if that is what NumPy would make of these together, and otherwise float64."""
    return np.dtype(np.float32 if np.result_type(*dtypes) == np.float32 else np.float64)


def as_targets(y: Matrix, precision: np.dtype[Any]) -> Matrix:
    """Finite real targets in the network's precision, which the engine reads quickest."""
    if y.dtype != precision and max(y.max(), -y.min()) > np.finfo(precision).max:
        raise ValueError(f"y has values too large for {precision}, which is X's precision. Scale y to about 1.")
    return y.astype(precision, copy=False)


def divergence_error(name: str, rate: float, X: Matrix) -> ValueError:
    sample = spaced_rows(X, 1000)
    return ValueError(
        f"Training diverged: the loss or the weights grew without bound. {name} is {rate:g}, and the "
        f"features' scale reaches {max(abs(float(sample.max())), abs(float(sample.min()))):.3g}. Lower the learning "
        "rate, or scale the features and targets to about 1, for example with StandardScaler."
    )
