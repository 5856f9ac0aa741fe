"""Trees and their ensembles, frozen, and converted from scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, orchard, wavy
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from zoo import assert_same_predictions, predictions

from fastml import freeze, from_sklearn
from fastml.ensemble import RandomForestClassifier
from fastml.tree import C45Classifier

THEIRS = [
    tree.DecisionTreeClassifier(max_leaf_nodes=20),
    tree.DecisionTreeRegressor(criterion="absolute_error"),
    tree.ExtraTreeClassifier(),
    ensemble.RandomForestClassifier(9, min_samples_leaf=3),
    ensemble.RandomForestRegressor(9),
    ensemble.ExtraTreesRegressor(9),
    ensemble.AdaBoostClassifier(n_estimators=9),
    ensemble.AdaBoostRegressor(n_estimators=9),
]


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("theirs", THEIRS, ids=repr)
def test_scikit_learns_predict_the_same_even_at_their_thresholds(theirs):
    X, y = labelled(classes=3) if is_classifier(theirs) else wavy()
    if theirs.__sklearn_tags__().input_tags.allow_nan:
        X[::7, 1] = np.nan
    first = getattr(theirs.set_params(random_state=0).fit(X, y), "estimators_", [theirs])[0].tree_
    cuts = first.threshold[(first.feature >= 0) & np.isfinite(first.threshold)]
    near = np.outer(np.outer(cuts, 1 + np.linspace(-2e-7, 2e-7, 21)), np.ones(X.shape[1]))
    X = np.vstack([X, near])
    for ours in (from_sklearn(theirs), freeze(theirs)):
        assert_same_predictions(predictions(ours, X), predictions(theirs, X))
    assert_allclose(from_sklearn(theirs).feature_importances_, theirs.feature_importances_, atol=1e-12)


def test_a_converted_forest_can_grow_but_knows_no_samples():
    X, y = wavy()
    theirs = ensemble.RandomForestRegressor(3, warm_start=True).fit(X, y)
    ours = from_sklearn(theirs)
    with pytest.raises(AttributeError, match="scikit-learn"):
        ours.estimators_samples_  # noqa: B018
    assert len(ours.set_params(n_estimators=5).fit(X, y).estimators_) == 5
    with pytest.raises(ValueError, match="without the rows that they drew"):
        ours.set_params(n_estimators=6, oob_score=True).fit(X, y)


def test_boosted_learners_that_are_not_trees_convert_but_do_not_freeze():
    X, y = labelled()
    theirs = ensemble.AdaBoostClassifier(GaussianNB(), n_estimators=3).fit(X, y)
    assert_allclose(from_sklearn(theirs).predict_proba(X), theirs.predict_proba(X))
    with pytest.raises(TypeError, match="GaussianNBs can't be frozen"):
        freeze(theirs)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_gaps_pass_through_a_scaler(form):
    X, y = labelled()
    X[::5, 0] = np.nan
    pipeline = make_pipeline(MaxAbsScaler(), RandomForestClassifier(9, random_state=0)).fit(X, y)
    assert_allclose(freeze(pipeline).predict_proba(form(X * 0.9)), pipeline.predict_proba(X * 0.9))


def test_several_outputs():
    X, y = labelled(classes=3)
    model = RandomForestClassifier(9).fit(X, np.column_stack([y, y > 0]))
    assert_array_equal(freeze(model).predict(X), model.predict(X))
    assert_array_equal(np.hstack(freeze(model).predict_proba(X)), np.hstack(model.predict_proba(X)))


def test_the_c_function_takes_categories_that_are_numbers_as_they_are():
    X = np.array([[-5.0], [10], [30], [30]])
    model = C45Classifier(min_cases=1, confidence=None, categorical_features=[0]).fit(X, [0, 1, 2, 2])
    function = freeze(model).c_function("predict_proba")
    rows, out, workspace = np.array([[10.0], [30], [1]]), np.empty((3, 3)), function.new_workspace()
    assert not function.call(
        function.address, rows.ctypes.data, 3, 1, out.ctypes.data, workspace.ctypes.data, len(workspace)
    )
    assert_allclose(out, [[0, 1, 0], [0, 0, 1], [0.25, 0.25, 0.5]])


def test_one_row_of_text_and_the_c_function_on_its_codes():
    X, y = orchard(gaps=0)
    model = C45Classifier().fit(X, y)
    frozen, (colours, _, skins) = freeze(model), model.categories_
    expected = model.predict_proba(X[:1])[0]
    colour, size, skin = row = X.iloc[0].tolist()
    for given in (row, X.iloc[0]):
        assert_allclose(frozen.predict_proba(given), expected)
    function, out = frozen.c_function("predict_proba"), np.empty(3)
    codes, workspace = np.array([colours.index(colour), size, skins.index(skin)]), function.new_workspace()
    assert (
        function.call(function.address, codes.ctypes.data, 1, 3, out.ctypes.data, workspace.ctypes.data, len(workspace))
        == 0
    )
    assert_allclose(out, expected)
