"""Race BayesSearchCV's proposals with Optuna's and scikit-optimize's, and compare what each search finds.

Every search tunes the same problems with the same budget. Each is a generator in a process of its own, and is sent
the scores.
"""

import argparse
import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .race.launcher import PEERS_PYTHON, REPOSITORY

# Each parameter is a range of logarithms, a range of whole numbers, or a list.
SPACES: dict[str, dict[str, Any]] = {
    "svc-wine": {"C": (1e-4, 1e6), "gamma": (1e-9, 1e2)},
    "svr-diabetes": {"C": (1e-2, 1e4), "gamma": (1e-4, 1e3), "epsilon": (1e-2, 1e2)},
    "tree-digits": {
        "max_depth": range(1, 20),
        "min_samples_leaf": range(1, 30),
        "max_features": (0.02, 1.0),
        "ccp_alpha": (1e-5, 0.3),
        "criterion": ["gini", "entropy"],
    },
    "mlp-digits": {
        "learning_rate_init": (1e-5, 1.0),
        "alpha": (1e-6, 10.0),
        "hidden_layer_sizes": range(2, 65),
        "batch_size": range(16, 257),
        "activation": ["relu", "tanh", "logistic"],
    },
}


def objective(problem: str) -> Callable[[dict[str, Any]], float]:
    from sklearn import datasets
    from sklearn.model_selection import cross_val_score

    import fastml

    kind, data = problem.split("-")
    model = {
        "svc": fastml.svm.SVC(),
        "svr": fastml.svm.SVR(),
        "tree": fastml.tree.DecisionTreeClassifier(random_state=0),
        "mlp": fastml.neural_network.MLPClassifier(max_iter=8, random_state=0),
    }[kind]
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    return lambda parameters: cross_val_score(model.set_params(**parameters), X, y, cv=3).mean()


def by_fastml(space: dict[str, Any], seed: int, is_random: bool = False) -> Any:
    from scipy import stats

    from fastml.model_selection._bayes import Proposer
    from fastml.model_selection._space import Space

    given = {
        name: stats.loguniform(*each)
        if isinstance(each, tuple)
        else stats.randint(each.start, each.stop)
        if isinstance(each, range)
        else each
        for name, each in space.items()
    }
    cube = Space(given, random := np.random.default_rng(seed))
    proposer = Proposer(cube, random, min(max(5, 2 * cube.size), 10))
    while True:
        point = random.random(cube.size) if is_random else proposer.ask()
        proposer.tell(point, (yield cube.parameters(point)))


def by_optuna(space: dict[str, Any], seed: int) -> Any:
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    given = {
        name: FloatDistribution(*each, log=True)
        if isinstance(each, tuple)
        else IntDistribution(each[0], each[-1])
        if isinstance(each, range)
        else CategoricalDistribution(each)
        for name, each in space.items()
    }
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed), direction="maximize")
    while True:
        study.tell(trial := study.ask(given), (yield trial.params))


def by_skopt(space: dict[str, Any], seed: int) -> Any:
    import skopt

    given = [
        (*each, "log-uniform")
        if isinstance(each, tuple)
        else (each[0], each[-1])
        if isinstance(each, range)
        else skopt.space.Categorical(each)
        for each in space.values()
    ]
    optimiser = skopt.Optimizer(given, random_state=seed)
    while True:
        point = optimiser.ask()
        optimiser.tell(point, -(yield dict(zip(space, (np.array(each).item() for each in point), strict=True))))


SEARCHES = {
    "fastml": by_fastml,
    "random": lambda *given: by_fastml(*given, True),
    "optuna": by_optuna,
    "skopt": by_skopt,
}


def serve(contender: str) -> None:
    """A tuple starts a search, and a score gets the next candidate and the seconds that it took."""
    while (message := pickle.load(sys.stdin.buffer)) is not None:
        if isinstance(message, tuple):
            search, message = SEARCHES[contender](*message), None
        start, candidate = time.perf_counter(), search.send(message)
        pickle.dump((candidate, time.perf_counter() - start), sys.stdout.buffer)
        sys.stdout.flush()


def run(server: Any, problem: str, seed: int, trials: int) -> tuple[list[float], list[float]]:
    message, score, scores, seconds = (SPACES[problem], seed), objective(problem), [], []
    for _ in range(trials):
        pickle.dump(message, server.stdin)
        candidate, taken = pickle.load(server.stdout)
        scores.append(message := float(score(candidate)))
        seconds.append(taken)
    return scores, seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("contenders", nargs="*", default=list(SEARCHES))
    parser.add_argument("--problems", nargs="*", default=list(SPACES))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=30, help="105 times the proposals after 100")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.serve:
        return serve(options.serve)
    for contender in options.contenders:
        python = sys.executable if contender in ("fastml", "random") else PEERS_PYTHON
        command = [python, "-m", "benchmarks.tuning", "--serve", contender]
        with subprocess.Popen(
            command, bufsize=0, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as server:
            for problem in options.problems:
                scores, seconds = np.swapaxes(
                    [run(server, problem, seed, options.trials) for seed in range(options.seeds)], 0, 1
                )
                best = scores.max(axis=1)
                print(
                    f"{contender}, {problem}: best {best.mean():.4f} ± {best.std() / len(best) ** 0.5:.4f}; "
                    f"the last proposals take {np.median(seconds[:, -5:]) * 1e3:.1f} ms",
                    flush=True,
                )
            pickle.dump(None, server.stdin)


if __name__ == "__main__":
    main()
