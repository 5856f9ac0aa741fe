"""Rows as people have them, read without scikit-learn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._columns import Encoder, as_table
from fastml._images import check_same_shape, pixel_scale, with_plain_integers
from fastml._reals import real_array
from fastml._types import Data, Matrix
from fastml.frozen._model import Images


def _check_names(X: Data, fitted: NDArray[Any]) -> None:
    given = list(X.columns if hasattr(X, "columns") else X.index if hasattr(X, "iloc") else ())
    if given != fitted.tolist() and any(isinstance(name, str) for name in given):
        raise ValueError(
            f"X has the feature names {given}, but the model was fitted on {fitted.tolist()}. They must be the same, "
            "and in the same order."
        )


def as_rows(X: NDArray[Any], images: Images, features: int) -> NDArray[Any]:
    """One image becomes one row, and several a matrix. A last axis of one channel may be left out."""
    shapes = (images.shape, images.shape[:-1] if images.shape[-1] == 1 else None)
    if X.ndim < 2 or X.shape[1:] == (features,):
        return X
    if X.shape[1:] not in shapes and X.shape in shapes:
        return X.reshape(features)
    if X.ndim > 2:
        if X.shape[1:] not in shapes:
            check_same_shape(X.shape[1:], images.shape, "this network was fitted on")
        return X.reshape(len(X), features)
    return X


def _encoded(table: Data, encoder: Encoder, features: int) -> NDArray[Any]:
    if len(table.shape) not in (1, 2) or table.shape[-1] != features:
        raise ValueError(f"X has shape {table.shape}, but this predictor takes rows of {features} features.")
    return encoder(table) if len(table.shape) == 2 else encoder(table[None]).ravel()


def read_rows(
    X: Data, features: int, names: NDArray[Any] | None, images: Images | None, encoder: Encoder | None
) -> tuple[Matrix, float]:
    """One row or a matrix, and the factor on its values."""
    if names is not None and type(X) is not list:
        _check_names(X, names)
    if hasattr(X, "tocsr"):
        X = (X.reshape(1, -1) if X.ndim == 1 else X).tocsr()
    elif encoder:
        X = _encoded(as_table(X), encoder, features)
    elif images:
        X = as_rows(real_array(with_plain_integers(X)), images, features)
    else:
        X = real_array(X)
    return X, pixel_scale(X, images.first_pixels) if images and X.ndim and X.size else 1


def copy_to(out: Any, result: Any) -> Any:
    """For an `out` that the core could not write to."""
    result = np.asarray(result)
    casting: Any = "same_kind" if result.dtype.kind == "f" else "safe"
    if not (
        isinstance(out, np.ndarray) and out.shape == result.shape and np.can_cast(result.dtype, out.dtype, casting)
    ):
        got = f"{out.dtype} and shape {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
        raise ValueError(f"out must be an array that holds {result.dtype}, of shape {result.shape}. Got {got}.")
    out[...] = result
    return out
