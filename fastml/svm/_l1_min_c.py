"""Where an L1 penalty starts to leave some weights nonzero."""

import numpy as np
from sklearn.utils import check_X_y

from fastml._parameters import BOOLEAN, POSITIVE, check_parameters, one_of
from fastml._types import Data

_RULES = {"loss": one_of("squared_hinge", "log"), "fit_intercept": BOOLEAN, "intercept_scaling": POSITIVE}


def l1_min_c(
    X: Data, y: Data, *, loss: str = "squared_hinge", fit_intercept: bool = True, intercept_scaling: float = 1.0
) -> float:
    """The largest C at which an L1-penalised classifier has every weight at zero.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    loss : {"squared_hinge", "log"}, default="squared_hinge"
    fit_intercept, intercept_scaling
        As the classifier has them.

    Examples
    --------
    >>> l1_min_c([[-1.0], [3.0]], ["a", "b"])
    0.125
    """
    check_parameters("l1_min_c", _RULES, locals())
    X, y = check_X_y(X, y, accept_sparse="csr")
    # At zero weights, each class's gradient is its signed sum of rows times the loss's slope, and the penalty's is 1.
    signs = np.where(np.unique(y)[:, None] == y, 1.0, -1.0)
    steepest = max(abs(signs @ X).max(), fit_intercept * intercept_scaling * abs(signs.sum(axis=1)).max())
    if steepest == 0:
        raise ValueError("Ill-posed l1_min_c calculation: with this data, every C leaves all the weights at zero.")
    return float(1 / (steepest * (2 if loss == "squared_hinge" else 0.5)))
