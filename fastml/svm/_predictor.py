"""A fitted kernel machine in the core."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastml._core import native
from fastml._covariance import Covariance
from fastml._samples import check_finite, row_blocks
from fastml._types import Data, Floats, Indices


class Prediction(IntEnum):
    """Follows src_c/svm/svm.h."""

    OUTPUTS, VOTE_WINNERS, CLASS_SCORES, SCORE_WINNERS, PROBABILITIES, PROBABILITIES_BY_SCORE = range(6)


class Expansion(NamedTuple):
    """Outputs as sums over support vectors. With several groups, the outputs are their pairs: see fm_svm_model."""

    vectors: Data
    ids: Indices
    coefficients: Floats
    group_starts: Indices
    projection: Floats | None = None  # multiplies the samples first

    def primal_weights(self) -> Any:
        """Each output's weight for each feature, under the linear kernel."""
        groups = len(self.group_starts) - 1
        if groups == 1:
            return sp.csr_array(self.coefficients) @ self.vectors
        lines, vectors = self.coefficients.nonzero()
        own = self.group_starts.searchsorted(vectors, side="right") - 1
        other = lines + (lines >= own)
        first, second = np.minimum(own, other), np.maximum(own, other)
        pairs = first * (2 * groups - first - 3) // 2 + second - 1
        shape = (groups * (groups - 1) // 2, len(self.ids))
        return sp.csr_array((self.coefficients[lines, vectors], (pairs, vectors)), shape=shape) @ self.vectors

    def collapse(self, outputs: int) -> "Expansion":
        """Under the linear kernel, one vector for each output does the work of all, if that is less."""
        if outputs**2 > self.coefficients.size or outputs * self.vectors.shape[1] > self.vectors.size:
            return self
        identity, weights = np.eye(outputs), self.primal_weights()
        collapsed = Expansion(weights, np.arange(outputs), identity, np.array([0, outputs]))
        if isinstance(weights, np.ndarray):
            return collapsed
        # The core would spread each sparse row over all its columns to meet such full vectors.
        return collapsed._replace(vectors=identity, projection=weights.T.toarray(order="C"))


class KernelPredictor:
    def __init__(
        self,
        covariance: Covariance,
        expansion: Expansion,
        intercepts: Floats,
        classes: int,
        sigmoids: tuple[Floats, Floats],
        tolerance: float,
    ) -> None:
        if not np.isfinite(np.concatenate([expansion.coefficients.ravel(), intercepts, *sigmoids])).all():
            raise ValueError("The model is damaged: some of its coefficients are not finite. Fit it again.")
        vectors, ids, coefficients, group_starts, self._projection = expansion
        self._covariance, self._vectors = covariance, vectors
        self._core = native.SvmPredictor(
            covariance.kernel,
            covariance.samples(vectors),
            ids,
            coefficients,
            group_starts,
            intercepts,
            classes,
            *sigmoids,
            tolerance,
        )

    def predict(self, X: Data, prediction: Prediction, n_jobs: int | None) -> NDArray[Any]:
        covariance = self._covariance
        if self._projection is not None:
            check_finite(X)
            X = X @ self._projection
        if not covariance.derivations:
            return self._core.predict(covariance.samples(X, self._vectors), prediction, n_jobs)
        return np.concatenate(
            [self._core.predict(covariance.samples(block), prediction, n_jobs) for block in row_blocks(X)]
        )
