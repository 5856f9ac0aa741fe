"""Runs each job until none of its allocations is left to refuse. failing_allocator.c must be preloaded."""

import ctypes
import gc
import sys
from pathlib import Path

from jobs import jobs

from fastml._core import native

allocator = ctypes.CDLL(None)
held, refusals, is_armed = (ctypes.c_long.in_dll(allocator, name) for name in ("held", "refusals", "is_armed"))


def watch_the_core():
    ours = [line for line in Path("/proc/self/maps").read_text().splitlines() if Path(native.__file__).name in line]
    ends = [int(end, 16) for line in ours for end in line.split()[0].split("-")]
    allocator.watch(ctypes.c_size_t(min(ends)), ctypes.c_size_t(max(ends)))
    native.set_smallest_chunk(0)


def fault_of_a_run(job):
    """What went wrong, if anything. It leaves the allocator armed if there was nothing left to refuse."""
    before, is_armed.value = held.value, True
    try:
        job()
    except MemoryError:
        fault = None
    except Exception as error:
        fault = repr(error)
    else:
        fault = None if is_armed.value else "no MemoryError"
    if held.value > before:
        gc.collect()
    return fault or (held.value > before and "a leak")


if __name__ == "__main__":
    watch_the_core()
    for name, job in jobs():
        print(name, file=sys.stderr, flush=True)  # for a crash
        is_armed.value = False
        gc.collect(), gc.freeze()
        while not is_armed.value:
            first = refusals.value
            if fault_of_a_run(job):  # unless Cython's cache of tracebacks grew, it will happen again
                refusals.value = first
                if fault := fault_of_a_run(job):
                    print(f"{name}, refusal {refusals.value}: {fault}")
    print(refusals.value)
