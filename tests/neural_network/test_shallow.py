"""RBF networks, cascade-correlation and negative correlation."""

import numpy as np
import pytest
from network_reference import check_gradient
from numpy.testing import assert_allclose, assert_array_equal
from reference import wavy
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from fastml import freeze
from fastml._core import native
from fastml.ensemble import NegativeCorrelationRegressor, error_ambiguity
from fastml.neural_network import (
    CascadeCorrelationClassifier,
    CascadeCorrelationRegressor,
    RBFNetworkClassifier,
    RBFNetworkRegressor,
)
from fastml.neural_network._radial import Loss
from fastml.neural_network._shallow import Rows

X, Y = wavy()
REGRESSORS = [
    RBFNetworkRegressor(random_state=0),
    CascadeCorrelationRegressor(random_state=0),
    NegativeCorrelationRegressor(random_state=0),
]


def gaussians(X, centres, widths):
    return np.exp(-cdist(X, centres, "sqeuclidean") / (2 * widths**2))


@pytest.mark.parametrize("centers", ["kmeans", "sample"])
def test_rbf_outputs_are_least_squares(centers):
    weights = 1 + np.arange(300) % 3
    model = RBFNetworkRegressor(15, centers=centers, width=2.5, alpha=0.1, standardize=False, random_state=0).fit(
        3 * X, Y, weights
    )
    values = gaussians(3 * X, model.centers_, 2.5)
    assert_allclose(model.predict(3 * X), Ridge(0.1).fit(values, Y, weights).predict(values), atol=1e-8)
    assert (cdist(model.centers_, 3 * X).min(axis=1).max() < 1e-9) == (centers == "sample")


def test_rbf_gradients():
    rng = np.random.default_rng(0)
    rows = Rows(X, np.c_[Y, -Y], rng.uniform(0.5, 2, 300))
    loss, point = Loss(native.Job(), rows, 7, 3.0), rng.standard_normal(7 * 7 + 2) / 2

    def objective(parts):
        errors = gaussians(X, parts[0], np.exp(parts[1])) @ parts[2].T + parts[3] - rows.targets
        return (rows.weights @ (errors**2).sum(axis=1) + 3 * (parts[2] ** 2).sum()) / (2 * rows.weights.sum())

    value, gradient = loss(point)
    assert_allclose(value, objective(loss.split(point)))
    check_gradient(objective, loss.split(point), loss.split(gradient), rng)


def test_back_propagation_moves_an_rbf_networks_units():
    plain, refined = (RBFNetworkRegressor(6, bp_iter=steps, random_state=0).fit(X, Y) for steps in (0, 60))
    assert 1 - refined.score(X, Y) < 0.75 * (1 - plain.score(X, Y))
    values = gaussians(X / refined.scale_, refined.centers_ / refined.scale_, refined.widths_)
    assert_allclose(refined.predict(X), values @ refined.coef_[0] + refined.intercept_)


@pytest.mark.parametrize("seed", range(3))
def test_cascade_correlation_solves_the_two_spirals(seed):
    angles, radii = np.arange(97) * np.pi / 16, 6.5 * (104 - np.arange(97)) / 104
    spiral = np.c_[radii * np.sin(angles), radii * np.cos(angles)]
    X, y = np.r_[spiral, -spiral], np.arange(194) < 97
    assert CascadeCorrelationClassifier(random_state=seed).fit(X, y).score(X, y) == 1


@pytest.mark.usefixtures("cpu_level")
def test_a_cascade_is_its_weights():
    model = CascadeCorrelationRegressor(7, n_candidates=5, validation_fraction=0, random_state=0).fit(X, Y)
    values = np.c_[np.ones(300), (X - model.mean_) / model.scale_]
    for weights in model.hidden_weights_:
        values = np.c_[values, np.tanh(values @ weights[: values.shape[1]])]
    assert_allclose(model.predict(X), values[:, 1:] @ model.coef_[0] + model.intercept_)
    assert_allclose(model.loss_curve_[-1], 1 - model.score(X, Y))
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 3


@pytest.mark.parametrize("model", [RBFNetworkClassifier(random_state=0), CascadeCorrelationClassifier(random_state=0)])
def test_defaults_classify_an_unscaled_table(model):
    assert cross_val_score(model, *load_wine(return_X_y=True), cv=3).mean() > 0.9


@pytest.mark.parametrize("model", REGRESSORS)
def test_defaults_do_not_learn_a_tables_noise(model):
    assert cross_val_score(model, *load_diabetes(return_X_y=True, scaled=False), cv=3).mean() > 0.4


@pytest.mark.parametrize("model", REGRESSORS)
def test_units_threads_and_dropped_rows_change_nothing(model):
    model, (X, y) = clone(model).set_params(**{"max_units": 1} if hasattr(model, "max_units") else {}), wavy(4000)
    expected = model.fit(X, y).predict(X)
    assert_array_equal(clone(model).set_params(n_jobs=1).fit(X, y).predict(X), expected)
    assert_allclose(clone(model).fit(1e3 * X + 1e9, 1e-6 * y).predict(1e3 * X + 1e9), 1e-6 * expected, atol=5e-8)
    assert_allclose(
        clone(model).fit(np.r_[X, X + 5], np.r_[y, -y], np.arange(8000) < 4000).predict(X), expected, atol=0.05
    )


@pytest.mark.parametrize("model", [RBFNetworkRegressor(bp_iter=99), *REGRESSORS[1:]])
def test_max_time(model):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert np.isfinite(clone(model).set_params(max_time=1e-9).fit(X, Y).predict(X)).all()


def test_negative_correlation_makes_small_members_share_the_work():
    apart, together = (
        NegativeCorrelationRegressor(6, penalty=penalty, hidden_layer_sizes=2, max_iter=400, random_state=0).fit(X, Y)
        for penalty in (0, 0.9)
    )
    first, second = (error_ambiguity(model, X, Y) for model in (apart, together))
    assert second.ambiguity > 3 * first.ambiguity
    assert second.error < 0.7 * first.error


def test_the_members_are_one_network():
    model = NegativeCorrelationRegressor(3, hidden_layer_sizes=(5, 4), max_iter=5).fit(X, np.c_[Y, Y**2])
    expected = np.mean([member.predict(X) for member in model.estimators_], axis=0)
    assert_allclose([model.predict(X), freeze(model).predict(X)], [expected] * 2)


@pytest.mark.parametrize(("rows", "least"), [(40, 0.4), (100, 0.6)])
def test_a_cascade_does_not_learn_the_noise_in_a_small_table(rows, least):
    scores = []
    for seed in range(10):
        values = np.random.default_rng(seed).standard_normal((1000 + rows, 6))
        X, y = values[:, :5], values[:, [0, 1, 5]].sum(axis=1)
        scores.append(CascadeCorrelationRegressor(random_state=seed).fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]))
    assert np.mean(scores) > least  # the truth scores 2/3


@pytest.mark.parametrize("cuts", [[0], [-0.7, 0.7]])
def test_a_cascade_does_not_learn_noisy_labels(cuts):
    values = np.random.default_rng(0).standard_normal((150, 6))
    labels = np.digitize(values[:, [0, 1, 5]].sum(axis=1), cuts)
    assert CascadeCorrelationClassifier(random_state=0).fit(values[:, :5], labels).n_units_ <= 4
