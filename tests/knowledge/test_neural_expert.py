"""The network's early conclusions, against its predictions for every way to complete a case."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from fastml.knowledge import NeuralExpertSystem

VALUES = {"颜色": ["红", "绿", "蓝"], "big": [False, True], "soft": ["no", "yes"], "legs": [0, 1], "noise": ["a", "b"]}
CASES = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
CONCEPTS = {
    "linear": np.where(CASES["颜色"] == "红", "stop", np.where(CASES.big & (CASES.legs == 1), "wait", "go")),
    "parity": (CASES["颜色"] == "红") | (CASES.big ^ (CASES.soft == "yes")),
}


def completions(known):
    return CASES[(CASES[list(known)] == pd.Series(known, dtype=object)).all(axis=1)]


@pytest.fixture(scope="module", params=CONCEPTS)
def expert(request):
    model = NeuralExpertSystem().fit(CASES, CONCEPTS[request.param])
    assert model.score(CASES, CONCEPTS[request.param]) == 1
    assert len(model.network_.coefs_) == 1 + (request.param == "parity")
    return model


def test_it_concludes_exactly_when_the_unknown_inputs_cannot_change_the_answer(expert):
    for choice in product(*([None, *values] for values in VALUES.values())):
        known = {name: value for name, value in zip(VALUES, choice, strict=True) if value is not None}
        answers = set(expert.predict(completions(known)).tolist())
        assert expert.conclude(known) == (None if len(answers) > 1 else min(answers))
        assert (expert.next_question(known) is None) == (len(answers) == 1)


def test_a_consultation_and_its_rule(expert):
    for (_, case), expected in zip(CASES.iterrows(), expert.predict(CASES), strict=True):
        known = expert.consult(case.get)
        assert "noise" not in known
        assert expert.conclude(known) == expected
        rule = expert.explain(case)
        needed = {each.attribute: each.value for each in rule.conditions}
        assert rule.conclusion == ("class", expected)
        assert set(expert.predict(completions(needed))) == {expected}
        assert all(expert.conclude(needed | {name: None}) is None for name in needed)


def test_a_question_that_has_no_answer_is_not_asked_again(expert):
    assert expert.conclude(known := expert.consult(lambda name: None)) is None
    assert set(known.values()) == {None}


@pytest.mark.parametrize("hidden_units", [0, 6])
def test_rules_on_numbers_hold_for_any_numbers(hidden_units):
    X, y = load_iris(return_X_y=True, as_frame=True)
    expert, rng = NeuralExpertSystem(hidden_units).fit(X, y), np.random.default_rng(0)
    assert expert.score(X, y) > 0.95
    for _, case in X[::15].iterrows():
        rule = expert.explain(case)
        others = pd.DataFrame(rng.uniform(-2, 10, (500, 4)), columns=X.columns)
        for name, sign, value in rule.conditions:
            others[name] = others[name].clip(None if sign == "<=" else value, None if sign == ">=" else value)
        assert {("target", each) for each in expert.predict(others)} == {rule.conclusion}


@pytest.mark.parametrize(
    ("known", "message"),
    [({"wings": 2}, "unknown input"), ({"legs": 3}, "unknown value of 'legs'"), ({"noise": "a"}, "no conclusion yet")],
)
def test_errors_name_the_cause(expert, known, message):
    with pytest.raises(ValueError, match=message):
        expert.explain(known)


def test_two_doses_are_still_numbers():
    expert = NeuralExpertSystem().fit([[0, 7], [10, 7]] * 20, ["ok", "ill"] * 20)
    assert expert.predict([[1, 7], [9.9, 8], [11, 7]]).tolist() == ["ok", "ill", "ill"]
