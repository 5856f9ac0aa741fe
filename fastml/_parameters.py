"""Rules for parameters, and the check of values against a table of them."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """An argument breaks its rule. Like scikit-learn's, it is caught as either kind of error."""


class Rule(NamedTuple):
    """What a parameter may be. `a | b` allows either."""

    description: str
    allows: Callable[[Any], object]

    def __or__(self, other: "Rule") -> "Rule":
        first, second = self.allows, other.allows
        return Rule(f"{self.description} or {other.description}", lambda value: first(value) or second(value))


def instance(description: str, *types: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, types))


def one_of(*options: str) -> Rule:
    return Rule(" or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options)


def number(description: str, test: Callable[[Any], bool]) -> Rule:
    return Rule(description, lambda value: isinstance(value, (float, int, Real)) and test(value))


def integer(description: str, test: Callable[[Any], bool]) -> Rule:
    return Rule(description, lambda value: isinstance(value, (int, Integral)) and test(value))


def is_list_of(test: Callable[[Any], object], values: Any) -> bool:
    return isinstance(values, (list, tuple)) and all(map(test, values))


def sequence_of(rule: Rule) -> Rule:
    return Rule(
        f"a sequence in which each is {rule.description}",
        lambda values: (
            isinstance(values, (list, tuple, range, np.ndarray)) and len(values) and all(map(rule.allows, values))
        ),
    )


NONE = instance("None", type(None))
BOOLEAN = instance("True or False", bool, np.bool_)
CALLABLE = Rule("a callable", callable)
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a positive number", lambda value: 0 < value < math.inf)
POSITIVE_OR_INFINITE = number("a positive number or inf", lambda value: value > 0)
NON_NEGATIVE = number("a number of at least 0", lambda value: 0 <= value < math.inf)
FRACTION = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
PROPER_FRACTION = number("a number between 0 and 1", lambda value: 0 < value < 1)
SHARE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
COUNT = integer("an integer of at least 0", lambda value: 0 <= value < 2**63)
AT_LEAST_ONE = integer("an integer of at least 1", lambda value: 1 <= value < 2**63)
AT_LEAST_TWO = integer("an integer of at least 2", lambda value: 2 <= value < 2**62)
CLASS_WEIGHT = NONE | one_of("balanced") | instance("a dict from classes to weights", dict)
RANDOM_STATE = (
    NONE
    | integer("an integer from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
)

# What every long fit takes.
RUN_RULES = {
    "n_jobs": NONE | integer("a number of threads (-1 for all cores)", lambda value: 0 < abs(value) < 2**31),
    "max_time": NONE | POSITIVE_OR_INFINITE,
    "verbose": BOOLEAN | COUNT,
}


def check_parameters(owner: str, rules: Mapping[str, Rule], values: Mapping[str, object]) -> None:
    """Check those of `values` that have a rule."""
    for name, value in values.items():
        if name in rules and not rules[name].allows(value):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rules[name].description}. Got {value!r} instead."
            )
