"""Fisher's discriminants, as classifiers and as projections."""

from fastml.discriminant_analysis._kernel import KernelDiscriminantAnalysis
from fastml.discriminant_analysis._linear import LinearDiscriminantAnalysis

__all__ = ["KernelDiscriminantAnalysis", "LinearDiscriminantAnalysis"]
