"""Checks of a regression, of a series and of a factor model."""

from typing import Any

import numpy as np

from fastml._base import check_targets
from fastml._samples import count_rows
from fastml._types import Data
from fastml.plot._canvas import Axes, axes, feature_names, inner, literal, name_axes
from fastml.timeseries import acf, pacf

_NUMBERED_ROWS, _MOST_WRITTEN_CELLS = 3, 200
_DARK_SHARE = 0.75  # of the colours' range, beyond which black text is hard to read


def residuals(model: Any, X: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """Any regressor's residuals against its predictions. A curve or a funnel shows what it misses."""
    predicted = np.asarray(model.predict(X)).reshape(count_rows(X), -1)
    ax, errors = axes(ax), check_targets(model, y, len(predicted), columns=True).reshape(predicted.shape) - predicted
    ax.plot(predicted, errors, ".", alpha=0.6)
    ax.axhline(0, color="black", linewidth=1)
    return name_axes(ax, "predicted", "residual")


def leverage(model: Any, X: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """A `LinearRegression`'s studentized residuals against leverage. The rows with most influence are numbered."""
    if inner(model, "diagnose") is not model:
        raise ValueError("This picture needs the LinearRegression itself, and the columns that it was given.")
    found = model.diagnose(X, y)
    if np.size(found.studentized_residuals) != len(found.leverage):
        raise ValueError("This picture needs a model of one target.")
    ax, errors, influence = axes(ax), np.ravel(found.studentized_residuals), np.ravel(found.cooks_distance)
    ax.figure.colorbar(ax.scatter(found.leverage, errors, c=influence, s=16), ax=ax, label="Cook's distance")
    ax.axhline(0, color="black", linewidth=1)
    for row in np.argsort(-influence)[:_NUMBERED_ROWS]:
        name = y.index[row] if hasattr(y, "iloc") else row
        ax.annotate(
            str(name), (found.leverage[row], errors[row]), (-4, 3), textcoords="offset points", ha="right", **literal()
        )
    return name_axes(ax, "leverage", "studentized residual")


def correlogram(
    x: Data, nlags: int | None = None, *, partial: bool = False, alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """A series' autocorrelations, or its partial ones. A lag outside the band is significant at the level `alpha`."""
    values, intervals = pacf(x, nlags, "ywmle", alpha=alpha) if partial else acf(x, nlags, alpha=alpha)
    ax, lags, half = axes(ax), np.arange(len(values)), (intervals[:, 1] - values)[1:]
    ax.stem(lags, values, basefmt="k-")
    edges, half = np.append(lags[1:] - 0.5, lags[-1] + 0.5), np.append(half, half[-1:])
    ax.fill_between(edges, -half, half, step="post", color="C0", alpha=0.2, linewidth=0)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return name_axes(ax, "lag", "partial " * partial + "autocorrelation")


def loadings(model: Any, *, ax: Axes | None = None) -> Axes:
    """How much each feature loads on each factor or principal component."""
    model = inner(model, "components_")
    values, ax = model.components_.T, axes(ax)
    reach, factors = abs(values).max(), getattr(model, "factors_", range(1, values.shape[1] + 1))
    ax.figure.colorbar(
        ax.imshow(values, cmap="coolwarm", vmin=-reach, vmax=reach, aspect="auto"), ax=ax, label="loading"
    )
    for (row, column), value in np.ndenumerate(values if values.size <= _MOST_WRITTEN_CELLS else []):
        colour = "white" if abs(value) > _DARK_SHARE * reach else "black"
        ax.text(column, row, f"{value:z.2f}", ha="center", va="center", fontsize="small", color=colour)
    ax.set_xticks(range(values.shape[1]), list(map(str, factors)), **literal())
    ax.set_yticks(range(len(values)), list(map(str, feature_names(model, len(values)))), **literal())
    return name_axes(ax, "factor" if hasattr(model, "loadings_") else "component", "")
