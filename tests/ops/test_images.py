import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from network_reference import check_gradient, convolve, windows
from numpy.testing import assert_allclose, assert_array_equal
from reference import added_megabytes, interrupted

from fastml import ops


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=0, atol=(3e-6 if found.dtype == np.float32 else 1e-13) * abs(expected).max())


def check_convolution(shape, kernel, filters, dtype, **geometry):
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal(shape, dtype), rng.standard_normal((*kernel, shape[3], filters), dtype)
    patches = windows(x.astype(float), kernel, **geometry)
    output = ops.conv2d(x, weights, **geometry)
    assert output.dtype == dtype
    assert_close(output, np.tensordot(patches, weights, 3))
    assert_array_equal(ops.im2col(x, kernel, **geometry), patches.reshape(-1, weights[..., 0].size))

    gradient = rng.standard_normal(output.shape, dtype)
    assert_close(
        ops.conv2d_weight_gradient(gradient, x, kernel, **geometry), np.tensordot(patches, gradient, [range(3)] * 2)
    )
    # Each value's number says where a window took it from. Padding is number 0.
    sources = windows(1 + np.arange(x.size).reshape(shape), kernel, **geometry).ravel()
    columns = gradient.reshape(-1, filters).astype(float) @ weights.reshape(-1, filters).T
    expected = np.bincount(sources, columns.ravel(), x.size + 1)[1:].reshape(shape)
    assert_close(ops.conv2d_input_gradient(gradient, weights, shape, **geometry), expected)
    assert_close(ops.col2im(columns.astype(dtype), shape, kernel, **geometry), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("channels", "filters"), [(1, 6), (3, 33), (19, 21), (64, 70)])
@pytest.mark.parametrize(
    ("kernel", "geometry"),
    [
        ((1, 1), {}),
        ((1, 1), {"stride": 2, "padding": 1}),
        ((3, 3), {}),
        ((3, 3), {"padding": "same"}),
        ((3, 3), {"padding": (5, 2)}),
        ((3, 3), {"stride": 2, "padding": "same"}),
        ((3, 3), {"dilation": 2, "padding": 1}),
        ((2, 4), {"padding": "same"}),
        ((5, 5), {"stride": (3, 1), "dilation": (1, 2)}),
        ((7, 7), {"stride": 2, "padding": 3}),
    ],
    ids=str,
)
def test_convolution_and_its_gradients(channels, filters, kernel, geometry, dtype, cpu_level):
    check_convolution((3, 13, 10, channels), kernel, filters, dtype, **geometry)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@given(
    n=st.integers(1, 9),
    sides=pairs(1, 30),
    widths=pairs(1, 40),
    kernel=pairs(1, 5),
    stride=pairs(1, 6),
    padding=pairs(0, 6),
    dilation=pairs(1, 3),
)
def test_any_geometry(n, sides, widths, kernel, stride, padding, dilation):
    assume((np.add(sides, 2 * np.array(padding)) > (np.array(kernel) - 1) * dilation).all())
    check_convolution(
        (n, *sides, widths[0]), kernel, widths[1], np.float64, stride=stride, padding=padding, dilation=dilation
    )


@given(n=st.integers(1, 9), sides=pairs(3, 40), widths=pairs(16, 140), padding=pairs(0, 5), dilation=st.integers(1, 3))
def test_any_3x3_convolution_of_many_channels(n, sides, widths, padding, dilation):
    assume(min(np.add(sides, 2 * np.array(padding))) > 2 * dilation)
    check_convolution((n, *sides, widths[0]), (3, 3), widths[1], np.float32, padding=padding, dilation=dilation)


@pytest.mark.parametrize(("channels", "filters"), [(1, 2), (20, 20)])
def test_a_nan_reaches_only_the_outputs_that_read_it(channels, filters):
    x, weights = np.ones((1, 12, 12, channels)), np.ones((3, 3, channels, filters))
    x[0, 4, 7, 0] = np.nan
    assert_allclose(ops.conv2d(x, weights, padding=1), convolve(x, weights, padding=1))


def test_gradients_by_finite_differences():
    rng, geometry = np.random.default_rng(0), {"stride": (2, 1), "padding": 2, "dilation": (1, 2)}
    x, weights = rng.standard_normal((2, 7, 9, 3)), rng.standard_normal((3, 2, 3, 5))
    output = ops.conv2d(x, weights, **geometry)
    gradients = [
        ops.conv2d_input_gradient(output, weights, x.shape, **geometry),
        ops.conv2d_weight_gradient(output, x, (3, 2), **geometry),
    ]
    check_gradient(lambda arrays: (ops.conv2d(*arrays, **geometry) ** 2).sum() / 2, [x, weights], gradients, rng)


@pytest.mark.parametrize("channels", [1, 19, 64])
@pytest.mark.parametrize(("size", "stride"), [(2, None), (2, 3), (2, 1), (3, 2), ((1, 5), None), ((12, 10), None)])
@pytest.mark.parametrize(("name", "reduce"), [("max", np.max), ("avg", np.mean)])
def test_pooling_and_its_gradient(channels, size, stride, name, reduce, cpu_level):
    rng, pool = np.random.default_rng(0), getattr(ops, f"{name}_pool2d")
    x = rng.standard_normal((3, 12, 10, channels))
    output = pool(x, size, stride)
    assert_close(output, reduce(windows(x, size, stride or size), axis=(3, 4)))
    assert_close(pool(x.astype(np.float32), size, stride), output)
    gradient = getattr(ops, f"{name}_pool2d_gradient")(output, x, size, stride)
    check_gradient(lambda arrays: (pool(*arrays, size, stride) ** 2).sum() / 2, [x], [gradient], rng)


def test_the_first_of_equal_values_wins_and_nan_comes_through(cpu_level):
    assert ops.max_pool2d_gradient([[[[5]]]], np.ones((1, 2, 2, 1))).ravel().tolist() == [5, 0, 0, 0]
    assert np.isnan(ops.max_pool2d(np.where(np.eye(4), np.nan, 1).reshape(4, 2, 2, 1))).all()


@pytest.mark.parametrize("n", [1, 3, 20])
@pytest.mark.parametrize("size", [3, 5])
def test_any_threads_give_the_same_bits(n, size):
    rng = np.random.default_rng(0)
    x, weights = rng.random((n, 45, 37, 40), np.float32), rng.random((size, size, 40, 40), np.float32)

    def results(**options):
        yield ops.conv2d(x, weights, **options)
        yield ops.conv2d_input_gradient(x, weights, x.shape, **options)
        yield ops.conv2d_weight_gradient(x, x, size, **options)

    for n_jobs in (2, 3, 7):
        for found, alone in zip(results(padding="same", n_jobs=n_jobs), results(padding="same", n_jobs=1), strict=True):
            assert_array_equal(found, alone)


def test_any_layout_in_and_out():
    rng = np.random.default_rng(0)
    x, weights = rng.integers(9, size=(2, 6, 5, 4)).astype(float), rng.standard_normal((3, 3, 4, 4))
    expected = convolve(x, weights, padding=1)
    for held in (
        np.asfortranarray(x),
        x[::-1, ::-1].copy()[::-1, ::-1],
        x.astype(">f8"),
        x.astype(np.uint8),
        x.tolist(),
    ):
        assert_close(ops.conv2d(held, weights, padding=1), expected)
    for out in (np.empty_like(x), np.empty_like(x, order="F"), x):
        assert ops.conv2d(x, weights, padding=1, out=out) is out
        assert_close(out, expected)
    assert ops.conv2d(x[:0], weights).shape == (0, 4, 3, 4)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_inside_one_image(n_jobs):
    x, weights = np.ones((1, 1000, 1000, 8), np.float32), np.ones((401, 401, 8, 16), np.float32)
    with interrupted():
        ops.conv2d(x, weights, n_jobs=n_jobs)
    gradient = np.ones((1, 600, 600, 16), np.float32)
    with interrupted():
        ops.conv2d_input_gradient(gradient, weights, x.shape, n_jobs=n_jobs)
    with interrupted():
        ops.conv2d_weight_gradient(gradient, x, 401, n_jobs=n_jobs)


def test_a_large_kernel_takes_no_whole_im2col():
    set_up = (
        "from fastml.ops import *; x = rng.random((64, 128, 128, 16), np.float32); out = x.copy(); "
        "weights = rng.random((7, 7, 16, 16), np.float32)"
    )
    work = "conv2d(x, weights, padding=3, out=out, n_jobs=4); conv2d_weight_gradient(out, x, 7, padding=3, n_jobs=4)"
    assert added_megabytes(set_up, work) < 20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.ones((5, 5, 3))}, "x must be real numbers of shape"),
        ({"x": np.ones((1, 5, 5, 2))}, "2 channels"),
        ({"x": np.ones((1, 0, 5, 3))}, "empty"),
        ({"x": np.ones((1, 2, 5, 3))}, "too small"),
        ({"weights": np.ones((3, 3, 3, 0))}, "empty"),
        ({"stride": 0}, "'stride' parameter"),
        ({"padding": "full"}, "'padding' parameter"),
        ({"dilation": (1, 2, 3)}, "'dilation' parameter"),
        ({"out": np.empty((1, 3, 3, 2), np.float32)}, "out must be"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        ops.conv2d(**{"x": np.ones((1, 5, 5, 3)), "weights": np.ones((3, 3, 3, 2))} | change)


def test_padding_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="less padding"):
        ops.conv2d(np.ones((1, 4, 4, 1)), np.ones((3, 3, 1, 1)), padding=2**20, stride=2**20)


def test_a_gradient_of_the_wrong_shape_is_named():
    x = np.ones((1, 5, 5, 3))
    for call in (
        lambda: ops.conv2d_input_gradient(x, np.ones((3, 3, 3, 3)), x.shape),
        lambda: ops.conv2d_weight_gradient(x, x, 3),
        lambda: ops.max_pool2d_gradient(x, x),
        lambda: ops.col2im(np.ones((9, 26)), x.shape, 3),
    ):
        with pytest.raises(ValueError, match="call for"):
            call()
