import numpy as np
import pytest
from process_reference import KERNELS, assert_close, central_differences
from reference import wavy
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning

from fastml._core import native
from fastml.gaussian_process import GaussianProcessRegressor, SparseGaussianProcessRegressor, _bound
from fastml.gaussian_process._prior import make_prior
from fastml.kernels import RBF, WhiteKernel


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_bound, "_BLOCK_VALUES", 0)
    monkeypatch.setattr(_bound, "_LEAST_BLOCK_ROWS", 70)


@pytest.mark.parametrize("name", KERNELS)
def test_it_is_exact_when_the_inducing_points_are_the_data(name):
    X, y = wavy(100, 3)
    options = {"alpha": np.linspace(0.05, 0.2, 80), "optimizer": None, "normalize_y": True}
    y = np.c_[y, y**2]
    sparse = SparseGaussianProcessRegressor(KERNELS[name], inducing_points=X[:80], **options).fit(X[:80], y[:80])
    exact = GaussianProcessRegressor(KERNELS[name], **options).fit(X[:80], y[:80])
    assert_close(sparse.log_marginal_likelihood(), exact.log_marginal_likelihood(), 1e-7)
    for asked in (lambda model: model.predict(X[80:], return_cov=True), lambda model: model.predict_gradient(X[80:])):
        for found, expected in zip(asked(sparse), asked(exact), strict=True):
            assert_close(found, expected, 1e-4)


def test_the_bound_and_the_predictions_are_the_textbooks():
    (X, y), signal = wavy(200, 3), 2.0 * RBF(1.3)
    model = SparseGaussianProcessRegressor(signal + WhiteKernel(0.1), inducing_points=25, alpha=0, optimizer=None).fit(
        X, y
    )
    Z = model.inducing_points_
    explained = signal(X, Z) @ np.linalg.solve(signal(Z), signal(Z, X))
    bound = multivariate_normal(cov=explained + 0.1 * np.eye(200)).logpdf(y) - (2 - explained.diagonal()).sum() / 0.2
    assert_close(model.log_marginal_likelihood(), bound, 1e-7)
    doubt = signal(X, Z) @ np.linalg.solve(signal(Z) + signal(Z, X) @ signal(X, Z) / 0.1, signal(Z, X))
    assert_close(
        model.predict(X, return_std=True), [doubt @ y / 0.1, np.sqrt(2.1 + (doubt - explained).diagonal())], 1e-7
    )


@pytest.mark.parametrize("name", KERNELS)
def test_the_bounds_gradient(name, cpu_level):
    (X, y), kernel = wavy(160, 3), KERNELS[name]
    prior = make_prior(kernel, X)
    bound = _bound.Bound(
        native.Job(), prior, _bound.Rows(native.Job(), X[:150], np.c_[y, -y][:150], np.linspace(0.1, 0.3, 150)), X[150:]
    )
    theta = np.r_[kernel.theta + 0.1, X[150:].ravel() if prior.knows_slopes else []]
    assert_close(bound(theta, True)[1], central_differences(lambda theta: bound(theta, False)[0], theta, 1e-6), 1e-5)


def test_it_learns_and_moving_the_points_tightens_the_bound():
    X, y = wavy(600, 2)
    fixed, moved = (
        SparseGaussianProcessRegressor(inducing_points=12, optimize_inducing_points=moves, random_state=0).fit(X, y)
        for moves in (False, True)
    )
    exact = GaussianProcessRegressor(1.0 * RBF([1, 1]) + WhiteKernel()).fit(X, y)
    assert fixed.log_marginal_likelihood() < moved.log_marginal_likelihood() < exact.log_marginal_likelihood()
    assert moved.score(X, y) > 0.93
    assert_close(moved.log_marginal_likelihood(X=X, y=y), moved.log_marginal_likelihood())


def test_the_defaults_do_not_depend_on_units():
    X, y = wavy(400, 2)
    model, moved = SparseGaussianProcessRegressor(inducing_points=40, random_state=0), X * [1e4, 1e-3] + [1.7e12, 0]
    assert_close(model.fit(moved, 1e6 * y).predict(moved) / 1e6, model.fit(X, y).predict(X), 1e-3)
    assert model.score(X, y) > 0.93


def test_too_little_noise_is_a_warning():
    with pytest.warns(ConvergenceWarning, match="far too certain"):
        SparseGaussianProcessRegressor(RBF(1, "fixed"), inducing_points=10).fit(*wavy())


def test_the_chosen_points_are_distinct_rows_that_cover_the_data():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 0.01, (290, 1)).round(3), 10 * np.arange(1.0, 11)[:, None]]
    points = (
        SparseGaussianProcessRegressor(RBF() + WhiteKernel(), inducing_points=16, optimizer=None, random_state=0)
        .fit(X, X[:, 0])
        .inducing_points_
    )
    assert len(np.unique(points)) == 16
    assert np.isin(points, X).all()
    assert np.isin(X[290:], points).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": RBF(), "alpha": 0}, "needs noise"),
        ({"inducing_points": np.eye(2)}, "inducing_points has shape"),
        ({"kernel": KERNELS["python"], "optimize_inducing_points": True}, "does not work with"),
    ],
)
def test_what_cannot_be_done_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        SparseGaussianProcessRegressor(**options).fit(*wavy(20, 3))
