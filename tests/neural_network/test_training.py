"""The training options that scikit-learn lacks, and fits that go wrong."""

import numpy as np
import pytest
from network_reference import assert_same_bits, check_gradient, forward, random_weights, weights_of
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, wavy
from sklearn.base import clone
from sklearn.callback import ScoringMonitor
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning

from fastml._core import native
from fastml._engine import Examples, Training, Vector, dense_layers, features, interleave
from fastml.neural_network import MLPClassifier, MLPRegressor
from fastml.ops import loss_and_gradient

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
TEXTBOOK = {"activation": "logistic", "loss": "squared_error", "solver": "sgd", "momentum": 0, "alpha": 0}


@pytest.mark.parametrize(("batch_size", "rate"), [(1, 2), ("full", 8)], ids=["standard", "accumulated"])
def test_a_sigmoid_network_learns_xor(batch_size, rate):
    model = MLPClassifier(4, batch_size=batch_size, learning_rate_init=rate, **TEXTBOOK)
    model.set_params(max_iter=5000, n_iter_no_change=np.inf, random_state=0).fit(*XOR)
    assert_allclose(model.predict_proba(XOR[0])[:, 1], XOR[1], atol=0.1)


def test_squared_error_has_a_sigmoid_for_each_class():
    X, y = labelled(classes=3)
    model = MLPClassifier(max_iter=3, **TEXTBOOK).fit(X, y)
    units = forward(X, model.coefs_, model.intercepts_, "logistic", "logistic")
    assert_allclose(model.predict_proba(X), units / units.sum(axis=1, keepdims=True))
    assert_array_equal(model.predict(X), units.argmax(axis=1))
    model.set_params(batch_size="full").partial_fit(X, y)
    assert_allclose(model.loss_, ((units - np.eye(3)[y]) ** 2).sum(axis=1).mean() / 2)


@pytest.mark.parametrize("hidden", [(9,), (230, 210)], ids=str)
@pytest.mark.parametrize("rows", [50, 700])
@pytest.mark.parametrize("clip", [None, 0.1, 1e9])
@pytest.mark.parametrize("biases", [False, True])
def test_adamw_with_a_cosine_schedule_and_clipping(hidden, rows, clip, biases):
    X, y = wavy(2 * rows)
    coefs, intercepts = random_weights((4, *hidden, 1), np.random.default_rng(0))
    model = MLPRegressor(hidden_layer_sizes=hidden, solver="adamw", weight_decay=2, alpha=3, penalize_biases=biases)
    model.set_params(learning_rate="cosine", cosine_period=2, max_grad_norm=clip, batch_size=rows, shuffle=False)
    model.coefs_, model.intercepts_ = coefs, intercepts
    model.set_params(max_iter=3, warm_start=True).fit(X, y)

    arrays, first, second = coefs + intercepts, 0, 0
    w, ends = np.concatenate([array.ravel() for array in arrays]), np.cumsum([array.size for array in arrays])
    penalised = biases | (np.arange(len(w)) < ends[len(coefs) - 1])
    for step in range(6):
        arrays = [part.reshape(array.shape) for part, array in zip(np.split(w, ends[:-1]), arrays, strict=True)]
        batch = slice(step % 2 * rows, (step % 2 + 1) * rows)
        found = loss_and_gradient(X[batch], y[batch], arrays[: len(coefs)], arrays[len(coefs) :])
        g = np.concatenate([array.ravel() for array in found.coefs + found.intercepts]) + 3 / rows * penalised * w
        g *= min(1, (clip or np.inf) / np.linalg.norm(g))
        first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
        rate = 0.001 * (1 + np.cos(np.pi * (step % 4) / 4)) / 2
        correction = np.sqrt(1 - 0.999 ** (step + 1)) / (1 - 0.9 ** (step + 1))
        w = w * (1 - 2 * rate * penalised) - rate * correction * first / (np.sqrt(second) + 1e-8)
    assert_allclose(weights_of(model), w, atol=1e-10)


@pytest.mark.parametrize("widths", [(5, 37, 3, 2), (5, 230, 210, 6)], ids=str)
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_dropouts_gradient(widths, activation, cpu_level):
    """A step's masks follow from its number, so its loss is a plain function of the weights."""
    rng = np.random.default_rng(0)
    examples = Examples(rng.standard_normal((40, 5)), rng.standard_normal((40, widths[-1])))
    layers = dense_layers(widths[1:], activation, "identity", dropout=0.4)
    trainer = native.Trainer(layers, features(5), np.dtype(float), examples, Training(0, 0, False, batch_size=40))

    def step(parameters):
        trainer.write(Vector.PARAMETERS, parameters)
        return trainer.train(native.Job(), 0, 7, 1.0)[0]

    start = interleave(*random_weights(widths, rng))
    step(start)
    check_gradient(step, start, [a - b for a, b in zip(start, trainer.read(Vector.PARAMETERS), strict=True)], rng)


def test_dropout_keeps_the_mean_and_has_the_variance_of_independent_masks():
    X, y = np.ones((20_000, 1)), np.full(20_000, 50.0)
    model = MLPRegressor(hidden_layer_sizes=50, dropout=0.3, solver="sgd", learning_rate_init=1e-12, alpha=0)
    model.coefs_, model.intercepts_ = [np.ones((1, 50)), np.ones((50, 1))], [np.zeros(50), np.zeros(1)]
    model.set_params(random_state=0).partial_fit(X, y).partial_fit(X, y)
    assert_allclose(model.loss_curve_, 50 * 0.3 / 0.7 / 2, rtol=0.04)
    assert abs(model.loss_curve_[0] - model.loss_curve_[1]) > 1e-3
    assert_allclose(model.predict(X[:3]), 50)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_weights_count_copies_of_a_row(solver):
    X, y = labelled(100, classes=3)
    copies = np.random.default_rng(0).integers(3, size=100)
    model = MLPClassifier(solver=solver, batch_size="full", alpha=1, max_iter=5, random_state=0)
    repeated = clone(model).fit(X.repeat(copies * (y + 1), axis=0), y.repeat(copies * (y + 1)))
    model.set_params(class_weight={0: 1, 1: 2, 2: 3}).fit(X, y, copies)
    assert_allclose(weights_of(model), weights_of(repeated), atol=1e-9)


@pytest.mark.parametrize("batch_size", [1, 8, 200])
def test_balanced_classes_hold_in_small_batches(batch_size):
    X, y = np.zeros((2000, 1)), np.arange(2000) % 20 == 0
    model = MLPClassifier((), class_weight="balanced", batch_size=batch_size, learning_rate="cosine", random_state=0)
    model.set_params(solver="sgd", learning_rate_init=batch_size / 5000, max_iter=30, n_iter_no_change=30).fit(X, y)
    assert_allclose(model.predict_proba(X[:1]), 0.5, atol=0.02)


@pytest.mark.parametrize("kind", ["text", "multilabel", "regression"])
def test_early_stopping_restores_the_best_weights(kind):
    X, y = labelled(400, features=30, classes=3, noise=5)
    y = {"text": np.array(["a", "b", "c"])[y], "multilabel": np.eye(3, dtype=int)[y], "regression": y + 0.5}[kind]
    model = (MLPRegressor if kind == "regression" else MLPClassifier)(early_stopping=True, learning_rate_init=0.01)
    weights = np.arange(100) % 3
    model.set_params(random_state=0).fit(X[100:], y[100:], X_val=X[:100], y_val=y[:100], sample_weight_val=weights)
    assert model.t_ == 300 * model.n_iter_
    assert model.validation_scores_[-1] < model.best_validation_score_ == max(model.validation_scores_)
    assert_allclose(model.score(X[:100], y[:100], weights), model.best_validation_score_)
    model.fit(X, y)
    assert model.t_ == 360 * len(model.validation_scores_) < 360 * 200


def test_validation_rows_alone_only_watch():
    X, y = labelled()
    model = MLPClassifier(max_iter=20, random_state=0)
    watched = clone(model).fit(X, y, X_val=X[:50], y_val=1 - y[:50])
    assert_same_bits(watched, model.fit(X, y))
    assert_allclose(watched.validation_scores_[-1], 1 - model.score(X[:50], y[:50]))


def test_transform_gives_the_last_hidden_layer():
    X, y = labelled()
    model = MLPClassifier((7, 3), "tanh", dropout=0.5, max_iter=2).set_output(transform="pandas")
    hidden = model.fit_transform(X, y)
    assert hidden.columns.tolist() == ["mlpclassifier0", "mlpclassifier1", "mlpclassifier2"]
    assert_allclose(hidden, forward(X, model.coefs_[:2], model.intercepts_[:2], "tanh", "tanh"))
    with pytest.raises(ValueError, match="no hidden layer"):
        MLPClassifier((), max_iter=1).fit_transform(X, y)


class StopAfterThree:
    def __init__(self):
        self.calls = []

    def setup(self, estimator, context):
        self.calls.append("setup")

    def teardown(self, estimator, context):
        self.calls.append("teardown")

    def on_fit_task_begin(self, estimator, context, *, fitted_estimator):
        self.calls.append("begin")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator):
        self.calls.append(weights_of(fitted_estimator).sum())
        return context.task_id == 2


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_callback_sees_each_epoch_and_can_stop_the_fit(solver):
    X, y = labelled()
    callback, model = StopAfterThree(), MLPClassifier(solver=solver, random_state=0)
    sums = [weights_of(clone(model).set_params(max_iter=epochs).fit(X, y)).sum() for epochs in (1, 2, 3)]
    assert model.set_callbacks(callback).fit(X, y).n_iter_ == 3
    epochs = [call for total in sums for call in ("begin", total)]
    assert callback.calls == ["setup", "begin", *epochs, sums[-1], "teardown"]


def test_scikit_learns_own_callback_works():
    X, y = labelled()
    monitor = ScoringMonitor(scoring="accuracy")
    model = MLPClassifier(max_iter=4).set_callbacks(monitor).fit(X, y)
    scores = [row["accuracy"] for row in monitor.get_logs().data if row["task_name"] == "epoch"]
    assert len(scores) == 4
    assert scores[-1] == model.score(X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"max_iter": 2}, {"activation": "tanh"}, {"early_stopping": True}], ids=str)
def test_divergence_is_an_error(dtype, options):
    X, y = wavy(1000)
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init is 10.*features' scale"):
        MLPRegressor(solver="sgd", learning_rate_init=10, **options).fit(X.astype(dtype), 1e4 + y)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("alpha", [0, 1e-4])
def test_a_blow_up_that_leaves_finite_weights_is_an_error(seed, alpha):
    with pytest.raises(ValueError, match="diverged"):
        MLPRegressor(solver="sgd", alpha=alpha, random_state=seed).fit(*load_diabetes(scaled=False, return_X_y=True))


def test_early_stopping_does_not_hide_a_blow_up():
    with pytest.raises(ValueError, match="diverged"):
        MLPRegressor(solver="sgd", activation="tanh", early_stopping=True, learning_rate_init=1, random_state=0).fit(
            *wavy()
        )


@pytest.mark.parametrize("seed", range(8))
def test_lbfgs_backs_away_from_an_overflow(seed):
    X = labelled(features=5)[0].astype(np.float32)
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0] / 2 + 4))
    assert MLPRegressor("poisson", solver="lbfgs", random_state=seed).fit(X, counts).score(X, counts) > 0.9


def test_weights_hold_in_a_stream_of_single_rows():
    model = MLPClassifier(
        (), class_weight={0: 1, 1: 9}, solver="sgd", momentum=0, learning_rate_init=0.1, random_state=0
    )
    for row in range(600):
        model.partial_fit([[0]], [row % 2], classes=[0, 1])
    assert_allclose(model.predict_proba([[0]])[0, 1], 0.9, atol=0.02)


def test_a_loss_that_is_huge_from_the_start_is_no_divergence():
    X, y = wavy(1000)
    assert MLPRegressor(max_iter=1, random_state=0).fit(1e6 * X, y).loss_ > 1e6
    assert MLPRegressor(max_iter=1, random_state=0).fit(X, 1e6 * y).loss_ > 1e6


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_not_converging_warns_the_caller(solver):
    with pytest.warns(ConvergenceWarning, match="tol is 0.0001. Raise max_iter") as caught:
        MLPClassifier(solver=solver, max_iter=2).fit(*labelled())
    assert caught[0].filename == __file__


X, Y = labelled(40, classes=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLPClassifier(solver="lbfgs", dropout=0.1).fit(X, Y), "dropout does not work"),
        (lambda: MLPClassifier(solver="lbfgs", max_grad_norm=1).fit(X, Y), "max_grad_norm does not work"),
        (lambda: MLPClassifier(solver="lbfgs").fit(X, Y, X_val=X, y_val=Y), "X_val does not work"),
        (lambda: MLPClassifier().fit(X, Y, X_val=X), "together"),
        (lambda: MLPClassifier().fit(X, Y, X_val=X * np.nan, y_val=Y), "X_val contains NaN"),
        (lambda: MLPClassifier().fit(X, Y, X_val=X, y_val=Y + 1), "y_val` has classes not in"),
        (lambda: MLPClassifier().fit(X, Y, X_val=X[:, :2], y_val=Y), "X_val has 2 features"),
        (lambda: MLPClassifier().fit(X, Y, 1e307 + Y), "sample_weight reaches"),
        (lambda: MLPClassifier(early_stopping=True).fit(X[:5], Y[:5]), "validation set is too small"),
        (lambda: MLPClassifier(early_stopping=True).partial_fit(X, Y, classes=Y), "early_stopping"),
        (lambda: MLPClassifier().partial_fit(X, Y), "classes must be passed"),
        (lambda: MLPClassifier().partial_fit(X, Y, classes=[0, 1]), "classes not in"),
        (lambda: MLPClassifier(class_weight="balanced").partial_fit(X, Y, classes=Y), "balanced"),
        (lambda: MLPClassifier(class_weight="balanced").fit(X, X > 0), "multilabel"),
        (lambda: MLPClassifier().fit(X, np.c_[Y, Y]), "only 0 and 1"),
        (lambda: MLPClassifier((5, 0)).fit(X, Y), "hidden_layer_sizes"),
        (lambda: MLPRegressor(loss="poisson").fit(X, -Y), "negative"),
        (lambda: MLPRegressor().fit(X.astype(np.float32), 1e300 * Y), "too large for float32"),
        (lambda: MLPRegressor().partial_fit(X, Y).partial_fit(X, X), "y has 6 columns"),
    ],
)
def test_what_cannot_be_done_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
