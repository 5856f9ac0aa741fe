"""A decision tree of any kind."""

from textwrap import fill
from typing import Any

import numpy as np

from fastml._types import Data
from fastml.plot._canvas import Axes, axes, literal, shown
from fastml.tree import Node, export_nodes

_MOST_NODES, _LINE_LENGTH = 500, 18
_INCHES_FOR_A_LEAF, _FONT_SIZE = 2.2, 9
_LETTER_WIDTH = 0.72  # in font sizes, with room for the figure's layout to narrow the axes


def _label(node: Node, is_end: bool, decimals: int) -> str:
    lines = [fill(node.condition.text(decimals), _LINE_LENGTH)] if node.condition else []
    outcome = f"→ {fill(shown(node.conclusion), _LINE_LENGTH)}" if node.is_leaf else "…" * is_end
    return "\n".join(filter(None, [*lines, outcome, f"{node.support:,.6g} rows"]))


def tree(
    model: Any,
    *,
    feature_names: Data = None,
    class_names: Data = None,
    max_depth: int | None = 3,
    decimals: int = 2,
    ax: Axes | None = None,
) -> Axes:
    """Each box has the condition that leads to it, and a leaf's has its conclusion. Dots mark a branch that is cut."""
    nodes = export_nodes(model, feature_names=feature_names, class_names=class_names, max_depth=max_depth)
    if len(nodes) > _MOST_NODES:
        raise ValueError(f"That is {len(nodes)} nodes, but a picture holds {_MOST_NODES}. Lower max_depth.")
    children: list[list[int]] = [[] for _ in nodes]
    for number, node in enumerate(nodes[1:], 1):
        children[node.parent or 0].append(number)
    places = np.cumsum([not each for each in children]) - 0.5
    width, height = places[-1] + 0.5, 1 + max(node.depth for node in nodes)
    for number in reversed(range(len(nodes))):
        places[number] = places[children[number]].mean() if children[number] else places[number]
    ax = axes(ax, (min(_INCHES_FOR_A_LEAF * width, 100), min(1.2 * height, 100)))
    labels = [_label(node, not own, decimals) for node, own in zip(nodes, children, strict=True)]
    letters = 1 + max(len(line) for label in labels for line in label.splitlines())
    size = min(_FONT_SIZE, 72 * ax.bbox.width / ax.figure.dpi / (_LETTER_WIDTH * letters * width))
    colours = {each: f"C{k}" for k, each in enumerate(dict.fromkeys(node.conclusion for node in nodes if node.is_leaf))}
    style: dict[str, Any] = literal() | {"ha": "center", "va": "center", "fontsize": size}
    for node, place, label in zip(nodes, places, labels, strict=True):
        if node.parent is not None:
            ax.plot([places[node.parent], place], [node.depth - 1, node.depth], color="grey", linewidth=1)
        edge = colours[node.conclusion] if node.is_leaf and hasattr(model, "classes_") else "grey"
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": edge, "linewidth": 1 + node.is_leaf}
        ax.text(place, node.depth, label, bbox=box, **style)
    ax.set(xlim=(0, width), ylim=(height - 0.5, -0.5))
    ax.set_axis_off()
    return ax
