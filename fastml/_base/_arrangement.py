"""Estimators that arrange other estimators, and hand X to them as it came."""

from typing import Any

from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags

from fastml._base._estimator import Estimator
from fastml._parameters import Rule

LEARNER = Rule("an estimator", lambda given: hasattr(given, "fit") and hasattr(given, "predict"))


def seeded_clone(estimator: Any, seed: int | None) -> Any:
    """An unfitted copy, in which `seed` is every `random_state`, unless it is None."""
    copy = clone(estimator)
    names = [name for name in copy.get_params() if name.rpartition("__")[2] == "random_state" and seed is not None]
    return copy.set_params(**dict.fromkeys(names, seed))


class Arrangement(MetaEstimatorMixin, Estimator[None]):
    """Its members check X, so it takes what `estimator` takes."""

    estimator: Any
    n_jobs = max_time = None
    verbose = False

    def _build_predictor(self) -> None:
        """The members have their own."""

    def _describe_by(self, member: Any) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            vars(self).pop(name, None)
            if hasattr(member, name):
                vars(self)[name] = getattr(member, name)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
