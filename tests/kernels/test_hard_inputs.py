"""What takes rows but is not an estimator: the kernels, `gram`, `l1_min_c` and frozen predictors."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastml import freeze
from fastml.kernels import RBF, Laplacian, OnColumns, Periodic, Polynomial, Sigmoid, Weighted, gram
from fastml.svm import SVC, l1_min_c

X, y = np.array([[0, 1.5], [0.25, -1], [2, 0.5]]), [0, 1, 1]
KERNELS = Polynomial(), Sigmoid(), Laplacian(), Periodic(), OnColumns(RBF(), [1]), Weighted(RBF(), lambda X: X[:, 0])
CHECKING = {type(kernel).__name__: partial(kernel, X) for kernel in KERNELS} | {
    "gram": partial(gram, RBF()),
    "l1_min_c": partial(l1_min_c, y=y),
    "frozen": lambda rows: freeze(SVC().fit(X, y)).decision_function(rows),
}
CALLS = CHECKING | {f"{type(kernel).__name__}.diag": kernel.diag for kernel in KERNELS}


@pytest.mark.parametrize("name", CALLS)
def test_rows_as_people_hold_them(name):
    frames = pd.DataFrame(X).convert_dtypes(), pl.DataFrame(X)
    for rows in (X.tolist(), np.flip(np.flip(X).copy()), *map(X.astype, (">f8", "f2", "O")), *frames):
        assert_allclose(CALLS[name](rows), CALLS[name](X))


@pytest.mark.parametrize("name", CHECKING)
def test_bad_rows_are_refused_by_their_cause(name):
    for rows, cause in ((X * np.nan, "NaN"), (X + np.inf, "inf"), (X[:, None], "dim"), (X + 1j, "(?i)complex")):
        with pytest.raises(ValueError, match=cause):
            CHECKING[name](rows)
