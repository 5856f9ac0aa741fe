"""Models that scikit-learn fitted, and networks whose weights were trained by anything."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, wavy
from scipy.special import expit, softmax
from sklearn import gaussian_process, neural_network, svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from zoo import assert_same_predictions, predictions, quietly_fitted

from fastml import freeze, from_sklearn
from fastml.kernels import RBF, DotProduct, Matern, WhiteKernel
from fastml.neural_network import BatchNorm, CNNClassifier, Conv2D, Dense, MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")

X, CODES = labelled(120, classes=5, noise=2)
NAMES, TWO, VALUES = np.array(list("vwxyz"))[CODES], CODES > 1, wavy(120, 6)[1]
PAIRS, SPARSE = np.column_stack([VALUES, 9 - VALUES]), sp.csr_matrix(X.clip(0))
BRIEF = {"max_iter": 20, "random_state": 0}

THEIRS = [
    (svm.SVC(probability=True, random_state=0), X, NAMES),
    (svm.SVC(probability=True, random_state=0, gamma="auto"), X, TWO),
    (svm.SVC(kernel="poly", coef0=1, break_ties=True), X, NAMES),
    (svm.SVC(kernel="linear", decision_function_shape="ovo"), SPARSE, CODES),
    (svm.SVC(kernel="precomputed"), X @ X.T, CODES),
    (svm.SVC(kernel=Matern() + DotProduct()), X, TWO),
    (svm.NuSVC(nu=0.2, kernel="sigmoid", gamma=0.01), SPARSE, TWO),
    (svm.SVR(), pd.DataFrame(X, columns=list("abcdef")), VALUES),
    (svm.SVR(epsilon=99), X, VALUES),
    (svm.NuSVR(), SPARSE, VALUES),
    (svm.OneClassSVM(tol=1e-2), X, None),
    (svm.LinearSVC(), X, NAMES),
    (svm.LinearSVR(fit_intercept=False), X, VALUES),
    (neural_network.MLPClassifier((8, 4), "logistic", **BRIEF), X.astype(np.float32), NAMES),
    (neural_network.MLPClassifier(solver="lbfgs", **BRIEF), X, TWO),
    (neural_network.MLPClassifier(**BRIEF), X, (X[:, :3] > 0).astype(int)),
    (neural_network.MLPRegressor(early_stopping=True, **BRIEF), X, PAIRS),
    (neural_network.MLPRegressor(loss="poisson", **BRIEF), X, abs(VALUES)),
    (gaussian_process.GaussianProcessRegressor(RBF([1] * 6) + WhiteKernel(), normalize_y=True), X, PAIRS),
    (gaussian_process.GaussianProcessRegressor(alpha=np.linspace(0.1, 1, 120)), X, VALUES),
    (gaussian_process.GaussianProcessRegressor(alpha=0.1), X, VALUES[:, None]),
    (gaussian_process.GaussianProcessClassifier(), X, TWO),
    (gaussian_process.GaussianProcessClassifier(), X, NAMES),
    (gaussian_process.GaussianProcessClassifier(multi_class="one_vs_one"), X, NAMES),
    (make_pipeline(StandardScaler(), svm.SVC()), X * 100, NAMES),
    (GridSearchCV(make_pipeline(StandardScaler(), svm.SVR()), {"svr__C": [1, 9]}), X, VALUES),
]


@pytest.mark.parametrize(("model", "rows", "y"), THEIRS, ids=[repr(model)[:50] for model, *_ in THEIRS])
def test_converted_and_frozen_models_agree_with_scikit_learn(model, rows, y):
    theirs = quietly_fitted(clone(model), rows, y)
    before, new = pickle.dumps(theirs), rows * 0.9
    ours, expected = from_sklearn(theirs), predictions(theirs, new)
    assert "fastml" in str(pickle.dumps(ours))
    for each in (ours, pickle.loads(pickle.dumps(ours)), freeze(theirs)):
        assert_same_predictions(predictions(each, new), expected, tolerance=1e-8)
    quietly_fitted(ours, rows[::-1] if y is None else rows, y)
    assert pickle.dumps(theirs) == before


def test_a_converted_model_is_whole():
    theirs = gaussian_process.GaussianProcessRegressor(RBF(2, "fixed"), alpha=0.1, normalize_y=True)
    ours = from_sklearn(clone(theirs).fit(X[:99], VALUES[:99])).update(X[99:], VALUES[99:])
    assert_allclose(
        ours.predict(X, return_cov=True)[1], theirs.fit(X, VALUES).predict(X, return_cov=True)[1], atol=1e-9
    )

    network = from_sklearn(quietly_fitted(neural_network.MLPClassifier(**BRIEF), X, NAMES))
    assert network.partial_fit(X, NAMES).loss_curve_[20] < network.loss_curve_[19]

    machine = from_sklearn(svm.SVC(probability=True).fit(X, NAMES)).fit(X, NAMES)
    assert_array_equal(machine.classes_[machine.predict_proba(X).argmax(axis=1)], machine.predict(X))


def test_a_converted_process_classifier_is_whole():
    theirs = gaussian_process.GaussianProcessClassifier(RBF()).fit(X, TWO)
    ours = from_sklearn(theirs)
    assert ours.log_marginal_likelihood([0.5]) == pytest.approx(theirs.log_marginal_likelihood([0.5]))
    assert_allclose(ours.set_params(warm_start=True).fit(X, TWO).predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_a_process_far_from_the_origin():
    x = np.linspace(0, 1, 60)[:, None]
    y = np.sin(5 * x[:, 0])
    theirs = gaussian_process.GaussianProcessRegressor(1e4 * RBF(3.0), optimizer=None).fit(x + 1e9, y)
    assert_allclose(freeze(theirs).predict(x + 1e9), theirs.predict(x + 1e9), atol=0.05)


@pytest.mark.parametrize("model", [svm.SVC(), svm.LinearSVC()])
def test_a_model_that_lost_a_class_is_refused(model):
    with pytest.raises(ValueError, match="weights are all zero"):
        from_sklearn(model.fit(X, CODES, sample_weight=1.0 * (CODES != 1)))


def test_kernels_that_run_in_python_are_converted():
    def shared_letters(a, b):
        return np.array([[len(set(x) & set(z)) for z in b] for x in a], dtype=float)

    words = ["abc", "abd", "xyz", "xyw", "abw", "zyx"]
    theirs = svm.SVC(kernel=shared_letters).fit(words, [0, 0, 1, 1, 0, 1])
    assert_allclose(from_sklearn(theirs).decision_function(["ab", "wy"]), theirs.decision_function(["ab", "wy"]))


def test_what_is_not_fitted_is_refused():
    for model, *_ in THEIRS[:-1]:
        with pytest.raises(NotFittedError):
            from_sklearn(model)


@pytest.mark.parametrize("classes", [["b", "a"], [0, 1], ["c", "a", "b"]])
def test_a_perceptron_from_weights(classes):
    rng = np.random.default_rng(0)
    first, bias, last = rng.normal(size=(6, 5)), rng.normal(size=5), rng.normal(size=(5, len(classes)))
    chances = softmax(np.tanh(X @ first + bias) @ last, axis=1)
    for layout, coefs in {"keras": [first, last], "torch": [first.T, last.T]}.items():
        model = MLPClassifier.from_weights(coefs, [bias, None], classes=classes, layout=layout, activation="tanh")
        assert_allclose(freeze(model).predict_proba(X), chances[:, np.argsort(classes)], atol=1e-12)
        assert_array_equal(model.predict(X), np.take(classes, chances.argmax(axis=1)))
        assert model.partial_fit(X, model.predict(X)).coefs_[0].shape == (6, 5)
    labels = MLPClassifier.from_weights([first], [bias], classes="multilabel")
    assert_allclose(labels.predict_proba(X), expit(X @ first + bias))
    assert_allclose(MLPRegressor.from_weights([first], [bias]).predict(X), X @ first + bias)


def test_a_convolutional_network_from_weights_with_channels_first():
    rng = np.random.default_rng(0)
    images, kernels, scale, shift, mean = (rng.normal(size=s) for s in [(9, 2, 6, 7), (4, 2, 3, 2), 4, 4, 4])
    hidden, last, variance = rng.normal(size=(5, 4 * 4 * 6)) / 9, rng.normal(size=(3, 5)), rng.random(4)
    maps = np.einsum("nchwij,ocij->nhwo", sliding_window_view(images, (3, 2), (2, 3)), kernels)
    maps = np.moveaxis(((maps - mean) / np.sqrt(variance + 1e-5) * scale + shift).clip(0), -1, 1)
    expected = softmax((maps.reshape(9, -1) @ hidden.T).clip(0) @ last.T, axis=1)

    arguments = {
        "layers": [Conv2D(4, (3, 2), padding="valid", activation="identity"), BatchNorm(activation="relu"), Dense(5)],
        "input_shape": (6, 7, 2),
        "running_means": [mean],
        "running_variances": [variance],
    }
    weights = [kernels, scale, hidden, last], [None, shift, None, None]
    model, images = CNNClassifier.from_weights(*weights, layout="torch", **arguments), np.moveaxis(images, 1, -1)
    assert_allclose(freeze(model).predict_proba(images), expected, atol=1e-10)
    assert_allclose(
        CNNClassifier.from_weights(model.coefs_, model.intercepts_, **arguments).predict_proba(images), expected
    )
    with pytest.raises(ValueError, match="in that layout"):
        CNNClassifier.from_weights(*weights, **arguments)


@pytest.mark.parametrize(
    ("coefs", "intercepts", "more", "words"),
    [
        ([np.ones((3, 4)), np.ones((5, 3))], [None, None], {}, "do not make a network"),
        ([np.ones((3, 4))], [], {}, "one of each"),
        ([np.ones((3, 4))], [None], {"classes": [1, 2, 3, 3]}, "4 different classes"),
        ([np.full((3, 4), np.nan)], [None], {}, "not finite"),
        ([np.ones((3, 4))], [None], {"running_means": [[0]]}, "BatchNorm"),
        ([np.ones((3, 4))], [None], {"layout": "caffe"}, "layout"),
    ],
)
def test_bad_weights_are_refused(coefs, intercepts, more, words):
    with pytest.raises(ValueError, match=words):
        MLPClassifier.from_weights(coefs, intercepts, **more)
