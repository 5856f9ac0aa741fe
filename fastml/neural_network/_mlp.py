"""MLPClassifier and MLPRegressor."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np

from fastml._core import native
from fastml._engine import (
    ACTIVATIONS,
    HIDDEN_ACTIVATIONS,
    Arrays,
    Examples,
    LayerSpec,
    Shape,
    dense_layers,
    features,
    interleave,
    precision_of,
)
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, Rule, one_of
from fastml._predictors import NetworkPredictor
from fastml._types import ClassWeight, Matrix, Seed
from fastml.neural_network._docs import with_shared_docs
from fastml.neural_network._escapes import ESCAPE_RULES, SEARCHES, Escapes, pretrain, search
from fastml.neural_network._lesson import Outcome
from fastml.neural_network._network import COPIES_OF_THE_WEIGHTS, NetworkEstimator
from fastml.neural_network._options import TRAINING_RULES
from fastml.neural_network._tasks import CLASSIFIER_RULES, REGRESSOR_RULES, NetworkClassifier, NetworkRegressor

_SIZES = Rule(
    "a sequence of such integers",
    lambda sizes: np.iterable(sizes) and hasattr(sizes, "__len__") and all(map(AT_LEAST_ONE.allows, sizes)),
)
_RULES = (
    TRAINING_RULES
    | ESCAPE_RULES
    | {
        "hidden_layer_sizes": AT_LEAST_ONE | _SIZES,
        "activation": one_of(*HIDDEN_ACTIVATIONS),
    }
)


class _Perceptron(NetworkEstimator, Escapes):
    hidden_layer_sizes: int | Sequence[int]
    activation: str

    def _widths(self) -> list[int]:
        return [self.n_features_in_, *map(int, np.ravel(self.hidden_layer_sizes)), self.n_outputs_]

    def _plan_layers(self, X: Matrix, resuming: bool) -> tuple[list[LayerSpec], Shape]:
        widths = self._widths()
        if resuming and (fitted := [len(biases) for biases in self._parameters()[1:-1:2]]) != widths[1:-1]:
            raise ValueError(
                f"hidden_layer_sizes is {widths[1:-1]}, but the network to resume has {fitted}. "
                "Fit it without warm_start to begin again."
            )
        self._store(n_layers_=len(widths), _fitted_activation=self.activation)
        return dense_layers(widths[1:], self.activation, self.out_activation_, self.dropout), features(widths[0])

    def _initial_parameters(self, random: np.random.RandomState, examples: Examples) -> Arrays:
        """Glorot's, drawn in scikit-learn's order, so that a seed starts both libraries at the same point."""
        shapes, dtype = list(pairwise(self._widths())), precision_of(examples.X.dtype)
        size = COPIES_OF_THE_WEIGHTS * dtype.itemsize * sum(map(math.prod, shapes))
        require_memory(size, "Training this network", "Use fewer features or smaller hidden_layer_sizes.")
        parameters = []
        for shape in shapes:
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / sum(shape))
            parameters += [random.uniform(-bound, bound, size).astype(dtype, copy=False) for size in (shape, shape[1])]
        return parameters

    def _prepare(
        self, job: native.Job, layers: list[LayerSpec], examples: Examples, start: Arrays, seed: int, resuming: bool
    ) -> Outcome:
        if self.pretraining and not resuming:
            start = pretrain(job.quietly(), self, layers, examples, start, seed)
        if self.solver not in SEARCHES:
            return Outcome(start, {})
        found, curve = search(job.quietly() if self.fine_tune else job, self, layers, examples, start, seed)
        losses = (self._loss_scale() * curve).tolist()
        alone = (
            {}
            if self.fine_tune
            else {"loss_curve_": list(losses), "loss_": losses[-1], "n_iter_": len(losses), "t_": 0}
        )
        return Outcome(found, {"search_curve_": losses} | alone)

    def _parameters(self) -> Arrays:
        return interleave(self.coefs_, self.intercepts_)

    def _take_layers(self, coefs: Arrays, channels_first: bool) -> int:
        self.hidden_layer_sizes = tuple(len(array) for array in coefs[1:])
        self._store(n_features_in_=len(coefs[0]), n_layers_=len(coefs) + 1, _fitted_activation=self.activation)
        return 0

    def _build_predictor(self) -> NetworkPredictor:
        parameters, activation = self._parameters(), vars(self).get("_fitted_activation", self.activation)
        if activation not in HIDDEN_ACTIVATIONS or self.out_activation_ not in ACTIVATIONS:
            raise ValueError(f"The model is damaged: its activations are {activation!r} and {self.out_activation_!r}.")
        self._check_outputs(len(parameters[-1]))
        layers = dense_layers([len(biases) for biases in parameters[1::2]], activation, self.out_activation_)
        return NetworkPredictor(layers, features(len(parameters[0])), parameters, self._sources())


@with_shared_docs
class MLPClassifier(NetworkClassifier, _Perceptron):
    """A multi-layer perceptron for two or more classes, or for several labels at once.

    It computes in float32 if X is float32, and otherwise in float64.

    Parameters
    ----------
    %(perceptron)s
    %(classes)s
    %(training)s
    %(escapes)s

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    %(perceptron_attributes)s
    %(attributes)s

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> MLPClassifier(8, solver="lbfgs", random_state=0).fit(X, y).predict([[1, 0], [1, 1]]).tolist()
    ['differ', 'same']
    """

    _rules: ClassVar[Mapping[str, Rule]] = _RULES | CLASSIFIER_RULES

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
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
        loss: str = "log_loss",
        class_weight: ClassWeight = None,
        dropout: float = 0.0,
        weight_decay: float = 0.01,
        penalize_biases: bool = False,
        max_grad_norm: float | None = None,
        cosine_period: int | None = None,
        n_init: int = 1,
        pretraining: str | None = None,
        pretraining_iter: int = 20,
        fine_tune: str | None = None,
        generations: int | None = None,
        population_size: int = 50,
        selection: str = "tournament",
        crossover_rate: float = 0.7,
        mutation_rate: float = 0.2,
        mutation_scale: float = 1.0,
        temperature: float = 0.01,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


@with_shared_docs
class MLPRegressor(NetworkRegressor, _Perceptron):
    """A multi-layer perceptron for one real target or several.

    It computes in float32 if X is float32, and otherwise in float64.

    Parameters
    ----------
    %(regression)s
    %(perceptron)s
    %(training)s
    %(escapes)s

    Attributes
    ----------
    %(perceptron_attributes)s
    %(attributes)s

    Examples
    --------
    >>> model = MLPRegressor(activation="identity", solver="lbfgs", random_state=0)
    >>> model.fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = _RULES | REGRESSOR_RULES

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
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
        max_grad_norm: float | None = None,
        cosine_period: int | None = None,
        n_init: int = 1,
        pretraining: str | None = None,
        pretraining_iter: int = 20,
        fine_tune: str | None = None,
        generations: int | None = None,
        population_size: int = 50,
        selection: str = "tournament",
        crossover_rate: float = 0.7,
        mutation_rate: float = 0.2,
        mutation_scale: float = 1.0,
        temperature: float = 0.01,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
