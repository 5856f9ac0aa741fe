"""The functions that the survey times. Each takes a way to find a contender's names, and X and y, and makes a call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .subjects import FEW, MANY, SOME, Subject

Find = Callable[[str], Any]
Maker = Callable[[Any, Find, np.ndarray, np.ndarray], Callable[[], Any]]


def _tree(find: Find, X: np.ndarray, y: np.ndarray) -> Any:
    return find("tree.DecisionTreeClassifier")(max_depth=8, random_state=0).fit(X, y)


def _forest(find: Find, kind: str, X: np.ndarray, y: np.ndarray) -> Any:
    return find(f"ensemble.RandomForest{kind}")(10, max_depth=6, random_state=0).fit(X, y)


def _of(*columns: int, **keywords: Any) -> Maker:
    return lambda f, find, X, y: partial(f, *X.T[list(columns)].copy(), **keywords)


def _learner(find: Find) -> Any:
    return find("naive_bayes.GaussianNB")()


_MAKERS: dict[tuple[str, str, int], Maker] = {
    **{(f"timeseries.{name}", "rows", MANY): _of(0, nlags=40) for name in ("acf", "pacf")},
    **{(f"timeseries.{name}", "rows", MANY): _of(0) for name in ("acovf", "ljung_box")},
    **{(f"timeseries.{name}", "rows", MANY): _of(0, 1) for name in ("ccf", "ccovf")},
    **{
        (f"timeseries.{name}_function", "rows", MANY): lambda f, find, X, y: partial(f, X)
        for name in ("mean", "variance")
    },
    ("cluster.kmeans_plusplus", "rows", MANY): lambda f, find, X, y: partial(f, X, 8, random_state=0),
    ("svm.l1_min_c", "classes", MANY): lambda f, find, X, y: partial(f, X, y),
    ("tree.export_text", "classes", SOME): lambda f, find, X, y: partial(f, _tree(find, X, y)),
    ("tree.export_rules", "classes", SOME): lambda f, find, X, y: partial(f, _tree(find, X, y), X, y),
    ("tree.split_scores", "classes", MANY): lambda f, find, X, y: partial(f, X, y),
    ("ensemble.diversity", "classes", SOME): lambda f, find, X, y: partial(f, _forest(find, "Classifier", X, y), X, y),
    ("ensemble.error_ambiguity", "values", SOME): lambda f, find, X, y: partial(
        f, _forest(find, "Regressor", X, y), X, y
    ),
    ("kernels.gram", "rows", FEW): lambda f, find, X, y: partial(f, find("kernels.RBF")(3), X),
    ("metrics.pair_jaccard_score", "classes", MANY): lambda f, find, X, y: partial(f, y, X[:, 0] > 0),
    ("metrics.break_even_point", "binary", MANY): lambda f, find, X, y: partial(f, y, X[:, 0]),
    ("metrics.cluster_spreads", "classes", SOME // 2): lambda f, find, X, y: partial(f, X, y),
    ("metrics.dunn_index", "classes", SOME // 2): lambda f, find, X, y: partial(f, X, y),
    ("model_selection.bootstrap_error", "classes", SOME): lambda f, find, X, y: partial(f, _learner(find), X, y, 10),
    ("model_selection.bias_variance_decomposition", "classes", SOME): lambda f, find, X, y: partial(
        f, _learner(find), X, y, X, y
    ),
    ("model_selection.five_by_two_test", "classes", SOME): lambda f, find, X, y: partial(
        f, _learner(find), _tree(find, X, y), X, y
    ),
    ("model_selection.mcnemar_test", "binary", MANY): lambda f, find, X, y: partial(f, y, X[:, 0] > 0, X[:, 1] > 0),
    ("model_selection.friedman_test", "rows", FEW): lambda f, find, X, y: partial(f, X),
}
FUNCTIONS = [Subject(*key) for key in _MAKERS]
MAKERS = {key[0]: maker for key, maker in _MAKERS.items()}
