import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as strategies

import tenferro_array_api as xp

from .helpers import DTYPES, INTEGERS, REALS, assert_close, assert_same, put, random

EXACT_UNARY = (
    "abs negative positive sign square floor ceil round trunc isfinite isinf isnan".split()
)
EXACT_BINARY = (
    "add subtract multiply maximum minimum equal not_equal less less_equal greater".split()
)
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift".split()
ELEMENTARY = "exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0, 2.5, np.inf, -np.inf, np.nan]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def arrays(dtype, shape):
    # GPUs may flush subnormals, so products stay clear of them.
    sizes = st.floats(2.0**-30, 2.0**30, width=32)
    floats = st.sampled_from(EDGES) | sizes | sizes.map(lambda size: -size)
    return strategies.arrays(dtype, shape, elements=floats if dtype in REALS else None)


@given(st.sampled_from(EXACT_UNARY), st.sampled_from(INTEGERS + REALS), st.data())
def test_exact_unary_functions_match_array_api_strict(device, name, dtype, data):
    x = data.draw(arrays(dtype, strategies.array_shapes(min_dims=0, min_side=0)))
    expected = getattr(array_api_strict, name)(array_api_strict.asarray(x))
    assert_same(getattr(xp, name)(put(x)), np.from_dlpack(expected))


@given(
    st.sampled_from(EXACT_BINARY),
    st.lists(st.sampled_from(INTEGERS + REALS), min_size=2, max_size=2),
    st.data(),
)
def test_mixed_dtypes_broadcast_as_in_numpy(device, name, dtypes, data):
    shapes = data.draw(strategies.mutually_broadcastable_shapes(num_shapes=2)).input_shapes
    a, b = (data.draw(arrays(dtype, shape)) for dtype, shape in zip(dtypes, shapes))
    assert_same(getattr(xp, name)(put(a), put(b)), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_integer_functions_at_their_limits(device, dtype):
    info = np.iinfo(dtype)
    values = np.array(
        [info.min, info.min + 1, 1, 2, 7, info.bits, info.max - 1, info.max, 0], dtype
    )
    values = np.concatenate([values, -values])
    a, b = np.meshgrid(values, np.tile(values, 60))
    for name in BITWISE:
        assert_same(getattr(xp, name)(put(a), put(b)), getattr(np, name)(a, b))
    divisor = np.where(b == 0, 3, b).astype(dtype)
    assert_same(put(a) // put(divisor), a // divisor)
    assert_same(put(a) % put(divisor), a % divisor)
    assert_same(put(a) ** put(b & 63), a ** (b & 63))


def assert_same_edges(actual, expected):
    actual = np.asarray(actual)
    np.testing.assert_allclose(actual, expected, rtol=8 * np.finfo(expected.dtype).eps, strict=True)
    known = ~np.isnan(expected)
    assert_same(np.signbit(actual[known]), np.signbit(expected[known]))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_integers_divide_exactly_around_the_last_that_floats_hold(device, dtype):
    near = [
        sign * (2**bits + step) for bits in range(49, 55) for step in (-1, 0, 1) for sign in (1, -1)
    ]
    # Each has vectors to itself, so that no larger neighbour sends it the slow way.
    a = np.repeat(np.array(near).astype(dtype), 1 << 13)
    for divisor in (3, 2**25 + 1, 2**51 - 1, 2**51):
        for ours, expected in zip(divmod(put(a), divisor), divmod(a, divisor)):
            assert_same(ours, expected)


@pytest.mark.parametrize("dtype", REALS)
def test_special_cases_of_real_functions(device, dtype):
    x = np.array(EDGES, dtype)
    for name in [*ELEMENTARY, "floor", "ceil", "round", "trunc", "reciprocal"]:
        assert_same_edges(getattr(xp, name)(put(x)), getattr(np, name)(x))
    a, b = np.meshgrid(x, x)
    for name in "pow atan2 hypot logaddexp remainder copysign divide multiply add".split():
        assert_same_edges(getattr(xp, name)(put(a), put(b)), getattr(np, name)(a, b))
    finite = np.isfinite(a) & np.isfinite(b)
    assert_same_edges(put(a) // put(b), np.where(finite, a // b, a / b))


@pytest.mark.parametrize("dtype", REALS)
def test_remainder_is_exact(device, dtype):
    a = (random(500) * 10.0 ** random(500, "int8", 1) * 1e10).astype(dtype)
    b = random(500, dtype, 2)
    assert_same(put(a) % put(b), a % b)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_functions(device, dtype):
    z, w = random(300, dtype) * 2, random(300, dtype, 1)
    for name in [*ELEMENTARY, "abs", "sign", "square", "reciprocal", "conj"]:
        expected = getattr(np, name)(z.astype("complex128"))
        actual = np.asarray(getattr(xp, name)(put(z)))
        np.testing.assert_allclose(actual, expected, rtol=32 * np.finfo(dtype).eps, err_msg=name)
    assert_close(put(z) / put(w), z / w)
    assert_close(put(z) ** put(w), z**w)


@pytest.mark.parametrize("exponent", [2, 3, 4, -1, 0.5])
def test_scalar_exponents_keep_the_special_cases_of_pow(device, exponent):
    x = np.array(EDGES)
    assert_same_edges(put(x) ** exponent, np.power(x, np.full(x.shape, exponent, float)))


@pytest.mark.parametrize("source", DTYPES)
def test_casts(device, source, n):
    x = abs(random(n, source)).astype(source)
    for target in ["bool", "complex64"] + ["uint8", "int64", "float32"] * (x.dtype.kind != "c"):
        assert_same(xp.astype(put(x), target), x.astype(target))


def test_comparisons_are_exact_across_signs(device, n):
    signed, unsigned = np.full(n, 2**63 - 1), np.full(n, 2**63, np.uint64)
    assert xp.all(put(signed) < put(unsigned))
    assert xp.all(put(-signed) != put(unsigned + 1))
    assert xp.all(xp.ones(n, dtype=xp.uint8) > -1)
    assert not xp.any(xp.ones(n, dtype=xp.int8) == 1000)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_bits_do_not_depend_on_size_layout_or_fusion(device, dtype):
    def formula(x):
        return xp.exp(x * x - x) / (xp.sin(x) + 3) + x**3

    host = random((300, 200), dtype)
    whole = np.asarray(formula(put(host)))
    assert_same(formula(put(host[:3, :5])), whole[:3, :5])
    assert_same(formula(put(host).T[::-2]), whole.T[::-2])
    assert_same(formula(put(host))[17, 3], whole[17, 3])


def test_arithmetic_is_not_rewritten(device, n):
    a = xp.full(n, 1 + 2**-12, dtype=xp.float32)
    b = put(np.full(n, 1 + 2**-12, np.float32))
    assert not xp.any(a * a - b * b)
    assert not xp.any((b + 1e8) - 1e8)
    assert xp.all(xp.isnan(b / 0 * 0))
    assert xp.all(xp.isnan(b / 0 - b / 0))
    assert_same((xp.ones(n, dtype=xp.float32) + 0) * (1 / 7), np.full(n, 1 / 7, np.float32))


def test_subnormals_are_kept(device, n):
    if device == "webgpu":
        pytest.skip("drivers may flush subnormals")
    x = np.full(n, 2.0**-126, np.float32)
    assert_same(put(x) / 4, x / 4)


def test_functions_that_gpu_built_ins_get_wrong(device):
    assert xp.tanh(xp.asarray([120, -120], dtype=xp.float32)).tolist() == [1, -1]
    assert xp.pow(xp.asarray([-3.0, -2.0]), xp.asarray([2.0, 3.0])).tolist() == [9, -8]
    assert float(xp.cos(xp.asarray(1.5))) == pytest.approx(0.0707372016677029, rel=1e-15)
    largest = xp.full(3, xp.finfo(xp.float32).max, dtype=xp.float32)
    assert (largest / (largest + 0)).tolist() == [1, 1, 1]


def test_clip_stays_on_its_device_and_dtype(device, n):
    x = random(n, "float32") * 9
    clipped = xp.clip(put(x), 0.0, 5.0)
    assert str(clipped.device).startswith(device)
    assert_same(clipped, np.clip(x, 0, 5))


def test_clip_keeps_large_integers_between_float_limits(device, n):
    x = xp.full(n, 2**62 + 1)
    x[0] = -5
    assert xp.clip(x, 0.0, xp.inf)[:2].tolist() == [0, 2**62 + 1]


def test_a_real_array_is_its_own_real_part(device, n):
    x = xp.ones(n)
    x.real[1:] = 0
    assert x.sum() == 1


def test_a_real_base_takes_a_complex_exponent(device, n):
    base = random(n, "uint8") + 1
    assert_close(put(base) ** (2 + 1j), base ** (2 + 1j))
    assert_close(2.0 ** (put(base) * 1j), 2.0 ** (base * 1j))


def test_divmod(device, n):
    host = random(n, "int32")
    for found, expected in zip(divmod(put(host), -4), divmod(host, -4), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("narrow", ["int8", "int16", "int32"])
@pytest.mark.parametrize("wide", ["uint32", "int64", "uint64"])
def test_widened_integers_keep_their_sign(device, narrow, wide):
    a, b = np.array([-128, -2, -1, 1, 127], narrow), np.array([[0], [1], [2**32 - 1]], wide)
    x, y = put(a), put(b)
    assert_same(x < y, a < b)
    assert_same(y // x, b // a)
    assert_same(xp.sign(xp.astype(x, wide)), np.sign(a.astype(wide)))


@pytest.mark.parametrize("dtype", REALS)
def test_accuracy_beside_a_branch_on_constants(device, dtype):
    host = np.array([1, 2.5, -0.3], dtype)
    complex_host = host + 0j
    assert_close(xp.exp(xp.astype(put(host), complex_host.dtype)), np.exp(complex_host), 4)
    sine = xp.sin(xp.full(3, 2.0, dtype=host.dtype))
    assert_close(sine + xp.exp(put(host)), np.sin(host * 0 + 2) + np.exp(host), 4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sign_functions_set_the_sign_of_nan(device, dtype, n):
    host = np.resize(np.array([np.nan, -np.nan, -0.0], dtype), n)
    for formula in (
        lambda m, a: abs(a),
        lambda m, a: -a,
        lambda m, a: m.copysign(a, 1.0),
        lambda m, a: m.copysign(a, -a),
    ):
        expected = np.signbit(formula(np, host))
        assert_same(xp.signbit(formula(xp, put(host))), expected)
        assert_same(np.signbit(np.asarray(formula(xp, put(host)))), expected)
