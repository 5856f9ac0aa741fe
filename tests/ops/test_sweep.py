"""Each array of each function, as people hold it, which gives the clean result, and spoilt, which is right or loud."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from fastml import ops


def _bits(*shape):
    """Zeros and ones, which every dtype holds. The first is 1."""
    return (np.arange(np.prod(shape)) ** 2 % 5 < 2).reshape(shape).astype(np.float64)


def _step(X, y):
    moved = np.array([[0.5], [1], [2]]), np.zeros(1)
    return ops.backprop_step(X, y, [moved[0]], [moved[1]], 0.1), *moved


IMAGES, FILTERS, LOWER = _bits(2, 4, 4, 3), _bits(3, 3, 3, 2), np.tril(np.ones((3, 3)))
# A function of arrays alone, and those arrays.
CALLS = {
    "avg_pool2d": (ops.avg_pool2d, IMAGES),
    "avg_pool2d_gradient": (ops.avg_pool2d_gradient, _bits(2, 2, 2, 3), IMAGES),
    "backprop_step": (_step, _bits(6, 3), _bits(6)),
    "cho_inverse": (ops.cho_inverse, LOWER),
    "cho_solve": (ops.cho_solve, LOWER, _bits(3, 2)),
    "cholesky": (ops.cholesky, np.eye(3)),
    "cholesky_append": (ops.cholesky_append, np.eye(3), np.eye(5)[3:]),
    "col2im": (lambda columns: ops.col2im(columns, IMAGES.shape, 3), _bits(8, 27)),
    "conv2d": (ops.conv2d, IMAGES, FILTERS),
    "conv2d_input_gradient": (lambda *a: ops.conv2d_input_gradient(*a, IMAGES.shape), _bits(2, 2, 2, 2), FILTERS),
    "conv2d_weight_gradient": (lambda *a: ops.conv2d_weight_gradient(*a, 3), _bits(2, 2, 2, 2), IMAGES),
    "im2col": (lambda x: ops.im2col(x, 3), IMAGES),
    "loss_and_gradient": (
        lambda X, y, weights, biases, counts: ops.loss_and_gradient(X, y, [weights], [biases], sample_weight=counts),
        *(_bits(6, 3), _bits(6, 2), _bits(3, 2), _bits(2), _bits(6)),
    ),
    "matmul": (ops.matmul, _bits(4, 3), _bits(3, 2)),
    "max_pool2d": (ops.max_pool2d, IMAGES),
    "max_pool2d_gradient": (ops.max_pool2d_gradient, _bits(2, 2, 2, 3), IMAGES),
    "smo": (
        lambda X, y, counts: ops.smo(X, y, epsilon=0.1, kernel="rbf", sample_weight=counts)[:3],
        _bits(6, 3),
        _bits(6),
        _bits(6),
    ),
    "smo precomputed": (lambda K: ops.smo(K, [1, -1, 1])[:3], np.eye(3)),
}
ARGUMENTS = [(name, place) for name, (_, *arrays) in CALLS.items() for place in range(len(arrays))]
SAMPLE_WEIGHTS = {("loss_and_gradient", 4), ("smo", 2)}  # which may be None
# Their values only choose where the gradient goes.
UNREAD = {("avg_pool2d_gradient", 1), ("max_pool2d_gradient", 1)}


def _flat(result):
    return np.concatenate([_flat(each) for each in result]) if isinstance(result, (tuple, list)) else np.ravel(result)


def outcome(name, change, place=None):
    """All the numbers that the function gives, after a change to one of its arrays, or to all."""
    function, *arrays = CALLS[name]
    return _flat(function(*(change(each) if place in (None, i) else each for i, each in enumerate(arrays))))


def outcome_unless(cause, *arguments):
    """None after an error that names the cause."""
    try:
        return outcome(*arguments)
    except (ValueError, TypeError) as error:
        if not re.search(cause, str(error), re.IGNORECASE):
            raise
    return None


def _frame(library):
    return lambda a: library.DataFrame(a) if a.ndim == 2 else library.Series(a) if a.ndim == 1 else a


def _with(value, dtype=np.float64):
    def spoil(array):
        spoilt = array.astype(dtype)
        spoilt.flat[0] = value
        return spoilt

    return spoil


FORMS = {
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "fortran and read-only": lambda a: np.broadcast_to(np.asfortranarray(a), a.shape),
    "unaligned": lambda a: np.frombuffer(b" " + a.tobytes(), offset=1).reshape(a.shape),
    "list": np.ndarray.tolist,
    "polars": _frame(pl),
    "nullable": lambda a: _frame(pd)(a).convert_dtypes() if a.ndim < 3 else a,
} | {dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in (">f8", ">i2", "f2", "g", "u1", "?", "O")}
SHAPE = "shape|dimension|rows|columns|features|channels|empty|outputs"
# What to do to an array, and what the error has to mention.
BAD = {
    "none": (lambda a: None, f"{SHAPE}|real"),
    "five dimensions": (lambda a: a.reshape(len(a), 1, 1, 1, -1), SHAPE),
    "ragged": (lambda a: [*a.tolist(), []], SHAPE),
    "complex": (lambda a: a + 1j, "real"),
    "text": (lambda a: np.full(a.shape, "a"), "real|string"),
    "missing": (_with(pd.NA, object), "missing|NAType"),
}
RESHAPED = {
    "no rows": lambda a: a[:0],
    "no columns": lambda a: a[..., :0],
    "one row": lambda a: a[:1],
    "one column": lambda a: a[..., :1],
}


def test_every_function_is_swept():
    assert {name for name in ops.__all__ if name.islower()} <= CALLS.keys()


@pytest.mark.parametrize("name", CALLS)
def test_arrays_as_people_hold_them(name):
    expected = outcome(name, np.asarray)
    for form, hold in FORMS.items():
        assert_allclose(outcome(name, hold), expected, atol=1e-5, err_msg=form)


@pytest.mark.parametrize("name", CALLS)
def test_odd_arrays_are_right_or_loud(name):
    for place in (None, *range(len(CALLS[name]) - 1)):
        for form, change in (RESHAPED | {"zeros": np.zeros_like, "ones": np.ones_like}).items():
            found = outcome_unless(SHAPE if form in RESHAPED else "zero|definite", name, change, place)
            assert found is None or np.isfinite(found).all(), (form, place)


@pytest.mark.parametrize(("name", "place"), [each for each in ARGUMENTS if each not in SAMPLE_WEIGHTS])
def test_bad_arrays_are_refused_by_their_cause(name, place):
    for form, (change, cause) in BAD.items():
        assert outcome_unless(cause, name, change, place) is None, form
    if CALLS[name][1 + place].ndim == 2 and (found := outcome_unless("sparse", name, sp.coo_array, place)) is not None:
        assert_allclose(found, outcome(name, np.asarray), atol=1e-5)


@pytest.mark.parametrize(("name", "place"), ARGUMENTS)
def test_extreme_values_show_or_are_loud(name, place):
    for value, cause in ((np.nan, "NaN|not finite"), (np.inf, "inf|not finite")):
        found = outcome_unless(cause, name, _with(value), place)
        assert found is None or (name, place) in UNREAD or not np.isfinite(found).all(), value
    found = outcome_unless("overflow|scale|definite", name, _with(1e300), place)
    assert found is None or np.isfinite(found).all()


@pytest.mark.parametrize("n_jobs", ["all", 2**70])
def test_matmul_names_a_bad_n_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        ops.matmul([[1]], [[1]], n_jobs=n_jobs)
