"""Descriptions of a network's layers. They are immutable, and hold no weights."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from fastml._engine import ACTIVATIONS, HIDDEN_ACTIVATIONS, LayerKind, LayerSpec, Shape, dense_spec
from fastml._parameters import FRACTION, NONE, POSITIVE, Rule, check_parameters, one_of
from fastml._windows import LENGTH, LENGTHS, MARGIN, NAMED_PADDING, PADDINGS, Pair, window_spec
from fastml.neural_network._options import BELOW_ONE

_RULES = {
    "filters": LENGTH,
    "units": LENGTH,
    "kernel_size": LENGTHS,
    "size": LENGTHS,
    "stride": LENGTHS,
    "dilation": LENGTHS,
    "padding": PADDINGS,
    "activation": one_of(*HIDDEN_ACTIVATIONS),
    "rate": BELOW_ONE,
    "momentum": FRACTION,
    "epsilon": POSITIVE,
}


class Layer:
    """A subclass is a frozen dataclass, and says which of the engine's layers it comes to."""

    _rules: ClassVar[Mapping[str, Rule]] = _RULES
    _dimensions: ClassVar[int | None] = None  # of its window, if it has one
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        vars(self).update({name: tuple(value) for name, value in vars(self).items() if isinstance(value, list)})
        self._check()

    def _check(self) -> None:
        check_parameters(type(self).__name__, self._rules, vars(self))

    def _specs(self, image: Shape) -> list[LayerSpec]:
        raise NotImplementedError

    def __repr__(self) -> str:
        given = [(field, value) for field in fields(self) if (value := getattr(self, field.name)) != field.default]
        arguments = [repr(value) if field.name in _UNNAMED else f"{field.name}={value!r}" for field, value in given]
        return f"{type(self).__name__}({', '.join(arguments)})"


_UNNAMED = ("filters", "kernel_size", "size", "units", "rate")


def _activated(spec: LayerSpec, activation: str) -> LayerSpec:
    return spec._replace(activation=ACTIVATIONS.index(activation))


def _scaling(image: Shape, activation: str) -> LayerSpec:
    return _activated(LayerSpec(LayerKind.SCALE, image), activation)


@dataclass(frozen=True, repr=False)
class Conv2D(Layer):
    """A convolution over an image's height and width.

    Parameters
    ----------
    filters : int
        The output's channels.
    kernel_size : int or pair of int
        A pair is (down, across), here and below.
    stride : int or pair of int, default=1
    padding : "same", "valid", int or pair of int, default="same"
        The zeros on each side. "same" gives ceil(size / stride) outputs, and puts an odd zero at the end.
    dilation : int or pair of int, default=1
        The distance between the pixels that the kernel reads.
    activation : {"relu", "logistic", "tanh", "identity"}, default="relu"

    Examples
    --------
    >>> Conv2D(16, 5, padding="valid")
    Conv2D(16, 5, padding='valid')
    """

    filters: int
    kernel_size: Pair
    stride: Pair = 1
    padding: Pair | str = "same"
    dilation: Pair = 1
    activation: str = "relu"
    _dimensions = 2

    def _specs(self, image: Shape) -> list[LayerSpec]:
        geometry = (self.kernel_size, self.stride, self.padding, self.dilation)
        return [_activated(window_spec(LayerKind.CONVOLUTION, image, self.filters, *geometry), self.activation)]


@dataclass(frozen=True, repr=False)
class Conv1D(Layer):
    """`Conv2D` for signals of shape (length, channels). Each parameter is one number."""

    filters: int
    kernel_size: int
    stride: int = 1
    padding: int | str = "same"
    dilation: int = 1
    activation: str = "relu"
    _dimensions = 1
    _rules = _RULES | dict.fromkeys(("kernel_size", "stride", "dilation"), LENGTH) | {"padding": NAMED_PADDING | MARGIN}

    def _specs(self, image: Shape) -> list[LayerSpec]:
        padding = self.padding if isinstance(self.padding, str) else (0, self.padding)
        flat = Conv2D(
            self.filters, (1, self.kernel_size), (1, self.stride), padding, (1, self.dilation), self.activation
        )
        return flat._specs(image)


@dataclass(frozen=True, repr=False)
class _Pool(Layer):
    size: Pair = 2
    stride: Pair | None = None
    _kind: ClassVar[LayerKind]
    _dimensions = 2
    _rules = _RULES | {"stride": LENGTHS | NONE}

    def _specs(self, image: Shape) -> list[LayerSpec]:
        size, stride = self.size, self.stride or self.size
        if self._dimensions == 1 and not isinstance(size, tuple) and not isinstance(stride, tuple):
            size, stride = (1, size), (1, stride)
        return [window_spec(self._kind, image, image.channels, size, stride)]


class MaxPool2D(_Pool):
    """The greatest value in each window of each channel. Pixels beyond the last whole window are left out.

    Parameters
    ----------
    size : int or pair of int, default=2
    stride : int or pair of int, optional
        By default, `size`.
    """

    _kind = LayerKind.MAX_POOL


class AvgPool2D(_Pool):
    """As `MaxPool2D`, with the mean of each window."""

    _kind = LayerKind.MEAN_POOL


class _Pool1D(_Pool):
    _dimensions = 1
    _rules = _RULES | {"size": LENGTH, "stride": LENGTH | NONE}


class MaxPool1D(_Pool1D):
    """`MaxPool2D` for signals of shape (length, channels)."""

    _kind = LayerKind.MAX_POOL


class AvgPool1D(_Pool1D):
    """`AvgPool2D` for signals of shape (length, channels)."""

    _kind = LayerKind.MEAN_POOL


@dataclass(frozen=True, repr=False)
class Subsample2D(Layer):
    """LeNet's pooling: the mean of each window, times a trained scale, plus a trained bias, for each channel.

    Parameters
    ----------
    size : int or pair of int, default=2
    activation : {"identity", "relu", "logistic", "tanh"}, default="identity"
    """

    size: Pair = 2
    activation: str = "identity"
    _dimensions = 2

    def _specs(self, image: Shape) -> list[LayerSpec]:
        (mean,) = AvgPool2D(self.size)._specs(image)
        return [mean, _scaling(mean.output, self.activation)]


@dataclass(frozen=True, repr=False)
class GlobalAvgPool(Layer):
    """The mean of each channel over the whole image or signal."""

    def _specs(self, image: Shape) -> list[LayerSpec]:
        return [window_spec(LayerKind.MEAN_POOL, image, image.channels, (image.height, image.width))]


@dataclass(frozen=True, repr=False)
class BatchNorm(Layer):
    """Standardises each channel or unit over the batch, and then scales and shifts it by trained amounts.

    Predictions use running means and variances in place of the batch's.

    Parameters
    ----------
    momentum : float, default=0.1
        How far each batch moves the running values. Until 1 / momentum batches have passed, they are plain means.
    epsilon : float, default=1e-5
        Added to each variance.
    activation : {"identity", "relu", "logistic", "tanh"}, default="identity"
        To normalise before an activation, give it here, and "identity" to the layer before.
    """

    momentum: float = 0.1
    epsilon: float = 1e-5
    activation: str = "identity"

    def _specs(self, image: Shape) -> list[LayerSpec]:
        normalise = LayerSpec(LayerKind.NORMALISE, image, rate=self.momentum, epsilon=self.epsilon)
        return [normalise, _scaling(image, self.activation)]


@dataclass(frozen=True, repr=False)
class Dropout(Layer):
    """In training, zeroes this share of the values at random, and scales the others to keep the mean.

    Parameters
    ----------
    rate : float, default=0.5
    """

    rate: float = 0.5

    def _specs(self, image: Shape) -> list[LayerSpec]:
        return [LayerSpec(LayerKind.DROPOUT, image, rate=self.rate)]


def has_dropout(layers: Iterable[Layer] | None) -> bool:
    return any(isinstance(layer, Dropout) and layer.rate for layer in layers or ())


@dataclass(frozen=True, repr=False)
class Dense(Layer):
    """A fully connected layer. It reads an image in the order (height, width, channel).

    Parameters
    ----------
    units : int
    activation : {"relu", "logistic", "tanh", "identity"}, default="relu"
    """

    units: int
    activation: str = "relu"

    def _specs(self, image: Shape) -> list[LayerSpec]:
        return [dense_spec(self.units, self.activation)]


@dataclass(frozen=True, repr=False)
class Elman(Layer):
    """A recurrent layer: h[t] = activation(x[t] W + h[t - 1] U + b), from h = 0.

    Parameters
    ----------
    units : int
    activation : {"tanh", "relu", "logistic", "identity"}, default="tanh"
    """

    units: int
    activation: str = "tanh"

    def _specs(self, image: Shape) -> list[LayerSpec]:
        return [dense_spec(self.units, self.activation)._replace(kind=LayerKind.ELMAN)]


@dataclass(frozen=True, repr=False)
class LSTM(Layer):
    """Long short-term memory, with input, forget and output gates.

    Parameters
    ----------
    units : int
    """

    units: int

    def _specs(self, image: Shape) -> list[LayerSpec]:
        return [dense_spec(self.units, "identity")._replace(kind=LayerKind.LSTM)]


# They pickle under their package, so that this file can move.
for _layer in (
    Conv1D,
    Conv2D,
    MaxPool1D,
    MaxPool2D,
    AvgPool1D,
    AvgPool2D,
    Subsample2D,
    GlobalAvgPool,
    BatchNorm,
    Dropout,
    Dense,
    Elman,
    LSTM,
):
    _layer.__module__ = __package__
