"""A tree as a list of nodes, for drawing."""

from typing import Any, NamedTuple

from fastml._parameters import COUNT, NONE, check_parameters
from fastml._types import Data
from fastml.tree._conditions import Condition, Reader
from fastml.tree._single import SingleTree


class Node(NamedTuple):
    """`parent` is a place in the list, and `condition` leads from there. The root has None for both."""

    parent: int | None
    depth: int
    condition: Condition | None
    conclusion: Any
    support: float
    is_leaf: bool


def export_nodes(
    model: SingleTree, *, feature_names: Data = None, class_names: Data = None, max_depth: int | None = None
) -> list[Node]:
    """A fitted tree of any kind in its own column names and values, with each node before its children.

    Examples
    --------
    >>> from fastml.tree import ID3Classifier
    >>> nodes = export_nodes(ID3Classifier().fit([["sun"], ["rain"]], ["go", "stay"]), feature_names=["sky"])
    >>> [(str(node.condition), node.conclusion) for node in nodes[1:]]
    [('sky = rain', 'stay'), ('sky = sun', 'go')]
    """
    check_parameters("export_nodes", {"max_depth": NONE | COUNT}, locals())
    reader, nodes = Reader(model, feature_names, class_names), list[Node]()
    waiting: list[tuple[int | None, int, Condition | None, int]] = [(None, 0, None, 0)]
    while waiting:
        parent, depth, condition, node = waiting.pop()
        branches, weight = reader.branches(node), float(reader.draft.nodes["weight"][node])
        if depth != max_depth:
            waiting += [(len(nodes), depth + 1, *branch) for branch in reversed(branches)]
        nodes.append(Node(parent, depth, condition, reader.conclusion(node), weight, not branches))
    return nodes
