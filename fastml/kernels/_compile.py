"""Translates a tree of kernel objects into the evaluator's terms."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as sk

from fastml._covariance import LOG2_E, Covariance, Kind, Measure, Profile, PythonCovariance, Term
from fastml._parameters import FINITE, POSITIVE, check_parameters
from fastml._types import Matrix
from fastml.kernels._leaves import Laplacian, Periodic, Polynomial, Sigmoid
from fastml.kernels._wrappers import OnColumns, Weighted

Derivation = Callable[[Matrix], Matrix]

# For each smoothness, the profile and the factor on the squared distance that it expects.
_MATERN = {
    0.5: (Profile.MATERN_1_2, 1.0),
    1.5: (Profile.MATERN_3_2, 3.0),
    2.5: (Profile.MATERN_5_2, 5.0),
    math.inf: (Profile.EXPONENTIAL, LOG2_E / 2),
}

_RULES = {
    "constant_value": FINITE,
    "noise_level": FINITE,
    "sigma_0": FINITE,
    "alpha": POSITIVE,
    "periodicity": POSITIVE,
}


class NeedsPythonError(Exception):
    """The tree holds a kernel that the core does not know."""


def _distance_term(profile: Profile, factor: float, length_scale: Any, exponent: float = 1.0) -> Term:
    lengths = np.ravel(np.asarray(length_scale, dtype=np.float64))
    if not (lengths.size and (lengths > 0).all()):
        raise ValueError(f"A kernel's length_scale must be positive. Got {length_scale!r} instead.")
    term = Term(measure=Measure.SQUARED_DISTANCE, profile=profile, exponent=exponent, scale=math.sqrt(factor))
    return (
        term._replace(scale=term.scale / lengths[0]) if lengths.size == 1 else term._replace(column_scales=1 / lengths)
    )


def leaf_term(kernel: Any) -> Term:
    """Types are matched exactly, because a subclass may compute something else, as Matern does of RBF."""
    kind = type(kernel)
    if kind.__module__ == sk.__name__:
        lone = {name: value.item() for name, value in vars(kernel).items() if getattr(value, "shape", ()) == (1,)}
        kernel = SimpleNamespace(**vars(kernel) | lone)
        check_parameters(kind.__name__, _RULES, vars(kernel))
    if kind is sk.ConstantKernel:
        return Term(Kind.CONSTANT, kernel.constant_value)
    if kind is sk.WhiteKernel:
        return Term(Kind.WHITE, kernel.noise_level)
    if kind is sk.DotProduct:
        return Term(offset=kernel.sigma_0**2)
    if kind is sk.RBF:
        return _distance_term(*_MATERN[math.inf], kernel.length_scale)
    if kind is sk.Matern and kernel.nu in _MATERN:
        return _distance_term(*_MATERN[kernel.nu], kernel.length_scale)
    if kind is sk.RationalQuadratic:
        return _distance_term(Profile.RATIONAL_QUADRATIC, 0.5 / kernel.alpha, kernel.length_scale, kernel.alpha)
    if kind is sk.ExpSineSquared:
        return _distance_term(Profile.EXP_SINE_SQUARED, 1.0, kernel.periodicity, 2 / kernel.length_scale**2)
    if kind in (Laplacian, Periodic, Polynomial, Sigmoid):
        term: Term = kernel._checked_term()
        return term
    raise NeedsPythonError


class Translation:
    """Terms in postfix order, and the derivations of the sources that they read."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self.derivations: list[Derivation] = []

    def derive(self, source: int, step: Derivation) -> int:
        """Add a source that `step` makes from an earlier one, and return its number."""
        earlier = self.derivations[source - 1] if source else None
        self.derivations.append(step if earlier is None else lambda X: step(earlier(X)))
        return len(self.derivations)

    def select(self, kernel: OnColumns, source: int) -> int:
        return self.derive(source, kernel._select)

    def add_leaf(self, kernel: Any, source: int) -> None:
        term = leaf_term(kernel)
        self.terms.append(
            term._replace(source=self.derive(source, kernel._embed) if type(kernel) is Periodic else source)
        )

    def add(self, kernel: Any, source: int) -> None:
        kind = type(kernel)
        if kind in (sk.Sum, sk.Product):
            self.add(kernel.k1, source)
            self.add(kernel.k2, source)
            self.terms.append(Term(Kind.SUM if kind is sk.Sum else Kind.PRODUCT))
        elif kind is sk.Exponentiation:
            self.add(kernel.kernel, source)
            self.terms.append(Term(Kind.POWER, kernel.exponent))
        elif kind is OnColumns:
            self.add(kernel.kernel, self.select(kernel, source))
        elif kind is Weighted:
            self.add(kernel.kernel, source)
            self.terms += [Term(source=self.derive(source, kernel._factors)), Term(Kind.PRODUCT)]
        else:
            self.add_leaf(kernel, source)


def compile_kernel(kernel: Callable[..., Any]) -> Covariance:
    """Prepare a kernel for the core. This is how estimators take `kernel=`; users need not call it.

    A tree that holds any kernel the core does not know, such as a plain function, runs in Python on blocks.
    """
    translation = Translation()
    try:
        translation.add(kernel, 0)
    except NeedsPythonError:
        return PythonCovariance(kernel)
    return Covariance(tuple(translation.terms), tuple(translation.derivations))
