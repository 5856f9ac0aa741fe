"""CART against scikit-learn's, and against a search of every split."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.tree
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, wavy
from sklearn.base import clone

from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text


def problem(kind, rows=700):
    """Real weights leave no ties but in the smallest nodes. X is exact in float32, which scikit-learn rounds to."""
    X, y = labelled(rows, classes=kind) if isinstance(kind, int) else wavy(rows)
    if kind == "labels":
        y = np.column_stack([y > 0, np.digitize(X[:, 0] + y, [-1, 1])])
    elif kind == "targets":
        y = np.column_stack([y, X[:, 1] * y])
    elif kind == "counts":
        y = np.exp(y)
    return X.astype(np.float32).astype(float), y, np.random.default_rng(1).uniform(0.5, 2, rows)


def both(kind, **parameters):
    parameters.setdefault("random_state", 0)
    name = "DecisionTreeClassifier" if isinstance(kind, int) or kind == "labels" else "DecisionTreeRegressor"
    return globals()[name](**parameters), getattr(sklearn.tree, name)(**parameters)


def assert_same_tree(ours, theirs):
    for name in ("children_left", "children_right", "feature", "n_node_samples", "max_depth", "n_leaves", "n_classes"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    for name in ("threshold", "impurity", "weighted_n_node_samples", "value"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=1e-11, err_msg=name)


@pytest.mark.parametrize("rows", [300, 6000])
@pytest.mark.parametrize(
    ("kind", "criterion"),
    [
        *((kind, criterion) for kind in (2, 5, "labels") for criterion in ("gini", "entropy")),
        ("value", "squared_error"),
        ("targets", "squared_error"),
        ("counts", "poisson"),
    ],
)
def test_grows_scikit_learns_tree(kind, criterion, rows):
    X, y, weights = problem(kind, rows)
    parameters = {"criterion": criterion, "min_samples_leaf": 4 + rows // 60, "min_impurity_decrease": 1.5 / rows}
    ours, theirs = (model.fit(X, y, weights) for model in both(kind, **parameters))
    assert_same_tree(ours.tree_, theirs.tree_)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0


@pytest.mark.parametrize("kind", [2, "value"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 3},
        {"min_samples_split": 0.3},
        {"min_weight_fraction_leaf": 0.08},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.01},
        {"max_depth": 3, "monotonic_cst": [1, -1, 0, 1]},
    ],
    ids=str,
)
def test_each_limit(kind, parameters):
    X, y, weights = problem(kind)
    ours, theirs = (model.fit(X[:, :4], y, weights) for model in both(kind, **parameters))
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    method = "predict_proba" if kind == 2 else "predict"
    assert_allclose(getattr(ours, method)(X[:, :4]), getattr(theirs, method)(X[:, :4]))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 2: 0.5}])
def test_class_weights(class_weight):
    X, y, _ = problem(3)
    assert_same_tree(*(model.fit(X, y).tree_ for model in both(3, max_depth=2, class_weight=class_weight)))


def test_absolute_error():
    X, y, weights = problem("value")
    assert_same_tree(*(model.fit(X, y, weights).tree_ for model in both(0.0, max_depth=3, criterion="absolute_error")))


@pytest.mark.parametrize("rows", [700, 9000])
@pytest.mark.parametrize("kind", [2, 4, "value"])
def test_gaps_go_as_in_scikit_learn(kind, rows):
    X, y, weights = problem(kind, rows)
    X[np.random.default_rng(2).random(X.shape) < 0.1 + 0.2 * (y > 0)[:, None]] = np.nan
    ours, theirs = (model.fit(X, y, weights) for model in both(kind, max_depth=3, min_samples_leaf=10))
    assert_same_tree(ours.tree_, theirs.tree_)
    assert_array_equal(
        ours.tree_.missing_go_to_left[ours.tree_.feature >= 0],
        theirs.tree_.missing_go_to_left[theirs.tree_.feature >= 0],
    )
    assert_array_equal(ours.apply(X), theirs.apply(X))


def test_pruning_path():
    X, y, weights = problem("value", 120)
    ours, theirs = (model.cost_complexity_pruning_path(X, y, weights) for model in both("value"))
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    assert_allclose(ours.impurities, theirs.impurities, atol=1e-12)


def test_text_is_scikit_learns():
    X, y, weights = problem(3)
    ours, theirs = (model.fit(X, y, weights) for model in both(3, max_depth=2))
    assert export_text(ours, decimals=2).split() == sklearn.tree.export_text(theirs).split()


def least_squares_after_a_cut(X, targets, weights):
    """Over every feature and threshold."""
    centred = targets - np.average(targets, 0, weights)
    best = 0
    for column in X.T:
        order = column.argsort()
        left, sums = weights[order].cumsum()[:-1], (centred * weights[:, None])[order].cumsum(axis=0)[:-1]
        gains = (sums**2).sum(axis=1) * (1 / left + 1 / weights[order][::-1].cumsum()[-2::-1])
        best = max(best, gains[np.diff(column[order]) > 0].max(initial=0))
    return weights @ (centred**2).sum(axis=1) - best


@pytest.mark.usefixtures("cpu_level")
@given(
    rows=st.sampled_from([2, 7, 40, 300, 1500, 5000]),
    features=st.sampled_from([1, 3, 8, 11, 40]),
    levels=st.sampled_from([1, 4, 70, 1e9]),
    classes=st.sampled_from([0, 0, 2, 2, 3, 12]),
    rarity=st.sampled_from([0, 2.5]),
    weighing=st.sampled_from(["none", "whole", "real"]),
    seed=st.integers(0, 99),
)
def test_every_node_has_the_best_cut(rows, features, levels, classes, rarity, weighing, seed):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((rows, features)) * levels).round()
    y = np.sin(X[:, :3] / levels).sum(axis=1) + rng.standard_normal(rows)
    y = np.digitize(y - rarity, np.linspace(0, 2, classes - 1)) if classes else y * np.exp(rarity * y)
    weights = {"none": np.ones(rows), "whole": rng.integers(1, 5, rows), "real": rng.lognormal(0, 2, rows)}[weighing]
    model = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(random_state=0).fit(X, y, weights)
    tree, paths = model.tree_, sp.csr_array(model.decision_path(X).T)
    targets, weighted = np.eye(classes)[y] if classes else y[:, None], tree.impurity * tree.weighted_n_node_samples
    inner = np.flatnonzero(tree.feature >= 0)
    for node in [*inner[np.argsort(-tree.n_node_samples[inner])[:25]], *rng.permutation(inner)[:25]]:
        held = paths[[node]].indices
        expected = least_squares_after_a_cut(X[held], targets[held], weights[held].astype(float))
        assert weighted[tree.children(node)].sum() == pytest.approx(expected, abs=1e-9 * weighted[node])
    for leaf in np.flatnonzero((tree.feature < 0) & (tree.impurity > 0))[:25]:
        assert not np.ptp(X[paths[[leaf]].indices], axis=0).any()


@pytest.mark.parametrize("kind", [2, 3, "value"])
@pytest.mark.parametrize("count", [5, 11])
def test_the_best_subset_of_categories(kind, count):
    if (kind, count) == (3, 11):
        count = 8  # beyond which only each class's order is tried
    _, y, weights = problem(kind)
    codes = np.random.default_rng(3).integers(count, size=len(y))
    tree = both(kind, max_depth=1)[0].fit(pd.DataFrame({"kind": [f"k{code}" for code in codes]}), y, weights).tree_
    subsets = [subset for size in range(1, count // 2 + 1) for subset in combinations(range(count), size)]
    sides = np.column_stack([np.isin(codes, subset) for subset in subsets]).astype(float)
    expected = least_squares_after_a_cut(sides, y[:, None] if kind == "value" else np.eye(kind)[y], weights)
    assert (tree.impurity * tree.weighted_n_node_samples)[1:].sum() == pytest.approx(expected)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array])
@pytest.mark.parametrize("density", [0.05, 0.6])
@pytest.mark.parametrize("kind", [3, "value"])
def test_sparse_equals_dense(form, density, kind):
    X, y, weights = problem(kind)
    X *= np.random.default_rng(4).random(X.shape) < density
    model = both(kind, random_state=0, max_depth=8)[0]
    assert_same_tree(clone(model).fit(form(X), y, weights).tree_, model.fit(X, y, weights).tree_)
    assert_array_equal(model.apply(form(X)), model.apply(X))


def test_the_error_criterion_finds_the_stump_with_fewest_mistakes():
    X, y, weights = problem(2)
    stump = DecisionTreeClassifier(criterion="error", max_depth=1).fit(X, y, weights)
    wrong = np.array([weights @ ((column > cut) != y) for column in X.T for cut in column])
    assert weights @ (stump.predict(X) != y) == pytest.approx(min(wrong.min(), weights.sum() - wrong.max()))


def test_bins_limit_the_thresholds():
    X, y, _ = problem("value", 3000)
    tree = DecisionTreeRegressor(max_bins=8).fit(X[:, :1], y).tree_
    shares = (X[:, :1] <= np.sort(tree.threshold[tree.feature == 0])).mean(axis=0)
    assert_allclose(shares, np.arange(1, 8) / 8, atol=1e-3)


def test_random_cuts_are_even_and_still_fit():
    X, y, _ = problem("value", 200)
    assert DecisionTreeRegressor(splitter="random").fit(X, y).score(X, y) == 1
    stumps = (DecisionTreeRegressor(splitter="random", random_state=seed) for seed in range(300))
    cuts = [stump.fit([[0], [1], [10]], [0, 1, 2]).tree_.threshold[0] for stump in stumps]
    assert_allclose(np.quantile(cuts, [0.1, 0.5, 0.9]), [1, 5, 9], atol=0.8)


def test_pre_pruning_keeps_only_splits_that_help_and_post_pruning_sees_further():
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [6, 4, 4, 5], axis=0)
    y, X_val, y_val = X[:, 0] ^ X[:, 1], [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y, X_val=X_val, y_val=y_val).get_n_leaves() == 1
    assert DecisionTreeClassifier().fit(X, y).prune(X_val, y_val).get_n_leaves() == 4


@pytest.mark.parametrize("kind", [3, "value"])
def test_reduced_error_pruning_finds_the_best_subtree(kind):
    X, y, _ = problem(kind)
    model = both(kind, random_state=0)[0].fit(X[:400], y[:400])
    tree, paths, held = model.tree_, model.decision_path(X[400:]).toarray() > 0, y[400:]

    def least_error(node):
        value, reached = tree.value[node, 0], held[paths[:, node]]
        own = ((reached - value) ** 2 if kind == "value" else reached != value.argmax()).sum()
        return min(own, sum(map(least_error, tree.children(node)))) if tree.children(node) else own

    predicted = model.prune(X[400:], held).predict(X[400:])
    assert ((predicted - held) ** 2 if kind == "value" else predicted != held).sum() == pytest.approx(least_error(0))
    assert model.get_n_leaves() < tree.n_leaves / 2
