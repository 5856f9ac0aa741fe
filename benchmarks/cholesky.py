"""Time the Cholesky factorisation against SciPy's LAPACK: `python -m benchmarks.cholesky`."""

import time
from collections.abc import Callable
from functools import partial
from timeit import timeit

import numpy as np
from scipy import linalg

from .matmul import SETTLING_SECONDS, blas_kernels
from .timing import best_time
from .workload import PRECISIONS

SIZES = (16, 32, 64, 128, 256, 500, 1000, 2000, 4000, 8000)


def definite_matrix(n: int, precision: str) -> np.ndarray:
    """Return a matrix whose diagonal dominates, so that its factor holds no denormal numbers."""
    half = np.random.default_rng(0).random((n, n), precision)
    return half + half.T + 2 * n * np.eye(n, dtype=precision)


def gigaflops(factorise: Callable[[np.ndarray], object], a: np.ndarray) -> float:
    time.sleep(SETTLING_SECONDS)
    call = partial(factorise, a)
    return len(a) ** 3 / 3 / best_time(call, timeit(call, number=1)) / 1e9


def main() -> None:
    from fastml.ops import cholesky

    lapack = partial(linalg.cholesky, lower=True, check_finite=False)
    print(f"GFLOP/s, counting n^3 / 3. SciPy has the quicker memory order, on {blas_kernels()}.\n")
    print("| n |" + "".join(f" fastml {precision} | SciPy {precision} | ratio |" for precision in PRECISIONS))
    print("|" + " ---: |" * (1 + 3 * len(PRECISIONS)))
    for n in SIZES:
        print(f"| {n} |", end="")
        for precision in PRECISIONS:
            a = definite_matrix(n, precision)
            ours, theirs = gigaflops(cholesky, a), max(gigaflops(lapack, a), gigaflops(lapack, a.T))
            print(f" {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} |", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
