"""Exact nearest neighbours."""

from fastml.neighbors._nearest import NearestNeighbors
from fastml.neighbors._voting import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
