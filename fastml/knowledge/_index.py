"""Finds rules by what they need and what they conclude, and orders the conclusions so that premises come first."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from math import inf
from threading import Lock
from typing import Any, NamedTuple

from fastml.knowledge._rules import ANY, Rule, Statement

ALWAYS: Statement = ANY, ANY  # what a rule with no conditions waits for


class Stage(NamedTuple):
    """A statement that rules conclude, or several that depend on one another in a circle."""

    rank: int
    statements: list[Statement]


def _finishing_order(
    starts: Iterable[Statement], onward: Callable[[Statement], Iterable[Statement]], seen: set[Statement]
) -> list[Statement]:
    """Depth first, with no recursion, as a chain may be long."""
    finished, path = [], [(ALWAYS, iter(starts))]
    while path:
        for each in path[-1][1]:
            if each not in seen:
                seen.add(each)
                path.append((each, iter(onward(each))))
                break
        else:
            finished.append(path.pop()[0])
    return finished[:-1]


def _remove(groups: dict[Any, dict[Any, Any]], group: Any, member: Any) -> None:
    groups.get(group, {}).pop(member, None)
    if not groups.get(group, True):
        del groups[group]


class Index:
    """Each group is a dict of rules by name."""

    def __init__(self) -> None:
        # A rule watches only one of its conditions, so a fact that many rules share wakes few of them.
        self.watching: dict[Statement, dict[Any, Rule]] = {}
        self.concluding: dict[Statement, dict[Any, Rule]] = {}
        self.concluded: dict[Any, dict[Any, None]] = {}  # the values of each attribute
        self._needing: dict[Statement, dict[Any, Rule]] = {}
        self._stages: dict[Statement, Stage] = {}
        self._changed: dict[Statement, None] = {}
        self._ranks, self._lock = count(), Lock()

    def add(self, rule: Rule) -> None:
        subjects = [condition.subject for condition in rule.conditions]
        watched, fewest = ALWAYS, inf
        for subject in subjects:
            (sharing := self._needing.setdefault(subject, {}))[rule.name] = rule
            if len(sharing) < fewest:
                watched, fewest = subject, len(sharing)
        self.watching.setdefault(watched, {})[rule.name] = rule
        self.concluding.setdefault(rule.conclusion, {})[rule.name] = rule
        self.concluded.setdefault(rule.conclusion[0], {})[rule.conclusion[1]] = None
        self._changed[rule.conclusion] = None
        for subject in subjects:
            if subject[1] is ANY and subject not in self._stages:
                self._changed[subject] = None

    def remove(self, rule: Rule) -> None:
        for subject in (ALWAYS, *(condition.subject for condition in rule.conditions)):
            _remove(self._needing, subject, rule.name)
            _remove(self.watching, subject, rule.name)
            if subject[1] is ANY and subject not in self._needing:
                self._stages.pop(subject, None)
                self._changed.pop(subject, None)
        _remove(self.concluding, rule.conclusion, rule.name)
        if rule.conclusion not in self.concluding:
            _remove(self.concluded, *rule.conclusion)
        self._changed[rule.conclusion] = None

    def _dependents(self, statement: Statement) -> list[Statement]:
        found = [rule.conclusion for rule in self._needing.get(statement, {}).values()]
        return [*found, (statement[0], ANY)] if (statement[0], ANY) in self._needing else found

    def _premises(self, statement: Statement) -> Iterator[Statement]:
        if statement[1] is ANY:
            return ((statement[0], value) for value in self.concluded.get(statement[0], ()))
        return (each.subject for rule in self.concluding.get(statement, {}).values() for each in rule.conditions)

    def stages(self) -> dict[Statement, Stage]:
        """Only what lies downstream of a change is ranked again, by Kosaraju's method, and after all the rest."""
        with self._lock:
            reached: set[Statement] = set()
            order, seen = _finishing_order(self._changed, self._dependents, reached), set[Statement]()
            for statement in reversed(order):
                if statement not in seen:
                    circle = _finishing_order(
                        [statement], lambda each: filter(reached.__contains__, self._premises(each)), seen
                    )
                    self._stages.update(dict.fromkeys(circle, Stage(next(self._ranks), circle)))
            self._changed.clear()
            return self._stages
