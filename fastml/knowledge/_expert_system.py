"""ExpertSystem."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fastml._parameters import CALLABLE, check_parameters, instance, number
from fastml.knowledge._beliefs import Beliefs
from fastml.knowledge._chaining import Backward, Forward, Path
from fastml.knowledge._knowledge_base import KnowledgeBase, read_facts
from fastml.knowledge._rules import ANY, Rule, certainties_of, plain, said, shown

_RULES = {
    "knowledge": instance("a KnowledgeBase", KnowledgeBase),
    "threshold": number("a number from 0 to below 1", lambda value: 0 <= value < 1),
    "ask": CALLABLE,
}


class Question:
    """What a consultation wants to know. It prints as its `attribute`, and equals it, so it finds it in a dict."""

    __module__ = "fastml.knowledge"  # so that this file can move

    def __init__(self, attribute: Any, path: Path) -> None:
        self.attribute, self._path = attribute, path

    def __str__(self) -> str:
        return shown(self.attribute)

    def __eq__(self, other: object) -> bool:
        return bool(self.attribute == getattr(other, "attribute", other))

    def __hash__(self) -> int:
        return hash(self.attribute)

    def __repr__(self) -> str:
        return f"Question({self.attribute!r})"

    @property
    def rules(self) -> list[Rule]:
        """The one that needs the answer, the one that needs its conclusion, and so on up to the goal."""
        rules, path = [], self._path
        while path:
            rule, path = path
            rules.append(rule)
        return rules

    def why(self) -> str:
        """Those rules as text."""
        needs = [str(self), *(said(rule.conclusion) for rule in self.rules)]
        lines = [
            f"{need} is needed by {shown(rule.name)}: {rule}" for need, rule in zip(needs, self.rules, strict=False)
        ]
        return "\n".join([*lines, f"{needs[-1]} is the goal"])


class ExpertSystem:
    """Reasons from a knowledge base with certainty factors. Each call is a new case, and leaves the base as it was.

    Parameters
    ----------
    knowledge : KnowledgeBase, or a list of rules for a new one
    threshold : float, default=0.2
        A rule fires if all its conditions are more certain than this. Its conclusion then gains the least of them,
        times the rule's own certainty.

    Examples
    --------
    >>> system = ExpertSystem([{"if": ["cough", ("heat", ">", 38)], "then": "flu", "certainty": 0.8}])
    >>> system.forward({"cough": True, "heat": 39}).certainty("flu")
    0.8
    >>> system.consult("flu", lambda question: False).answers
    {'cough': False}
    """

    __module__ = "fastml.knowledge"  # so that this file can move

    def __init__(self, knowledge: KnowledgeBase | Iterable[Mapping[str, Any]] = (), *, threshold: float = 0.2) -> None:
        self.knowledge = knowledge if isinstance(knowledge, KnowledgeBase) else KnowledgeBase(knowledge)
        self.threshold = threshold
        check_parameters("ExpertSystem", _RULES, vars(self))

    def _case(self, facts: Any) -> Beliefs:
        check_parameters("ExpertSystem", _RULES, vars(self))
        return Beliefs(self.knowledge._facts | read_facts(facts))

    def forward(self, facts: Any = None) -> Beliefs:
        """All that follows from the base's facts and these, which replace the base's for the same attributes."""
        Forward(self.knowledge._index, beliefs := self._case(facts), self.threshold).run()
        return beliefs

    def backward(self, goal: Any, facts: Any = None) -> Beliefs:
        """The same, but only what bears on the goal, which is an attribute or `{attribute: value}`."""
        return self._pursue(goal, self._case(facts), None, exhaustive=True)

    def consult(
        self, goal: Any, ask: Callable[[Question], Any], facts: Any = None, *, exhaustive: bool = False
    ) -> Beliefs:
        """Chain backward, and call `ask` once for each attribute that is needed, not given, and concluded by no rule.

        It returns the value, a mapping from values to certainties, or None if it does not know. The questions stop when
        one value of the goal is certain, unless `exhaustive`.
        """
        check_parameters("consult", _RULES, locals())
        beliefs = self._case(facts)

        def hear(attribute: Any, path: Path) -> None:
            answer = beliefs.answers[attribute] = ask(Question(attribute, path))
            beliefs._hear(attribute, certainties_of(answer))

        return self._pursue(goal, beliefs, hear, exhaustive)

    def _pursue(
        self, goal: Any, beliefs: Beliefs, hear: Callable[[Any, Path], None] | None, exhaustive: bool
    ) -> Beliefs:
        index, goals = self.knowledge._index, []
        for attribute, value in goal.items() if isinstance(goal, Mapping) else [(goal, ANY)]:
            if (attribute := plain(attribute)) not in index.concluded and attribute not in beliefs._given:
                raise ValueError(f"The goal {attribute!r} is unknown: no rule concludes it, and no fact gives it.")
            goals += [
                (attribute, each) for each in (index.concluded.get(attribute, ()) if value is ANY else [plain(value)])
            ]
        exhaustive |= isinstance(goal, Mapping)
        Backward(index, beliefs, self.threshold).run(goals, hear, exhaustive)
        return beliefs
