"""A tree as indented text."""

from fastml._parameters import AT_LEAST_ONE, COUNT, NONE, check_parameters
from fastml._types import Data
from fastml.tree._conditions import Reader, as_text
from fastml.tree._single import SingleTree

_RULES = {"max_depth": NONE | COUNT, "spacing": AT_LEAST_ONE, "decimals": NONE | COUNT}


def _leaf_text(reader: Reader, node: int, decimals: int | None, show_weights: bool) -> str:
    conclusion = reader.conclusion(node)
    parts = conclusion if reader.model.n_outputs_ > 1 else [conclusion]
    if not reader.labels:
        return f"value: [{', '.join(as_text(value, decimals) for value in parts)}]"
    text = f"class: {', '.join(map(as_text, map(str, parts)))}"
    if not show_weights:
        return text
    weights = reader.draft.values[node] * reader.draft.nodes["weight"][node]
    return f"weights: [{', '.join(as_text(weight, decimals) for weight in weights.tolist())}] {text}"


def export_text(
    decision_tree: SingleTree,
    *,
    feature_names: Data = None,
    class_names: Data = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
) -> str:
    """A fitted tree, with a line for each branch and each leaf.

    Parameters
    ----------
    decision_tree : any of this package's trees
    feature_names, class_names : sequences, optional
        By default, those that it was fitted on.
    max_depth : int or None, default=10
        Deeper branches are left out, and marked.
    spacing : int, default=3
    decimals : int, optional
        By default, a number has the digits that it needs.
    show_weights : bool, default=False
        Show the weight of each class in each leaf.

    Examples
    --------
    >>> from fastml.tree import ID3Classifier
    >>> model = ID3Classifier().fit([["sun"], ["rain"]], ["go", "stay"])
    >>> print(export_text(model, feature_names=["sky"]), end="")
    |--- sky = rain
    |   |--- class: stay
    |--- sky = sun
    |   |--- class: go
    """
    check_parameters("export_text", _RULES, locals())
    reader, lines = Reader(decision_tree, feature_names, class_names), []
    waiting = [("", 0, 0)]
    while waiting:
        heading, node, depth = waiting.pop()
        start, branches = ("|" + " " * spacing) * depth + "|" + "-" * spacing, reader.branches(node)
        lines.append(heading)
        if not branches:
            lines.append(f"{start} {_leaf_text(reader, node, decimals, show_weights)}\n")
        elif max_depth is not None and depth > max_depth:
            lines.append(f"{start} truncated branch\n")
        else:
            waiting += [
                (f"{start} {condition.text(decimals)}\n", child, depth + 1) for condition, child in branches[::-1]
            ]
    return "".join(lines)
