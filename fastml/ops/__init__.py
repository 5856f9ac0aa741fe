"""The core's hot routines as plain functions on arrays. Importing this needs NumPy alone."""

from fastml.ops._backprop import LossAndGradient, backprop_step, loss_and_gradient
from fastml.ops._matmul import matmul
from fastml.ops._smo import SMOResult, smo

__all__ = ["LossAndGradient", "SMOResult", "backprop_step", "loss_and_gradient", "matmul", "smo"]
