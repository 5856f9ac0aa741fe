"""Draws the README's chart, from the timed rows of the tables of docs/benchmarks.md."""

import re
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
TITLE = "Each dot is a workload, on two Intel Xeon cores (Ice Lake)"
# A pattern of workloads, and the column of their ratios.
JOBS = {
    "Kernel SVM: fit": ("svm/(fit|search)", 4),
    "Kernel SVM: predict": ("svm/predict|row/sv", 4),
    "Linear SVM: fit": ("linear/", 4),
    "Perceptron: fit": ("mlp/(?!predict)", 4),
    "Perceptron: predict": ("mlp/predict|row/mlp", 4),
    "CNN: fit": ("cnn/", 3),
    "CNN: predict": ("image/", 3),
    "Gaussian process: fit": ("gp/(fit|gradient)", 5),
    "Gaussian process: predict": ("gp/(predict|one|update)", 5),
    "Frozen model: one row": ("frozen/", 4),
}


def ratios(pattern: str, column: int) -> list[float]:
    rows = (line.replace("| |", "|  |").split(" | ") for line in (DOCS / "benchmarks.md").read_text().splitlines())
    return [
        float(row[column].strip(" |"))
        for row in rows
        if len(row) > column and re.match(rf"\| `({pattern})", row[0]) and row[1].endswith("s")
    ]


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 10})
    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for place, found in enumerate(ratios(*job) for job in JOBS.values()):
        ax.barh(place, geometric_mean(found) - 1, 0.6, left=1, color="#9ecae1")
        ax.plot(found, [place] * len(found), "o", color="#08519c", markersize=4)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(
        xscale="log",
        xlim=(0.9, 60),
        xlabel="Times as fast as the fastest other library. Bars are geometric means.",
        title=TITLE,
    )
    ax.set_xticks(ticks := [1, 2, 3, 5, 10, 20, 50], map(str, ticks))
    ax.set_yticks(range(len(JOBS)), JOBS)
    ax.minorticks_off()
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "race.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
