"""Convolution and pooling on arrays of shape (n, height, width, channels)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._core import native
from fastml._engine import Direction, LayerKind, LayerSpec, Reals, Shape, precision_of
from fastml._parameters import COUNT, NONE, RUN_RULES, Rule, check_parameters, is_list_of
from fastml._reals import real_array
from fastml._windows import LENGTHS, PADDINGS, Pair, window_spec
from fastml.ops._out import check_out

_RULES = {
    "kernel_size": LENGTHS,
    "size": LENGTHS,
    "stride": LENGTHS | NONE,
    "dilation": LENGTHS,
    "padding": PADDINGS,
    "input_shape": Rule(
        "(n, height, width, channels)",
        lambda shape: is_list_of(COUNT.allows, shape) and len(shape) == 4,
    ),
    "n_jobs": RUN_RULES["n_jobs"],
}
_AXES = {"weights": "(height, width, in_channels, out_channels)", "columns": "(n_pixels, window_size)"}


def _read(function: str, arguments: dict[str, Any], *names: str) -> list[Reals]:
    """Check the arguments, and return the named arrays, C-contiguous and in one precision."""
    check_parameters(function, _RULES, arguments)
    arrays = [real_array(arguments[name], name) for name in names]
    for name, array in zip(names, arrays, strict=True):
        axes = _AXES.get(name, "(n, height, width, channels)")
        if array.ndim != axes.count(",") + 1:
            raise ValueError(f"{name} must be real numbers of shape {axes}, but its shape is {array.shape}.")
    precision = precision_of(*(array.dtype for array in arrays))
    arrays = [np.ascontiguousarray(array, precision) for array in arrays]
    return [array if array.flags.aligned else array.copy() for array in arrays]


def _image(shape: Sequence[int]) -> Shape:
    if 0 in shape[1:]:
        raise ValueError(f"Images of shape {tuple(shape[1:])} are empty.")
    return Shape(*map(int, shape[1:]))


def _check_shape(name: str, array: NDArray[Any], expected: tuple[int, ...]) -> None:
    if array.shape != expected:
        raise ValueError(f"{name} has shape {array.shape}, but the other arguments call for {expected}.")


def _convolution(
    shape: Sequence[int], kernel: Sequence[int], stride: Pair, padding: Pair | str, dilation: Pair
) -> tuple[LayerSpec, tuple[int, ...]]:
    """The layer, and the shape of its output."""
    if 0 in kernel:
        raise ValueError(f"Weights of shape {tuple(kernel)} are empty.")
    if kernel[2] != shape[3]:
        raise ValueError(
            f"The images have {shape[3]} channels, but the weights' shape is {tuple(kernel)}: {_AXES['weights']}."
        )
    size = (kernel[0], kernel[1])
    spec = window_spec(LayerKind.CONVOLUTION, _image(shape), kernel[3], size, stride or 1, padding, dilation)
    return spec, (shape[0], *spec.output)


def conv2d(
    x: ArrayLike,
    weights: ArrayLike,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    out: Reals | None = None,
    *,
    n_jobs: int | None = None,
) -> Reals:
    """Convolve images as neural networks do, without flipping the kernel.

    The work is in float32 if both arrays are, and otherwise in float64. An output that reads NaN or infinity
    is not finite either, but may be NaN where the plain sum is infinite.

    Parameters
    ----------
    x : array-like of shape (n, height, width, in_channels)
    weights : array-like of shape (kernel_height, kernel_width, in_channels, out_channels)
    stride : int or pair of int, default=1
        A pair is (down, across), here and below.
    padding : int, pair of int, "same" or "valid", default=0
        The zeros on each side. "same" gives ceil(size / stride) outputs, and puts an odd zero at the end.
    dilation : int or pair of int, default=1
        The distance between the pixels that the kernel reads.
    out : ndarray, optional
        Where to put the result. It must have its shape and dtype.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Returns
    -------
    ndarray of shape (n, out_height, out_width, out_channels)

    Examples
    --------
    >>> import numpy as np
    >>> conv2d(np.arange(9).reshape(1, 3, 3, 1), np.ones((2, 2, 1, 1)))[0, :, :, 0]
    array([[ 8., 12.],
           [20., 24.]])
    """
    x, weights = _read("conv2d", locals(), "x", "weights")
    spec, shape = _convolution(x.shape, weights.shape, stride, padding, dilation)
    check_out(out, shape, x.dtype)
    out = np.empty(shape, x.dtype) if out is None else out
    if out.flags.carray and not (np.may_share_memory(out, x) or np.may_share_memory(out, weights)):
        return native.apply_layer(Direction.FORWARD, spec, x.shape, out, n_jobs, x, weights)
    out[...] = native.apply_layer(Direction.FORWARD, spec, x.shape, np.empty(shape, x.dtype), n_jobs, x, weights)
    return out


def conv2d_input_gradient(
    gradient: ArrayLike,
    weights: ArrayLike,
    input_shape: Sequence[int],
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    n_jobs: int | None = None,
) -> Reals:
    """A loss's gradient in `conv2d`'s x, of shape `input_shape`, from its `gradient` in the output.

    Examples
    --------
    >>> conv2d_input_gradient([[[[1], [10]]]], [[[[1]], [[2]]]], input_shape=(1, 1, 3, 1)).ravel()
    array([ 1., 12., 20.])
    """
    gradient, weights = _read("conv2d_input_gradient", locals(), "gradient", "weights")
    spec, shape = _convolution(input_shape, weights.shape, stride, padding, dilation)
    _check_shape("gradient", gradient, shape)
    out = np.empty(input_shape, weights.dtype)
    return native.apply_layer(Direction.BACKWARD, spec, input_shape, out, n_jobs, weights=weights, deltas=gradient)


def conv2d_weight_gradient(
    gradient: ArrayLike,
    x: ArrayLike,
    kernel_size: Pair,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    n_jobs: int | None = None,
) -> Reals:
    """A loss's gradient in `conv2d`'s weights, summed over the images, from its `gradient` in the output.

    Examples
    --------
    >>> conv2d_weight_gradient([[[[1], [10]]]], [[[[1], [2], [3]]]], kernel_size=(1, 2)).ravel()
    array([21., 32.])
    """
    gradient, x = _read("conv2d_weight_gradient", locals(), "gradient", "x")
    kernel = (*np.broadcast_to(kernel_size, 2).tolist(), x.shape[3], gradient.shape[3])
    spec, shape = _convolution(x.shape, kernel, stride, padding, dilation)
    _check_shape("gradient", gradient, shape)
    out = np.zeros(kernel, x.dtype)
    return native.apply_layer(Direction.WEIGHT_GRADIENT, spec, x.shape, out, n_jobs, x, deltas=gradient)


def _pool(function: str, kind: LayerKind, arguments: dict[str, Any]) -> Reals:
    """Forward, or backward if there is a gradient."""
    x, *gradient = _read(function, arguments, *(name for name in ("x", "gradient") if name in arguments))
    size, image = arguments["size"], _image(x.shape)
    spec = window_spec(kind, image, image.channels, size, arguments["stride"] or size)
    shape, n_jobs = (len(x), *spec.output), arguments["n_jobs"]
    if not gradient:
        return native.apply_layer(Direction.FORWARD, spec, x.shape, np.empty(shape, x.dtype), n_jobs, x)
    _check_shape("gradient", gradient[0], shape)
    return native.apply_layer(
        Direction.BACKWARD, spec, x.shape, np.empty(x.shape, x.dtype), n_jobs, x, deltas=gradient[0]
    )


def max_pool2d(x: ArrayLike, size: Pair = 2, stride: Pair | None = None, *, n_jobs: int | None = None) -> Reals:
    """The greatest value in each window of each channel. Pixels beyond the last whole window are left out.

    Parameters
    ----------
    x : array-like of shape (n, height, width, channels)
    size : int or pair of int, default=2
    stride : int or pair of int, optional
        By default, `size`.
    n_jobs : int, optional
        The most threads to use. By default, all usable cores.

    Examples
    --------
    >>> max_pool2d([[[[1], [4]], [[3], [2]]]])
    array([[[[4.]]]])
    """
    return _pool("max_pool2d", LayerKind.MAX_POOL, locals())


def avg_pool2d(x: ArrayLike, size: Pair = 2, stride: Pair | None = None, *, n_jobs: int | None = None) -> Reals:
    """As `max_pool2d`, with the mean of each window."""
    return _pool("avg_pool2d", LayerKind.MEAN_POOL, locals())


def max_pool2d_gradient(
    gradient: ArrayLike, x: ArrayLike, size: Pair = 2, stride: Pair | None = None, *, n_jobs: int | None = None
) -> Reals:
    """A loss's gradient in `max_pool2d`'s x, from its `gradient` in the output. The first of equal values gets it."""
    return _pool("max_pool2d_gradient", LayerKind.MAX_POOL, locals())


def avg_pool2d_gradient(
    gradient: ArrayLike, x: ArrayLike, size: Pair = 2, stride: Pair | None = None, *, n_jobs: int | None = None
) -> Reals:
    """A loss's gradient in `avg_pool2d`'s x, from its `gradient` in the output."""
    return _pool("avg_pool2d_gradient", LayerKind.MEAN_POOL, locals())


def _patches(
    shape: Sequence[int], size: Pair, stride: Pair, padding: Pair | str, dilation: Pair
) -> tuple[LayerSpec, tuple[int, int]]:
    """The layer, and the shape of its matrix."""
    columns = math.prod(np.broadcast_to(size, 2).tolist()) * int(shape[3])
    spec = window_spec(LayerKind.PATCHES, _image(shape), columns, size, stride or 1, padding, dilation)
    return spec, (int(shape[0]) * spec.output.height * spec.output.width, columns)


def im2col(
    x: ArrayLike,
    kernel_size: Pair,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    n_jobs: int | None = None,
) -> Reals:
    """A row for each output pixel of `conv2d`, holding its window in the order (height, width, channel).

    Times `weights.reshape(-1, out_channels)`, it is the convolution. `conv2d` itself never writes this matrix out.

    Examples
    --------
    >>> im2col([[[[1], [2], [3]]]], kernel_size=(1, 2))
    array([[1., 2.],
           [2., 3.]])
    """
    (x,) = _read("im2col", locals(), "x")
    spec, shape = _patches(x.shape, kernel_size, stride, padding, dilation)
    return native.apply_layer(Direction.FORWARD, spec, x.shape, np.empty(shape, x.dtype), n_jobs, x)


def col2im(
    columns: ArrayLike,
    input_shape: Sequence[int],
    kernel_size: Pair,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    n_jobs: int | None = None,
) -> Reals:
    """The transpose of `im2col`: images of `input_shape`, in which each pixel is the sum of its entries in `columns`.

    Examples
    --------
    >>> col2im([[1, 2], [20, 3]], input_shape=(1, 1, 3, 1), kernel_size=(1, 2)).ravel()
    array([ 1., 22.,  3.])
    """
    (columns,) = _read("col2im", locals(), "columns")
    spec, shape = _patches(input_shape, kernel_size, stride, padding, dilation)
    _check_shape("columns", columns, shape)
    out = np.empty(input_shape, columns.dtype)
    return native.apply_layer(Direction.BACKWARD, spec, input_shape, out, n_jobs, deltas=columns)
