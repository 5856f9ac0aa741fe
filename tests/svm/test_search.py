import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, wavy
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, TimeSeriesSplit

from fastml.kernels import RBF
from fastml.svm import SVC, SVCCV, SVRCV

# With a smaller C every multiplier is at a bound, and a whole range of intercepts is optimal.
GRID = {"C": [0.7, 3, 30], "gamma": [0.03, 0.5]}
OURS = {"Cs": GRID["C"], "gammas": GRID["gamma"], "tol": 1e-6}


def assert_same_results(ours, theirs, atol=1e-4):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for column in [name for name in theirs.cv_results_ if "_test_" in name and not name.startswith("rank")]:
        assert_allclose(ours.cv_results_[column], theirs.cv_results_[column], atol=atol, err_msg=column)
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)


@pytest.mark.parametrize("cv", [None, ShuffleSplit(3, train_size=0.4, random_state=0), TimeSeriesSplit(3)], ids=repr)
@pytest.mark.parametrize("classes", [2, 4])
def test_classifier_search_equals_grid_search(classes, cv):
    X, y = labelled(classes=classes)
    ours = SVCCV(**OURS, cv=cv, class_weight="balanced").fit(X, y)
    theirs = GridSearchCV(sklearn.svm.SVC(tol=1e-6, class_weight="balanced"), GRID, cv=cv).fit(X, y)
    assert_same_results(ours, theirs)
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_regressor_search_with_groups_weights_and_several_scorers():
    X, y = wavy()
    common = {"cv": GroupKFold(3), "scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2"}
    extras = {"groups": np.arange(len(y)) % 7, "sample_weight": 1 + np.arange(len(y)) % 3}
    ours = SVRCV(**OURS, epsilons=[0.05, 0.4], **common).fit(X, y, **extras)
    theirs = GridSearchCV(sklearn.svm.SVR(tol=1e-6), {**GRID, "epsilon": [0.05, 0.4]}, **common).fit(X, y, **extras)
    assert_same_results(ours, theirs)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)


def test_support_vectors_and_steps_are_reported():
    X, y = labelled()
    split = (np.arange(200), np.arange(200, 300))
    results = SVCCV(Cs=[3], gammas=[0.2], cv=[split], tol=1e-6).fit(X, y).cv_results_
    assert results["mean_n_support"] == len(SVC(C=3, gamma=0.2, tol=1e-6).fit(X[:200], y[:200]).support_)
    assert results["mean_n_iter"] > 0
    assert results["mean_fit_time"] > 0
    assert len(pd.DataFrame(results)) == 1


def test_frames_text_labels_and_probability_scores():
    X, y = labelled()
    frame, labels = pd.DataFrame(X, columns=list("abcdef")), pd.Series(np.where(y, "yes", "no"))
    search = SVCCV(Cs=[1], gammas=["scale"], probability=True, scoring="neg_log_loss", random_state=0).fit(
        frame, labels
    )
    assert search.feature_names_in_.tolist() == list("abcdef")
    assert -search.best_score_ == pytest.approx(log_loss(labels, search.predict_proba(frame)), abs=0.15)


def test_kernels_that_have_no_gamma():
    X, y = labelled()
    by_object = SVCCV(kernel=RBF(2.0), tol=1e-6).fit(X, y)
    by_matrix = SVCCV(kernel="precomputed", tol=1e-6).fit(RBF(2.0)(X), y)
    assert by_object.best_params_.keys() == {"C"}
    assert_same_results(by_object, by_matrix)


def test_several_targets():
    X, y = wavy()
    search = SVRCV(Cs=[1, 10], gammas=[0.2]).fit(X, np.column_stack([y, -y]))
    assert_allclose(search.best_score_, SVRCV(Cs=[1, 10], gammas=[0.2]).fit(X, y).best_score_, atol=1e-3)
    assert search.predict(X).shape == (300, 2)


def test_max_time_keeps_the_finished_settings():
    """The second C cannot converge to this tolerance in any reasonable time."""
    X, y = labelled(6000, features=3, noise=3)
    search = SVCCV(Cs=[1e-3, 1e12], gammas=[3.0], cv=2, max_time=3, max_iter=10**15)
    with pytest.warns(ConvergenceWarning, match="the 1 that finished"):
        search.fit(X, y)
    assert search.cv_results_["params"] == [search.best_params_] == [{"C": 1e-3, "gamma": 3.0}]
    assert search.predict(X).shape == y.shape


def test_unclear_requests_are_refused():
    X, y = labelled()
    with pytest.raises(ValueError, match="refit must be False or one of"):
        SVCCV(scoring=["accuracy", "f1"]).fit(X, y)
    with pytest.raises(ValueError, match="'Cs' parameter"):
        SVCCV(Cs=[]).fit(X, y)
    with pytest.raises(AttributeError, match="refit=False"):
        SVCCV(Cs=[1], refit=False).fit(X, y).predict(X)


def test_order_of_settings_and_a_scorer_of_frames_that_gives_several_scores():
    X, y = wavy()
    frame = pd.DataFrame(X, columns=list("abcd"))

    def scorer(model, X, y):
        return {"fit": model.score(X, y), "level": X["a"].mean()}

    ours = SVRCV(Cs=[10, 1], gammas=[0.5, 0.1], tol=1e-6, scoring=scorer, refit="fit").fit(frame, y)
    grid = {"C": [10, 1], "epsilon": [0.1], "gamma": [0.5, 0.1]}
    assert_same_results(ours, GridSearchCV(sklearn.svm.SVR(tol=1e-6), grid, scoring=scorer, refit="fit").fit(frame, y))
    with pytest.raises(ValueError, match="Every setting scored NaN"):
        SVRCV(Cs=[1], scoring=lambda *_: np.nan).fit(X, y)
