"""Volterra."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations_with_replacement, permutations
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastml._core import native
from fastml._memory import require_memory
from fastml._parameters import BOOLEAN, Rule
from fastml._types import Floats, Indices
from fastml.sysid._equation import ONE, Equation
from fastml.sysid._model import EquationPlant, with_shared_docs
from fastml.sysid._search import regress
from fastml.sysid._terms import MOST_TERMS, Factor, Structure, Term, check_count, table_of


@with_shared_docs
class Volterra(EquationPlant):
    """A(q) y = a polynomial in the inputs' recent values + e, by least squares.

    Parameters
    ----------
    memory : int or list of int, default=5
        How many values of each input count.
    degree : int, default=2
    %(delay)s
    diagonal : bool, default=False
        Whether to keep only each value's own powers, and no products of different ones.
    na : int, default=0
        How many past outputs count, linearly. A few can stand for a long memory.
    %(threads)s

    Attributes
    ----------
    kernels_ : list of ndarray
        For each degree from 0, a symmetric array with that many axes: y[t] has `kernels_[2][i, j] u[t - delay - i]
        u[t - delay - j]` for all i and j. Several inputs' values lie one after another along each axis. In the diagonal
        form, each is just its diagonal.
    a_, noise_variance_, n_initial_

    Examples
    --------
    >>> import numpy as np
    >>> u = np.random.default_rng(0).standard_normal(100)
    >>> Volterra(2, 2, delay=0).fit(u, u * np.roll(u, 1)).kernels_[2].round(6) + 0
    array([[0. , 0.5],
           [0.5, 0. ]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **EquationPlant._rules,
        "memory": EquationPlant._rules["nb"],
        "diagonal": BOOLEAN,
    }
    _model_attributes = frozenset({"a_"})

    memory: Any
    degree: int
    diagonal: bool
    a_: Floats
    _table: Indices  # its terms are of the standardised inputs, and end with the constant
    _weights: Floats
    _centres: Floats
    _scales: Floats
    _is_diagonal: bool

    def __init__(
        self,
        memory: Any = 5,
        degree: int = 2,
        delay: Any = 1,
        *,
        diagonal: bool = False,
        na: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _structure(self) -> Structure:
        return Structure.of(self.na, self.memory, self.delay, self.n_features_in_)

    def _input_terms(self, structure: Structure) -> tuple[Term, ...]:
        factors, degree = structure.input_factors, self.degree
        check_count(
            len(factors) * degree if self.diagonal or degree > MOST_TERMS else math.comb(len(factors) + degree, degree)
        )
        if self.diagonal:
            return (*structure.input_powers(degree), ())
        return (*[term for size in range(1, degree + 1) for term in combinations_with_replacement(factors, size)], ())

    def _fit(self, job: native.Job, *data: Any) -> None:
        record = self._open_record(job, data[0], data[1], spare=1)
        terms, scale = self._input_terms(record.structure), float(record.scales[0])
        weights, squares = regress(record, terms + record.structure.past_outputs)
        a, weights = np.concatenate([ONE, -weights[len(terms) :]]), scale * weights[: len(terms)]
        weights[-1] += record.centres[0] * a.sum()
        self._store(
            a_=a,
            noise_variance_=squares / record.samples * scale * scale,
            _table=table_of(terms),
            _weights=weights,
            _centres=record.centres[1:],
            _scales=record.scales[1:],
            _is_diagonal=self.diagonal,
        )

    def _build_predictor(self) -> Equation:
        return Equation.of(self.a_, ONE, self._table, self._weights, self._centres, self._scales)

    def _plain_weights(self) -> dict[Term, float]:
        """Of the same products, but of the inputs as they were given."""
        expansions: list[dict[Term, float]] = []
        for earlier, channel, lag in self._table[:-1].tolist():
            centre, scale = self._centres[channel - 1], self._scales[channel - 1]
            own = defaultdict[Term, float](float)
            expansions.append(own)
            for term, share in expansions[earlier].items() if earlier >= 0 else [((), 1.0)]:
                own[(*term, (channel, lag))] += share / scale
                own[term] -= share * centre / scale
        plain: dict[Term, float] = defaultdict(float, {(): self._weights[-1]})
        for weight, expansion in zip(self._weights, expansions, strict=False):
            for term, share in expansion.items():
                plain[term] += weight * share
        return plain

    @property
    def kernels_(self) -> list[Floats]:
        check_is_fitted(self)
        plain = self._plain_weights()
        places: dict[Factor, int] = {
            factor: k for k, factor in enumerate(sorted(term[0] for term in plain if len(term) == 1))
        }
        axes = [min(size, 1) if self._is_diagonal else size for size in range(1 + max(map(len, plain)))]
        require_memory(8.0 * len(places) ** axes[-1], "The highest kernel", "Lower the degree.")
        kernels = [np.zeros((len(places),) * count) for count in axes]
        for term, weight in plain.items():
            indexes = [places[factor] for factor in term[: axes[len(term)]]]
            copies = set(permutations(indexes))
            for copy in copies:
                kernels[len(term)][copy] = weight / len(copies)
        for kernel in kernels:
            kernel.flags.writeable = False
        return kernels
