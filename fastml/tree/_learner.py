"""What every model of trees does: read a table and its targets, and predict. Ensembles build on it too."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MultiOutputMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fastml._base import Classifier, Estimator, Regressor, check_table, check_targets, find_labels
from fastml._columns import Categories, Encoder, find_categories
from fastml._core import native
from fastml._parameters import NONE, RUN_RULES, ParameterError, Rule, one_of
from fastml._predictors import ForestOutput, ForestPredictor, Packed, TreeShape
from fastml._samples import is_numeric
from fastml._types import Data, Floats, Matrix
from fastml._weights import check_sample_weight, class_weights
from fastml.frozen._forest import FrozenForest
from fastml.tree._settings import Settings
from fastml.tree._structure import Tree

_MOST_ROWS = 2**31 - 2
_WEIGHT_RANGE = 1e100  # leaves room for products of sums of weights

LEARNER_RULES = RUN_RULES | {
    "categorical_features": NONE
    | one_of("auto")
    | Rule(
        "a list of columns",
        lambda columns: isinstance(columns, (list, tuple, range, np.ndarray)) or hasattr(columns, "tolist"),
    )
}


class Examples(NamedTuple):
    X: Matrix
    y: Floats  # a column for each output, of values or class numbers
    weights: Floats


class TreeLearner(MultiOutputMixin, Estimator[ForestPredictor]):
    _rules: ClassVar[Mapping[str, Rule]] = LEARNER_RULES
    _model_attributes: ClassVar[frozenset[str]] = frozenset({"classes_", "categories_"})

    categorical_features: Data = None
    categories_: Categories
    n_outputs_: int

    # Reading.

    def _choose_columns(self, table: Data) -> Callable[[int, Floats], bool]:
        """Tells whether a column of numbers holds categories."""
        if self.categorical_features is None or isinstance(self.categorical_features, str):
            return lambda number, values: False
        given, names = list(self.categorical_features), list(getattr(table, "columns", ()))
        try:
            places = [names.index(each) if isinstance(each, str) else each for each in given]
            chosen = set(np.arange(table.shape[1])[np.array(places) if places else []].tolist())
        except (ValueError, IndexError):
            raise ValueError(
                f"categorical_features must name or number columns of X, or mask them. Got {given}."
            ) from None
        return lambda number, values: number in chosen

    def _encode(self, table: Data) -> Matrix:
        if not hasattr(table, "tocsr"):
            return self._encoder(table)
        if self._encoder.has_categories:
            raise TypeError("Sparse X can't hold categories. Pass an array or a data frame.")
        matrix: Matrix = table
        return matrix

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.categories_)

    def _read_X(self, X: Data) -> Matrix:
        state = vars(self)
        is_plain = type(X) is np.ndarray and X.shape[1:] == (state.get("n_features_in_"),) and X.dtype.kind in "fiub"
        if is_plain and len(X) and "feature_names_in_" not in state and not self._encoder.has_categories:
            return X  # type: ignore[no-any-return]
        if "categories_" not in state:
            check_is_fitted(self)
        return self._encode(check_table(self, X, reset=False))

    def _read_examples(self, X: Data, y: Data, sample_weight: Data, resuming: bool = False) -> Examples:
        table = check_table(self, X, reset=not resuming)
        if (rows := table.shape[0]) > _MOST_ROWS:
            raise ValueError(f"X has {rows} rows, but the limit for trees is {_MOST_ROWS}.")
        weights = check_sample_weight(sample_weight, rows)
        targets = self._read_y(y, rows, resuming)
        if not resuming:
            self._store(categories_=self._find_categories(table, weights))
        return Examples(self._encode(table), targets, np.ascontiguousarray(self._weigh(targets, weights)))

    def _find_categories(self, table: Data, weights: Floats) -> Categories:
        chosen, is_sparse = self.categorical_features, hasattr(table, "tocsr")
        if is_sparse and not (chosen is None or isinstance(chosen, str)):
            raise TypeError("Sparse X can't hold categorical_features. Pass an array or a data frame.")
        if is_sparse or (chosen is None and is_numeric(table)):
            return [None] * table.shape[1]
        return find_categories(table, weights > 0, self._choose_columns(table))

    def _read_y(self, y: Data, rows: int, resuming: bool) -> Floats:
        raise NotImplementedError

    def _weigh(self, y: Floats, weights: Floats) -> Floats:
        return weights

    # Growing.

    def _labels(self) -> list[NDArray[Any]]:
        """Each output's classes."""
        return []

    def _grower(
        self, job: native.Job, examples: Examples, settings: Settings, make_test: Any = None
    ) -> native.TreeGrower:
        X, y, weights = examples
        if not 1 / _WEIGHT_RANGE < weights.max() < _WEIGHT_RANGE:
            raise ValueError(
                f"The greatest weight is {weights.max():g}. Scale the sample and class weights to about 1."
            )
        shape = TreeShape(X.shape[1], y.shape[1], max(map(len, self._labels()), default=0))
        settings.check(shape, y, weights, self.categories_)
        categorical = np.array([each is not None for each in self.categories_], np.uint8)
        return native.TreeGrower(job, X, categorical, shape, y, weights, settings, make_test)

    def _as_tree(self, packed: Packed) -> Tree:
        return Tree(packed, self.n_features_in_, list(map(len, self._labels())), self.n_outputs_)

    # Predicting.

    def _forest_of(self, trees: Sequence[Tree], weights: Floats | None = None, votes: bool = False) -> ForestPredictor:
        packed = [tree.packed for tree in trees]
        return ForestPredictor(packed, self.n_features_in_, self.n_outputs_, self._labels(), weights, votes)

    def _current(self) -> ForestPredictor:
        return self._predictor

    def _predict(self, X: Data, output: ForestOutput) -> NDArray[Any]:
        return self._current().core.predict(self._read_X(X), output, self.n_jobs)

    def _freeze(self) -> FrozenForest:
        forest = self._current()
        classes = forest.labels[0] if len(forest.labels) == 1 else None
        return FrozenForest(
            classes, forest.trees, self.categories_, self.n_outputs_, forest.labels, forest.weights, forest.votes
        )

    def _store(self, **attributes: object) -> None:
        if "categories_" in attributes:
            vars(self).pop("_encoder", None)
        super()._store(**attributes)

    def _own_copy(self, name: str, value: Any) -> Any:
        return np.array(value) if name == "classes_" and self.n_outputs_ == 1 else value

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_encoder", None)
        return state

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class TreeClassifier(Classifier, TreeLearner):
    class_weight: Any = None
    classes_: Any

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable class of each row, or a column of them for each of several outputs."""
        numbers = self._predict(X, ForestOutput.BEST_CLASSES)
        labels: NDArray[Any] = (
            self.classes_.take(numbers[:, 0]) if self.n_outputs_ == 1 else self._predictor.as_labels(numbers)
        )
        return labels

    def predict_proba(self, X: Data) -> Any:
        """A column for each of `classes_`. Several outputs give a list of such arrays."""
        shares = self._predict(X, ForestOutput.MEAN_VALUES)
        return shares if self.n_outputs_ == 1 else self._predictor.by_output(shares)

    def predict_log_proba(self, X: Data) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else list(map(np.log, shares))

    def _labels(self) -> list[NDArray[Any]]:
        return [self.classes_] if self.n_outputs_ == 1 else list(self.classes_)

    def _label_columns(self, y: Data) -> list[Data]:
        if hasattr(y, "tocsr"):
            raise ParameterError("Sparse y is not supported. Use y.toarray().")
        if y is None or np.ndim(y := y if hasattr(y, "ndim") else np.asarray(y)) != 2:
            return [y]
        if not get_tags(self).target_tags.multi_output:
            return [y]
        return [column for _, column in y.items()] if hasattr(y, "iloc") else list(y.T)

    def _read_y(self, y: Data, rows: int, resuming: bool) -> Floats:
        classes, codes = zip(*(find_labels(self, column, rows) for column in self._label_columns(y)), strict=True)
        if resuming and [each.tolist() for each in classes] != [each.tolist() for each in self._labels()]:
            raise ValueError(f"warm_start needs the classes of the last fit, {self.classes_}. y has {list(classes)}.")
        if len(classes) == 1:
            self._store(n_outputs_=1, classes_=classes[0], n_classes_=len(classes[0]))
        else:
            self._store(n_outputs_=len(classes), classes_=list(classes), n_classes_=np.array(list(map(len, classes))))
        return np.stack(codes, axis=1, dtype=np.float64)

    def _weigh(self, y: Floats, weights: Floats) -> Floats:
        given, labels = self.class_weight, self._labels()
        if given is None:
            return weights
        for_each = given if isinstance(given, list) else [given] * (len(labels) if isinstance(given, str) else 1)
        if len(for_each) != len(labels):
            raise ValueError(f"y has {len(labels)} outputs, so class_weight needs a list of as many dicts.")
        factors = np.ones(len(y))
        for chosen, classes, codes in zip(for_each, labels, y.T.astype(np.int64), strict=True):
            factors *= class_weights(chosen, classes, codes, weights)[codes]
        return factors * weights

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.classifier_tags
        tags.classifier_tags.multi_label = True
        return tags


class OneOutput:
    """For a model that takes no more."""

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


class TreeRegressor(Regressor, TreeLearner):
    def predict(self, X: Data) -> Floats:
        """A value for each row, or a column of them for each of several targets."""
        values = self._predict(X, ForestOutput.MEAN_VALUES)
        return values.ravel() if self.n_outputs_ == 1 else values

    def _read_y(self, y: Data, rows: int, resuming: bool) -> Floats:
        takes_several = get_tags(self).target_tags.multi_output
        targets = np.ascontiguousarray(check_targets(self, y, rows, columns=takes_several).reshape(rows, -1))
        if targets.shape[1] != (expected := self.n_outputs_ if resuming else targets.shape[1] if takes_several else 1):
            raise ValueError(f"y has {targets.shape[1]} columns, but this model takes {expected}.")
        self._store(n_outputs_=targets.shape[1])
        return targets
