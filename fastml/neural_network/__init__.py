"""Neural networks on one engine, trained by back-propagation."""

from fastml.neural_network._cnn import CNNClassifier, CNNRegressor
from fastml.neural_network._layers import (
    AvgPool1D,
    AvgPool2D,
    BatchNorm,
    Conv1D,
    Conv2D,
    Dense,
    Dropout,
    GlobalAvgPool,
    MaxPool1D,
    MaxPool2D,
    Subsample2D,
)
from fastml.neural_network._mlp import MLPClassifier, MLPRegressor

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "BatchNorm",
    "CNNClassifier",
    "CNNRegressor",
    "Conv1D",
    "Conv2D",
    "Dense",
    "Dropout",
    "GlobalAvgPool",
    "MLPClassifier",
    "MLPRegressor",
    "MaxPool1D",
    "MaxPool2D",
    "Subsample2D",
]
