"""PyTorch, with fused Adam and flushed denormals."""

from typing import Any

import numpy as np

from ..datasets import Matrix
from ..network import PREDICTIONS, Dense, Layer, Network, ReLU
from .contender import Predictor
from .framework import Framework

Tensor = Module = Any


class PyTorch(Framework):
    def train(self, network: Network, X: Matrix, y: np.ndarray) -> Predictor:
        import torch
        from torch.nn import functional

        # Threads inherit this when they start, so it comes before any work.
        torch.set_flush_denormal(True)
        torch.set_default_dtype(getattr(torch, X.dtype.name))
        torch.manual_seed(network.seed)

        model, shape = torch.nn.Sequential(), X.shape[1:]
        for layer in network.layers:
            module, shape = _build(layer, shape)
            model.append(module)
        optimiser = torch.optim.Adam(model.parameters(), network.learning_rate, fused=True)
        loss = {
            "squared": functional.mse_loss,
            "logistic": functional.binary_cross_entropy_with_logits,
            "softmax": functional.cross_entropy,
        }[network.loss]

        is_dense = isinstance(X, np.ndarray)
        as_tensor = torch.from_numpy if is_dense else _sparse_tensor
        inputs = as_tensor(X)
        targets = torch.from_numpy(y if network.loss == "softmax" else y.astype(X.dtype)[:, None])
        for _ in range(network.epochs):
            for rows in torch.randperm(len(y)).split(network.batch_size):
                # A CSR tensor can't be indexed by rows.
                batch = inputs.index_select(0, rows) if is_dense else as_tensor(X[rows.numpy()])
                optimiser.zero_grad()
                loss(model(batch), targets.index_select(0, rows)).backward()
                optimiser.step()
        model.eval()

        def predict(X: Matrix) -> np.ndarray:
            with torch.inference_mode():
                return PREDICTIONS[network.loss](model(as_tensor(X)).numpy())

        return predict


def _build(layer: Layer, shape: tuple[int, ...]) -> tuple[Module, tuple[int, ...]]:
    """Return the layer's module and the shape of one row's output, given that of its input."""
    from torch import nn

    match layer:
        case Dense(units):
            linear = nn.utils.skip_init(nn.Linear, *shape, units)
            nn.init.kaiming_uniform_(linear.weight, nonlinearity="relu")
            nn.init.zeros_(linear.bias)
            return linear, (units,)
        case ReLU():
            return nn.ReLU(inplace=True), shape


def _sparse_tensor(X: Matrix) -> Tensor:
    import torch

    return torch.sparse_csr_tensor(X.indptr, X.indices, X.data, X.shape, check_invariants=False)
