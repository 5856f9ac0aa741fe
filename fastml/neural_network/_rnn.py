"""RNNClassifier and RNNRegressor."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score

from fastml._engine import Readout
from fastml._parameters import Rule
from fastml._types import ClassWeight, Data, Matrix, Seed
from fastml.neural_network._docs import with_shared_docs
from fastml.neural_network._layers import Layer
from fastml.neural_network._network import Call
from fastml.neural_network._recurrent import RULES, Recurrent
from fastml.neural_network._sequences import units_of
from fastml.neural_network._tasks import CLASSIFIER_RULES, REGRESSOR_RULES, NetworkClassifier, NetworkRegressor


@with_shared_docs
class RNNClassifier(NetworkClassifier, Recurrent):
    """A recurrent network that labels sequences, or each of their steps. It learns by back-propagation through time.

    %(sequences)s

    Parameters
    ----------
    %(recurrent)s
    %(classes)s
    %(training)s

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    %(recurrent_attributes)s
    %(attributes)s

    Examples
    --------
    >>> X, y = [[1, 2, 3], [3, 2], [0, 1], [4, 2, 1, 0]], ["rises", "falls", "rises", "falls"]
    >>> RNNClassifier(solver="lbfgs", random_state=0).fit(X, y).predict([[3, 2, 0], [0, 1, 2]]).tolist()
    ['falls', 'rises']
    """

    _rules: ClassVar[Mapping[str, Rule]] = RULES | CLASSIFIER_RULES

    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        per_step: bool | str = "auto",
        loss: str = "log_loss",
        class_weight: ClassWeight = None,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.003,
        power_t: float = 0.5,
        max_iter: int = 100,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.01,
        penalize_biases: bool = False,
        max_grad_norm: float | str | None = "auto",
        cosine_period: int | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Data) -> Any:
        """The most probable class of each sequence, or of each step."""
        return self._by_step(super().predict, X)

    def predict_proba(self, X: Data) -> Any:
        """Its last axis is `classes_`."""
        return self._by_step(super().predict_proba, X)

    def predict_log_proba(self, X: Data) -> Any:
        """The logarithm of `predict_proba`."""
        probabilities = super().predict_proba
        with np.errstate(divide="ignore"):
            return self._by_step(lambda sequences: np.log(probabilities(sequences)), X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The accuracy. A sequence's steps share its weight."""
        return self._score(accuracy_score, super().predict, X, y, sample_weight)


@with_shared_docs
class RNNRegressor(NetworkRegressor, Recurrent):
    """A recurrent network for real targets of sequences, or of each of their steps.

    %(sequences)s

    Parameters
    ----------
    %(recurrent)s
    %(regression)s
    %(training)s

    Attributes
    ----------
    %(recurrent_attributes)s
    target_units_ : ndarray or None
        The same for y. The losses are in those units.
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from fastml.neural_network import Elman
    >>> X = np.random.default_rng(0).uniform(-1, 1, (50, 6, 1))
    >>> model = RNNRegressor([Elman(4, "identity")], solver="lbfgs", random_state=0).fit(X, X[:, :, 0].cumsum(axis=1))
    >>> model.predict([[[1], [1], [0.5]]])[0].round(1)
    array([1. , 2. , 2.5])
    """

    _rules: ClassVar[Mapping[str, Rule]] = RULES | REGRESSOR_RULES

    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        per_step: bool | str = "auto",
        loss: str = "squared_error",
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.003,
        power_t: float = 0.5,
        max_iter: int = 100,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.01,
        penalize_biases: bool = False,
        max_grad_norm: float | str | None = "auto",
        cosine_period: int | None = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _read_first_y(self, call: Call, n_samples: int, resuming: bool) -> Matrix:
        targets: Any = super()._read_first_y(call, n_samples, resuming)
        if resuming:
            return targets  # type: ignore[no-any-return]
        self._store(target_units_=None if self.loss == "poisson" else units_of(targets))
        return self._read_y(call.training.y, n_samples)

    def _read_y(self, y: Data, n_samples: int) -> Matrix:
        targets, units = super()._read_y(y, n_samples), vars(self).get("target_units_")
        return targets if units is None else (targets - units[0]) / units[1]

    def _predict(self, X: Data, readout: Readout) -> NDArray[Any]:
        values, units = super()._predict(X, readout), vars(self).get("target_units_")
        return (
            values if units is None or readout != Readout.UNITS else (values * units[1] + units[0]).astype(values.dtype)
        )

    def predict(self, X: Data) -> Any:
        """A value for each sequence, or for each step. Several targets are a last axis."""
        return self._by_step(super().predict, X)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R^2. A sequence's steps share its weight."""
        return self._score(r2_score, super().predict, X, y, sample_weight)
