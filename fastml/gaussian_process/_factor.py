"""Factorising a kernel matrix that rounding may have made singular."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fastml._core import native

# As shares of the largest variance. The last is far more than rounding explains, in any matrix that fits in memory.
JITTERS = (0.0, *(10.0**power for power in range(-15, -8)))


OVERFLOW = "The fit overflowed. Scale the features, and the targets too, for example with normalize_y=True."


class IndefiniteKernelError(np.linalg.LinAlgError):
    pass


def factors(
    job: native.Job, fill: Callable[[], native.Triangle], shares: Sequence[float] = JITTERS, variance: float = 0
) -> Iterator[tuple[native.Triangle, float]]:
    """Factors of the matrix that each call of `fill` gives, with rising jitters on its diagonal, and those jitters.

    They are `shares` of `variance`, or else of the diagonal's largest entry. There is at least one.
    """
    found = False
    for share in shares:
        triangle, jitter = fill(), 0.0
        if share:
            jitter = share * (variance or float(abs(triangle.diagonal()).max()) or 1.0)
            triangle.add_to_diagonal(jitter)
        if triangle.factorise(job) == triangle.size:
            found = True
            yield triangle, jitter
    if not found:
        raise IndefiniteKernelError(
            "The kernel is indefinite on these samples: its matrix is not positive definite, even with jitter. Add "
            "noise, with alpha or a WhiteKernel, or change the kernel. On several features, for example, use Periodic "
            "in place of ExpSineSquared."
        )


def gaussian_constant(size: int) -> float:
    return size * math.log(2 * math.pi) / 2
