"""Our searches, and scikit-learn's own around our estimators."""

import pickle
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import svm
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_digits, load_iris, load_wine, make_moons
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    LeaveOneOut,
    RandomizedSearchCV,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastml.model_selection import ArchitectureSearchCV, BayesSearchCV
from fastml.neural_network import LSTM, CNNClassifier, Conv2D, Dense, MaxPool2D, MLPClassifier, RNNClassifier
from fastml.svm import SVC

IRIS = load_iris(return_X_y=True)
ONCE = {"cv": [([0], [1])], "refit": False}
NOTHING = np.zeros((2, 1))


class Hill(BaseEstimator):
    """Its score is a known function of its parameters."""

    def __init__(self, x=0.3, n=17, kind="b", fails_above=np.inf):
        self.x, self.n, self.kind, self.fails_above = x, n, kind, fails_above

    def fit(self, X, y=None):
        if self.x > self.fails_above:
            raise RuntimeError("too far")
        return self

    def score(self, X, y=None):
        return -((self.x - 0.3) ** 2) - ((self.n - 17) / 30) ** 2 - (self.kind != "b") / 3


@pytest.mark.parametrize("search", [GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV])
def test_scikit_learns_searches_score_our_estimators_as_its_own(search):
    grid, seed = (
        {"C": [0.01, 0.1, 1, 10], "gamma": [0.01, 0.1, 1]},
        {} if search is GridSearchCV else {"random_state": 0},
    )
    ours, theirs = (search(each(), grid, scoring="f1_macro", **seed).fit(*IRIS) for each in (SVC, svm.SVC))
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.01)


@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(3, shuffle=True, random_state=0)])
def test_scikit_learns_splitters(cv):
    assert_allclose(*(cross_validate(each(), *IRIS, cv=cv)["test_score"] for each in (SVC, svm.SVC)))


@pytest.mark.parametrize("seed", range(3))
def test_it_climbs_continuous_integer_and_categorical_parameters(seed):
    space = {"x": stats.uniform(-1, 2), "n": stats.randint(0, 60), "kind": ["a", "b", None, ("c",)]}
    search = BayesSearchCV(Hill(), space, n_iter=35, random_state=seed, **ONCE).fit(NOTHING)
    assert search.best_score_ > -0.003
    assert list(map(type, search.best_params_.values())) == [float, int, str]


def test_it_beats_random_search_on_a_real_problem():
    space = {"C": stats.loguniform(1e-4, 1e6), "gamma": stats.loguniform(1e-9, 1e2)}
    best = [
        [
            kind(SVC(), space, n_iter=20, cv=3, refit=False, random_state=seed)
            .fit(*load_wine(return_X_y=True))
            .best_score_
            for seed in range(8)
        ]
        for kind in (BayesSearchCV, RandomizedSearchCV)
    ]
    assert np.mean(best[0]) > np.mean(best[1])


def test_it_has_random_searchs_results_and_repeats():
    space = [{"svc__C": stats.loguniform(0.1, 10), "svc__kernel": ["linear"]}, {"svc__gamma": stats.expon()}]
    options = {
        "n_iter": 14,
        "scoring": ["neg_mean_absolute_error", "accuracy"],
        "refit": "accuracy",
        "cv": GroupKFold(3),
        "random_state": 0,
    }
    ours, theirs = (
        kind(make_pipeline(StandardScaler(), SVC()), space, **options) for kind in (BayesSearchCV, RandomizedSearchCV)
    )
    ours, again, theirs = (each.fit(*IRIS, groups=np.arange(150) % 3) for each in (ours, clone(ours), theirs))
    assert {name: np.shape(each) for name, each in ours.cv_results_.items()} == {
        name: np.shape(each) for name, each in theirs.cv_results_.items()
    }
    assert ours.cv_results_["params"] == again.cv_results_["params"]
    assert {tuple(each) for each in ours.cv_results_["params"]} == set(map(tuple, space))
    assert pickle.loads(pickle.dumps(ours)).score(*IRIS) > 0.95


def test_every_candidate_gets_the_same_splits_and_none_repeats():
    search = BayesSearchCV(SVC(), {"cache_size": [10, 20, 30], "shrinking": [True, False]}, cv=KFold(shuffle=True))
    scores = search.fit(*IRIS).cv_results_["split0_test_score"]
    assert (len(scores), len(set(scores))) == (6, 1)


@pytest.mark.filterwarnings("ignore:One or more of the test scores are non-finite")
@pytest.mark.parametrize("seed", range(4))
def test_it_survives_failed_fits(seed):
    search = BayesSearchCV(Hill(fails_above=0.4), {"x": stats.uniform(0, 2)}, n_iter=15, random_state=seed, **ONCE)
    with pytest.warns(FitFailedWarning, match="too far"):
        results = search.fit(NOTHING).cv_results_
    assert len(results["params"]) == 15
    assert np.isnan(results["mean_test_score"]).tolist() == [each["x"] > 0.4 for each in results["params"]]
    assert search.best_score_ > -0.003
    with pytest.warns(FitFailedWarning):
        results = search.set_params(param_distributions={"x": [0, 0.3, 1]}).fit(NOTHING).cv_results_
    assert sorted(zip(results["param_x"], results["rank_test_score"], strict=True)) == [(0, 2), (0.3, 1), (1, 3)]


@pytest.mark.filterwarnings("ignore:One or more of the test scores are non-finite")
@pytest.mark.parametrize("drift", [-1, 1])
def test_a_candidate_that_goes_again_beside_a_failure_keeps_one_row(drift):
    calls = count()
    search = BayesSearchCV(Hill(fails_above=1), {"x": [0, 2]}, scoring=lambda *_: drift * next(calls), **ONCE)
    search._rounds = lambda random: (each for each in ([{"x": 0}], [{"x": 2}]))
    with pytest.warns(FitFailedWarning):
        results = search.fit(NOTHING).cv_results_
    assert {len(column) for column in results.values()} == {2}
    assert results["params"][search.best_index_] == search.best_params_ == {"x": 0}
    assert results["mean_test_score"][search.best_index_] == search.best_score_
    assert sorted(results["rank_test_score"]) == [1, 2]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (BayesSearchCV(Hill(fails_above=-1), {"x": [1, 2]}, **ONCE), "All the 2 fits failed"),
        (BayesSearchCV(Hill(fails_above=0), {"x": [0, 1]}, error_score="raise", **ONCE), "too far"),
        (BayesSearchCV(Hill(), {"x": 3}, **ONCE), "'x' needs a distribution"),
        (BayesSearchCV(Hill(), {"y": [3]}, **ONCE), "Invalid parameter 'y'"),
        (ArchitectureSearchCV(Hill(), **ONCE), "one network"),
        (ArchitectureSearchCV(MLPClassifier(), factor=1, **ONCE), "'factor' parameter"),
    ],
)
def test_errors_name_the_cause(search, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        search.fit(NOTHING)


def test_evolution_outgrows_a_poor_perceptron_and_trains_the_better_longer():
    network = make_pipeline(
        StandardScaler(), MLPClassifier(1, "identity", learning_rate_init=0.02, max_iter=90, random_state=0)
    )
    search = ArchitectureSearchCV(network, n_generations=3, widths=(2, 8, 32), cv=2, random_state=0)
    results = search.fit(*make_moons(300, noise=0.15, random_state=0)).cv_results_
    scores, epochs = results["mean_test_score"], results["param_mlpclassifier__max_iter"]
    designs = [tuple(each.values())[:2] for each in results["params"]]
    assert designs[0] == ((1,), "identity")
    assert search.best_score_ > 0.95 > 0.9 > scores[0]
    assert 27 == sum(epochs == 10) > sum(epochs == 30) > sum(epochs == 90) > 0
    went_on = np.array([designs.count(each) > 1 for each in designs])
    assert scores[went_on & (epochs == 10)].mean() > scores[~went_on].mean()


@pytest.mark.parametrize("network", [CNNClassifier([Conv2D(2, 3), MaxPool2D(), Dense(2)]), RNNClassifier([LSTM(2)])])
def test_evolving_a_list_of_layers(network):
    digits = load_digits()
    network = network.set_params(max_iter=9, learning_rate_init=0.02, random_state=0)
    search = ArchitectureSearchCV(
        network, n_generations=2, population_size=4, widths=(8, 16), min_epochs=3, cv=2, random_state=0
    )
    search.fit(digits.images[:400] / 16, digits.target[:400])
    assert search.best_score_ > search.cv_results_["mean_test_score"][0] + 0.2
    assert all(set(map(type, each)) == set(map(type, network.layers)) for each in search.cv_results_["param_layers"])
