"""Keeps the BLAS's threads from spinning on the cores that the core needs, while SciPy's optimisers run."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def serial_blas_for(size: float, largest: float = 1500) -> AbstractContextManager[object]:
    """For matrices of that order. It keeps small ones on one thread by itself, and large ones repay its threads."""
    return serial_blas() if 32 < size < largest else nullcontext()
