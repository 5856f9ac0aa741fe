"""X and y as people have them. Plain arrays skip scikit-learn's validation, which costs more than a small job."""

import math
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fastml._columns import as_table
from fastml._memory import require_memory
from fastml._samples import check_finite
from fastml._types import Data, Floats, Indices, Matrix, Seed

_PLAIN_TYPES = (np.ndarray, np.memmap, sp.csr_array, sp.csr_matrix)

# A pandas frame of mixed dtypes turns into objects, which is an affordable way to find out only while it is small.
_SMALL_FRAME = 10_000
_COUNTED_LABELS = 1024  # smaller integers are counted, which is quicker than sorting them


def _is_plain(X: Data) -> bool:
    return type(X) in _PLAIN_TYPES and X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape


def _has_plain_columns(estimator: BaseEstimator, X: Data, reset: bool) -> bool:
    """Whether they are the fit's, or have been recorded as those. If not, scikit-learn has an error or a warning."""
    state, names = estimator.__dict__, None
    if type(X) not in _PLAIN_TYPES:
        names = X.columns.tolist() if hasattr(X, "iloc") else X.columns
        if (kinds := set(map(type, names))) == {int}:
            names = None
        elif kinds != {str} or (reset and len(set(names)) < len(names)):
            return False
    if not reset:
        fitted = state["feature_names_in_"].tolist() if "feature_names_in_" in state else None
        return bool(X.shape[1] == state.get("n_features_in_") and names == fitted)
    state.pop("feature_names_in_", None)
    state["n_features_in_"] = X.shape[1]
    if names:
        state["feature_names_in_"] = np.array(names, object)
    return True


def _is_frame(X: Data) -> bool:
    return type(X).__name__ == "DataFrame" and type(X).__module__.startswith(("pandas", "polars"))


def _numbers_of(frame: Data, reset: bool) -> Data:
    """As an array, unless pandas would make a large one of objects, or fill in a fit's sparse columns."""
    if hasattr(frame, "iloc") and (reset or frame.size > _SMALL_FRAME):
        dtypes = set(frame.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
            return None
    return frame.to_numpy()


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool = False) -> Matrix:
    """X as the core reads it, which also checks that it is finite. `reset` records its columns, as a fit does."""
    plain = X
    if type(X) is np.ndarray:
        state = estimator.__dict__  # the quickest way through, for one row
        is_usual = X.shape[1:] == (state.get("n_features_in_"),) and "feature_names_in_" not in state
        if is_usual and X.size and X.dtype.kind in "fiub":
            return X
    elif _is_frame(X):
        plain = _numbers_of(X, reset)
    elif type(X) is list and len(X) == 1 and type(X[0]) is list and set(map(type, X[0])) <= {float, int}:
        plain = X = np.array(X)
    if _is_plain(plain) and _has_plain_columns(estimator, X, reset):
        return cast("Matrix", plain)
    matrix: Matrix = validate_data(estimator, X, reset=reset, accept_sparse="csr")
    if matrix.dtype.kind == "O":
        return matrix.astype(np.float64)
    if matrix.dtype.kind not in "fiub":
        raise ValueError(f"X has dtype {matrix.dtype}, but it must hold real numbers.")
    return matrix


def dense_features(estimator: BaseEstimator, X: Data, *, reset: bool = False) -> NDArray[Any]:
    """`check_features`, with a sparse X filled in."""
    matrix = check_features(estimator, X, reset=reset)
    if isinstance(matrix, np.ndarray):
        return matrix
    require_memory(matrix.dtype.itemsize * math.prod(matrix.shape), "A dense copy of X", "Use TruncatedSVD first.")
    return matrix.toarray()


def draw_seed(random_state: Seed) -> int:
    """An integer needs no RandomState, which takes longer to make than a small fit."""
    is_number = isinstance(random_state, (int, np.integer))
    return int(random_state if is_number else check_random_state(random_state).randint(2**31))  # type: ignore[arg-type]


def check_table(estimator: BaseEstimator, X: Data, reset: bool, sparse: Any = "csr") -> Data:
    """A frame or an array, which may hold text and gaps."""
    table = as_table(X)
    is_ready = (_is_plain(table) and (sparse or isinstance(table, np.ndarray))) or (
        _is_frame(table) and 0 not in table.shape
    )
    if is_ready and _has_plain_columns(estimator, table, reset):
        return table
    if not hasattr(table, "columns") or 0 in table.shape:
        table = check_array(table, accept_sparse=sparse, dtype=None, ensure_all_finite=False, estimator=estimator)
    validate_data(estimator, table, skip_check_array=True, reset=reset)
    return table


def plain_column(y: Data) -> Data:
    """A pandas series of plain numbers becomes its array."""
    is_plain = hasattr(y, "iloc") and y.ndim == 1 and isinstance(y.dtype, np.dtype) and y.dtype.kind in "fiub"
    return y.to_numpy() if is_plain else y


def _check_given(estimator: BaseEstimator, y: Data) -> None:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


def check_length(y: Matrix, n_samples: int) -> None:
    if y.shape[0] != n_samples:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_samples}, but y has {y.shape[0]}."
        )


def find_labels(
    estimator: BaseEstimator, y: Data, n_samples: int, rows: Indices | slice = slice(None)
) -> tuple[NDArray[Any], Indices]:
    """The classes among `rows`, and the class number of each of those rows."""
    _check_given(estimator, y)
    labels = y if type(y := plain_column(y)) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    check_length(labels, n_samples)
    labels = labels[rows]
    if labels.dtype == np.int64 and len(labels) and 0 <= labels.min() <= labels.max() < _COUNTED_LABELS:
        classes = np.bincount(labels).nonzero()[0]
        numbers = np.zeros(classes[-1] + 1, np.int64)
        numbers[classes] = np.arange(len(classes))
        return classes, numbers.take(labels)
    try:
        classes = np.unique(labels)
    except TypeError as error:
        raise ValueError("Input y contains NaN, None or labels of mixed types. Give every row a label.") from error
    if classes.dtype.kind == "f":
        check_finite(classes, "y")
    if classes.dtype.kind not in "iubU" and not (classes.dtype.kind == "f" and (classes == classes.round()).all()):
        check_classification_targets(labels)
    return classes, classes.searchsorted(labels)


def encode_labels(
    estimator: BaseEstimator, y: Data, n_samples: int, rows: Indices | slice = slice(None)
) -> tuple[NDArray[Any], Indices]:
    """`find_labels`, for a model that needs at least two classes."""
    classes, codes = find_labels(estimator, y, n_samples, rows)
    if len(classes) < 2:
        raise ValueError(
            f"The number of classes has to be greater than one, but the rows that count have 1 class: {classes[0]}."
        )
    return classes, codes


def labels_among(estimator: BaseEstimator, y: Data, n_samples: int, classes: Data) -> tuple[NDArray[Any], Indices]:
    """`find_labels` for `partial_fit`, whose first call names all the classes."""
    known, named = vars(estimator).get("classes_"), None if classes is None else np.unique(classes)
    if known is None and named is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    if known is not None and named is not None and not np.array_equal(known, named):
        raise ValueError(f"classes={named} is not the same as on last call to partial_fit, which had {known}.")
    every: Any = named if known is None else known
    found, codes = find_labels(estimator, y, n_samples)
    if not np.isin(found, every).all():
        raise ValueError(
            f"The target labels {found[~np.isin(found, every)]} in y do not exist in the initial classes {every}."
        )
    return every, every.searchsorted(found)[codes]


def check_targets(estimator: BaseEstimator, y: Data, n_samples: int, columns: bool = False) -> Floats:
    """One real target as a 1-D array, or several as columns. With `columns`, one may be a column too."""
    _check_given(estimator, y)
    if type(y) is list and len(y) == 1 and isinstance(y[0], (float, int)):
        y = np.array(y, dtype=np.float64)
    if not (type(y := plain_column(y)) is np.ndarray and y.ndim in (1, 2) and y.size and y.dtype.kind in "fiub"):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    targets = np.asarray(column_or_1d(y, warn=True) if y.shape[1:] == (1,) and not columns else y, dtype=np.float64)
    check_length(targets, n_samples)
    check_finite(targets, "y")
    return targets
