"""Neural networks on one engine, trained by back-propagation."""

from fastml.neural_network._mlp import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
