"""Learning from a few labelled rows among many that have no label."""

from fastml.semi_supervised._manifold import LaplacianRidge, LaplacianSVC
from fastml.semi_supervised._propagation import LabelPropagation, LabelSpreading

__all__ = ["LabelPropagation", "LabelSpreading", "LaplacianRidge", "LaplacianSVC"]
