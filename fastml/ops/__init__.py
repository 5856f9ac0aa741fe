"""The core's hot routines as plain functions on arrays. Importing this needs NumPy alone."""

from fastml.ops._backprop import LossAndGradient, backprop_step, loss_and_gradient
from fastml.ops._cholesky import cho_inverse, cho_solve, cholesky, cholesky_append
from fastml.ops._images import (
    avg_pool2d,
    avg_pool2d_gradient,
    col2im,
    conv2d,
    conv2d_input_gradient,
    conv2d_weight_gradient,
    im2col,
    max_pool2d,
    max_pool2d_gradient,
)
from fastml.ops._matmul import matmul
from fastml.ops._smo import SMOResult, smo

__all__ = [
    "LossAndGradient",
    "SMOResult",
    "avg_pool2d",
    "avg_pool2d_gradient",
    "backprop_step",
    "cho_inverse",
    "cho_solve",
    "cholesky",
    "cholesky_append",
    "col2im",
    "conv2d",
    "conv2d_input_gradient",
    "conv2d_weight_gradient",
    "im2col",
    "loss_and_gradient",
    "matmul",
    "max_pool2d",
    "max_pool2d_gradient",
    "smo",
]
