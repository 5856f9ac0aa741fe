"""A network's training, weights and values."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._types import Data
from fastml.plot._canvas import Axes, PolyCollection, axes, inner, legend, name_axes


def loss_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The training loss of each epoch, and on a second axis any validation scores."""
    model = inner(model, "loss_curve_")
    losses, ax = model.loss_curve_, axes(ax)
    handles = ax.plot(range(1, len(losses) + 1), losses)
    if scores := getattr(model, "validation_scores_", None):
        (right := ax.twinx()).set_ylabel("validation score")
        handles += right.plot(range(len(losses) - len(scores) + 1, len(losses) + 1), scores, color="C1")
        legend(right, handles, ["training loss", "validation score"])
        right.get_legend().set_loc("center right")  # type: ignore[union-attr]
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return name_axes(ax, "epoch", "loss")


def _mosaic(tiles: NDArray[Any], ax: Axes | None, label: str, **colours: Any) -> Axes:
    """`tiles` is (rows, columns, height, width), with NaN for none."""
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    ax, picture = axes(ax), np.hstack(list(np.hstack(list(spaced))))[:-1, :-1]
    image = ax.imshow(picture, interpolation="nearest", aspect="auto" if tiles.shape[2] == 1 else "equal", **colours)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.7)
    ax.set_axis_off()
    return ax


def _in_a_square(tiles: NDArray[Any]) -> NDArray[Any]:
    columns = math.ceil(math.sqrt(len(tiles))) if tiles.shape[1] > 1 else 1
    return np.pad(tiles, [(0, -len(tiles) % columns), (0, 0), (0, 0)], constant_values=np.nan).reshape(
        -1, columns, *tiles.shape[1:]
    )


def filters(model: Any, layer: int = 0, *, ax: Axes | None = None) -> Axes:
    """A convolution's weights. With several input channels, there is a row for each, and a column for each filter."""
    weights = inner(model, "filters").filters(layer)
    tiles, reach = np.moveaxis(weights.reshape(-1, *weights.shape[-3:]), (2, 3), (0, 1)), abs(weights).max()
    return _mosaic(
        tiles if len(tiles) > 1 else _in_a_square(tiles[0]), ax, "weight", cmap="coolwarm", vmin=-reach, vmax=reach
    )


def feature_maps(model: Any, image: Data, layer: int = 0, *, ax: Axes | None = None) -> Axes:
    """Each channel of a layer's output, for one image or signal."""
    maps = inner(model, "feature_maps").feature_maps(np.asarray(image)[None], layer)[0]
    if maps.ndim < 2:
        raise ValueError(f"layers_[{layer}] gives a vector, and not maps. Choose an earlier layer.")
    return _mosaic(_in_a_square(np.moveaxis(maps.reshape(-1, *maps.shape[-2:]), 2, 0)), ax, "activation")


def u_matrix(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each unit of a self-organising map, shaded by its mean distance to its neighbours. Ridges part the clusters."""
    model = inner(model, "u_matrix_")
    distances, is_hexagonal = model.u_matrix_, model.topology == "hexagonal"
    down, across = np.indices(distances.shape).reshape(2, -1)
    centres = across + 1j * down
    corners = np.sqrt(0.5) * np.exp(1j * np.pi * (np.arange(4) / 2 + 0.25))
    if is_hexagonal:
        centres, corners = (
            across + down % 2 / 2 + 1j * down * 3**0.5 / 2,
            np.exp(1j * np.pi * (np.arange(6) + 0.5) / 3) / 3**0.5,
        )
    outlines, ax = (centres[:, None] + corners).conj(), axes(ax)
    cells = PolyCollection(
        list(np.dstack([outlines.real, outlines.imag])), array=distances.ravel(), cmap="bone_r", edgecolors="face"
    )
    ax.add_collection(cells)
    ax.figure.colorbar(cells, ax=ax, label="mean distance to neighbours", shrink=0.7)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax
