"""A perceptron's ways to better first weights: layer by layer, by simulated annealing, or by a genetic algorithm."""

from typing import NamedTuple

import numpy as np

from fastml._base import warn_of_shortfall
from fastml._core import native
from fastml._engine import (
    LOSSES,
    Arrays,
    Examples,
    LayerKind,
    LayerSpec,
    Optimiser,
    Readout,
    Training,
    Vector,
    dense_spec,
    features,
)
from fastml._memory import require_memory
from fastml._parameters import AT_LEAST_ONE, NONE, POSITIVE, SHARE, integer, one_of
from fastml._samples import densified
from fastml._types import Floats
from fastml.neural_network._options import DESCENTS, TrainingOptions

SEARCHES = ("annealing", "genetic")
_SELECTIONS = ("tournament", "roulette", "rank")
_PRETRAINING_BATCH, _LEAST_PRETRAINING_RATE, _MOST_PRETRAINING_RATE = 64, 1e-3, 1e-2

ESCAPE_RULES = {
    "solver": one_of(*DESCENTS, *SEARCHES),
    "n_init": AT_LEAST_ONE,
    "fine_tune": NONE | one_of(*DESCENTS),
    "generations": NONE | AT_LEAST_ONE,
    "population_size": integer("an integer from 2 to a million", lambda value: 2 <= value <= 10**6),
    "selection": one_of(*_SELECTIONS),
    "crossover_rate": SHARE,
    "mutation_rate": SHARE,
    "mutation_scale": POSITIVE,
    "temperature": POSITIVE,
    "pretraining": NONE | one_of("supervised", "autoencoder"),
    "pretraining_iter": AT_LEAST_ONE,
}


class Search(NamedTuple):
    """See fm_weight_search."""

    max_rounds: int
    population: int
    selection: int
    crossover_rate: float
    mutation_rate: float
    mutation_scale: float
    temperature: float
    enough: float
    seed: int


class Escapes(TrainingOptions):
    """These are the constructors' defaults."""

    fine_tune: str | None = None
    generations: int | None = None
    population_size: int = 50
    selection: str = "tournament"
    crossover_rate: float = 0.7
    mutation_rate: float = 0.2
    mutation_scale: float = 1.0
    temperature: float = 0.01
    pretraining: str | None = None
    pretraining_iter: int = 20

    @property
    def _descent(self) -> str | None:
        return self.fine_tune if self.solver in SEARCHES else self.solver


def _dense(layers: list[LayerSpec]) -> list[LayerSpec]:
    return [layer for layer in layers if layer.kind == LayerKind.DENSE]


def pretrain(
    job: native.Job, options: Escapes, layers: list[LayerSpec], examples: Examples, start: Arrays, seed: int
) -> Arrays:
    """Each hidden layer learns under a head of its own, from the values of the one before it."""
    *hidden, output = _dense(layers)
    random, dtype, trained = np.random.default_rng(seed), start[0].dtype, list(start)
    is_supervised = options.pretraining == "supervised"
    loss = LOSSES.index(options.loss if is_supervised else "squared_error")
    rows = min(examples.size, _PRETRAINING_BATCH)
    adam = Training(loss, options.alpha, False, rows, Optimiser.ADAM, 0.9, 0.999, 1e-8, shuffle=True, seed=seed)
    rate = min(max(options.learning_rate_init, _LEAST_PRETRAINING_RATE), _MOST_PRETRAINING_RATE)
    for number, layer in enumerate(hidden):
        (inputs, units), own = start[2 * number].shape, slice(2 * number, 2 * number + 2)
        head = output if is_supervised else dense_spec(inputs, "identity")
        outputs = head.output.channels
        trainer = native.Trainer(
            [layer, head], features(inputs), dtype, examples if is_supervised else examples._replace(y=examples.X), adam
        )
        first = random.uniform(-1, 1, (units, outputs)) * (6 / (units + outputs)) ** 0.5
        trainer.write(Vector.PARAMETERS, [*start[own], first, np.zeros(outputs)])
        steps = 0
        for epoch in range(options.pretraining_iter):
            steps += 0 if job.out_of_time() else trainer.train(job, epoch, steps, rate)[3]
        learnt = trainer.read(Vector.PARAMETERS)
        trained[own] = learnt[:2]
        if layer is not hidden[-1]:
            require_memory(examples.X.shape[0] * units * dtype.itemsize, "A hidden layer's values", "Use fewer rows.")
            examples = examples._replace(X=trainer.predict(examples.X, Readout.HIDDEN, options.n_jobs))
        elif is_supervised:
            trained[-2:] = learnt[2:]
    return trained


def search(
    job: native.Job, options: Escapes, layers: list[LayerSpec], examples: Examples, start: Arrays, seed: int
) -> tuple[Arrays, Floats]:
    """The best weights, and half the least mean squared error after each round."""
    outputs, y = len(start[-1]), densified(examples.chosen(examples.y))
    targets = y if y.ndim == 2 else y[:, None] == (np.arange(outputs) if outputs > 1 else 1)
    weights = np.ones(examples.size) if examples.weights is None else examples.chosen(examples.weights)
    population = options.population_size if options.solver == "genetic" else 0
    settings = Search(
        options.generations or options.max_iter,
        population,
        _SELECTIONS.index(options.selection),
        options.crossover_rate,
        options.mutation_rate,
        options.mutation_scale,
        options.temperature,
        options.tol,
        seed,
    )
    genome = np.concatenate([array.ravel() for array in start], dtype=np.float64)
    require_memory(2 * population * genome.nbytes + 8 * settings.max_rounds, "The search", "Lower population_size.")
    shares = weights / (2 * weights.sum())
    curve = native.search_weights(
        job, _dense(layers), examples, np.ascontiguousarray(targets, np.float64), shares, settings, genome
    )
    if not np.isfinite(curve[-1]):
        raise ValueError("The errors overflowed. Scale the features and targets to about 1.")
    if job.out_of_time() and not options._descent:
        warn_of_shortfall(
            f"max_time ran out after {len(curve)} of {settings.max_rounds} rounds, at a loss of {curve[-1]:.4g}."
        )
    parts = np.split(genome, np.cumsum([array.size for array in start[:-1]]))
    return [part.reshape(array.shape).astype(array.dtype) for part, array in zip(parts, start, strict=True)], curve
