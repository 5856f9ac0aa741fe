"""Rows that are held out, and a network's score on them."""

import math

import numpy as np

from fastml._core import native
from fastml._engine import Examples, Readout
from fastml._samples import densified


def hold_out(examples: Examples, fraction: float, seed: int) -> tuple[Examples, Examples]:
    """Split into training and validation rows, with classes in proportion. Both stay views of X."""
    held = math.ceil(fraction * examples.size)
    if held < 2 or held == examples.size:
        raise ValueError(
            f"The validation set is too {'small' if held < 2 else 'large'}: {held} of {examples.size} rows. Change "
            "validation_fraction, use more rows, or pass X_val and y_val to fit."
        )
    rows = np.random.default_rng(seed).permutation(examples.chosen(np.arange(examples.X.shape[0])))
    if examples.y.ndim == 1:
        rows = rows[np.argsort(densified(examples.y)[rows], kind="stable")]
    picks = (2 * np.arange(held) + 1) * len(rows) // (2 * held)
    return examples.narrowed(np.sort(np.delete(rows, picks))), examples.narrowed(np.sort(rows[picks]))


class Validation:
    """Weighted accuracy or R^2, as `score` gives them, without checking the same arrays after every epoch."""

    def __init__(self, examples: Examples, classifies: bool) -> None:
        self.examples = examples
        self._truth = densified(examples.chosen(examples.y))
        weights = np.ones(examples.size) if examples.weights is None else examples.chosen(examples.weights)
        self._shares = weights / weights.sum()
        self._readout = Readout.WINNER if examples.y.ndim == 1 else Readout.EACH_OVER_HALF
        if not classifies:
            self._readout = Readout.UNITS
            variances = self._mean_squares(self._truth - np.average(self._truth, axis=0, weights=weights))
            # A constant target has no R^2, but the error still ranks the epochs.
            self._variances = np.where(np.ptp(self._truth, axis=0) > 0, variances, 1)

    def _mean_squares(self, errors: np.ndarray) -> np.ndarray:
        squares: np.ndarray = np.einsum("i,ij,ij->j", self._shares, errors, errors)
        return squares

    def score(self, network: native.Network, n_jobs: int | None) -> float:
        predicted = network.predict(self.examples.X, self._readout, n_jobs, self.examples.scale, self.examples.rows)
        if self._readout == Readout.UNITS:
            return float(np.mean(1 - self._mean_squares(predicted - self._truth) / self._variances))
        wrong = (predicted != self._truth).reshape(len(predicted), -1).any(axis=1)
        return float(1 - self._shares[wrong].sum())
