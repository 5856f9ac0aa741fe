"""The exact regressor, against scikit-learn's and against differences."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn.gaussian_process
from numpy.testing import assert_allclose, assert_array_equal
from process_reference import KERNELS, LENGTHS, ROUGH, OwnRBF, SharedLetters, assert_close, central_differences
from reference import wavy
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fastml
from fastml.gaussian_process import GaussianProcessRegressor, _python_prior
from fastml.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel

Theirs = sklearn.gaussian_process.GaussianProcessRegressor


def both(X, y, kernel, **options):
    return (
        each(kernel, **{"alpha": 0.05, "optimizer": None} | options).fit(X, y)
        for each in (GaussianProcessRegressor, Theirs)
    )


def assert_same_model(ours, theirs, X, tolerance=1e-8):
    for name in ("log_marginal_likelihood_value_", "L_", "alpha_", "X_train_", "y_train_"):
        assert_close(getattr(ours, name), getattr(theirs, name), tolerance)
    assert_close(ours.predict(X), theirs.predict(X), tolerance)
    for asked in ("return_std", "return_cov"):
        for found, expected in zip(ours.predict(X, **{asked: True}), theirs.predict(X, **{asked: True}), strict=True):
            assert_close(found, expected, tolerance)


def test_the_kernels_have_the_same_names_in_both_places():
    assert {name: getattr(fastml.gaussian_process.kernels, name) for name in fastml.kernels.__all__} == {
        name: getattr(fastml.kernels, name) for name in fastml.kernels.__all__
    }


@pytest.mark.parametrize("name", KERNELS)
def test_every_kernel(name, cpu_level):
    X, y = wavy(150, 3)
    ours, theirs = both(X[:107], y[:107], KERNELS[name])
    assert_same_model(ours, theirs, X[100:])
    theta = ours.kernel_.theta + np.random.default_rng(0).uniform(-0.3, 0.3, ours.kernel_.n_dims)
    (value, gradient), expected = ours.log_marginal_likelihood(theta, True), theirs.log_marginal_likelihood(theta, True)
    assert_close(value, expected[0])
    assert_close(gradient, expected[1])
    assert_close(gradient, central_differences(ours.log_marginal_likelihood, theta), 1e-3 if name in ROUGH else 1e-6)


@pytest.mark.parametrize("rows", [1, 2, 32, 33, 97, 800])
@pytest.mark.parametrize("targets", [(), (1,), (3,), (50,)])
def test_sizes_targets_and_noise_for_each_row(rows, targets):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((rows + 9, 3)), 5 + 3 * rng.standard_normal((rows, *targets))
    ours, theirs = both(X[:rows], y, KERNELS["lengths"], alpha=rng.uniform(0, 1, rows), normalize_y=True)
    assert_same_model(ours, theirs, X[-9:])
    assert_same_model(ours, theirs, X[-1:])
    if rows * y[0].size < 10_000:
        assert_close(*(each.log_marginal_likelihood(np.zeros(5), True)[1] for each in (ours, theirs)))


def test_a_python_kernel_in_many_blocks(monkeypatch):
    monkeypatch.setattr(_python_prior, "_BLOCK_VALUES", 5000)
    monkeypatch.setattr(_python_prior, "_WHOLE_GRADIENT_VALUES", 0)
    X, y = wavy(300, 3)
    ours, theirs = both(X[:141], y[:141], KERNELS["python"])
    assert_same_model(ours, theirs, X[140:])
    assert_close(*(each.log_marginal_likelihood(np.zeros(5), True)[1] for each in (ours, theirs)))


def test_samples_that_are_words():
    words, y = ["ant", "bee", "cat", "dog", "eel", "tern"], np.array([1.0, 2, 1, 5, 2, 1])
    ours, theirs = both(words, y, SharedLetters(), optimizer="fmin_l_bfgs_b")
    assert_close(ours.kernel_.theta, theirs.kernel_.theta, 1e-6)
    assert_close(ours.predict(["goat"], return_std=True), theirs.predict(["goat"], return_std=True), 1e-6)
    assert_close(
        ours.update(["goat"], [4]).predict(words),
        Theirs(ours.kernel_, alpha=0.05, optimizer=None).fit([*words, "goat"], [*y, 4]).predict(words),
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["rbf", "lengths", "matern 1.5", "rational", "dot", "python"])
@pytest.mark.parametrize("restarts", [0, 2])
def test_the_fitted_likelihood_is_no_lower_than_scikit_learns(name, restarts):
    options = {"optimizer": "fmin_l_bfgs_b", "n_restarts_optimizer": restarts, "random_state": 0}
    ours, theirs = both(*wavy(80, 3), KERNELS[name], **options)
    assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ - 1e-5
    assert_close(ours.log_marginal_likelihood(), theirs.log_marginal_likelihood(ours.kernel_.theta))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_search_that_finds_only_noise_is_repeated_gently():
    X, y = make_friedman1(300, noise=1, random_state=0)
    ours, theirs = both(X, y, 1.0 * RBF(np.ones(10)) + WhiteKernel(0.1), optimizer="fmin_l_bfgs_b")
    assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ + 100


def test_a_users_optimiser_and_a_warm_start():
    starts = []

    def optimiser(loss, theta, bounds):
        starts.append(theta)
        found = minimize(lambda theta: loss(theta, eval_gradient=False), theta, method="Nelder-Mead", bounds=bounds)
        assert loss(found.x)[1].shape == theta.shape
        return found.x, found.fun

    X, y = wavy(60, 2)
    model = GaussianProcessRegressor(RBF() + WhiteKernel(), optimizer=optimiser, warm_start=True).fit(X, y)
    first = model.kernel_.theta
    assert_allclose(first, Theirs(model.kernel).fit(X, y).kernel_.theta, atol=1e-3)
    model.fit(X, y).set_params(kernel__k1__length_scale=np.e).fit(X, y)
    assert_allclose(starts, [[0, 0], first, [1, 0]])


def test_a_hyperparameter_that_starts_at_zero():
    X, y = wavy(40, 2)
    model = GaussianProcessRegressor(DotProduct(0) + WhiteKernel(), optimizer=None).fit(X, y + 3)
    assert_close(
        *(
            each.log_marginal_likelihood([0.5, 0.1], True)[1]
            for each in (model, Theirs(DotProduct() + WhiteKernel(), optimizer=None).fit(X, y + 3))
        )
    )


def test_a_bound_that_is_reached_is_named():
    with pytest.warns(ConvergenceWarning, match="dimension 1 of parameter k1__length_scale .* upper bound, 5"):
        GaussianProcessRegressor(RBF([1, 1], (0.1, 5)) + WhiteKernel()).fit(
            X := wavy(80, 2)[0], wavy(80, 2)[1] - np.sin(X[:, 1])
        )


def test_max_time_leaves_a_model_and_a_warning():
    X, y = wavy()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert GaussianProcessRegressor(RBF() + WhiteKernel(), max_time=1e-9).fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize("n_targets", [None, 2])
def test_the_prior(n_targets):
    X = wavy(7, 3)[0]
    ours, theirs = (each(KERNELS["noisy product"], n_targets=n_targets) for each in (GaussianProcessRegressor, Theirs))
    for asked in ("return_std", "return_cov"):
        for found, expected in zip(ours.predict(X, **{asked: True}), theirs.predict(X, **{asked: True}), strict=True):
            assert_close(found, expected)
    assert ours.sample_y(X, 3).shape == theirs.sample_y(X, 3).shape


@pytest.mark.parametrize("noise", [0.1, 1e-10])
def test_samples_have_the_posteriors_moments(noise):
    X, y = wavy(12, 1)
    model = GaussianProcessRegressor(RBF(0.3), alpha=noise, optimizer=None, normalize_y=True).fit(X, np.c_[y, 9 * y])
    points = np.r_[np.linspace(-4, 4, 60)[:, None], X]
    (means, covariances), draws = model.predict(points, return_cov=True), model.sample_y(points, 20_000)
    for target in range(2):
        assert_allclose(draws[:, target].mean(axis=1), means[:, target], atol=0.04 * 9**target)
        assert_close(np.cov(draws[:, target]), covariances[..., target], 0.05)


@pytest.mark.parametrize("name", ["lengths", "noisy product", "columns", "python"])
@pytest.mark.parametrize("targets", [(), (2,)])
def test_updates_equal_a_refit(name, targets, cpu_level):
    rng = np.random.default_rng(0)
    X, y, alpha = rng.standard_normal((200, 3)), 4 + rng.standard_normal((200, *targets)), rng.uniform(0.01, 0.1, 200)
    model = GaussianProcessRegressor(KERNELS[name], alpha=alpha[:29], optimizer=None, normalize_y=True).fit(
        X[:29], y[:29]
    )
    for rows in np.split(np.arange(200), [29, 30, 31, 32, 33, 36, 110, 190])[1:-1]:
        assert model.update(X[rows], y[rows], alpha[rows]) is model
    refitted = clone(model).set_params(alpha=alpha[:190]).fit(X[:190], y[:190])
    assert_same_model(pickle.loads(pickle.dumps(model)), refitted, X[185:], 1e-10)


def test_copies_are_updated_apart_and_a_failed_update_changes_nothing():
    X, y = wavy(20, 2)
    model = GaussianProcessRegressor(RBF() + WhiteKernel()).update(X[:9], y[:9]).update(X[9:10], y[9])
    twin, stored = copy.copy(model), pickle.dumps(model)
    for bad, message in [(([[np.nan, 0]], [1]), "NaN"), ((X[:1], [[1, 2]]), "targets"), ((X[:1, :1], [1]), "features")]:
        with pytest.raises(ValueError, match=message):
            model.update(*bad)
    assert pickle.dumps(model) == stored
    model.update(X[10:12], y[10:12])
    twin.update(X[12:14], y[12:14])
    for each in (model, twin):
        assert_same_model(each, Theirs(each.kernel, optimizer=None).fit(each.X_train_, each.y_train_), X)
    with pytest.raises(ValueError, match="alpha for the new"):
        model.update(X[:1], y[:1], alpha=0.1).update(X[:1], y[:1])


@pytest.mark.parametrize("name", KERNELS)
def test_gradients_in_the_points(name, cpu_level):
    X, y = wavy(90, 3)
    y = np.c_[y, 3 - 5 * y] if len(name) % 2 else y
    model = GaussianProcessRegressor(KERNELS[name], alpha=0.05, optimizer=None, normalize_y=True).fit(X[:20], y[:20])
    for points in (X[20:], X[-1:]):
        found = model.predict_gradient(points)
        assert_array_equal(found[:2], model.predict(points, return_std=True))
        for which in range(2):
            expected = central_differences(lambda X, which=which: model.predict(X, True)[which], points, 1e-6)
            assert_allclose(found[2 + which], expected, atol=1e-6 * (1 + abs(expected).max()))


def test_leaving_one_out():
    X, y = wavy(40, 3)
    y, alpha = np.c_[y, y**2], np.linspace(0.01, 0.2, 40)
    model = GaussianProcessRegressor(KERNELS["lengths"], alpha=alpha, optimizer=None).fit(X, y)
    others = [np.arange(40) != row for row in range(40)]
    expected = [
        Theirs(model.kernel, alpha=alpha[k], optimizer=None).fit(X[k], y[k]).predict(X[~k], True) for k in others
    ]
    assert_close(model.loo_predict(return_std=True), np.concatenate(expected, axis=1))
    assert_close(model.loo_predict(), model.loo_predict(True)[0])


def test_an_edit_takes_effect_or_raises():
    X, y = wavy(40, 3)
    ours, theirs = both(X, y, RBF(LENGTHS) * Matern(np.ones(3)) + WhiteKernel())
    for array in (ours.L_, ours.alpha_, ours.X_train_, ours.kernel_.k1.k2.length_scale):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    for edit in (
        lambda model: model.kernel_.k1.k1.length_scale.__setitem__(0, 0.5),
        lambda model: model.kernel_.set_params(k2__noise_level=3),
        lambda model: model.log_marginal_likelihood(model.kernel_.theta - 0.1, clone_kernel=False),
        lambda model: setattr(model, "L_", 2 * model.L_),
        lambda model: setattr(model, "alpha_", -model.alpha_),
    ):
        edit(ours), edit(theirs)
        assert_same_model(ours, theirs, X)


def test_an_update_follows_an_edit_of_the_kernel():
    X, y = wavy(40)
    model = GaussianProcessRegressor(RBF() + WhiteKernel(0.1)).update(X[:37], y[:37])
    for row, stored in [(37, False), (38, False), (39, True)]:
        model.kernel_.k2.noise_level += 0.5
        model = (pickle.loads(pickle.dumps(model)) if stored else model).update(X[row : row + 1], y[row], alpha=1e-10)
        assert_same_model(model, Theirs(model.kernel_, optimizer=None).fit(X[: row + 1], y[: row + 1]), X)


def test_predictions_during_updates_are_those_of_some_state():
    X, y = wavy(200)
    y, first = y + np.arange(200), GaussianProcessRegressor(RBF() + WhiteKernel(), normalize_y=True)
    model, twin = (clone(first).update(X[:5], y[:5]) for _ in range(2))
    states = [twin.predict(X[:150])[0]] + [twin.update(X[[i]], y[i]).predict(X[:150])[0] for i in range(5, 200)]
    with ThreadPoolExecutor(1) as pool:
        updating, seen = pool.submit(lambda: [model.update(X[[i]], y[i]) for i in range(5, 200)]), set()
        while not updating.done():
            seen.add(model.predict(X[:150], return_std=True)[0][0])
    assert updating.result()
    assert seen <= set(states)


@pytest.mark.parametrize("method", ["loo_predict", "log_marginal_likelihood"])
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(GaussianProcessRegressor(), method)()


@pytest.mark.parametrize("kernel", [RBF(), OwnRBF()])
@pytest.mark.parametrize("name", ["X_train_", "alpha_", "L_", "_factor", "_y_train_std"])
def test_a_damaged_model_is_an_error(name, kernel):
    X, y = wavy(40)
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y)
    setattr(model, name, np.eye(3) if name in ("L_", "_y_train_std") else getattr(model, name)[:3])
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model)).predict(X, return_std=True)


def test_frames_and_single_precision():
    X, y = wavy(50)
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcd"))
    model = GaussianProcessRegressor(alpha=pd.Series(np.full(50, 0.1))).fit(frame, pd.Series(y))
    plain = GaussianProcessRegressor(alpha=0.1).fit(frame.to_numpy(float), y)
    assert_array_equal(model.predict(frame), plain.predict(frame.to_numpy(float)))
    with pytest.raises(ValueError, match="feature names"):
        model.update(frame[list("dcba")], y, alpha=0.1)
