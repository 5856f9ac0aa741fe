"""Time networks or a Gaussian process against the cores' FMA limit: `python -m benchmarks.fma_limit [mlp|gp]`."""

import ctypes
import subprocess
import tempfile
import warnings
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from timeit import repeat

import numpy as np
from joblib import cpu_count
from sklearn.exceptions import ConvergenceWarning

from .contenders import FASTML
from .trial import prepare
from .workload import PRECISIONS
from .workloads import BY_NAME, mlp

SOURCE = Path(__file__).with_suffix(".c")
C_TYPES = {"float32": "float", "float64": "double"}
# About 40 ms a sample: long beside waking a thread, and short enough that some sample has the cores to itself.
ROUNDS = 10_000_000
LIMIT_SAMPLES = 25

# The widths from input to output, and the batch size.
NETWORKS = (
    ((784, 256, 128, 10), 128),
    ((1024, 1024, 1024, 10), 256),
    ((512, 512, 512, 10), 200),
    ((2048, 2048, 10), 512),
)
BATCHES_PER_EPOCH = 40
FIT_SECONDS = 1.0  # at the limit
FIT_SAMPLES = 3

GRADIENT = BY_NAME["gp/gradient-4000"]
GRADIENT_SAMPLES = 10


@cache
def fma_limit(precision: str) -> float:
    """Return the GFLOP/s of all usable cores at once, when they do nothing but multiply-adds in registers."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "fma_limit.so")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", f"-DREAL={C_TYPES[precision]}"]
        subprocess.run(["cc", *flags, SOURCE, "-o", library], check=True)
        multiply_add = ctypes.CDLL(library).multiply_add
    multiply_add.argtypes, multiply_add.restype = [ctypes.c_long], ctypes.c_double

    cores = cpu_count()
    with ThreadPoolExecutor(cores) as pool:  # ctypes releases the GIL
        seconds = min(repeat(lambda: list(pool.map(multiply_add, [ROUNDS] * cores)), number=1, repeat=LIMIT_SAMPLES))
    return cores * ROUNDS * multiply_add(1) / seconds / 1e9


def operations_per_row(widths: tuple[int, ...]) -> int:
    """Count each layer's forward product, its weights' gradient and, except in the first, its input's gradient."""
    sizes = [inputs * outputs for inputs, outputs in pairwise(widths)]
    return 2 * (3 * sum(sizes) - sizes[0])


def training_gigaflops(widths: tuple[int, ...], batch_size: int, precision: str) -> float:
    """Return the rate of a whole `fit`, with its validation, initialisation and optimiser."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((BATCHES_PER_EPOCH * batch_size, widths[0]), precision)
    y = rng.integers(widths[-1], size=len(X))
    epoch_gigaflops = len(X) * operations_per_row(widths) / 1e9
    epochs = max(1, round(FIT_SECONDS * fma_limit(precision) / epoch_gigaflops))
    model = FASTML.estimator_class("neural_network.MLPClassifier")(**mlp(widths[1:-1], batch_size, epochs))
    return epochs * epoch_gigaflops / min(repeat(lambda: model.fit(X, y), number=1, repeat=FIT_SAMPLES))


def print_gradient() -> None:
    """Count n^3 operations: a third for the Cholesky factor, and two thirds for the inverse."""
    limit = fma_limit("float64")
    trial = prepare(GRADIENT, FASTML, GRADIENT.load("float64"))
    seconds = min(repeat(trial.call, number=1, repeat=GRADIENT_SAMPLES))
    rate = GRADIENT.n_train**3 / seconds / 1e9
    print(f"FMA limit of {cpu_count()} cores in float64: {limit:.0f} GFLOP/s")
    print(f"{GRADIENT.name}: {seconds:.3f} s, {rate:.0f} GFLOP/s, {rate / limit:.0%} of the limit")


def print_networks() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{'GFLOP/s':<32}" + "".join(f"{precision:>9}{'share':>7}" for precision in PRECISIONS))
    limits = "".join(f"{fma_limit(precision):9.0f}{1:7.0%}" for precision in PRECISIONS)
    print(f"FMA limit of {cpu_count()} cores".ljust(32) + limits)
    for widths, batch_size in NETWORKS:
        print(f"{'-'.join(map(str, widths))}, batch {batch_size}".ljust(32), end="")
        for precision in PRECISIONS:
            rate = training_gigaflops(widths, batch_size, precision)
            print(f"{rate:9.0f}{rate / fma_limit(precision):7.0%}", end="", flush=True)
        print()


def main() -> None:
    reports = {"mlp": print_networks, "gp": print_gradient}
    parser = ArgumentParser(prog="python -m benchmarks.fma_limit", description=__doc__)
    parser.add_argument("family", nargs="?", choices=reports, default="mlp", help="default: %(default)s")
    reports[parser.parse_args().family]()


if __name__ == "__main__":
    main()
