"""Time `fastml.ops.conv2d` against PyTorch's, and check it and its gradients: `python -m benchmarks.conv2d`."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from timeit import timeit

import numpy as np

from .race import report
from .race.launcher import PEERS_PYTHON, REPOSITORY, UNSET_VARIABLES
from .timing import best_time

Pair = tuple[int, int]
Calls = dict[str, Callable[[], object]]  # by the names in RESULTS

RESULTS = ("output", "input gradient", "weight gradient")
# What rounding may come to, as a share of a result's greatest value. A weight's gradient sums up to 400,000 terms.
TOLERANCES = {"float32": 1e-4, "float64": 1e-12}
START = "import sys; sys.path.append(sys.argv[1]); from benchmarks.conv2d import measure; measure(*sys.argv[2:])"
COLUMNS = "{:<58}{:>10}{:>10}{:>7}" + "{:>17}" * len(RESULTS)


@dataclass(frozen=True)
class Case:
    images: tuple[int, int, int, int]  # (n, height, width, channels)
    filters: int
    kernel: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    precision: str = "float32"

    def __str__(self) -> str:
        images, kernel, stride, padding, dilation = (
            "x".join(map(str, sizes)) for sizes in (self.images, self.kernel, *self.geometry)
        )
        return f"{images} -> {self.filters}, {kernel} s{stride} p{padding} d{dilation} {self.precision}"

    @property
    def geometry(self) -> tuple[Pair, Pair, Pair]:
        return self.stride, self.padding, self.dilation

    def arrays(self) -> list[np.ndarray]:
        """Return the images, the weights, and a gradient in the output."""
        n, *image, channels = self.images
        axes = zip(image, self.kernel, *self.geometry, strict=True)
        output = [(size + 2 * pad - gap * (taps - 1) - 1) // step + 1 for size, taps, step, pad, gap in axes]
        shapes = self.images, (*self.kernel, channels, self.filters), (n, *output, self.filters)
        rng = np.random.default_rng(0)
        return [rng.random(shape, self.precision) - 0.5 for shape in shapes]


def square(n: int, side: int, channels: int, filters: int, kernel: int, stride: int = 1, dilation: int = 1) -> Case:
    """Return a case that is padded to keep its size at a stride of 1."""
    sizes = kernel, stride, dilation * (kernel // 2), dilation
    return Case((n, side, side, channels), filters, *((size, size) for size in sizes))


TIMED = (
    square(1, 224, 3, 64, kernel=7, stride=2),
    square(32, 224, 3, 64, kernel=7, stride=2),
    square(1, 56, 64, 64, kernel=3),
    square(32, 56, 64, 64, kernel=3),
    square(32, 28, 128, 128, kernel=3),
    square(1, 14, 256, 256, kernel=3),
    square(32, 14, 256, 256, kernel=3),
    square(32, 7, 512, 512, kernel=3),
    square(1, 56, 256, 64, kernel=1),
    square(32, 56, 64, 256, kernel=1),
    square(32, 56, 64, 128, kernel=3, stride=2),
    square(64, 14, 32, 64, kernel=5),
    square(64, 28, 1, 32, kernel=3),
    square(64, 32, 3, 32, kernel=3),
    square(32, 28, 64, 64, kernel=3, dilation=2),
)
ODD = (
    Case((3, 13, 21, 19), 23, (3, 3), padding=(1, 1), precision="float64"),
    Case((2, 17, 10, 19), 5, (5, 2), stride=(2, 3), padding=(1, 0), precision="float64"),
    Case((4, 9, 12, 32), 19, (3, 3), padding=(4, 2), precision="float64"),
    Case((2, 15, 19, 3), 7, (2, 4), stride=(3, 2), padding=(3, 5), dilation=(3, 2), precision="float64"),
    Case((1, 5, 7, 1), 1, (1, 1), stride=(2, 2), padding=(2, 1), precision="float64"),
)


def fastml_calls(case: Case) -> Calls:
    from fastml import ops

    x, weights, gradient = case.arrays()
    return {
        "output": partial(ops.conv2d, x, weights, *case.geometry),
        "input gradient": partial(ops.conv2d_input_gradient, gradient, weights, x.shape, *case.geometry),
        "weight gradient": partial(ops.conv2d_weight_gradient, gradient, x, case.kernel, *case.geometry),
    }


def pytorch_calls(case: Case) -> Calls:
    import torch
    from torch.nn import grad

    x, weights, gradient = map(torch.from_numpy, case.arrays())
    x, gradient = x.permute(0, 3, 1, 2), gradient.permute(0, 3, 1, 2)
    weights = weights.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return {
        "output": partial(torch.conv2d, x, weights, None, *case.geometry),
        "input gradient": partial(grad.conv2d_input, x.shape, weights, gradient, *case.geometry),
        "weight gradient": partial(grad.conv2d_weight, x, weights.shape, gradient, *case.geometry),
    }


def save(calls_of: Callable[[Case], Calls], folder: Path) -> None:
    folder.mkdir()
    for index, case in enumerate(TIMED + ODD):
        calls = calls_of(case)
        seconds = best_time(calls["output"], timeit(calls["output"], number=1)) if case in TIMED else np.nan
        np.savez(folder / f"{index}.npz", seconds=seconds, **{name: call() for name, call in calls.items()})


def measure(library: str, folder: str) -> None:
    """Save each case's time and results. This runs in the library's own process."""
    if library == "fastml":
        return save(fastml_calls, Path(folder, library))
    import torch

    torch.set_flush_denormal(True)
    with torch.inference_mode():
        return save(pytorch_calls, Path(folder, library))


def relative_error(name: str, ours: np.ndarray, pytorchs: np.ndarray) -> float:
    expected = pytorchs.transpose((2, 3, 1, 0) if name == "weight gradient" else (0, 2, 3, 1))
    return float(abs(ours - expected).max() / abs(expected).max()) if ours.shape == expected.shape else np.inf


def compare(folder: str) -> bool:
    """Print the table, and return whether every result agrees with PyTorch's."""
    print(COLUMNS.format("times, their ratio, and relative errors", "fastml", "PyTorch", "ratio", *RESULTS))
    ratios, wrong, greatest = {}, [], dict.fromkeys(TOLERANCES, 0.0)
    for index, case in enumerate(TIMED + ODD):
        ours, theirs = (dict(np.load(Path(folder, library, f"{index}.npz"))) for library in ("fastml", "pytorch"))
        errors = [relative_error(name, ours[name], theirs[name]) for name in RESULTS]
        greatest[case.precision] = np.max([greatest[case.precision], *errors])
        if not np.max(errors) <= TOLERANCES[case.precision]:  # so NaN is wrong too
            wrong.append(case)
        timing = "", "", ""
        if case in TIMED:
            ratios[case] = theirs["seconds"] / ours["seconds"]
            timing = report.duration(ours["seconds"]), report.duration(theirs["seconds"]), f"{ratios[case]:.2f}"
        print(COLUMNS.format(str(case), *timing, *(f"{error:.1e}" for error in errors)))

    worst = min(ratios, key=ratios.__getitem__)
    mean = geometric_mean(ratios.values())
    print(f"\nPyTorch's time over fastml's: geometric mean {mean:.2f}x, worst {ratios[worst]:.2f}x ({worst})")
    print("Greatest relative error:", ", ".join(f"{error:.1e} in {name}" for name, error in greatest.items()))
    for case in wrong:
        print(f"Beyond rounding: {case}")
    return not wrong


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.conv2d", description=__doc__)
    parser.add_argument("--peers-python", type=Path, default=PEERS_PYTHON, help="default: that of .venv/peers")
    peers_python = parser.parse_args().peers_python
    if not peers_python.exists():
        parser.error(f"{peers_python} is missing. Install benchmarks/peers.txt there, or run `make race`.")

    print(report.machine(), flush=True)
    environment = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
    with tempfile.TemporaryDirectory() as folder:
        for library, python in (("fastml", sys.executable), ("pytorch", peers_python)):
            subprocess.run([python, "-P", "-c", START, REPOSITORY, library, folder], env=environment, check=True)
        sys.exit(0 if compare(folder) else 1)


if __name__ == "__main__":
    main()
