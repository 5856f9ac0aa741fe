"""BayesianNetwork."""

from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastml._base import Estimator, draw_seed, warn_of_shortfall
from fastml._columns import distinct_values
from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import COUNT, NON_NEGATIVE, NONE, RANDOM_STATE, RUN_RULES, Rule, check_parameters
from fastml._types import Data, Floats, Indices, Seed
from fastml.knowledge._structure import climb, counts_of
from fastml.knowledge._tables import (
    Codes,
    listed,
    named_columns,
    parents_first,
    parents_of,
    read_tables,
    written_table,
)

Evidence = Mapping[Any, Any] | None
_LESS_WIDE = "Observe more variables, ask about fewer, or use a network with fewer edges."
_EDGES = Rule("a list of (parent, child) pairs", lambda edges: np.iterable(edges) and hasattr(edges, "__len__"))


class _Network(NamedTuple):
    numbers: dict[Any, int]  # of the variables
    codes: list[Codes]
    sizes: list[int]
    core: native.BeliefNetwork


def _as_column(values: list[Any]) -> NDArray[Any]:
    is_plain = len(set(map(type, values))) == 1 and isinstance(values[0], (str, int, float))
    return np.array(values) if is_plain else np.fromiter(values, object)


class BayesianNetwork(Estimator[_Network]):
    """Discrete variables, each with a table of its probabilities given its parents, and exact answers about them.

    Parameters
    ----------
    edges : list of (parent, child), optional
        By default, `fit` finds them by hill-climbing on BIC. A column that is in no edge stands alone.
    alpha : float, default=1
        Is added to every count, so that what was never seen is not impossible.
    max_parents : int, optional
        For the edges that it finds.
    max_time : float, optional
        Seconds after which the search for edges stops, with a warning.

    Attributes
    ----------
    edges_ : list of (parent, child)
    values_ : dict
        Each variable's values.
    tables_ : dict
        A copy, in the form that `from_tables` takes.

    Examples
    --------
    >>> tables = {"rain": {True: 0.2, False: 0.8}, "lawn": {True: {"wet": 1.0}, False: {"wet": 0.25, "dry": 0.75}}}
    >>> network = BayesianNetwork.from_tables([("rain", "lawn")], tables)
    >>> round(network.query("rain", {"lawn": "wet"})[True], 6)
    0.5
    >>> network.most_probable({"lawn": "dry"})
    {'rain': False}
    """

    _rules: ClassVar[Mapping[str, Rule]] = RUN_RULES | {
        "edges": NONE | _EDGES,
        "alpha": NON_NEGATIVE,
        "max_parents": NONE | COUNT,
    }
    n_jobs = None
    verbose = False

    edges: Iterable[Any] | None
    alpha: float
    max_parents: int | None
    _names: list[Any]
    _values: list[list[Any]]
    _families: list[list[int]]  # each variable's parents, and then itself
    _chances: list[Floats]  # with an axis for each of those

    def __init__(
        self,
        edges: Iterable[Any] | None = None,
        *,
        alpha: float = 1.0,
        max_parents: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, frame: Data, y: Data = None) -> Self:
        """Count the tables in a data frame, or a mapping of columns.

        A row with a gap is left out only of the tables that need the missing value.
        """
        return self._run_fit(frame)

    @classmethod
    def from_tables(cls, edges: Iterable[Any], tables: Mapping[Any, Any]) -> Self:
        """A network with a table for each variable.

        Without parents, a table maps each value to its probability. With one, it maps each of the parent's values to
        such a mapping. With more, its keys are tuples, in the order of the edges. A value that a row omits has 0.
        """
        model = cls(list(edges))
        parents = parents_of(model.edges or (), list(tables), "table")
        values, chances = read_tables(tables, parents)
        model._keep_graph(parents, values)
        model._store(_chances=chances)
        return model

    def _keep_graph(self, parents: dict[Any, list[Any]], values: list[list[Any]]) -> None:
        numbers = {name: number for number, name in enumerate(parents)}
        families = [[numbers[each] for each in (*own, name)] for name, own in parents.items()]
        self._store(_names=list(parents), _values=values, _families=families, n_features_in_=len(values))

    def _fit(self, job: native.Job, *data: Any) -> None:
        columns = named_columns(data[0])
        names, values = list(columns), list(map(distinct_values, columns.values()))
        for number, dtype in enumerate(getattr(data[0], "dtypes", ())):  # a category that no row has is still possible
            if (declared := getattr(dtype, "categories", None)) is not None and hasattr(declared, "to_list"):
                values[number] = declared.to_list()
        if not all(values):
            raise ValueError(f"Column {names[values.index([])]!r} has no values, only gaps.")
        codes = np.array([Codes(name, own).of(columns[name]) for name, own in zip(names, values, strict=True)])
        sizes = list(map(len, values))
        levels = [size + (size in own) for size, own in zip(sizes, codes, strict=True)]  # with any gap
        if (edges := self.edges) is None:
            found = climb(job, codes, sizes, len(names) if self.max_parents is None else self.max_parents)
            edges = [(names[parent], names[child]) for parent, child in found]
            if job.out_of_time():
                warn_of_shortfall(f"max_time ran out while the edges were being found, with {len(found)} so far.")
        self._keep_graph(parents_of(edges, names, "column"), values)
        entries = sum(prod(levels[each] for each in family) for family in self._families)
        require_memory(
            32 * min(entries, 10**100), "Counting the tables", "Use fewer parents, or group the values into bins."
        )
        self._store(_chances=[self._smoothed(counts_of(codes, levels, each), each) for each in self._families])

    def _smoothed(self, counts: NDArray[Any], family: list[int]) -> Floats:
        weights = counts[tuple(slice(len(self._values[each])) for each in family)] + float(self.alpha)
        weights += ~weights.any(axis=-1, keepdims=True)
        return weights / weights.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]

    def _build_predictor(self) -> _Network:
        sizes, families = list(map(len, self._values)), self._families
        order = parents_first({own[-1]: own[:-1] for own in families})
        chances = np.concatenate(self._chances, axis=None, dtype=np.float64)
        if not (
            [own[-1] for own in families] == sorted(order) == list(range(len(self._names))) == list(range(len(sizes)))
            and [each.shape for each in self._chances] == [tuple(sizes[each] for each in own) for own in families]
            and all(len(set(own)) == len(own) for own in families)
            and min(sizes) > 0
            and 0 <= chances.min() <= chances.max() <= 1 + 1e-9
        ):
            raise ValueError("The model is damaged: its tables do not fit its variables.")
        starts, offsets = np.cumsum([[0, *map(len, families)], [0, *map(np.size, self._chances)]], axis=1)
        faintest = np.minimum.reduceat(np.where(chances > 0, chances, 1), offsets[:-1])
        with np.errstate(divide="ignore"):
            logs = np.log(chances)
        graph = (np.array(each, np.int64) for each in (sizes, order, np.concatenate(families), starts, offsets))
        return _Network(
            {name: number for number, name in enumerate(self._names)},
            list(map(Codes, self._names, self._values)),
            sizes,
            native.BeliefNetwork(*graph, chances, logs, faintest),
        )

    @property
    def edges_(self) -> list[tuple[Any, Any]]:
        check_is_fitted(self, "_chances")
        return [(self._names[parent], self._names[own[-1]]) for own in self._families for parent in own[:-1]]

    @property
    def values_(self) -> dict[Any, list[Any]]:
        check_is_fitted(self, "_chances")
        return dict(zip(self._names, map(list, self._values), strict=True))

    @property
    def tables_(self) -> dict[Any, Any]:
        check_is_fitted(self, "_chances")
        return {
            name: written_table(chances, [self._values[each] for each in family])
            for name, chances, family in zip(self._names, self._chances, self._families, strict=True)
        }

    def _number(self, name: Any) -> int:
        if (number := self._predictor.numbers.get(name)) is None:
            raise ValueError(f"{name!r} is an unknown variable. The network has {listed(self._names)}.")
        return number

    def _observed(self, evidence: Evidence) -> dict[int, int]:
        codes, observed = self._predictor.codes, {}
        for name, value in () if evidence is None else evidence.items():
            number = self._number(name)
            if (code := codes[number][value]) < len(codes[number]):
                observed[number] = code
        return observed

    def _infer(self, observed: dict[int, int], asked: list[int], *drawing: Any) -> tuple[float, Floats, Indices]:
        """The logarithm of the evidence's probability, the posterior, and any draws."""
        network = self._predictor
        entries = prod([network.sizes[each] for each in asked])
        require_memory(200 * min(entries, 10**100), "This query is too wide: its answer", _LESS_WIDE)
        refused, log, posterior, draws = network.core.infer(observed, asked, entries, *drawing)
        if refused:
            raise MemoryError(f"This query is too wide: its tables need {refused / 1e9:.3g} GB or more. {_LESS_WIDE}")
        if log == -np.inf and (asked or drawing):
            named = {self._names[number]: self._values[number][code] for number, code in observed.items()}
            raise ValueError(f"The evidence is impossible: {named} has probability 0 in this network.")
        return log, posterior, draws

    def query(self, variable: Any, evidence: Evidence = None) -> dict[Any, float]:
        """The probability of each of the variable's values, given a mapping from other variables to theirs.

        For a list of variables, the keys are tuples of their values. In the evidence, None or NaN is not known.
        """
        asked = list(map(self._number, variable if isinstance(variable, list) else [variable]))
        if not 0 < len(set(asked)) == len(asked):
            raise ValueError(f"Ask about one variable, or a list of different ones. Got {variable}.")
        keys = (
            product(*(self._values[each] for each in asked)) if isinstance(variable, list) else self._values[asked[0]]
        )
        return dict(zip(keys, self._infer(self._observed(evidence), asked)[1].tolist(), strict=True))

    def probability(self, evidence: Evidence) -> float:
        """Of all those values together."""
        return float(np.exp(self._infer(self._observed(evidence), [])[0]))

    def score(self, frame: Data, y: Data = None) -> float:
        """The mean over the rows of the logarithm of their probability. Gaps are summed over."""
        network, columns = self._predictor, named_columns(frame)
        if lacking := [name for name in self._names if name not in columns]:
            raise ValueError(f"The frame has no column for {listed(lacking)}.")
        codes = np.array([own.of(columns[name]) for name, own in zip(self._names, network.codes, strict=True)])
        is_whole = (network.sizes > codes.T).all(axis=1)
        whole = codes[:, is_whole]
        with np.errstate(divide="ignore"):
            total = sum(
                np.log(each[tuple(whole[own])]).sum() for each, own in zip(self._chances, self._families, strict=True)
            )
        for row, count in zip(*np.unique(codes.T[~is_whole], axis=0, return_counts=True), strict=True):
            total += count * self._infer({k: code for k, code in enumerate(row) if code < network.sizes[k]}, [])[0]
        return float(total / codes.shape[1])

    def most_probable(self, evidence: Evidence = None) -> dict[Any, Any]:
        """The most probable explanation: the values of all the other variables that are likeliest together."""
        observed = self._observed(evidence)
        chosen = self._infer(observed, [], 1, 0, True)[2].ravel().tolist()
        return {self._names[k]: self._values[k][code] for k, code in enumerate(chosen) if k not in observed}

    def sample(
        self, n_samples: int = 1, evidence: Evidence = None, random_state: Seed = None
    ) -> dict[Any, NDArray[Any]]:
        """Independent rows from the exact posterior, as a column for each variable. `pandas.DataFrame` takes them."""
        check_parameters("sample", {"n_samples": COUNT, "random_state": RANDOM_STATE}, locals())
        require_memory(32 * n_samples * len(self._predictor.sizes), "The samples", "Draw fewer at a time.")
        drawn = self._infer(self._observed(evidence), [], n_samples, draw_seed(random_state))[2]
        return {name: _as_column(self._values[k])[drawn[k]] for k, name in enumerate(self._names)}
