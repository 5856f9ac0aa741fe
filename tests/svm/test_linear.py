import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import documents, labelled, outputs, wavy
from sklearn.exceptions import ConvergenceWarning

from fastml.svm import LinearSVC, LinearSVR, l1_min_c

TIGHT = {"C": 0.3, "tol": 1e-7, "max_iter": 10**6, "random_state": 0}
CLASSIFIERS = [
    {},
    {"dual": True},
    {"dual": False, "fit_intercept": False},
    {"loss": "hinge", "intercept_scaling": 3},
    {"penalty": "l1"},
    {"multi_class": "crammer_singer"},
    {"class_weight": {0: 3, 1: 0.5}},
]
REGRESSORS = [
    {},
    {"epsilon": 0.3},
    *({"loss": "squared_epsilon_insensitive", "epsilon": 0.2, "dual": dual} for dual in (True, False)),
]


def assert_same_model(ours, theirs, X):
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-3, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3, strict=True)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-2)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("parameters", CLASSIFIERS, ids=str)
def test_classifier_agrees_with_liblinear(parameters, classes, cpu_level):
    X, y = labelled(features=19, classes=classes, noise=2)
    theirs = sklearn.svm.LinearSVC(**TIGHT, **parameters).fit(X, y)
    assert_same_model(LinearSVC(**TIGHT, **parameters).fit(X, y), theirs, X)


@pytest.mark.parametrize("parameters", REGRESSORS, ids=str)
def test_regressor_agrees_with_liblinear(parameters):
    X, y = wavy()
    weights = 1 + np.arange(len(y)) % 3
    theirs = sklearn.svm.LinearSVR(**TIGHT, **parameters).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same_model(LinearSVR(**TIGHT, **parameters).fit(X, y, weights), theirs, X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("parameters", CLASSIFIERS, ids=str)
def test_wide_sparse_rows(parameters, dtype):
    X, y = documents()
    theirs = sklearn.svm.LinearSVC(**TIGHT, **parameters).fit(X, y)
    assert_same_model(LinearSVC(**TIGHT, **parameters).fit(X.astype(dtype), y), theirs, X)


def test_sparsify_and_edits_take_effect():
    X, y = labelled(classes=3)
    model = LinearSVC().fit(X, y)
    expected = model.decision_function(X)
    assert_allclose(model.sparsify().decision_function(sp.csr_array(X)), expected)
    model.densify().coef_[:] = 0
    assert_array_equal(model.decision_function(X[:1])[0], model.intercept_)


def test_integer_rows_are_predicted_in_blocks():
    X, y = labelled()
    model, many = LinearSVC().fit(X, y), np.arange(600_000, dtype=np.int32).reshape(-1, 6) % 7
    assert_allclose(model.decision_function(many), model.decision_function(many.astype(float)), atol=1e-12)


@pytest.mark.parametrize(
    "parameters",
    [{"loss": "hinge", "dual": False}, {"penalty": "l1", "dual": True}, {"penalty": "l1", "loss": "hinge"}],
)
def test_unsupported_combinations(parameters):
    with pytest.raises(ValueError, match="Unsupported set of arguments"):
        LinearSVC(**parameters).fit(*labelled())


@pytest.mark.parametrize("parameters", CLASSIFIERS, ids=str)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}], ids=str)
def test_stopping_early_warns(parameters, limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        assert LinearSVC(**parameters, **limit).fit(*labelled()).n_iter_ == 1


@pytest.mark.parametrize("dual", ["auto", False])
def test_a_large_c_on_separable_rows(dual):
    X, y = labelled(100, features=400)
    exact = sklearn.svm.LinearSVC(**TIGHT | {"C": 100}).fit(X, y).coef_
    assert np.linalg.norm(LinearSVC(C=100, dual=dual).fit(X, y).coef_ - exact) < 0.02 * np.linalg.norm(exact)


def test_a_class_of_weight_zero_keeps_its_column():
    X, y = labelled()
    assert LinearSVC().fit(X, y, sample_weight=y).predict(X).all()


def test_damaged_weights_are_an_error():
    X, y = labelled()
    model = LinearSVC().fit(X, y)
    model.coef_[0, 0] = np.nan
    with pytest.raises(ValueError, match="damaged"):
        model.predict(X)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"loss": "log", "fit_intercept": False}, {"intercept_scaling": 50}], ids=str)
def test_l1_min_c(options, classes, container):
    X, y = labelled(classes=classes)
    assert l1_min_c(container(X), y, **options) == pytest.approx(sklearn.svm.l1_min_c(X, y, **options))
