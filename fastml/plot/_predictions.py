"""What a model predicts, beside its data."""

from typing import Any

import numpy as np
from scipy import special
from sklearn.base import is_regressor
from sklearn.utils import check_array

from fastml._parameters import PROPER_FRACTION, check_parameters
from fastml._signals import read_series
from fastml._types import Data, Floats
from fastml.plot._canvas import (
    AutoDateLocator,
    Axes,
    ConciseDateFormatter,
    axes,
    feature_names,
    inner,
    legend,
    name_axes,
)

_GRID = 300
_LEVEL = {"level": PROPER_FRACTION}


def _points(X: Data, y: Data, features: int) -> Floats:
    points: Floats = check_array(np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X, dtype=np.float64)
    if points.shape[1] != features:
        raise ValueError(f"This picture needs a model of {features} feature(s), but X has {points.shape[1]}.")
    if y is not None and np.shape(y) not in ((len(points),), (len(points), 1)):
        raise ValueError(f"y must have one value for each of X's {len(points)} rows, but its shape is {np.shape(y)}.")
    return points


def _span(values: Floats) -> Floats:
    margin = np.ptp(values) / 10 or 1
    return np.linspace(values.min() - margin, values.max() + margin, _GRID)


def _like(X: Data, grid: Floats) -> Data:
    """A frame if X is one, so that the model checks its columns."""
    return type(X)(dict(zip(X.columns, grid.T, strict=True))) if hasattr(X, "columns") else grid


def svm_margins(model: Any, X: Data, y: Data = None, *, ax: Axes | None = None) -> Axes:
    """A machine's boundary and margins on two features, or a regressor's tube on one, with its support vectors ringed.

    X and y are those that it was fitted on. More than two classes get their regions, and no margins.
    """
    machine = inner(model, "intercept_")
    points = _points(X, y, 1 if is_regressor(model) else 2)
    if getattr(machine, "shape_fit_", points.shape)[0] != len(points) or (y is None and is_regressor(model)):
        raise ValueError("This picture needs the X and y that the model was fitted on.")
    names, ax = feature_names(X, points.shape[1]), axes(ax)
    if is_regressor(model):
        grid, points = _span(points[:, 0]), np.column_stack([points, y])
        values, tube = model.predict(_like(X, grid[:, None])), getattr(machine, "epsilon", 0)
        ax.fill_between(grid, values - tube, values + tube, color="C0", alpha=0.2, linewidth=0)
        ax.plot(grid, values, color="black")
        names, groups = [*names, getattr(y, "name", None) or "target"], {"rows": np.ones(len(points), bool)}
    else:
        labels = np.full(len(points), "rows") if y is None else np.ravel(y)
        groups = {label: labels == label for label in np.unique(labels).tolist()}
        _draw_boundary(model, X, points, ax)
    handles = [
        ax.scatter(points[rows, 0], points[rows, 1], s=16, color=f"C{k}") for k, rows in enumerate(groups.values())
    ]
    if hasattr(machine, "support_"):
        handles.append(
            ax.scatter(
                points[machine.support_, 0],
                points[machine.support_, 1],
                s=70,
                facecolors="none",
                edgecolors="black",
                linewidths=0.7,
            )
        )
    legend(ax, handles, [*groups, "support vectors"][: len(handles)])
    return name_axes(ax, *names)


def _draw_boundary(model: Any, X: Data, points: Floats, ax: Axes) -> None:
    across, up = np.meshgrid(_span(points[:, 0]), _span(points[:, 1]))
    grid, classes = _like(X, np.column_stack([across.ravel(), up.ravel()])), getattr(model, "classes_", ())
    if len(classes) > 2:
        codes = np.searchsorted(classes, model.predict(grid)).reshape(across.shape)
        for code in np.unique(codes):
            ax.contourf(across, up, codes == code, [0.5, 1.5], colors=f"C{code}", alpha=0.15)
        return
    levels, styles = ([-1, 0, 1], ["--", "-", "--"]) if len(classes) else ([0], ["-"])
    values = model.decision_function(grid).reshape(across.shape)
    ax.contour(across, up, values, levels, colors="black", linestyles=styles, linewidths=1)


def process_band(model: Any, X: Data, y: Data = None, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A Gaussian process's mean and interval, over the range of one feature, with the rows if y is given."""
    check_parameters("process_band", _LEVEL, locals())
    inner(model, "kernel_")
    points = _points(X, y, 1)[:, 0]
    means, deviations = model.predict(_like(X, (grid := _span(points))[:, None]), return_std=True)
    if means.ndim > 1:
        raise ValueError(f"This picture needs a model of one target, but it has {means.shape[1]}.")
    ax, half = axes(ax), special.ndtri((1 + level) / 2) * deviations
    handles = [
        *ax.plot(grid, means),
        ax.fill_between(grid, means - half, means + half, color="C0", alpha=0.2, linewidth=0),
    ]
    if y is not None:
        ax.scatter(points, y, s=12, color="black")
    legend(ax, handles, ["mean", f"{100 * level:g}% interval"])
    return name_axes(ax, feature_names(X, 1)[0], getattr(y, "name", None) or "target")


def forecast(model: Any, y: Data, steps: int = 12, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """A series, and an ARIMA model's forecast of it with an interval."""
    length = len(read_series(y, "y"))
    values, lower, upper = model.forecast(steps, y=y, return_interval=True, level=level)
    past, future = np.split(np.arange(length + steps), [length])
    if hasattr(values, "iloc") and values.index.dtype == y.index.dtype:
        past, future = (
            each.index.to_timestamp() if hasattr(each.index, "to_timestamp") else each.index for each in (y, values)
        )
    ax = axes(ax)
    handles = [
        *ax.plot(past, np.asarray(y, np.float64), color="black", linewidth=1),
        *ax.plot(future, np.asarray(values), color="C0", marker="." * (steps == 1)),
        ax.fill_between(future, lower, upper, color="C0", alpha=0.2, linewidth=0),
    ]
    if past.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator := AutoDateLocator(minticks=3, maxticks=7)))
        ax.xaxis.set_major_locator(locator)
    legend(ax, handles, ["series", "forecast", f"{100 * level:g}% interval"])
    return name_axes(ax, getattr(past, "name", None) or "time", getattr(y, "name", None) or "value")
