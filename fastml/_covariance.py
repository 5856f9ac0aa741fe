"""A kernel in the form that the core evaluates. The enumerations follow src_c/covariance/covariance.h."""

import math
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from fastml._core import native
from fastml._parameters import COUNT, FINITE, NON_NEGATIVE, one_of
from fastml._samples import check_finite, count_rows, densified, is_numeric, take_rows
from fastml._types import Data, Floats, Indices, Matrix


class Kind(IntEnum):
    LEAF, CONSTANT, WHITE, SUM, PRODUCT, POWER, PRECOMPUTED, CALLBACK = range(8)


class Measure(IntEnum):
    DOT, SQUARED_DISTANCE, MANHATTAN = range(3)


class Profile(IntEnum):
    POLYNOMIAL, SIGMOID, EXPONENTIAL = range(3)
    MATERN_1_2, MATERN_3_2, MATERN_5_2, RATIONAL_QUADRATIC, EXP_SINE_SQUARED = range(3, 8)


class Slot(IntEnum):
    MAGNITUDE, OFFSET, EXPONENT = range(3)


class Term(NamedTuple):
    """One step of a kernel. A leaf applies a profile to a measure between two scaled rows of a source."""

    kind: Kind = Kind.LEAF
    value: float = 0.0
    source: int = 0
    measure: Measure = Measure.DOT
    profile: Profile = Profile.POLYNOMIAL
    offset: float = 0.0
    exponent: float = 1.0
    scale: float = 1.0
    column_scales: Floats | None = None


# The exponential profile is in base 2.
LOG2_E = math.log2(math.e)

KERNEL_RULES = {
    "kernel": one_of("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed"),
    "gamma": one_of("scale", "auto") | NON_NEGATIVE,
    "degree": COUNT,
    "coef0": FINITE,
}


def named_term(name: str, gamma: float, degree: float = 3, coef0: float = 0.0) -> Term:
    """A kernel as the support vector machines name it."""
    match name:
        case "rbf":
            return Term(measure=Measure.SQUARED_DISTANCE, profile=Profile.EXPONENTIAL, scale=math.sqrt(gamma * LOG2_E))
        case "laplacian":
            return Term(measure=Measure.MANHATTAN, profile=Profile.EXPONENTIAL, scale=gamma * LOG2_E)
        case "poly":
            return Term(offset=coef0, exponent=degree, scale=math.sqrt(gamma))
        case "sigmoid":
            return Term(profile=Profile.SIGMOID, offset=coef0, scale=math.sqrt(gamma))
        case "linear":
            return Term()
        case "precomputed":
            return Term(Kind.PRECOMPUTED)
    raise ValueError(f"There is no kernel named {name!r}.")


def is_named(kernel: object, name: str) -> bool:
    """Unlike `==`, this never asks a user's kernel to compare itself."""
    return isinstance(kernel, str) and kernel == name


def has_gamma(kernel: object) -> bool:
    return isinstance(kernel, str) and kernel not in ("linear", "precomputed")


def resolve_gamma(
    kernel: object, gamma: str | float, X: Data, rows: Indices, weights: Floats, job: native.Job
) -> float:
    """The number that `gamma` stands for, with `rows` of X counted `weights` times."""
    if not has_gamma(kernel):
        return 0.0
    if not isinstance(gamma, str):
        return float(gamma)
    features: int = X.shape[1]
    return 1 / features if gamma == "auto" else scale_gamma(features, native.pooled_variance(job, X, rows, weights))


def scale_gamma(features: int, variance: float) -> float:
    """What "scale" stands for. If the variance is not finite, the core will say why when it reads the rows."""
    return 1 / (features * variance) if 0 < variance < math.inf else 1.0


def takes_vectors(kernel: object) -> bool:
    return isinstance(kernel, str) or getattr(kernel, "requires_vector_input", False)


def takes_any_samples(kernel: object, X: Data) -> bool:
    """Whether X goes to the kernel as it is: a user's own kernel may compare strings, graphs or rows of a frame."""
    if takes_vectors(kernel) or hasattr(X, "tocsr"):
        return False
    if isinstance(X, (list, tuple)):
        with suppress(ValueError):  # ragged
            X = np.asarray(X)
    return not is_numeric(X)


class Covariance:
    """A kernel that the core computes. Source 0 is the data, and each derivation makes one more from it."""

    def __init__(
        self, terms: tuple[Term, ...], derivations: tuple[Callable[[Matrix], Matrix], ...] = (), exact: bool = False
    ) -> None:
        self.kernel = native.Kernel(terms, exact)
        self.terms, self.derivations = terms, derivations
        # The columns of the data that each derivation picks. None if any of the kernel needs Python.
        self.picks: list[Indices] | None = None if derivations or terms[0].kind == Kind.CALLBACK else []
        self.reads_all = any(term.kind == Kind.LEAF for term in terms) and not derivations

    def samples(self, X: Data, against: Data = None) -> native.Samples:
        """X as the left operand. `against` is the right one, unless that is X too."""
        if self.reads_all:
            return native.Samples((X,))
        check_finite(X)
        return native.Samples((X, *(derive(X) for derive in self.derivations)))


class PythonCovariance(Covariance):
    """A kernel that the core asks Python for, block by block. Its samples may be any objects."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        super().__init__((Term(Kind.CALLBACK),))
        self._function = function

    def _take(self, X: Data, rows: Indices) -> Data:
        return take_rows(X, rows).astype(np.float64) if takes_vectors(self._function) else take_rows(X, rows)

    def samples(self, X: Data, against: Data = None) -> native.Samples:
        def block(rows: Indices, columns: Indices) -> Floats:
            raw = self._function(self._take(X, rows), self._take(X if against is None else against, columns))
            values = np.array(densified(raw), dtype=np.float64)
            if values.shape != (len(rows), len(columns)):
                raise ValueError(
                    f"The kernel returned shape {values.shape} for {len(rows)} and {len(columns)} samples. It is "
                    "called on blocks, and must return one value for each pair."
                )
            # A kernel object tells a sample from an equal one only on its diagonal, as white noise needs.
            if against is None and hasattr(self._function, "diag"):
                i, j = np.nonzero(rows[:, None] == columns)
                values[i, j] = self._function.diag(self._take(X, rows[i])) if len(i) else 0
            if not np.isfinite(values).all():
                raise ValueError("The kernel returned NaN or infinity. Check it, and that X contains neither.")
            return values

        return native.Samples((np.empty((count_rows(X), 0)),), block)
