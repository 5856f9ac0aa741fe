"""Counting a table of codes, and searching for the edges with the best BIC."""

from collections.abc import Sequence
from itertools import takewhile
from math import log, prod

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from fastml._core import native
from fastml._types import Floats, Indices

# From a peak, the search goes on for this many moves to graphs that it has not seen, as a wrong direction often needs.
_PATIENCE = 100
_LEAST_GAIN = 1e-6


def counts_of(codes: Indices, sizes: Sequence[int], variables: Sequence[int]) -> Indices:
    """How often each combination occurs. `codes` has a row for each variable."""
    shape, cells = [sizes[each] for each in variables], codes[variables[0]]
    for each in variables[1:]:
        cells = cells * sizes[each] + codes[each]
    return np.bincount(cells, minlength=prod(shape)).reshape(shape)


def _log_likelihood(counts: Indices) -> float:
    """Of the last axis's variable, given the others."""
    totals = counts.sum(axis=-1)
    return float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum())


class _Gains(dict[tuple[int, frozenset[int], int], float]):
    """The BIC that a variable with some parents gains from one more, on the rows that have no gap in any of them."""

    def __init__(self, codes: Indices, sizes: Sequence[int], max_parents: int) -> None:
        self.codes, self.sizes, self.max_parents = codes, sizes, max_parents
        self.levels = np.maximum(sizes, codes.max(axis=1) + 1).tolist()  # with any gap

    def _more_parameters(self, child: int, parents: frozenset[int], added: int) -> int:
        return (self.sizes[child] - 1) * (self.sizes[added] - 1) * prod(self.sizes[each] for each in parents)

    def __missing__(self, key: tuple[int, frozenset[int], int]) -> float:
        child, parents, added = key
        family = [added, *sorted(parents), child]
        counts = counts_of(self.codes, self.levels, family)[tuple(slice(self.sizes[each]) for each in family)]
        penalty = self._more_parameters(*key) * log(max(2, counts.sum())) / 2
        return self.setdefault(key, _log_likelihood(counts) - _log_likelihood(counts.sum(axis=0)) - penalty)

    def _of_adding(self, child: int, parents: frozenset[int], added: int) -> float:
        """A table that not even a perfect fit could pay for is not counted."""
        rows = self.codes.shape[1]
        most = rows * log(min(self.sizes[child], self.sizes[added]))
        could_pay = 0 < self._more_parameters(child, parents, added) * log(rows) / 2 <= most
        return (
            self[child, parents, added] if could_pay and added != child and len(parents) < self.max_parents else -np.inf
        )

    def of_toggling(self, child: int, parents: frozenset[int]) -> list[float]:
        """Each other variable as a parent."""
        return [
            -self[child, parents - {each}, each] if each in parents else self._of_adding(child, parents, each)
            for each in range(len(self.sizes))
        ]


def _longer_paths(edges: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether two edges or more lead from the row's variable to the column's."""
    found = np.zeros_like(edges)
    # A variable goes after its children, so that they are complete.
    waiting, ready = edges.sum(axis=1), list(np.flatnonzero(~edges.any(axis=1)))
    for child in ready:
        for parent in np.flatnonzero(edges[:, child]):
            found[parent] |= found[child] | edges[child]
            waiting[parent] -= 1
            if not waiting[parent]:
                ready.append(parent)
    return found


def climb(job: native.Job, codes: Indices, sizes: Sequence[int], max_parents: int) -> list[tuple[int, int]]:
    """From no edges, by always adding, dropping or reversing the one that gains most."""
    scores, count = _Gains(codes, sizes, max_parents), len(sizes)
    gains: Floats = np.full((count, count), -np.inf)
    edges, lead = np.zeros((count, count), bool), 0.0
    visited: list[frozenset[tuple[int, int]]] = [frozenset()]  # the best graph, and those since
    seen = set(visited)  # with gaps, the gains round a loop of graphs need not add up to zero
    changed: Sequence[int] = range(count)
    while len(visited) <= _PATIENCE and not job.out_of_time():
        for child in takewhile(lambda _: not job.out_of_time(), changed):
            gains[:, child] = scores.of_toggling(child, frozenset(np.flatnonzero(edges[:, child]).tolist()))
        paths = _longer_paths(edges)
        toggles, turns = np.where(edges.T | paths.T, -np.inf, gains), np.where(edges & ~paths, gains + gains.T, -np.inf)
        moves = np.array([toggles, turns])
        while moves.max() > -np.inf:
            reverses, parent, child = move = tuple(map(int, np.unravel_index(moves.argmax(), moves.shape)))
            if (graph := visited[-1] ^ {(parent, child), (child, parent) if reverses else (parent, child)}) not in seen:
                break
            moves[move] = -np.inf
        else:
            break
        edges[parent, child], edges[child, parent] = not edges[parent, child], reverses
        changed, lead = (child, parent) if reverses else (child,), lead + moves[move]
        seen.add(graph)
        visited, lead = ([graph], 0.0) if lead > _LEAST_GAIN else ([*visited, graph], lead)
    return sorted(visited[0])
