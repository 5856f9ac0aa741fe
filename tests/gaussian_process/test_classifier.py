import numpy as np
import pytest
import sklearn.gaussian_process
from numpy.testing import assert_array_equal
from process_reference import KERNELS, ROUGH, SharedLetters, assert_close, central_differences
from reference import labelled
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from fastml.gaussian_process import GaussianProcessClassifier
from fastml.kernels import RBF, ExpSineSquared


def both(X, y, kernel, **options):
    estimators = (GaussianProcessClassifier, sklearn.gaussian_process.GaussianProcessClassifier)
    return (each(kernel, **options).fit(X, y) for each in estimators)


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel(name, cpu_level):
    X, y = labelled(140, 3)
    ours, theirs = both(X[:101], y[:101], KERNELS[name], optimizer=None)
    assert_close(ours.predict_proba(X), theirs.predict_proba(X), 1e-5)
    assert_close(ours.latent_mean_and_variance(X[:2]), theirs.latent_mean_and_variance(X[:2]), 1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for attribute in ("pi_", "W_sr_", "L_", "y_train_", "log_marginal_likelihood_value_"):
        assert_close(getattr(ours.base_estimator_, attribute), getattr(theirs.base_estimator_, attribute), 1e-5)
    theta = ours.kernel_.theta + 0.2
    gradient = ours.log_marginal_likelihood(theta, True)[1]
    assert_close(gradient, theirs.log_marginal_likelihood(theta, True)[1], 1e-4)
    assert_close(
        gradient, central_differences(ours.log_marginal_likelihood, theta, 1e-4), 1e-3 if name in ROUGH else 1e-5
    )


@pytest.mark.parametrize(("classes", "arrangement"), [(2, "one_vs_one"), (3, "one_vs_rest"), (4, "one_vs_one")])
def test_fitted_hyperparameters(classes, arrangement):
    X, y = labelled(120, 3, classes)
    ours, theirs = both(X, np.array(list("dcba"))[y], 1.0 * RBF(), multi_class=arrangement)
    assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ - 1e-5
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-2)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for theta in (None, np.ones(2), ours.kernel_.theta - 1):
        if classes < 4 or theta is None or len(theta) == 2:
            assert_close(ours.log_marginal_likelihood(theta), theirs.log_marginal_likelihood(theta), 1e-6)
    if classes == 4:
        with pytest.raises(ValueError, match="no probabilities"):
            ours.predict_proba(X)
    else:
        assert_close(ours.predict_proba(X), theirs.predict_proba(X), 1e-3)


@pytest.mark.parametrize("variance", [1e-3, 1e5, 1e8])
def test_the_mode_is_found_for_separable_classes(variance):
    X, y = labelled(150, 2, noise=0)
    model = GaussianProcessClassifier(variance * RBF(), optimizer=None).fit(X, y)
    assert_close(expit(model.latent_mean_and_variance(X)[0]), model.base_estimator_.pi_, 1e-6)


def test_too_few_steps_are_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_iter_predict"):
        GaussianProcessClassifier(max_iter_predict=2).fit(*labelled(50))


def test_words_and_a_warm_start():
    words, y = ["ant", "bee", "cat", "dog", "eel", "tern"], [0, 1, 0, 0, 1, 1]
    ours, theirs = both(words, y, SharedLetters(), warm_start=True)
    assert_close(ours.predict_proba(["goat"]), theirs.predict_proba(["goat"]), 1e-4)
    for each in (ours, theirs):
        each.set_params(optimizer=None, kernel__scale=3.0).fit(words, y)
    assert_close(ours.predict_proba(words), theirs.predict_proba(words), 1e-5)


def test_an_indefinite_kernel_that_stalls_the_search_for_the_mode_is_named():
    X = np.random.default_rng(0).uniform(0, 5, (60, 2))
    with pytest.raises(np.linalg.LinAlgError, match="indefinite"):
        GaussianProcessClassifier(ExpSineSquared(2, 5), optimizer=None).fit(X, np.sin(X[:, 0]) > 0)


def test_a_guess_that_points_downhill_is_dropped():
    X, y = np.zeros((55, 1)), np.arange(55) < 30
    cold, warm = (GaussianProcessClassifier(warm_start=True).fit(X, y) for _ in range(2))
    warm.base_estimator_.f_cached = 10.0 * y
    assert_close(warm.fit(X, y).predict_proba(X), cold.predict_proba(X))
