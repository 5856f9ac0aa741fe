"""Choosing and comparing models. scikit-learn's splitters and searches work as they are, and this adds to them."""

from fastml.model_selection._architecture import ArchitectureSearchCV
from fastml.model_selection._bayes import BayesSearchCV
from fastml.model_selection._bootstrap import (
    BiasVariance,
    BootstrapError,
    BootstrapSplit,
    bias_variance_decomposition,
    bootstrap_error,
)
from fastml.model_selection._significance import (
    Ranking,
    Significance,
    corrected_t_test,
    five_by_two_test,
    friedman_test,
    mcnemar_test,
    vc_bound,
)

__all__ = [
    "ArchitectureSearchCV",
    "BayesSearchCV",
    "BiasVariance",
    "BootstrapError",
    "BootstrapSplit",
    "Ranking",
    "Significance",
    "bias_variance_decomposition",
    "bootstrap_error",
    "corrected_t_test",
    "five_by_two_test",
    "friedman_test",
    "mcnemar_test",
    "vc_bound",
]
