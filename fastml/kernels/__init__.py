"""Covariance functions: scikit-learn's own kernel objects, and more. Combine them with `+`, `*` and `**`."""

from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    Exponentiation,
    ExpSineSquared,
    Hyperparameter,
    Kernel,
    Matern,
    PairwiseKernel,
    Product,
    RationalQuadratic,
    Sum,
    WhiteKernel,
)

from fastml.kernels._compile import compile_kernel
from fastml.kernels._gram import gram
from fastml.kernels._leaves import Laplacian, Periodic, Polynomial, Sigmoid
from fastml.kernels._wrappers import OnColumns, Weighted

__all__ = [
    "RBF",
    "ConstantKernel",
    "DotProduct",
    "ExpSineSquared",
    "Exponentiation",
    "Hyperparameter",
    "Kernel",
    "Laplacian",
    "Matern",
    "OnColumns",
    "PairwiseKernel",
    "Periodic",
    "Polynomial",
    "Product",
    "RationalQuadratic",
    "Sigmoid",
    "Sum",
    "Weighted",
    "WhiteKernel",
    "compile_kernel",
    "gram",
]

# They pickle under this package, so that their files can move.
for _kernel in (Laplacian, OnColumns, Periodic, Polynomial, Sigmoid, Weighted):
    _kernel.__module__ = __name__
