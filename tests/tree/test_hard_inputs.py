"""Data as people hold it, and the faults that trees are known for."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, orchard, wavy
from sklearn.base import clone

from fastml import freeze
from fastml.ensemble import AdaBoostClassifier, RandomForestClassifier
from fastml.tree import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    ObliqueTreeClassifier,
    export_rules,
    export_text,
)

TREES = [DecisionTreeClassifier(random_state=0), ID3Classifier(), C45Classifier(), ObliqueTreeClassifier()]
MODELS = [*TREES, RandomForestClassifier(5, random_state=0), AdaBoostClassifier(n_estimators=5, random_state=0)]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("scale", [1e-9, 1e-300, 1e300])
def test_the_scale_of_features_changes_nothing(model, scale):
    X, y = labelled()
    model = clone(model).set_params(categorical_features=None) if isinstance(model, ID3Classifier) else clone(model)
    assert_allclose(clone(model).fit(X * scale, y).predict_proba(X * scale), model.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("scale", "shift"), [(2**-34, 0), (1, 1e9)])
def test_the_scale_of_targets_changes_nothing(criterion, scale, shift):
    X, y = wavy(2000)
    y = (y * 2**20).round() / 2**20  # which the shift then leaves exact
    plain, moved = (
        DecisionTreeRegressor(criterion=criterion, random_state=0).fit(X, t) for t in (y, y * scale + shift)
    )
    assert_array_equal(moved.tree_.threshold, plain.tree_.threshold)
    assert_array_equal(moved.predict(X), y * scale + shift)


@pytest.mark.parametrize("X", [1.7e9 + np.arange(50.0), 1 + np.arange(50) * 2.0**-52], ids=["seconds", "neighbours"])
def test_close_values_split(X):
    y = np.arange(50) % 2
    model = DecisionTreeClassifier().fit(X[:, None], y)
    assert_array_equal(model.predict(X[:, None]), y)
    assert_array_equal(freeze(model).predict(X[:, None]), y)


@pytest.mark.parametrize("model", [TREES[0], *MODELS[-2:]], ids=repr)
def test_being_missing_can_give_the_class(model):
    y = np.arange(40) % 2
    X = np.where(y, np.nan, 1)[:, None]
    assert_array_equal(clone(model).fit(X, y).predict([[1], [np.nan], [7]]), [0, 1, 0])


def test_a_very_deep_tree():
    X, y = np.arange(20_000)[:, None], np.arange(20_000) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert model.get_depth() > 5000
    assert_array_equal(model.predict(X), y)
    assert model.feature_importances_ == [1]


@pytest.mark.parametrize("model", TREES[:3], ids=repr)
def test_the_users_own_words(model):
    X = pd.DataFrame({"颜色": ["红", "绿", "红", "黄"] * 5, "$重量$": [1.5] * 20})
    model = clone(model).fit(X, ["好", "坏", "好", "坏"] * 5)
    assert "if 颜色 = 红 then 好" in str(export_rules(model))
    assert "|--- 颜色 = 红\n|   |--- class: 好" in export_text(model)
    unseen, missing = (X[:1].assign(颜色=[value]) for value in ("紫", None))
    assert_array_equal(model.predict_proba(unseen), model.predict_proba(missing))


FORMS = {
    "objects": lambda X: X.astype(object),
    "strings": lambda X: X.astype({"colour": "string", "size": "Float64"}),
    "categories": lambda X: X.astype({"colour": pd.CategoricalDtype(["yellow", "unused", "red", "green"])}),
    "polars": lambda X: pl.DataFrame(
        {name: X[name].astype(object).where(X[name].notna(), None).tolist() for name in X}
    ),
    "enum": lambda X: FORMS["polars"](X).cast({"colour": pl.Enum(["red", "yellow", "green"])}),
}


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_categories_match_by_value(model, form):
    X, y = orchard()
    fitted = clone(model).fit(X, y)
    expected = fitted.predict_proba(X)
    assert_allclose(clone(model).fit(FORMS[form](X), y).predict_proba(X), expected)
    for predictor in (fitted, freeze(fitted)):
        assert_allclose(predictor.predict_proba(FORMS[form](X)), expected)
        assert_allclose(predictor.predict_proba(FORMS[form](X[7:8])), expected[7:8])
    assert_allclose(clone(model).fit(rows := X.to_numpy().tolist(), y).predict_proba(rows), expected)


def test_numbers_can_be_categories():
    X, y = np.arange(60)[:, None] % 6 * 10, np.arange(60) % 2
    for chosen in ([0], [True]):
        model = DecisionTreeClassifier(categorical_features=chosen).fit(X, y)
        assert (model.get_n_leaves(), model.score(X.astype(np.float32), y)) == (2, 1)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_bad_input_is_named(model):
    X, y = orchard()
    fitted = clone(model).fit(X, y)
    with pytest.raises(ValueError, match="'size' of X held real numbers"):
        fitted.predict(X.assign(size="large"))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X[X.columns[::-1]])
    for call in (fitted.predict, lambda X: clone(model).fit(X, y)):
        with pytest.raises(ValueError, match="infinity"):
            call(X.assign(size=np.inf))


def test_a_tree_refuses_edits():
    tree = DecisionTreeClassifier().fit(*labelled()).tree_
    with pytest.raises(ValueError, match="read-only"):
        tree.children_left[0] = -1
    with pytest.raises(AttributeError, match="can't be changed"):
        tree.threshold = tree.threshold + 1


@pytest.mark.parametrize("outputs", [1, 2])
def test_the_trees_own_methods_agree_with_its_models(outputs):
    X, y = labelled(40)
    model = DecisionTreeClassifier(max_depth=3).fit(X, np.c_[y, y > 0][:, :outputs])
    tree, leaves = model.tree_, model.apply(X)
    assert_array_equal(tree.apply(X), leaves)
    assert_array_equal(tree.predict(X), tree.value[leaves, 0] if outputs == 1 else tree.value[leaves])
    assert (tree.decision_path(X) != model.decision_path(X)).nnz == 0
    assert_array_equal(pickle.loads(pickle.dumps(tree)).apply(X), leaves)
