"""Images and signals as people have them."""

import math

import numpy as np

from fastml._types import Data, Matrix

_LAYOUTS = {3: "Images are (n_samples, height, width, channels).", 2: "Signals are (n_samples, length, channels)."}

# Values above this are not on a scale of 0 to 1, even with noise.
_SURELY_UNSCALED = 4


def flatten(X: Data) -> tuple[Data, tuple[int, ...] | None]:
    """X with a row for each image, and an image's shape if X showed it."""
    if hasattr(X, "tocsr") or hasattr(X, "columns"):
        return X, None
    try:
        images = np.asarray(X)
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
    if len(shape) == 3 and shape[0] in (1, 3) and shape[1] == shape[2] > 4:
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


def looks_unscaled(X: Matrix) -> bool:
    """By a sample of its rows."""
    return bool(X[:: 1 + X.shape[0] // 64].max() > _SURELY_UNSCALED)
