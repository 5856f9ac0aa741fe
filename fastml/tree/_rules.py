"""A tree as a list of rules."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from fastml._parameters import PROPER_FRACTION, check_parameters
from fastml._samples import densified
from fastml._types import Data
from fastml.tree._conditions import Condition, Reader, as_text
from fastml.tree._simplify import Candidate, simplify
from fastml.tree._single import SingleTree
from fastml.tree._structure import Test


class Rule(NamedTuple):
    """If all the `conditions` hold, then the `conclusion`.

    `support` is the weight of the rows that it covers, and `confidence` the share of that which it is right for. In
    regression that is NaN.
    """

    conditions: tuple[Condition, ...]
    conclusion: Any
    support: float
    confidence: float

    def __str__(self) -> str:
        return f"if {' and '.join(map(str, self.conditions)) or 'true'} then {as_text(self.conclusion)}"


Rule.__module__ = "fastml.tree"  # so that this file can move


class RuleSet(Sequence[Rule]):
    """Rules in order, as `export_rules` gives them. The first that holds decides, or else the `default`."""

    __module__ = "fastml.tree"

    def __init__(self, rules: list[Rule], default: Any, model: SingleTree) -> None:
        self.rules, self.default, self._model = rules, default, copy(model)

    def __len__(self) -> int:
        return len(self.rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        return self.rules[index]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.rules), f"otherwise {as_text(self.default)}"])

    __repr__ = __str__

    def predict(self, X: Data) -> NDArray[Any]:
        """The conclusion for each row."""
        encoded = densified(self._model._read_X(X))
        undecided, chosen = np.arange(len(encoded)), np.full(len(encoded), len(self.rules))
        for number, rule in enumerate(self.rules):
            rows = undecided
            for condition in rule.conditions:
                rows = rows[condition.holds(encoded, rows)]
            chosen[rows] = number
            undecided = undecided[chosen[undecided] != number] if len(rows) else undecided
        return np.array([*(rule.conclusion for rule in self.rules), self.default]).take(chosen, axis=0)


def _paths(reader: Reader) -> Iterator[tuple[tuple[Condition, ...], int]]:
    """The conditions that lead to each leaf, with those on one column merged."""
    waiting: list[tuple[tuple[Condition, ...], int]] = [((), 0)]
    while waiting:
        conditions, node = waiting.pop()
        if not (branches := reader.branches(node)):
            yield conditions, node
        for condition, child in reversed(branches):
            merged = [reader.together(earlier, condition) for earlier in conditions]
            kept = tuple(both or earlier for both, earlier in zip(merged, conditions, strict=True))
            waiting.append((kept if any(merged) else (*kept, condition), child))


def export_rules(
    model: SingleTree, X: Data = None, y: Data = None, *, feature_names: Data = None, confidence: float = 0.25
) -> RuleSet:
    """A fitted tree as rules, in its own column names and values.

    Parameters
    ----------
    model : any of this package's trees
    X, y : optional
        Without them, there is a rule for each leaf. With them, a classifier's rules are simplified as C4.5rules does:
        each loses the conditions that it is as good without, each class keeps the rules that describe it most
        briefly, and the classes go in order of their false positives.
    feature_names : sequence, optional
    confidence : float, default=0.25
        The level at which a rule's errors are estimated. Less makes the rules shorter.

    Returns
    -------
    RuleSet
        It prints as text, and has `predict`.

    Examples
    --------
    >>> from fastml.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[1], [2], [4]], ["low", "low", "high"])
    >>> print(export_rules(model, feature_names=["size"]))
    if size <= 3 then low
    if size > 3 then high
    otherwise low
    """
    check_parameters("export_rules", {"confidence": PROPER_FRACTION}, locals())
    reader = Reader(model, feature_names)
    nodes, values = reader.draft.nodes, reader.draft.values
    if (nodes["kind"] == Test.CUSTOM).any():
        raise TypeError("A tree with a node_estimator has no rules, because its tests are models.")
    if X is None and y is None:
        shares = values.max(axis=1) if len(reader.labels) == 1 else np.full(len(nodes), np.nan)
        rules = [
            Rule(path, reader.conclusion(leaf), float(nodes["weight"][leaf]), float(shares[leaf]))
            for path, leaf in _paths(reader)
        ]
        return RuleSet(rules, reader.conclusion(0), model)
    if X is None or y is None or len(reader.labels) != 1:
        raise ValueError("Rules are simplified on X and y together, and only for a classifier with one output.")
    encoded, labels = densified(model._read_X(X)), reader.labels[0].tolist()
    codes = model._read_y_val(y, len(encoded))[:, 0].astype(np.int64)
    candidates = [Candidate(path, int(values[leaf].argmax())) for path, leaf in _paths(reader)]
    chosen, default = simplify(candidates, encoded, codes, confidence)
    rules = [
        Rule(each.conditions, labels[each.code], len(each.rows), float((codes[each.rows] == each.code).mean()))
        for each in chosen
    ]
    return RuleSet(rules, labels[default], model)
