"""OneClassSVM."""

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import OutlierMixin

from fastml._predictors import Prediction
from fastml._types import Data, Floats, Indices
from fastml.frozen._kernel_machine import FrozenKernelMachine
from fastml.ops._smo import Formulation
from fastml.svm._docs import with_shared_docs
from fastml.svm._machine import KernelChoice, KernelMachine


@with_shared_docs
class OneClassSVM(OutlierMixin, KernelMachine):
    """Finds the region that holds most of the data, and calls what lies outside it an outlier.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the training rows lie outside, and at least this share are support vectors.
    %(kernel)s
    %(gamma)s
    %(solver)s

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `decision_function` is `score_samples` less this.
    %(attributes)s

    Examples
    --------
    >>> OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
    array([ 1, -1])
    """

    _formulation = Formulation.ONE_CLASS

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit the region. y is ignored. A row of weight 2 counts twice, and one of weight 0 not at all."""
        return self._run_fit(X, y, sample_weight)

    def decision_function(self, X: Data) -> Floats:
        """Positive inside the region, and negative outside."""
        return self._predict(X, Prediction.OUTPUTS).ravel()

    def score_samples(self, X: Data) -> Floats:
        """Higher for more typical rows."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Data) -> Indices:
        """1 for an inlier, and -1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    def _freeze(self) -> FrozenKernelMachine:
        return replace(super()._freeze(), finds_outliers=True)

    @property
    def offset_(self) -> Floats:
        offset = -self.intercept_
        offset.flags.writeable = False
        return offset

    @offset_.setter
    def offset_(self, offset: Floats) -> None:
        self.intercept_ = -np.atleast_1d(offset)
