"""JAX with optax, running each epoch as one compiled `lax.scan`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ..datasets import Dataset, Matrix
from ..network import PREDICTIONS, Dense, Layer, Network, ReLU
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

        start, run_epoch = _compiled(network)
        rng = np.random.default_rng(network.seed)
        weights, shape = [], X.shape[1:]
        for layer in network.layers:
            arrays, shape = _build(layer, shape, partial(rng.random, dtype=X.dtype))
            weights.append(arrays)

        X, y = jax.device_put((X, y))
        state = start(weights)
        for _ in range(network.epochs):
            # JAX draws a permutation by sorting, which would slow a small network by a third.
            state = run_epoch(state, X, y, rng.permutation(len(y)))
        weights, _ = jax.block_until_ready(state)

        predict = jax.jit(lambda X: PREDICTIONS[network.loss](_forward(network, weights, X)))
        return lambda X: np.asarray(predict(X))


def _build(layer: Layer, shape: tuple[int, ...], random: Callable[..., np.ndarray]) -> tuple[Tree, tuple[int, ...]]:
    """Return the layer's first weights and the shape of one row's output, given that of its input."""
    match layer:
        case Dense(units):
            kernel = (random((*shape, units)) - 0.5) * math.sqrt(24 / shape[0])  # a variance of 2 / inputs
            return (kernel, np.zeros(units, kernel.dtype)), (units,)
        case ReLU():
            return (), shape


def _forward(network: Network, weights: Tree, x: Array) -> Array:
    import jax

    for layer, arrays in zip(network.layers, weights, strict=True):
        match layer:
            case Dense():
                kernel, bias = arrays
                x = x @ kernel + bias
            case ReLU():
                x = jax.nn.relu(x)
    return x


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

    @jax.grad
    def gradient(weights: Tree, X: Array, y: Array) -> Array:
        return row_losses(_forward(network, weights, X), y).mean()

    def run_epoch(state: Tree, X: Array, y: Array, order: Array) -> Tree:
        def step(state: Tree, rows: Array) -> tuple[Tree, None]:
            weights, moments = state
            updates, moments = adam.update(gradient(weights, X[rows], y[rows]), moments)
            return (optax.apply_updates(weights, updates), moments), None

        whole = len(order) - len(order) % network.batch_size
        state, _ = jax.lax.scan(step, state, order[:whole].reshape(-1, network.batch_size), unroll=UNROLL)
        return step(state, order[whole:])[0] if whole < len(order) else state

    return jax.jit(lambda weights: (weights, adam.init(weights))), jax.jit(run_epoch, donate_argnums=0)
