"""Rules and chaining, against MYCIN's arithmetic, a naive closure, and each other."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from reference import orchard

from fastml.knowledge import ExpertSystem, KnowledgeBase
from fastml.tree import C45Classifier, DecisionTreeClassifier, ObliqueTreeClassifier

ANIMALS = [
    {"name": "hairy", "if": "hair", "then": "mammal"},
    {"name": "milky", "if": "milk", "then": "mammal"},
    {"name": "tiger", "if": ["mammal", {"coat": "striped", "weight": {">": 80}}], "then": {"animal": "tiger"}},
    {"name": "cat", "if": ["mammal", "purrs", ("weight", "<=", 80)], "then": {"animal": "cat"}, "certainty": 0.9},
    {"name": "hen", "if": ["feathers", ("coat", "in", ["red", "white"])], "then": {"animal": "hen"}},
]
POINTS = np.random.default_rng(0).random((99, 2))


def random_rule(rng, is_certain):
    def condition():
        return (
            f"a{rng.integers(9)}",
            "=" if rng.random() < 0.75 else str(rng.choice([">=", "!="])),
            int(rng.integers(2)),
        )

    certainty = 1 if is_certain else rng.choice([1, 0.9, 0.7, 0.5, -0.4, -1])
    return (
        [condition() for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))],
        {f"a{rng.integers(3, 9)}": int(rng.integers(2))},
        certainty,
    )


def edited_base(rng, is_certain):
    """Chained between its edits, so that its index has been ranked many times."""
    knowledge = KnowledgeBase()
    for _ in range(30):
        names, edit = list(knowledge.rules), rng.random()
        if names and edit < 0.15:
            knowledge.remove_rule(str(rng.choice(names)))
        elif names and edit < 0.3:
            knowledge.change_rule(str(rng.choice(names)), *random_rule(rng, is_certain))
        else:
            knowledge.add_rule(*random_rule(rng, is_certain))
        if rng.random() < 0.5:
            ExpertSystem(knowledge).forward()
    return knowledge


def believed(beliefs, attributes):
    return {(attribute, value): beliefs.certainty(attribute, value) for attribute in attributes for value in (0, 1)}


def test_certainty_factors_combine_as_mycins_do():
    rules = [
        {"if": ["a", "b"], "then": "x", "certainty": 0.8},
        {"if": "b", "then": "x", "certainty": 0.5},
        {"if": "a", "then": "x", "certainty": -0.6},
        {"if": "faint", "then": "x"},
        {"if": "x", "then": "y", "certainty": 0.9},
    ]
    facts = {"a": {True: 0.5}, "b": True, "faint": {True: 0.2}}
    for order in (rules, rules[::-1]):
        beliefs = ExpertSystem(order).forward(facts)
        assert beliefs.certainty("x") == pytest.approx((0.4 + 0.5 - 0.4 * 0.5 - 0.3) / (1 - 0.3))
        assert beliefs.certainty("y") == pytest.approx(0.9 * beliefs.certainty("x"))
        assert len(beliefs.fired) == 4


def test_circular_rules_end_and_do_not_confirm_themselves():
    system = ExpertSystem([{"if": a, "then": b} for a, b in ("ab", "bc", "ca", "aa")])
    for beliefs in (system.forward({"a": {True: 0.5}}), system.backward("c", {"a": {True: 0.5}})):
        assert beliefs == {name: {True: 0.5} for name in "abc"}
        assert beliefs.how("c").count("by rule") == 2
    assert system.forward() == system.consult("a", pytest.fail) == {}


@pytest.mark.parametrize("seed", range(100))
def test_certain_rules_give_their_closure(seed):
    rng = np.random.default_rng(seed)
    knowledge, facts = edited_base(rng, is_certain=True), {f"a{k}": int(rng.integers(2)) for k in range(3)}
    true = set(facts.items())
    for rule in list(knowledge.rules.values()) * len(knowledge.rules):
        if all(any(each.attribute == name and each.allows(value) for name, value in true) for each in rule.conditions):
            true.add(rule.conclusion)
    assert {
        (name, value) for name, values in ExpertSystem(knowledge).forward(facts).items() for value in values
    } == true


@pytest.mark.parametrize("seed", range(200))
def test_every_way_of_chaining_agrees_whatever_the_order_of_the_rules(seed):
    rng = np.random.default_rng(seed)
    system = ExpertSystem(edited_base(rng, is_certain=False))
    goals = {rule.conclusion[0] for rule in system.knowledge.rules.values()}
    facts = {f"a{k}": {int(rng.integers(2)): rng.choice([1, 0.6, -0.5])} for k in range(9) if f"a{k}" not in goals}
    given = {min(goals): {1: 0.6}}
    expected = system.forward(facts | given)
    fresh = ExpertSystem(system.knowledge.to_dict()["rules"][::-1])
    assert believed(fresh.forward(facts | given), goals) == pytest.approx(believed(expected, goals))
    for goal in goals:
        asked = system.consult(goal, lambda question: facts[question.attribute], given, exhaustive=True)
        for beliefs in (system.backward(goal, facts | given), asked):
            assert believed(beliefs, [goal]) == pytest.approx(believed(expected, [goal]))


@pytest.mark.parametrize(
    ("case", "animal"),
    [
        ({"hair": True, "coat": "striped", "weight": 200}, "tiger"),
        ({"hair": True, "coat": "striped", "weight": 4, "purrs": True}, "cat"),
        ({"hair": False, "milk": None, "feathers": True, "coat": "red"}, "hen"),
        ({"hair": False, "milk": False, "feathers": False}, None),
    ],
)
def test_a_consultation_asks_only_what_it_needs(case, animal):
    system = ExpertSystem(ANIMALS)
    beliefs = system.consult("animal", case.__getitem__)
    assert (beliefs.value("animal"), list(beliefs.answers)) == (animal, list(case))
    assert system.knowledge.facts == {}


def test_explanations():
    questions = []
    beliefs = ExpertSystem(ANIMALS).consult(
        {"animal": "cat"}, lambda each: questions.append(each) or True, {"weight": 4}
    )
    assert questions[0].why().splitlines() == [
        "hair is needed by hairy: if hair then mammal",
        "mammal is needed by cat: if mammal and purrs and weight <= 80 then animal = cat (0.9)",
        "animal = cat is the goal",
    ]
    assert beliefs.how("animal").splitlines() == [
        "animal = cat: 0.9",
        "  0.9 by cat: if mammal and purrs and weight <= 80 then animal = cat (0.9)",
        "mammal: 1",
        "  1 by hairy: if hair then mammal",
        "purrs: 1",
        "  1 as an answer",
        "weight = 4: 1",
        "  1 as a fact",
        "hair: 1",
        "  1 as an answer",
    ]


def test_the_base_changes_at_any_time_and_goes_to_and_from_json():
    system = ExpertSystem(knowledge := KnowledgeBase(ANIMALS, ["hair", "purrs"]))
    knowledge.set_fact("weight", np.float32(4), 0.5)
    knowledge.set_fact("coat", None)
    assert system.forward()["animal"] == {"cat": 0.45}
    knowledge.change_rule("cat", conclusion={"animal": "猫"})
    for copy in (
        KnowledgeBase.from_dict(json.loads(json.dumps(knowledge.to_dict()))),
        pickle.loads(pickle.dumps(knowledge)),
    ):
        assert (copy.rules, copy.facts) == (knowledge.rules, knowledge.facts)
        assert ExpertSystem(copy).forward()["animal"] == {"猫": 0.45}
    knowledge.remove_rule("hairy")
    assert "animal" not in system.forward()
    knowledge.add_rule("purrs", "mammal")
    assert "animal" in system.forward()
    knowledge.remove_fact("purrs")
    assert "animal" not in system.forward()


def test_text_is_never_run():
    text = "__import__('sys').exit(1)"
    assert ExpertSystem([{"if": text, "then": "{x}"}]).forward([text]).value("{x}") is True


def test_a_long_chain_needs_no_recursion():
    system = ExpertSystem([{"if": {k: True}, "then": {k + 1: True}} for k in reversed(range(5000))])
    beliefs = system.consult(5000, lambda question: len(question.why().splitlines()) == 5001)
    assert beliefs.fired == system.forward({0: True}).fired
    assert beliefs.how(5000).count(" by ") == 5000


def test_only_rules_near_the_facts_are_tried(monkeypatch):
    system = ExpertSystem([{"if": {"shared": True, "key": k}, "then": {"lock": k}} for k in range(2000)])
    tried, support = [], type(system.forward())._support
    monkeypatch.setattr("fastml.knowledge.Beliefs._support", lambda *given: tried.append(1) or support(*given))
    assert system.forward({"shared": True, "key": 1234})["lock"] == {1234: 1}
    assert len(tried) <= 4


@pytest.mark.parametrize("tree", [C45Classifier(), DecisionTreeClassifier(max_depth=3, random_state=0)])
def test_learnt_rules_conclude_what_their_tree_predicts(tree):
    X, y = orchard(200)
    X, y = pd.DataFrame(X).rename(columns=str).infer_objects(), pd.Series(list(y), name="fruit")
    X, y = X[known := X.notna().all(axis=1)], y[known]
    system = ExpertSystem()
    assert len(system.knowledge.learn(X, y, tree=tree)) > 2
    for (_, row), expected in zip(X.iterrows(), tree.fit(X, y).predict(X), strict=True):
        assert system.forward(row).value("fruit") == expected
        assert system.consult("fruit", lambda question, row=row: row[question.attribute]).value("fruit") == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda base: base.add_rule("a", "b", 1.5), "from -1 to 1"),
        (lambda base: base.add_rule(("a", "=>", 1), "b"), "operator must be"),
        (lambda base: base.add_rule(("a", "is", "red"), "b"), "operator must be"),
        (lambda base: base.add_rule("heat > 38", "b"), "never run"),
        (lambda base: base.add_rule(("a", "in", 1), "b"), "needs a list"),
        (lambda base: base.add_rule([("a", 1)], "b"), r"\(attribute, operator, value\)"),
        (lambda base: base.add_rule({"a": print}, "b"), "plain data"),
        (lambda base: base.add_rule("a", ["b", "c"]), "one value of one attribute"),
        (lambda base: base.add_rule("a", "b", name="cat"), "already a rule"),
        (lambda base: base.change_rule("cat", certainty=np.nan), "from -1 to 1"),
        (lambda base: base.remove_rule("dog"), "no rule named"),
        (lambda base: base.remove_fact("dog"), "no fact"),
        (lambda base: base.learn([[0], [1]], [0, 1]), "which attribute"),
        (lambda base: base.learn(POINTS, POINTS.sum(axis=1) > 1, "y", tree=ObliqueTreeClassifier()), "oblique"),
        (lambda base: KnowledgeBase([{"if": "a", "then": "b", "cf": 1}]), "optionally 'certainty'"),
        (lambda base: ExpertSystem(base).backward("plant"), "'plant' is unknown"),
        (lambda base: ExpertSystem(base).forward({"hair": True, "purrs": True, "weight": "low"}), "weight is 'low'"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, message):
    base = KnowledgeBase(ANIMALS)
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        call(base)
    assert base.to_dict() == KnowledgeBase(ANIMALS).to_dict()


def test_several_values_in_a_fact_or_a_condition():
    system = ExpertSystem([{"if": [{"sign": "cough"}, {"sign": ("fever", "chill")}], "then": "flu"}])
    assert system.forward({"sign": ["cough", "chill"]}).certainty("flu") == 1


def test_a_float32_fact_is_as_it_was_written():
    system = ExpertSystem([{"if": [{"dose": 0.1}, ("dose", "<=", 0.1)], "then": "safe"}])
    assert system.forward({"dose": np.float32(0.1)}).certainty("safe") == 1
