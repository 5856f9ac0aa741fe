"""Trees and ensembles on frames and settings that are easy to get wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from reference import labelled
from sklearn.model_selection import GridSearchCV

from fastml import ensemble
from fastml.tree import C45Classifier, DecisionTreeClassifier, export_rules, export_text


def test_any_learner_is_boosted_on_a_polars_frame():
    X = pl.DataFrame({"a": [1.0, 2, 3, 4]})
    assert_array_equal(
        ensemble.AdaBoostClassifier(C45Classifier(min_cases=1)).fit(X, [0, 0, 1, 1]).predict(X), [0, 0, 1, 1]
    )


@pytest.mark.parametrize("dtype", ["string", object])
def test_a_text_column_with_only_gaps(dtype):
    X = pd.DataFrame({"note": pd.Series([None, None, "late"], dtype=dtype), "size": [1, 2, 2]})
    assert DecisionTreeClassifier().fit(X[:2], [0, 1]).predict(X[2:]) == [1]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates_in_any_unit(zone):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=4, tz=zone), "kind": "a"})
    later = X.assign(day=X["day"].dt.as_unit("s"))
    assert_array_equal(DecisionTreeClassifier().fit(X, [0, 0, 1, 1]).predict(later), [0, 0, 1, 1])


def test_a_wrapper_seeds_its_learner():
    X, y = labelled()
    wrapper = ensemble.FlippedLabels(DecisionTreeClassifier(max_features=1), random_state=0)
    assert_array_equal(wrapper.fit(X, y).predict(-X), wrapper.fit(X, y).predict(-X))


def test_text_says_where_gaps_go_and_tells_timestamps_apart():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"x": [1, 2, 8, 9, 9, 9, np.nan]}), [0, 0, 1, 1, 1, 1, 0])
    assert "if (x <= 5 or missing) then 0" in str(export_rules(model))
    assert "1700000000000001" in export_text(DecisionTreeClassifier().fit([[1.7e15], [1.7e15 + 2]], [0, 1]))


def test_pruning_keeps_the_class_weights():
    X, y = [[0]] * 30 + [[1]] * 5, [0] * 34 + [1]
    assert DecisionTreeClassifier(class_weight={0: 1, 1: 20}).fit(X, y).prune(X, y).predict([[1]]) == [1]


def test_forests_of_other_categories_are_not_merged():
    first, second = (
        ensemble.RandomForestClassifier(3).fit(pd.DataFrame({"c": list(each)}), [0, 0, 1, 1])
        for each in ("aabb", "bbcc")
    )
    first.estimators_ += second.estimators_
    with pytest.raises(ValueError, match="other categories"):
        first.predict(pd.DataFrame({"c": ["b"]}))


def test_a_declined_row_is_not_right():
    members = [(name, DecisionTreeClassifier(max_depth=depth)) for name, depth in (("deep", None), ("stump", 1))]
    model = ensemble.MajorityVoteClassifier(members, require_majority=True).fit([[0], [1], [2], [3]], list("abbc"))
    assert model.score([[0], [1], [2], [3]], list("abbc")) == 0.75


def test_boosting_takes_weights_of_any_scale():
    X, y = labelled(40)
    tiny, plain = (ensemble.AdaBoostClassifier(random_state=0).fit(X, y, np.full(40, each)) for each in (1e-263, 1))
    assert_array_equal(tiny.estimator_weights_, plain.estimator_weights_)


def test_a_wild_member_does_not_hide_the_best_average():
    X = np.array([[0, 4, 1e300], [4, 8, 0], [9, 5, 0]])
    assert ensemble.WeightedAverageRegressor().fit(X, [1, 5, 8]).weights_ == pytest.approx([0.75, 0.25, 0])
    assert ensemble.WeightedAverageRegressor().fit(X, X[:, 1]).weights_.tolist() == [0, 1, 0]


def test_a_perturbed_search_has_a_score():
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv=2)
    X, y = [[0], [1]] * 2, [0, 1] * 2
    assert ensemble.FlippedLabels(search, 0).fit(X, y).score(X, y) == 1


def test_diversity_reads_the_labels_of_a_subclass():
    class Mine(ensemble.AdaBoostClassifier):
        pass

    X, y = [[0], [1]], ["a", "b"]
    model = Mine().fit(X, y)
    assert ensemble.diversity(model, X, y).error.tolist() == [0]
    with pytest.raises(ValueError, match="string and number"):
        ensemble.diversity(model, X, [0, 1])


@pytest.mark.parametrize("weights", [[0], [-1], [np.nan]])
def test_members_weights_are_checked(weights):
    with pytest.raises(ValueError, match="'weights' parameter"):
        ensemble.MajorityVoteClassifier([("tree", DecisionTreeClassifier())], weights=weights).fit([[0], [1]], [0, 1])
