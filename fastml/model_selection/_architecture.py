"""ArchitectureSearchCV."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastml._base import sharing_docs
from fastml._parameters import AT_LEAST_ONE, AT_LEAST_TWO, Rule, one_of, sequence_of
from fastml._types import Data, Seed
from fastml.model_selection._adaptive import SEARCH_DOCS, AdaptiveSearch, Rounds
from fastml.neural_network import Dense

Design = tuple[Any, ...]  # of layers. A perceptron's are Dense, with one activation
_TOURNAMENT, _TRIES = 3, 50


def _width_name(layer: Any) -> str | None:
    return next((name for name in ("units", "filters") if hasattr(layer, name)), None)


@sharing_docs(search=SEARCH_DOCS)
class ArchitectureSearchCV(AdaptiveSearch):
    """An evolutionary search over a network's layers, widths and activations.

    Each generation's designs are mutations of the better ones so far, and train briefly. A design in the best
    1 / `factor` of those that had as many epochs trains again, for `factor` times as many, up to the network's
    `max_iter`. Each training is a row of `cv_results_`.

    Parameters
    ----------
    estimator : a network, or a pipeline that has one
        The first design is its `hidden_layer_sizes` and `activation`, or its `layers`, which must be given. Layers with
        no width stay as they are.
    n_generations, population_size : int, default=6 and 9
    widths : sequence of int, default=(8, 16, 32, 64, 128, 256)
    activations : sequence of str, default=("relu", "tanh", "logistic")
    max_layers : int, default=4
        That have a width, unless the first design has more.
    min_epochs : int, default=10
    factor : int, default=3
    %(search)s

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from fastml.neural_network import MLPClassifier
    >>> network = MLPClassifier((2,), learning_rate_init=0.02, random_state=0)
    >>> search = ArchitectureSearchCV(network, n_generations=3, cv=2, random_state=0)
    >>> bool(search.fit(*make_moons(200, noise=0.1, random_state=0)).best_score_ > 0.95)
    True
    """

    _rules: ClassVar[Mapping[str, Rule]] = dict.fromkeys(
        ("n_generations", "population_size", "max_layers", "min_epochs"), AT_LEAST_ONE
    ) | {
        "widths": sequence_of(AT_LEAST_ONE),
        "activations": sequence_of(one_of("relu", "tanh", "logistic", "identity")),
        "factor": AT_LEAST_TWO,
    }

    n_generations: int
    population_size: int
    widths: Sequence[int]
    activations: Sequence[str]
    max_layers: int
    min_epochs: int
    factor: int

    def __init__(
        self,
        estimator: Any,
        *,
        n_generations: int = 6,
        population_size: int = 9,
        widths: Sequence[int] = (8, 16, 32, 64, 128, 256),
        activations: Sequence[str] = ("relu", "tanh", "logistic"),
        max_layers: int = 4,
        min_epochs: int = 10,
        factor: int = 3,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def fit(self, X: Data, y: Data = None, **params: Any) -> Self:
        """Search, and then with `refit` train the best design on all the rows, for the epochs that it scored with."""
        # The epochs are cut short on purpose.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y, **params)

    def _network(self) -> tuple[str, bool, Design, int]:
        """The prefix of its parameters, whether it is a perceptron, its design and its epochs."""
        given = self.estimator.get_params()
        names = [name for name in given if name.rpartition("__")[2] in ("hidden_layer_sizes", "layers")]
        if len(names) != 1 or given[names[0]] is None:
            raise ValueError(
                "The estimator must be, or hold, one network with hidden_layer_sizes, or with its layers given."
            )
        prefix, layers = names[0].removesuffix(names[0].rpartition("__")[2]), given[names[0]]
        if is_perceptron := names[0].endswith("sizes"):
            layers = [Dense(int(units), given[f"{prefix}activation"]) for units in np.ravel(layers)]
        if not any(map(_width_name, layers)):
            raise ValueError("The network needs a hidden layer with a width, for the search to begin from.")
        return prefix, is_perceptron, tuple(layers), given[f"{prefix}max_iter"]

    def _mutated(self, design: Design, is_perceptron: bool, random: np.random.Generator) -> Design:
        """One layer changes its width or its activation, or is repeated. One that follows its like may go."""
        layers, places = list(design), [k for k, layer in enumerate(design) if _width_name(layer)]
        layer, move = design[place := random.choice(places)], random.integers(5)
        if move == 0 and hasattr(layer, "activation"):
            activation = str(random.choice(self.activations))
            for k in places if is_perceptron else [place]:
                layers[k] = replace(design[k], activation=activation)
        elif move == 1 and len(places) < self.max_layers:
            layers.insert(place, layer)
        elif move == 2 and place and type(design[place - 1]) is type(layer):
            del layers[place - random.integers(2)]
        else:
            layers[place] = replace(layer, **{str(_width_name(layer)): int(random.choice(self.widths))})
        return tuple(layers)

    def _offspring(
        self, ranked: list[Design], known: set[Design], is_perceptron: bool, random: np.random.Generator
    ) -> list[Design]:
        """Each is a tournament's winner, mutated until it is new."""
        children = []
        for _ in range(self.population_size - (len(known) == 1)):
            child = ranked[random.integers(len(ranked), size=_TOURNAMENT).min()]
            for tries in range(_TRIES):
                child = self._mutated(child, is_perceptron, random)
                if child not in known and (len(ranked) > 1 or tries >= 3):  # the first generation spreads widely
                    known.add(child)
                    children.append(child)
                    break
        return children

    def _rounds(self, random: np.random.Generator) -> Rounds:
        prefix, is_perceptron, first, most = self._network()
        epochs = [most]
        while epochs[0] // self.factor >= self.min_epochs:
            epochs.insert(0, epochs[0] // self.factor)

        def candidate(design: Design, rung: int) -> dict[str, Any]:
            shape = (
                {"hidden_layer_sizes": tuple(each.units for each in design), "activation": design[0].activation}
                if is_perceptron
                else {"layers": design}
            )
            return {prefix + name: value for name, value in (shape | {"max_iter": epochs[rung]}).items()}

        rungs: list[dict[Design, float]] = [{} for _ in epochs]
        known, ranked = {first}, [first]
        for generation in range(self.n_generations):
            entrants = [first] * (not generation) + self._offspring(ranked, known, is_perceptron, random)
            for rung, scores in enumerate(rungs):
                if entrants := [each for each in entrants if each not in scores]:
                    scores.update(zip(entrants, (yield [candidate(each, rung) for each in entrants]), strict=True))
                entrants = sorted(scores, key=scores.__getitem__, reverse=True)[: max(1, len(scores) // self.factor)]
            ranked = sorted(known, key=lambda design: [each.get(design, -np.inf) for each in rungs[::-1]], reverse=True)
            ranked = ranked[: self.population_size]
