"""Running out of memory, and running for a long time."""

import ctypes
import gc
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from reference import printed_by
from zoo import CASES, fitted, forms, quietly_fitted, readings, seeded_clone

HERE = Path(__file__).parent
FITS, PREDICTIONS = 10_000, 1_000_000

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="they look into glibc's allocator")


def test_each_allocation_that_fails_is_a_memory_error_and_leaks_nothing(tmp_path):
    library = tmp_path / "failing.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", HERE / "failing_allocator.c", "-o", library], check=True)
    environment = os.environ | {"LD_PRELOAD": str(library), "PYTHONPATH": f"{HERE}:{HERE.parent}"}
    code = "import runpy; runpy.run_module('fail_allocations', run_name='__main__')"
    *faults, refusals = printed_by(code, env=environment, timeout=1800).splitlines()
    assert faults == []
    assert int(refusals) > 1000


class Usage(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("_", 4 * ctypes.c_size_t), ("mapped", ctypes.c_size_t), ("__", 2 * ctypes.c_size_t),
                ("in_use", ctypes.c_size_t), ("___", 2 * ctypes.c_size_t))  # fmt: skip


def memory_in_use():
    """Python's small blocks, and malloc's bytes."""
    gc.collect(), sys._clear_type_cache()  # which keeps thousands of attributes' names
    read = ctypes.CDLL(None).mallinfo2
    read.restype = Usage
    usage = read()
    return sys.getallocatedblocks(), usage.mapped + usage.in_use


def assert_flat(call, count):
    """A leak grows in each stretch, and caches that fill do not."""
    for _ in range(8):
        before = memory_in_use()
        for _ in range(count):
            call()
        blocks, size = (now - then for now, then in zip(memory_in_use(), before, strict=True))
        if blocks < count / 2 and size < 16 * count:
            return
    pytest.fail(f"{count} calls took {blocks} more blocks and {size} more bytes")


@pytest.fixture(autouse=True)
def _quick_collections():
    gc.freeze()
    yield
    gc.unfreeze()


# Dask's threads move malloc's count by more than a leak would.
@pytest.mark.parametrize("name", [name for name in CASES if name != "cascade-svc"])
def test_fits_leave_memory_flat(name):
    model, X, y = CASES[name]
    model = seeded_clone(model)
    assert_flat(lambda: quietly_fitted(model, X, y), 2 + FITS // len(CASES))


@pytest.mark.parametrize("name", CASES)
def test_predictions_leave_memory_flat(name):
    row = fitted(name)[1][:1]
    methods = [method for model in forms(name).values() for method in readings(model).values()]
    for method in methods:
        assert_flat(lambda: method(row), 1 + PREDICTIONS // len(CASES) // len(methods))  # noqa: B023
