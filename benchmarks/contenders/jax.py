"""JAX with optax, compiling an epoch of an MLP as one `lax.scan`, and a convolutional network step by step."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ..datasets import Dataset, Matrix
from ..layers import BatchNorm, Conv2D, Dense, Layer, MaxPool2D, ReLU, Shape, output_shape, pooling_first
from ..network import PREDICTIONS, Network
from .contender import NotEnteredError, Predictor
from .framework import Framework

Array = Tree = Any

# Steps in the body of the scan. Unrolling saves up to a tenth on small networks, and lengthens only the compilation.
UNROLL = 4


class Jax(Framework):
    def adapt(self, data: Dataset) -> Dataset:
        import jax

        if data.is_sparse:
            raise NotEnteredError("JAX can't take batches of CSR rows under jit")
        jax.config.update("jax_enable_x64", data.X_train.dtype == np.float64)
        # Still a NumPy array, but aligned so that JAX takes it without a copy.
        return replace(data, X_train=np.asarray(jax.device_put(data.X_train)))

    def train(self, network: Network, X: Matrix, y: np.ndarray) -> Predictor:
        import jax

        network = replace(network, layers=pooling_first(network.layers))
        start, run_epoch = _compiled(network)
        rng = np.random.default_rng(network.seed)
        weights, statistics, shape = [], [], X.shape[1:]
        for layer in network.layers:
            weights.append(_first_weights(layer, shape, rng, X.dtype))
            # Running means and variances start at 0 and 1, as the bias and the scale do.
            statistics.append(weights[-1][::-1] if isinstance(layer, BatchNorm) else ())
            shape = output_shape(layer, shape)

        X, y = jax.device_put((X, y))
        state = start(weights, statistics)
        for _ in range(network.epochs):
            # JAX draws a permutation by sorting, which would slow a small network by a third.
            state = run_epoch(state, X, y, rng.permutation(len(y)))
        weights, statistics, _ = jax.block_until_ready(state)

        predict = jax.jit(lambda X: PREDICTIONS[network.loss](_forward(network, weights, statistics, X)[0]))
        return lambda X: np.asarray(predict(X))


def _first_weights(layer: Layer, shape: Shape, rng: np.random.Generator, dtype: np.dtype) -> Tree:
    """Return the layer's kernel and bias, if it has them, given the shape of its input."""
    match layer:
        case Dense(units):
            inputs = (math.prod(shape),)
        case Conv2D(units, size):
            inputs = (size, size, shape[-1])
        case BatchNorm():
            return np.ones(shape[-1], dtype), np.zeros(shape[-1], dtype)
        case _:
            return ()
    kernel = (rng.random((*inputs, units), dtype) - 0.5) * math.sqrt(24 / math.prod(inputs))  # He's variance
    return kernel, np.zeros(units, dtype)


def _forward(network: Network, weights: Tree, statistics: Tree, x: Array, training: bool = False) -> tuple[Array, Tree]:
    """Return the outputs, and each layer's running mean and variance after this batch."""
    from jax import lax, nn

    statistics = list(statistics)
    for index, (layer, arrays) in enumerate(zip(network.layers, weights, strict=True)):
        match layer, arrays:
            case Dense(), (kernel, bias):
                x = x.reshape(len(x), -1) @ kernel + bias
            case Conv2D(_, _, stride, padding), (kernel, bias):
                geometry = (stride, stride), [(padding, padding)] * 2
                x = lax.conv_general_dilated(x, kernel, *geometry, dimension_numbers=("NHWC", "HWIO", "NHWC")) + bias
            case MaxPool2D(size), ():
                x = lax.reduce_window(x, -np.inf, lax.max, (1, size, size, 1), (1, size, size, 1), "VALID")
            case BatchNorm(momentum, epsilon), (scale, bias):
                mean, variance = used = (x.mean((0, 1, 2)), x.var((0, 1, 2))) if training else statistics[index]
                pairs = zip(statistics[index], used, strict=True)
                statistics[index] = tuple(old + momentum * (new - old) for old, new in pairs)
                x = (x - mean) * (scale * lax.rsqrt(variance + epsilon)) + bias
            case ReLU(), ():
                x = nn.relu(x)
    return x, statistics


@cache  # or each fit would compile anew
def _compiled(network: Network) -> tuple[Callable[..., Tree], Callable[..., Tree]]:
    """Return the functions that make the state of training from the first weights, and advance it by an epoch."""
    import jax
    import optax

    adam = optax.adam(network.learning_rate)
    row_losses = {
        "squared": lambda outputs, y: optax.l2_loss(outputs[:, 0], y),
        "logistic": lambda outputs, y: optax.sigmoid_binary_cross_entropy(outputs[:, 0], y),
        "softmax": optax.softmax_cross_entropy_with_integer_labels,
    }[network.loss]

    @partial(jax.grad, has_aux=True)
    def gradient(weights: Tree, statistics: Tree, X: Array, y: Array) -> tuple[Array, Tree]:
        outputs, statistics = _forward(network, weights, statistics, X, training=True)
        return row_losses(outputs, y).mean(), statistics

    def step(state: Tree, X: Array, y: Array, rows: Array) -> Tree:
        weights, statistics, moments = state
        gradients, statistics = gradient(weights, statistics, X[rows], y[rows])
        updates, moments = adam.update(gradients, moments)
        return optax.apply_updates(weights, updates), statistics, moments

    compiled_step = jax.jit(step, donate_argnums=0)

    def loop(state: Tree, X: Array, y: Array, order: Array) -> Tree:
        for first in range(0, len(order), network.batch_size):
            state = compiled_step(state, X, y, order[first : first + network.batch_size])
        return state

    @partial(jax.jit, donate_argnums=0)
    def scan(state: Tree, X: Array, y: Array, order: Array) -> Tree:
        whole = len(order) - len(order) % network.batch_size
        batches = order[:whole].reshape(-1, network.batch_size)
        state, _ = jax.lax.scan(lambda state, rows: (step(state, X, y, rows), None), state, batches, unroll=UNROLL)
        return step(state, X, y, order[whole:]) if whole < len(order) else state

    start = jax.jit(lambda weights, statistics: (weights, statistics, adam.init(weights)))
    # Convolutions are very slow inside a scan.
    return start, loop if any(isinstance(layer, Conv2D) for layer in network.layers) else scan
