"""Recurrent networks against a plain loop over steps, and their gradients against its finite differences."""

import pickle

import numpy as np
import pytest
from network_reference import ACTIVATIONS, assert_same_bits, check_gradient, row_losses
from numpy.testing import assert_allclose, assert_array_equal
from reference import interrupted
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from fastml.neural_network import LSTM, CNNClassifier, Dense, Dropout, Elman, RNNClassifier, RNNRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def sequences(n=21, features=3, lengths=(1, 9), seed=0):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal((length, features)) for length in rng.integers(*lengths, n)]


def plain_outputs(model, parameters, steps):
    pairs = list(zip(parameters[::2], parameters[1::2], strict=True))
    for layer, (weights, biases) in zip(model.layers_, pairs, strict=False):
        hidden, cell, outputs = np.zeros(layer.units), 0, []
        for x in steps:
            sums = (x if isinstance(layer, Dense) else np.append(x, hidden)) @ weights + biases
            if isinstance(layer, LSTM):
                enter, keep, news, leave = np.split(sums, 4)
                cell = expit(keep) * cell + expit(enter) * np.tanh(news)
            outputs.append(
                hidden := expit(leave) * np.tanh(cell)
                if isinstance(layer, LSTM)
                else ACTIVATIONS[layer.activation](sums)
            )
        steps = np.array(outputs)
    return ACTIVATIONS[model.out_activation_]((steps if model.per_step_ else steps[-1:]) @ pairs[-1][0] + pairs[-1][1])


def parameters_of(model):
    return [array for pair in zip(model.coefs_, model.intercepts_, strict=True) for array in pair]


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize("task", ["one value", "two values", "two classes", "three classes"])
@pytest.mark.parametrize(
    ("layers", "lengths"),
    [
        ([LSTM(19)], (1, 9)),
        ([Elman(37, "logistic")], (4, 5)),
        ([Dense(5, "tanh"), LSTM(8), Elman(3), Dense(6, "tanh")], (1, 6)),
    ],
    ids=["lstm", "elman", "stack"],
)
def test_values_and_gradients(layers, lengths, task, per_step):
    rng, X, classifies = np.random.default_rng(1), sequences(13, lengths=lengths), "classes" in task
    size, weights = {"one": 1, "two": 2, "three": 3}[task.split()[0]], rng.uniform(0.5, 2, 13)
    y = [
        (rng.permutation(len(x) + 2) % size if classifies else rng.standard_normal((len(x), size)))[
            : len(x) if per_step else 1
        ]
        for x in X
    ]
    given = y if per_step else np.concatenate(y)
    given = given if classifies or size > 1 or per_step else given[:, 0]
    step = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": "full", "max_grad_norm": None, "max_iter": 1}
    model = (RNNClassifier if classifies else RNNRegressor)(layers, warm_start=True, random_state=0, **step).fit(
        X, given
    )
    before = parameters_of(model)
    found = model.predict_proba(X) if classifies else model.predict(X)
    for x, own in zip(X, found, strict=True):
        expected = plain_outputs(model, before, x)
        assert_allclose(np.reshape(own, (len(expected), -1))[:, -expected.shape[1] :], expected, atol=1e-12)

    def objective(parameters):
        targets = [np.eye(size)[each][:, size == 2 :] if classifies else each for each in y]
        outputs = [plain_outputs(model, parameters, x) for x in X]
        losses = [
            row_losses(*pair, model.out_activation_, model.loss).mean() for pair in zip(outputs, targets, strict=True)
        ]
        return np.average(losses, weights=weights)

    after = parameters_of(model.fit(X, given, weights))
    check_gradient(
        objective, before, [(old - new) / model.learning_rate_init for old, new in zip(before, after, strict=True)], rng
    )


def test_long_sequences_and_a_wide_head():
    X = sequences(5, 2, (520, 700))
    for model, y in (
        (RNNRegressor([Elman(4)]), [x[:, 0] for x in X]),
        (RNNRegressor([LSTM(70), Dense(700)]), np.arange(5.0)),
    ):
        model.set_params(max_iter=2, random_state=0).fit(X, y)
        assert_allclose(
            np.ravel(model.predict(X)[3]), plain_outputs(model, parameters_of(model), X[3]).ravel(), atol=1e-10
        )
        assert model.loss_curve_[1] < model.loss_curve_[0]


def test_the_defaults_remember_and_label_steps():
    X, new = sequences(400, 2, (8, 20)), sequences(100, 2, (10, 24), seed=1)

    def firsts(X):
        return ["up" if x[0, 0] > 0 else "down" for x in X]

    def last_signs(X):
        return [np.append(0, np.sign(x[:-1, 0])) for x in X]

    assert RNNClassifier(max_iter=30, random_state=0).fit(X, firsts(X)).score(new, firsts(new)) > 0.9
    model = RNNClassifier([Elman(16), Dropout(0.05)], early_stopping=True, max_iter=40, random_state=0)
    model.fit(X, last_signs(X), X_val=new, y_val=last_signs(new))
    assert_allclose(model.score(new, last_signs(new)), model.best_validation_score_)
    assert model.best_validation_score_ > 0.9


def test_forms_of_sequences():
    X = np.random.default_rng(0).integers(-3, 3, (30, 6, 1))
    y, model = X[:, :, 0].cumsum(axis=1), RNNRegressor([LSTM(5)], max_iter=3, random_state=0)
    expected = clone(model).fit(X, y).predict(X)
    assert expected.shape == (30, 6)
    for held in (X[:, :, 0], list(X), X[:, :, 0].tolist(), np.asfortranarray(X), X.astype(np.float32)):
        assert_allclose(clone(model).fit(held, y).predict(held), expected, atol=1e-5)
    fitted = model.fit(X, y)
    short, long = fitted.predict([X[0, :2], np.tile(X[0], (3, 1))])
    assert_allclose([*short, *long[:6]], [*expected[0, :2], *expected[0]])
    assert fitted.transform(X).shape == (30, 6, 5)
    assert clone(model).set_params(per_step=False).fit(X, y).transform(X).shape == (30, 5)
    ragged = sequences(30)
    assert np.isfinite(
        cross_val_score(model.set_params(early_stopping=True), ragged, [x[:, 0] for x in ragged], cv=2)
    ).all()


def test_threads_and_pauses_change_no_bit():
    X = sequences(150, 5, (20, 60))
    y, model = np.arange(150) % 3, RNNClassifier([LSTM(24), Elman(9)], dropout=0.1, max_iter=4, random_state=0)
    halves = clone(model).set_params(max_iter=2, warm_start=True, n_jobs=1).fit(X, y)
    assert_same_bits(model.fit(X, y), pickle.loads(pickle.dumps(halves)).fit(X, y))
    assert_array_equal(model.predict_proba(X)[7], model.predict_proba(X[7:8])[0])


@pytest.mark.parametrize(
    ("model", "X", "y", "cause"),
    [
        (RNNRegressor(), [np.ones((3, 2)), np.ones((0, 2))], [1, 2], "Sequence 1 has shape"),
        (RNNRegressor(), [np.ones((3, 2)), np.ones((3, 1))], [1, 2], "Sequence 1 has shape"),
        (RNNRegressor(), [[1, np.nan], [1]], [1, 2], "NaN"),
        (RNNRegressor(), [[1, 2], [1]], [[1], [1, 2]], "own lengths"),
        (RNNRegressor([Dense(3)]), [[1, 2], [1]], [1, 2], "has a recurrent one"),
        (RNNClassifier(class_weight="balanced"), [[1, 2], [1]], [[0, 1], [1]], "class_weight"),
        (CNNClassifier([LSTM(3)]), np.ones((2, 4)), [0, 1], "none of them recurrent"),
    ],
)
def test_bad_input(model, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y)


def test_ctrl_c():
    with interrupted():
        RNNRegressor([LSTM(500)]).fit(np.ones((8, 5000, 1), np.float32), np.arange(8))


@pytest.mark.parametrize(("offset", "scale"), [(1000, 300), (0, 1e-6), (1e9, 1)])
@pytest.mark.parametrize("per_step", [False, True])
def test_series_in_their_own_units(offset, scale, per_step):
    series = offset + scale * np.sin(np.arange(300) / 3)
    X = [series[k : k + 5 + k % 3] for k in range(290)]
    y = [series[k + 1 : k + 6 + k % 3] if per_step else series[k + 5 + k % 3] for k in range(290)]
    model = RNNRegressor([LSTM(8)], max_iter=30, random_state=0).fit(X, y, X_val=X, y_val=y)
    assert model.validation_scores_[-1] > 0.9
    assert model.partial_fit(X[:3], y[:3]).score(X, y) > 0.9


@pytest.mark.parametrize("X", [np.int8([[-100, 100]]), np.array([[-1e300, 1e300]]), np.array([[-1e-300, 1e-300]])])
def test_units_at_the_ends_of_a_dtypes_range(X):
    assert_allclose(RNNRegressor([Elman(2)], max_iter=1).fit(X, [0]).input_units_.ravel(), [0, X[0, 1]])
