"""Race value iteration with pymdptoolbox and queries with pgmpy, and time chaining on many rules.

Each contender runs in a process of its own. The networks are those that pgmpy ships, from the bnlearn repository.
"""

import gzip
import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse as sp

from .race.launcher import PEERS_PYTHON, REPOSITORY

DISCOUNT, EPSILON = 0.95, 1e-6  # the most that the policy may lose
NETWORKS, QUERIES = ("alarm", "barley", "hailfinder", "hepar2", "win95pts", "mildew", "water"), 30
RULES = 100_000


def best_of(call: Callable[[], Any], seconds: float = 2) -> tuple[float, Any]:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def scattered(states: int, successors: int | None) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    if successors is None:
        weights = rng.gamma(0.1, size=(8, states, states))
        return weights / weights.sum(axis=2, keepdims=True), rng.random((states, 8))
    rows = np.arange(states).repeat(successors)
    chances = [rng.dirichlet(np.ones(successors), states).ravel() for _ in range(4)]
    shape = states, states
    return [sp.csr_matrix((each, (rows, rng.integers(states, size=len(rows)))), shape) for each in chances], rng.random(
        (states, 4)
    )


def grid(side: int) -> tuple[Any, np.ndarray]:
    """Each step may slip sideways, and one square in a hundred pays or costs."""
    here, rng = np.arange(side * side), np.random.default_rng(0)
    ends = [
        (here // side + down).clip(0, side - 1) * side + (here % side + right).clip(0, side - 1)
        for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0))
    ]
    moves = [sp.csr_matrix((np.ones(len(here)), (here, each)), (len(here),) * 2) for each in ends]
    paid = rng.standard_normal(len(here)) * (rng.random(len(here)) < 0.01) - 0.04
    return [0.8 * moves[k] + 0.1 * (moves[k - 1] + moves[k - 3]) for k in range(4)], np.column_stack([paid] * 4)


PROCESSES: dict[str, Callable[[], tuple[Any, np.ndarray]]] = {
    "dense-20": partial(scattered, 20, None),
    "dense-200": partial(scattered, 200, None),
    "dense-2000": partial(scattered, 2000, None),
    "scattered-3000": partial(scattered, 3000, 5),
    "grid-2500": partial(grid, 50),
}


def by_peers() -> dict[str, Any]:
    from mdptoolbox.mdp import ValueIteration
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader
    from pgmpy.sampling import BayesianModelSampling

    def solve(transitions: Any, rewards: np.ndarray) -> Any:
        (solver := ValueIteration(transitions, rewards, DISCOUNT, EPSILON)).run()
        return solver

    found: dict[str, Any] = {}
    for name, make in PROCESSES.items():
        seconds, solver = best_of(partial(solve, *make()))
        found[name] = seconds, solver.time, solver.policy
    for name in NETWORKS:
        text = gzip.decompress((files("pgmpy") / f"utils/example_models/{name}.bif.gz").read_bytes()).decode()
        model, rng = BIFReader(string=text).get_model(), np.random.default_rng(0)
        rows = BayesianModelSampling(model).forward_sample(QUERIES, seed=0, show_progress=False)
        queries = []
        for row in rows.to_dict("records"):
            asked, *observed = rng.permutation(sorted(row))[: rng.integers(2, 12)].tolist()
            queries.append((asked, {each: row[each] for each in observed}))
        ask = partial(VariableElimination(model).query, show_progress=False)
        seconds, answers = best_of(lambda ask=ask, queries=queries: [ask([each], seen) for each, seen in queries])  # type: ignore[misc]
        edges, tables = [], {}
        for table in model.get_cpds():
            child, *parents = table.variables
            edges += [(parent, child) for parent in parents]
            columns = [dict(zip(table.state_names[child], each, strict=True)) for each in table.get_values().T.tolist()]
            keys = product(*(table.state_names[parent] for parent in parents))
            tables[child] = dict(zip(keys, columns, strict=True)) if parents else columns[0]
        found[name] = seconds, edges, tables, queries, [each.values.tolist() for each in answers]
    return found


def race_planning(peers: dict[str, Any]) -> None:
    from fastml.reinforcement import evaluate_policy, value_iteration

    solve = partial(value_iteration, discount=DISCOUNT, tol=EPSILON / 2)
    for name, make in PROCESSES.items():
        process, (theirs, sweeping, policy) = make(), peers[name]
        ours, found = best_of(partial(solve, *process))
        gap = abs(evaluate_policy(*process, DISCOUNT, policy).values - found.values).max()
        print(
            f"{name}: {ours * 1e3:.3g} ms; pymdptoolbox {theirs * 1e3:.4g} ms, "
            f"of which {sweeping * 1e3:.3g} in sweeps; "
            f"ratio {theirs / ours:.1f}; values within {gap:.0e}"
        )
    for name, process in {"scattered-1000000": scattered(10**6, 5), "grid-1000000": grid(1000)}.items():
        ours, found = best_of(partial(solve, *process))
        print(f"{name}: {ours:.2f} s for {found.n_iter} sweeps")


def race_queries(peers: dict[str, Any]) -> None:
    from fastml.knowledge import BayesianNetwork

    for name in NETWORKS:
        theirs, edges, tables, queries, expected = peers[name]
        ask = BayesianNetwork.from_tables(edges, tables).query
        ours, answers = best_of(lambda ask=ask, queries=queries: [ask(*each) for each in queries])  # type: ignore[misc]
        gap = abs(np.concatenate([list(each.values()) for each in answers]) - np.concatenate(expected)).max()
        print(
            f"{name}, {len(tables)} variables: {ours / QUERIES * 1e3:.3g} ms; pgmpy {theirs / QUERIES * 1e3:.3g} ms; "
            f"ratio {theirs / ours:.1f}; posteriors within {gap:.0e}"
        )
        if gap > 1e-6:
            sys.exit("That is more than the rounding of the tables.")


def time_chaining() -> None:
    from fastml.knowledge import ExpertSystem

    start = time.perf_counter()
    system = ExpertSystem([{"if": ["shared", f"step {k}"], "then": f"step {k + 1}"} for k in range(RULES)])
    system.forward()
    print(f"{RULES:,} rules in a chain: {time.perf_counter() - start:.2f} s to build")
    for count in (10, 1000, RULES):
        forward, beliefs = best_of(partial(system.forward, ["shared", f"step {RULES - count}"]), 0.5)
        backward = best_of(partial(system.backward, f"step {count}", ["shared", "step 0"]), 0.5)[0]
        print(
            f"  {len(beliefs.fired):,} fire: {forward / count * 1e6:.1f} µs each forward, "
            f"{backward / count * 1e6:.1f} backward"
        )


def main() -> None:
    command = [PEERS_PYTHON, "-m", "benchmarks.reasoning", "peers"]
    peers = pickle.loads(subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, check=True).stdout)
    race_planning(peers)
    race_queries(peers)
    time_chaining()


if __name__ == "__main__":
    if sys.argv[1:]:
        warnings.simplefilter("ignore")
        sys.stdout.buffer.write(pickle.dumps(by_peers()))
    else:
        main()
