"""Peak resident memory, where Linux's /proc can tell it."""

import ctypes
import gc
from contextlib import suppress
from pathlib import Path


def reset_peak() -> bool:
    """Lower this process's recorded peak to its present size, and say whether the system allowed it."""
    gc.collect()
    # Freed pages that glibc keeps would be reused without showing as growth.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


def peak() -> int:
    """Return the peak since `reset_peak` last succeeded, in bytes."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
