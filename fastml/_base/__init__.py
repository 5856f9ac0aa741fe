"""What every estimator is built on."""

from fastml._base._estimator import Estimator
from fastml._base._input import check_features, check_targets, encode_labels

__all__ = ["Estimator", "check_features", "check_targets", "encode_labels"]
