"""KnowledgeBase."""

from collections.abc import Iterable, Mapping
from itertools import count
from types import MappingProxyType
from typing import Any, Self

from sklearn.base import clone

from fastml._stored import stamped, unstamped
from fastml._types import Data
from fastml.knowledge._index import Index
from fastml.knowledge._rules import ANY, Rule, certainties_of, plain, read_rule

_RULE_KEYS = {"name", "if", "then", "certainty"}


def _written(value: Any) -> Any:
    return list(map(_written, value)) if isinstance(value, tuple) else value


def read_facts(facts: Any) -> dict[Any, dict[Any, float]]:
    """See KnowledgeBase."""
    if hasattr(facts, "items"):
        return {plain(attribute): certainties_of(value) for attribute, value in facts.items()}
    found: dict[Any, dict[Any, float]] = {}
    for fact in [facts] if isinstance(facts, str) else () if facts is None else facts:
        fact = {"attribute": fact} if isinstance(fact, str) else fact
        if not (isinstance(fact, Mapping) and {"attribute"} <= fact.keys() <= {"attribute", "value", "certainty"}):
            raise ValueError(
                f"A fact in a list must be a name, or a dict of attribute, value and certainty. Got {fact!r}."
            )
        known = certainties_of({plain(fact.get("value", True)): fact.get("certainty", 1)})
        found.setdefault(plain(fact["attribute"]), {}).update(known)
    return found


class KnowledgeBase:
    """Rules and facts, which can change at any time. An `ExpertSystem` reasons from them.

    Parameters
    ----------
    rules : list of dict, optional
        With the keys "if" and "then", and optionally "certainty" and "name", as `add_rule` takes them.
    facts : mapping or list, optional
        A mapping from each attribute to its value, a list of values, or a mapping from values to their certainties. Or
        a list of names that are true, and of dicts with the keys "attribute", "value" and "certainty".

    Examples
    --------
    >>> knowledge = KnowledgeBase([{"if": ["cough", ("heat", ">", 38)], "then": "flu", "certainty": 0.8}])
    >>> print(knowledge.rules["rule 1"])
    if cough and heat > 38 then flu (0.8)
    """

    __module__ = "fastml.knowledge"  # so that this file can move

    def __init__(self, rules: Iterable[Mapping[str, Any]] = (), facts: Any = None) -> None:
        self._rules: dict[Any, Rule] = {}
        self._facts, self._index, self._numbers = read_facts(facts), Index(), count(1)
        listed = list(rules)
        for rule in listed:
            if not (isinstance(rule, (dict, Mapping)) and {"if", "then"} <= rule.keys() <= _RULE_KEYS):
                raise ValueError(
                    f"A rule must be a dict of 'if', 'then', and optionally 'certainty' and 'name'. Got {rule!r}."
                )
        named = {plain(rule["name"]) for rule in listed if "name" in rule}
        for rule in listed:
            name = self._new_name(named) if rule.get("name") is None else rule["name"]
            self.add_rule(rule["if"], rule["then"], rule.get("certainty", 1), name=name)

    @property
    def rules(self) -> Mapping[Any, Rule]:
        """By name, to read."""
        return MappingProxyType(self._rules)

    @property
    def facts(self) -> dict[Any, dict[Any, float]]:
        """A copy of the certainty of each attribute's values."""
        return {attribute: dict(values) for attribute, values in self._facts.items()}

    def __repr__(self) -> str:
        return f"<KnowledgeBase of {len(self._rules)} rules and {sum(map(len, self._facts.values()))} facts>"

    def _new_name(self, taken: Any) -> str:
        while (name := f"rule {next(self._numbers)}") in taken:
            pass
        return name

    def _keep(self, rule: Rule) -> Rule:
        self._rules[rule.name] = rule
        self._index.add(rule)
        return rule

    def _rule(self, name: Any) -> Rule:
        if name not in self._rules:
            raise KeyError(f"There is no rule named {name!r}.")
        return self._rules[name]

    def add_rule(self, conditions: Any, conclusion: Any, certainty: float = 1, *, name: Any = None) -> Rule:
        """If all the conditions hold, then the conclusion, with a certainty from -1 (it is false) to 1.

        A condition is a name that must be true, `(attribute, operator, value)`, or a mapping from attributes to a
        value, to a list of values, or to `{operator: value}`. Give one, or a list. A conclusion is a name, or
        `{attribute: value}`.
        """
        if (name := plain(name)) in self._rules:
            raise ValueError(f"There is already a rule named {name!r}. Use change_rule.")
        return self._keep(
            read_rule(self._new_name(self._rules) if name is None else name, conditions, conclusion, certainty)
        )

    def change_rule(
        self, name: Any, conditions: Any = None, conclusion: Any = None, certainty: float | None = None
    ) -> Rule:
        """Replace the parts that are given."""
        old = self._rule(name)
        new = read_rule(
            name,
            list(old.conditions) if conditions is None else conditions,
            (old.conclusion[0], "=", old.conclusion[1]) if conclusion is None else conclusion,
            old.certainty if certainty is None else certainty,
        )
        self._index.remove(old)
        return self._keep(new)

    def remove_rule(self, name: Any) -> None:
        """Forget it."""
        self._index.remove(self._rule(name))
        del self._rules[name]

    def set_fact(self, attribute: Any, value: Any = True, certainty: float = 1) -> None:
        """Replace all that is known of the attribute. For several values, give a mapping from each to its certainty."""
        self._facts[plain(attribute)] = certainties_of(
            value if isinstance(value, Mapping) else dict.fromkeys(certainties_of(value), certainty)
        )

    def remove_fact(self, attribute: Any) -> None:
        """Forget it, so that a consultation may ask for it."""
        if self._facts.pop(attribute, ANY) is ANY:
            raise KeyError(f"There is no fact about {attribute!r}.")

    def learn(self, X: Data, y: Data, attribute: Any = None, *, tree: Any = None) -> list[Rule]:
        """Add a rule for each leaf of a tree that is fitted to the examples, with its confidence as the certainty.

        The rules conclude `attribute`, which by default is the name of y. `tree` is one of `fastml.tree`'s
        classifiers, and by default `C45Classifier()`.
        """
        from fastml.tree import C45Classifier, export_rules

        if (attribute := getattr(y, "name", None) if attribute is None else attribute) in (None, ""):
            raise ValueError("y has no name, so say which attribute the rules conclude.")
        model = (C45Classifier() if tree is None else clone(tree)).fit(X, y)
        names = list(getattr(X, "columns", range(model.n_features_in_)))
        leaves = export_rules(model, feature_names=names)
        if any(each.column < 0 for leaf in leaves for each in leaf.conditions):
            raise ValueError("A rule's conditions each test one attribute, so the tree can't be oblique.")
        learnt = [
            read_rule(
                None,
                [(each.feature, each.operator, each.value) for each in leaf.conditions],
                (attribute, "=", leaf.conclusion),
                leaf.confidence,
            )
            for leaf in leaves
        ]
        return [self._keep(rule._replace(name=self._new_name(self._rules))) for rule in learnt]

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and dicts, which JSON can hold if it can hold the values."""
        rules = [
            {
                "name": _written(name),
                "if": _written(conditions),
                "then": _written((attribute, "=", value)),
                "certainty": certainty,
            }
            for name, conditions, (attribute, value), certainty in self._rules.values()
        ]
        facts = [
            {"attribute": _written(attribute), "value": _written(value), "certainty": certainty}
            for attribute, values in self._facts.items()
            for value, certainty in (values or {None: 0}).items()
        ]
        return {"rules": rules, "facts": facts}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`."""
        if not data.keys() <= {"rules", "facts"}:
            raise ValueError(f"A knowledge base has the keys 'rules' and 'facts'. Got {list(data)}.")
        return cls(**data)

    def __getstate__(self) -> dict[str, Any]:
        return stamped(self.to_dict())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(unstamped(self, state))))
