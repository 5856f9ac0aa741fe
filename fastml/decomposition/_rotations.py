"""Rotations of loadings[features][factors] towards a simple structure. Each gives M, for the new loadings L M."""

import numpy as np

from fastml._base import warn_of_shortfall
from fastml._types import Floats

_MOST_STEPS, _TOLERANCE = 5000, 1e-9
_PROMAX_POWER = 4


def _orthomax(loadings: Floats, weight: float) -> Floats:
    """Varimax at weight 1, and quartimax at 0, by Kaiser's turns of each pair of factors to their best angle."""
    (features, factors), turned = loadings.shape, np.vstack([loadings, np.eye(loadings.shape[1])])
    for _ in range(_MOST_STEPS):
        widest = 0.0
        for i, j in zip(*np.triu_indices(factors, 1), strict=True):
            pair = turned[:, i] + 1j * turned[:, j]
            squares = pair[:features] ** 2
            pull = (squares**2).sum() - weight * squares.sum() ** 2 / features
            if abs(pull) > 1e-14 * (abs(squares) ** 2).sum():
                pair *= np.exp(-1j * (angle := np.angle(pull) / 4))
                turned[:, i], turned[:, j], widest = pair.real, pair.imag, max(widest, abs(float(angle)))
        if widest < _TOLERANCE:
            break
    return turned[features:]


def _promax(loadings: Floats) -> Floats:
    """The nearest that any rotation comes to the varimax loadings with their small entries made smaller."""
    turn = _orthomax(loadings, 1)
    simple = loadings @ turn
    shear = np.linalg.lstsq(simple, simple * abs(simple) ** (_PROMAX_POWER - 1), rcond=None)[0]
    return turn @ shear * np.linalg.norm(np.linalg.inv(shear), axis=1)  # type: ignore[no-any-return]


def _oblimin(loadings: Floats) -> Floats:
    """Direct quartimin, by Jennrich's gradient projection from the varimax axes."""

    def judge(axes: Floats) -> tuple[float, Floats]:
        inverse = np.linalg.inv(axes)
        pattern = loadings @ inverse.T
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        return (pattern**2 * others).sum() / 4, gradient - axes * (axes * gradient).sum(axis=0)

    axes, length = _orthomax(loadings, 1), 1.0
    value, gradient = judge(axes)
    for _ in range(_MOST_STEPS):
        length *= 2
        while length * (steepness := (gradient**2).sum()) > 1e-16 * value + 1e-30:
            trial = axes - length * gradient
            trial /= np.linalg.norm(trial, axis=0)
            if (judged := judge(trial))[0] < value - length * steepness / 2:
                break
            length /= 2
        else:
            break
        axes, (value, gradient) = trial, judged
    else:
        warn_of_shortfall(f"The oblimin rotation did not settle in {_MOST_STEPS} steps. Scale the features alike.")
    return np.asarray(np.linalg.inv(axes).T)


ROTATIONS = {
    "varimax": lambda loadings: _orthomax(loadings, 1),
    "quartimax": lambda loadings: _orthomax(loadings, 0),
    "promax": _promax,
    "oblimin": _oblimin,
}


def rotate(loadings: Floats, method: str | None, normalises: bool) -> tuple[Floats, Floats]:
    """The new loadings and the factors' correlations, in order of the variance explained, with positive sums."""
    turn, real = np.eye(loadings.shape[1]), np.flatnonzero(loadings.any(axis=0))
    if method and len(real) > 1:
        lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
        scaled = loadings[:, real] / (np.where(lengths > 0, lengths, 1) if normalises else lengths.max())
        turn[np.ix_(real, real)] = ROTATIONS[method](scaled)
    pattern, correlations = loadings @ turn, np.asarray(np.linalg.inv(turn.T @ turn), np.float64)
    order = np.argsort(-explained_variances(pattern, correlations), kind="stable")
    signs = np.where(pattern.sum(axis=0) < 0, -1, 1)
    return (pattern * signs)[:, order], (correlations * signs * signs[:, None])[np.ix_(order, order)]


def explained_variances(pattern: Floats, correlations: Floats) -> Floats:
    """Each factor's part of the sum of the communalities."""
    return (pattern * (pattern @ correlations)).sum(axis=0)  # type: ignore[no-any-return]
