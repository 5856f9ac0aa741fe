"""Covariance functions: scikit-learn's own kernel objects, and more. Combine them with `+`, `*` and `**`."""

from sklearn.gaussian_process.kernels import (
    RBF,
    CompoundKernel,
    ConstantKernel,
    DotProduct,
    Exponentiation,
    ExpSineSquared,
    GenericKernelMixin,
    Hyperparameter,
    Kernel,
    KernelOperator,
    Matern,
    NormalizedKernelMixin,
    PairwiseKernel,
    Product,
    RationalQuadratic,
    StationaryKernelMixin,
    Sum,
    WhiteKernel,
)

from fastml.kernels._compile import compile_kernel
from fastml.kernels._differentiable import DifferentiableCovariance, compile_differentiable
from fastml.kernels._gram import gram
from fastml.kernels._leaves import Laplacian, Periodic, Polynomial, Sigmoid
from fastml.kernels._wrappers import OnColumns, Weighted

__all__ = [
    "RBF",
    "CompoundKernel",
    "ConstantKernel",
    "DifferentiableCovariance",
    "DotProduct",
    "ExpSineSquared",
    "Exponentiation",
    "GenericKernelMixin",
    "Hyperparameter",
    "Kernel",
    "KernelOperator",
    "Laplacian",
    "Matern",
    "NormalizedKernelMixin",
    "OnColumns",
    "PairwiseKernel",
    "Periodic",
    "Polynomial",
    "Product",
    "RationalQuadratic",
    "Sigmoid",
    "StationaryKernelMixin",
    "Sum",
    "Weighted",
    "WhiteKernel",
    "compile_differentiable",
    "compile_kernel",
    "gram",
]

# They pickle under this package, so that their files can move.
for _kernel in (Laplacian, OnColumns, Periodic, Polynomial, Sigmoid, Weighted):
    _kernel.__module__ = __name__
