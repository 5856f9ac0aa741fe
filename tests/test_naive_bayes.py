"""Naive Bayes."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.naive_bayes as theirs
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled

from fastml import from_sklearn, naive_bayes

X, Y = labelled(500, 11, classes=3)
COUNTS, WEIGHTS = (2 * X).clip(0).astype(int), np.arange(500) % 4 / 2
CASES = [
    ("GaussianNB", {}),
    ("GaussianNB", {"priors": [0.2, 0.3, 0.5], "var_smoothing": 0}),
    ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 11)}),
    ("MultinomialNB", {"fit_prior": False}),
    ("BernoulliNB", {}),
    ("BernoulliNB", {"binarize": 1.5, "class_prior": [0.2, 0.3, 0.5]}),
    ("CategoricalNB", {"alpha": 0.3}),
    ("CategoricalNB", {"min_categories": 9}),
]


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize(("name", "settings"), CASES)
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_scikit_learns_model(name, settings, weights):
    expected, ours = getattr(theirs, name)(**settings).fit(COUNTS, Y, weights), getattr(naive_bayes, name)
    streamed = ours(**settings)
    for rows in np.array_split(np.arange(1, 501) % 500, 4):
        streamed.partial_fit(COUNTS[rows], Y[rows], [0, 1, 2], None if weights is None else weights[rows])
    for form in (np.array, np.asfortranarray) if name == "CategoricalNB" else (np.array, sp.csr_array):
        for found in (ours(**settings).fit(form(COUNTS), Y, weights), streamed, from_sklearn(expected)):
            for method in ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"):
                assert_allclose(getattr(found, method)(form(COUNTS)), getattr(expected, method)(COUNTS), atol=1e-7)


def test_a_shift_changes_no_probability():
    assert_allclose(
        *(naive_bayes.GaussianNB().fit(X + shift, Y).predict_proba(X + shift) for shift in (1e9, 0)), atol=1e-5
    )


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "CategoricalNB"])
def test_no_smoothing_gives_no_nan(name):
    model = getattr(naive_bayes, name)(alpha=0).fit([[1, 0], [1, 0], [0, 1]], [0, 0, 1])
    assert_allclose(model.predict_proba([[1, 0], [0, 1]]), np.eye(2), atol=1e-12)


def test_an_unseen_category_counts_for_no_class():
    model, without = naive_bayes.CategoricalNB().fit(COUNTS, Y), naive_bayes.CategoricalNB().fit(COUNTS[:, 1:], Y)
    for unseen in (-1, 99):
        assert_allclose(
            model.predict_proba(np.insert(COUNTS[:, 1:], 0, unseen, axis=1)), without.predict_proba(COUNTS[:, 1:])
        )


@pytest.mark.parametrize("name", naive_bayes.__all__)
def test_a_class_with_no_rows_is_never_predicted(name):
    model = getattr(naive_bayes, name)().partial_fit(COUNTS, Y, [0, 1, 2, 3])
    assert_array_equal(model.predict_proba(COUNTS)[:, 3], 0)


@pytest.mark.parametrize("scale", [1e-30, 1e25])
def test_variances_beyond_float32(scale):
    scaled = (COUNTS * scale).astype(np.float32)
    expected = naive_bayes.GaussianNB().fit(COUNTS, Y).predict_proba(COUNTS)
    assert_allclose(naive_bayes.GaussianNB().fit(scaled, Y).predict_proba(scaled), expected, atol=1e-5)
