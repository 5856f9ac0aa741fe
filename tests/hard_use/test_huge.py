"""Sizes and offsets that do not fit in 32 bits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from zoo import CASES, assert_same_predictions, predictions, quietly_fitted, seeded_clone

from fastml import (
    cluster,
    decomposition,
    discriminant_analysis,
    freeze,
    linear_model,
    naive_bayes,
    ops,
    svm,
    tree,
)
from fastml.ensemble import RandomForestClassifier
from fastml.neighbors import KNeighborsClassifier
from fastml.neural_network import MLPClassifier

PLAIN = [name for name, (_, X, _) in CASES.items() if isinstance(X, np.ndarray) and X.dtype != object]
COLUMNS, PERIOD = 32, 61
ROWS = PERIOD * (2**31 // COLUMNS // PERIOD + 2**14)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("name", PLAIN)
def test_values_that_lie_far_apart(name, axis, tmp_path):
    """In a file that is nearly all holes."""
    model, X, y = CASES[name]
    turned = np.moveaxis(X, axis, 0)
    gap = 2**33 // len(turned)
    room = np.memmap(tmp_path / "far", X.dtype, "w+", shape=(len(turned), gap))
    far = room[:, : turned[0].size].reshape(turned.shape)
    far[:] = turned
    far = np.moveaxis(far, 0, axis)
    assert np.may_share_memory(far, room)
    found, expected = (predictions(quietly_fitted(seeded_clone(model), each, y), each) for each in (far, X))
    assert_same_predictions(found, expected, 1e-6)


@pytest.fixture(scope="module")
def data():
    """A few rows, repeated. All those of the last class lie past 2^31 elements."""
    rng = np.random.default_rng(0)
    labels = np.arange(2 * PERIOD, dtype=np.int8) % 2
    labels[PERIOD:] = 2
    rows = rng.integers(0, 9, (2 * PERIOD, COLUMNS), np.int8)
    rows[np.arange(2 * PERIOD), labels] += 40
    counts = [ROWS // PERIOD - 2**13, 2**13]
    X, y = (np.repeat(each.reshape(2, PERIOD, -1), counts, axis=0) for each in (rows, labels))
    X = X.reshape(ROWS, COLUMNS)
    assert X[: counts[0] * PERIOD].size > 2**31
    return X, y.ravel(), rows, labels, np.repeat(counts, PERIOD)


@pytest.mark.parametrize(
    "model",
    [
        svm.SVC(C=0.1, kernel="linear"),
        svm.LinearSVC(),
        linear_model.LogisticRegression(),
        naive_bayes.GaussianNB(),
        RandomForestClassifier(2, max_features=None, bootstrap=False),
        MLPClassifier(4, "identity", solver="lbfgs", random_state=0),
        KNeighborsClassifier(1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_predicting(model, data):
    X, y, rows, labels, _ = data
    taught = slice(PERIOD - 2, PERIOD + 1) if isinstance(model, KNeighborsClassifier) else slice(None)
    assert_array_equal(model.fit(rows[taught], labels[taught]).predict(X), y)


def test_a_frozen_predictor(data):
    X, y, rows, labels, _ = data
    assert_array_equal(freeze(svm.LinearSVC().fit(rows, labels)).predict(X), y)


@pytest.mark.parametrize(
    ("model", "attribute"),
    [
        (linear_model.LinearRegression(), "coef_"),
        (naive_bayes.GaussianNB(), "var_"),
        (naive_bayes.MultinomialNB(), "feature_count_"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_fit_equals_one_with_weights(model, attribute, data):
    X, y, rows, labels, weights = data
    expected = getattr(seeded_clone(model).fit(rows, labels, sample_weight=weights), attribute)
    assert_allclose(getattr(model.fit(X, y), attribute), expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        discriminant_analysis.LinearDiscriminantAnalysis(),
        linear_model.LogisticRegression(max_iter=3),
        tree.DecisionTreeClassifier(max_depth=2),
        MLPClassifier(4, "identity", batch_size=2000, max_iter=1, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_fit_sees_the_last_class(model, data):
    X, y, rows, labels, _ = data
    assert_array_equal(model.fit(X, y == 2).predict(rows), labels == 2)


def test_clusters(data):
    X, y, rows, _, _ = data
    starts = rows[PERIOD - 1 : PERIOD + 1][[0, 0, 1]].astype(np.float64)
    starts[1] = rows[1]
    assert_array_equal(cluster.KMeans(3, init=starts).fit(X).labels_, y)


def test_components(data):
    X, _, rows, _, weights = data
    covariance = np.cov(rows.T, fweights=weights)
    assert_allclose(decomposition.PCA(2).fit(X).explained_variance_, np.linalg.eigvalsh(covariance)[:-3:-1])


def test_a_result_that_large():
    a, b = np.arange(2**16, dtype=np.float32)[:, None], np.ones((1, 2**15 + 8), np.float32)
    product = ops.matmul(a, b)
    assert_array_equal(product.min(axis=1), a[:, 0])
    assert_array_equal(product.max(axis=1), a[:, 0])
