"""Gaussian processes, on the core's own Cholesky solves."""

from fastml.gaussian_process import kernels
from fastml.gaussian_process._binary import BinaryGaussianProcessClassifier
from fastml.gaussian_process._classifier import GaussianProcessClassifier
from fastml.gaussian_process._exact import GaussianProcessRegressor
from fastml.gaussian_process._sparse import SparseGaussianProcessRegressor

__all__ = [
    "BinaryGaussianProcessClassifier",
    "GaussianProcessClassifier",
    "GaussianProcessRegressor",
    "SparseGaussianProcessRegressor",
    "kernels",
]
