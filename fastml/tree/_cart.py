"""CART: trees that split in two."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray

from fastml._parameters import Rule
from fastml._types import Data, Floats, Seed
from fastml.tree._docs import with_tree_docs
from fastml.tree._learner import TreeClassifier, TreeRegressor
from fastml.tree._settings import CLASS_RULES, VALUE_RULES
from fastml.tree._single import SingleTree


@with_tree_docs
class DecisionTreeClassifier(TreeClassifier, SingleTree):
    """A classification tree. Each node cuts a number, or parts a column's categories in two, and sends gaps one way.

    Parameters
    ----------
    %(classes)s
    splitter : {"best", "random"}, default="best"
        "random" tries one random cut of each number.
    %(growth)s
    %(run)s

    Attributes
    ----------
    tree_ : Tree
    classes_ : ndarray, or a list of them for several outputs
    %(attributes)s

    Examples
    --------
    >>> X = [["red", 1.0], ["green", 2.0], ["blue", None], ["red", 4.0]]
    >>> DecisionTreeClassifier().fit(X, ["ripe", "raw", "raw", "ripe"]).predict([["red", 2.0]]).tolist()
    ['ripe']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**SingleTree._rules, **CLASS_RULES}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Data = None,
        max_bins: int | None = None,
        categorical_features: Data = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Data, check_input: bool = True) -> NDArray[Any]:
        """The most probable class of each row, or a column of them for each of several outputs."""
        return TreeClassifier.predict(self, X)

    def predict_proba(self, X: Data, check_input: bool = True) -> Any:
        """The classes' shares of each row's leaf. Several outputs give a list of such arrays."""
        return TreeClassifier.predict_proba(self, X)


@with_tree_docs
class DecisionTreeRegressor(TreeRegressor, SingleTree):
    """A regression tree, for one target or several. It splits as `DecisionTreeClassifier` does.

    Parameters
    ----------
    %(values)s
    splitter : {"best", "random"}, default="best"
    %(growth)s
    %(run)s

    Attributes
    ----------
    tree_ : Tree
    %(attributes)s

    Examples
    --------
    >>> DecisionTreeRegressor(max_depth=1).fit([[0], [1], [8], [9]], [1, 2, 6, 8]).predict([[2], [7]])
    array([1.5, 7. ])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**SingleTree._rules, **VALUE_RULES}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Data = None,
        max_bins: int | None = None,
        categorical_features: Data = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Data, check_input: bool = True) -> Floats:
        """The value of each row's leaf, or a column of them for each of several targets."""
        return TreeRegressor.predict(self, X)
