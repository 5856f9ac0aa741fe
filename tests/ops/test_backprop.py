import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from network_reference import check_gradient, forward, random_weights, row_losses
from numpy.testing import assert_allclose, assert_array_equal

from fastml.ops import backprop_step, loss_and_gradient

ENDINGS = [
    ("identity", "squared_error"),
    ("logistic", "squared_error"),
    ("tanh", "squared_error"),
    ("relu", "squared_error"),
    ("exp", "squared_error"),
    ("exp", "poisson"),
    ("logistic", "log_loss"),
    ("softmax", "log_loss"),
]

# Thin, ragged and wide layers in each position, and no hidden layer.
ARCHITECTURES = [(3, 2, 1), (17, 37, 5), (5, 131, 3, 70, 19), (7, 4), (301, 150, 9), (9, 530, 83, 601, 67)]


def check_against_numpy(widths, rows, activation, output, loss, density=1.0):
    rng = np.random.default_rng(rows)
    X = rng.standard_normal((rows, widths[0])) * (rng.random((rows, widths[0])) < density)
    one_hot = np.eye(widths[-1])[rng.integers(widths[-1], size=rows)]
    y, weights = one_hot if output == "softmax" else one_hot * rng.random(one_hot.shape), rng.random(rows) + 0.1
    coefs, intercepts = random_weights(widths, rng)

    def objective(parameters):
        matrices, biases = parameters[: len(coefs)], parameters[len(coefs) :]
        losses = row_losses(forward(X, matrices, biases, activation, output), y, output, loss)
        return (weights @ losses + 0.3 / 2 * sum((matrix**2).sum() for matrix in matrices)) / weights.sum()

    options = {"activation": activation, "output": output, "loss": loss, "alpha": 0.3, "sample_weight": weights}
    found = loss_and_gradient(sp.csr_array(X) if density < 1 else X, y, coefs, intercepts, **options)
    assert_allclose(found.loss, objective(coefs + intercepts), rtol=1e-12)
    check_gradient(objective, coefs + intercepts, found.coefs + found.intercepts, rng)


@pytest.mark.parametrize("widths", ARCHITECTURES, ids=str)
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_every_activation_and_kind_of_layer(widths, activation, cpu_level):
    check_against_numpy(widths, 29, activation, "identity", "squared_error")


@pytest.mark.parametrize("outputs", [1, 3, 21, 70])
@pytest.mark.parametrize(("output", "loss"), ENDINGS)
def test_every_loss(outputs, output, loss, cpu_level):
    check_against_numpy((6, 11, outputs), 37, "tanh", output, loss)


@pytest.mark.parametrize("widths", [(3001, 21, 3), (3001, 150, 3), (3001, 2), (50, 9, 3)], ids=str)
@pytest.mark.parametrize("rows", [1, 33, 700])
def test_sparse_rows(widths, rows, cpu_level):
    check_against_numpy(widths, rows, "relu", "softmax", "log_loss", density=0.02)


@given(widths=st.lists(st.integers(1, 260), min_size=2, max_size=4), rows=st.integers(1, 1200))
def test_any_shape(widths, rows):
    check_against_numpy(widths, rows, "tanh", "softmax", "log_loss")


@pytest.mark.parametrize("widths", ARCHITECTURES, ids=str)
@pytest.mark.parametrize(("output", "loss"), ENDINGS)
def test_float32_stays_float32_and_agrees(widths, output, loss, cpu_level):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((45, widths[0]), np.float32), rng.integers(max(2, widths[-1]), size=45)
    arguments = (y * (widths[-1] > 1 or output != "softmax"), *random_weights(widths, rng, np.float32))
    single, double = (
        loss_and_gradient(each, *arguments, activation="tanh", output=output, loss=loss)
        for each in (X, X.astype(float))
    )
    assert_allclose(single.loss, double.loss, rtol=1e-5)
    for ours, exact in zip(single.coefs + single.intercepts, double.coefs + double.intercepts, strict=True):
        assert (ours.dtype, exact.dtype) == (np.float32, np.float64)
        assert_allclose(ours, exact, atol=1e-4 * abs(exact).max())


@pytest.mark.parametrize("output", ["softmax", "logistic"])
def test_huge_logits_give_the_true_loss(output):
    found = loss_and_gradient([[1.0]], [[0, 1]], [[[1e4, -1e4]]], [[0, 0]], output=output)
    assert_allclose(found.loss, 2e4)
    assert_allclose(found.intercepts[0], [1, -1])


def test_a_step_moves_any_layout_in_place():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((8, 5)), rng.standard_normal((8, 2))
    coefs, intercepts = random_weights((5, 7, 2), rng)
    found = loss_and_gradient(X, y, coefs, intercepts, alpha=1)
    moved = [np.asfortranarray(matrix) for matrix in coefs], [biases.repeat(2)[::2] for biases in intercepts]
    assert_allclose(backprop_step(X, y, *moved, 0.1, alpha=1), found.loss)
    gradients = found.coefs + found.intercepts
    for after, before, gradient in zip(moved[0] + moved[1], coefs + intercepts, gradients, strict=True):
        assert_allclose(after, before - 0.1 * gradient)


def test_a_failed_step_changes_nothing():
    weights, biases = np.array([[1e200]]), np.zeros(1)
    with pytest.raises(ValueError, match="diverged"):
        backprop_step([[1e200]], [0], [weights], [biases], 1.0)
    with pytest.raises(ValueError, match="in place"):
        backprop_step([[1.0]], [0], [weights], [[0.0]], 1.0)
    assert_array_equal(weights, [[1e200]])
    narrow = np.ones((1, 1), np.float32)
    with pytest.raises(ValueError, match="diverged"):
        backprop_step([[1e20]], [0], [narrow], [biases], 1.0)
    assert (narrow, biases) == (1, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones((2, 4))}, "X has 4 features"),
        ({"X": np.ones(3)}, "2 dimensions"),
        ({"X": np.ones((0, 3)), "y": np.ones((0, 2))}, "0 rows"),
        ({"X": np.full((2, 3), np.nan)}, "X contains NaN"),
        ({"y": [0, 1, 1]}, "y has shape"),
        ({"y": [0, 2]}, "y holds 2"),
        ({"y": [0.5, 1]}, "class numbers"),
        ({"y": [np.nan, 1]}, "y contains NaN"),
        ({"y": np.ones((2, 2)), "output": "softmax"}, "one 1"),
        ({"y": np.full((2, 2), 2), "output": "logistic"}, "from 0 to 1"),
        ({"coefs": [np.ones((3, 5))]}, "do not make a network"),
        ({"coefs": [np.full((3, 2), np.inf)]}, "not finite"),
        ({"loss": "poisson"}, "cannot follow"),
        ({"activation": "softmax"}, "'activation' parameter"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"X": np.ones((2, 3)), "y": [0, 1], "coefs": [np.ones((3, 2))], "intercepts": [np.ones(2)]}
    with pytest.raises(ValueError, match=message):
        loss_and_gradient(**arguments | change)
