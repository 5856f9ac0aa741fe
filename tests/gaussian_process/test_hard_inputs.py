"""Inputs that break Gaussian processes elsewhere, and limits on memory and time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from process_reference import KERNELS, OwnRBF, assert_close
from reference import added_megabytes, interrupted, labelled, wavy

from fastml.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, SparseGaussianProcessRegressor
from fastml.kernels import RBF, DotProduct, ExpSineSquared, Matern, WhiteKernel


@pytest.mark.parametrize("estimator", [GaussianProcessRegressor, SparseGaussianProcessRegressor])
def test_millisecond_timestamps(estimator):
    times = np.random.default_rng(0).integers(0, 100_000, (150, 1)).astype(float)
    y = np.sin(times[:, 0] / 9000) + np.random.default_rng(1).normal(0, 0.1, 150)
    model = estimator(RBF(1e4, (1e2, 1e6)) + WhiteKernel(0.1), random_state=0)
    plain, shifted = (model.fit(times + shift, y).predict(times + shift + 7, return_std=True) for shift in (0, 1.7e12))
    assert_close(shifted, plain, 1e-10)


def test_duplicate_rows_have_a_finite_gradient():
    X, y = (np.concatenate([each, each]) for each in wavy(30, 3))
    model = GaussianProcessRegressor(Matern([1, 2, 3], nu=0.5), alpha=0.1).fit(X, y)
    value, gradient = model.log_marginal_likelihood(np.zeros(3), True)
    assert np.isfinite(value)
    assert gradient.all()
    assert np.isfinite(gradient).all()
    assert np.isfinite(model.predict_gradient(X)[2:]).all()


@pytest.mark.parametrize("by_updates", [False, True])
def test_close_points_without_noise_get_the_least_jitter(by_updates):
    X = np.linspace(0, 1, 300)[:, None]
    y, model = 1e3 * np.sin(3 * X[:, 0]), GaussianProcessRegressor(1e6 * RBF(), optimizer=None)
    for rows in np.split(np.arange(300), 300 if by_updates else 1):
        model.update(X[rows], y[rows]) if by_updates else model.fit(X, y)
    assert 0 < model.jitter_ <= 1e-6
    assert_allclose(model.predict(X), y, atol=0.05)
    assert GaussianProcessRegressor(alpha=0.1).fit(X, y / 1e3).jitter_ == 0


def test_jitter_is_enough_for_the_predictions_too():
    X, y = wavy(60, 2)
    design = np.c_[np.ones(60), X]
    model = GaussianProcessRegressor(DotProduct(1e3), optimizer=None).fit(1e3 * X, y)
    assert_close(model.predict(1e3 * X), design @ np.linalg.lstsq(design, y)[0], 1e-4)
    model = GaussianProcessRegressor(RBF(), alpha=0).update([[0], [1]], [0, 2]).update([[0]], [1])
    assert_allclose(model.predict([[0], [1]]), [0.5, 2], atol=1e-4)


@pytest.mark.parametrize(("span", "shift"), [(1e5, 0), (5, 1.7e12)])
def test_differences_suit_the_kernels_scale(span, shift):
    X = shift + np.r_[np.linspace(0, 5, 20), span][:, None]
    ours, exact = (
        GaussianProcessRegressor(kernel + WhiteKernel(0.1)).update(X, np.sin(X[:, 0])).predict_gradient(X + 0.1)
        for kernel in (OwnRBF(), RBF())
    )
    assert_close(ours[2:], exact[2:], 1e-5)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_normalised_targets_of_any_size(scale):
    X, y = wavy(30)
    model = GaussianProcessRegressor(alpha=0.1, normalize_y=True, optimizer=None)
    assert_close(np.divide(model.fit(X, scale * y).predict(X, True), scale), model.fit(X, y).predict(X, True))


def test_samples_from_an_indefinite_prior_are_refused():
    with pytest.raises(np.linalg.LinAlgError, match="indefinite"):
        GaussianProcessRegressor(ExpSineSquared()).sample_y(wavy(50, 2)[0])


@pytest.mark.parametrize("rows", [40, 900])
def test_the_deviation_at_the_training_points_is_the_same_alone_and_in_a_batch(rows, cpu_level):
    X, y = wavy(rows, 2)
    model = GaussianProcessRegressor(100 * RBF(2), optimizer=None).fit(X, y)
    points = np.r_[X, X + 1e-7]
    together = np.array(model.predict(points, return_std=True))
    assert (together[1] >= 0).all()
    assert together[1].max() < 1e-3
    for count in (1, 3, 7):
        assert_array_equal(model.predict(points[-count:], return_std=True), together[:, -count:])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [1, 30])
def test_a_constant_target(rows):
    X = wavy(rows)[0]
    means, deviations = GaussianProcessRegressor(normalize_y=True).fit(X, np.full(rows, 0.1)).predict(X + 1, True)
    assert_allclose(means, 0.1)
    assert np.isfinite(deviations).all()


@pytest.mark.parametrize(
    "estimator", [GaussianProcessRegressor, SparseGaussianProcessRegressor, GaussianProcessClassifier]
)
def test_an_indefinite_kernel_is_named(estimator):
    with pytest.raises(np.linalg.LinAlgError, match="indefinite"):
        estimator(100 * ExpSineSquared()).fit(*labelled(100, 2))


@pytest.mark.parametrize("estimator", [GaussianProcessRegressor, SparseGaussianProcessRegressor])
@pytest.mark.parametrize(("X_scale", "y_scale"), [(1e100, 1), (1, 1e200)])
def test_overflow_is_named(estimator, X_scale, y_scale):
    X, y = wavy(40)
    with pytest.raises(ValueError, match="overflow"):
        estimator(DotProduct() ** 4 + WhiteKernel()).fit(X_scale * X, y_scale * y)


def test_too_many_rows_are_refused_for_the_sparse_model():
    with pytest.raises(MemoryError, match="SparseGaussianProcessRegressor"):
        GaussianProcessRegressor().fit(np.zeros((4_000_000, 1)), np.zeros(4_000_000))


def test_a_fit_and_a_gradient_take_little_more_than_one_matrix():
    set_up = "X = rng.standard_normal((3000, 19)); kernel = 1.0 * RBF(np.full(19, 5.0)) + WhiteKernel()"
    fit = "GaussianProcessRegressor(kernel, optimizer=None).fit(X, X[:, 0]).log_marginal_likelihood(kernel.theta, True)"
    assert added_megabytes(set_up, fit) < 1.4 * 8 * 3000**2 / 1e6


def test_the_sparse_model_holds_no_matrix_of_all_the_rows():
    set_up = "X = rng.standard_normal((200_000, 3)); model = SparseGaussianProcessRegressor(optimizer=None)"
    assert added_megabytes(set_up, "model.fit(X, X[:, 0]).log_marginal_likelihood(None, True, X=X, y=X[:, 0])") < 80


def test_an_interrupt_leaves_the_model_as_it_was():
    model, (X, y) = GaussianProcessRegressor(RBF() + WhiteKernel()), wavy(6000)
    with interrupted():
        model.fit(X, y)
    assert not hasattr(model, "kernel_")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator", [GaussianProcessRegressor, SparseGaussianProcessRegressor, GaussianProcessClassifier]
)
def test_any_threads_give_the_same_bits(estimator):
    X, y = labelled(850, 3)

    def results(n_jobs):
        model = estimator(KERNELS["lengths"], optimizer=None, random_state=0, n_jobs=n_jobs).fit(X, y)
        rows = {"X": X, "y": y} if estimator is SparseGaussianProcessRegressor else {}
        predictions = getattr(model, "predict_proba", None) or (
            lambda X: np.hstack([*map(np.ravel, model.predict_gradient(X))])
        )
        return np.hstack([*model.log_marginal_likelihood(np.zeros(5), True, **rows), predictions(X).ravel()])

    assert_array_equal(results(1), results(3))
