"""Neural networks: those that one engine trains by back-propagation, and those that learn in other ways."""

from fastml.neural_network._cascade import CascadeCorrelationClassifier, CascadeCorrelationRegressor
from fastml.neural_network._cnn import CNNClassifier, CNNRegressor
from fastml.neural_network._hopfield import HopfieldNetwork
from fastml.neural_network._layers import (
    LSTM,
    AvgPool1D,
    AvgPool2D,
    BatchNorm,
    Conv1D,
    Conv2D,
    Dense,
    Dropout,
    Elman,
    GlobalAvgPool,
    MaxPool1D,
    MaxPool2D,
    Subsample2D,
)
from fastml.neural_network._map import SelfOrganizingMap
from fastml.neural_network._mlp import MLPClassifier, MLPRegressor
from fastml.neural_network._radial import RBFNetworkClassifier, RBFNetworkRegressor
from fastml.neural_network._resonance import ART, ART1, FuzzyART
from fastml.neural_network._rnn import RNNClassifier, RNNRegressor

__all__ = [
    "ART",
    "ART1",
    "LSTM",
    "AvgPool1D",
    "AvgPool2D",
    "BatchNorm",
    "CNNClassifier",
    "CNNRegressor",
    "CascadeCorrelationClassifier",
    "CascadeCorrelationRegressor",
    "Conv1D",
    "Conv2D",
    "Dense",
    "Dropout",
    "Elman",
    "FuzzyART",
    "GlobalAvgPool",
    "HopfieldNetwork",
    "MLPClassifier",
    "MLPRegressor",
    "MaxPool1D",
    "MaxPool2D",
    "RBFNetworkClassifier",
    "RBFNetworkRegressor",
    "RNNClassifier",
    "RNNRegressor",
    "SelfOrganizingMap",
    "Subsample2D",
]
