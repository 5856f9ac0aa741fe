"""Bagging, voting and stacking: scikit-learn's with our learners, and what we add."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, orchard, wavy
from scipy.optimize import minimize
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import cohen_kappa_score

from fastml import ensemble
from fastml.neural_network import MLPRegressor
from fastml.svm import SVC, SVR
from fastml.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor

TREE = DecisionTreeClassifier(random_state=0)
MEMBERS = [("tree", TREE), ("svm", SVC()), ("forest", ensemble.RandomForestClassifier(20, random_state=0))]


@pytest.mark.parametrize(
    "model",
    [
        BaggingClassifier(TREE, 25, random_state=0),
        BaggingClassifier(C45Classifier(), 25, max_features=0.7, bootstrap=False, random_state=0),
        BaggingClassifier(ensemble.FlippedLabels(TREE), 25, bootstrap=False, random_state=0),
        BaggingClassifier(
            ensemble.RandomParameters(TREE, {"max_features": [1, 3]}), 25, bootstrap=False, random_state=0
        ),
        VotingClassifier(MEMBERS),
        StackingClassifier(MEMBERS, ensemble.MultiResponseLinearClassifier()),
        ensemble.MajorityVoteClassifier(MEMBERS),
        ensemble.OutOfBagClassifier(TREE, 25, prune=True, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_ensemble_beats_one_tree_and_its_members_differ(model):
    X, codes = labelled(2500, classes=3)
    y = np.array(["ash", "elm", "oak"])[codes]
    one, many = (each.fit(X[:500], y[:500]).score(X[500:], y[500:]) for each in (TREE, model))
    assert many > one + 0.02
    measured = ensemble.diversity(model, X[500:], y[500:])
    assert 0.05 < measured.means()["disagreement"] < 0.5
    assert measured.error.mean() < 0.45


def voters(labels, **parameters):
    members = [(str(i), DummyClassifier(strategy="constant", constant=label)) for i, label in enumerate(labels)]
    return ensemble.MajorityVoteClassifier(members, **parameters).fit([[0]] * 3, [0, 1, 2])


def test_a_vote_can_decline():
    assert voters([0, 0, 1, 2]).predict([[0]]) == 0
    assert voters([0, 0, 1, 2], require_majority=True).predict([[0]]).tolist() == [None]
    assert voters([0, 0, 1, 2], require_majority=True, no_answer=-1).predict([[0]]) == -1
    assert voters([0, 0, 1, 2], require_majority=True, weights=[1, 1, 1, 3.5]).predict([[0]]) == 2


def test_ties_can_fall_at_random():
    predicted = voters([0, 1, 1, 2, 2], ties="random", random_state=0).predict([[0]] * 1000)
    assert_allclose(np.bincount(predicted), [0, 500, 500], rtol=0.1)


def test_multi_response_regression_is_least_squares():
    X, y = labelled(classes=3)
    expected = LinearRegression().fit(X, np.eye(3)[y]).predict(X)
    assert_allclose(ensemble.MultiResponseLinearClassifier().fit(X, y).decision_function(X), expected)


def test_averaging_weights_are_the_best_on_the_simplex():
    _, y = wavy()
    X = y[:, None] + np.random.default_rng(0).standard_normal((300, 3)) * [1, 2, 3]
    X = np.column_stack([X, 3 * X[:, 0] - 2 * y])
    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda weights: weights.sum() - 1}}
    expected = minimize(lambda weights: ((X @ weights - y) ** 2).mean(), np.full(4, 0.25), tol=1e-12, **simplex).x
    assert_allclose(ensemble.WeightedAverageRegressor().fit(X, y).weights_, expected, atol=1e-5)
    members = [("good", SVR()), ("poor", DecisionTreeRegressor(max_depth=1))]
    assert (
        StackingRegressor(members, ensemble.WeightedAverageRegressor()).fit(*wavy()).final_estimator_.weights_[0] > 0.9
    )


def test_each_member_is_validated_on_the_rows_that_it_did_not_draw():
    X, y = orchard()
    model = ensemble.OutOfBagClassifier(TREE, 3).fit(X, y)
    for member, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        left, alike = np.setdiff1d(np.arange(len(y)), rows), DecisionTreeClassifier(**member.get_params())
        alike.fit(X.iloc[rows], y[rows], X_val=X.iloc[left], y_val=y[left])
        assert_array_equal(member.predict_proba(X), alike.predict_proba(X))


def test_out_of_bag_rows_stop_a_network_early():
    network = MLPRegressor(early_stopping=True, learning_rate_init=0.02, max_iter=1000)
    model = ensemble.OutOfBagRegressor(network, 2, random_state=0).fit(*wavy())
    assert all(len(member.validation_scores_) < 1000 for member in model.estimators_)
    assert model.score(*wavy(seed=1)) > 0.8


def test_flipping_and_smearing_change_as_much_as_asked():
    X, y = labelled(4000, classes=3)
    assert ensemble.FlippedLabels(TREE, 0.2, random_state=0).fit(X, y).score(X, y) == pytest.approx(0.8, abs=0.02)
    smeared = ensemble.SmearedOutputs(DecisionTreeRegressor(), 0.3, random_state=0).fit(X, 50 * y)
    assert (smeared.predict(X) - 50 * y).std() == pytest.approx(0.3 * 50 * y.std(), rel=0.05)


def test_diversity_by_its_definitions():
    X, y = labelled()
    forest = ensemble.RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, y)
    first, last = (forest[i].predict(X).astype(int) for i in (0, 2))
    d, c, b, a = np.bincount(2 * first + last)
    expected = (
        (b + c) / 300,
        np.corrcoef(first, last)[0, 1],
        (a * d - b * c) / (a * d + b * c),
        cohen_kappa_score(first, last),
    )
    assert_allclose([measure[0, 2] for measure in ensemble.diversity(forest, X, y)[:4]], expected)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestRegressor(9),
        VotingRegressor([("svm", SVR()), ("tree", DecisionTreeRegressor())], weights=[3, 1]),
    ],
    ids=["forest", "vote"],
)
def test_error_is_the_members_less_their_ambiguity(model):
    X, y = wavy(seed=1)
    parts = ensemble.error_ambiguity(model.fit(*wavy()), X, y)
    assert parts.error == pytest.approx(((model.predict(X) - y) ** 2).mean())
    assert parts.error == pytest.approx(parts.mean_error - parts.ambiguity)
