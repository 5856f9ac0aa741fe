"""The core's hot routines as plain functions on arrays. Importing this needs NumPy alone."""

from fastml.ops._matmul import matmul
from fastml.ops._smo import SMOResult, smo

__all__ = ["SMOResult", "matmul", "smo"]
