"""Linear tests: the columns that they weigh, and the search for one."""

from typing import NamedTuple

import numpy as np

from fastml._columns import Categories
from fastml._core import native
from fastml._memory import require_memory
from fastml._predictors import TreeShape
from fastml._types import Floats, Indices, Matrix
from fastml.tree._settings import Settings, Splitter

# A ridge this small, on standardised columns, lets a test part classes that are only just separable.
_RIDGE = 1e-6
_NEWTON_STEPS = 12


class Design(NamedTuple):
    """A row for each number and each category: its feature, its code or -1, and its mean. See FM_LINEAR_TEST."""

    terms: Floats

    @classmethod
    def of(cls, X: Matrix, weights: Floats, categories: Categories) -> "Design":
        codes = [
            (column, code)
            for column, each in enumerate(categories)
            for code in ([-1] if each is None else range(len(each)))
        ]
        bare = cls(np.array([(*pair, np.nan) for pair in codes]).reshape(-1, 3))
        known = ~np.isnan(values := bare.expand(X))
        bare.terms[:, 2] = weights @ np.where(known, values, 0) / np.maximum(weights @ known, np.finfo(float).tiny)
        return bare

    def expand(self, X: Matrix) -> Floats:
        if not isinstance(X, np.ndarray):
            raise TypeError("Sparse data was passed for X, but an oblique tree needs dense data. Use X.toarray().")
        require_memory(32.0 * len(X) * len(self.terms), "An oblique tree", "Use columns with fewer categories.")
        features, codes, means = self.terms.T
        values = X[:, features.astype(np.intp)].astype(np.float64)
        if np.isinf(values).any():
            raise ValueError("Input X contains infinity. Drop those rows, or mark the values as gaps with NaN.")
        return np.where(np.isnan(values), means, np.where(codes < 0, values, values == codes))


def _separating_direction(columns: Floats, signs: Floats, weights: Floats) -> Floats:
    """Newton's method on the squared hinge loss: least squares, on the rows that are inside the margin."""
    extended, inside = np.column_stack([columns, np.ones(len(columns))]), np.ones(len(columns), bool)
    best, least = np.zeros(extended.shape[1]), np.inf
    for _ in range(_NEWTON_STEPS):
        weighted = extended[inside].T * weights[inside]
        found = np.linalg.solve(weighted @ extended[inside] + _RIDGE * np.eye(len(best)), weighted @ signs[inside])
        shortfalls = (1 - signs * (extended @ found)).clip(0)
        if not (loss := weights @ shortfalls**2) < least:
            break
        best, least, inside = found, loss, shortfalls > 0
    return best[:-1]


def best_linear_test(
    design: Design, columns: Floats, codes: Indices, weights: Floats, settings: Settings, job: native.Job
) -> tuple[Floats, Indices]:
    """Its payload, and each row's branch. One column is preferred, if it does as well."""
    centred, shares = columns - design.terms[:, 2], weights / weights.sum()
    offsets = centred - centred[0]
    offsets /= (ranges := np.where(offsets.any(axis=0), abs(offsets).max(axis=0), 1))
    offsets -= shares @ offsets
    spreads = np.where(offsets.any(axis=0), np.sqrt(shares @ offsets**2), 1)
    classes, numbers = np.unique(codes, return_inverse=True)
    singled_out = classes[1:] if len(classes) == 2 else classes
    oblique = [
        _separating_direction(offsets / spreads, np.where(codes == each, 1.0, -1.0), shares) for each in singled_out
    ]
    directions = np.array(oblique) / spreads / ranges
    candidates = np.hstack([centred, centred @ directions.T])

    shape, y = TreeShape(candidates.shape[1], 1, len(classes)), numbers.astype(np.float64)
    scoring = settings._replace(splitter=Splitter.GAIN, max_features=shape.features)
    grower = native.TreeGrower(
        job.quietly(), candidates, np.zeros(shape.features, np.uint8), shape, y, weights, scoring
    )
    _, gains, _, thresholds = grower.score_columns()
    gains = np.where(np.isnan(thresholds), -1, gains)
    best = int((gains >= gains.max() - 1e-12).argmax())
    direction = (
        directions[best - len(design.terms)] if best >= len(design.terms) else np.arange(len(design.terms)) == best
    )
    terms = np.column_stack([design.terms, direction])[direction != 0]
    return np.append(thresholds[best], terms), (candidates[:, best] > thresholds[best]).astype(np.int64)
