"""Linear and kernel discriminants."""

import numpy as np
import pytest
import sklearn.discriminant_analysis as theirs
from numpy.testing import assert_allclose
from reference import labelled
from sklearn.covariance import OAS
from sklearn.datasets import load_digits, make_circles

from fastml.discriminant_analysis import KernelDiscriminantAnalysis, LinearDiscriminantAnalysis
from fastml.kernels import Matern

SETTINGS = [
    {"store_covariance": True},
    {"n_components": 1},
    {"solver": "lsqr"},
    {"solver": "lsqr", "shrinkage": "auto"},
    {"solver": "eigen"},
    {"solver": "eigen", "shrinkage": 0.3},
    {"solver": "eigen", "shrinkage": "auto"},
    {"solver": "eigen", "covariance_estimator": OAS()},
]


def assert_same_but_for_signs(found, expected):
    assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=1e-6)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("has_priors", [False, True])
def test_scikit_learns_model(settings, classes, has_priors):
    X, y = labelled(classes=classes)
    X, settings = X * np.arange(1, 7) + 3, settings | ({"priors": np.full(classes, 1 / classes)} if has_priors else {})
    found, expected = (
        LinearDiscriminantAnalysis(**settings).fit(X, y),
        theirs.LinearDiscriminantAnalysis(**settings).fit(X, y),
    )
    for name in vars(expected).keys() - {"scalings_", *settings, *expected.get_params(), "_max_components"}:
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-9, err_msg=name)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)
    if found.solver != "lsqr":
        assert_same_but_for_signs(found.transform(X), expected.transform(X))


@pytest.mark.parametrize("rows", [40, 1000])
def test_constant_columns_and_few_rows(rows):
    X, y = load_digits(return_X_y=True)
    found, expected = (
        each().fit(X[:rows], y[:rows]) for each in (LinearDiscriminantAnalysis, theirs.LinearDiscriminantAnalysis)
    )
    assert_allclose(found.decision_function(X), expected.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_a_shift_changes_no_probability(solver):
    X, y = labelled(classes=3)
    assert_allclose(
        *(LinearDiscriminantAnalysis(solver).fit(X + shift, y).predict_proba(X + shift) for shift in (1e9, 0)),
        atol=1e-5,
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_the_linear_kernel_gives_the_linear_discriminant(classes):
    X, y = labelled(classes=classes)
    found, expected = KernelDiscriminantAnalysis("linear", alpha=1e-7).fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-5)
    assert_allclose(abs(found.transform(X)), abs(expected.transform(X)), atol=1e-5)
    assert_allclose(found.explained_variance_ratio_, expected.explained_variance_ratio_, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", Matern(), lambda a, b: (1 + a @ b.T) ** 2])
def test_kernels_separate_rings(kernel):
    X, y = make_circles(300, noise=0.1, factor=0.4, random_state=0)
    assert KernelDiscriminantAnalysis(kernel).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.97
