"""Random forests, and extremely randomised trees."""

from collections.abc import Callable
from typing import Any

from fastml._types import Data, Seed
from fastml.ensemble._forest import ForestClassifier, ForestRegressor
from fastml.tree._docs import with_tree_docs


@with_tree_docs
class RandomForestClassifier(ForestClassifier):
    """Classification trees, each on its own sample of the rows, and each node on its own sample of the features.

    Parameters
    ----------
    n_estimators : int, default=100
    bootstrap : bool, default=True
        Grow each tree on rows drawn in proportion to their weights.
    max_samples : int or float, optional
        How many to draw, or what share of the total weight. By default, as many as there are rows.
    oob_score : bool or callable, default=False
        Score each row by the trees that did not draw it: by `score`'s metric, or by `oob_score(y, predicted)`.
    warm_start : bool, default=False
        Keep the trees that there are, and add more.
    voting : {"soft", "hard"}, default="soft"
        Average the leaves' shares of the classes, or give each tree one vote.
    %(classes)s
        "balanced_subsample" balances each tree's sample.
    %(growth)s
    %(run)s

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        They predict the numbers of `classes_`.
    oob_score_, oob_decision_function_
    %(attributes)s

    Examples
    --------
    >>> X = [[shade, size] for shade in ("red", "green") for size in range(5)]
    >>> RandomForestClassifier(random_state=0).fit(X, [1] * 5 + [0] * 5).predict([["green", 2.5]])
    array([0])
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool | int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        voting: str = "soft",
        max_bins: int | None = None,
        categorical_features: Data = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


@with_tree_docs
class RandomForestRegressor(ForestRegressor):
    """The mean of regression trees, each grown on its own sample of the rows.

    Parameters
    ----------
    n_estimators : int, default=100
    bootstrap : bool, default=True
        Grow each tree on rows drawn in proportion to their weights.
    max_samples : int or float, optional
        How many to draw, or what share of the total weight. By default, as many as there are rows.
    oob_score : bool or callable, default=False
        Score each row by the trees that did not draw it: by `score`'s metric, or by `oob_score(y, predicted)`.
    warm_start : bool, default=False
        Keep the trees that there are, and add more.
    %(values)s
    %(growth)s
    %(run)s

    Attributes
    ----------
    estimators_ : list of DecisionTreeRegressor
    oob_score_, oob_prediction_
    %(attributes)s

    Examples
    --------
    >>> RandomForestRegressor(random_state=0).fit([[x] for x in range(50)], range(50)).predict([[20]]).round()
    array([20.])
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool | int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        max_bins: int | None = None,
        categorical_features: Data = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesClassifier(ForestClassifier):
    """As `RandomForestClassifier`, but each node tries one random cut of each number, and by default on all rows."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool | int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        voting: str = "soft",
        max_bins: int | None = None,
        categorical_features: Data = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesRegressor(ForestRegressor):
    """As `RandomForestRegressor`, but each node tries one random cut of each number, and by default on all rows."""

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool | int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        max_bins: int | None = None,
        categorical_features: Data = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
