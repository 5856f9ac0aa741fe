import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import documents, labelled
from sklearn.base import clone
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel, sigmoid_kernel

from fastml._covariance import PythonCovariance
from fastml.kernels import (
    RBF,
    DotProduct,
    ExpSineSquared,
    Laplacian,
    Matern,
    OnColumns,
    Periodic,
    Polynomial,
    RationalQuadratic,
    Sigmoid,
    Weighted,
    WhiteKernel,
    compile_kernel,
    gram,
)
from fastml.svm import SVC, SVR


def bump(X):
    return 1 + X[:, 0] ** 2


class Doubled(RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        return 2 * super().__call__(X, Y)

    def diag(self, X):
        return 2 * super().diag(X)


LEAVES = [
    RBF(1.7),
    *(Matern(1.3, nu=nu) for nu in (0.5, 1.5, 2.5, np.inf)),
    RationalQuadratic(0.8, 2.5),
    ExpSineSquared(1.2, 3),
    DotProduct(0.5),
    WhiteKernel(0.3),
]
TREES = st.recursive(
    st.sampled_from(LEAVES),
    lambda tree: (
        st.builds(lambda a, b: a + b, tree, tree)
        | st.builds(lambda a, b: 0.7 * a * b, tree, tree)
        | st.builds(lambda a: a**2, tree)
        | st.builds(lambda a: Weighted(a, bump), tree)
        | st.builds(lambda a: OnColumns(a, [-1, 0]), tree)
    ),
    max_leaves=4,
)
OURS = [
    Polynomial(3, 0.4),
    Sigmoid(0.2, 0.1),
    Laplacian(0.3),
    Periodic(1.5, 2.5),
    OnColumns(RBF([1, 2]), [0, 2]),
    Weighted(Matern(), bump),
]


@given(kernel=TREES, rows=st.integers(1, 210), columns=st.integers(1, 70), features=st.integers(1, 20))
def test_trees_equal_scikit_learns_values(kernel, rows, columns, features, cpu_level):
    rng = np.random.default_rng(rows)
    X, Y = rng.standard_normal((rows, features)), rng.standard_normal((columns, features))
    assert not isinstance(compile_kernel(kernel), PythonCovariance)
    for right in (None, Y):
        expected = kernel(X, right)
        assert_allclose(gram(kernel, X, right), expected, rtol=1e-9, atol=1e-11 * max(1, abs(expected).max()))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "X",
    [labelled(70)[0], labelled(70, 40)[0].clip(1.2) - 1.2, documents(70)[0].toarray()],
    ids=["dense", "sparse", "wide"],
)
def test_formulas(X, container, cpu_level):
    lengths = np.linspace(1, 2, X.shape[1])
    expectations = [
        (Polynomial(4, 0.3, -1), (0.3 * X @ X.T - 1) ** 4),
        (Polynomial(1.5, 0.1, 9), polynomial_kernel(X, degree=1.5, gamma=0.1, coef0=9)),
        (Sigmoid(0.3, -0.2), sigmoid_kernel(X, gamma=0.3, coef0=-0.2)),
        (Laplacian(0.2), laplacian_kernel(X, gamma=0.2)),
        (RBF(lengths) ** -0.5, RBF(lengths)(X) ** -0.5),
        (Matern(lengths, nu=0.5), Matern(lengths, nu=0.5)(X)),
        (OnColumns(Periodic(1.5, 2), slice(2)), ExpSineSquared(1.5, 2)(X[:, :1]) * ExpSineSquared(1.5, 2)(X[:, 1:2])),
    ]
    for kernel, expected in expectations:
        assert_allclose(gram(kernel, container(X)), expected, rtol=1e-10, atol=1e-12, err_msg=repr(kernel)[:40])


@pytest.mark.parametrize("kernel", OURS, ids=repr)
def test_our_kernels_are_whole_kernel_objects(kernel):
    X, _ = labelled(12)
    K, gradient = kernel(X, eval_gradient=True)
    assert_allclose(K, gram(kernel, X))
    assert_allclose(kernel.diag(X), K.diagonal())
    assert clone(kernel) == pickle.loads(pickle.dumps(kernel)) == kernel
    assert kernel.bounds.shape == (len(kernel.theta), 2)
    for i, step in enumerate(1e-6 * np.eye(len(kernel.theta))):
        ahead, behind = (kernel.clone_with_theta(kernel.theta + sign * step)(X) for sign in (1, -1))
        assert_allclose(gradient[:, :, i], (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize(
    "kernel",
    [
        RBF([1, 2, 3, 1, 2, 3]) * Matern() + 0.1 * DotProduct(),
        RBF(2) + WhiteKernel(0.5),
        Doubled(2) + WhiteKernel(0.5),
        Matern(nu=0.9),
        Weighted(OnColumns(RBF(), [0, 1]), bump) + Periodic(3, 4),
    ],
    ids=repr,
)
def test_a_kernel_object_equals_its_matrix(kernel, machine):
    X, y = labelled(400, classes=3)
    train, test = X[:300], X[300:]
    direct, precomputed = machine(kernel=kernel, tol=1e-7), machine(kernel="precomputed", tol=1e-7)
    direct.fit(train, y[:300])
    precomputed.fit(kernel(train), y[:300])
    assert_allclose(direct.dual_objective_, precomputed.dual_objective_, rtol=1e-8)
    assert_allclose(direct.predict(test), precomputed.predict(kernel(test, train)), atol=1e-5)
    assert_allclose(
        clone(direct).set_params(tol=1e-3).fit(train, y[:300]).dual_objective_, precomputed.dual_objective_, rtol=1e-4
    )


def test_a_callable_is_called_on_blocks():
    X, y = labelled(3000)
    sizes = []

    def kernel(left, right):
        sizes.append(len(left) * len(right))
        return rbf_kernel(left, right, gamma=0.1)

    assert_allclose(
        SVC(kernel=kernel).fit(X, y).decision_function(X), SVC(gamma=0.1).fit(X, y).decision_function(X), atol=5e-3
    )
    assert max(sizes) < len(X) ** 2 / 10


def test_a_callable_on_strings():
    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "wxy"], [0, 0, 1, 1])
    assert model.predict(["cab", "zy"]).tolist() == [0, 1]
    assert gram(shared_letters, ["ab"], ["bc", "ab"]).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda left, right: 1 / 0, ZeroDivisionError, "division"),
        (lambda left, right: np.ones(3), ValueError, "returned shape"),
        (lambda left, right: left @ right.T * np.nan, ValueError, "returned NaN"),
        (RBF([1, 2]), ValueError, "2 length scales for 6 features"),
        (RBF(-1), ValueError, "length_scale must be positive"),
        (Laplacian(-1), ValueError, "'gamma' parameter of Laplacian"),
        (OnColumns(RBF(), [9]), ValueError, "among X's 6 columns"),
        (Weighted(RBF(), np.abs), ValueError, "one finite number for each sample"),
        (DotProduct() ** 0.5, ValueError, "not finite"),
    ],
)
def test_a_faulty_kernel_is_an_error(kernel, error, message):
    X, y = labelled()
    with pytest.raises(error, match=message):
        SVC(kernel=kernel).fit(X, y)
    with pytest.raises(error, match=message):
        gram(kernel, X)


def test_a_matrix_too_large_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        gram(RBF(), np.zeros((3_000_000, 1)))


def test_a_callable_keeps_the_dtype_and_a_kernel_object_does_not():
    X, y = labelled()
    K, numbers = rbf_kernel(X), np.arange(len(X))[:, None]
    model = SVC(kernel=lambda left, right: K[left, right.T]).fit(numbers, y)
    assert_allclose(model.decision_function(numbers), SVC(gamma="auto").fit(X, y).decision_function(X), atol=5e-3)

    pixels = np.array([[200, 17], [3, 250]], dtype=np.uint8)
    for kernel in (Weighted(DotProduct(), bump), Doubled() + DotProduct()):
        assert_allclose(gram(kernel, pixels), kernel(pixels.astype(float)))


def test_derived_features_are_predicted_in_blocks():
    X, y = labelled(40)
    model, many = SVR(kernel=Periodic(periodicity=9)).fit(X, y), np.tile(X, (5000, 1))
    assert_allclose(model.predict(many), np.tile(model.predict(X), 5000))
