import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from reference import interrupted, labelled, wavy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastml import ensemble
from fastml.ensemble import AdaBoostClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from fastml.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_as_good_as_scikit_learns(kind, task):
    X, y = labelled(3000, classes=3) if task == "Classifier" else wavy(3000)
    ours, theirs = (
        getattr(library, kind + task)(60, bootstrap=True, oob_score=True, random_state=0).fit(X[:1000], y[:1000])
        for library in (ensemble, sklearn.ensemble)
    )
    assert ours.score(X[1000:], y[1000:]) == pytest.approx(theirs.score(X[1000:], y[1000:]), abs=0.012)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.025)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)
    leaves = [np.mean([tree.get_n_leaves() for tree in forest]) for forest in (ours, theirs)]
    assert leaves[0] == pytest.approx(leaves[1], rel=0.04)


def test_each_tree_is_cart_on_its_sample():
    X, y = wavy(3000)
    forest = RandomForestRegressor(3, max_samples=0.7, random_state=0).fit(X, y)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        assert len(rows) == 2100
        assert_array_equal(
            tree.tree_.threshold, clone(tree).fit(X, y, np.bincount(rows, minlength=3000)).tree_.threshold
        )


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("rows", [1, 7, 300])
def test_it_is_the_mean_of_its_trees(voting, rows):
    X, y = labelled(classes=4)
    X[::9, 2] = np.nan
    forest = RandomForestClassifier(41, min_samples_leaf=4, voting=voting, oob_score=True, random_state=0).fit(X, y)
    shares = np.array([tree.predict_proba(X) for tree in forest])
    shares = shares if voting == "soft" else np.eye(4)[shares.argmax(axis=2)]
    assert_allclose(forest.predict_proba(X[:rows]), shares.mean(axis=0)[:rows])
    assert_array_equal(forest.apply(X[:rows]), np.column_stack([tree.apply(X[:rows]) for tree in forest]))
    left_out = np.array([~np.isin(np.arange(300), drawn) for drawn in forest.estimators_samples_])[..., None]
    assert_allclose(forest.oob_decision_function_, (shares * left_out).sum(axis=0) / left_out.sum(axis=0))


def test_weights_are_chances_of_being_drawn():
    X, y = labelled(100)
    weights = np.repeat([0, 1, 3, 6], 25)
    drawn = np.concatenate(RandomForestClassifier(random_state=0).fit(X, y, weights).estimators_samples_)
    assert_allclose(np.bincount(drawn // 25) / len(drawn), [0, 0.1, 0.3, 0.6], rtol=0.1)


def test_each_sample_can_be_balanced():
    X, y = labelled()
    forest = RandomForestClassifier(5, class_weight="balanced_subsample").fit(X, X[:, 0] + y > 1.5)
    assert_allclose([tree.tree_.value[0, 0] for tree in forest], 0.5)


def test_a_warm_start_equals_one_fit():
    X, y = wavy()
    forest = RandomForestRegressor(4, warm_start=True, random_state=0).fit(X, y).set_params(n_estimators=9).fit(X, y)
    assert_array_equal(forest.predict(X), clone(forest).fit(X, y).predict(X))


def test_a_change_to_the_members_takes_effect():
    X, y = wavy()
    forest = RandomForestRegressor(4).fit(X, y)
    del forest.estimators_[1:]
    assert_array_equal(forest.predict(X), forest[0].predict(X))
    assert_array_equal(forest[0].prune(X[:50], y[:50] * 0).predict(X), forest.predict(X))


def test_it_takes_under_half_of_scikit_learns_bytes():
    for name, data in [("RandomForestClassifier", labelled(classes=2)), ("RandomForestRegressor", wavy())]:
        X, y = (np.concatenate([each + shift * (each.dtype == float) for shift in (0, 0.3, 0.7)]) for each in data)
        ours, theirs = (pickle.dumps(getattr(library, name)(10).fit(X, y)) for library in (ensemble, sklearn.ensemble))
        assert len(ours) < len(theirs) / 2


REPEATABLE = [
    DecisionTreeClassifier(random_state=0),
    DecisionTreeRegressor(max_features=0.5, random_state=0),
    C45Classifier(max_depth=5),
    RandomForestClassifier(7, random_state=0),
    ExtraTreesRegressor(2, random_state=0),
    AdaBoostClassifier(n_estimators=5, random_state=0),
]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", REPEATABLE, ids=repr)
def test_same_bits_at_any_thread_count_and_for_one_row(model, classes):
    X, y = labelled(12_000, features=12, classes=classes)
    X[:, 3] = X[:, 0]  # a tie in every node
    methods = [
        getattr(
            fitted := clone(model).set_params(n_jobs=n_jobs).fit(X[:9000], y[:9000]), "predict_proba", fitted.predict
        )
        for n_jobs in (1, 2, 5)
    ]
    X[:, 3] = 0
    expected = methods[0](X)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda method: method(X), methods * 2):
            assert_array_equal(result, expected)
    assert_array_equal(np.concatenate([methods[1](row[None]) for row in X[:40]]), expected[:40])


@pytest.mark.parametrize("model", [RandomForestRegressor(50_000), AdaBoostClassifier(n_estimators=10**6)], ids=repr)
def test_interrupts_and_time_limits(model):
    """Either fit would run for many minutes."""
    X, y = labelled(30_000, features=20, noise=2)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = clone(model).set_params(max_time=0.3).fit(X, y)
    before = model.predict(X[:500])
    assert np.corrcoef(before, y[:500])[0, 1] > 0.1
    with interrupted():
        model.set_params(max_time=None).fit(X, y)
    assert_array_equal(model.predict(X[:500]), before)
