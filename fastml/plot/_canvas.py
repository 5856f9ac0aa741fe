"""Axes, and text that stays as the user wrote it."""

from collections.abc import Iterable, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from fastml._types import Data

try:
    from matplotlib import font_manager, rcParams
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
except ImportError as error:
    raise ImportError("fastml.plot needs matplotlib: pip install 'fastml-native[plot]'") from error

__all__ = ["AutoDateLocator", "Axes", "ConciseDateFormatter", "PolyCollection"]

# matplotlib's own font has no Chinese, Japanese or Korean, and it falls back only on those that it is told of.
_WIDE_FONTS = (
    "Noto Sans CJK",
    "Noto Sans SC",
    "Source Han Sans",
    "WenQuanYi",
    "PingFang",
    "Microsoft YaHei",
    "Hiragino Sans",
)


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # which picks a back end

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def literal() -> dict[str, Any]:
    """The properties of a user's text, in which $ is not mathematics."""
    installed = sorted({font.name for font in font_manager.fontManager.ttflist if font.name.startswith(_WIDE_FONTS)})
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *installed[:1]]}


def name_axes(ax: Axes, x: Any, y: Any) -> Axes:
    ax.set_xlabel(str(x), **literal())
    ax.set_ylabel(str(y), **literal())
    return ax


def legend(ax: Axes, handles: Sequence[Any], labels: Iterable[Any]) -> None:
    """The labels go in afterwards, because matplotlib would drop one that begins with an underscore."""
    for text, label in zip(ax.legend(handles, ["-"] * len(handles)).get_texts(), labels, strict=True):
        text.set(text=str(label), **literal())


def inner(model: Any, needs: str) -> Any:
    """The model itself, or the one in a search or at the end of a pipeline. It must have that attribute."""
    while hasattr(model, "best_estimator_") or hasattr(model, "steps"):
        model = model.best_estimator_ if hasattr(model, "best_estimator_") else model[-1]
    check_is_fitted(model)
    if not hasattr(model, needs):
        raise ValueError(f"This picture needs a model with {needs}, but this {type(model).__name__} has no {needs}.")
    return model


def feature_names(given: Data, count: int) -> list[Any]:
    """Of a model or a frame."""
    return list(getattr(given, "feature_names_in_", getattr(given, "columns", [f"feature {k}" for k in range(count)])))


def shown(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
