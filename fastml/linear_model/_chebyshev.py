"""Polynomials in several features as products of Chebyshev's, which stay far from dependent at any degree."""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from fastml._core import native
from fastml._predictors import ScoreOutput, Terms
from fastml._types import Floats, Indices, Matrix


def count_terms(features: int, degree: int) -> int:
    """Without the constant."""
    return math.comb(features + degree, degree) - 1


class Basis(NamedTuple):
    """Its terms come by degree, in the order of scikit-learn's `PolynomialFeatures`. See fm_scorer."""

    centres: Floats
    scales: Floats
    table: Indices

    @classmethod
    def spanning(cls, lows: Floats, highs: Floats, degree: int) -> Self:
        places, table = {(): -1}, list[int]()
        for size in range(1, degree + 1):
            for factors in combinations_with_replacement(range(len(lows)), size):
                power = factors.count(factors[-1])
                places[factors] = len(table) // 3  # type: ignore[index]
                table += places[factors[:-power]], factors[-1], power  # type: ignore[index]
        halves = highs / 2 - lows / 2
        return cls(lows + halves, 1 / np.where(halves > 0, halves, 1), np.array(table, np.int64))

    def values(self, job: native.Job, X: Matrix) -> Floats:
        unused = np.zeros((1, len(self.table) // 3))
        scorer = native.Scorer(unused, None, self.centres, Terms.POLYNOMIAL, self.scales, self.table)
        return scorer.score(job, X, ScoreOutput.TERM_VALUES)

    def powers(self) -> Indices:
        """Of each feature in each term."""
        powers = np.zeros((len(self.table) // 3 + 1, len(self.scales)), np.int64)
        for term, (earlier, feature, power) in enumerate(self.table.reshape(-1, 3)):
            powers[term] = powers[earlier]
            powers[term, feature] = power
        return powers[:-1]

    def as_powers(self, weights: Floats) -> Floats:
        """The same polynomials in plain powers of the features. Both have the constant first on their last axis."""
        powers = np.vstack([np.zeros_like(self.scales, np.int64), self.powers()])
        degree, conversion = powers.max(), np.ones((len(powers), len(powers)))
        for own, centre, scale in zip(powers.T, self.centres, self.scales, strict=True):
            expansions, scaled = np.zeros((degree + 1, degree + 1)), Polynomial([-centre * scale, scale])
            for power, row in enumerate(expansions):
                row[: power + 1] = Chebyshev.basis(power)(scaled).coef
            conversion *= expansions[np.ix_(own, own)]
        return weights @ conversion
