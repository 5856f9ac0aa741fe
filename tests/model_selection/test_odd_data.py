"""The functions that measure and compare models, on data as people hold it, and on bad data."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastml import ensemble, metrics, tree
from fastml import model_selection as selection

X = (4 * np.random.default_rng(0).random((16, 2))).round() / 4
Y = (X.sum(axis=1) + np.arange(16) % 3 / 4 > 1.2) * 1.0
STUMP, DEEP = (tree.DecisionTreeClassifier(max_depth=depth, random_state=0) for depth in (1, 3))
MEANS = tree.DecisionTreeRegressor(max_depth=1, random_state=0)
VOTERS, FITTED = [STUMP.fit(X, Y), DEEP.fit(X, Y)], MEANS.fit(X, Y)
FEW = {"random_state": 0}

# Each gives numbers from a table and its labels. Those in PAIRS take a column of scores for the table.
TABLES = {
    "spreads": lambda X, y: metrics.cluster_spreads(X, y)[1:],
    "dunn": metrics.dunn_index,
    "diversity": lambda X, y: ensemble.diversity(VOTERS, X, y).error,
    "ambiguity": lambda X, y: ensemble.error_ambiguity([FITTED, FITTED], X, y),
    "bootstrap": lambda X, y: selection.bootstrap_error(STUMP, X, y, 2, **FEW),
    "bias": lambda X, y: selection.bias_variance_decomposition(
        MEANS, np.c_[:4, :4], np.arange(4), X, y, n_rounds=2, **FEW
    )[:3],
    "split": lambda X, y: next(selection.BootstrapSplit(**FEW).split(X, y))[1],
    "friedman": lambda X, y: selection.friedman_test(X)[:2],
    "scores": lambda X, y: [each["gain"] for each in tree.split_scores(X, y).values()],
    "rules": lambda X, y: [rule.support for rule in tree.export_rules(DEEP, X, y)],
    "tree_": lambda X, y: DEEP.tree_.apply(X),
}
PAIRS = {
    "jaccard": lambda scores, y: metrics.pair_jaccard_score(y, y[::-1]),
    "break-even": lambda scores, y: metrics.break_even_point(y, scores),
    "mcnemar": lambda scores, y: selection.mcnemar_test(y, y, y[::-1]),
    "t": lambda scores, y: selection.corrected_t_test(scores, y, n_train=3, n_test=1),
}
FORMS = {
    "reversed": lambda values: np.flip(np.flip(values).copy()),
    "big-endian": lambda values: values.astype(">f8"),
    "float16": lambda values: values.astype(np.float16),
    "list": np.ndarray.tolist,
    "nullable": lambda values: (pd.DataFrame if values.ndim == 2 else pd.Series)(values).convert_dtypes(),
    "polars": lambda values: (pl.DataFrame if values.ndim == 2 else pl.Series)(values),
}
UNREAD = "0 sample|at least|minimum|empty|class|cluster"
BAD = {
    "no rows": (lambda X, y: (X[:0], y[:0]), UNREAD),
    "one row": (lambda X, y: (X[:1], y[:1]), UNREAD),
    "short y": (lambda X, y: (X, y[:-1]), "inconsistent|each of"),
    "deep X": (lambda X, y: (X[..., None, None], y), "dim|shape"),
    "NaN": (lambda X, y: (np.where(X == 0, np.nan, X), y), "NaN"),
    "infinity": (lambda X, y: (np.where(X == 0, np.inf, X), y), "inf"),
    "1e300": (lambda X, y: (X * 1e300, y), "overflow|large"),
    "NaN in y": (lambda X, y: (X, np.where(y == 0, np.nan, y)), "NaN"),
    "y of 1e300": (lambda X, y: (X, y * 1e300), "overflow|large|class|label|continuous"),
}


def _case(name):
    return (TABLES[name], X) if name in TABLES else (PAIRS[name], X[:, 0])


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("name", TABLES | PAIRS)
def test_data_as_people_hold_it(name, subtests):
    function, X = _case(name)
    expected = function(X, Y)
    held = {form: (hold(X), hold(Y)) for form, hold in FORMS.items()}
    held |= {"object": (X.astype(object), Y), "boolean": (X, Y > 0)}
    if name not in ("diversity", "ambiguity", "bias", "rules", "t"):
        held["text"] = X, np.where(Y, "yes", "no")
    for form, data in held.items():
        with subtests.test(form):
            assert_allclose(function(*data), expected)


@pytest.mark.filterwarnings("ignore:Clustering metrics expects discrete")
@pytest.mark.parametrize("name", TABLES | PAIRS)
def test_bad_data_is_right_or_loud(name, subtests):
    function, X = _case(name)
    for form, (spoil, cause) in BAD.items():
        with subtests.test(form):
            try:
                found = function(*spoil(X, Y))
            except (ValueError, TypeError) as error:
                assert re.search(cause, str(error))  # noqa: PT017
            else:
                assert not np.isnan(found).any()
