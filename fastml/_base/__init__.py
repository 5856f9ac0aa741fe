"""What every estimator is built on."""

from fastml._base._arrangement import LEARNER, Arrangement, seeded_clone
from fastml._base._callbacks import Watchers
from fastml._base._docs import sharing_docs
from fastml._base._estimator import Estimator, as_configured_csr, make_read_only, warn_caller, warn_of_shortfall
from fastml._base._input import check_features, check_length, check_targets, encode_labels, find_labels

__all__ = [
    "LEARNER",
    "Arrangement",
    "Estimator",
    "Watchers",
    "as_configured_csr",
    "check_features",
    "check_length",
    "check_targets",
    "encode_labels",
    "find_labels",
    "make_read_only",
    "seeded_clone",
    "sharing_docs",
    "warn_caller",
    "warn_of_shortfall",
]
