"""A fitted kernel machine in the core."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._core import native
from fastml._covariance import Covariance
from fastml._samples import check_finite, row_blocks
from fastml._types import Data, Floats, Indices


class Prediction(IntEnum):
    """Follows src_c/svm/svm.h."""

    OUTPUTS, VOTE_WINNERS, CLASS_SCORES, SCORE_WINNERS, PROBABILITIES, PROBABILITIES_BY_SCORE = range(6)

    @classmethod
    def of_winners(cls, breaking_ties: bool) -> "Prediction":
        return cls.SCORE_WINNERS if breaking_ties else cls.VOTE_WINNERS

    @classmethod
    def of_probabilities(cls, breaking_ties: bool) -> "Prediction":
        return cls.PROBABILITIES_BY_SCORE if breaking_ties else cls.PROBABILITIES


class Voting(NamedTuple):
    """The number of classes that the outputs vote for, and the sigmoids that make them probabilities."""

    classes: int = 0
    slopes: Floats = np.empty(0)
    offsets: Floats = np.empty(0)
    as_libsvm: bool = False


class Expansion(NamedTuple):
    """Outputs as sums over support vectors. With several groups, the outputs are their pairs: see fm_svm_model."""

    vectors: Data
    ids: Indices
    coefficients: Floats
    group_starts: Indices
    projection: Floats | None = None  # multiplies the samples first

    def primal_weights(self) -> Any:
        """Each output's weight for each feature, under the linear kernel."""
        import scipy.sparse as sp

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
        self, covariance: Covariance, expansion: Expansion, intercepts: Floats, voting: Voting, tolerance: float
    ) -> None:
        vectors, ids, coefficients, group_starts, _ = expansion
        if not np.isfinite(np.concatenate([coefficients.ravel(), intercepts, voting.slopes, voting.offsets])).all():
            raise ValueError("The model is damaged: some of its coefficients are not finite. Fit it again.")
        self.covariance, self.expansion, self.intercepts, self.tolerance = covariance, expansion, intercepts, tolerance
        self.core = native.SvmPredictor(
            covariance.kernel,
            covariance.samples(vectors),
            ids,
            coefficients,
            group_starts,
            intercepts,
            *voting,
            tolerance,
        )

    def predict(self, X: Data, prediction: Prediction, n_jobs: int | None) -> NDArray[Any]:
        covariance, expansion = self.covariance, self.expansion
        if expansion.projection is not None:
            check_finite(X)
            X = X @ expansion.projection
        if not covariance.derivations:
            return self.core.predict(covariance.samples(X, expansion.vectors), prediction, n_jobs)
        return np.concatenate(
            [self.core.predict(covariance.samples(block), prediction, n_jobs) for block in row_blocks(X)]
        )
