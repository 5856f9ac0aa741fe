"""Training goes on exactly where it stopped."""

import pickle

import numpy as np
import pytest
from network_reference import assert_same_bits, weights_of
from numpy.testing import assert_array_equal
from reference import labelled, wavy
from sklearn.base import clone

from fastml.neural_network import MLPClassifier, MLPRegressor

OPTIONS = [
    {},
    {"solver": "sgd", "learning_rate": "invscaling", "learning_rate_init": 0.5},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 10, "n_iter_no_change": 2},
    {"solver": "adamw", "learning_rate": "cosine", "cosine_period": 10, "dropout": 0.2, "max_grad_norm": 0.1},
    {"hidden_layer_sizes": (230, 210), "dropout": 0.5},
]


@pytest.mark.parametrize("options", [*OPTIONS, {"early_stopping": True, "learning_rate_init": 0.3}], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_two_fits_of_5_epochs_are_one_of_10(options, dtype):
    X, y = labelled(classes=3)
    X, model = X.astype(dtype), MLPClassifier(batch_size=32, max_iter=5, warm_start=True, random_state=0, **options)
    whole = clone(model).set_params(max_iter=10).fit(X, y)
    resumed = pickle.loads(pickle.dumps(model.fit(X, y))).fit(X, y)
    assert_same_bits(resumed, whole)
    assert (resumed.validation_scores_, resumed.t_, resumed.n_iter_) == (whole.validation_scores_, whole.t_, 5)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_partial_fit_is_an_epoch_of_fit_also_on_a_pickled_copy(options):
    X, y = wavy()
    model = MLPRegressor(batch_size=32, max_iter=6, random_state=0, **options).set_params(learning_rate_init=0.001)
    stepped = clone(model)
    for _ in range(6):
        stepped = pickle.loads(pickle.dumps(stepped)).partial_fit(X, y)
    assert_same_bits(stepped, model.fit(X, y))


def test_each_epoch_has_a_new_order():
    X, y = wavy()
    model = MLPRegressor(solver="sgd", momentum=0, batch_size=10, random_state=0).partial_fit(X, y)
    start, ends = (model.coefs_, model.intercepts_), []
    for _ in range(2):
        model.coefs_, model.intercepts_ = start
        ends.append(weights_of(model.partial_fit(X, y)))
    assert not np.array_equal(*ends)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_warm_start_on_new_targets_is_not_held_to_the_old_best(early_stopping):
    X, y = labelled(1000, noise=0)
    noisy = np.where(np.arange(1000) % 8, 1 - y, y)
    model = MLPClassifier(warm_start=True, early_stopping=early_stopping, learning_rate_init=0.01, random_state=0)
    model.set_params(max_iter=15, n_iter_no_change=20).fit(X, y)
    assert model.set_params(max_iter=40).fit(X, noisy).score(X, noisy) > 0.8
    assert model.n_iter_ > 21


def test_a_warm_start_on_new_features_is_not_held_to_the_old_best():
    X, y = labelled(classes=3, noise=0)
    model = MLPClassifier(max_iter=5, warm_start=True, early_stopping=True, learning_rate_init=0.05, random_state=0)
    model.fit(X, y).set_params(max_iter=200).fit(-X, y)
    assert model.score(-X, y) > 0.8


def test_an_adaptive_schedule_starts_afresh_once_it_has_converged():
    X, y = wavy()
    model = MLPRegressor(
        solver="sgd", learning_rate="adaptive", learning_rate_init=0.01, max_iter=2000, warm_start=True, random_state=0
    )
    assert model.fit(X, y).fit(X, -y).score(X, -y) > 0.8


def test_assigned_weights_of_another_width_resume():
    X, y = wavy()
    model, other = (MLPRegressor(hidden_layer_sizes=width, warm_start=True, max_iter=9).fit(X, y) for width in (5, 7))
    model.coefs_, model.intercepts_ = other.coefs_, other.intercepts_
    assert model.set_params(hidden_layer_sizes=7).fit(X, y).loss_ < other.loss_


def test_the_solver_can_change_between_calls():
    X, y = wavy()
    model, losses = MLPRegressor(warm_start=True, max_iter=10, random_state=0), []
    for solver in ("sgd", "adam", "lbfgs"):
        losses.append(model.set_params(solver=solver).fit(X, y).loss_)
    assert losses == sorted(losses, reverse=True)


def test_a_warm_start_needs_the_same_network_and_loses_nothing():
    X, y = labelled(classes=3)
    model = MLPClassifier(warm_start=True, max_iter=2).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="same classes"):
        model.fit(X, y % 2)
    with pytest.raises(ValueError, match="features"):
        model.fit(X[:, :2], y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.r_[X[1:], X[:1] * np.nan], y)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="hidden_layer_sizes is"):
        model.set_params(hidden_layer_sizes=5).fit(X, y)
    assert_array_equal(weights_of(model), weights_of(pickle.loads(before)))
