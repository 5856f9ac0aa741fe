"""The methods that the sweep over all estimators does not reach, on data as people hold it and on bad data."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastml.neural_network import CNNRegressor, Conv1D, HopfieldNetwork, MLPRegressor, SelfOrganizingMap

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.eye(4) + np.eye(4, k=1)
CALLS = {
    "feature_maps": lambda: CNNRegressor([Conv1D(2, 2)], max_iter=1).fit(X, X[0]).feature_maps,
    "quantization_error": lambda: SelfOrganizingMap((2, 2)).fit(X).quantization_error,
    "topographic_error": lambda: SelfOrganizingMap((2, 2)).fit(X).topographic_error,
    "energy": lambda: HopfieldNetwork().fit(X[:2]).energy,
    "hopfield weights": lambda: lambda weights: HopfieldNetwork.from_weights(weights).energy(X),
    "perceptron weights": lambda: lambda weights: MLPRegressor.from_weights([weights], [X[0]]).predict(X),
}
FORMS = [
    np.flip(np.flip(X).copy()),
    *map(X.astype, (">f8", np.float16, bool, object)),
    pd.DataFrame(X).convert_dtypes(),
    pl.DataFrame(X),
]
BAD = [
    (X[:0], "0 sample|empty|shape"),
    (X[:, :3], "features|shape"),
    (X * np.nan, "NaN|finite"),
    (X + np.inf, "inf|finite"),
    (X + 1j, "omplex|real"),
    (np.full(X.shape, "a"), "string|real"),
]


@cache
def method(name):
    return CALLS[name]()


@pytest.mark.parametrize("name", CALLS)
def test_any_form_gives_the_same_result(name):
    for held in FORMS:
        assert_allclose(method(name)(held), method(name)(X), atol=1e-5)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("given", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_bad_data_is_refused_by_its_cause(name, given, cause):
    with pytest.raises(ValueError, match=cause):
        method(name)(given)


def test_an_error_that_overflows_is_refused():
    with pytest.raises(ValueError, match="overflowed"):
        method("quantization_error")(X * 1e300)
