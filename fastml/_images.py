"""Images and signals as people have them."""

import math
from typing import Any

import numpy as np

from fastml._samples import check_finite, densified, spaced_rows
from fastml._types import Data, Matrix

_LAYOUTS = {3: "Images are (n_samples, height, width, channels).", 2: "Signals are (n_samples, length, channels)."}

# Values above this are not on a scale of 0 to 1, even with noise.
_SURELY_UNSCALED = 4
_SAMPLED_ROWS = 64


def with_plain_integers(X: Data) -> Data:
    """pandas' nullable integers would be read as floats, which are not scaled."""
    if not (hasattr(X, "iloc") and X.ndim == 2) or not all(dtype.kind in "iu" for dtype in X.dtypes):
        return X
    nullable = {name: dtype.numpy_dtype for name, dtype in X.dtypes.items() if hasattr(dtype, "numpy_dtype")}
    return X.astype(nullable) if nullable and not X.isna().any(axis=None) else X


def flatten(X: Data) -> tuple[Data, tuple[int, ...] | None]:
    """X with a row for each image, and an image's shape if X showed it."""
    if hasattr(X, "tocsr") or hasattr(X, "columns"):
        return with_plain_integers(X), None
    try:
        images = np.asarray(X)
        if images.dtype == object and images.ndim == 1:
            images = X = np.array(images.tolist())
    except ValueError as error:
        raise ValueError("The images in X must all have the same shape. Resize or pad them first.") from error
    if images.ndim > 4:
        raise ValueError(f"X has {images.ndim} dimensions. {_LAYOUTS[3]}")
    if images.ndim < 3:
        return X, None
    return images.reshape(len(images), math.prod(images.shape[1:])), images.shape[1:]


def with_channels(shape: tuple[int, ...], dimensions: int | None) -> tuple[int, ...]:
    """(height, width, channels) or (length, channels), for layers whose windows have so many dimensions."""
    if len(shape) == 1 and dimensions == 2:
        raise ValueError(f"X has flat rows, but the layers need images. {_LAYOUTS[3]} For flat rows, set input_shape.")
    return (*shape, 1) if len(shape) == 1 or (len(shape) == 2 and dimensions != 1) else shape


def refuse_channels_first(shape: tuple[int, ...]) -> None:
    if len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) > 4:
        raise ValueError(
            f"X's images have shape {shape}, which looks as if the channels came first. {_LAYOUTS[3]} "
            f"Pass np.moveaxis(X, 1, -1), or set input_shape={shape} if this is what you mean."
        )


def check_same_shape(given: tuple[int, ...], expected: tuple[int, ...], source: str) -> None:
    """`source` says where the expected shape is from."""
    shape = with_channels(given, len(expected) - 1)
    if shape == expected:
        return
    if len(shape) == len(expected) and shape[:-1] == expected[:-1]:
        problem = f"X has {shape[-1]} channels, but {source} {expected[-1]}."
    else:
        problem = f"X's samples have shape {given}, but {source} {expected}, where the last is the channels."
    raise ValueError(f"{problem} {_LAYOUTS[len(expected)]}")


def kind_of_pixels(X: Matrix) -> str:
    """One of "mask", for 0 and 1 alone; "bytes"; and "small" or "large", for other values."""
    values = np.asarray(densified(spaced_rows(X, _SAMPLED_ROWS)))
    if np.isin(values, (0, 1)).all() and X.max() == 1:
        return "mask"
    return "bytes" if X.dtype == np.uint8 else "large" if values.max() > _SURELY_UNSCALED else "small"


def is_scaled_by_its_values(dtype: np.dtype[Any], first_kind: str) -> bool:
    """Whether `pixel_scale` needs more than the dtype."""
    return first_kind == "mask" if dtype == np.uint8 else first_kind == "bytes" and dtype.kind == "f"


def pixel_scale(X: Matrix, first_kind: str) -> float:
    """The factor that brings X to the scale on which a network read its first images, whatever X's dtype."""
    if X.dtype == np.uint8:
        return 1 if first_kind == "large" or (first_kind == "mask" and X.max() <= 1) else 1 / 255
    if first_kind == "bytes" and X.dtype.kind == "f" and spaced_rows(X, _SAMPLED_ROWS).max() > _SURELY_UNSCALED:
        check_finite(X)
        raise ValueError(
            "This network was fitted on uint8 images, which it scaled to 0..1, but X has floats far above 1. "
            "Pass uint8, or divide X by 255."
        )
    return 1 / 255 if first_kind == "bytes" and X.dtype.kind in "iu" else 1
