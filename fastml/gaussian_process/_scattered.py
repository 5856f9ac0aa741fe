"""Rows that lie in parts elsewhere. Each part is sent the kernel and the inducing points, and sends back its sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from fastml._core import native
from fastml._samples import check_finite
from fastml._types import Data, Floats
from fastml.gaussian_process._bound import Rows, Setting
from fastml.gaussian_process._prior import make_prior
from fastml.gaussian_process._targets import Scaling

Total: TypeAlias = Callable[[Callable[[Data, Data], tuple[Any, ...]]], tuple[Any, ...]]


def _moments(about: Scaling, X: Data, y: Data) -> tuple[Any, ...]:
    offsets = (np.asarray(y, np.float64) - about.mean) / about.scale
    return len(offsets), offsets.sum(axis=0), (offsets**2).sum(axis=0)


def scaling_of_all(total: Total, of_sample: Scaling) -> Scaling:
    count, sums, squares = total(partial(_moments, of_sample))
    deviation = np.sqrt((squares / count - (sums / count) ** 2).clip(0))
    mean, scale = (
        of_sample.mean + of_sample.scale * sums / count,
        of_sample.scale * np.where(deviation > 0, deviation, 1),
    )
    return Scaling(np.asarray(mean), np.asarray(scale))


@dataclass
class _Request:
    kernel: Kernel
    scaling: Scaling
    noise: float
    n_jobs: int

    def __call__(
        self, theta: Floats | None, inducing: Data, arguments: tuple[Any, ...], X: Data, y: Data
    ) -> tuple[Any, ...]:
        job, targets = native.Job(self.n_jobs), (np.asarray(y, np.float64) - self.scaling.mean) / self.scaling.scale
        check_finite(X)
        check_finite(targets, "y")
        rows, at = (
            Rows(job, X, targets, self.noise),
            Setting.of(job, make_prior(self.kernel, inducing), theta, inducing),
        )
        return rows.slopes(at, *arguments) if arguments else rows.sums(at)


class ScatteredRows:
    def __init__(self, job: native.Job, total: Total, kernel: Kernel, scaling: Scaling, noise: float) -> None:
        self._total, self._request = total, _Request(kernel, scaling, noise, job.n_jobs)

    def sums(self, at: Setting) -> tuple[Any, ...]:
        return self._total(partial(self._request, at.theta, at.inducing, ()))

    def slopes(self, at: Setting, weights: Floats, shrinkage: Floats, moves: bool) -> tuple[Any, ...]:
        return self._total(partial(self._request, at.theta, at.inducing, (weights, shrinkage, moves)))
