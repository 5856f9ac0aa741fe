"""Refuses a job that cannot fit before it starts."""

from fastml._core import native

# Smaller jobs do not repay asking the system.
_ALWAYS_FITS = 100e6


def fits_in_memory(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= native.free_memory()


def require_memory(size: float, purpose: str, way_out: str) -> None:
    if not fits_in_memory(size):
        free = native.free_memory()
        raise MemoryError(f"{purpose} needs {size / 1e9:.4g} GB, but only {free / 1e9:.1f} GB is free. {way_out}")
