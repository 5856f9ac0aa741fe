"""Bayesian networks, against enumeration and counting."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastml.knowledge import BayesianNetwork

EDGES = [("云", "sprinkler"), ("云", "rain"), ("sprinkler", "wet"), ("rain", "wet")]
TABLES = {
    "云": {"多": 0.5, "少": 0.5},
    "sprinkler": {"多": {"on": 0.1, "off": 0.9}, "少": {"on": 0.5, "off": 0.5}},
    "rain": {"多": {1: 0.8, 0: 0.2}, "少": {1: 0.2, 0: 0.8}},
    "wet": {
        ("on", 1): {True: 0.99, False: 0.01},
        ("on", 0): {True: 0.9, False: 0.1},
        ("off", 1): {True: 0.9, False: 0.1},
        ("off", 0): {False: 1},
    },
}
LAWN = BayesianNetwork.from_tables(EDGES, TABLES)


def random_network(rng, count=7, density=0.45):
    """And its whole joint distribution."""
    sizes = rng.integers(1, 4, count, endpoint=True)
    edges = [
        tuple(each)
        for each in rng.permutation(list(combinations(rng.permutation(count), 2))).tolist()
        if rng.random() < density
    ]
    tables, joint = {}, np.ones(sizes)
    for child in range(count):
        parents = [parent for parent, end in edges if end == child]
        chances = rng.dirichlet(np.full(sizes[child], 0.5), sizes[parents])
        joint = np.einsum(joint, range(count), chances, [*parents, child], range(count))
        rows = {key: dict(enumerate(chances[key])) for key in product(*map(range, sizes[parents]))}
        tables[child] = rows if parents else rows[()]
    return BayesianNetwork.from_tables(edges, tables), joint


@pytest.mark.parametrize("seed", range(40))
def test_answers_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    network, joint = random_network(rng, *((7, 0.45) if seed % 8 else (11, 0.6)))
    evidence = {k: rng.integers(size) for k, size in enumerate(joint.shape) if rng.random() < 0.3}
    for k, value in evidence.items():
        np.moveaxis(joint, k, 0)[np.arange(joint.shape[k]) != value] = 0
    assert network.probability(evidence) == pytest.approx(joint.sum())
    for asked in (*([k] for k in range(joint.ndim)), [4, 1], [2, 6, 0]):
        expected = np.einsum(joint, range(joint.ndim), asked) / joint.sum()
        found = network.query(asked if asked[1:] else asked[0], evidence)
        assert_allclose(list(found.values()), [expected[key] for key in found], atol=1e-12)
    best = network.most_probable(evidence)
    assert best.keys().isdisjoint(evidence)
    assert joint[tuple((best | evidence)[k] for k in range(joint.ndim))] == pytest.approx(joint.max())


def test_the_textbook_lawn():
    assert LAWN.query("rain", {"wet": True, "云": None}) == pytest.approx({1: 0.7079, 0: 0.2921}, abs=1e-4)
    assert LAWN.query("sprinkler", pd.Series({"wet": True}))["on"] == pytest.approx(0.4298, abs=1e-4)
    assert LAWN.most_probable({"wet": True}) == {"云": "多", "sprinkler": "off", "rain": 1}
    assert BayesianNetwork.from_tables(LAWN.edges_, LAWN.tables_).query("wet") == LAWN.query("wet")


@pytest.mark.parametrize("evidence", [{}, {"wet": True}, {"rain": 0}])
def test_samples_follow_the_posterior(evidence):
    frame = pd.DataFrame(LAWN.sample(100_000, evidence, random_state=0))
    shares = frame.value_counts(normalize=True)
    for values, chance in LAWN.query(list(frame), evidence).items():
        assert shares.get(values, 0) == pytest.approx(chance, abs=0.005 * (chance > 0))
    assert LAWN.sample(0, evidence)["wet"].shape == (0,)


def test_thousands_of_observations_do_not_underflow():
    signs = {k: {0: {0: 0.99, 1: 0.01}, 1: {0: 0.01, 1: 0.99}} for k in range(3001)}
    network = BayesianNetwork.from_tables([("cause", k) for k in signs], signs | {"cause": {0: 0.5, 1: 0.5}})
    assert network.query("cause", {k: k >= 1500 for k in signs})[1] == pytest.approx(0.99)
    assert network.sample(5000, {k: k >= 1500 for k in signs}, 0)["cause"].mean() == pytest.approx(0.99, abs=0.005)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, dict, lambda given: pd.DataFrame(given, dtype="category")]
)
def test_counting_with_smoothing_and_gaps(form):
    frame = form({"a": ["x", "x", "x", "y", None], "b": ["p", "p", "q", None, "q"]})
    tables = BayesianNetwork([("a", "b")], alpha=0.5).fit(frame).tables_
    assert tables == {"a": {"x": 0.7, "y": 0.3}, "b": {"x": {"p": 0.625, "q": 0.375}, "y": {"p": 0.5, "q": 0.5}}}
    unsmoothed = BayesianNetwork([("a", "b")], alpha=0).fit(frame)
    assert unsmoothed.score(frame) == pytest.approx(np.log([1 / 2, 1 / 2, 1 / 4, 1 / 4, 1 / 4 + 1 / 8]).mean())


def test_the_search_finds_the_lawns_edges():
    found = BayesianNetwork().fit(LAWN.sample(20_000, random_state=0))
    assert set(map(frozenset, found.edges_)) == set(map(frozenset, EDGES))
    assert set(found.edges_) >= set(EDGES[2:])
    assert found.query("rain", {"wet": True}) == pytest.approx(LAWN.query("rain", {"wet": True}), abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_no_one_move_raises_the_bic(seed):
    rows = random_network(np.random.default_rng(seed), 6)[0].sample(1000, random_state=0)

    def bic(edges):
        try:
            model = BayesianNetwork(list(edges), alpha=0).fit(rows)
        except ValueError:
            return -np.inf
        return 1000 * model.score(rows) - np.log(1000) / 2 * sum(each[..., 1:].size for each in model._chances)

    edges = set(BayesianNetwork().fit(rows).edges_)
    moves = [edges ^ {pair} for pair in product(rows, rows)] + [edges ^ {pair, pair[::-1]} for pair in edges]
    assert max(map(bic, moves)) <= bic(edges) + 1e-6


def test_limits_on_the_search():
    rows = LAWN.sample(2000, random_state=0) | {"id": np.arange(2000), "same": np.ones(2000)}
    children = [child for _, child in BayesianNetwork(max_parents=1).fit(rows).edges_]
    assert len(children) == len(set(children) - {"id", "same"}) == 3
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert BayesianNetwork(max_time=1e-9).fit(rows).edges_ == []


def test_a_query_too_wide_for_memory():
    pairs = list(combinations(range(60), 2))
    coin = {0: 0.5, 1: 0.5}
    tables = dict.fromkeys(range(60), coin) | {str(pair): dict.fromkeys(product(coin, coin), coin) for pair in pairs}
    network = BayesianNetwork.from_tables([(end, str(pair)) for pair in pairs for end in pair], tables)
    assert network.query(0, {"(0, 1)": 1}) == coin
    with pytest.raises(MemoryError, match="too wide"):
        network.query(0, dict.fromkeys(map(str, pairs), 1))


IMPOSSIBLE = {"sprinkler": "off", "rain": 0, "wet": True}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LAWN.query("云", IMPOSSIBLE), "evidence is impossible"),
        (lambda: LAWN.query("wet", IMPOSSIBLE), "evidence is impossible"),
        (lambda: LAWN.most_probable(IMPOSSIBLE), "evidence is impossible"),
        (lambda: LAWN.sample(1, IMPOSSIBLE), "evidence is impossible"),
        (lambda: LAWN.query("snow"), "'snow' is an unknown variable"),
        (lambda: LAWN.query("wet", {"sprinkler": "half"}), "'half' is an unknown value of 'sprinkler'"),
        (lambda: LAWN.score(LAWN.sample(1) | {"rain": [2]}), "2 is an unknown value of 'rain'"),
        (lambda: LAWN.score({"rain": [1]}), "no column for"),
        (lambda: BayesianNetwork().query("wet"), "not fitted"),
        (lambda: BayesianNetwork([*EDGES, ("wet", "云")]).fit(LAWN.sample(9)), "cycle: '云' -> "),
        (lambda: BayesianNetwork([("wet", "wet")]).fit(LAWN.sample(9)), "cycle"),
        (lambda: BayesianNetwork([("wet", "snow")]).fit(LAWN.sample(9)), "no column"),
        (lambda: BayesianNetwork(["ab"]).fit({"a": [1], "b": [1]}), "must be a pair"),
        (lambda: BayesianNetwork().fit({"a": [None]}), "only gaps"),
        (lambda: BayesianNetwork().fit({"a": []}), "at least one row"),
        (lambda: BayesianNetwork.from_tables(EDGES, TABLES | {"云": {"多": 0.5, "少": 0.4}}), "'云' sum to 0.9"),
        (lambda: BayesianNetwork.from_tables(EDGES, TABLES | {"云": {"多": 1}}), "unknown values of '云'"),
        (lambda: BayesianNetwork.from_tables(EDGES[::-1], TABLES), "has no row for"),
        (lambda: BayesianNetwork.from_tables(EDGES[1:], TABLES), "'sprinkler' must be a mapping"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_shared_gaps_make_no_edges_and_declared_categories_count():
    frame = pd.DataFrame(np.random.default_rng(0).random((1000, 5)).round())
    frame.iloc[:30] = np.nan
    frame["kind"] = pd.Categorical(["a"] * 1000, ["a", "b"])
    network = BayesianNetwork().fit(frame)
    assert network.edges_ == []
    assert network.query("kind")["b"] == pytest.approx(1 / 1002)


@pytest.mark.parametrize("hold", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("copies", [1, 40])
def test_float32_values_are_as_they_were_written(hold, copies):
    column = np.tile(np.float32([0.1, 0.1, 0.7, np.nan]), copies)
    network = BayesianNetwork([], alpha=0).fit(hold({"dose": column}))
    assert network.values_ == {"dose": [0.1, 0.7]}
    for dose in 0.1, column[0], float(column[0]):
        assert network.probability({"dose": dose}) == pytest.approx(2 / 3)
    assert network.score({"dose": column.astype(float)}) == network.score({"dose": column})
    with pytest.raises(ValueError, match="unknown value"):
        network.probability({"dose": 0.1001})


@pytest.mark.parametrize("hold", [lambda columns: pd.DataFrame(columns, dtype="Int64"), pl.DataFrame])
def test_integers_with_gaps_stay_integers(hold):
    values = BayesianNetwork([]).fit(hold({"key": [1, None, 2**60 + 1] * 30})).values_["key"]
    assert list(map(repr, values)) == ["1", str(2**60 + 1)]
