import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import interrupted

from fastml.ops import cho_inverse, cho_solve, cholesky, cholesky_append

LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: np.flip(np.flip(a).copy()),
    lambda a: a.repeat(2, -1)[..., ::2],
]


def definite(size, dtype=np.float64, condition=10):
    rotation = np.linalg.qr(np.random.default_rng(size).standard_normal((size, size)))[0]
    a = rotation * np.geomspace(1, 1 / condition, size) @ rotation.T
    return ((a + a.T) / 2).astype(dtype)


def check_all(size, sides, added, dtype, layout):
    a, b = definite(size, dtype), np.random.default_rng(0).standard_normal((size, sides)).astype(dtype)
    rubbish, kept = np.triu(np.full_like(a, np.nan), 1), size - min(size, added)
    L = cholesky(layout(a + rubbish))
    for found, expected in [
        (L, np.linalg.cholesky(a.astype(float))),
        (cho_solve(layout(L + rubbish), layout(b)), np.linalg.solve(a.astype(float), b)),
        (cho_inverse(L, out=layout(a.copy())), np.linalg.inv(a.astype(float))),
        (cholesky_append(L[:kept, :kept], layout(a + rubbish)[kept:], out=layout(a.copy())), L),
    ]:
        assert (found.dtype, found.shape) == (dtype, expected.shape)
        assert_allclose(found, expected, atol=1000 * np.finfo(dtype).eps)


@given(
    st.integers(0, 200),
    st.integers(0, 140),
    st.integers(0, 70),
    st.sampled_from(["f4", "f8"]),
    st.sampled_from(LAYOUTS),
)
def test_any_shape_and_layout(size, sides, added, dtype, layout):
    check_all(size, sides, added, dtype, layout)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("size", "sides", "added"), [(1, 1, 1), (37, 2, 1), (131, 9, 40), (803, 590, 3)])
def test_every_level(size, sides, added, dtype, cpu_level):
    check_all(size, sides, added, dtype, LAYOUTS[0])


@pytest.mark.parametrize("size", [1570, 3100])
def test_tall_bands_and_any_threads(size):
    x = np.random.default_rng(0).standard_normal(size)
    a = np.exp(-abs(x[:, None] - x)) + np.eye(size)

    def results(n_jobs):
        L = cholesky(a, n_jobs=n_jobs)
        return [
            L,
            cho_inverse(L, n_jobs=n_jobs),
            *(cho_solve(L, a[:, :count], n_jobs=n_jobs) for count in (1, 40, 300)),
        ]

    found = results(1)
    assert_allclose(found[1] @ (a @ x), x, atol=1e-9)
    assert_allclose(found[-1], np.eye(size, 300), atol=1e-11)
    for one, several in zip(found, results(3), strict=True):
        assert_array_equal(one, several)


@pytest.mark.parametrize(("dtype", "condition"), [("f4", 1e6), ("f8", 1e2), ("f8", 1e14)])
def test_residuals_are_at_lapacks_level(dtype, condition, cpu_level):
    a, b = definite(300, dtype, condition), np.ones((300, 8), dtype)

    def residuals(L, x):
        L, x = L.astype(np.longdouble), x.astype(np.longdouble)
        return np.array([np.linalg.norm(L @ L.T - a), np.linalg.norm(a @ x - b) / np.linalg.norm(x)])

    ours, theirs = cholesky(a), scipy.linalg.cholesky(a, lower=True)
    assert (
        residuals(ours, cho_solve(ours, b)) < 2 * residuals(theirs, scipy.linalg.cho_solve((theirs, True), b))
    ).all()


def test_in_place():
    a, b = definite(70), np.ones(70)
    room = a.copy()
    corner = room[:60, :60]
    assert cholesky(corner, out=corner) is corner
    assert cholesky_append(corner, room[60:], out=room) is room
    assert cho_solve(room, b, out=b) is b
    assert cho_inverse(room, out=room) is room
    assert_allclose([a @ b, room @ a.sum(axis=1)], 1)


@pytest.mark.parametrize("row", [0, 31, 32, 100, 149])
def test_an_indefinite_matrix_is_named_and_kept(row):
    a = definite(150)
    a[row, row] = 0
    before = a.copy()
    with pytest.raises(np.linalg.LinAlgError, match=f"block of {row + 1} rows"):
        cholesky(a, out=a)
    with pytest.raises(np.linalg.LinAlgError, match=f"block of {row + 1} rows"):
        cholesky_append(cholesky(a[:row, :row]), a[row:], out=a)
    assert_array_equal(a, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cholesky(np.ones((2, 3))), "square"),
        (lambda: cholesky([[1, 0], [np.inf, 1]]), "a contains NaN or infinity"),
        (lambda: cholesky([[1j]]), "real numbers"),
        (lambda: cholesky([[1]], out=np.ones((1, 1), "f4")), "out must be"),
        (lambda: cholesky([[1]], n_jobs=0), "n_jobs"),
        (lambda: cho_solve(np.eye(2), [1]), "2 rows"),
        (lambda: cho_solve(np.eye(2), [1, np.nan]), "b contains NaN"),
        (lambda: cho_solve([[1e-200]], [1]), "overflowed"),
        (lambda: cho_inverse(np.float32([[1e-30]])), "overflowed"),
        (lambda: cho_inverse(np.zeros((2, 2))), "zero on its diagonal"),
        (lambda: cholesky_append(np.eye(2), [1, 2]), "rows must have shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_interrupt_inside_a_factorisation():
    a = np.eye(9000, dtype="f4")
    with interrupted():
        while True:
            cholesky(a, n_jobs=1)
