import numpy as np
import pytest
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import labelled, wavy
from sklearn.metrics.pairwise import rbf_kernel

from fastml.ops import matmul, smo

SIZES = st.integers(0, 20) | st.integers(0, 500)
LAYOUTS = st.sampled_from([np.asarray, np.asfortranarray, lambda a: a[::-1, ::-1]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(m=SIZES, k=SIZES, n=SIZES, left=LAYOUTS, right=LAYOUTS)
def test_matmul(m, k, n, left, right, dtype, cpu_level):
    rng = np.random.default_rng(0)
    a, b = left(rng.integers(-9, 9, (m, k)).astype(dtype)), right(rng.integers(-9, 9, (k, n)).astype(dtype))
    assert_array_equal(matmul(a, b), a @ b, strict=True)


def test_matmul_has_the_same_bits_on_any_threads():
    a, b = np.random.default_rng(0).standard_normal((2, 900, 900), dtype=np.float32)
    assert_array_equal(matmul(a, b, n_jobs=1), matmul(a, b, n_jobs=3))
    with pytest.raises(ValueError, match="must be equal"):
        matmul(a, b[1:])


@pytest.mark.parametrize("epsilon", [None, 0.2])
def test_smo_agrees_with_libsvm(epsilon):
    X, y = wavy() if epsilon else labelled()
    y, K = y if epsilon else 2 * y - 1, rbf_kernel(X, gamma=0.3)
    theirs = (
        (sklearn.svm.SVR(epsilon=epsilon) if epsilon else sklearn.svm.SVC())
        .set_params(C=2, gamma=0.3, tol=1e-7)
        .fit(X, y)
    )
    for result in (
        smo(K, y, 2, epsilon=epsilon, tol=1e-7),
        smo(X, y, 2, epsilon=epsilon, kernel="rbf", gamma=0.3, tol=1e-7),
    ):
        assert result.converged
        assert_allclose(
            K @ result.coefficients + result.intercept,
            getattr(theirs, "decision_function", theirs.predict)(X),
            atol=1e-4,
        )


def test_smo_complains():
    X, y = labelled()
    with pytest.raises(ValueError, match=r"both \+1 and -1"):
        smo(X @ X.T, y)
    with pytest.raises(ValueError, match="square"):
        smo(X, 2 * y - 1)
    with pytest.warns(RuntimeWarning, match="max_iter"):
        assert not smo(X @ X.T, 2 * y - 1, max_iter=2).converged
