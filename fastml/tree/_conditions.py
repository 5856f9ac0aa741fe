"""A tree's branches in the user's own column names and values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastml._types import Data, Floats
from fastml.tree._directions import Design
from fastml.tree._single import SingleTree
from fastml.tree._structure import Test

# Whether each side of a cut takes the gaps.
_GAPS_OF_CUTS: dict[int, tuple[tuple[str, bool], ...]] = {
    kind: (("<=", kind == Test.CUT_GAPS_FIRST), (">", kind == Test.CUT))
    for kind in (Test.CUT, Test.CUT_GAPS_FIRST, Test.SPREAD_CUT)
}


def as_text(value: object, decimals: int | None = None) -> str:
    """On one line. A number has all the digits that are more than rounding, unless `decimals` says otherwise."""
    if isinstance(value, float):
        return f"{value:.{17 if abs(value) >= 1e9 else 14}g}" if decimals is None else f"{value:.{decimals}f}"
    return text if (text := str(value)).isprintable() else repr(text)


@dataclass(frozen=True)
class Condition:
    """`feature`, `operator` and `value` say it as a user would. The operator is <=, >, = or in.

    For a linear test, `feature` is the text of its sum.
    """

    feature: Any
    operator: str
    value: Any
    holds_for_gaps: bool = False
    # The same for encoded rows: a column and its codes, or a linear test's terms.
    column: int = field(default=-1, repr=False)
    codes: tuple[float, ...] = field(default=(), repr=False)

    says_gaps: bool = field(default=False, repr=False)  # which it does if the tree was fitted on some

    __module__ = "fastml.tree"  # so that this file can move

    def text(self, decimals: int | None = None) -> str:
        text = self._for_values(decimals)
        is_said = self.says_gaps and self.holds_for_gaps and not text.endswith("is missing")
        return f"({text} or missing)" if is_said else text

    def _for_values(self, decimals: int | None) -> str:
        name = as_text(self.feature)
        if self.operator in ("<=", ">") and self.value == np.inf:
            return f"{name} is {'known' if self.operator == '<=' else 'missing'}"
        if self.operator == "in":
            listed = ", ".join(map(as_text, self.value))
            return f"{name} in {{{listed}}}" if self.value else f"{name} is missing"
        return f"{name} {self.operator} {as_text(self.value, None if self.operator == '=' else decimals)}"

    __str__ = text

    def holds(self, X: NDArray[Any], rows: Any = slice(None)) -> NDArray[np.bool_]:
        if self.column < 0:
            terms = np.reshape(self.codes, (-1, 4))
            values: Floats = Design(terms[:, :3]).expand(X[rows]) @ terms[:, 3]
        else:
            values = X[rows, self.column].astype(np.float64)
        if self.operator in ("<=", ">"):
            found = values <= self.value if self.operator == "<=" else values > self.value
        else:
            found = np.isin(values, self.codes)
        return np.where(np.isnan(values), self.holds_for_gaps, found)


class Reader:
    """Reads a fitted tree."""

    def __init__(self, model: SingleTree, feature_names: Data = None, class_names: Data = None) -> None:
        if not isinstance(model, SingleTree):
            raise TypeError(
                f"Expected one of fastml's trees, but got a {type(model).__name__}. See fastml.from_sklearn."
            )
        check_is_fitted(model)
        self.model, self.draft, self.labels = model, model.tree_._draft, model._labels()
        self._tests = self.draft.nodes[["kind", "feature", "threshold"]]
        self._with_gaps = vars(model).get("_columns_with_gaps", ())
        numbered = [f"feature_{column}" for column in range(model.n_features_in_)]
        self.names = list(getattr(model, "feature_names_in_", numbered) if feature_names is None else feature_names)
        if len(self.names) != len(numbered):
            raise ValueError(f"feature_names must contain {len(numbered)} elements, got {len(self.names)}.")
        if class_names is not None:
            if [len(class_names)] != list(map(len, self.labels)):
                raise ValueError("class_names must have one name for each of the tree's classes_.")
            self.labels = [np.asarray(class_names)]

    def conclusion(self, node: int) -> Any:
        """A class or a value, or a tuple of them for several outputs."""
        found = [each.item(node) for each in self._conclusions]
        return found[0] if len(found) == 1 else tuple(found)

    @cached_property
    def _conclusions(self) -> list[NDArray[Any]]:
        """Of every node, for each output."""
        values = self.draft.values.reshape(len(self.draft.nodes), self.model.n_outputs_, -1).swapaxes(0, 1)
        return [labels[each.argmax(axis=1)] for labels, each in zip(self.labels, values, strict=False)] or list(values)

    def _among(self, column: int, codes: Sequence[float], holds_for_gaps: bool = False) -> Condition:
        values = [(self.model.categories_[column] or [])[int(code)] for code in codes]
        operator, value = ("=", values[0]) if len(values) == 1 else ("in", tuple(values))
        return Condition(
            self.names[column], operator, value, holds_for_gaps, column, tuple(codes), column in self._with_gaps
        )

    def _sum(self, terms: Floats) -> str:
        parts = []
        for column, code, _, weight in terms.tolist():
            name = as_text(self.names[int(column)]) if code < 0 else f"[{self._among(int(column), [code])}]"
            parts.append(f"{'-' if weight < 0 else '+'} {abs(weight):.4g} * {name}")
        return " ".join(parts).removeprefix("+ ")

    def branches(self, node: int) -> list[tuple[Condition, int]]:
        """Each child, and the condition that leads to it."""
        kind, column, threshold = self._tests.item(node)
        if not kind:
            return []
        if kind in _GAPS_OF_CUTS:
            name, says_gaps = self.names[column], column in self._with_gaps
            conditions = [
                Condition(name, operator, threshold, holds, column, (), says_gaps)
                for operator, holds in _GAPS_OF_CUTS[kind]
            ]
        elif kind == Test.LINEAR:
            terms = self.draft.payload(node)[1:].reshape(-1, 4)
            limit, codes = threshold + float(terms[:, 2] @ terms[:, 3]), tuple(terms.ravel().tolist())
            conditions = [Condition(self._sum(terms), operator, limit, codes=codes) for operator in ("<=", ">")]
        elif kind == Test.CUSTOM:
            name, codes = f"node_estimators_[{int(threshold)}]", vars(self.model)["_node_classes"][int(threshold)]
            conditions = [Condition(name, "=", label) for label in self.labels[0][list(codes)].tolist()]
        else:
            payload, children = self.draft.payload(node), list(self.draft.children(node))
            others = np.setdiff1d(np.arange(len(self.model.categories_[column] or ())), payload).tolist()
            if kind == Test.EACH_VALUE:
                conditions = [self._among(column, codes) for codes in [*payload[:, None].tolist(), others]][
                    : len(children)
                ]
            else:
                conditions = [self._among(column, payload.tolist()), self._among(column, others, holds_for_gaps=True)]
                conditions = conditions if kind == Test.SUBSET else conditions[::-1]
        return list(zip(conditions, self.draft.children(node), strict=True))

    def together(self, earlier: Condition, later: Condition) -> Condition | None:
        """One condition that says both, if there is one."""
        if earlier.column != later.column or later.column < 0:
            return None
        gaps = earlier.holds_for_gaps and later.holds_for_gaps
        if later.operator not in ("<=", ">"):
            return self._among(later.column, sorted(set(earlier.codes) & set(later.codes)), gaps)
        if earlier.operator != later.operator:
            return None
        value = (min if later.operator == "<=" else max)(earlier.value, later.value)
        return replace(later, value=value, holds_for_gaps=gaps)
