"""Rules and facts, which are plain data."""

import operator
import re
from collections.abc import Callable, Mapping
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastml._columns import is_gap

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda value, values: value in values,
    "not in": lambda value, values: value not in values,
}
_LOOKS_LIKE_CODE = re.compile(" ([=<>]=?|!=) ")
_SEVERAL = list, tuple, set, frozenset, np.ndarray


class Wildcard(Enum):
    ANY = "any value"


ANY = Wildcard.ANY
Statement: TypeAlias = tuple[Any, Any]  # an attribute, and a value or ANY


def shown(value: Any) -> str:
    """On one line."""
    if isinstance(value, tuple):
        return "{" + ", ".join(map(shown, value)) + "}"
    return text if (text := f"{value:.15g}" if isinstance(value, float) else str(value)).isprintable() else repr(text)


def said(statement: Statement) -> str:
    return shown(statement[0]) if statement[1] is True else f"{shown(statement[0])} = {shown(statement[1])}"


def plain(value: Any) -> Any:
    """A name or a value, as Python has it. A list becomes a tuple, as JSON turns those into lists."""
    if type(value) in (str, bool, int, float):
        return value
    if type(value) is np.float32:  # as it was written, or else its 0.1 would be above a rule's 0.1
        return float(str(value))
    if isinstance(value, (list, tuple, np.ndarray)):
        return tuple(map(plain, value))
    if value.__hash__ is None or callable(value):
        raise TypeError(f"Attributes and values must be plain data, such as text or numbers. Got {value!r}.")
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value


def checked_certainty(certainty: Any) -> float:
    if not (isinstance(certainty, (float, int, Real)) and abs(float(certainty)) <= 1):
        raise ValueError(f"A certainty must be a number from -1 to 1. Got {certainty!r}.")
    return float(certainty)


def certainties_of(given: Any) -> dict[Any, float]:
    """Of a value, a list of values, a mapping from values to certainties, or None or NaN for not known."""
    given = dict.fromkeys(map(plain, given), 1) if isinstance(given, _SEVERAL) else given
    if isinstance(given, Mapping):
        return {plain(value): checked_certainty(certainty) for value, certainty in given.items() if not is_gap(value)}
    return {} if is_gap(value := plain(given)) else {value: 1.0}


class Condition(NamedTuple):
    """The operator is one of =, !=, <, <=, >, >=, in and not in."""

    attribute: Any
    operator: str
    value: Any

    def __str__(self) -> str:
        if self.operator == "=":
            return said(self.subject)
        return f"{shown(self.attribute)} {self.operator} {shown(self.value)}"

    @property
    def subject(self) -> Statement:
        """What it depends on."""
        return self[0], self[2] if self[1] == "=" else ANY

    def allows(self, value: Any) -> bool:
        """Whether that value of the attribute meets it."""
        try:
            return bool(_COMPARISONS[self.operator](value, self.value))
        except TypeError:
            raise ValueError(f"Can't tell whether {self}, because {shown(self.attribute)} is {value!r}.") from None


class Rule(NamedTuple):
    """If all the `conditions` hold, then the `conclusion`, an attribute and its value, with that `certainty`."""

    name: Any
    conditions: tuple[Condition, ...]
    conclusion: Statement
    certainty: float = 1.0

    def __str__(self) -> str:
        text = f"if {' and '.join(map(str, self.conditions)) or 'true'} then {said(self.conclusion)}"
        return text if self.certainty == 1 else f"{text} ({self.certainty:.3g})"


Condition.__module__ = Rule.__module__ = "fastml.knowledge"  # so that this file can move


def _condition(attribute: Any, comparison: Any, value: Any) -> Condition:
    if not (isinstance(comparison, str) and comparison in _COMPARISONS):
        raise ValueError(f"A condition's operator must be one of {', '.join(_COMPARISONS)}. Got {comparison!r}.")
    value = plain(sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value)
    if comparison.endswith("in") and not isinstance(value, tuple):
        raise ValueError(f"The operator {comparison!r} needs a list of values. Got {value!r}.")
    if is_gap(value):
        raise ValueError(f"A rule can't compare {attribute!r} with {value!r}, which stands for not known.")
    return Condition(plain(attribute), comparison, value)


def read_conditions(given: Any) -> list[Condition]:
    """See KnowledgeBase.add_rule."""
    if isinstance(given, str):
        if _LOOKS_LIKE_CODE.search(given):
            raise ValueError(f"Text is a name, and is never run. Write {given!r} as (attribute, operator, value).")
        return [Condition(given, "=", True)]
    found: list[Condition] = []
    if isinstance(given, (list, tuple)):
        if len(given) == 3 and isinstance(given[1], str) and (isinstance(given, tuple) or given[1] in _COMPARISONS):
            return [_condition(*given)]
        for each in given:
            if not isinstance(each, (list, tuple)):
                found += read_conditions(each)
            elif len(each) == 3:
                found.append(_condition(*each))
            else:
                raise ValueError(f"A condition must be (attribute, operator, value). Got {each!r}.")
    elif isinstance(given, (dict, Mapping)):
        for attribute, value in given.items():
            if isinstance(value, dict):
                found += [_condition(attribute, *test) for test in value.items()]
            else:
                found.append(_condition(attribute, "in" if isinstance(value, _SEVERAL) else "=", value))
    else:
        raise TypeError(f"A condition must be a name, a mapping, or (attribute, operator, value). Got {given!r}.")
    return found


def read_rule(name: Any, conditions: Any, conclusion: Any, certainty: Any) -> Rule:
    concluded = read_conditions(conclusion)
    if len(concluded) != 1 or concluded[0].operator != "=":
        raise ValueError(f"A rule must conclude one value of one attribute. Write a rule for each. Got {conclusion!r}.")
    return Rule(name, tuple(read_conditions(conditions)), concluded[0].subject, checked_certainty(certainty))
