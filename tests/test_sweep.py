"""Every estimator on data as people hold it, which gives the clean result, and on bad data, which is right or loud."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from zoo import CASES, predictions, quietly_fitted, seeded_clone


def _plain(name):
    """Quarters, which float16 holds exactly."""
    model, X, y = CASES[name]
    X = X.toarray()[:, :40] if sp.issparse(X) else X / 255 if X.dtype == np.uint8 else X
    y = y if get_tags(model).target_tags.required else None
    return model, (4 * X).round() / 4 if X.dtype.kind == "f" else X, y


NUMERIC = [name for name, (model, X, _) in CASES.items() if X.dtype != object and not hasattr(model, "fit_transitions")]
TABLES = [name for name in NUMERIC if CASES[name][1].ndim == 2 and "precomputed" not in name]
CLASSIFIERS = [
    name
    for name in NUMERIC
    if is_classifier(CASES[name][0]) and CASES[name][2].ndim == 1 and -1 not in CASES[name][2].tolist()
]


def outcome(model, X, y, rows=None):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # which is loud, unlike NumPy's RuntimeWarning
        model = quietly_fitted(seeded_clone(model), X, y)
        found = predictions(model, X if rows is None else rows)
    if hasattr(model, "forecast"):
        found["predict"] = found["predict"][1:]  # of a series that is differenced, nothing predicts the first value
    return found | ({"labels_": model.labels_} if hasattr(model, "labels_") else {})


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, rtol=1e-3, atol=1e-3, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, err_msg=name)


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def _named(X):
    return pd.DataFrame(X).add_prefix("x")


ARRAYS = {
    "reversed": lambda X: np.flip(np.flip(X).copy()),
    "fortran": lambda X: _read_only(np.asfortranarray(X)),
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "float16": lambda X: X.astype(np.float16) if X.dtype.kind == "f" else X,
    "object": lambda X: X.astype(object),
    "list": np.ndarray.tolist,
}
FRAMES = {
    "pandas": _named,
    "nullable": lambda X: _named(X).convert_dtypes(),
    "polars": lambda X: pl.from_pandas(_named(X)),
}


@pytest.mark.parametrize("name", NUMERIC)
def test_data_as_people_hold_it(name, subtests):
    model, X, y = _plain(name)
    expected = outcome(model, X, y)
    for form, hold in (ARRAYS | (FRAMES if name in TABLES else {})).items():
        with subtests.test(form):
            held_y = y if y is None or y.dtype.kind != "f" or form not in ("reversed", "big-endian") else hold(y)
            assert_close(outcome(model, hold(X), held_y), expected)


@pytest.mark.parametrize("name", TABLES)
def test_booleans_are_zeros_and_ones(name):
    model, X, y = _plain(name)
    X = np.median(X) < X
    assert_close(outcome(model, X, y), outcome(model, X.astype(np.float64), y))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("hold", [np.array, pd.Series, pd.Categorical, pl.Series], ids=lambda hold: hold.__module__)
def test_text_labels(name, hold):
    model, X, y = _plain(name)
    words, codes = np.array(["a", "b", "c", "é"]), np.unique(y, return_inverse=True)[1]
    found, expected = outcome(model, X, hold(words[codes].tolist())), outcome(model, X, codes)
    assert_close(found, expected | {"predict": words[expected["predict"]]})


@pytest.mark.parametrize("name", TABLES)
def test_columns_in_another_order(name):
    model, X, y = _plain(name)
    frame = _named(X)
    expected = outcome(model, frame, y)
    if expected.keys() - {"labels_", "query"}:
        assert_right_or_loud(lambda: outcome(model, frame, y, frame.iloc[:, ::-1]), "order|columns", expected)


def assert_right_or_loud(run, cause, expected=None):
    """With no `expected`, any finite result is right."""
    try:
        found = run()
    except (ValueError, TypeError) as error:
        if not re.search(cause, str(error), re.IGNORECASE):
            raise
        return
    assert_close(found, found if expected is None else expected)
    for name, values in found.items():
        if np.asarray(values).dtype.kind == "f":
            assert not np.isnan(values).any(), name
            assert name in ("predict_log_proba", "score_samples") or np.isfinite(values).all(), name


def _with(values, value):
    spoilt = values.astype(np.float64)
    spoilt[(3,) + (0,) * (values.ndim - 1)] = value
    return spoilt


def _rows(X, y, rows):
    return X[rows], None if y is None else y[rows]


def _with_column(X, source):
    changed = X.copy()
    changed[..., 0] = source
    return changed


FEW = "fold|sample|row|class|values|label|component|cluster|neighbo"
FLAT = "constant|singular|variance|vary|depend|collinear|class|distinct|identif|nu"
HUGE = "overflow|too large|scale|whole number|0 or 1|0 and 1|only 1 and|categor"
# What to do to X and y, and what an error has to mention.
ODD = {
    "one row": (lambda X, y: _rows(X, y, slice(1)), FEW),
    "two rows": (lambda X, y: _rows(X, y, slice(2)), FEW),
    "one class": (lambda X, y: (X, None if y is None else np.repeat(y[:1], len(y), axis=0)), FLAT),
    "equal rows": (lambda X, y: (np.repeat(X[:1], len(X), axis=0), y), FLAT),
    "zeros": (lambda X, y: (np.zeros_like(X), y), FLAT),
    "constant column": (lambda X, y: (_with_column(X, 1), y), FLAT),
    "duplicate columns": (lambda X, y: (_with_column(X, X[..., -1]), y), FLAT),
    "NaN": (lambda X, y: (_with(X, np.nan), y), "NaN"),
    "1e300": (lambda X, y: (_with(X, 1e300), y), HUGE),
    "times 1e300": (lambda X, y: (X * np.float64(1e300), y), HUGE),
    "times 1e-300": (lambda X, y: (X * np.float64(1e-300), y), f"{FLAT}|{HUGE}"),
    "y of 1e300": (lambda X, y: (X, _with(y, 1e300) if y is not None and y.dtype.kind == "f" else y), HUGE),
}


@pytest.mark.parametrize("name", NUMERIC)
def test_odd_data_is_right_or_loud(name, subtests):
    model, X, y = _plain(name)
    for form, (change, cause) in ODD.items():
        if "precomputed" not in name or not re.search("row|column", form):  # which would leave no kernel matrix
            with subtests.test(form):
                assert_right_or_loud(lambda: outcome(model, *change(X, y)), cause)  # noqa: B023
    for value, cause in ((np.nan, "NaN"), (1e300, HUGE)):
        with subtests.test(f"predicting {value}"):
            assert_right_or_loud(lambda: outcome(model, X, y, _with(X, value)), cause)  # noqa: B023


SHAPE = "shape|dim|[1-5]-?D|feature|column|channel|input|square"


@pytest.mark.parametrize("name", NUMERIC)
def test_bad_data_is_refused_by_its_cause(name, subtests):
    model, X, y = _plain(name)
    bad = {
        "no rows": (_rows(X, y, slice(0)), "0 sample|empty|no (rows|samples|values)|0 (rows|values)"),
        "infinity": ((_with(X, np.inf), y), "inf"),
        "no array": ((None, y), f"None|NaN|{SHAPE}"),
        "complex": ((X + 1j, y), "complex|real"),
        "five dimensions": ((X.reshape(len(X), 1, 1, 1, -1), y), SHAPE),
    }
    if hasattr(model, "query"):  # to which any value is a category
        del bad["infinity"]
    if X.ndim > 1:
        bad["no columns"] = (X[..., :0], y), f"0 feature|empty|no (columns|features|values)|{SHAPE}"
        bad["ragged"] = ([*X[:-1].tolist(), X[-1, ..., :-1].tolist()], y), f"length|inhomogeneous|{SHAPE}"
    if y is not None:
        bad["short y"] = (X, y[:-1]), "inconsistent|as long|length|samples"
        bad["infinite y"] = (X, _with(np.unique(y, return_inverse=True)[1].reshape(y.shape), np.inf)), "inf"
    if X.ndim > 1 and outcome(model, X, y).keys() - {"labels_", "query"}:
        bad["predicting too few columns"] = (X, y, X[..., :-1]), SHAPE
        bad["predicting infinity"] = (X, y, _with(X, np.inf)), "inf"
    for form, (data, cause) in bad.items():
        with subtests.test(form), pytest.raises((ValueError, TypeError), match=f"(?i){cause}"):
            outcome(model, *data)
