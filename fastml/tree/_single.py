"""What every single tree does: grow, prune, and show its paths."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from fastml._base import check_targets, draw_seed, find_labels, warn_of_shortfall
from fastml._core import native
from fastml._parameters import Rule
from fastml._predictors import ForestOutput, ForestPredictor
from fastml._samples import check_size_of_targets, runs_of
from fastml._types import Data, Floats, Indices, Matrix, Seed
from fastml._weights import check_sample_weight
from fastml.tree._learner import LEARNER_RULES, Examples, TreeClassifier, TreeLearner
from fastml.tree._pruning import prune_from_the_leaves, prune_from_the_root, validation_errors
from fastml.tree._settings import GROWTH_RULES, Settings, translate
from fastml.tree._structure import Draft, Tree, paths_of

_TRACED_VISITS = 1 << 22  # at a time


class SingleTree(TreeLearner):
    _rules: ClassVar[Mapping[str, Rule]] = LEARNER_RULES | GROWTH_RULES
    _model_attributes: ClassVar[frozenset[str]] = TreeLearner._model_attributes | {"tree_"}

    random_state: Seed = 0
    tree_: Tree

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        check_input: bool = True,
        *,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
    ) -> Self:
        """Grow the tree. A row of weight 2 counts twice, and one of weight 0 not at all. `check_input` is ignored.

        Given `X_val` and `y_val`, a node is split only if that by itself lowers their error, which is pre-pruning.
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val must be given together, and sample_weight_val only with them.")
        return self._run_fit(X, y, sample_weight, X_val, y_val, sample_weight_val)

    def _settings(self, examples: Examples) -> Settings:
        return translate(vars(self), *examples.X.shape)

    def _grow(self, job: native.Job, examples: Examples) -> Tree:
        settings = self._settings(examples)
        (packed,), _ = self._grower(job, examples, settings).grow(np.array([draw_seed(self.random_state)], np.uint64))
        self._store(max_features_=settings.max_features)
        return self._as_tree(packed)

    def _fit(self, job: native.Job, *data: Any) -> None:
        examples = self._read_examples(*data[:3])
        self._store(tree_=self._grow(job, examples))
        self._note_gaps(examples.X)
        if job.out_of_time():
            warn_of_shortfall("max_time ran out, so some of the tree's leaves may have been left unsplit.")
        if data[3] is not None:
            self._prune_by(prune_from_the_root, *data[3:])

    def _note_gaps(self, X: Any) -> None:
        """So that its text can say where they go."""
        with np.errstate(all="ignore"):
            self._columns_with_gaps = np.flatnonzero(np.isnan(X.sum(axis=0))).tolist() if X.dtype.kind == "f" else []

    def _build_predictor(self) -> ForestPredictor:
        return self._forest_of([self.tree_])

    def prune(self, X_val: Data, y_val: Data, sample_weight: Data = None) -> Self:
        """Reduced-error pruning: make a leaf of each subtree that does no better than one on these rows."""
        check_is_fitted(self)
        self._prune_by(prune_from_the_leaves, X_val, y_val, sample_weight)
        return self

    def _prune_by(self, prune: Callable[[Draft, Floats], None], X_val: Data, y_val: Data, sample_weight: Data) -> None:
        X, draft = self._read_X(X_val), self.tree_.unpack()
        y, weights = self._read_y_val(y_val, X.shape[0]), check_sample_weight(sample_weight, X.shape[0])
        if isinstance(self, TreeClassifier):  # a class that it does not know is wrong anywhere, so its weight is moot
            weights = self._weigh(y.clip(0), weights)
        errors = np.zeros(len(draft.nodes))
        for run in runs_of(len(y), _TRACED_VISITS / (self.tree_.max_depth + 1)):
            errors += validation_errors(self.tree_, draft, self._trace(X[run]), y[run], weights[run])
        prune(draft, errors)
        self._store(tree_=self.tree_.repacked(draft))

    def _read_y_val(self, y: Data, rows: int) -> Floats:
        """A class that the tree does not know is -1."""
        if isinstance(self, TreeClassifier):
            found: list[Any] = [find_labels(self, column, rows) for column in self._label_columns(y)]
            numbers = [{label: i for i, label in enumerate(known.tolist())} for known in self._labels()]
            columns = [
                np.array([number.get(label, -1) for label in classes.tolist()])[codes]
                for (classes, codes), number in zip(found, numbers, strict=False)
            ]
            if any((column < 0).all() for column in columns):
                raise ValueError(f"y_val has none of the classes that the tree was fitted on, {self.classes_}.")
        else:
            found = columns = list(check_targets(self, y, rows, columns=True).reshape(rows, -1).T)
            check_size_of_targets(np.array(columns), "y_val")
        if len(found) != self.n_outputs_:
            raise ValueError(f"y_val has {len(found)} outputs, but the tree has {self.n_outputs_}.")
        return np.column_stack(columns)

    def _trace(self, X: Matrix) -> NDArray[np.void]:
        return self._predictor.core.trace(X)

    def cost_complexity_pruning_path(self, X: Data, y: Data, sample_weight: Data = None) -> Bunch:
        """The `ccp_alphas` at which subtrees go, and the leaves' total `impurities` after each, for a new fit."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = native.pruning_path(whole.tree_.unpack().nodes)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Data, check_input: bool = True) -> Indices:
        """The number of each row's leaf. A row that goes down several branches is in the leaf that has most of it."""
        return self._predict(X, ForestOutput.LEAF_NUMBERS).ravel()

    def decision_path(self, X: Data, check_input: bool = True) -> Any:
        """A sparse matrix, with a 1 for each row at each node that it passes through."""
        return self._path_of(self._read_X(X))

    def _numbers_for(self, X: Matrix) -> NDArray[Any]:
        """The values or the classes' numbers, for rows that an ensemble has read."""
        output = ForestOutput.BEST_CLASSES if self._labels() else ForestOutput.MEAN_VALUES
        return self._predictor.core.predict(X, output, self.n_jobs).ravel()

    def _path_of(self, X: Matrix) -> Any:
        return paths_of(self._trace(X), X.shape[0], self.tree_.node_count)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease of impurity."""
        check_is_fitted(self)
        return self.tree_.compute_feature_importances()
