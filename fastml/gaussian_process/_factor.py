"""Factorising a kernel matrix that rounding may have made singular."""

import math
from collections.abc import Callable

import numpy as np

from fastml._core import native

# As shares of the largest variance. The last is far more than rounding explains, in any matrix that fits in memory.
_JITTERS = (0.0, *(10.0**power for power in range(-15, -8)))


OVERFLOW = "The fit overflowed. Scale the features, and the targets too, for example with normalize_y=True."


class IndefiniteKernelError(np.linalg.LinAlgError):
    pass


def factorise(job: native.Job, fill: Callable[[], native.Triangle], least: float = 0) -> tuple[native.Triangle, float]:
    """The factor of the matrix that each call of `fill` gives, and the least jitter that its diagonal needed.

    `least` is a share of the largest variance to add in any case.
    """
    for share in (share for share in _JITTERS if share >= least):
        triangle, jitter = fill(), 0.0
        if share:
            jitter = share * (float(abs(triangle.diagonal()).max()) or 1.0)
            triangle.add_to_diagonal(jitter)
        if triangle.factorise(job) == triangle.size:
            return triangle, jitter
    raise IndefiniteKernelError(
        "The kernel is indefinite on these samples: its matrix is not positive definite, by more than rounding can "
        "explain. Use another kernel. ExpSineSquared is indefinite on several features, and Periodic is not."
    )


def half_log_determinant(factor: native.Triangle) -> float:
    return float(np.log(factor.diagonal()).sum())


def gaussian_constant(size: int) -> float:
    return size * math.log(2 * math.pi) / 2
