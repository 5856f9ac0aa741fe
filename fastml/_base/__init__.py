"""What every estimator is built on."""

from fastml._base._estimator import Estimator, as_configured_csr, make_read_only, warn_of_shortfall
from fastml._base._input import check_features, check_targets, encode_labels

__all__ = [
    "Estimator",
    "as_configured_csr",
    "check_features",
    "check_targets",
    "encode_labels",
    "make_read_only",
    "warn_of_shortfall",
]
