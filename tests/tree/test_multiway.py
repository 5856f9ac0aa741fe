"""ID3 and C4.5, against a slow and obvious version."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import orchard
from scipy.stats import binom, entropy

from fastml.tree import C45Classifier, ID3Classifier, split_scores


def best_test(column, y, weights, least):
    """Its gain, its split information, and the rows of each branch."""
    known = column.notna().to_numpy()
    values = np.sort(column.dropna().unique().tolist())
    if column.dtype == float:
        tests = [[(column <= cut).to_numpy(), (column > cut).to_numpy()] for cut in values[:-1]]
    else:
        tests = [[(column == value).to_numpy() for value in values]]

    def bits(rows):
        return weights[rows].sum() * entropy(np.bincount(y[rows], weights[rows]), base=2)

    def scored(branches):
        sizes = [weights[rows].sum() for rows in [*branches, ~known]]
        return (bits(known) - sum(map(bits, branches))) / weights.sum(), entropy(sizes, base=2), branches

    allowed = [each for each in tests if sum(weights[rows].sum() >= least - 1e-9 for rows in each) >= 2]
    return max(map(scored, allowed), key=lambda test: round(test[0], 11), default=None)


def grown_shares(X, y, weights, by_ratio, least, depth):
    """What the tree predicts for its own rows."""
    own = np.tile(np.bincount(y, weights, 3) / weights.sum(), (len(y), 1))
    tests = [test for name in X if (test := best_test(X[name], y, weights, least))]
    if not (tests and depth and np.ptp(y)):
        return own
    mean = np.mean([gain for gain, *_ in tests])
    tests = [test for test in tests if not by_ratio or test[0] >= mean - 1e-12]
    branches = max(tests, key=lambda test: round(test[0] / test[1] ** by_ratio, 11))[2]
    gaps, shares = ~np.any(branches, axis=0), np.zeros_like(own)
    for rows in branches:
        parts = rows + gaps * weights[rows].sum() / weights[~gaps].sum()
        held = parts > 0
        below = grown_shares(X[held], y[held], (weights * parts)[held], by_ratio, least, depth - 1)
        shares[held] += parts[held, None] * below
    return shares


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", [ID3Classifier(max_depth=4), C45Classifier(max_depth=4, confidence=None)], ids=repr)
def test_grows_the_textbooks_tree(model, seed):
    X, labels = orchard(70, seed)
    y, weights = np.unique(labels, return_inverse=True)[1], np.random.default_rng(seed).uniform(1, 2, 70)
    expected = grown_shares(X, y, weights, isinstance(model, C45Classifier), model.min_cases, 4)
    assert_allclose(model.fit(X, y, weights).predict_proba(X), expected, atol=1e-9)


def test_split_scores():
    X, labels = orchard(80)
    y, scores = np.unique(labels, return_inverse=True)[1], split_scores(X, labels)
    for name in X:
        gain, information, _ = best_test(X[name], y, np.ones(80), 0)
        assert (scores[name]["gain"], scores[name]["gain_ratio"]) == pytest.approx((gain, gain / information))
    assert split_scores([["a"], ["a"], ["a"], ["b"]], [0, 0, 1, 1])[0]["gini"] == pytest.approx(3 / 4 * 4 / 9)


def test_a_branch_with_no_rows_is_like_its_parent():
    rows = [("wet", "a", 0)] * 2 + [("wet", "b", 1)] + [("dry", kind, 2) for kind in "aabbc"]
    table = pd.DataFrame(rows, columns=["soil", "kind", "y"])
    model = ID3Classifier().fit(table[["soil", "kind"]], table.y)
    assert_allclose(model.predict_proba(pd.DataFrame({"soil": ["wet"], "kind": ["c"]})), [[2 / 3, 1 / 3, 0]])


def test_id3_takes_whole_numbers_as_categories():
    X, y = np.arange(30)[:, None] % 3, np.arange(30) % 3
    assert [ID3Classifier(categorical_features=each).fit(X, y).get_depth() for each in ("auto", None)] == [1, 2]


@pytest.mark.parametrize("confidence", [0.05, 0.25, 0.9])
def test_pruning_leaves_the_least_pessimistic_error(confidence):
    X, y = orchard(400, gaps=0)
    rates = np.linspace(0, 1, 20_001)

    def pessimistic(tree, node, may_prune):
        cases = tree.weighted_n_node_samples[node]
        own = cases * rates[binom.cdf(round(cases * (1 - tree.value[node].max())), cases, rates) >= confidence].max()
        below = sum(pessimistic(tree, child, may_prune) for child in tree.children(node))
        return own if not tree.children(node) else min(own, below) if may_prune else below

    whole, pruned = (C45Classifier(confidence=each).fit(X, y).tree_ for each in (None, confidence))
    assert pruned.n_leaves < whole.n_leaves
    assert pessimistic(pruned, 0, False) == pytest.approx(pessimistic(whole, 0, True), rel=1e-3)
