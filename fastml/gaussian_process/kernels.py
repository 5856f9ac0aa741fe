"""The names of `fastml.kernels`, where scikit-learn has its own."""

from fastml.kernels import *  # noqa: F403
from fastml.kernels import __all__ as __all__
