"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns it. It needs the `plot` extra."""

from fastml.plot._comparisons import bias_variance, critical_difference, kappa_error, search_map
from fastml.plot._networks import feature_maps, filters, loss_curve, u_matrix
from fastml.plot._predictions import forecast, process_band, svm_margins
from fastml.plot._statistics import correlogram, leverage, loadings, residuals
from fastml.plot._trees import tree

__all__ = [
    "bias_variance",
    "correlogram",
    "critical_difference",
    "feature_maps",
    "filters",
    "forecast",
    "kappa_error",
    "leverage",
    "loadings",
    "loss_curve",
    "process_band",
    "residuals",
    "search_map",
    "svm_margins",
    "tree",
    "u_matrix",
]
