"""The lasso, the elastic net and logistic regression reach scikit-learn's objective, or a better one."""

from importlib import import_module

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model as theirs
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, documents, interrupted, labelled
from sklearn.base import clone
from sklearn.callback import ScoringMonitor
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.preprocessing import scale

from fastml.discriminant_analysis import LinearDiscriminantAnalysis
from fastml.linear_model import ElasticNet, ElasticNetCV, Lasso, LassoCV, LogisticRegression, Perceptron
from fastml.naive_bayes import GaussianNB


def correlated(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((rows, features)) + rng.standard_normal((rows, 1)) + 1) * (
        rng.random((rows, features)) < 0.6
    )
    return X, X[:, :5] @ [3, -2, 1, 1, -1] + rng.standard_normal(rows), rng.integers(0, 4, rows).astype(float)


def penalty(model, ratio):
    return ratio * abs(model.coef_).sum() + (1 - ratio) / 2 * (model.coef_**2).sum()


def squared_objective(model, X, y, weights):
    return np.average((model.predict(X) - y) ** 2, weights=weights) / 2 + model.alpha * penalty(model, model.l1_ratio)


def log_objective(model, X, y, weights=None):
    losses = -model.predict_log_proba(X)[np.arange(len(y)), y] * (1 if weights is None else weights)
    return (losses.sum() + penalty(model, model.l1_ratio) / model.C) / len(y)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("shape", [(200, 12), (60, 300), (900, 400)])
@pytest.mark.parametrize(
    "settings", [{"l1_ratio": 1}, {}, {"l1_ratio": 0}, {"positive": True}, {"fit_intercept": False}], ids=str
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning:sklearn")
def test_elastic_net(form, shape, settings):
    X, y, weights = correlated(*shape)
    held = form(X)
    found, expected = (
        ElasticNet(0.05, **settings).fit(held, y, weights),
        theirs.ElasticNet(0.05, **settings).fit(X, y, weights),
    )
    assert squared_objective(found, X, y, weights) <= squared_objective(expected, X, y, weights) * (1 + 1e-9)
    assert 0 <= found.dual_gap_ < 1e-4 * y.var()
    assert_array_equal(dense(held), X)


def test_the_gap_bounds_what_is_left():
    X, y, _ = correlated(60, 300)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        rough = Lasso(0.01, max_iter=1).fit(X, y)
    best = Lasso(0.01, tol=1e-12, max_iter=10**5).fit(X, y)
    assert 0 < squared_objective(rough, X, y, None) - squared_objective(best, X, y, None) <= rough.dual_gap_
    assert best.set_params(warm_start=True, tol=1e-4).fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(200, 12), (60, 100)])
@pytest.mark.parametrize(("ours", "settings"), [(LassoCV, {}), (ElasticNetCV, {"l1_ratio": [0.3, 0.9]})])
def test_searches(form, shape, ours, settings):
    X, y, weights = correlated(*shape)
    settings = settings | {"alphas": 12, "eps": 0.01, "tol": 1e-10, "max_iter": 10**5}
    found, expected = (
        ours(**settings).fit(form(X), y, weights),
        getattr(theirs, ours.__name__)(**settings).fit(X, y, weights),
    )
    for name in ("alphas_", "alpha_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-6, err_msg=name)


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize(
    ("rows", "features", "classes"), [(150, 5, 2), (9000, 11, 2), (5000, 7, 3), (300, 9, 6), (40, 90, 2)]
)
@pytest.mark.parametrize("intercept", [True, False])
def test_logistic_regression(form, rows, features, classes, intercept):
    X, y = labelled(rows, features, classes)
    X, weights = X * (X > -1) + 0.5 * (X > 0), np.arange(rows) % 3
    found = LogisticRegression(fit_intercept=intercept).fit(form(X), y, weights)
    expected = theirs.LogisticRegression(fit_intercept=intercept, solver="newton-cholesky", tol=1e-10).fit(
        X, y, weights
    )
    assert log_objective(found, X, y, weights) < log_objective(expected, X, y, weights) + 1e-8
    assert_allclose(found.predict_proba(form(X)), expected.predict_proba(X), atol=2e-3)
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=0.05)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
def test_unscaled_columns_converge_with_the_defaults(load):
    X, y = load(return_X_y=True)
    best = theirs.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert log_objective(LogisticRegression().fit(X, y), X, y) < log_objective(best, X, y) + 1e-8


@pytest.mark.parametrize("ratio", [0, 1])
def test_a_shift_changes_no_probability(ratio):
    X, y = labelled(classes=3)
    found, expected = (
        LogisticRegression(l1_ratio=ratio).fit(X + shift, y).predict_proba(X + shift) for shift in (1e9, 0)
    )
    assert_allclose(found, expected, atol=1e-4)


def test_without_a_penalty_the_scales_change_nothing():
    X, y = labelled()
    scaled = X * [1e-8, 1e-3, 1, 1, 1e4, 1e9]
    assert_allclose(*(LogisticRegression(C=np.inf).fit(each, y).predict_proba(each) for each in (X, scaled)), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("is_wide", [False, True])
def test_logistic_penalties(classes, ratio, is_wide):
    X, y = documents(200, 4000) if is_wide else labelled(200, 8)
    y = y + (classes - 2) * y * (dense(X)[:, 1] > np.median(dense(X)[:, 1]))
    settings = {
        "l1_ratio": ratio,
        "C": 10 if is_wide else 0.1,
        "solver": "saga" if ratio else "lbfgs",
        "max_iter": 10_000,
        "random_state": 0,
    }
    found, expected = LogisticRegression(**settings).fit(X, y), theirs.LogisticRegression(**settings).fit(X, y)
    assert log_objective(found, X, y) < log_objective(expected, X, y) + 1e-6
    assert (found.coef_ == 0).any() or ratio < 1


@pytest.mark.parametrize("ratio", [0, 1])
def test_liblinear_penalises_the_intercept(ratio):
    X, y = labelled(60)
    settings = {
        "solver": "liblinear",
        "l1_ratio": ratio,
        "intercept_scaling": 0.5,
        "tol": 1e-8,
        "class_weight": {0: 4, 1: 1},
    }
    found, expected = (
        each(**settings).fit(X, y).decision_function(X) for each in (LogisticRegression, theirs.LogisticRegression)
    )
    assert_allclose(found, expected, atol=1e-5)


def test_limits_and_warm_starts():
    X, y = labelled(classes=3)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(max_iter=2, warm_start=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        LogisticRegression(max_time=1e-9).fit(X, y)
    model.set_params(max_iter=100).fit(X, y)
    assert model.fit(X, y).n_iter_ == [0]


def test_callbacks_see_each_iteration():
    monitor = ScoringMonitor(scoring="neg_log_loss")
    model = LogisticRegression().set_callbacks(monitor).fit(*labelled())
    assert len(monitor.get_logs().data) == model.n_iter_[0] + 1


def test_the_same_bits_on_any_threads():
    X, y = labelled(50_000, 12, 3)
    assert_array_equal(*(LogisticRegression(n_jobs=n).fit(X, y).coef_ for n in (1, 3)))


def test_ctrl_c():
    X, y, _ = correlated(1500, 3000)
    with interrupted():
        Lasso(1e-7, tol=0, max_iter=10**9).fit(X, y)


@pytest.mark.parametrize("arrangement", [OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier])
@pytest.mark.parametrize(
    "learner",
    [LogisticRegression(tol=1e-8), Perceptron(shuffle=False), LinearDiscriminantAnalysis(), GaussianNB()],
    ids=repr,
)
def test_scikit_learns_multiclass_arrangements(arrangement, learner):
    X, y = load_wine(return_X_y=True)
    module = import_module(learner.__module__.replace("fastml", "sklearn"))
    original = getattr(module, type(learner).__name__)()
    original.set_params(
        **{name: value for name, value in learner.get_params().items() if name in original.get_params()}
    )
    seeded = {"random_state": 0, "code_size": 3} if arrangement is OutputCodeClassifier else {}
    assert_array_equal(
        *(arrangement(clone(each), **seeded).fit(scale(X), y).predict(scale(X)) for each in (learner, original))
    )


def test_a_weak_l1_penalty_on_unscaled_columns():
    X, y = load_breast_cancer(return_X_y=True)
    assert log_objective(LogisticRegression(C=1e4, l1_ratio=1).fit(X, y), X, y) * len(y) < 10.98


@pytest.mark.parametrize("settings", [{"penalty": None, "C": 4}, {"penalty": "l1", "l1_ratio": 0.5}])
def test_a_parameter_that_the_penalty_overrides_is_a_warning(settings):
    with pytest.warns(UserWarning, match="ignore"):
        LogisticRegression(**settings).fit(*labelled(100))


def test_a_lasso_with_no_penalty_keeps_rows_sparse():
    X, y = documents(200, 100_000)
    assert_allclose(Lasso(0).fit(X, y).predict(X), y, atol=1e-2)
