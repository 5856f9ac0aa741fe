"""Keeps the BLAS's threads from spinning on the cores that the core needs, while SciPy's optimisers run."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
