"""Forward and backward chaining, which fire rules in the same rounds and so agree.

A stage's rules fire after all those that they depend on. In a circle they fire in rounds, and a statement that one
round has built on takes no more from the circle, or else it would confirm itself.
"""

from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import Any, TypeAlias

from fastml.knowledge._beliefs import Beliefs, Firing
from fastml.knowledge._index import ALWAYS, Index, Stage
from fastml.knowledge._rules import ANY, Rule, Statement

Path: TypeAlias = "tuple[Rule, Path] | None"  # the rule being tried, and the way from there to the goal


class _Chaining:
    def __init__(self, index: Index, beliefs: Beliefs, threshold: float) -> None:
        self.index, self.stages, self.beliefs, self.threshold = index, index.stages(), beliefs, threshold
        self._closed: set[Statement] = set()
        self._waiting: dict[Statement, list[Rule]] = {}  # for something in their own circle

    def _fire_round(self, stage: Stage, rules: Iterable[Rule]) -> tuple[Iterable[Statement], list[Rule]]:
        """Returns the statements that changed, and the rules that were waiting for them."""
        fired: dict[Statement, list[Firing]] = {}
        used: list[Statement] = []
        for rule in rules:
            if rule.conclusion in self._closed:
                continue
            premise, grounds = 1.0, []
            for condition in rule.conditions:
                certainty, ground = self.beliefs._support(condition)
                if certainty <= self.threshold:
                    if self.stages.get(condition.subject) is stage:
                        self._waiting.setdefault(condition.subject, []).append(rule)
                    break
                premise = min(premise, certainty)
                grounds.append(ground)
            else:
                if rule.conclusion not in grounds:
                    fired.setdefault(rule.conclusion, []).append(Firing(rule, premise * rule.certainty, grounds))
                    used += grounds
        if len(stage.statements) > 1:
            self._closed.update(each for each in used if self.stages.get(each) is stage)
        woken = []
        for statement, firings in fired.items():
            self.beliefs._conclude(statement, firings)
            if self._waiting:
                woken += self._waiting.pop(statement, []) + self._waiting.pop((statement[0], ANY), [])
        return fired, woken


class Forward(_Chaining):
    def run(self) -> None:
        self._agenda: dict[int, list[Rule]] = {}
        self._ranks: list[int] = []
        self._announced: set[Statement] = set()
        self._announce(
            [ALWAYS, *((attribute, value) for attribute, values in self.beliefs.items() for value in values)]
        )
        while self._ranks:
            rules = self._agenda.pop(heappop(self._ranks))
            changed, woken = self._fire_round(self.stages[rules[0].conclusion], rules)
            self._schedule(woken)
            self._announce(changed)

    def _announce(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            for subject in (statement, (statement[0], ANY)):
                if (rules := self.index.watching.get(subject)) and subject not in self._announced:
                    self._announced.add(subject)
                    self._schedule(rules.values())

    def _schedule(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            if (rank := self.stages[rule.conclusion].rank) not in self._agenda:
                self._agenda[rank] = []
                heappush(self._ranks, rank)
            self._agenda[rank].append(rule)


class Backward(_Chaining):
    """Its generators yield what must be settled before they go on, so that a long chain needs no recursion."""

    def run(self, goals: list[Statement], ask: Callable[[Any, Path], None] | None, exhaustive: bool) -> None:
        self._settled: set[int] = set()
        self._begun: set[int] = set()
        self._path: Path = None
        self._ask = ask
        for goal in goals:
            if not exhaustive and self._ask and 1 in self.beliefs.get(goal[0], {}).values():
                self._ask = None
            pursuits = [self._pursue(goal)]
            while pursuits:
                if (needed := next(pursuits[-1], None)) is None:
                    pursuits.pop()
                else:
                    pursuits.append(self._pursue(needed))

    def _is_open(self, attribute: Any) -> bool:
        """Whether only the user can tell."""
        return attribute not in self.index.concluded and attribute not in self.beliefs._given

    def _is_settled(self, subject: Statement) -> bool:
        if subject[0] not in self.index.concluded:
            return not self._is_open(subject[0])
        return (stage := self.stages.get(subject)) is None or stage.rank in self._settled

    def _pursue(self, subject: Statement) -> Iterator[Statement]:
        if self._is_open(subject[0]) and self._ask:
            self._ask(subject[0], self._path)
        if (stage := self.stages.get(subject)) is None or stage.rank in self._begun:
            return
        self._begun.add(stage.rank)
        rules: list[Rule] = []
        for attribute, value in stage.statements:
            if value is ANY:
                yield from ((attribute, each) for each in self.index.concluded.get(attribute, ()))
            else:
                yield from self._gather(stage, (attribute, value), rules)
        while rules:
            rules = self._fire_round(stage, rules)[1]
        self._settled.add(stage.rank)

    def _gather(self, stage: Stage, statement: Statement, hopeful: list[Rule]) -> Iterator[Statement]:
        """Settles what each of its rules needs from outside the stage, as far as that could matter."""
        is_certain = self.beliefs.certainty(*statement) == 1
        for rule in self.index.concluding.get(statement, {}).values():
            outer = [each for each in rule.conditions if self.stages.get(each.subject) is not stage]
            if is_certain and rule.certainty > -1 and len(outer) == len(rule.conditions):
                continue
            above, self._path = self._path, (rule, self._path)
            premise = 1.0
            while outer and premise > self.threshold:
                # A condition that is already known to fail spares the questions about the others.
                known = [each for each in outer if self._is_settled(each.subject)]
                if not known:
                    yield outer[0].subject
                    known = outer[:1]
                premise = min(premise, *(self.beliefs._support(each)[0] for each in known))
                outer = [each for each in outer if each not in known]
            self._path = above
            if premise > self.threshold:
                hopeful.append(rule)
                is_certain |= (
                    premise * rule.certainty == 1
                    and len(stage.statements) == 1
                    and statement not in (each.subject for each in rule.conditions)
                )
