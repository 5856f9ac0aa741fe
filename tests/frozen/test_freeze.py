"""A frozen predictor gives what its source gives, for rows in any form."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import added_megabytes, dense, documents, interrupted, labelled, printed_by, wavy
from sklearn.base import clone
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.utils import get_tags
from zoo import FREEZABLE, METHODS, assert_same_predictions, fitted, predictions, quietly_fitted

from fastml import freeze
from fastml.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from fastml.kernels import RBF, Matern, Weighted
from fastml.neural_network import CNNRegressor, MLPClassifier, MLPRegressor
from fastml.svm import SVC, SVCCV, SVR, LinearSVC

every_case = pytest.mark.parametrize("name", FREEZABLE)

STEPS = [
    [StandardScaler()],
    [StandardScaler(with_mean=False), RobustScaler(with_scaling=False)],
    [StandardScaler(with_std=False), MaxAbsScaler(clip=True)],
    [MinMaxScaler((-2, 3))],
    [MinMaxScaler(clip=True)],
    [RobustScaler(), PCA(3, whiten=True), "passthrough", MinMaxScaler()],
    [StandardScaler(), IncrementalPCA(4), TruncatedSVD(2)],
]
ENDS = [
    SVC(probability=True, random_state=0),
    LinearSVC(),
    MLPClassifier(9, max_iter=5, random_state=0),
    CNNRegressor(max_iter=2, random_state=0),
    GaussianProcessRegressor(Matern(), alpha=0.1, optimizer=None),
    GaussianProcessClassifier(),
]


def pipeline_of(steps, end):
    return clone(Pipeline([(str(i), step) for i, step in enumerate([*steps, end])]))


def scaled_network(dtype=np.float64):
    X, y = labelled(classes=3)
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(9, max_iter=5, random_state=0))
    return quietly_fitted(pipeline, X.astype(dtype), y), X.astype(dtype)


@every_case
def test_it_agrees_with_the_estimator(name):
    model, X = fitted(name)
    assert_same_predictions(predictions(freeze(model), X), predictions(model, X))


@every_case
def test_a_row_gives_its_part_of_the_batch(name):
    model, X = fitted(name)
    frozen = freeze(model)
    for method in filter(frozen.__dict__.__contains__, METHODS[:-1]):
        call = getattr(frozen, method)
        batch, row = call(X), call(dense(X)[3])
        assert type(row) is type(batch[3])
        assert_same_predictions(
            {"row": np.asarray(row), "one": call(X[3:4])}, {"row": np.asarray(batch[3]), "one": batch[3:4]}
        )
        assert call(X[:0]).shape == batch[:0].shape


@pytest.mark.parametrize("end", ENDS, ids=lambda end: type(end).__name__)
@pytest.mark.parametrize("steps", STEPS, ids=range(len(STEPS)))
def test_pipelines_with_a_large_offset_and_a_constant_column(steps, end):
    X, y = labelled(330, classes=3)
    X = X * [1, 1e-4, 1e5, 0, 1, 1] + [1e9, 0, 0, 7.1, 0, -3]
    pipeline = quietly_fitted(pipeline_of(steps, end), X[:100], y[:100])
    X[:, 3] += 0.25
    assert_same_predictions(predictions(freeze(pipeline), X), predictions(pipeline, X), tolerance=1e-5)


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("steps", STEPS[:6], ids=repr)
def test_float32_stays_float32_and_rounds_as_the_source_does(steps):
    X, y = wavy(features=19)
    X = (X + 3000 * (np.arange(19) == 2)).astype(np.float32)
    pipeline = quietly_fitted(pipeline_of(steps, MLPRegressor(max_iter=3, random_state=0)), X, y)
    assert_same_predictions(predictions(freeze(pipeline), X), predictions(pipeline, X))
    assert freeze(pipeline).predict(X.astype(np.float64)).dtype == np.float64


@pytest.mark.parametrize("end", [SVC(), SVC(kernel="linear"), LinearSVC(), ENDS[2]], ids=repr)
@pytest.mark.parametrize(
    "steps", [[MaxAbsScaler()], [StandardScaler(with_mean=False), TruncatedSVD(5)], [PCA(3)]], ids=repr
)
def test_sparse_pipelines(steps, end):
    X, y = documents(450)
    pipeline = quietly_fitted(pipeline_of(steps, end), X[:100], y[:100])
    frozen, expected = freeze(pipeline), predictions(pipeline, X)
    long = sp.csr_array((X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)), X.shape)
    for rows in (X, long, X.tocsc(), X.toarray()):
        assert_same_predictions(predictions(frozen, rows), expected)
    assert frozen.predict(X[7]) == expected["predict"][7]


def test_searches_and_wrappers_are_looked_through():
    X, y = labelled()
    inner = make_pipeline(FrozenEstimator(MinMaxScaler().fit(X)), SVC())
    for model in (
        GridSearchCV(make_pipeline(make_pipeline(StandardScaler(), PCA(4)), inner[-1]), {"svc__C": [1, 9]}),
        make_pipeline(StandardScaler(), GridSearchCV(inner, {"svc__C": [1, 9]})),
        make_pipeline(StandardScaler(), SVCCV(Cs=[1, 9])),
    ):
        assert_same_predictions(predictions(freeze(model.fit(X, y)), X), predictions(model, X))


@given(
    st.integers(1, 420),
    st.sampled_from(["f8", "f4", "f2", "i8", "u1", "?", ">f8", "O"]),
    st.sampled_from(
        [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-1, ::-1].copy()[::-1, ::-1], np.ndarray.tolist]
    ),
)
def test_any_dtype_and_layout(rows, dtype, arrange):
    pipeline, _ = scaled_network()
    X = np.random.default_rng(rows).integers(0, 2, (rows, 6))
    found = freeze(pipeline).predict_proba(arrange(X.astype(dtype)))
    assert_allclose(found, pipeline.predict_proba(X), atol=1e-6)


def test_frames_are_checked_by_their_names():
    X, y = labelled(features=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(frame, y)
    frozen, expected = freeze(pipeline), pipeline.decision_function(frame)
    for rows in (frame, frame.convert_dtypes(), pl.from_pandas(frame), X, pd.DataFrame(X)):
        assert_allclose(frozen.decision_function(rows), expected, atol=1e-9)
    for row in (frame.iloc[5], tuple(X[5]), pl.Series(X[5])):
        assert frozen.decision_function(row) == pytest.approx(expected[5])
    for wrong in (frame[["b", "a", "c"]], frame.iloc[5][::-1], pl.from_pandas(frame).rename({"a": "z"})):
        with pytest.raises(ValueError, match="feature names"):
            frozen.predict(wrong)
    with pytest.raises(ValueError, match=r"missing|NaN"):
        frozen.predict(frame.convert_dtypes().mask(frame > 1))


def test_images_in_each_form():
    model, X = fitted("cnn")
    frozen, expected = freeze(model), model.predict_proba(X)
    for images in (X, X.reshape(len(X), -1), X / 255, X.tolist(), np.asfortranarray(X)):
        assert_allclose(frozen.predict_proba(images), expected, atol=1e-6)
    for image in (X[2], X[2].ravel(), pd.Series(X[2].ravel())):
        assert_allclose(frozen.predict_proba(image), expected[2], atol=1e-6)
    with pytest.raises(ValueError, match="channels"):
        frozen.predict(X[..., :1])
    with pytest.raises(ValueError, match="divide X by 255"):
        frozen.predict(X.astype(float))


def test_out():
    pipeline, X = scaled_network(np.float32)
    frozen, expected = freeze(pipeline), pipeline.predict_proba(X)
    for out in (np.empty_like(expected), np.empty(expected.shape), np.empty(expected.shape, order="F")):
        assert frozen.predict_proba(X, out=out) is out
        assert_allclose(out, expected, atol=1e-6)
    row, labels = np.empty(3, np.float32), np.empty(len(X), int)
    assert_allclose(frozen.predict_proba(X[1], out=row), expected[1], atol=1e-6)
    assert frozen.predict(X, out=labels) is labels
    frozen.predict(X[0], out=labels[9, ...])
    assert_array_equal(labels, pipeline.predict(X[[*range(9), 0, *range(10, len(X))]]))

    over_the_last_rows = X.ravel()[-expected.size :].reshape(expected.shape)
    assert_allclose(frozen.predict_proba(X, out=over_the_last_rows), expected, atol=1e-6)
    for wrong in (np.empty((len(X), 2), np.float32), np.empty(expected.shape, int), [0] * len(X)):
        with pytest.raises(ValueError, match="out must be"):
            frozen.predict_proba(X, out=wrong)
    with pytest.raises(ValueError, match="read-only"):
        frozen.predict_proba(X[0], out=np.frombuffer(bytes(12), np.float32))


@pytest.mark.parametrize("name", ["gp", "gp-composite"])
def test_a_deviation_for_one_row_and_into_out(name):
    model, X = fitted(name)
    frozen, expected = freeze(model), np.array(model.predict(X, return_std=True))
    assert_allclose(frozen.predict(X[4], return_std=True), expected[:, 4])
    out = np.empty_like(expected)
    frozen.predict(X, return_std=True, out=tuple(out))
    assert_allclose(out, expected)
    with pytest.raises(ValueError, match="covariance"):
        frozen.predict(X, return_cov=True)


@every_case
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_bad_rows_are_errors(name, bad):
    model, X = fitted(name)
    frozen, rows = freeze(model), dense(X).reshape(X.shape[0], -1) / 300
    for column in (0, 1, -1):
        spoilt = rows.copy()
        spoilt[-1, column] = bad
        if np.isnan(bad) and get_tags(model).input_tags.allow_nan:
            assert_same_predictions(predictions(frozen, spoilt), predictions(model, spoilt))
            continue
        with pytest.raises(ValueError, match="NaN"):
            frozen.predict(spoilt)
    with pytest.raises(ValueError, match=f"X has {rows.shape[1] - 1} features"):
        frozen.predict(rows[0, 1:])
    for wrong in (rows.astype(complex), np.full(rows.shape, "text"), np.float64(1), rows[None, None, None]):
        with pytest.raises(ValueError, match=r"real numbers|dimensions|shape"):
            frozen.predict(wrong)


def test_clipping_hides_no_infinity():
    X, y = labelled()
    with pytest.raises(ValueError, match="infinity"):
        freeze(make_pipeline(MinMaxScaler(clip=True), SVC()).fit(X, y)).predict([np.inf] * 6)


def test_what_cannot_be_frozen_is_named():
    X, y = labelled(40)

    class Shifted(StandardScaler):
        pass

    class Contrary(SVC):
        def predict(self, X):
            return 1 - super().predict(X)

    with pytest.raises(ValueError, match="'pca' gives 2 features, but what follows it takes 6"):
        freeze(make_pipeline(PCA(2).fit(X), SVC().fit(X, y)))
    for model, error, words in [
        (make_pipeline(StandardScaler(), Contrary()), TypeError, "Contrary can't be frozen, because its predict"),
        (make_pipeline(StandardScaler(), PCA()), TypeError, "end of a pipeline"),
        (Pipeline([("unit length", Normalizer()), ("end", SVC())]), TypeError, "'unit length', a Normalizer"),
        (make_pipeline(Shifted(), SVC()), TypeError, "Shifted"),
        (make_pipeline(StandardScaler(), HuberRegressor()), TypeError, "Huber"),
        (SVC(kernel=lambda a, b: a @ b.T), TypeError, "runs in Python"),
        (SVR(kernel=Weighted(RBF(), lambda X: X[:, 0])), TypeError, "Weighted"),
        (GaussianProcessRegressor(Matern(nu=0.7), optimizer=None), TypeError, "nu=0.7"),
        (GridSearchCV(SVC(), {"C": [1]}, refit=False), ValueError, "refit=True"),
        (SVCCV(Cs=[1], refit=False), AttributeError, "refit"),
    ]:
        with pytest.raises(error, match=words):
            freeze(model.fit(X, y))
    for model, *_ in (*FREEZABLE.values(), [make_pipeline(StandardScaler(), SVC())]):
        with pytest.raises(NotFittedError):
            freeze(clone(model))


def test_it_never_changes():
    pipeline, X = scaled_network()
    frozen, before = freeze(pipeline), predictions(pipeline, X)
    pipeline[0].mean_ += 5
    pipeline[1].partial_fit(X, before["predict"], classes=[0, 1, 2])
    frozen.predict(X[:1])[:] = 9
    assert_same_predictions(predictions(frozen, X), before)
    with pytest.raises(AttributeError, match="can't be changed"):
        frozen.predict = None
    with pytest.raises(AttributeError, match="can't be changed"):
        del frozen.classes_
    with pytest.raises(ValueError, match="read-only"):
        frozen.classes_[0] = 4
    assert not hasattr(frozen, "decision_function")


@pytest.mark.parametrize("end", ENDS, ids=lambda end: type(end).__name__)
def test_any_threads_give_the_same_bits(end):
    X, y = labelled(6000, classes=3)
    pipeline = quietly_fitted(pipeline_of(STEPS[5], end), X[:150], y[:150])
    expected, frozen = predictions(freeze(pipeline, n_jobs=1), X), pickle.loads(pickle.dumps(freeze(pipeline)))
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: predictions(frozen, X), range(8)):
            for name, values in expected.items():
                assert_array_equal(found[name], values)


def test_a_batch_is_not_copied():
    set_up = """from sklearn.pipeline import make_pipeline; from sklearn.preprocessing import *; import fastml
        X = rng.random((200_000, 100)); model = make_pipeline(StandardScaler(), SVR()).fit(X[:50], X[:50, 0])"""
    assert added_megabytes(set_up, "fastml.freeze(model).predict(X)") < 30


def test_ctrl_c():
    X, y = wavy(3000)
    frozen = freeze(make_pipeline(StandardScaler(), GaussianProcessRegressor(optimizer=None, alpha=1)).fit(X, y))
    with interrupted():
        frozen.predict(np.broadcast_to(X[0], (10**7, 4)), return_std=True)


def test_a_stored_one_needs_numpy_alone(tmp_path):
    models = [scaled_network(), *map(fitted, FREEZABLE)]
    stored = [(freeze(model), dense(X), model.predict(X)) for model, X in models]
    (tmp_path / "all").write_bytes(pickle.dumps(stored))
    code = """
        import pickle, sys
        import numpy as np
        for frozen, X, expected in pickle.load(open("all", "rb")):
            found = frozen.predict(X)
            assert np.allclose(found, expected, atol=1e-5) if found.dtype.kind == "f" else (found == expected).all()
            assert frozen.c_function().address
        print({"scipy", "sklearn", "joblib", "threadpoolctl", "tqdm"} & sys.modules.keys())
        """
    assert printed_by(code, cwd=tmp_path) == "set()"
