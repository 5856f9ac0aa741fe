"""Models and settings side by side."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastml._types import Data
from fastml.ensemble import diversity
from fastml.model_selection import BiasVariance, Ranking
from fastml.plot._canvas import Axes, axes, legend, literal, name_axes, shown


def _in_order(values: list[Any]) -> list[Any]:
    distinct = list(dict.fromkeys(values))
    return sorted(distinct) if all(isinstance(each, Real) for each in distinct) else distinct


def search_map(
    search: Any, x: str = "gamma", y: str = "C", *, score: str | None = None, ax: Axes | None = None
) -> Axes:
    """The mean test score of `SVCCV`, `SVRCV` or a grid search for each pair of two parameters' values.

    A cell has the best over any other parameters, and the best cell has a star. A pipeline's prefixes may be left out.
    """
    check_is_fitted(search)
    results = search.cv_results_
    scores = [name.removeprefix("mean_test_") for name in results if name.startswith("mean_test_")]
    score = score or (search.refit if getattr(search, "refit", None) in scores else scores[0])
    known = list(dict.fromkeys(name for each in results["params"] for name in each))
    names = [next((each for each in known if name in (each, each.rpartition("__")[2])), None) for name in (x, y)]
    if None in names or f"mean_test_{score}" not in results:
        raise ValueError(f"The search has no {score!r} for {x!r} and {y!r}. It has {scores} for {known}.")
    columns, rows = ([each.get(name, "-") for each in results["params"]] for name in names)
    across, up = _in_order(columns), _in_order(rows)
    cells = np.full((len(up), len(across)), np.nan)
    np.fmax.at(cells, (list(map(up.index, rows)), list(map(across.index, columns))), results[f"mean_test_{score}"])
    ax = axes(ax)
    bar = ax.figure.colorbar(ax.imshow(cells, origin="lower", aspect="auto"), ax=ax)
    bar.set_label(f"mean test {score}", **literal())
    row, column = np.unravel_index(np.nanargmax(cells), cells.shape)
    ax.scatter(column, row, marker="*", s=150, color="C3")
    ax.set_xticks(range(len(across)), list(map(shown, across)), rotation=45 * (len(across) > 7), **literal())
    ax.set_yticks(range(len(up)), list(map(shown, up)), **literal())
    return name_axes(ax, *names)


def bias_variance(
    complexities: Data, results: Sequence[BiasVariance], *, name: str = "complexity", ax: Axes | None = None
) -> Axes:
    """The parts of the error against complexity, from a `bias_variance_decomposition` for each."""
    if not len(results) == len(complexities) > 0:
        raise ValueError(f"There are {len(complexities)} complexities, but {len(results)} results.")
    ax, are_numbers = axes(ax), all(isinstance(each, Real) for each in complexities)
    places = list(complexities) if are_numbers else range(len(results))
    labels = ["error", "bias and noise", "variance"] if results[0].bias_includes_noise else list(BiasVariance._fields)
    legend(ax, ax.plot(places, np.array([each[: len(labels)] for each in results]), marker="o"), labels)
    if not are_numbers:
        ax.set_xticks(places, list(map(shown, complexities)), **literal())
    return name_axes(ax, name, "loss")


def kappa_error(ensemble: Any, X: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """A point for each pair of an ensemble's classifiers. The lower left is best: different, and accurate."""
    found, ax = diversity(ensemble, X, y), axes(ax)
    first, second = np.triu_indices(len(found.error), 1)
    ax.scatter(
        found.kappa[first, second], (found.error[first] + found.error[second]) / 2, s=10, alpha=0.5, linewidths=0
    )
    return name_axes(ax, "kappa (agreement)", "mean error of the pair")


def critical_difference(ranking: Ranking, *, ax: Axes | None = None) -> Axes:
    """The mean ranks from `friedman_test`. A thick bar joins models that Nemenyi's test does not tell apart."""
    names = sorted(ranking.mean_ranks, key=ranking.mean_ranks.__getitem__)
    ranks, count, reach = (
        np.array([ranking.mean_ranks[name] for name in names]),
        len(names),
        ranking.critical_difference,
    )
    ends = ranks.searchsorted(ranks + reach) - 1
    groups = [
        (first, last) for first, last in enumerate(ends) if last > first and (not first or last > ends[first - 1])
    ]
    depth = len(groups) / 2 + (count + 1) // 2 + 0.5
    ax = axes(ax, (7, 1.2 + 0.3 * depth))
    for level, group in enumerate(groups):
        ax.plot(ranks[list(group)] + [-0.03, 0.03], [-(level + 1) / 2] * 2, color="C3", linewidth=4, zorder=3)
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        is_left = place < (count + 1) // 2
        edge, height = (
            float(1 if is_left else count),
            -(len(groups) / 2 + 1 + (place if is_left else count - 1 - place)),
        )
        edge += count * (-0.04 if is_left else 0.04)
        ax.plot([rank, rank, edge], [0, height, height], color="black", linewidth=1, clip_on=False)
        ax.text(edge, height, f" {name} ({rank:.2f}) ", ha="right" if is_left else "left", va="center", **literal())
    ax.set(xlim=(1, count), ylim=(-depth, 0), xticks=range(1, count + 1), yticks=[])
    ax.xaxis.tick_top()
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.set_title(f"mean rank (critical difference {reach:.2f}, p = {ranking.pvalue:.2g})", fontsize="medium")
    return ax
