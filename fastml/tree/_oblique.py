"""Trees whose tests see all the columns at once."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fastml._base import draw_seed, seeded_clone
from fastml._core import native
from fastml._parameters import NONE, Rule
from fastml._predictors import ForestOutput
from fastml._types import ClassWeight, Data, Floats, Indices, Matrix, Seed
from fastml.frozen._forest import FrozenForest
from fastml.tree._directions import Design, best_linear_test
from fastml.tree._docs import with_tree_docs
from fastml.tree._learner import Examples, OneOutput, TreeClassifier
from fastml.tree._settings import CLASS_RULES, Splitter
from fastml.tree._single import SingleTree
from fastml.tree._structure import Test, Tree

_VISIT = np.dtype([("row", np.int64), ("node", np.int64), ("share", np.float64)])


@with_tree_docs
class ObliqueTreeClassifier(OneOutput, TreeClassifier, SingleTree):
    """A tree with a linear test in each node, or any classifier.

    Both see a category as a column of its own, and a gap as its column's mean.

    Parameters
    ----------
    node_estimator : classifier, optional
        A copy is fitted in each node, which then has a branch for each class that it predicts. By default, a node
        takes the best cut along any column, or any direction that parts one class from the rest.
    %(classes)s
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, ccp_alpha
        As in `DecisionTreeClassifier`.
    random_state : int or RandomState, optional
        For the copies of `node_estimator`.
    %(run)s

    Attributes
    ----------
    tree_ : Tree
    classes_ : ndarray
    node_estimators_ : list
        If there is a `node_estimator`. A node's `threshold` is the number of its copy.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((100, 2))
    >>> ObliqueTreeClassifier().fit(X, X[:, 0] > X[:, 1]).get_n_leaves()
    2
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SingleTree._rules,
        **CLASS_RULES,
        "node_estimator": NONE | Rule("a classifier", lambda given: hasattr(given, "fit") and is_classifier(given)),
    }

    node_estimator: Any
    node_estimators_: list[Any]
    _node_classes: list[Indices]  # the one that leads down each branch
    _design: Floats

    def __init__(
        self,
        node_estimator: Any = None,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        ccp_alpha: float = 0.0,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        categorical_features: Data = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _grow(self, job: native.Job, examples: Examples) -> Tree:
        X, y, weights = examples
        design, settings = Design.of(X, weights, self.categories_), self._settings(examples)
        columns, codes, tests = design.expand(X), y[:, 0].astype(np.int64), list[Any]()
        seed = draw_seed(self.random_state)
        settings = settings._replace(min_branch_weight=settings.min_leaf_share * weights.sum())

        def make_test(rows: Indices) -> Indices | None:
            if self.node_estimator is None:
                test, branches = best_linear_test(design, columns[rows], codes[rows], weights[rows], settings, job)
            else:
                test, branches = self._fit_copy(columns[rows], codes[rows], weights[rows], seed)
            if len(sizes := np.bincount(branches)) < 2 or sizes.min() < settings.min_leaf:
                return None
            if np.bincount(branches, weights[rows]).min() < settings.min_branch_weight:
                return None
            tests.append(test)
            return branches

        grower = self._grower(job, examples, settings._replace(splitter=Splitter.CALLERS), make_test)
        tree = self._as_tree(grower.grow(np.zeros(1, np.uint64))[0][0])
        for name in ("node_estimators_", "_node_classes", "_design"):
            vars(self).pop(name, None)
        if self.node_estimator is None:
            return _with_linear_tests(tree, tests)
        self._store(
            node_estimators_=[copy for copy, _ in tests],
            _node_classes=[each for _, each in tests],
            _design=design.terms,
        )
        return tree

    def _fit_copy(self, columns: Floats, codes: Indices, weights: Floats, seed: int) -> tuple[Any, Indices]:
        copy = seeded_clone(self.node_estimator, None if self.random_state is None else seed)
        if (weights == 1).all():
            copy.fit(columns, codes)
        elif has_fit_parameter(copy, "sample_weight"):
            copy.fit(columns, codes, sample_weight=weights)
        else:
            raise ValueError(f"The node_estimator, a {type(copy).__name__}, takes no sample or class weights.")
        classes, branches = np.unique(copy.predict(columns), return_inverse=True)
        return (copy, classes), branches

    def _trace(self, X: Matrix) -> NDArray[np.void]:
        if "_design" not in vars(self):
            return super()._trace(X)
        columns, draft = Design(self._design).expand(X), self.tree_._draft
        waiting, visited = [(0, np.arange(len(columns)))], []
        while waiting:
            node, rows = waiting.pop()
            visited.append(np.rec.fromarrays([rows, np.full(len(rows), node), np.ones(len(rows))], _VISIT))
            if draft.nodes["kind"][node] == Test.CUSTOM and len(rows):
                number, children = int(draft.nodes["threshold"][node]), list(draft.children(node))
                # A class that led nowhere in the fit follows most of the rows.
                ways = np.full(len(self.classes_), draft.nodes["weight"][children].argmax())
                ways[self._node_classes[number]] = range(len(children))
                branches = ways[self.node_estimators_[number].predict(columns[rows])]
                waiting += [(child, rows[branches == branch]) for branch, child in enumerate(children)]
        return np.sort(np.concatenate(visited), order=["row", "node"])

    def _predict(self, X: Data, output: ForestOutput) -> NDArray[Any]:
        if "_design" not in vars(self):
            return super()._predict(X, output)
        nodes = self._trace(self._read_X(X))["node"]
        leaves: Indices = nodes[self.tree_.children_left[nodes] < 0]
        if output == ForestOutput.LEAF_NUMBERS:
            return leaves
        shares: Floats = self.tree_.value[leaves, 0]
        return shares if output == ForestOutput.MEAN_VALUES else shares.argmax(axis=1, keepdims=True)

    def _freeze(self) -> FrozenForest:
        check_is_fitted(self)
        if "_design" in vars(self):
            raise TypeError("A tree with a node_estimator can't be frozen, because its tests run in Python.")
        return super()._freeze()

    @property
    def feature_importances_(self) -> Floats:
        raise AttributeError("An oblique tree's tests mix the features. Use scikit-learn's permutation_importance.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


def _with_linear_tests(tree: Tree, tests: list[Floats]) -> Tree:
    draft, lengths = tree.unpack(), np.array(list(map(len, tests)), np.int64)
    nodes, tested = draft.nodes, draft.nodes["kind"] == Test.CUSTOM
    numbers = nodes["threshold"][tested].astype(np.int64)
    nodes["kind"][tested], nodes["payload_length"][tested] = Test.LINEAR, lengths[numbers]
    nodes["payload"][tested] = (lengths.cumsum() - lengths)[numbers]
    return tree.repacked(draft._replace(payloads=np.concatenate([np.empty(0), *tests])))
