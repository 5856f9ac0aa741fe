"""Classification and regression: what a network's targets are, and what its outputs mean."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastml._base import Classifier, Regressor, as_configured_csr, check_length, check_targets, find_labels
from fastml._engine import Arrays, Examples, Readout, Reals
from fastml._parameters import CLASS_WEIGHT, one_of
from fastml._types import ClassWeight, Data, Floats, Indices, Matrix
from fastml._weights import class_weights
from fastml.frozen._network import FrozenNetwork
from fastml.neural_network._network import Call, Given, NetworkEstimator

CLASSIFIER_RULES = {"loss": one_of("log_loss", "squared_error"), "class_weight": CLASS_WEIGHT}
REGRESSOR_RULES = {"loss": one_of("squared_error", "poisson")}


def _as_indicators(y: Data, n_samples: int) -> Matrix | None:
    """y, if it has a column for each of several labels."""
    if y is None or len(shape := np.shape(y if hasattr(y, "shape") else np.asarray(y))) != 2 or shape[1] == 1:
        return None
    indicators: Matrix = check_array(y, accept_sparse="csr", input_name="y")
    check_length(indicators, n_samples)
    values = indicators if isinstance(indicators, np.ndarray) else indicators.data
    if isinstance(indicators, np.ndarray) and (abs(indicators) == 1).all():
        return np.greater(indicators, 0)
    if (values != (values != 0)).any():
        raise ValueError(
            "Unknown label type: y has several columns, so each must hold only 0 and 1, for one label. For several "
            "targets of many classes, use MultiOutputClassifier."
        )
    return indicators


class NetworkClassifier(Classifier, NetworkEstimator):
    class_weight: ClassWeight
    classes_: NDArray[Any]
    _sparse_labels = False

    @cached_property
    def _multilabel(self) -> bool:
        """A fit sets it. For weights that were assigned, the output layer tells."""
        check_is_fitted(self)
        return self.out_activation_ == "logistic" and len(self.intercepts_[-1]) > 1 and self.loss == "log_loss"

    @available_if(NetworkEstimator._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None, classes: Data = None) -> Self:
        """Train for one epoch on these rows. The first call needs `classes`: all that any batch will have."""
        self._train(Call(Given(X, y, sample_weight), incremental=True, classes=classes))
        return self

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class of each row. For multilabel targets, a 0 or 1 for each label."""
        if not self._multilabel:
            winners: Indices = self._predict(X, Readout.WINNER)
            return self.classes_[winners]
        indicators = self._predict(X, Readout.EACH_OVER_HALF)
        return as_configured_csr(indicators) if self._sparse_labels else indicators

    def predict_proba(self, X: Data) -> Reals:
        """A column for each of `classes_`. The rows sum to 1, unless the targets are multilabel."""
        return self._predict(X, Readout.UNITS if self._multilabel else Readout.DISTRIBUTION)

    def predict_log_proba(self, X: Data) -> Reals:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(probabilities, out=probabilities)

    def _freeze(self) -> FrozenNetwork:
        frozen = super()._freeze()
        return replace(frozen, classes=self.classes_, task="many labels" if self._multilabel else "one class")

    def _knows_its_data(self) -> bool:
        return super()._knows_its_data() and hasattr(self, "classes_") and hasattr(self, "out_activation_")

    def _read_first_y(self, call: Call, n_samples: int, resuming: bool) -> Matrix:
        y, named = call.training.y, None if call.classes is None else np.unique(call.classes)
        if call.incremental and self.class_weight == "balanced":
            raise ValueError("partial_fit sees too few rows for class_weight='balanced'. Give a dict of weights.")
        if resuming:
            if named is not None and not self._multilabel and not np.array_equal(named, self.classes_):
                raise ValueError(f"classes={named} is not the same as on the last call, which had {self.classes_}.")
            if not (call.incremental or self._multilabel or np.ndim(y) > 1):
                self._check_same_classes(find_labels(self, y, n_samples)[0])
            return self._read_y(y, n_samples)
        if call.incremental and named is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        indicators = _as_indicators(y, n_samples)
        self._multilabel, self._sparse_labels = indicators is not None, sp.issparse(indicators)
        if indicators is not None:
            self.n_outputs_, self.classes_ = indicators.shape[1], np.arange(indicators.shape[1])
            return indicators
        found, codes = find_labels(self, y, n_samples)
        self.classes_ = found if named is None else named
        self.n_outputs_ = 1 if len(self.classes_) == 2 else len(self.classes_)
        return codes if named is None else self._numbers_of(found)[codes]

    def _read_y(self, y: Data, n_samples: int) -> Matrix:
        indicators = _as_indicators(y, n_samples)
        columns = [1 if indicators is None else indicators.shape[1], self.n_outputs_ if self._multilabel else 1]
        if columns[0] != columns[1]:
            raise ValueError("y has {} columns, but this network was first given {}.".format(*columns))
        if indicators is not None:
            return indicators
        found, codes = find_labels(self, y, n_samples)
        return self._numbers_of(found)[codes]

    def _check_same_classes(self, found: NDArray[Any]) -> None:
        if set(found.tolist()) != set(self.classes_.tolist()):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {found}."
            )

    def _numbers_of(self, found: NDArray[Any]) -> Indices:
        numbers = {label: number for number, label in enumerate(self.classes_.tolist())}
        if not numbers.keys() >= set(found.tolist()):
            raise ValueError(f"`y` has classes not in `self.classes_`, which has {self.classes_}. `y` has {found}.")
        return np.array([numbers[label] for label in found.tolist()], dtype=np.int64)

    def _weigh(self, sets: list[Examples]) -> list[Floats | None]:
        if self.class_weight is None:
            return super()._weigh(sets)
        if self._multilabel:
            raise ValueError("class_weight needs one label for each row. With multilabel targets, use sample_weight.")
        labels = [np.asarray(examples.y) for examples in sets]
        weights = [np.ones(examples.size) if examples.weights is None else examples.weights for examples in sets]
        factors = class_weights(self.class_weight, self.classes_, labels[0], weights[0])
        return [factors[codes] * each for codes, each in zip(labels, weights, strict=True)]

    def _take_outputs(self, coefs: Arrays, intercepts: Arrays, classes: Data) -> None:
        units, many = coefs[-1].shape[1], isinstance(classes, str) and classes == "multilabel"
        count = units if many else max(2, units)
        labels = np.arange(count) if many or classes is None else np.array(classes)
        if labels.shape != (count,) or len(np.unique(labels)) < count or intercepts[-1].shape != (units,):
            raise ValueError(
                f"An output layer of {units} units needs as many intercepts, and {count} different classes."
            )
        if units == 2 and not many:  # a softmax of two is the logistic function of their difference
            coefs[-1], intercepts[-1] = np.diff(coefs[-1]), np.diff(intercepts[-1])
        # scikit-learn's metrics take the columns of predict_proba to be in the labels' sorted order.
        order = labels.argsort()
        if count > 2 or many:
            coefs[-1], intercepts[-1] = coefs[-1].take(order, axis=1), intercepts[-1][order]
        elif order[0]:
            coefs[-1], intercepts[-1] = -coefs[-1], -intercepts[-1]
        self._store(classes_=labels[order], _multilabel=many)

    def _output_activation(self) -> str:
        one_of_many = not self._multilabel and len(self.classes_) != 2
        return "softmax" if one_of_many and (self.loss == "log_loss" or len(self.classes_) == 1) else "logistic"

    def _check_outputs(self, units: int) -> None:
        sides = 2 if units == 1 and self.out_activation_ == "logistic" else units
        if np.shape(self.classes_) != (sides,):
            raise ValueError(f"The model is damaged: it has {units} outputs for the classes {self.classes_}.")

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.classifier_tags
        tags.classifier_tags.multi_label = True
        return tags


class NetworkRegressor(MultiOutputMixin, Regressor, NetworkEstimator):
    @available_if(NetworkEstimator._is_stochastic)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train for one epoch on these rows."""
        self._train(Call(Given(X, y, sample_weight), incremental=True))
        return self

    def predict(self, X: Data) -> Reals:
        """A value for each row, or a column of them for each of several targets."""
        values = self._predict(X, Readout.UNITS)
        return values.ravel() if values.shape[1] == 1 else values

    def _targets(self, y: Data, n_samples: int) -> Floats:
        targets = check_targets(self, y, n_samples).reshape(n_samples, -1)
        if self.loss == "poisson" and (targets < 0).any():
            raise ValueError("y has negative values, but loss='poisson' is for counts and rates.")
        return targets

    def _read_first_y(self, call: Call, n_samples: int, resuming: bool) -> Matrix:
        if resuming:
            return self._read_y(call.training.y, n_samples)
        targets = self._targets(call.training.y, n_samples)
        self.n_outputs_ = targets.shape[1]
        return targets

    def _read_y(self, y: Data, n_samples: int) -> Matrix:
        targets = self._targets(y, n_samples)
        if targets.shape[1] != self.n_outputs_:
            raise ValueError(f"y has {targets.shape[1]} columns, but this network was first given {self.n_outputs_}.")
        return targets

    def _take_outputs(self, coefs: Arrays, intercepts: Arrays, classes: Data) -> None:
        if classes is not None:
            raise ValueError("A regressor has no classes.")

    def _output_activation(self) -> str:
        return "exp" if self.loss == "poisson" else "identity"

    def _loss_scale(self) -> float:
        """scikit-learn descends on the sum of the targets' squared errors, and reports their mean."""
        return 1 / self.n_outputs_ if self.loss == "squared_error" else 1
