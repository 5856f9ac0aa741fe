"""PyTorch, with fused Adam, flushed denormals and channels-last images."""

import math
from functools import cache
from typing import Any

import numpy as np

from ..datasets import Matrix
from ..layers import LSTM, BatchNorm, Conv2D, Dense, Elman, Layer, MaxPool2D, ReLU, Shape, output_shape, pooling_first
from ..network import PREDICTIONS, Network
from .contender import Predictor
from .framework import Framework

Tensor = Module = Any


class PyTorch(Framework):
    recurs = True

    def train(self, network: Network, X: Matrix, y: np.ndarray) -> Predictor:
        import torch

        model = trained_model(network, X, y)

        def predict(X: Matrix) -> np.ndarray:
            with torch.inference_mode():
                return PREDICTIONS[network.loss](model(_channels_second(_tensor(X))).numpy())

        return predict


def trained_model(network: Network, X: Matrix, y: np.ndarray) -> Module:
    import torch
    from torch.nn import functional

    # Threads inherit this when they start, so it comes before any work.
    torch.set_flush_denormal(True)
    torch.set_default_dtype(getattr(torch, X.dtype.name))
    torch.manual_seed(network.seed)

    model, shape = torch.nn.Sequential(), X.shape[1:]
    for layer in pooling_first(network.layers):
        model.append(_build(layer, shape))
        shape = output_shape(layer, shape)
    model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(model.parameters(), network.learning_rate, fused=True)
    loss = {
        "squared": functional.mse_loss,
        "logistic": functional.binary_cross_entropy_with_logits,
        "softmax": functional.cross_entropy,
    }[network.loss]

    inputs = _tensor(X)
    targets = torch.from_numpy(y if network.loss == "softmax" else y.astype(X.dtype)[:, None])
    for _ in range(network.epochs):
        for rows in torch.randperm(len(y)).split(network.batch_size):
            # A CSR tensor can't be indexed by rows.
            batch = inputs.index_select(0, rows) if isinstance(X, np.ndarray) else _tensor(X[rows.numpy()])
            optimiser.zero_grad()
            loss(model(_channels_second(batch)), targets.index_select(0, rows)).backward()
            optimiser.step()
    return model.eval()


def _build(layer: Layer, shape: Shape) -> Module:
    """Return the layer's module, given the shape of its input."""
    from torch import nn

    match layer:
        case Dense(units):
            linear = _initialised(nn.Linear, math.prod(shape), units)
            return nn.Sequential(_flattening()(), linear) if len(shape) > 1 else linear
        case Conv2D(filters, size, stride, padding):
            return _initialised(nn.Conv2d, shape[-1], filters, size, stride, padding)
        case MaxPool2D(size):
            return nn.MaxPool2d(size)
        case BatchNorm(momentum, epsilon):
            return nn.BatchNorm2d(shape[-1], epsilon, momentum)
        case Elman(units) | LSTM(units):
            kind = nn.LSTM if isinstance(layer, LSTM) else nn.RNN
            return nn.Sequential(kind(shape[-1], units, batch_first=True), _last_step()())
        case ReLU():
            return nn.ReLU(inplace=True)


def _initialised(kind: type, *sizes: int) -> Module:
    from torch import nn

    module = nn.utils.skip_init(kind, *sizes)
    nn.init.kaiming_uniform_(module.weight, nonlinearity="relu")
    nn.init.zeros_(module.bias)
    return module


@cache
def _flattening() -> type:
    from torch import nn

    class FlattenChannelsLast(nn.Module):
        """A view, where `nn.Flatten` would copy."""

        def forward(self, images: Tensor) -> Tensor:
            return images.permute(0, 2, 3, 1).flatten(1)

    return FlattenChannelsLast


@cache
def _last_step() -> type:
    from torch import nn

    class LastStep(nn.Module):
        def forward(self, results: tuple[Tensor, Any]) -> Tensor:
            state = results[1]
            return (state[0] if isinstance(state, tuple) else state)[-1]

    return LastStep


def _channels_second(batch: Tensor) -> Tensor:
    """Return images with PyTorch's order of axes, and their channels still last in memory."""
    return batch.permute(0, 3, 1, 2) if batch.ndim == 4 else batch


def _tensor(X: Matrix) -> Tensor:
    import torch

    if isinstance(X, np.ndarray):
        return torch.from_numpy(X)
    return torch.sparse_csr_tensor(X.indptr, X.indices, X.data, X.shape, check_invariants=False)
