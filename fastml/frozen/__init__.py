"""Immutable predictors for performance-sensitive code. Once made, they need NumPy alone."""

from fastml.frozen._c_function import CFunction, get_include
from fastml.frozen._freeze import freeze
from fastml.frozen._predictor import FrozenPredictor

__all__ = ["CFunction", "FrozenPredictor", "freeze", "get_include"]
