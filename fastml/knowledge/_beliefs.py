"""What one case's facts and fired rules come to, and why."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fastml.knowledge._rules import ANY, Condition, Rule, Statement, said, shown


class Firing(NamedTuple):
    rule: Rule
    certainty: float  # that it gave its conclusion
    grounds: list[Statement]  # what met each condition


def combined(certainties: list[float]) -> float:
    """MYCIN's sum, in which the order does not matter. Evidence for and against is gathered apart."""
    doubt_for = doubt_against = 1.0
    for each in certainties:
        doubt_for, doubt_against = doubt_for * (1 - max(each, 0)), doubt_against * (1 + min(each, 0))
    return (doubt_against - doubt_for) / (max(doubt_for, doubt_against) or 1)


class Beliefs(Mapping[Any, dict[Any, float]]):
    """The result of chaining: a mapping from each attribute to the certainty of each of its values, from -1 to 1.

    Attributes
    ----------
    fired : list of Rule
        In order.
    answers : dict
        What a consultation was told, in the order that it asked.
    """

    __module__ = "fastml.knowledge"  # so that this file can move

    def __init__(self, facts: dict[Any, dict[Any, float]]) -> None:
        self.fired: list[Rule] = []
        self.answers: dict[Any, Any] = {}
        self._given, self._values = facts, {attribute: dict(values) for attribute, values in facts.items() if values}
        self._firings: dict[Statement, list[Firing]] = {}

    def __getitem__(self, attribute: Any) -> dict[Any, float]:
        return self._values[attribute]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Beliefs({self._values})"

    def certainty(self, attribute: Any, value: Any = True) -> float:
        """0 if nothing is known."""
        return values.get(value, 0.0) if (values := self._values.get(attribute)) else 0.0

    def value(self, attribute: Any) -> Any:
        """The most certain, or None if none is believed."""
        values = self._values.get(attribute, {})
        return max((each for each in values if values[each] > 0), key=values.__getitem__, default=None)

    def how(self, attribute: Any, value: Any = ANY) -> str:
        """The rules that led to the attribute's values, and to their conditions in turn, back to the facts."""
        waiting = [(attribute, each) for each in self._values.get(attribute, ()) if value in (ANY, each)]
        seen, lines = set(waiting), []
        for statement in waiting:
            lines.append(f"{said(statement)}: {self.certainty(*statement):.3g}")
            if (given := self._given.get(statement[0], {}).get(statement[1])) is not None:
                lines.append(f"  {given:.3g} as {'an answer' if statement[0] in self.answers else 'a fact'}")
            for rule, certainty, grounds in self._firings.get(statement, ()):
                lines.append(f"  {certainty:.3g} by {shown(rule.name)}: {rule}")
                waiting += [each for each in dict.fromkeys(grounds) if each not in seen]
                seen.update(grounds)
        return (
            "\n".join(lines) or f"Nothing is known of {shown(attribute) if value is ANY else said((attribute, value))}."
        )

    def _support(self, condition: Condition) -> tuple[float, Statement]:
        """Its certainty, and the statement that gives that."""
        attribute, comparison, value = condition
        if comparison == "=":
            return self.certainty(attribute, value), (attribute, value)
        best = -self.certainty(attribute, value) if comparison == "!=" else 0
        for each, certainty in self._values.get(attribute, {}).items():
            if certainty > max(best, 0) and condition.allows(each):
                best, value = certainty, each
        return best, (attribute, value)

    def _hear(self, attribute: Any, values: dict[Any, float]) -> None:
        self._given[attribute] = values
        if values:
            self._values[attribute] = dict(values)

    def _conclude(self, statement: Statement, firings: list[Firing]) -> None:
        (every := self._firings.setdefault(statement, [])).extend(firings)
        self.fired += [each.rule for each in firings]
        attribute, value = statement
        certainties = [each.certainty for each in every]
        if value in self._given.get(attribute, ()):
            certainties.append(self._given[attribute][value])
        self._values.setdefault(attribute, {})[value] = combined(certainties) if certainties[1:] else certainties[0]
