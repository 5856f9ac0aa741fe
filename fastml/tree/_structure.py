"""A fitted tree's arrays. The enumeration follows src_c/tree/model.h."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_array

from fastml._base import as_configured_csr, make_read_only
from fastml._core import native
from fastml._predictors import ForestOutput, Packed, TreeShape
from fastml._types import Data, Floats, Indices, Matrix

# scikit-learn's marks for a leaf's children, and for its feature and threshold.
_NO_CHILD, _UNDEFINED = -1, -2


class Test(IntEnum):
    NONE, CUT, CUT_GAPS_FIRST, SUBSET, SUBSET_GAPS_FIRST, SPREAD_CUT, EACH_VALUE, LINEAR, CUSTOM = range(9)


class Draft(NamedTuple):
    """See fm_draft."""

    nodes: NDArray[np.void]
    values: Floats
    payloads: Floats

    def payload(self, node: int) -> Floats:
        start = self.nodes["payload"][node]
        return self.payloads[start : start + self.nodes["payload_length"][node]]

    def children(self, node: int) -> Iterator[int]:
        child, siblings = self.nodes["first_child"].item(node), self.nodes["next_sibling"]
        while child:
            yield child
            child = siblings.item(child)

    def parents(self) -> Indices:
        """The root is its own."""
        numbers, firsts, nexts = np.arange(len(self.nodes)), self.nodes["first_child"], self.nodes["next_sibling"]
        eldest = numbers.copy()
        eldest[nexts[nexts > 0]] = numbers[nexts > 0]
        while not np.array_equal(eldest, older := eldest[eldest]):
            eldest = older
        parents = np.zeros(len(numbers), np.int64)
        parents[firsts[firsts > 0]] = numbers[firsts > 0]
        return parents[eldest]


def paths_of(visits: NDArray[np.void], rows: int, nodes: int) -> Any:
    """A sparse matrix, with a 1 for each visit."""
    parts = np.ones(len(visits), np.intp), visits["node"].copy(), visits["row"].searchsorted(np.arange(rows + 1))
    return as_configured_csr(sp.csr_array(parts, (rows, nodes)))


def _as_matrix(X: Data) -> Matrix:
    matrix: Matrix = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", input_name="X")
    return matrix


def _unpacked(compute: Any) -> Any:
    def read_only(tree: "Tree") -> Any:
        make_read_only(array := compute(tree, tree._draft.nodes))
        return array

    return cached_property(read_only)


class Tree:
    """A fitted model's `tree_`, with scikit-learn's arrays. They are read-only, and are unpacked when first read.

    Nodes are numbered in preorder. A node that tests categories has a `threshold` of NaN. Where a node has more than
    two children, `children_left` and `children_right` are the first two, and `children(node)` lists them all.

    Its methods take numbers, with each category as its place in the model's `categories_`.
    """

    __module__ = "fastml.tree"  # so that this file can move

    def __init__(self, packed: Packed, n_features: int, n_classes: list[int], n_outputs: int) -> None:
        """`n_classes` is empty for regression."""
        self.packed, self.n_features, self._n_classes, self.n_outputs = packed, n_features, n_classes, n_outputs

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("packed", "n_features", "_n_classes", "n_outputs")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        make_read_only(list(self.packed.values()))

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) or hasattr(type(self), name):
            raise AttributeError(f"A tree's {name} can't be changed.")
        object.__setattr__(self, name, value)

    @property
    def shape(self) -> TreeShape:
        return TreeShape(self.n_features, self.n_outputs, max(self._n_classes, default=0))

    def unpack(self) -> Draft:
        """A copy that can be changed, and given to `repacked`."""
        return Draft(*native.unpack_tree(self.packed, self.shape), self.packed["tests"])

    def repacked(self, draft: Draft) -> "Tree":
        packed = native.pack_tree(*draft, self.shape, "inner" in self.packed)
        return Tree(packed, self.n_features, self._n_classes, self.n_outputs)

    _draft = cached_property(unpack)

    children_left = _unpacked(lambda _, nodes: np.where(nodes["kind"], nodes["first_child"], _NO_CHILD).astype(np.intp))
    children_right = _unpacked(
        lambda _, nodes: np.where(nodes["kind"], nodes["next_sibling"][nodes["first_child"]], _NO_CHILD).astype(np.intp)
    )
    feature = _unpacked(
        lambda _, nodes: np.where(
            (nodes["kind"] > 0) & (nodes["kind"] < Test.LINEAR), nodes["feature"], _UNDEFINED
        ).astype(np.intp)
    )
    threshold = _unpacked(lambda _, nodes: np.where(nodes["kind"], nodes["threshold"], _UNDEFINED))
    impurity = _unpacked(lambda tree, _: tree.packed["impurities"])
    n_node_samples = _unpacked(lambda _, nodes: nodes["count"].copy())
    weighted_n_node_samples = _unpacked(lambda _, nodes: nodes["weight"].copy())
    missing_go_to_left = _unpacked(
        lambda _, nodes: np.isin(nodes["kind"], (Test.CUT_GAPS_FIRST, Test.SUBSET_GAPS_FIRST)).astype(np.uint8)
    )
    value = _unpacked(lambda tree, nodes: tree._draft.values.reshape(len(nodes), tree.n_outputs, -1))

    @property
    def node_count(self) -> int:
        return len(self.packed["nodes"])

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return len(self.packed["leaf_counts"])

    @property
    def n_classes(self) -> Indices:
        return np.array(self._n_classes or [1] * self.n_outputs)

    @property
    def max_n_classes(self) -> int:
        return max(self._n_classes, default=1)

    @cached_property
    def max_depth(self) -> int:
        return int(self.compute_node_depths().max()) - 1

    def children(self, node: int) -> list[int]:
        return list(self._draft.children(node))

    @cached_property
    def _walker(self) -> native.Forest:
        if (self.packed["kinds"] == Test.CUSTOM).any():
            raise TypeError("This tree's tests are its model's node_estimators_. Call the model's own method.")
        return native.Forest([self.packed], self.shape, np.ones(1), False)

    def apply(self, X: Data) -> Indices:
        """The number of each row's leaf."""
        return self._walker.predict(_as_matrix(X), ForestOutput.LEAF_NUMBERS, None).ravel()

    def predict(self, X: Data) -> Floats:
        """The `value` of each row's leaf, without the axis of outputs if there is one output."""
        values = self._walker.predict(_as_matrix(X), ForestOutput.MEAN_VALUES, None)
        return values if self.n_outputs == 1 else values.reshape(len(values), self.n_outputs, -1)

    def decision_path(self, X: Data) -> Any:
        """A sparse matrix, with a 1 for each row at each node that it passes through."""
        matrix = _as_matrix(X)
        return paths_of(self._walker.trace(matrix), matrix.shape[0], self.node_count)

    def compute_node_depths(self) -> Indices:
        """The root's is 1."""
        ancestors = self.unpack().parents()
        depths = (np.arange(len(ancestors)) > 0).astype(np.int64)
        while ancestors.any():  # each pass doubles the reach
            depths, ancestors = depths + depths[ancestors], ancestors[ancestors]
        return depths + 1

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Each feature's decrease of impurity. A linear test has no one feature, and counts for none."""
        draft = self.unpack()
        nodes = draft.nodes
        weighted = nodes["weight"] * nodes["impurity"]
        decreases = (weighted - np.bincount(draft.parents()[1:], weighted[1:], len(nodes))).clip(0)
        tests = (nodes["kind"] != Test.NONE) & (nodes["kind"] < Test.LINEAR)
        totals = np.bincount(nodes["feature"][tests], decreases[tests], self.n_features) / nodes["weight"][0]
        importances: Floats = totals / (totals.sum() or 1) if normalize else totals
        return importances
