"""Wrappers that make copies of any learner differ. Bag them, and each copy gets its own `random_state`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import ParameterSampler
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastml._base import LEARNER, Arrangement, check_targets, find_labels, seeded_clone
from fastml._columns import as_rows
from fastml._core import native
from fastml._parameters import NON_NEGATIVE, RANDOM_STATE, SHARE, Rule, instance
from fastml._samples import count_rows
from fastml._types import Data, Seed

_RULES = {"estimator": LEARNER, "random_state": RANDOM_STATE}


def _delegated(name: str) -> Any:
    def method(self: "_Perturbed", X: Data) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"The fitted copy's `{name}`."
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), name))(method)


class _Perturbed(Arrangement):
    _takes_several_outputs: ClassVar[bool] = False

    random_state: Seed
    estimator_: Any

    def fit(self, X: Data, y: Data) -> Self:
        """Fit a copy of `estimator`, which is then `estimator_`."""
        return self._run_fit(X, y)

    def _perturb(self, y: Data, rows: int, random: np.random.RandomState) -> Data:
        """Returns the targets to fit, and may change `estimator_`."""
        raise NotImplementedError

    def _fit(self, job: native.Job, *data: Any) -> None:
        (X, y), random = data, check_random_state(self.random_state)
        self.estimator_ = seeded_clone(self.estimator, None if self.random_state is None else random.randint(2**31))
        targets = self._perturb(y, count_rows(as_rows(X)), random)
        self._describe_by(self.estimator_.fit(X, targets))

    predict, predict_proba, decision_function = map(_delegated, ("predict", "predict_proba", "decision_function"))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> Any:
        """The fitted copy's."""
        check_is_fitted(self)
        return self.estimator_.score(X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            theirs = get_tags(self.estimator)
            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = (
                theirs.estimator_type,
                theirs.classifier_tags,
                theirs.regressor_tags,
            )
            tags.target_tags.multi_output = theirs.target_tags.multi_output and self._takes_several_outputs
        if tags.classifier_tags and not tags.target_tags.multi_output:
            tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags


class FlippedLabels(_Perturbed):
    """A classifier that learns from labels of which some are changed, each to another class at random.

    Parameters
    ----------
    estimator : classifier
    rate : float, default=0.1
        Each label's chance of changing. One row of each class never does, so no class is lost.
    random_state : int or RandomState, optional

    Examples
    --------
    >>> from fastml.tree import DecisionTreeClassifier
    >>> X, y = [[x] for x in range(100)], [0] * 50 + [1] * 50
    >>> 0.6 < FlippedLabels(DecisionTreeClassifier(), rate=0.2, random_state=0).fit(X, y).score(X, y) < 0.9
    True
    """

    _rules: ClassVar[Mapping[str, Rule]] = _RULES | {"rate": SHARE}

    rate: float

    def __init__(self, estimator: Any, rate: float = 0.1, *, random_state: Seed = None) -> None:
        self._keep_parameters(locals())

    def _perturb(self, y: Data, rows: int, random: np.random.RandomState) -> Data:
        classes, codes = find_labels(self, y, rows)
        steps = (random.random_sample(rows) < self.rate) * random.randint(1, max(2, len(classes)), rows)
        order = random.permutation(rows)
        steps[order[np.unique(codes[order], return_index=True)[1]]] = 0
        return classes[(codes + steps) % len(classes)]


class SmearedOutputs(_Perturbed):
    """A regressor that learns from targets with Gaussian noise added.

    To smear classes, give it a column of 0 and 1 for each, and take the greatest prediction.

    Parameters
    ----------
    estimator : regressor
    noise : float, default=0.5
        Its standard deviation, as a share of each target's.
    random_state : int or RandomState, optional
    """

    _rules: ClassVar[Mapping[str, Rule]] = _RULES | {"noise": NON_NEGATIVE}

    noise: float

    def __init__(self, estimator: Any, noise: float = 0.5, *, random_state: Seed = None) -> None:
        self._keep_parameters(locals())

    def _perturb(self, y: Data, rows: int, random: np.random.RandomState) -> Data:
        if is_classifier(self.estimator):
            raise ValueError("SmearedOutputs needs a regressor. For a classifier, use FlippedLabels.")
        targets = check_targets(self, y, rows)
        unit = abs(targets).max(axis=0).clip(np.finfo(float).tiny)  # in which no square overflows
        return targets + self.noise * unit * (targets / unit).std(axis=0) * random.standard_normal(targets.shape)


class RandomParameters(_Perturbed):
    """A learner whose parameters are drawn anew for each fit. They are then `parameters_`.

    Parameters
    ----------
    estimator
    distributions : dict
        From each parameter's name to a list of values, or to a distribution from `scipy.stats`.
    random_state : int or RandomState, optional

    Examples
    --------
    >>> from fastml.svm import SVC
    >>> RandomParameters(SVC(), {"C": [3, 30]}).fit([[0], [1]], [0, 1]).parameters_["C"] in (3, 30)
    True
    """

    _rules: ClassVar[Mapping[str, Rule]] = _RULES | {"distributions": instance("a dict", dict)}
    _takes_several_outputs = True

    distributions: dict[str, Any]

    def __init__(self, estimator: Any, distributions: dict[str, Any], *, random_state: Seed = None) -> None:
        self._keep_parameters(locals())

    def _perturb(self, y: Data, rows: int, random: np.random.RandomState) -> Data:
        (self.parameters_,) = ParameterSampler(self.distributions, 1, random_state=random)
        self.estimator_.set_params(**self.parameters_)
        return y
