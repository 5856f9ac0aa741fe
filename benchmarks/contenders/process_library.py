"""What the Gaussian-process libraries share: they race regression alone, behind scikit-learn's interface."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.gaussian_process.kernels import Kernel, Matern

from ..workload import GP_REGRESSOR
from .contender import Contender, NotEnteredError


class Process:
    """A peer's model with a zero mean, for the kernel `constant * (RBF or Matern 5/2) + white`.

    Hyperparameters are passed as `exp(kernel.theta)`: the signal variance, each length scale, and the noise variance.
    """

    def __init__(self, kernel: Kernel, optimizer: str | None = "fmin_l_bfgs_b") -> None:
        self.kernel = kernel
        self.optimises = optimizer is not None
        self.is_matern = isinstance(kernel.k1.k2, Matern)
        # `kernel.theta` is slow enough to show in the time of a small fit.
        self.start = np.r_[kernel.k1.k1.constant_value, kernel.k1.k2.length_scale, kernel.k2.noise_level]

    @property
    def kernel_(self) -> Kernel:
        return self.kernel.clone_with_theta(np.log(self.hyperparameters()))

    def predict(self, X: np.ndarray, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        mean, variance = self.moments(X)
        return (mean, np.sqrt(variance)) if return_std else mean

    def log_marginal_likelihood(self, theta: np.ndarray, eval_gradient: bool) -> tuple[float, Any]:
        """Return the likelihood, worked out afresh, and its gradient in whatever form the library gives it."""
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        raise NotImplementedError

    def hyperparameters(self) -> np.ndarray:
        raise NotImplementedError

    def moments(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance, noise included."""
        raise NotImplementedError


class ProcessLibrary(Contender):
    starts_lazily = True
    regressor: ClassVar[type[Process]]

    def estimator_class(self, path: str) -> type:
        if path != GP_REGRESSOR:
            raise NotEnteredError(f"{self.name} only races Gaussian-process regression")
        return self.regressor
