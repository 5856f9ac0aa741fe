"""The architecture of the recurrent estimators: sequences in, and a list of layers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastml._base import check_features
from fastml._blas import serial_blas
from fastml._core import native
from fastml._engine import (
    ACTIVATIONS,
    Arrays,
    Examples,
    LayerKind,
    LayerSpec,
    Readout,
    Shape,
    Vector,
    dense_spec,
    precision_of,
)
from fastml._memory import require_memory
from fastml._parameters import BOOLEAN, NONE, POSITIVE, Rule, is_list_of, one_of
from fastml._predictors import NetworkPredictor
from fastml._types import Data, Matrix
from fastml.frozen._network import FrozenNetwork
from fastml.neural_network._layers import LSTM, Dense, Dropout, Elman, Layer, has_dropout
from fastml.neural_network._network import COPIES_OF_THE_WEIGHTS, NetworkEstimator
from fastml.neural_network._options import TRAINING_RULES
from fastml.neural_network._sequences import (
    Sequences,
    as_rows,
    flatten_targets,
    is_listed,
    lengths_of,
    read_sequences,
    steps_of,
    units_of,
)
from fastml.neural_network._validation import Validation

_DEFAULT_LAYERS = (LSTM(32),)
_KEPT_LENGTHS = 16  # for which the networks in the core are remembered

_LAYERS = Rule(
    "a list of Elman, LSTM, Dense and Dropout layers that has a recurrent one, and does not begin with Dropout",
    lambda layers: (
        is_list_of(lambda each: isinstance(each, (Elman, LSTM, Dense, Dropout)), layers)
        and any(isinstance(each, (Elman, LSTM)) for each in layers)
        and not isinstance(layers[0], Dropout)
    ),
)
RULES = TRAINING_RULES | {
    "layers": NONE | _LAYERS,
    "per_step": BOOLEAN | one_of("auto"),
    "max_grad_norm": NONE | POSITIVE | one_of("auto"),
}


def _lay_out(layers: Sequence[Layer], steps: int, per_step: bool) -> Iterator[LayerSpec]:
    """Unless there is a target for each step, time ends at the last recurrent layer."""
    last = max(number for number, layer in enumerate(layers) if isinstance(layer, (Elman, LSTM)))
    shape = Shape(1, steps, 1)
    for number, layer in enumerate(layers):
        (spec,) = layer._specs(shape)
        if spec.kind == LayerKind.DENSE and (per_step or number < last):
            spec = spec._replace(kind=LayerKind.STEPWISE)
        shape = Shape(1, steps if per_step or number < last else 1, spec.output.channels)
        yield spec._replace(output=shape)


def _weight_shapes(specs: list[LayerSpec], inputs: int) -> Iterator[tuple[int, int]]:
    for kind, (_, _, units), *_ in specs:
        if kind != LayerKind.DROPOUT:
            yield (
                inputs + units * (kind in (LayerKind.ELMAN, LayerKind.LSTM)),
                units * (4 if kind == LayerKind.LSTM else 1),
            )
        inputs = units


class _SequenceValidation(Validation):
    def __init__(self, model: "Recurrent", examples: Examples, classifies: bool) -> None:
        X, y = examples.chosen(examples.X), examples.chosen(examples.y)
        weights = np.ones(examples.size) if examples.weights is None else examples.chosen(examples.weights)
        if model.per_step_:
            lengths = lengths_of(X, model._step_size)
            y = y.data.reshape(lengths.sum(), -1)
            y, weights = y[:, 0] if classifies and y.shape[1] == 1 else y, np.repeat(weights / lengths, lengths)
        super().__init__(Examples(X, y, weights), classifies)
        self._model = model

    def score(self, network: native.Network, n_jobs: int | None) -> float:
        """These sequences may be longer than those that the trainer was laid out for."""
        laid_out = self._model._network(
            network.read(Vector.PARAMETERS), self.examples.X.shape[1] // self._model._step_size
        )
        return super().score(laid_out[network.dtype], n_jobs)


class _ByLength(NetworkPredictor):
    """It is for one step, and keeps those for other lengths."""

    others: dict[int, NetworkPredictor]


class Recurrent(NetworkEstimator):
    _model_attributes: ClassVar[frozenset[str]] = NetworkEstimator._model_attributes | {"layers_", "per_step_"}
    _auto_batch_size = 32

    layers: Sequence[Layer] | None
    per_step: bool | str
    layers_: tuple[Layer, ...]
    per_step_: bool
    _step_size: int

    def _sequences(self, X: Data, reset: bool = False) -> Sequences:
        """A table's columns are fixed, as everywhere."""
        if isinstance(X, Sequences):
            return X
        if not reset:
            check_is_fitted(self, "_step_size")
        is_table = not is_listed(X) and len(getattr(X, "shape", ())) != 3
        if is_table and (reset or self.n_features_in_ != self._step_size):
            X = check_features(self, X, reset=reset)
        sequences = read_sequences(X)
        if reset:
            is_rectangle = is_listed(X) and isinstance(sequences.matrix, np.ndarray) and np.ndim(next(iter(X))) == 1
            width = sequences.matrix.shape[1] if is_table or is_rectangle else sequences.features
            vars(self).update(_step_size=sequences.features, n_features_in_=width)
        if sequences.features != self._step_size:
            raise ValueError(
                f"X has {sequences.features} features at each step, but this network was fitted on {self._step_size}. "
                "For one sequence, pass [sequence]."
            )
        return sequences

    def _read_X(self, X: Data, reset: bool) -> Matrix:
        matrix = self._sequences(X, reset).matrix
        if reset:
            self._store(input_units_=units_of(steps_of(matrix, self._step_size)))
        if (units := vars(self).get("input_units_")) is None:
            return matrix
        steps = (steps_of(matrix, self._step_size) - units[0]) / units[1]
        steps = steps.astype(precision_of(matrix.dtype, np.dtype(np.float32)), copy=False)
        return (
            steps.reshape(matrix.shape)
            if isinstance(matrix, np.ndarray)
            else as_rows(steps, lengths_of(matrix, self._step_size))
        )

    def _read_targets(self, X: Matrix, y: Data, read: Callable[[Data, int], Matrix]) -> Matrix:
        lengths = lengths_of(X, self._step_size)
        steps = None if y is None else flatten_targets(y, lengths)
        if "per_step_" not in vars(self):
            self._store(
                per_step_=steps is not None and lengths.max().item() > 1
                if self.per_step == "auto"
                else bool(self.per_step)
            )
        if not self.per_step_ and not (is_listed(y) and len({np.shape(each) for each in y}) > 1):
            return read(y, len(lengths))
        if steps is None or not self.per_step_:
            raise ValueError(
                "y must have the sequences' own lengths for a target at each step, or else one shape for them all. "
                f"This network takes one for each {'step' if self.per_step_ else 'sequence'}."
            )
        if getattr(self, "class_weight", None) is not None:
            raise ValueError("class_weight needs one label for each sequence. Use sample_weight.")
        vars(self).setdefault("_has_unit_axis", steps.shape[1:] == (1,))
        targets = np.asarray(read(steps[:, 0] if steps.shape[1:] == (1,) else steps, len(steps)))
        return as_rows(targets.astype(np.float64), lengths)

    def _validation(self, examples: Examples, classifies: bool) -> Validation:
        return _SequenceValidation(self, examples, classifies)

    def _randomness(self) -> dict[str, Any]:
        return {"dropout": self.dropout or has_dropout(self.layers)}

    def _specs(self, steps: int, dropout: float | None = None) -> list[LayerSpec]:
        """For training if `dropout` is given."""
        layers: list[Layer] = []
        for layer in self.layers_:
            if isinstance(layer, Dropout):
                layers += [] if dropout is None else [layer]
            else:
                layers += [layer, Dropout(dropout)] if dropout else [layer]
        output = dense_spec(self.n_outputs_, self.out_activation_)
        if self.per_step_:
            output = output._replace(kind=LayerKind.STEPWISE, output=Shape(1, steps, self.n_outputs_))
        return [*_lay_out(layers, steps, self.per_step_), output]

    def _shapes(self) -> list[tuple[int, int]]:
        return list(_weight_shapes(self._specs(1), self._step_size))

    def _plan_layers(self, X: Matrix, resuming: bool) -> tuple[list[LayerSpec], Shape]:
        before = self._shapes() if resuming else None
        self._store(layers_=tuple(self.layers or _DEFAULT_LAYERS))
        if before not in (None, shapes := self._shapes()):
            raise ValueError("The layers differ from those of the network to resume. Fit it without warm_start.")
        steps = X.shape[1] // self._step_size
        values = sum(
            COPIES_OF_THE_WEIGHTS * rows * columns + 4 * steps * (rows + columns + 32) for rows, columns in shapes
        )
        require_memory(8 * values, "Training this network", "Use fewer units, or cut the sequences shorter.")
        return self._specs(steps, self.dropout), Shape(1, steps, self._step_size)

    def _initial_parameters(self, random: np.random.RandomState, examples: Examples) -> Arrays:
        """A recurrent layer has LeCun's weights from its inputs, and orthogonal ones from its past."""
        parameters, dtype = [], precision_of(examples.X.dtype, np.dtype(np.float32))
        for (kind, (_, _, units), *_), (rows, columns) in zip(self._specs(1), self._shapes(), strict=True):
            past = units * (kind in (LayerKind.ELMAN, LayerKind.LSTM))
            variance = 1 / (rows - past) if past else 2 / (rows + units)
            weights, biases = random.uniform(-1, 1, (rows, columns)) * (3 * variance) ** 0.5, np.zeros(columns)
            if past:
                with serial_blas():
                    weights[-past:] = np.linalg.qr(weights[-past:].T)[0].T * (1 if kind == LayerKind.LSTM else 0.9)
            biases[units : 2 * units] = 1  # an LSTM's forget gates start open
            parameters += [weights.astype(dtype), biases.astype(dtype)]
        return parameters

    def _parameters(self) -> Arrays:
        arrays = [np.asarray(array) for pair in zip(self.coefs_, self.intercepts_, strict=True) for array in pair]
        expected = [shape for rows, columns in self._shapes() for shape in ((rows, columns), (columns,))]
        if [array.shape for array in arrays] != expected or any(array.dtype.kind not in "fiub" for array in arrays):
            raise ValueError(f"These layers need real weights and biases of the shapes {expected}.")
        return arrays

    def _take_layers(self, coefs: Arrays, channels_first: bool) -> int:
        if self.layers is None:
            raise ValueError("from_weights needs the layers, all but the output layer.")
        first: Any = self.layers[0]
        inputs = len(coefs[0]) - (0 if isinstance(first, Dense) else first.units)
        self._store(
            layers_=tuple(self.layers), per_step_=self.per_step is True, _step_size=inputs, n_features_in_=inputs
        )
        return 0

    def _network(self, parameters: Arrays, steps: int) -> NetworkPredictor:
        return NetworkPredictor(self._specs(steps), Shape(1, steps, self._step_size), parameters, [])

    def _build_predictor(self) -> NetworkPredictor:
        if not (
            self.out_activation_ in ACTIVATIONS
            and _LAYERS.allows(self.layers_)
            and self._step_size > 0 < self.n_outputs_
        ):
            raise ValueError("The model is damaged: its layers_ or out_activation_ is not valid.")
        for layer in self.layers_:
            layer._check()
        self._check_outputs(self.n_outputs_)
        predictor = _ByLength(self._specs(1), Shape(1, 1, self._step_size), self._parameters(), self._sources())
        predictor.others = {}
        return predictor

    def _predict(self, X: Data, readout: Readout) -> NDArray[Any]:
        predictor, matrix = self._current(), self._read_X(X, reset=False)
        assert isinstance(predictor, _ByLength)
        if (network := predictor.others.get(steps := matrix.shape[1] // self._step_size)) is None:
            if len(predictor.others) >= _KEPT_LENGTHS:
                predictor.others = {}
            network = predictor.others[steps] = self._network(predictor.parameters, steps)
        return network[matrix.dtype].predict(matrix, readout, self.n_jobs)

    def _by_step(self, method: Callable[[Sequences], Any], X: Data) -> Any:
        sequences = self._sequences(X)
        results = method(sequences)
        if not self.per_step_:
            return results
        return sequences.regroup(
            results[:, None] if results.ndim == 1 and vars(self).get("_has_unit_axis") else results
        )

    def _score(
        self, metric: Callable[..., Any], predict: Callable[[Sequences], Any], X: Data, y: Data, weights: Data
    ) -> float:
        sequences = self._sequences(X)
        if self.per_step_:
            lengths = lengths_of(sequences.matrix, self._step_size)
            if (y := flatten_targets(y, lengths)) is None:
                raise ValueError("y must have a target for each step of each sequence.")
            weights = np.repeat((1 if weights is None else np.asarray(weights)) / lengths, lengths)
        return float(metric(y, predict(sequences), sample_weight=weights))

    def transform(self, X: Data) -> Any:
        """The values of the last hidden layer: at the end of each sequence, or with `per_step_` at each step."""
        return self._by_step(super().transform, X)

    def _freeze(self) -> FrozenNetwork:
        check_is_fitted(self)
        raise TypeError("A recurrent network can't be frozen, because its sequences may be of any length.")
