"""Kernels of every kind, and checks that the Gaussian process tests share."""

import numpy as np
from numpy.testing import assert_allclose

from fastml.kernels import (
    RBF,
    DotProduct,
    ExpSineSquared,
    GenericKernelMixin,
    Hyperparameter,
    Kernel,
    Laplacian,
    Matern,
    OnColumns,
    PairwiseKernel,
    Periodic,
    Polynomial,
    RationalQuadratic,
    Sigmoid,
    Weighted,
    WhiteKernel,
)
from fastml.kernels import ConstantKernel as Constant

LENGTHS = [0.8, 1.7, 2.5]


class OwnRBF(RBF):
    """The core does not know it, so it runs in Python."""


class SharedLetters(GenericKernelMixin, Kernel):
    def __init__(self, scale=1.0):
        self.scale = scale

    hyperparameter_scale = Hyperparameter("scale", "numeric", (1e-3, 1e3))

    def __call__(self, X, Y=None, eval_gradient=False):
        K = self.scale * np.array([[len(set(x) & set(y)) for y in (X if Y is None else Y)] for x in X], dtype=float)
        return (K, K[:, :, None].copy()) if eval_gradient else K

    def diag(self, X):
        return self.scale * np.array([len(set(x)) for x in X])

    def is_stationary(self):
        return False


def bump(X):
    return 1 + 0.3 * np.sin(X[:, 0])


# For three features.
KERNELS = {
    "rbf": 2.0 * RBF(1.3),
    "lengths": 2.0 * RBF(LENGTHS) + WhiteKernel(0.1),
    **{f"matern {nu}": Matern(LENGTHS, nu=nu) + 0.5 * Matern(2.0, nu=nu) for nu in (0.5, 1.5, 2.5, np.inf)},
    "rational": RationalQuadratic(1.2, 0.7) * 3.0,
    "sine": OnColumns(ExpSineSquared(0.9, 2.1), 1) * RBF(3.0),
    "dot": DotProduct(0.6) + RBF(),
    "powers": (0.5 * DotProduct(0.6)) ** 2 + (RBF(LENGTHS) * 2.0) ** 1.5 + (WhiteKernel(0.3) + Constant(0.2)) ** 2,
    "fixed": Constant(2.0, "fixed") * RBF(LENGTHS, "fixed") * Matern(LENGTHS) + RationalQuadratic(alpha_bounds="fixed"),
    "noisy product": (RBF() + WhiteKernel(0.2)) * (DotProduct() + WhiteKernel(0.1)),
    "constants": Constant(np.array([0.4])) + WhiteKernel(0.7),
    "ours": Laplacian(0.3) + Polynomial(3, 0.2) * Periodic(1.4, 5.0) + 0.01 * Sigmoid(0.01),
    "columns": OnColumns(OnColumns(RBF([1.0, 2.0]), [1, 1]) + Periodic(2.0, 3.0), [2, 0]),
    "weighted": Weighted(RBF(LENGTHS), bump) + WhiteKernel(0.1),
    "python": 2.0 * OwnRBF(LENGTHS) + WhiteKernel(0.1),
    "pairwise": PairwiseKernel(0.4, metric="rbf"),
    "bessel": Matern(1.3, nu=0.8),
}
# scikit-learn's own gradients of these are forward differences.
ROUGH = ("pairwise", "bessel")


def assert_close(found, expected, tolerance=1e-8):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max() + 1e-14)


def central_differences(function, point, step=1e-5):
    """The slopes along the point's last axis come second in the result, or first for a vector."""
    slopes = [(function(point + move) - function(point - move)) / (2 * step) for move in step * np.eye(point.shape[-1])]
    return np.stack(slopes, axis=point.ndim - 1)
