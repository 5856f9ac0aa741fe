"""A fitted process, ready to predict."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from operator import is_
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from fastml._base import make_read_only
from fastml._core import native
from fastml._types import Data, Floats
from fastml.gaussian_process._prior import Prior, make_prior
from fastml.gaussian_process._targets import Scaling, no_scaling


def _containers(kernel: Kernel) -> Iterator[Iterable[Any]]:
    """Live views of all that can be assigned to in a tree of kernels. Its arrays are made read-only."""
    yield vars(kernel).values()
    for value in vars(kernel).values():
        make_read_only(value)
        if isinstance(value, Kernel):
            yield from _containers(value)
        elif isinstance(value, list):
            yield value


class WatchedKernel:
    """A kernel's prior, which tells when the kernel has been edited in place."""

    def __init__(self, kernel: Kernel, X: Data) -> None:
        self.prior: Prior = make_prior(kernel, X)
        self.takes_vectors: bool = kernel.requires_vector_input
        self.is_factored = False  # whether the factor is known to be this kernel's
        self._containers = list(_containers(kernel))
        self._contents = list(chain(*self._containers))

    def is_current(self) -> bool:
        return all(map(is_, chain(*self._containers), self._contents))


class ProcessPredictor:
    """See fm_gp_posterior. `anchors` are the samples that the weights belong to."""

    def __init__(
        self,
        kernel: WatchedKernel,
        anchors: Data,
        weights: Floats,
        factor: native.Triangle,
        scales: Floats | None = None,
        doubt: native.Triangle | None = None,
        scaling: Scaling | None = None,
    ) -> None:
        if weights.ndim != 2 or not (len(anchors) == len(weights) == factor.size):
            raise ValueError(f"The model is damaged: it has {len(anchors)} samples and weights of {weights.shape}.")
        self.kernel, self.prior, self.weights, self.factor, self.doubt = kernel, kernel.prior, weights, factor, doubt
        self.anchors, self.scales, self.scaling = anchors, scales, scaling or no_scaling(weights.shape[1])
        if not (self.scaling.mean.size == self.scaling.scale.size == weights.shape[1]):
            raise ValueError(f"The model is damaged: its alpha_ has {weights.shape[1]} targets, unlike its scales.")
        self.sites: Any = self.prior.sites(anchors)
        self.posterior: Any = self.prior.posterior(self.sites, weights, factor, scales, doubt)

    def predict(self, X: Data, n_jobs: int | None, variance: bool) -> tuple[Floats, Floats]:
        """The means and the variances, or None for those, before any scaling."""
        means, variances, _ = self.posterior.predict(native.Job(n_jobs), self.prior.sites(X), variance)
        return means, variances

    @cached_property
    def lower(self) -> Floats:
        lower = self.factor.store(native.Job())
        make_read_only(lower)
        return lower


def as_doubles(values: Any) -> Floats:
    return np.require(values, np.float64, ["C", "A"])
