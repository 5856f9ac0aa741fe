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


class _Scores(dict[tuple[int, frozenset[int]], float]):
    """The BIC of each variable with each set of parents, found when it is first needed."""

    def __init__(self, codes: Indices, sizes: Sequence[int], max_parents: int) -> None:
        self.codes, self.sizes, self.max_parents = codes, sizes, max_parents

    def __missing__(self, key: tuple[int, frozenset[int]]) -> float:
        (child, parents), rows = key, self.codes.shape[1]
        size = self.sizes[child]
        penalty = log(rows) / 2 * (size - 1) * prod(self.sizes[each] for each in parents)
        # Not even a perfect fit could pay a greater penalty than this.
        if len(parents) > self.max_parents or (parents and (size == 1 or penalty > -self[child, frozenset()])):
            return -np.inf
        counts = counts_of(self.codes, self.sizes, [*sorted(parents), child]).reshape(-1, size)
        totals = counts.sum(axis=1)
        return self.setdefault(key, float(xlogy(counts, counts).sum() - xlogy(totals, totals).sum()) - penalty)

    def gains(self, child: int, parents: frozenset[int]) -> list[float]:
        """From adding or dropping each other variable as a parent."""
        now = self[child, parents]
        return [
            self[child, parents ^ {each}] - now if each != child and size > 1 else -np.inf
            for each, size in enumerate(self.sizes)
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
    scores, count = _Scores(codes, sizes, max_parents), len(sizes)
    gains: Floats = np.full((count, count), -np.inf)
    edges, lead = np.zeros((count, count), bool), 0.0
    visited: list[frozenset[tuple[int, int]]] = [frozenset()]  # the best graph, and those since
    changed: Sequence[int] = range(count)
    while len(visited) <= _PATIENCE and not job.out_of_time():
        for child in takewhile(lambda _: not job.out_of_time(), changed):
            gains[:, child] = scores.gains(child, frozenset(np.flatnonzero(edges[:, child]).tolist()))
        paths = _longer_paths(edges)
        toggles, turns = np.where(edges.T | paths.T, -np.inf, gains), np.where(edges & ~paths, gains + gains.T, -np.inf)
        moves = np.array([toggles, turns])
        while moves.max() > -np.inf:
            reverses, parent, child = move = tuple(map(int, np.unravel_index(moves.argmax(), moves.shape)))
            if (
                graph := visited[-1] ^ {(parent, child), (child, parent) if reverses else (parent, child)}
            ) not in visited:
                break
            moves[move] = -np.inf
        else:
            break
        edges[parent, child], edges[child, parent] = not edges[parent, child], reverses
        changed, lead = (child, parent) if reverses else (child,), lead + moves[move]
        visited, lead = ([graph], 0.0) if lead > _LEAST_GAIN else ([*visited, graph], lead)
    return sorted(visited[0])
