import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reference import orchard

from fastml.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    ObliqueTreeClassifier,
    export_rules,
    export_text,
)


@pytest.mark.parametrize(
    ("kind", "gaps"),
    [
        (DecisionTreeClassifier, 0.1),
        (DecisionTreeRegressor, 0.1),
        (ObliqueTreeClassifier, 0.1),
        (ID3Classifier, 0),
        (C45Classifier, 0),
    ],
)
def test_a_rule_for_each_leaf_predicts_as_the_tree_does(kind, gaps):
    X, y = orchard(gaps=gaps)
    model = kind().fit(X, (y == "sell") + np.arange(len(y)) / 99 if kind is DecisionTreeRegressor else y)
    rules, new = pickle.loads(pickle.dumps(export_rules(model))), orchard(seed=1, gaps=gaps)[0]
    assert len(rules) == model.get_n_leaves()
    assert sum(rule.support for rule in rules) == pytest.approx(len(X))
    assert_array_equal(rules.predict(new), model.predict(new))


def test_simplified_rules_find_the_concept_behind_a_tree():
    """A tree has to test one of the two pairs again in every branch of the other."""
    X = pd.DataFrame(list(product(["no", "yes"], repeat=5)) * 8, columns=list("abcde"))
    y = np.where((X.a == "yes") & (X.b == "yes") | (X.c == "yes") & (X.d == "yes"), "hit", "miss")
    rules = export_rules(C45Classifier().fit(X, y), X, y)
    hits = {frozenset(map(str, rule.conditions)) for rule in rules if rule.conclusion == "hit"}
    assert hits == {frozenset({"a = yes", "b = yes"}), frozenset({"c = yes", "d = yes"})}
    assert_array_equal(rules.predict(X), y)


def test_simplified_rules_are_fewer_and_no_worse():
    (X, y), (new, truth) = orchard(600), orchard(3000, seed=1)
    model = DecisionTreeClassifier(random_state=0).fit(X, y)
    rules = export_rules(model, X, y)
    assert len(rules) < model.get_n_leaves() / 4
    assert (rules.predict(new) == truth).mean() > model.score(new, truth)


def test_a_value_cannot_pass_for_a_line_of_the_tree():
    model = ID3Classifier().fit([["a\n|--- b"], ["c"]], [0, 1])
    assert len(export_text(model).splitlines()) == 4


def test_misuse_is_named():
    X, y = orchard()
    model = C45Classifier().fit(X, y)
    with pytest.raises(ValueError, match="X and y together"):
        export_rules(model, X)
    with pytest.raises(ValueError, match="must contain 3 elements"):
        export_text(model, feature_names=["one"])
