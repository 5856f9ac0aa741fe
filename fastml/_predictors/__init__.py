"""Fitted models in the core. Estimators and frozen predictors share them, so they import NumPy alone."""

from fastml._predictors._forest import ForestOutput, ForestPredictor, Packed, TreeShape
from fastml._predictors._kernel_machine import Expansion, KernelPredictor, Prediction, Voting
from fastml._predictors._network import NetworkPredictor

__all__ = [
    "Expansion",
    "ForestOutput",
    "ForestPredictor",
    "KernelPredictor",
    "NetworkPredictor",
    "Packed",
    "Prediction",
    "TreeShape",
    "Voting",
]
