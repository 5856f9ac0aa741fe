import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, orchard, wavy
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from fastml.ensemble import AdaBoostClassifier, AdaBoostRegressor
from fastml.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("learner", [None, sklearn.tree.DecisionTreeClassifier(max_depth=2), GaussianNB()], ids=repr)
def test_gives_scikit_learns_weights(learner, classes, rows):
    X, y = labelled(rows, classes=classes, noise=2)
    X, weights = X.astype(np.float32).astype(float), np.random.default_rng(0).uniform(1, 2, rows)
    ours, theirs = (
        kind(learner, n_estimators=8, learning_rate=0.7).fit(X, y, weights)
        for kind in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-9)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    for name in ("predict", "predict_proba", "decision_function"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-9)
        assert_allclose(*(list(getattr(model, f"staged_{name}")(X)) for model in (ours, theirs)), atol=1e-9)
    if not isinstance(learner, GaussianNB):
        assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


class TreeInPython(DecisionTreeRegressor):
    """A subclass is boosted one fit at a time."""


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("learner", [None, TreeInPython(max_depth=3)], ids=repr)
def test_regression_follows_druckers_rule(loss, learner):
    X, y = wavy()
    model = AdaBoostRegressor(learner, n_estimators=12, loss=loss, learning_rate=0.8, random_state=0).fit(X, y)
    weights = np.full(len(y), 1 / len(y))
    for member, say in zip(model.estimators_, model.estimator_weights_, strict=True):
        losses = abs(member.predict(X) - y) / abs(member.predict(X) - y).max()
        losses = {"linear": losses, "square": losses**2, "exponential": 1 - np.exp(-losses)}[loss]
        beta = (weights @ losses) / (1 - weights @ losses)
        assert say == pytest.approx(-0.8 * np.log(beta))
        weights = (weights := weights * beta ** (0.8 * (1 - losses))) / weights.sum()
    each = np.array([member.predict(X) for member in model.estimators_])
    assert_array_equal(
        model.predict(X), np.quantile(each, 0.5, 0, method="inverted_cdf", weights=model.estimator_weights_)
    )
    assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))


def test_a_high_rate_stays_finite():
    X, y = labelled(classes=3)
    model = AdaBoostClassifier(learning_rate=3, n_estimators=500).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "learner", [DecisionTreeClassifier(max_depth=1, criterion="error"), C45Classifier(max_depth=2)]
)
def test_boosts_on_text_and_gaps(learner):
    X, y = orchard(400)
    scores = list(AdaBoostClassifier(learner, random_state=0).fit(X, y).staged_score(X, y))
    assert max(scores) > scores[0] + 0.03


def test_a_learner_without_weights_gets_samples():
    X, y = labelled(noise=0)
    model = AdaBoostClassifier(make_pipeline(DecisionTreeClassifier(max_depth=1)), random_state=0).fit(X, y)
    assert model.score(X, y) > model.estimators_[0].score(X, y) + 0.1


class OftenWrong(ClassifierMixin, BaseEstimator):
    """By its seed, it is a stump or a stump's opposite."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.stump_ = DecisionTreeClassifier(max_depth=1).fit(X, y)
        return self

    def predict(self, X):
        return self.stump_.predict(X) ^ self.random_state % 2


def test_a_round_no_better_than_chance_begins_again():
    model = AdaBoostClassifier(OftenWrong(), n_estimators=12, random_state=0).fit(*labelled())
    assert len(model.estimators_) == 12
    assert model.estimator_errors_.max() < 0.5


def test_it_stops_when_perfect_and_refuses_a_useless_learner():
    assert len(AdaBoostClassifier().fit([[0], [1]], [0, 1]).estimators_) == 1
    with pytest.raises(ValueError, match="worse than random"):
        AdaBoostClassifier(DummyClassifier(strategy="constant", constant=0)).fit([[0]] * 3, [0, 1, 1])
