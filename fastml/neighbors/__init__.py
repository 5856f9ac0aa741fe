"""Exact nearest neighbours, and the densities and outliers that come from them."""

from fastml.neighbors._density import KernelDensity
from fastml.neighbors._nearest import NearestNeighbors
from fastml.neighbors._outliers import LocalOutlierFactor
from fastml.neighbors._voting import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity", "LocalOutlierFactor", "NearestNeighbors"]
