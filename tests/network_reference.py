"""Slow and obvious versions of what the network engine computes."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax, xlogy

from fastml.neural_network import Dense

ACTIVATIONS = {
    "identity": lambda z: z,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "exp": np.exp,
    "softmax": lambda z: softmax(z, axis=1),
}


def random_weights(widths, rng, dtype=np.float64):
    coefs = [(rng.standard_normal(shape) / np.sqrt(shape[0])).astype(dtype) for shape in pairwise(widths)]
    return coefs, [(0.3 * rng.standard_normal(width)).astype(dtype) for width in widths[1:]]


def forward(X, coefs, intercepts, activation, output):
    for i, (weights, biases) in enumerate(zip(coefs, intercepts, strict=True)):
        X = ACTIVATIONS[output if i == len(coefs) - 1 else activation](X @ weights + biases)
    return X


def row_losses(outputs, targets, output, loss):
    if loss == "squared_error":
        return ((outputs - targets) ** 2).sum(axis=1) / 2
    if loss == "poisson":
        return (xlogy(targets, targets / outputs) - targets + outputs).sum(axis=1)
    return -(xlogy(targets, outputs) + (0 if output == "softmax" else xlogy(1 - targets, 1 - outputs))).sum(axis=1)


def check_gradient(objective, parameters, gradients, rng):
    """Compares each array's gradient with a central difference along a random direction."""
    for i, (array, gradient) in enumerate(zip(parameters, gradients, strict=True)):
        direction = rng.standard_normal(array.shape) / np.sqrt(array.size)
        ends = [objective([*parameters[:i], array + step * direction, *parameters[i + 1 :]]) for step in (1e-7, -1e-7)]
        assert_allclose((ends[0] - ends[1]) / 2e-7, (gradient * direction).sum(), rtol=1e-5, atol=1e-7 * (1 + ends[0]))


def weights_of(model):
    return np.concatenate([array.ravel() for array in model.coefs_ + model.intercepts_])


def assert_same_bits(first, second):
    assert_array_equal(weights_of(first), weights_of(second))
    assert getattr(first, "loss_curve_", None) == getattr(second, "loss_curve_", None)


def windows(x, size, stride=1, padding=0, dilation=1):
    """x's windows, as (n, out_height, out_width, window_height, window_width, channels)."""
    size, stride, dilation = (np.broadcast_to(value, 2) for value in (size, stride, dilation))
    reach, sides = (size - 1) * dilation + 1, np.array(x.shape[1:3])
    if padding == "same":
        total = np.maximum(0, (np.ceil(sides / stride).astype(int) - 1) * stride + reach - sides)
        margins = np.c_[total // 2, total - total // 2]
    else:
        margins = np.broadcast_to(0 if padding == "valid" else padding, (2, 2)).T
    view = sliding_window_view(np.pad(x, [(0, 0), *margins, (0, 0)]), reach, axis=(1, 2))
    return np.moveaxis(view[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]], 3, -1)


def convolve(x, weights, **geometry):
    return np.tensordot(windows(x, weights.shape[:2], **geometry), weights, 3)


def feature_maps(model, X, training=False):
    """Each layer's output, ending with the logits. In training, batch normalisation uses X's own statistics."""
    parameters = zip(model.coefs_, model.intercepts_, strict=True)
    running = zip(model.running_means_, model.running_variances_, strict=True)
    signals, maps = len(model.input_shape_) == 2, []
    x = X.reshape(len(X), *(1,) * signals, *model.input_shape_)
    for layer in (*model.layers_, Dense(1, "identity")):
        kind = type(layer).__name__
        axes = (lambda value: value if isinstance(value, str) else (1, value)) if signals else lambda value: value
        if kind.startswith("Conv"):
            weights, biases = next(parameters)
            padding = (0, layer.padding) if signals and isinstance(layer.padding, int) else layer.padding
            geometry = {"stride": axes(layer.stride), "padding": padding, "dilation": axes(layer.dilation)}
            x = convolve(x, weights[None] if signals else weights, **geometry) + biases
        elif kind == "GlobalAvgPool":
            x = x.mean(axis=(1, 2))
        elif "Pool" in kind or kind == "Subsample2D":
            found = windows(x, axes(layer.size), axes(getattr(layer, "stride", None) or layer.size))
            x = (np.max if kind.startswith("Max") else np.mean)(found, axis=(3, 4))
        elif kind == "BatchNorm":
            others, (mean, variance) = tuple(range(x.ndim - 1)), next(running)
            mean, variance = (x.mean(others), x.var(others)) if training else (mean, variance)
            x = (x - mean) / np.sqrt(variance + layer.epsilon)
        elif kind == "Dense":
            weights, biases = next(parameters)
            x = x.reshape(len(x), -1) @ weights + biases
        if kind in ("BatchNorm", "Subsample2D"):
            scales, biases = next(parameters)
            x = x * scales + biases
        x = ACTIVATIONS[getattr(layer, "activation", "identity")](x)
        maps.append(x[:, 0] if signals and x.ndim == 4 else x)
    return maps


def bars(n=300, shape=(12, 12, 1), seed=0):
    """Noisy uint8 images of an upright or a level bar, anywhere, and which it is."""
    rng = np.random.default_rng(seed)
    images, labels = rng.integers(0, 100, (n, *shape), np.uint8), np.arange(n) % 2
    for image, label in zip(images, labels, strict=True):
        np.moveaxis(image, label, 0)[rng.integers(shape[label])] += 150
    return images, labels
