"""Principal components, and factor analysis."""

from fastml.decomposition._confirmatory import ConfirmatoryFactorAnalysis
from fastml.decomposition._factors import FactorAnalysis
from fastml.decomposition._kernel_pca import KernelPCA
from fastml.decomposition._pca import PCA, TruncatedSVD

__all__ = ["PCA", "ConfirmatoryFactorAnalysis", "FactorAnalysis", "KernelPCA", "TruncatedSVD"]
