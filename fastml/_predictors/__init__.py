"""Fitted models in the core. Estimators and frozen predictors share them, so they import NumPy alone."""

from fastml._predictors._forest import ForestOutput, ForestPredictor, Packed, TreeShape
from fastml._predictors._kernel_machine import Expansion, KernelPredictor, Prediction, Voting
from fastml._predictors._network import NetworkPredictor
from fastml._predictors._scores import LINKS, ScoreOutput, Terms

__all__ = [
    "LINKS",
    "Expansion",
    "ForestOutput",
    "ForestPredictor",
    "KernelPredictor",
    "NetworkPredictor",
    "Packed",
    "Prediction",
    "ScoreOutput",
    "Terms",
    "TreeShape",
    "Voting",
]
