"""SVR and NuSVR."""

from typing import Self

import numpy as np
from sklearn.base import MultiOutputMixin

from fastml._base import Regressor, check_targets
from fastml._predictors import Prediction
from fastml._types import Data, Floats
from fastml.ops._smo import Formulation, Problems
from fastml.svm._docs import with_shared_docs
from fastml.svm._machine import KernelChoice, KernelMachine, TrainingSet


class _KernelRegressor(MultiOutputMixin, Regressor, KernelMachine):
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit one target, or each column of y. A row of weight 2 counts twice, and one of weight 0 not at all."""
        return self._run_fit(X, y, sample_weight)

    def predict(self, X: Data) -> Floats:
        """A value for each row, or a column of them for each of several targets."""
        values = self._predict(X, Prediction.OUTPUTS)
        return values.ravel() if values.shape[1] == 1 else values

    def _read_y(self, X: Data, y: Data, weights: Floats) -> TrainingSet:
        training = super()._read_y(X, y, weights)
        return training._replace(targets=np.atleast_2d(check_targets(self, y, len(weights))[training.rows].T))

    def _pose(self, training: TrainingSet, copies: Floats) -> Problems:
        assert training.targets is not None
        problems = super()._pose(training, copies.repeat(len(training.targets), axis=0))
        return problems._replace(targets=np.ascontiguousarray(np.tile(training.targets, (len(copies), 1))))


@with_shared_docs
class SVR(_KernelRegressor):
    """Support vector regression. Several targets share their kernel values, in fitting and in predicting.

    Parameters
    ----------
    C : float, default=1.0
        The price of each unit of error outside the tube.
    epsilon : float, default=0.1
        The error that is free, on each side.
    %(kernel)s
    %(gamma)s
    %(solver)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> SVR(kernel="linear", C=100, epsilon=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    _formulation = Formulation.EPSILON_SVR

    def __init__(
        self,
        *,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())


@with_shared_docs
class NuSVR(_KernelRegressor):
    """Support vector regression that chooses its own tube. It takes several targets, as `SVR` does.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of rows lie outside the tube, and at least this share are support vectors.
    C : float, default=1.0
        The price of each unit of error outside the tube.
    %(kernel)s
    %(gamma)s
    %(solver)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> NuSVR(kernel="linear", C=100).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    _formulation = Formulation.NU_SVR

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelChoice = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._keep_parameters(locals())
