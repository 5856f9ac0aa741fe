"""A pipeline's affine steps, in the one form that the core applies. See fm_step."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml.frozen._checks import doubles, require


class Step(NamedTuple):
    centres: NDArray[Any]
    scales: NDArray[Any]
    offsets: NDArray[Any]
    low: float
    high: float
    divides: bool
    matrix: NDArray[Any] | None
    outputs: int

    @property
    def keeps_zeros(self) -> bool:
        return not (self.centres.any() or self.offsets.any()) and self.low <= 0 <= self.high

    @property
    def keeps_float32(self) -> bool:
        return self.matrix is None or self.matrix.dtype == np.float32

    def check(self, inputs: int) -> None:
        for vector in (self.centres, self.scales, self.offsets):
            doubles(vector, (inputs,), "steps")
        if self.matrix is not None:
            doubles(self.matrix, (inputs, self.outputs), "steps")
        require(
            self.low <= self.high and self.outputs > 0 and (self.matrix is not None or self.outputs == inputs), "steps"
        )

    def for_the_core(self, precision: np.dtype[Any]) -> "Step":
        matrix = self.matrix
        if matrix is not None:
            matrix = np.pad(matrix, [(0, 0), (0, -self.outputs % native.STEP_PADDING)])
        arrays = {"centres": self.centres, "scales": self.scales, "offsets": self.offsets, "matrix": matrix}
        with np.errstate(over="ignore"):  # the model then reports values that are not finite
            cast: dict[str, Any] = {
                name: np.array(array, precision, order="C") for name, array in arrays.items() if array is not None
            }
        return self._replace(**cast)


def make_step(
    inputs: int,
    centres: Any = 0,
    scales: Any = 1,
    divisors: Any = None,
    offsets: Any = 0,
    limits: tuple[float, float] | None = None,
    matrix: NDArray[Any] | None = None,
) -> Step:
    scales = divisors if (divides := divisors is not None) else scales
    centres, scales, offsets = (np.full(inputs, values, np.float64) for values in (centres, scales, offsets))
    low, high = map(float, limits or (-math.inf, math.inf))
    return Step(centres, scales, offsets, low, high, divides, matrix, inputs if matrix is None else matrix.shape[1])


def _components(pca: Any) -> dict[str, Any]:
    matrix = pca.components_.T
    if pca.whiten:
        matrix = matrix / np.sqrt(pca.explained_variance_).clip(np.finfo(pca.explained_variance_.dtype).eps)
    return {"centres": pca.mean_, "matrix": matrix}


# By the name of scikit-learn's class. Each gives make_step's arguments, so as to round as the original does.
_READERS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "StandardScaler": lambda step: {
        "centres": step.mean_ if step.with_mean else 0,
        "divisors": step.scale_ if step.with_std else None,
    },
    "RobustScaler": lambda step: {
        "centres": step.center_ if step.with_centering else 0,
        "divisors": step.scale_ if step.with_scaling else None,
    },
    "MinMaxScaler": lambda step: {
        "scales": step.scale_,
        "offsets": step.min_,
        "limits": step.feature_range if step.clip else None,
    },
    "MaxAbsScaler": lambda step: {"divisors": step.scale_, "limits": (-1, 1) if step.clip else None},
    "PCA": _components,
    "IncrementalPCA": _components,
    "TruncatedSVD": lambda step: {"matrix": step.components_.T},
}


def read_step(name: str, transformer: Any) -> Step:
    """Types are matched exactly, because a subclass may compute something else."""
    from sklearn.utils.validation import check_is_fitted

    kind = type(transformer)
    if not (kind.__module__.startswith(("sklearn.", "fastml.")) and kind.__name__ in _READERS):
        raise TypeError(
            f"The step {name!r}, a {kind.__name__}, can't be frozen. Those that can are {', '.join(_READERS)}. "
            "Apply it first, and freeze the steps that follow it."
        )
    check_is_fitted(transformer)
    step = make_step(transformer.n_features_in_, **_READERS[kind.__name__](transformer))
    if not np.isfinite([step.centres, step.scales, step.offsets]).all():
        raise ValueError(f"The step {name!r} can't be frozen: one of its columns was all NaN, or overflowed.")
    return step
