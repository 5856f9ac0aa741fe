"""Translates a kernel so that the core can differentiate it, in its hyperparameters and in the samples."""

from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as sk

from fastml._covariance import Covariance, Kind, Slot, Term
from fastml._types import Floats, Indices
from fastml.kernels._compile import NeedsPythonError, Translation, leaf_term
from fastml.kernels._leaves import Laplacian, Periodic, Polynomial, Sigmoid
from fastml.kernels._wrappers import OnColumns

# A term's parameters are powers of its hyperparameters, which are listed in the order that theta has them.
_LENGTH = {Slot.MAGNITUDE: -1.0}
_POWERS: dict[type, dict[str, dict[Slot, float]]] = {
    sk.ConstantKernel: {"constant_value": {Slot.MAGNITUDE: 1}},
    sk.WhiteKernel: {"noise_level": {Slot.MAGNITUDE: 1}},
    sk.DotProduct: {"sigma_0": {Slot.OFFSET: 2}},
    sk.RBF: {"length_scale": _LENGTH},
    sk.Matern: {"length_scale": _LENGTH},
    sk.RationalQuadratic: {"alpha": {Slot.MAGNITUDE: -0.5, Slot.EXPONENT: 1}, "length_scale": _LENGTH},
    sk.ExpSineSquared: {"length_scale": {Slot.EXPONENT: -2}, "periodicity": _LENGTH},
    Laplacian: {"gamma": {Slot.MAGNITUDE: 1}},
    Polynomial: {"gamma": {Slot.MAGNITUDE: 0.5}},
    Sigmoid: {"gamma": {Slot.MAGNITUDE: 0.5}},
}
_POWERS[Periodic] = _POWERS[sk.ExpSineSquared]


class _Translation(Translation):
    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.columns: dict[int, Indices] = {0: np.arange(n_features)}  # of X, for each source that is just some of them
        self.leaves: list[tuple[Any, list[int]]] = []  # with the numbers of their terms

    def _pick(self, columns: Indices) -> int:
        source = self.derive(0, itemgetter((slice(None), columns)))
        self.columns[source] = columns
        return source

    def select(self, kernel: OnColumns, source: int) -> int:
        return self._pick(np.asarray(kernel._select(self.columns[source][None]))[0])

    def add_leaf(self, kernel: Any, source: int) -> None:
        first = len(self.terms)
        if type(kernel) is Periodic:  # as a product over the columns, since its embedding depends on its period
            leaf_term(kernel)
            term = leaf_term(sk.ExpSineSquared(kernel.length_scale, kernel.periodicity))
            for i, column in enumerate(self.columns[source]):
                self.terms.append(term._replace(source=self._pick(np.array([column]))))
                if i > 0:
                    self.terms.append(Term(Kind.PRODUCT))
        else:
            super().add_leaf(kernel, source)
            if self.terms[-1].column_scales is not None and type(kernel) not in (sk.RBF, sk.Matern):
                raise ValueError(f"{type(kernel).__name__} takes one length_scale, but got {kernel.length_scale}.")
        self.leaves.append((kernel, [t for t in range(first, len(self.terms)) if self.terms[t].kind != Kind.PRODUCT]))


class DifferentiableCovariance(Covariance):
    """An exact kernel for dense samples. The logarithms of its parameters are linear in the kernel's `theta`."""

    def __init__(self, translation: _Translation) -> None:
        super().__init__(tuple(translation.terms), tuple(translation.derivations), exact=True)
        self._leaves = translation.leaves
        if len(translation.columns) > len(self.derivations):
            self.picks = list(translation.columns.values())[1:]
        self.is_stationary = all(term.kind != Kind.LEAF or term.measure for term in self.terms)

    @cached_property
    def linear_map(self) -> tuple[Floats, Floats]:
        """The theta that `kernel` has, and the matrix from a change in it to that in the parameters' logarithms."""
        values, entries, column = list[float](), list[tuple[int, int, float]](), len(Slot) * len(self.terms)
        for leaf, terms in self._leaves:
            scales = self.terms[terms[0]].column_scales
            for name, powers in _POWERS[type(leaf)].items():
                if isinstance(bounds := getattr(leaf, f"{name}_bounds"), str) and bounds == "fixed":
                    continue
                if scales is None:
                    entries += [(len(Slot) * t + slot, len(values), powers[slot]) for t in terms for slot in powers]
                else:
                    entries += [(column + k, len(values) + k, -1) for k in range(len(scales))]
                values += np.ravel(getattr(leaf, name)).tolist()
            column += 0 if scales is None else len(scales)
        matrix = np.zeros((column, len(values)))
        for parameter, hyperparameter, power in entries:
            matrix[parameter, hyperparameter] = power
        with np.errstate(all="ignore"):
            return np.log(values), matrix


def compile_differentiable(kernel: object, n_features: int) -> DifferentiableCovariance | None:
    """`compile_kernel` for a Gaussian process. It gives None for a tree that holds a kernel the core does not know."""
    translation = _Translation(n_features)
    try:
        translation.add(kernel, 0)
    except NeedsPythonError:
        return None
    return DifferentiableCovariance(translation)
