"""What the networks share whose outputs are linear in hidden units of the standardised features."""

from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin

from fastml._base import (
    Classifier,
    Estimator,
    Regressor,
    TakesSparse,
    check_features,
    check_targets,
    dense_features,
    encode_labels,
)
from fastml._core import native
from fastml._moments import standard_units
from fastml._samples import check_finite, densified, runs_of
from fastml._types import Data, Floats, Seed
from fastml._weights import check_sample_weight

Predictor = TypeVar("Predictor")

_BLOCK_VALUES = 1 << 19
_FARTHEST = 1e150  # of a standardised value, so that its square is finite


class Rows(NamedTuple):
    """Those that have some weight. Targets are standardised, or are 1 for a row's class and -1 for the others."""

    X: Floats
    targets: Floats
    weights: Floats


class Shallow(TakesSparse, Estimator[Predictor]):
    _model_attributes = frozenset({"coef_", "intercept_", "mean_", "scale_", "classes_"})

    standardize: bool
    random_state: Seed
    coef_: Floats
    intercept_: Floats
    mean_: Floats
    scale_: Floats

    def _read_y(self, job: native.Job, y: Data, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The targets of the rows that count, and their origins and scales."""
        raise NotImplementedError

    def _learn(self, job: native.Job, rows: Rows) -> tuple[Floats, Floats]:
        """Stores the hidden units, and returns the outputs' weights and intercepts."""
        raise NotImplementedError

    def _outputs_of(self, X: Floats) -> Floats:
        raise NotImplementedError

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the network. A row of weight 0 does not count."""
        return self._run_fit(X, y, sample_weight)

    def _fit(self, job: native.Job, *data: Any) -> None:
        check_finite(X := dense_features(self, data[0], reset=True))
        weights, step = check_sample_weight(data[2], len(X)), job.quietly()
        targets, origins, scales = self._read_y(step, data[1], weights)
        if not weights.all():
            X, weights = X[weights > 0], weights[weights > 0]
        means, deviations = standard_units(step, X, weights)
        self._store(mean_=means, scale_=deviations if self.standardize else np.full(len(means), deviations.max()))
        coefficients, intercepts = self._learn(
            job, Rows(np.ascontiguousarray((X - means) / self.scale_), targets, weights)
        )
        self._store(coef_=coefficients * scales[:, None], intercept_=intercepts * scales + origins)

    def _outputs(self, X: Data) -> Floats:
        _ = self._predictor
        X, parts = check_features(self, X), []
        for run in runs_of(X.shape[0], _BLOCK_VALUES / (X.shape[1] + self.coef_.shape[1])):
            block = (densified(X[run]) - self.mean_) / self.scale_
            if np.count_nonzero(abs(block) < _FARTHEST) < block.size:
                check_finite(X)
                raise ValueError("X has values too large for the scale of the rows that this network was fitted on.")
            parts.append(self._outputs_of(block))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class ShallowClassifier(Classifier, Shallow[Predictor]):
    classes_: NDArray[Any]

    def _read_y(self, job: native.Job, y: Data, weights: Floats) -> tuple[Floats, Floats, Floats]:
        self.classes_, codes = encode_labels(self, y, len(weights), weights.nonzero()[0])
        units = np.arange(len(self.classes_) == 2, len(self.classes_))
        return np.where(codes[:, None] == units, 1.0, -1.0), np.zeros(len(units)), np.ones(len(units))

    def decision_function(self, X: Data) -> Floats:
        """Of two classes, one value that is positive for the second. Of more, one for each."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict(self, X: Data) -> NDArray[Any]:
        """The class with the greatest output."""
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


class ShallowRegressor(MultiOutputMixin, Regressor, Shallow[Predictor]):
    _has_axis: bool

    def _read_y(self, job: native.Job, y: Data, weights: Floats) -> tuple[Floats, Floats, Floats]:
        targets = check_targets(self, y, len(weights), columns=True)
        self._has_axis, targets = targets.ndim == 2, targets.reshape(len(targets), -1)
        origins, scales = standard_units(job, targets, weights)
        return (targets[weights > 0] - origins) / scales, origins, scales

    def predict(self, X: Data) -> Floats:
        """A value for each row, or for each row and target."""
        outputs = self._outputs(X)
        return outputs if self._has_axis else outputs[:, 0]
