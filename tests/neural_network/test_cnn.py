"""The convolutional estimators: images as people have them, and what can be seen of a network."""

import pickle

import numpy as np
import pandas as pd
import pytest
from network_reference import assert_same_bits, bars
from numpy.testing import assert_allclose, assert_array_equal
from reference import added_megabytes
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from fastml.neural_network import (
    BatchNorm,
    CNNClassifier,
    CNNRegressor,
    Conv1D,
    Conv2D,
    Dense,
    Dropout,
    GlobalAvgPool,
    MaxPool2D,
)

SMALL = CNNClassifier([Conv2D(4, 3), MaxPool2D()], max_iter=2, random_state=0)
EVERYTHING = CNNClassifier(
    [Conv2D(16, 3), BatchNorm(), Conv2D(32, 3), MaxPool2D(), Dropout(0.1), Conv2D(24, 5), Dense(60)],
    random_shift=2,
    random_flip="both",
    dropout=0.1,
    random_state=0,
)


@pytest.mark.parametrize("shape", [(12, 12), (5, 7, 3), (6, 40, 2), (100, 97)])
def test_the_default_network_learns(shape):
    X, y = bars(200, shape)
    assert CNNClassifier(max_iter=25, random_state=0).fit(X[40:], y[40:]).score(X[:40], y[:40]) > 0.9


def test_flat_rows_alone_are_signals():
    rng = np.random.default_rng(0)
    pitch = rng.uniform(0.5, 2, 300)
    X = np.sin(pitch[:, None] * np.arange(40) + rng.uniform(0, 7, (300, 1)))
    model = CNNRegressor(random_state=0).fit(X[50:], pitch[50:])
    assert model.score(X[:50], pitch[:50]) > 0.9
    assert (model.input_shape_, model.filters().shape) == ((40, 1), (5, 1, 32))


FORMS = {
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "no channels": lambda X: X[..., 0],
    "list of images": list,
    "scaled": lambda X: (X / 255).astype(np.float32),
    "flat": lambda X: X.reshape(len(X), -1),
    "frame": lambda X: pd.DataFrame(X.reshape(len(X), -1)),
    "nullable frame": lambda X: pd.DataFrame(X.reshape(len(X), -1)).convert_dtypes(),
    "column of images": lambda X: pd.Series(list(X)),
    "scaled frame": lambda X: pd.DataFrame(X.reshape(len(X), -1) / 255, dtype=np.float32),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_model(form):
    X, y = bars(70, (9, 11, 1))
    expected, held = clone(SMALL).fit(X, y), FORMS[form](X)
    model = clone(SMALL).set_params(input_shape=(9, 11) if np.ndim(held) == 2 else None).fit(held, y)
    assert_same_bits(model, expected)
    assert model.coefs_[0].dtype == np.float32
    assert_array_equal(expected.predict_proba(held), model.predict_proba(X))


def test_pixels_keep_their_meaning_across_dtypes():
    X, y = bars(70)
    on_bytes, on_floats = clone(SMALL).fit(X, y), clone(SMALL).fit(X.astype(np.float32), y)
    assert_allclose(on_bytes.predict_proba(X.tolist()), on_bytes.predict_proba(X), atol=1e-6)
    assert_array_equal(on_floats.predict_proba(X), on_floats.predict_proba(X.astype(np.float32)))
    with pytest.raises(ValueError, match="divide X by 255"):
        on_bytes.predict(X.astype(float))


def test_a_mask_is_the_same_in_any_dtype():
    X, y = bars(70)
    mask = X > 120
    on_booleans = clone(SMALL).fit(mask, y)
    assert_same_bits(clone(SMALL).fit(mask.astype(np.uint8), y), on_booleans)
    for held in (mask.astype(np.uint8), np.uint8(255) * mask):
        assert_array_equal(on_booleans.predict_proba(held), on_booleans.predict_proba(mask))


def test_a_search_over_architectures_in_a_pipeline():
    X, y = bars(200)
    blind, seeing = [GlobalAvgPool()], [Conv2D(8, 3), MaxPool2D(4)]
    pipeline = make_pipeline(
        MinMaxScaler(), CNNClassifier(input_shape=(12, 12), learning_rate_init=0.01, random_state=0)
    )
    search = GridSearchCV(pipeline, {"cnnclassifier__layers": [blind, seeing]}, cv=2).fit(X.reshape(200, -1), y)
    assert search.best_estimator_[-1].layers_ == tuple(seeing)
    assert search.best_score_ > 0.9


def test_summary_and_filters():
    layers = [Conv2D(6, 5), MaxPool2D(), BatchNorm(), Conv2D(7, (1, 3), padding="valid"), Dense(10)]
    model = CNNClassifier(layers, max_iter=1).fit(*bars(20, (12, 10, 3)))
    assert model.summary().splitlines() == [
        "   Layer                               Output       Parameters",
        "0  Conv2D(6, 5)                        (12, 10, 6)         456",
        "1  MaxPool2D()                         (6, 5, 6)             0",
        "2  BatchNorm()                         (6, 5, 6)            12",
        "3  Conv2D(7, (1, 3), padding='valid')  (6, 3, 7)           133",
        "4  Dense(10)                           (10,)             1,270",
        "5  Output (logistic)                   (1,)                 11",
        "   Total                                                 1,882",
    ]
    assert (model.filters().shape, model.filters(-2).shape) == ((5, 5, 3, 6), (1, 3, 6, 7))
    with pytest.raises(ValueError, match="no filters"):
        model.filters(2)
    with pytest.raises(ValueError, match="one of the 5"):
        model.filters(5)


@pytest.mark.parametrize(
    ("options", "rows", "columns"),
    [
        ({}, [1], [2]),
        ({"random_shift": 1}, [0, 1, 2], [1, 2, 3]),
        ({"random_flip": True}, [1], [2, 4]),
        ({"random_flip": "vertical"}, [1, 4], [2]),
        ({"random_flip": "both"}, [1, 4], [2, 4]),
    ],
)
def test_shifts_and_flips_move_a_pixel_evenly(options, rows, columns):
    """From zero weights, one step of a linear model is the mean image."""
    X = np.zeros((9000, 6, 7, 2))
    X[:, 1, 2, 1] = 1
    model = CNNRegressor(
        [], solver="sgd", momentum=0, learning_rate_init=1, batch_size="full", random_state=0, **options
    )
    model.coefs_, model.intercepts_ = [np.zeros((84, 1))], [np.zeros(1)]
    expected = np.zeros((6, 7, 2))
    expected[np.ix_(rows, columns, [1])] = 1 / (len(rows) * len(columns))
    assert_allclose(model.partial_fit(X, np.ones(9000)).coefs_[0].reshape(6, 7, 2), expected, rtol=0.1)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_training_resumes_exactly(early_stopping):
    X, y = bars(100)
    model = clone(EVERYTHING).set_params(max_iter=2, warm_start=True, early_stopping=early_stopping)
    resumed, whole = (
        pickle.loads(pickle.dumps(clone(model).fit(X, y))).fit(X, y),
        model.set_params(max_iter=4).fit(X, y),
    )
    assert_same_bits(resumed, whole)
    assert_array_equal(resumed.predict_proba(X), whole.predict_proba(X))


def test_early_stopping_keeps_the_best_epochs_running_values():
    X, y = bars(200)
    model = clone(EVERYTHING).set_params(early_stopping=True, n_iter_no_change=2)
    model.fit(X[50:], y[50:], X_val=X[:50], y_val=1 - y[:50])
    assert_allclose(model.score(X[:50], 1 - y[:50]), model.best_validation_score_)


def test_any_threads_give_the_same_bits():
    X, y = bars(150, (41, 36, 3))
    alone, *others = (clone(EVERYTHING).set_params(n_jobs=n, max_iter=1).fit(X, y) for n in (1, 2, 3, 7))
    for other in others:
        assert_same_bits(other, alone)
        for rows in (1, 5, 150):
            assert_array_equal(other.predict_proba(X[:rows]), alone.predict_proba(X)[:rows])


@pytest.mark.parametrize("last", ["GlobalAvgPool()", "MaxPool2D(4)"])
def test_a_large_kernel_takes_no_whole_im2col(last):
    set_up = "X = rng.random((64, 128, 128, 16), np.float32); y = np.arange(64) % 10"
    work = f"CNNClassifier([Conv2D(16, 7), {last}], batch_size=64, max_iter=1, n_jobs=4).fit(X, y).predict(X)"
    assert added_megabytes(set_up, work) < 100


def test_bytes_are_not_copied_to_floats():
    set_up = "X = rng.integers(256, size=(20_000, 50, 50), dtype=np.uint8); y = np.arange(20_000) % 2"
    assert added_megabytes(set_up, "CNNClassifier([MaxPool2D(5)], max_iter=1, n_jobs=4).fit(X, y).predict(X)") < 20


X, Y = bars(20, (8, 8, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: clone(SMALL).fit(X, Y).predict(X.repeat(3, axis=3)),
            "X has 3 channels, but this network was fitted on 1",
        ),
        (lambda: clone(SMALL).fit(X, Y).predict(X.reshape(20, 4, 16)), r"shape \(4, 16\)"),
        (lambda: clone(SMALL).fit(X, Y).predict(X[0]), "shape"),
        (
            lambda: CNNClassifier([Conv2D(2, 3), MaxPool2D(), MaxPool2D()]).fit(X[:, :3, :3], Y),
            r"layers\[2\], MaxPool2D",
        ),
        (lambda: CNNClassifier([Dense(5), Conv2D(2, 3)]).fit(X, Y), r"layers\[1\].*flat features"),
        (lambda: CNNClassifier([Conv1D(2, 3)]).fit(X, Y), "an image"),
        (lambda: CNNClassifier([Conv2D]).fit(X, Y), "list of layers"),
        (lambda: clone(SMALL).fit(X.reshape(20, -1), Y), "set input_shape"),
        (lambda: CNNClassifier(input_shape=(8, 9)).fit(X.reshape(20, -1), Y), "needs 72"),
        (lambda: CNNClassifier().fit(np.moveaxis(X[:, 1:], 3, 1), Y), "channels came first"),
        (lambda: CNNClassifier().fit([X[0], X[1, 1:]], [0, 1]), "same shape"),
        (lambda: CNNClassifier().fit(X[..., None], Y), "5 dimensions"),
        (lambda: CNNClassifier().fit(X * np.nan, Y), "NaN"),
        (lambda: CNNClassifier(random_shift=8).fit(X, Y), "out of view"),
        (lambda: CNNClassifier(random_flip="both").fit(X.reshape(20, -1), Y), "needs images"),
        (lambda: CNNClassifier([Dense(5), BatchNorm()], batch_size=1).fit(X, Y), "one value to normalise"),
        (lambda: clone(SMALL).fit(X, Y).set_params(input_shape=(4, 16)).partial_fit(X, Y), "input_shape is"),
        (lambda: CNNClassifier(random_flip=True, solver="lbfgs").fit(X, Y), "random_flip does not work"),
        (lambda: clone(SMALL).fit(X, Y).set_params(layers=[], warm_start=True).fit(X, Y), "layers differ"),
    ],
)
def test_what_cannot_be_done_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("coefs_", lambda value: [value[0].T, *value[1:]]),
        ("running_means_", lambda value: []),
        ("running_variances_", lambda value: [value[0] * np.nan]),
        ("layers_", lambda value: value[1:]),
        ("layers_", lambda value: [3]),
        ("input_shape_", lambda value: (8, 8, 2)),
        ("input_shape_", lambda value: (-8, -8, 1)),
    ],
)
def test_a_damaged_model_is_an_error(name, damage):
    model = clone(EVERYTHING).set_params(max_iter=1).fit(X, Y)
    setattr(model, name, damage(getattr(model, name)))
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model)).predict(X)
