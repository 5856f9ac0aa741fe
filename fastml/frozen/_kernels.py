"""A kernel as plain data: its terms, and the columns that each further source picks."""

from collections.abc import Sequence
from operator import index, itemgetter
from typing import Any

import numpy as np

from fastml._covariance import Covariance, Kind, Measure, Profile, Term
from fastml._types import Indices
from fastml.frozen._checks import doubles, require

Terms = list[dict[str, Any]]

# How much each kind of term raises the stack of values, and how many it needs there.
_STACK = {Kind.SUM: (-1, 2), Kind.PRODUCT: (-1, 2), Kind.POWER: (0, 1)}


def describe_kernel(kernel: object, covariance: Covariance | None) -> tuple[Terms, list[Indices]]:
    if covariance is None or covariance.picks is None:
        raise TypeError(
            f"A model with the kernel {kernel!r} can't be frozen, because some of that kernel runs in Python. "
            "Functions, subclasses, Weighted, PairwiseKernel, and Matern with an unusual nu all do."
        )
    numbers = ("kind", "measure", "profile")
    terms = [term._asdict() | {name: int(getattr(term, name)) for name in numbers} for term in covariance.terms]
    return terms, covariance.picks


def _open_term(stored: dict[str, Any], widths: Sequence[int]) -> Term:
    term = Term(**stored)
    require(0 <= index(term.source) < len(widths), "kernel's terms")
    doubles([term.value, term.offset, term.exponent, term.scale], (4,), "kernel's terms")
    scales = term.column_scales
    return term._replace(
        kind=Kind(term.kind),
        measure=Measure(term.measure),
        profile=Profile(term.profile),
        column_scales=None if scales is None else doubles(scales, (widths[term.source],), "length scales"),
    )


def open_kernel(stored: Terms, picks: Sequence[Indices], inputs: int, exact: bool) -> Covariance:
    terms, height = tuple(_open_term(term, [inputs, *map(len, picks)]) for term in stored), 0
    for term in terms:
        rise, needed = _STACK.get(term.kind, (1, 0))
        may_be_given = len(terms) == 1 and not exact
        require(height >= needed and term.kind <= (Kind.PRECOMPUTED if may_be_given else Kind.POWER), "kernel's terms")
        height += rise
    require(height == 1, "kernel's terms")
    return Covariance(terms, tuple(itemgetter(np.s_[:, columns]) for columns in picks), exact)
