"""Time the tile product against NumPy's BLAS: `python -m benchmarks.matmul`."""

import time
from collections.abc import Callable
from functools import partial
from timeit import Timer

import numpy as np
from threadpoolctl import threadpool_info

# (m, k, n): large, small, and thin in each direction.
SHAPES = (
    (2048, 2048, 2048),
    (1000, 1000, 1000),
    (256, 256, 256),
    (64, 64, 64),
    (32, 74, 64),
    (200, 16, 100),
    (128, 784, 256),
    (4, 784, 256),
    (4000, 784, 10),
    (4000, 8, 512),
    (25, 50_000, 6),
)

# Each library's idle threads spin for a while, and would slow the other's.
SETTLING_SECONDS = 0.3


def gigaflops(multiply: Callable[..., object], a: np.ndarray, b: np.ndarray) -> float:
    time.sleep(SETTLING_SECONDS)
    operations = 2 * a.size * b.shape[1]
    calls = 1 + int(5e8 / operations)
    return operations * calls / min(Timer(partial(multiply, a, b)).repeat(15, calls)) / 1e9


def blas_kernels() -> str:
    pools = [pool for pool in threadpool_info() if "architecture" in pool]
    return ", ".join(sorted({f"{pool['internal_api']} {pool['architecture']}" for pool in pools}))


def main() -> None:
    from fastml.ops import matmul

    print(blas_kernels())
    print(f"{'GFLOP/s':>24}" + f"{'dtype':>9}{'fastml':>8}{'BLAS':>6}{'ratio':>7}" * 2)
    rng = np.random.default_rng(0)
    for m, k, n in SHAPES:
        print(f"{f'{m} x {k} x {n}':>24}", end="")
        for dtype in ("float32", "float64"):
            a, b = rng.random((m, k), dtype), rng.random((k, n), dtype)
            ours, theirs = gigaflops(matmul, a, b), gigaflops(np.matmul, a, b)
            print(f"{dtype:>9}{ours:8.0f}{theirs:6.0f}{ours / theirs:7.2f}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
