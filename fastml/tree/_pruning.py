"""Ways to cut a tree back. Each gives every node a cost as a leaf."""

import numpy as np
from scipy.special import betaincinv

from fastml._core import native
from fastml._types import Floats
from fastml.tree._structure import Draft, Test, Tree


def validation_errors(tree: Tree, draft: Draft, visits: np.ndarray, y: Floats, weights: Floats) -> Floats:
    """The wrong classes, or the squared errors, of the rows that reach each node."""
    rows, nodes = visits["row"], visits["node"]
    if classes := tree.shape.classes:
        losses = draft.values.reshape(len(draft.nodes), -1, classes).argmax(axis=2)[nodes] != y[rows]
    else:
        losses = (draft.values[nodes] - y[rows]) ** 2
    errors = losses.sum(axis=1) * visits["share"] * weights[rows]
    return np.bincount(nodes, errors, len(draft.nodes)).astype(np.float64)


def upper_error_rate(errors: Floats, cases: Floats, confidence: float) -> Floats:
    """The rate at which so few errors would have the probability `confidence`. It is 1 where no case is right."""
    right = cases - errors
    rates: Floats = np.where(right > 0, betaincinv(errors + 1, np.where(right > 0, right, 1), 1 - confidence), 1)
    return rates


def pessimistic_errors(draft: Draft, weight_of_a_case: float, confidence: float) -> Floats:
    cases = draft.nodes["weight"] / weight_of_a_case
    errors: Floats = cases * upper_error_rate(cases * (1 - draft.values.max(axis=1)), cases, confidence)
    return errors


def prune_from_the_leaves(draft: Draft, costs: Floats) -> None:
    native.prune(draft.nodes, costs)


def prune_from_the_root(draft: Draft, costs: Floats) -> None:
    """Undoes each split that does not by itself cost less. A node's split never depends on what is below or beside it,
    so this leaves the tree that would have grown if it had never been made."""
    after = np.bincount(draft.parents()[1:], costs[1:], len(costs))
    draft.nodes["kind"][after >= costs * (1 - 1e-12)] = Test.NONE
