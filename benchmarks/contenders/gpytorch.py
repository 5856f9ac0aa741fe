"""GPyTorch, with exact solves and PyTorch's L-BFGS."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Self

import numpy as np

from .process_library import Process, ProcessLibrary

Tensor = Any

# The stopping rule, on the likelihood per row: about SciPy's for L-BFGS-B, which scikit-learn and GPy use.
STOPPING = {"max_iter": 1000, "tolerance_change": 2e-9}


class GPyTorchProcess(Process):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import torch

        torch.set_flush_denormal(True)
        self.model = _exact_model()(torch.from_numpy(X), torch.from_numpy(y), self.is_matern).double()
        self._assign(self.start)
        if self.optimises:
            torch.optim.LBFGS(self.model.parameters(), line_search_fn="strong_wolfe", **STOPPING).step(self._loss)
        self.model.eval()
        return self

    def update(self, X: np.ndarray, y: np.ndarray) -> Self:
        import torch

        with torch.no_grad(), _exact_solves():
            self.model = self.model.get_fantasy_model(torch.from_numpy(X), torch.from_numpy(y))
        return self

    def log_marginal_likelihood(self, theta: np.ndarray, eval_gradient: bool) -> tuple[float, Any]:
        self.model.train()
        self._assign(np.exp(theta))
        return -self._loss().item() * len(self.model.train_targets), [each.grad for each in self.model.parameters()]

    def hyperparameters(self) -> np.ndarray:
        kernel = self.model.kernel
        values = kernel.outputscale, kernel.base_kernel.lengthscale, self.model.likelihood.noise
        return np.concatenate([each.detach().ravel().numpy() for each in values])

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import torch

        with torch.no_grad(), _exact_solves():
            prediction = self.model.likelihood(self.model(torch.from_numpy(X)))
            return prediction.mean.numpy(), prediction.variance.numpy()

    def _assign(self, hyperparameters: np.ndarray) -> None:
        import torch

        values, kernel = torch.from_numpy(hyperparameters), self.model.kernel
        kernel.outputscale, self.model.likelihood.noise = values[0], values[-1]
        kernel.base_kernel.lengthscale = values[1:-1]

    def _loss(self) -> Tensor:
        """Return minus the likelihood per row, and leave its gradient with the parameters."""
        from gpytorch.mlls import ExactMarginalLogLikelihood

        model = self.model
        model.zero_grad()
        with _exact_solves():
            loss = -ExactMarginalLogLikelihood(model.likelihood, model)(model(*model.train_inputs), model.train_targets)
            loss.backward()
        return loss.detach()


class GPyTorch(ProcessLibrary):
    regressor = GPyTorchProcess


@contextmanager
def _exact_solves() -> Iterator[None]:
    """With exact solves, `fast_pred_var` approximates nothing: it keeps the inverse factor between predictions."""
    from gpytorch import settings

    with settings.fast_computations(False, False, False), settings.fast_pred_var(), settings.debug(False):
        yield


@cache
def _exact_model() -> type:
    import torch
    from gpytorch import constraints, distributions, kernels, likelihoods, models

    # In logarithms, L-BFGS needs about half the evaluations that it does under the default softplus.
    positive = partial(constraints.Positive, torch.exp, torch.log)

    class ZeroMeanModel(models.ExactGP):
        def __init__(self, X: Tensor, y: Tensor, is_matern: bool) -> None:
            super().__init__(X, y, likelihoods.GaussianLikelihood(noise_constraint=positive()))
            kind = kernels.MaternKernel if is_matern else kernels.RBFKernel
            shape = kind(ard_num_dims=X.shape[1], lengthscale_constraint=positive())
            self.kernel = kernels.ScaleKernel(shape, outputscale_constraint=positive())

        def forward(self, X: Tensor) -> Any:
            return distributions.MultivariateNormal(X.new_zeros(X.shape[:-1]), self.kernel(X))

    return ZeroMeanModel
