"""Loads the compiled core, and chooses its CPU level."""

import os

try:
    import fastml._core._native as native
except ModuleNotFoundError as error:
    if error.name != "fastml._core._native":
        raise
    raise ImportError(
        "This is a source checkout of fastml, and its C core is not built. Run `make setup` here and use "
        "`.venv/bin/python`, or run `pip install .` and start Python from another directory."
    ) from error

__all__ = ["CPU_LEVELS", "native"]

CPU_LEVELS = ("baseline", "avx2", "avx512")

_cap = os.environ.get("FASTML_CPU") or CPU_LEVELS[-1]
if _cap not in CPU_LEVELS:
    raise ValueError(f"FASTML_CPU is {_cap!r}, but it must be one of {', '.join(CPU_LEVELS)}.")
native.cap_cpu_level(CPU_LEVELS.index(_cap))
