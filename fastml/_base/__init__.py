"""What every estimator is built on."""

from fastml._base._arrangement import LEARNER, Arrangement, seeded_clone
from fastml._base._callbacks import Watchers
from fastml._base._described import Answers, Described
from fastml._base._docs import sharing_docs
from fastml._base._estimator import Estimator, as_configured_csr, make_read_only, warn_caller, warn_of_shortfall
from fastml._base._input import (
    check_features,
    check_length,
    check_table,
    check_targets,
    dense_features,
    draw_seed,
    encode_labels,
    find_labels,
    labels_among,
)
from fastml._base._kernel_bases import KERNEL_DOCS, KernelBases
from fastml._base._linear import (
    GivesChances,
    LinearClassifier,
    LinearModel,
    LinearRegressor,
    Sparsifies,
    TakesSparse,
    float_type,
)
from fastml._base._scores import Classifier, Regressor

__all__ = [
    "KERNEL_DOCS",
    "LEARNER",
    "Answers",
    "Arrangement",
    "Classifier",
    "Described",
    "Estimator",
    "GivesChances",
    "KernelBases",
    "LinearClassifier",
    "LinearModel",
    "LinearRegressor",
    "Regressor",
    "Sparsifies",
    "TakesSparse",
    "Watchers",
    "as_configured_csr",
    "check_features",
    "check_length",
    "check_table",
    "check_targets",
    "dense_features",
    "draw_seed",
    "encode_labels",
    "find_labels",
    "float_type",
    "labels_among",
    "make_read_only",
    "seeded_clone",
    "sharing_docs",
    "warn_caller",
    "warn_of_shortfall",
]
