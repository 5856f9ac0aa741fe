"""With the rows in order, a seed gives scikit-learn's whole fit."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.neural_network
from network_reference import weights_of
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, documents, labelled, wavy

from fastml.neural_network import MLPClassifier, MLPRegressor


def twins(estimator, **parameters):
    parameters = {"hidden_layer_sizes": (21, 3, 9), "max_iter": 4, "shuffle": False, "random_state": 0} | parameters
    return estimator(**parameters), getattr(sklearn.neural_network, estimator.__name__)(**parameters)


def assert_alike(ours, theirs, X, tolerance=1e-9):
    assert_allclose(weights_of(ours), weights_of(theirs), atol=tolerance)
    for name in (name for name in vars(theirs) if name.endswith("_") and name not in ("coefs_", "intercepts_")):
        expected = getattr(theirs, name)
        if name in ("loss_", "loss_curve_", "best_loss_"):
            assert_allclose(getattr(ours, name), expected, rtol=tolerance)
        else:
            assert_array_equal(getattr(ours, name), expected)
    for method in ("predict", "predict_proba", "predict_log_proba"):
        if hasattr(theirs, method):
            found, expected = getattr(ours, method)(X), getattr(theirs, method)(X)
            assert (found.dtype, found.shape, sp.issparse(found)) == (
                expected.dtype,
                expected.shape,
                sp.issparse(expected),
            )
            assert_allclose(dense(found), dense(expected), atol=10 * tolerance)


def compare(estimator, X, y, sample_weight=None, tolerance=1e-9, **parameters):
    assert_alike(*(each.fit(X, y, sample_weight) for each in twins(estimator, **parameters)), X, tolerance)


SOLVERS = [
    {"solver": "adam"},
    {"solver": "adam", "beta_1": 0.5, "beta_2": 0.8, "epsilon": 1e-3, "learning_rate": "invscaling"},
    {"solver": "sgd", "learning_rate_init": 0.05},
    {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "invscaling", "power_t": 0.2},
    {"solver": "sgd", "momentum": 0, "batch_size": 1},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 10, "n_iter_no_change": 1, "max_iter": 50},
    {"solver": "adam", "tol": 0.01, "n_iter_no_change": 3, "max_iter": 100},
    {"solver": "lbfgs"},
]


@pytest.mark.parametrize("solver", SOLVERS, ids=str)
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_solvers_and_activations(solver, activation, cpu_level):
    compare(MLPClassifier, *labelled(classes=4), activation=activation, alpha=0.1, **solver)


TARGETS = {
    "binary": (MLPClassifier, lambda X: X[:, 0] > 0, {}),
    "multilabel": (MLPClassifier, lambda X: (X[:, :3] > 0).astype(int), {}),
    "many labels": (MLPClassifier, lambda X: (X > 0).astype(int), {}),
    "sparse labels": (MLPClassifier, lambda X: sp.csr_matrix((X > 0).astype(int)), {}),
    "one target": (MLPRegressor, lambda X: X[:, 0] ** 2, {}),
    "many targets": (MLPRegressor, np.sin, {}),
    "counts": (MLPRegressor, lambda X: abs(X[:, :2]).round(), {"loss": "poisson"}),
}


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-5)])
def test_targets_in_both_precisions(kind, dtype, tolerance, cpu_level):
    estimator, target, parameters = TARGETS[kind]
    X = labelled()[0].astype(dtype)
    compare(estimator, X, target(X), tolerance=tolerance, activation="tanh", alpha=0.1, **parameters)


@pytest.mark.parametrize("hidden", [(), (300, 200), (40,)], ids=str)
@pytest.mark.parametrize("batch_size", [64, 600])
@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, dense])
def test_wide_layers_and_sparse_rows(hidden, batch_size, form):
    X, y = documents(700, words=1500)
    compare(MLPClassifier, form(X), y, hidden_layer_sizes=hidden, batch_size=batch_size, max_iter=2, alpha=0.1)


def test_a_weighted_step():
    X, y = wavy(150)
    compare(MLPRegressor, X, y, np.random.default_rng(0).integers(1, 4, size=150), alpha=1)


def test_partial_fit_on_batches_that_lack_a_class():
    X, y = labelled(classes=3)
    models = twins(MLPClassifier)
    for model in models:
        for label in (2, 0, 1):
            model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    assert_alike(*models, X)


@pytest.mark.parametrize("fitted", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("given", [np.float32, np.float64, np.int64, np.uint8])
def test_outputs_have_scikit_learns_dtype(fitted, given):
    X, y = labelled()
    ours, theirs = (
        each.fit(abs(X).astype(fitted), y).predict_proba(abs(X).astype(given)) for each in twins(MLPClassifier)
    )
    assert ours.dtype == theirs.dtype
    assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 47, 500])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_gives_the_same_bits_in_any_batch_or_order(rows, dtype, cpu_level):
    X, y = labelled(500, features=530, classes=5)
    X = X.astype(dtype)
    model = MLPClassifier((90, 3), max_iter=1).fit(X, y)
    assert_array_equal(model.predict_proba(np.asfortranarray(X[-rows:])), model.predict_proba(X)[-rows:])


def test_one_class_is_always_predicted():
    X = labelled()[0]
    model = MLPClassifier().fit(X, ["only"] * len(X))
    assert model.predict(X[:2]).tolist() == ["only", "only"]
    assert model.predict_proba(X[:1]).tolist() == [[1]]


@pytest.mark.parametrize("kind", ["binary", "multilabel"])
def test_a_model_can_be_put_together_from_scikit_learns(kind):
    X = labelled()[0]
    ours, theirs = twins(MLPClassifier)
    theirs.fit(X, TARGETS[kind][1](X))
    for name in ("coefs_", "intercepts_", "out_activation_", "classes_"):
        setattr(ours, name, getattr(theirs, name))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.partial_fit(X, TARGETS[kind][1](X), classes=theirs.classes_).loss_ < theirs.loss_


def test_labels_of_minus_one_and_one():
    X, model = labelled()[0], twins(MLPClassifier)[0]
    assert_array_equal(model.fit(X, np.sign(X)).predict(X), model.fit(X, X > 0).predict(X))


def test_weights_can_be_replaced_but_not_edited():
    X, y = wavy()
    ours, theirs = (each.fit(X, y) for each in twins(MLPRegressor))
    for model in (ours, theirs):
        model.predict(X)
        model.coefs_[1] = 2 * model.coefs_[1]
        model.intercepts_ = [biases + 1 for biases in model.intercepts_]
        held = model.intercepts_
        for value in (4.0, 5.0):
            model.predict(X)
            held[-1] = np.array([value])
    assert_allclose(ours.predict(X), theirs.predict(X))
    with pytest.raises(ValueError, match="read-only"):
        ours.intercepts_[-1][0] = 0


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("coefs_", lambda value: value[1:]),
        ("coefs_", lambda value: [value[0][:2], value[1]]),
        ("coefs_", lambda value: [each.T for each in value]),
        ("coefs_", lambda value: [each * np.nan for each in value]),
        ("intercepts_", lambda value: [each.astype(str) for each in value]),
        ("classes_", lambda value: value[:2]),
        ("out_activation_", lambda value: "cubic"),
    ],
)
def test_a_damaged_model_is_an_error(name, damage):
    X, y = labelled(classes=3)
    model = MLPClassifier(max_iter=1).fit(X, y)
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match=r"damaged|do not make a network|features"):
        model.predict(X)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sp.csr_array, pd.DataFrame, np.float16])
def test_values_that_are_not_finite(value, form):
    X, y = documents(60, words=3000)
    X = X.toarray()
    model = MLPClassifier(20, max_iter=1).fit(X, y)
    X[41, -1] = value
    for call in (model.predict, lambda X: model.fit(X, y), lambda X: model.fit(X, y, np.arange(60) != 41)):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            call(form(X))
