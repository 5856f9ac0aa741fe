"""Slow and obvious versions of what the network engine computes."""

from itertools import pairwise

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax, xlogy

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
