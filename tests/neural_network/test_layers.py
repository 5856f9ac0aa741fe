"""Every kind of layer, forward against NumPy and backward against finite differences."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from network_reference import check_gradient, feature_maps
from numpy.testing import assert_allclose, assert_array_equal

from fastml.neural_network import (
    AvgPool1D,
    AvgPool2D,
    BatchNorm,
    CNNRegressor,
    Conv1D,
    Conv2D,
    Dense,
    Dropout,
    GlobalAvgPool,
    MaxPool1D,
    MaxPool2D,
    Subsample2D,
)

NETWORKS = {
    "lenet": (
        (14, 17, 1),
        [
            Conv2D(6, 5, activation="tanh"),
            Subsample2D(activation="logistic"),
            Conv2D(7, 3, padding="valid"),
            AvgPool2D(),
            Dense(9),
        ],
    ),
    "strided": (
        (13, 11, 3),
        [Conv2D(19, (3, 2), stride=2, padding=3), Conv2D(70, 3, dilation=2), MaxPool2D(3, 2), Conv2D(2, 1)],
    ),
    "winograd": (
        (9, 12, 19),
        [
            Conv2D(17, 3),
            Conv2D(67, 3, padding=(0, 3), activation="tanh"),
            Conv2D(16, 3, dilation=2),
            MaxPool2D(),
            Conv2D(32, 3),
        ],
    ),
    "wide": (
        (8, 8, 2),
        [Conv2D(20, 3, activation="logistic"), MaxPool2D((2, 1)), MaxPool2D((1, 2)), Dense(150), Dense(300), Dense(3)],
    ),
    "normalised": (
        (7, 6, 3),
        [
            BatchNorm(),
            Conv2D(19, 3, activation="identity"),
            BatchNorm(activation="relu"),
            MaxPool2D(),
            Conv2D(5, 2),
            BatchNorm(),
            GlobalAvgPool(),
            BatchNorm(),
        ],
    ),
    "normalised and wide": (
        (9, 9, 1),
        [
            Conv2D(8, 3),
            BatchNorm(epsilon=0.1),
            Dense(70, "tanh"),
            BatchNorm(),
            Dense(600),
            BatchNorm(activation="tanh"),
        ],
    ),
    "signal": (
        (41, 3),
        [
            MaxPool1D(3, 1),
            Conv1D(9, 4, dilation=2),
            AvgPool1D(),
            Conv1D(18, 3, stride=2, padding=2),
            BatchNorm(),
            GlobalAvgPool(),
        ],
    ),
    "few filters": (
        (9, 24, 3),
        [Conv2D(2, 3), Conv2D(5, (2, 4), stride=2, padding=(3, 1)), Conv2D(1, 5, activation="tanh")],
    ),
    "none": ((3, 4, 2), []),
    "one pixel": ((1, 1, 5), [Conv2D(7, 3), BatchNorm(), GlobalAvgPool()]),
}


def trained(name, rows, dtype=np.float64):
    shape, layers = NETWORKS[name]
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((rows, *shape)).astype(dtype), rng.standard_normal(rows)
    return CNNRegressor(layers, input_shape=shape, learning_rate_init=0.01, max_iter=2, random_state=0).fit(X, y), X, y


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-5)])
def test_forward(name, dtype, tolerance, cpu_level):
    model, X, _ = trained(name, 11, dtype)
    *maps, output = feature_maps(model, X.astype(float))
    for layer, expected in enumerate(maps):
        found = model.feature_maps(X, layer)
        assert (found.dtype, found.shape) == (dtype, expected.shape)
        assert_allclose(found, expected, atol=tolerance * abs(expected).max())
    assert_allclose(model.predict(X), output[:, 0], atol=tolerance * (1 + abs(output).max()))
    assert_array_equal(model.predict(X[:1]), model.predict(X)[:1])
    if maps:
        assert_array_equal(model.transform(X), found.reshape(len(X), -1))


@pytest.mark.parametrize("pooling", [MaxPool2D(), AvgPool2D(), MaxPool2D((3, 2)), MaxPool2D((2, 3), (2, 1))], ids=repr)
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(("channels", "filters"), [(3, 3), (3, 40), (19, 35)])
def test_pooling_inside_a_convolution_that_threads_divide(channels, filters, activation, pooling, cpu_level):
    X = np.random.default_rng(0).standard_normal((3, 75, 54 + channels // 19, channels))
    model = CNNRegressor([Conv2D(filters, 3, activation=activation), pooling], max_iter=1).fit(X, np.zeros(3))
    convolved, pooled, _ = feature_maps(model, X)
    for n_jobs, rows in [(1, 3), (3, 1), (2, 3)]:
        model.set_params(n_jobs=n_jobs)
        assert_allclose(model.feature_maps(X[:rows], 0), convolved[:rows], atol=1e-12)
        assert_allclose(model.feature_maps(X[:rows], 1), pooled[:rows], atol=1e-12)


def check_backward(name, rows):
    model, X, y = trained(name, rows)
    start, layers = model.coefs_ + model.intercepts_, len(model.coefs_)

    def objective(arrays):
        moved = copy.copy(model)
        moved.coefs_, moved.intercepts_ = arrays[:layers], arrays[layers:]
        penalty = sum((array**2).sum() for array in moved.coefs_ if array.ndim > 1)
        return (((feature_maps(moved, X, training=True)[-1][:, 0] - y) ** 2).sum() + 0.1 * penalty) / (2 * rows)

    model.set_params(solver="sgd", momentum=0, learning_rate_init=1e-3, batch_size="full", alpha=0.1).partial_fit(X, y)
    assert_allclose(model.loss_, objective(start))
    gradients = [1e3 * (before - after) for before, after in zip(start, model.coefs_ + model.intercepts_, strict=True)]
    check_gradient(objective, start, gradients, np.random.default_rng(0))


@pytest.mark.parametrize("name", NETWORKS)
def test_backward(name, cpu_level):
    check_backward(name, 13)


@pytest.mark.parametrize("name", ["wide", "normalised", "normalised and wide"])
@pytest.mark.parametrize("rows", [130, 530])
def test_backward_in_a_large_batch(name, rows):
    check_backward(name, rows)


def test_running_values_start_as_plain_means_and_then_follow_the_momentum():
    rng = np.random.default_rng(0)
    model, mean, variance = CNNRegressor([BatchNorm(momentum=0.4)]), 0, 0
    for rate in (1, 0.5, 0.4, 0.4):
        X = 1e4 + rng.standard_normal((9, 4, 5, 2), np.float32)
        model.partial_fit(X, np.zeros(9))
        mean += rate * (X.mean(axis=(0, 1, 2), dtype=float) - mean)
        variance += rate * (X.var(axis=(0, 1, 2), ddof=1, dtype=float) - variance)
    assert_allclose(model.running_means_[0], mean, rtol=1e-6)
    assert_allclose(model.running_variances_[0], variance, rtol=1e-4)


def test_lbfgs_leaves_the_training_sets_statistics():
    X = np.random.default_rng(0).standard_normal((50, 6, 6))
    model = CNNRegressor([Conv2D(3, 3), BatchNorm()], solver="lbfgs", max_iter=5).fit(X, X[:, 0, 0])
    assert_allclose(model.running_means_[0], model.feature_maps(X, 0).mean(axis=(0, 1, 2)))


def test_dropout_acts_only_in_training():
    X, y = np.random.default_rng(0).standard_normal((50, 6, 6)), np.zeros(50)
    plain, dropping = (
        CNNRegressor(
            [Dropout(rate), Conv2D(3, 3), Dropout(rate), MaxPool2D(), Dropout(rate)], random_state=0
        ).partial_fit(X, y)
        for rate in (0, 0.5)
    )
    assert dropping.loss_ > 2 * plain.loss_
    assert_allclose(dropping.predict(X), feature_maps(dropping, X)[-1][:, 0])
    assert_array_equal(dropping.feature_maps(X, 0)[..., 0], X)


def test_a_layer_is_a_value():
    layer = Conv2D(4, [3, 5], activation="tanh")
    assert repr(layer) == "Conv2D(4, (3, 5), activation='tanh')"
    assert len({layer, pickle.loads(pickle.dumps(layer)), MaxPool2D(), MaxPool2D(2), AvgPool2D(2)}) == 3
    for each in (layer, MaxPool1D()):
        with pytest.raises(dataclasses.FrozenInstanceError):
            each.stride = 2


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: Conv2D(0, 3), "filters"),
        (lambda: Conv2D(1, 3, padding="full"), "padding"),
        (lambda: Conv1D(1, (3, 3)), "kernel_size"),
        (lambda: MaxPool1D((2, 2)), "size"),
        (lambda: Dropout(1), "rate"),
        (lambda: Dense(4, "softmax"), "activation"),
    ],
)
def test_a_bad_parameter_is_named(make, name):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        make()
