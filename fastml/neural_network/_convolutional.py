"""The architecture of the convolutional estimators: images in, and a list of layers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastml._base import check_features
from fastml._engine import (
    ACTIVATIONS,
    Arrays,
    Examples,
    LayerKind,
    LayerSpec,
    Readout,
    Reals,
    Shape,
    Training,
    precision_of,
)
from fastml._images import (
    check_same_shape,
    flatten,
    kind_of_pixels,
    pixel_scale,
    refuse_channels_first,
    with_channels,
)
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, BOOLEAN, NONE, Rule, is_list_of, one_of
from fastml._predictors import NetworkPredictor
from fastml._types import Data, Matrix
from fastml._windows import MARGIN
from fastml.frozen._network import FrozenNetwork
from fastml.neural_network._architecture import Architecture, as_image, default_layers, lay_out
from fastml.neural_network._import import with_channels_last
from fastml.neural_network._layers import LSTM, Dense, Dropout, Elman, Layer, has_dropout
from fastml.neural_network._network import COPIES_OF_THE_WEIGHTS, NetworkEstimator
from fastml.neural_network._options import TRAINING_RULES

RULES = TRAINING_RULES | {
    "layers": NONE
    | Rule(
        "a list of layers, none of them recurrent",
        lambda layers: is_list_of(lambda each: isinstance(each, Layer) and not isinstance(each, (Elman, LSTM)), layers),
    ),
    "input_shape": NONE
    | Rule("one to three sizes", lambda shape: is_list_of(AT_LEAST_ONE.allows, shape) and 1 <= len(shape) <= 3),
    "random_shift": MARGIN,
    "random_flip": BOOLEAN | one_of("horizontal", "vertical", "both"),
}


class Convolutional(NetworkEstimator):
    _weight_lists = ("coefs_", "intercepts_", "running_variances_", "running_means_")
    _model_attributes: ClassVar[frozenset[str]] = NetworkEstimator._model_attributes | {
        *_weight_lists,
        "layers_",
        "input_shape_",
    }
    _auto_batch_size = 32

    layers: Sequence[Layer] | None
    input_shape: tuple[int, ...] | None
    random_shift: int
    random_flip: bool | str

    layers_: tuple[Layer, ...]
    input_shape_: tuple[int, ...]
    running_variances_: Arrays
    running_means_: Arrays
    _first_pixels: str

    def summary(self) -> str:
        """A table of the layers, with the shape of each one's output and its number of trained parameters."""
        check_is_fitted(self)
        return self._architecture().summary()

    def filters(self, layer: int = 0) -> Reals:
        """The weights of `layers_[layer]`: (height, width, in, out) for `Conv2D`, and (size, in, out) for `Conv1D`."""
        stage = self._stage_number(layer)
        trained = [weights for weights in self._architecture().weights if weights.trained]
        for weights, array in zip(trained, self.coefs_, strict=True):
            if weights.stage == stage and weights.spec.kind == LayerKind.CONVOLUTION:
                return array
        raise ValueError(f"layers_[{layer}] is {self.layers_[layer]!r}, which has no filters.")

    def feature_maps(self, X: Data, layer: int = 0) -> Reals:
        """The output of `layers_[layer]` for each image, in the shape that `summary` shows."""
        stage, architecture = self._stage_number(layer), self._architecture()
        arrays = 2 * sum(weights.stage <= stage for weights in architecture.weights)
        front = NetworkPredictor(architecture.specs(stage + 1), architecture.input, self._parameters()[:arrays], [])
        X = self._read_X(X, reset=False)
        precision = precision_of(X.dtype, self.coefs_[-1].dtype)
        shape = architecture.stages[stage].shape
        require_memory(X.shape[0] * math.prod(shape) * precision.itemsize, "The feature maps", "Pass fewer images.")
        return front[precision].predict(X, Readout.UNITS, self.n_jobs, self._input_scale(X)).reshape(-1, *shape)

    def _stage_number(self, layer: int) -> int:
        check_is_fitted(self)
        if not (isinstance(layer, (int, np.integer)) and -len(self.layers_) <= layer < len(self.layers_)):
            raise ValueError(f"layer must be the index of one of the {len(self.layers_)} layers_. Got {layer!r}.")
        return int(layer) % len(self.layers_)

    def _read_X(self, X: Data, reset: bool) -> Matrix:
        if not reset and type(X) is np.ndarray and X.shape[1:] == self.input_shape_ and len(X):
            return check_features(self, X.reshape(len(X), -1))
        rows, shape = flatten(X)
        if not reset:
            if shape and shape != self.input_shape_:
                check_same_shape(shape, self.input_shape_, "this network was fitted on")
            return check_features(self, rows)
        matrix = check_features(self, rows, reset=True)
        if not self.input_shape:
            refuse_channels_first(shape or ())
        fitted = with_channels(
            tuple(map(int, self.input_shape or shape or matrix.shape[1:])), self._window_dimensions()
        )
        if shape:
            check_same_shape(shape, fitted, "input_shape has")
        elif math.prod(fitted) != matrix.shape[1]:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but input_shape={self.input_shape} needs {math.prod(fitted)}."
            )
        self._store(input_shape_=fitted, _first_pixels=kind_of_pixels(matrix))
        return matrix

    def _window_dimensions(self) -> int | None:
        return next((layer._dimensions for layer in self.layers or () if layer._dimensions), None)

    def _input_scale(self, X: Matrix) -> float:
        return pixel_scale(X, self._first_pixels)

    def _freeze(self) -> FrozenNetwork:
        return replace(super()._freeze(), image_shape=self.input_shape_, first_pixels=self._first_pixels)

    def _randomness(self) -> dict[str, Any]:
        drops = self.dropout or has_dropout(self.layers)
        return {"dropout": drops, "random_shift": self.random_shift, "random_flip": self.random_flip}

    def _adapt(self, training: Training) -> Training:
        flip = self.random_flip if isinstance(self.random_flip, str) else "horizontal" if self.random_flip else None
        sides, upturns = self.input_shape_[:-1], flip in ("vertical", "both")
        if self.random_shift >= min((side for side in sides if side > 1), default=1):
            raise ValueError(f"random_shift={self.random_shift} would move images of {self.input_shape_} out of view.")
        if upturns and len(sides) == 1:
            raise ValueError(f"random_flip={flip!r} needs images, but these are signals. True reverses them.")
        for number, spec, *_ in self._architecture().weights:
            if spec.kind == LayerKind.NORMALISE and training.batch_size * spec.output.height * spec.output.width == 1:
                raise ValueError(f"layers[{number}], BatchNorm, has one value to normalise. Use batches of more rows.")
        return training._replace(
            max_shift=self.random_shift, flip_across=flip in ("horizontal", "both"), flip_down=upturns
        )

    def _architecture(self, dropout: float = 0) -> Architecture:
        layers = list(self.layers_)
        if dropout:
            places = [i + 1 for i, layer in enumerate(layers) if isinstance(layer, Dense)] or [len(layers)]
            for place in reversed(places):
                layers.insert(place, Dropout(dropout))
        return lay_out(tuple(layers), tuple(self.input_shape_), self.n_outputs_, self.out_activation_)

    def _plan_layers(self, X: Matrix, resuming: bool) -> tuple[list[LayerSpec], Shape]:
        def weight_shapes() -> list[tuple[int, ...]]:
            return [weights.shape for weights in self._architecture().weights]

        before = weight_shapes() if resuming and hasattr(self, "layers_") else None
        self._store(layers_=default_layers(self.input_shape_) if self.layers is None else tuple(self.layers))
        if before not in (None, weight_shapes()):
            raise ValueError("The layers differ from those of the network to resume. Fit it without warm_start.")
        if self.input_shape and with_channels(tuple(self.input_shape), len(self.input_shape_) - 1) != self.input_shape_:
            raise ValueError(f"input_shape is {self.input_shape}, but the network to resume has {self.input_shape_}.")
        return self._architecture(self.dropout).specs(), as_image(self.input_shape_)

    def _initial_parameters(self, random: np.random.RandomState, examples: Examples) -> Arrays:
        architecture, dtype = self._architecture(), precision_of(examples.X.dtype, np.dtype(np.float32))
        # Normalising holds a whole batch's values and deltas. Otherwise it is a few images'.
        whole = any(not weights.trained for weights in architecture.weights)
        rows = self._batch_rows(examples.size) if whole else min(examples.size, 16)
        values = 2 * rows * sum(math.prod(spec.output) for spec in architecture.specs())
        values += COPIES_OF_THE_WEIGHTS * sum(math.prod(weights.shape) for weights in architecture.weights)
        require_memory(values * dtype.itemsize, "Training this network", "Pool more, or use smaller images or batches.")
        return architecture.initial_parameters(random, dtype)

    def _parameters(self) -> Arrays:
        described = self._architecture().weights
        for trained, names in ((True, self._weight_lists[:2]), (False, self._weight_lists[2:])):
            shapes = [weights.shape for weights in described if weights.trained == trained]
            for name, expected in zip(names, (shapes, [shape[-1:] for shape in shapes]), strict=True):
                arrays = [np.asarray(array) for array in getattr(self, name, [])]
                if [array.shape for array in arrays] != expected or any(
                    array.dtype.kind not in "fiub" for array in arrays
                ):
                    raise ValueError(f"The model is damaged: {name} must hold real arrays of shapes {expected}.")
        lists = [iter(getattr(self, name, [])) for name in self._weight_lists]
        parameters = []
        for weights in described:
            matrices, biases = lists[:2] if weights.trained else lists[2:]
            parameters += [np.reshape(next(matrices), (-1, weights.shape[-1])), np.asarray(next(biases))]
        return parameters

    def _weight_attributes(self, parameters: Arrays) -> dict[str, Any]:
        lists: list[Arrays] = [[] for _ in self._weight_lists]
        for weights, matrix, biases in zip(
            self._architecture().weights, parameters[::2], parameters[1::2], strict=True
        ):
            matrices, vectors = lists[:2] if weights.trained else lists[2:]
            matrices.append(matrix.reshape(weights.shape))
            vectors.append(biases)
        return dict(zip(self._weight_lists, lists, strict=True))

    def _take_layers(self, coefs: Arrays, channels_first: bool) -> int:
        if self.layers is None or not self.input_shape:
            raise ValueError("from_weights needs the layers, all but the output layer, and the input_shape.")
        shape = with_channels(tuple(map(int, self.input_shape)), self._window_dimensions())
        self._store(
            layers_=tuple(self.layers), input_shape_=shape, n_features_in_=math.prod(shape), _first_pixels="small"
        )
        trained = [weights for weights in self._architecture().weights if weights.trained]
        if (expected := [weights.shape for weights in trained]) != (given := [array.shape for array in coefs]):
            raise ValueError(
                f"These layers have weights of shapes {expected}, but in that layout the coefs are {given}."
            )
        for i, weights in enumerate(trained):
            if channels_first and weights.spec.kind == LayerKind.DENSE:
                coefs[i] = with_channels_last(coefs[i], weights.input)
        return len(self._architecture().weights) - len(trained)

    def _build_predictor(self) -> NetworkPredictor:
        sound = self.out_activation_ in ACTIVATIONS and RULES["layers"].allows(self.layers_)
        if not (sound and RULES["input_shape"].allows(self.input_shape_) and len(self.input_shape_) > 1):
            raise ValueError("The model is damaged: its layers_, input_shape_ or out_activation_ is not valid.")
        self._check_outputs(self.n_outputs_)
        architecture = self._architecture()
        return NetworkPredictor(architecture.specs(), architecture.input, self._parameters(), self._sources())
