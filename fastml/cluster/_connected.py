"""Hierarchical clustering in which only clusters that a graph joins may merge."""

import heapq
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastml._base import warn_caller
from fastml._types import Floats, Indices

# Between the rows of two lists: either each with its own, or all with all.
Measure = Callable[[Indices, Indices, bool], Floats]


def edges_of(connectivity: Any, rows: int, measure: Measure) -> tuple[Indices, Indices, int]:
    """Each edge once, and the number of components. Every two of those get an edge between their nearest rows."""
    graph: Any = sp.csr_array(connectivity).astype(bool)
    graph.eliminate_zeros()
    if graph.shape != (rows, rows):
        raise ValueError(f"Wrong shape for connectivity matrix: {graph.shape} when X has {rows} rows.")
    count, labels = connected_components(graph, directed=False)
    pairs = [np.array(sp.triu(graph + graph.T, 1).nonzero())]
    if count > 1:
        warn_caller(
            f"the number of connected components of the connectivity matrix is {count} > 1. Completing it to avoid "
            "stopping the tree early: each two are joined at their nearest rows."
        )
    for first, second in combinations([np.flatnonzero(labels == label) for label in range(count)], 2):
        i, j = divmod(measure(first, second, False).argmin(), len(second))
        pairs.append(np.array([[first[i]], [second[j]]]))
    return *np.hstack(pairs), count  # type: ignore[return-value]


def link_connected(X: Floats, firsts: Indices, seconds: Indices, lengths: Floats, linkage: str) -> Floats:
    """Linkages other than Ward's go by the graph's edges alone. The heights need not rise."""
    rows = len(X)
    near: list[dict[int, float]] = [{} for _ in range(rows)]
    heap = list(
        zip(lengths.tolist(), np.minimum(firsts, seconds).tolist(), np.maximum(firsts, seconds).tolist(), strict=True)
    )
    for length, a, b in heap:
        near[a][b] = near[b][a] = length
    heapq.heapify(heap)
    sizes, merges = np.ones(2 * rows - 1), list[tuple[float, ...]]()
    centroids = np.vstack([X - X[0], X[1:]]) if linkage == "ward" else X
    while len(merges) < rows - 1:
        height, a, b = heapq.heappop(heap)
        if b not in near[a]:
            continue
        new, total = len(near), sizes[a] + sizes[b]
        sizes[new], share, joined = total, float(sizes[b] / total), near[a] | near[b]
        del joined[a], joined[b]
        if linkage == "ward":
            centroids[new] = centroids[a] + share * (centroids[b] - centroids[a])
            others = np.array(list(joined), np.intp)
            costs = ((centroids[others] - centroids[new]) ** 2).sum(axis=1) / (1 / sizes[others] + 1 / total)
            joined = dict(zip(joined, np.sqrt(2 * costs).tolist(), strict=True))
        for other in near[a].keys() & near[b].keys() if linkage != "ward" else ():
            pair = near[a][other], near[b][other]
            weighted = pair[0] + share * (pair[1] - pair[0])
            joined[other] = {"single": min(pair), "complete": max(pair), "average": weighted}[linkage]
        for other, length in joined.items():
            near[other].pop(a, None)
            near[other].pop(b, None)
            near[other][new] = length
            heapq.heappush(heap, (length, other, new))
        near[a], near[b] = {}, {}
        near.append(joined)
        merges.append((a, b, height, total))
    return np.array(merges)
