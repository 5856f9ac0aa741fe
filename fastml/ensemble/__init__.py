"""Forests, boosting, and what scikit-learn's bagging, voting and stacking lack."""

from fastml.ensemble._adaboost import AdaBoostClassifier, AdaBoostRegressor
from fastml.ensemble._diversity import Decomposition, Diversity, diversity, error_ambiguity
from fastml.ensemble._forest import merge_forests
from fastml.ensemble._forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fastml.ensemble._negative import NegativeCorrelationRegressor
from fastml.ensemble._out_of_bag import OutOfBagClassifier, OutOfBagRegressor
from fastml.ensemble._perturbed import FlippedLabels, RandomParameters, SmearedOutputs
from fastml.ensemble._stacking import MultiResponseLinearClassifier, WeightedAverageRegressor
from fastml.ensemble._voting import MajorityVoteClassifier

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "Decomposition",
    "Diversity",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "FlippedLabels",
    "MajorityVoteClassifier",
    "MultiResponseLinearClassifier",
    "NegativeCorrelationRegressor",
    "OutOfBagClassifier",
    "OutOfBagRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomParameters",
    "SmearedOutputs",
    "WeightedAverageRegressor",
    "diversity",
    "error_ambiguity",
    "merge_forests",
]
