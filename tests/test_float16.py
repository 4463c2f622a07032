"""float16 is stored in two bytes, computed in float32 and rounded after each operation."""

import io
import operator
import pickle
import sys

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._core import devices
from tenferro_array_api._kernels import halves, ir

from .helpers import DTYPES, assert_close, assert_same, have_same_bits, put, random, run_python
from .test_processors import on_x86

EVERY = np.arange(2**16, dtype=np.uint16).view(np.float16)
SHUFFLED = np.random.default_rng(0).permutation(EVERY)
MANY = 70_001  # a count that float16 cannot hold
PRODUCT_NOISE = 2.0**-15  # tensor cores cut their float32 sums short, and do not round them
JUST_PAST_A_TIE = 1 + 2.0**-11 + 2.0**-40  # which float32 rounds to the tie


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def halves_of(shape, seed=0):
    return random(shape, "float16", seed)


def assert_rounded_once(actual, exact, noise=2.0**-20):
    """Within half a unit, and the ``noise`` of float32 beside the largest result."""
    actual, exact = np.asarray(actual), np.asarray(exact)
    assert (actual.dtype, actual.shape) == (np.float16, exact.shape)
    noise *= np.abs(exact).max()
    np.testing.assert_allclose(actual.astype(float), exact, 2.0**-11 * 1.01, 2.0**-25 + noise)


def around_ties(dtype):
    """Each float16, the numbers halfway to the next, and their neighbours in ``dtype``."""
    steps = np.append(EVERY[:0x7C00].astype(dtype), dtype(2**16))
    ties = (steps[1:] + steps[:-1]) / 2
    info = np.finfo(dtype)
    far = np.array([info.smallest_subnormal, 1e-30, 1e5, 1e30, info.max, np.inf, np.nan], dtype)
    sizes = np.concatenate([steps, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), far])
    return np.concatenate([sizes, -sizes])


def formula(a, b):
    return (a * b + 0.1) / (a - b) - abs(-a) * 3


def check_conversions_and_a_formula():
    for wide in (np.float32, np.float64):
        assert have_same_bits(put(EVERY).astype(wide), EVERY.astype(wide))
        host = around_ties(wide)
        assert have_same_bits(put(host).astype(xp.float16), host.astype(np.float16))
        assert have_same_bits(put(host).astype("e").astype(wide), host.astype("e").astype(wide))
    assert have_same_bits(formula(put(EVERY), put(SHUFFLED)), formula(EVERY, SHUFFLED))


def test_conversions_round_once_and_fused_steps_each_time(device):
    check_conversions_and_a_formula()


@on_x86
@pytest.mark.parametrize("choice", ["avx2", "sse4"])
def test_other_processors(choice):
    source = """
        from tests.test_float16 import check_conversions_and_a_formula
        check_conversions_and_a_formula()
        x = xp.asarray(np.arange(60, dtype="e").reshape(20, 3))
        print(float(xp.sum(x[::2] * x[1, :] + 1)), xp.max(x, axis=0).tolist())
    """
    printed = run_python(source, TENFERRO_CPU_FEATURES=choice, TENFERRO_FUSION="always")
    assert printed == "3410.0 [57.0, 58.0, 59.0]"


def test_names_limits_and_promotion():
    assert xp.float16 is xp.half is np.float16
    info = xp.finfo(xp.ones(1, dtype=xp.half))
    assert (info.bits, info.eps, info.max, info.smallest_normal) == (16, 2**-10, 65504, 2**-14)
    assert xp.isdtype(xp.float16, "real floating")
    assert "float16" not in xp.__array_namespace_info__().dtypes()
    assert xp.min_scalar_type(1.5) == xp.common_type(xp.ones(1, dtype="e")) == xp.float16
    for other in [*(np.ones(2, dtype) for dtype in DTYPES), True, 2, 2.5, 1j, np.float32(2)]:
        ours = xp.asarray(other) if isinstance(other, np.ndarray) else other
        assert_same(xp.ones(2, dtype="e") * ours, np.ones(2, "e") * other)


def test_a_number_is_rounded_once(device, n):
    expected = np.full(n, JUST_PAST_A_TIE, np.float16)
    assert expected[0] > 1
    assert_same(xp.full(n, JUST_PAST_A_TIE, dtype="e"), expected)
    assert_same(xp.ones(n, dtype="e") * JUST_PAST_A_TIE, expected)
    x, value = xp.zeros(n, dtype="e"), put(np.array([JUST_PAST_A_TIE]))[0]
    x[1:], x[0] = value, value
    assert_same(x, expected)
    assert_same(x[0] * 3 + x[1] / 7, expected[0] * 3 + expected[1] / 7)
    assert (x[:2] * 65520).tolist() == [np.inf] * 2 == [float(x[0] * 65504)] * 2


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint64", "complex64"])
def test_casts(device, dtype):
    host = np.concatenate([np.arange(0, 70_000, 7), [2049, 2051, 65519, 65520]]).astype(dtype)
    if host.dtype.kind != "c":
        assert_same(put(host).astype("e"), host.astype("e"))
    small = EVERY[(EVERY >= 0) & (EVERY < 128)]
    assert_same(put(small).astype(dtype), small.astype(dtype))


EXACT = """add subtract multiply divide sqrt reciprocal remainder fmod floor ceil rint trunc sign
    copysign spacing frexp modf heaviside less equal isnan isinf signbit deg2rad logical_xor""".split()


@pytest.mark.parametrize("name", EXACT)
def test_functions_with_numpys_bits(device, name):
    operands = (EVERY, SHUFFLED)[: getattr(np, name).nin]
    actual, expected = getattr(xp, name)(*map(put, operands)), getattr(np, name)(*operands)
    if name == "frexp":  # C leaves these exponents open, and Windows gives -1
        expected[1][~np.isfinite(EVERY)] = 0
    assert have_same_bits(*[np.array(results) for results in (actual, expected)])


def test_neighbours_and_exponents(device):
    x, differs = put(EVERY), EVERY != SHUFFLED
    found = np.asarray(xp.nextafter(x, put(SHUFFLED)))
    assert have_same_bits(found[differs], np.nextafter(EVERY, SHUFFLED)[differs])
    powers = (np.arange(EVERY.size, dtype=np.int32) % 91) - 45
    assert have_same_bits(xp.ldexp(x, put(powers)), np.ldexp(EVERY, powers))
    assert xp.round(put(np.float16([1.2344, 6e4, 1.3e-5])), 5).tolist()[1:] == [
        6e4,
        np.float16(1e-5),
    ]


@pytest.mark.parametrize("function", [xp.exp, xp.log1p, xp.tan, xp.special.erf, lambda x: x**3])
def test_other_functions_round_their_float32_result(device, function):
    expected = np.asarray(function(put(EVERY.astype(np.float32)))).astype(np.float16)
    assert have_same_bits(function(put(EVERY)), expected)


def test_moving_elements_keeps_every_bit(device):
    x, bits = put(EVERY), EVERY.view(np.uint16)
    order = np.random.default_rng(1).permutation(bits.size)
    scattered = xp.empty_like(x)
    scattered[put(order)] = x[put(order)]
    assert_same(scattered.view(xp.uint16), bits)
    assert_same(xp.where(put(bits % 2 == 0), x, -x).view(xp.uint16), bits ^ bits % 2 << 15)
    turned = xp.concat([x[1:], x[:1]]).reshape(256, 256).T.copy()
    assert_same(turned.view(xp.uint16), np.roll(bits, -1).reshape(256, 256).T)


TOTALS = {
    "sum": lambda xp, x: xp.sum(x / 4),
    "sum of columns": lambda xp, x: xp.sum(x[1:].reshape(-1, 7), axis=0),
    "sum of pairs": lambda xp, x: xp.sum(x[1:].reshape(-1, 2), axis=1),
    "mean": lambda xp, x: xp.mean(x * 1024),
    "nanmean": lambda xp, x: xp.nanmean(x),
    "std": lambda xp, x: xp.std(x * 1024),
    "var about a mean": lambda xp, x: xp.var(x, mean=1.0),
    "prod": lambda xp, x: xp.prod(xp.concat([x[:3] * 1024, x[:3] / 1024])),
    "norm": lambda xp, x: xp.linalg.norm(x * 64),
    "3-norm": lambda xp, x: xp.linalg.vector_norm(x, ord=3),
    "matrix norm": lambda xp, x: xp.linalg.matrix_norm(x[1:].reshape(-1, 7), ord=1),
    "average": lambda xp, x: xp.average(x, weights=x),
    "cumsum": lambda xp, x: xp.cumsum(x / 4),
    "cumprod": lambda xp, x: xp.cumprod(x[:30]),
    "reduceat": lambda xp, x: xp.add.reduceat(x, [0, 5, 35_000]),
    "dot": lambda xp, x: (x / 4) @ x,
    "convolve": lambda xp, x: xp.convolve(x[:5000], x[:3000]),
    "median": lambda xp, x: xp.median(x[1:]),
}


@pytest.mark.parametrize("name", TOTALS)
def test_totals_are_rounded_once(device, name):
    host = np.random.default_rng(0).uniform(0.5, 1.5, MANY).astype(np.float16)
    assert_rounded_once(TOTALS[name](xp, put(host)), TOTALS[name](np, host.astype(float)))


def test_a_sum_in_another_dtype(device):
    assert_same(xp.sum(xp.ones(MANY, dtype="e"), dtype=xp.float32), np.float32(MANY))
    assert_same(xp.sum(xp.full(3000, 1 + 2.0**-12), dtype=xp.float16), np.float16(3000))


PRODUCTS = [
    ("ij,jk->ik", (3, 4), (4, 5)),
    ("ij,jk->ik", (67, 3001), (3001, 45)),
    ("ji,kj->ik", (264, 128), (136, 264)),
    ("ij,j->i", (90, 301), (301,)),
    ("ij,jk->ik", (20_000, 3), (3, 3)),
    ("bij,jk->bik", (5, 70, 80), (80, 90)),
    ("bij,bjk->bik", (3, 70, 80), (3, 80, 90)),
    ("aibj,jcb->cai", (4, 5, 6, 7), (7, 3, 6)),
    ("ij,jk,kl->il", (9, 40), (40, 50), (50, 6)),
]


@pytest.mark.parametrize(("labels", "shapes"), [(row[0], row[1:]) for row in PRODUCTS], ids=str)
def test_products_are_rounded_once(device, labels, shapes):
    hosts = [halves_of(shape, seed) for seed, shape in enumerate(shapes)]
    exact = np.einsum(labels, *[x.astype(float) for x in hosts], optimize=True)
    assert_rounded_once(xp.einsum(labels, *map(put, hosts)), exact, PRODUCT_NOISE)


def test_a_long_product_at_odd_addresses(device):
    a, b = abs(halves_of((25, 20_001))), abs(halves_of((20_001, 34), 1))
    exact = a[1:, 1:].astype(float) @ b[1:, 1:].astype(float)
    assert_rounded_once(put(a)[1:, 1:] @ put(b)[1:, 1:], exact, PRODUCT_NOISE)


def test_order(device):
    x, numbers = put(SHUFFLED), SHUFFLED[SHUFFLED == SHUFFLED]
    order = np.argsort(SHUFFLED.astype(np.float32), stable=True)
    assert_same(xp.argsort(x), order)
    assert have_same_bits(xp.sort(x), SHUFFLED[order])
    assert_same(xp.unique(x), np.unique(SHUFFLED.astype(np.float32)).astype(np.float16))
    assert_same(xp.searchsorted(xp.sort(x), x), np.searchsorted(SHUFFLED[order], SHUFFLED))
    assert np.isnan(float(x.max()))
    rows = numbers.reshape(-1, 35)
    for name in ("max", "min", "argmax"):
        assert_same(getattr(xp, name)(put(rows), axis=1), getattr(np, name)(rows, axis=1))
    edges = np.sort(halves_of(MANY).astype(np.float32)).astype(np.float16)
    assert_same(xp.digitize(put(numbers), put(edges)), np.digitize(numbers, edges))


def test_at_rounds_after_each_term(device):
    places, terms = np.arange(900) % 7, halves_of(900)
    expected, actual = np.zeros(7, "e"), xp.zeros(7, dtype="e")
    np.add.at(expected, places, terms)
    xp.add.at(actual, put(places), put(terms))
    assert_same(actual, expected)


def test_ranges_count_past_the_largest_float16(device):
    ends = np.float16(0), np.float16(1)
    assert_rounded_once(xp.linspace(*ends, MANY), np.linspace(0, 1, MANY))
    assert_same(xp.arange(0, 50, 0.25, dtype="e"), np.arange(0, 50, 0.25, dtype="e"))


def test_transforms_and_factorizations_are_in_single_precision(device):
    host = halves_of((8, 8)) + 4 * np.eye(8, dtype="e")
    x, single = put(host), host.astype(np.float32)
    assert_close(xp.fft.rfft(x), np.fft.rfft(single))
    assert_rounded_once(xp.fft.irfft(x), np.fft.irfft(single))
    assert_close(xp.linalg.solve(x, x[0]), np.linalg.solve(single, single[0]))


def test_random_numbers(device):
    fractions = np.asarray(xp.random.default_rng(0).random(MANY, dtype=xp.float16))
    assert_same(np.unique(fractions), np.arange(2048, dtype="e") / 2048)
    for draw in ("standard_normal", "standard_exponential", "normal"):
        half, single = (
            getattr(xp.random.default_rng(0), draw)(size=99, dtype=dtype) for dtype in "ef"
        )
        assert_same(half, np.asarray(single).astype(np.float16))


def test_derivatives_keep_the_dtype_and_do_not_overflow_on_the_way(device):
    host, matrix = abs(halves_of(MANY)) + 2.0**-20, halves_of((6, 5))
    exact = host.astype(float)
    slopes = xp.grad(lambda x: xp.var(x) * 1024)(put(host))
    assert_rounded_once(slopes, (exact - exact.mean()) * 2048 / MANY)
    assert_rounded_once(xp.grad(lambda x: xp.sum(xp.log(x) / 64))(put(host)), 1 / exact / 64)
    slopes = xp.grad(lambda w: xp.sum(put(matrix) @ w))(put(matrix.T))
    assert_rounded_once(slopes, matrix.T.astype(float) @ np.ones((6, 6)))


def test_text_files_and_pickles(device):
    host = np.float16([[0.1, 65504], [np.nan, -6e-8]])
    x, file = put(host), io.BytesIO()
    assert (str(x), str(x[0, 0]), x.tobytes()) == (str(host), "0.1", host.tobytes())
    assert "float16" in repr(x)
    assert_same(pickle.loads(pickle.dumps(x)), host)
    xp.save(file, x)
    file.seek(0)
    assert_same(xp.load(file), host)
    assert_same(xp.from_dlpack(x), host)
    if device == "cuda":
        import cupy

        assert x.__cuda_array_interface__["typestr"] == "<f2"
        assert_same(xp.from_dlpack(-cupy.asarray(x)), -host)


def test_memory_is_shared():
    host = np.zeros(3, np.float16)
    x = xp.from_dlpack(host)
    x += 1.5
    np.from_dlpack(x)[0] = 2
    assert x.tolist() == host.tolist() == [2, 1.5, 1.5]
    if sys.version_info >= (3, 12):
        assert memoryview(x).format == "e"


def test_kernels_compile_for_cuda(device, monkeypatch):
    if device != "webgpu":
        pytest.skip("WebGPU supplies the kernels")
    from tenferro_array_api._engines.cuda import compiler, printer

    engine, built = devices.graph_for(device).engine, []
    kernel = engine._build_kernel
    monkeypatch.setattr(engine, "_build_kernel", lambda *key: built.append(key) or kernel(*key))
    xp.runtime.engine().clear_runtime_caches()
    x = put(halves_of((70, 100)))
    for compute in (
        xp.sum,
        xp.max,
        xp.argmax,
        xp.cumsum,
        xp.spacing,
        operator.methodcaller("copy"),
    ):
        xp.synchronize(compute(formula(x.T, xp.exp(x.T.astype(float)).astype("e"))))
    sources = [
        printer.Printer(halves.lowered(ir.trace(build, options, compiler.TARGET, threads))).source()
        for build, options, threads in built
    ]
    assert sum("narrow(v" in source for source in sources) >= 6
    for source in sources:
        assert compiler.cubin(source, "sm_80").startswith(b"\x7fELF")
