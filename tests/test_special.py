"""The special functions against mpmath, and against SciPy at the edges."""

import itertools

import numpy as np
import pytest
import scipy.special

import tenferro_array_api as xp
from tenferro_array_api._core import devices
from tenferro_array_api._kernels import ir

from .helpers import REALS, assert_same, put, run_python, stats
from .special_reference import COMPLEX, EXACT, complex_errors, errors, sample

COUNT = 25
INCOMPLETE = ["gammainc", "gammaincc", "chdtrc", "betainc", "fdtrc", "stdtr"]
EDGES = [-np.inf, -3, -2, -1.5, -1, -0.0, 0, 0.25, 0.5, 1, 2, 30, np.inf, np.nan]


def arity(name):
    return len(sample(name, "float32", 1))


def bound(name, dtype):
    """In machine epsilons."""
    if name in INCOMPLETE or name == "betaln":
        return 1 if dtype == "float32" else 64 if name == "betaln" else 1500
    return 16 if name in ("gammaln", "psi") else 5


def test_every_public_function_has_a_reference():
    assert set(xp.special.__all__) == {*EXACT, "digamma"}
    assert xp.special.digamma is xp.special.psi


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("name", EXACT)
def test_accuracy(device, name, dtype):
    assert errors(name, dtype, COUNT).max() <= bound(name, dtype)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("name", EXACT)
def test_edges_match_scipy(device, name, dtype):
    operands = np.array(list(itertools.product(EDGES, repeat=arity(name))), dtype).T.copy()
    actual = np.asarray(getattr(xp.special, name)(*map(put, operands)))
    expected = getattr(scipy.special, name)(*operands.astype(float)).astype(dtype)
    info = np.finfo(dtype)
    atol = 16 * info.eps if name == "betaln" else info.tiny
    np.testing.assert_allclose(actual, expected, rtol=256 * info.eps, atol=atol, strict=True)


@pytest.mark.parametrize("name", ["erfinv", "gammaln", "psi", "betaln", "rel_entr", *INCOMPLETE])
def test_bits_do_not_depend_on_neighbours(device, name):
    function, operands = getattr(xp.special, name), sample(name, "float64", COUNT)
    together = np.asarray(function(*map(put, operands)))
    alone = np.asarray(function(*[put(x.repeat(64)) for x in operands]))[::64]
    assert_same(together, alone)


def test_scalars_integers_and_broadcasting(device, n):
    counts, x = np.arange(1, 4, dtype="int8")[:, None], np.linspace(0, 1, n)
    for name, operands in [("betainc", (counts, 2.5, x)), ("gammaincc", (3, counts))]:
        arrays = [put(v) if isinstance(v, np.ndarray) else v for v in operands]
        expected = getattr(scipy.special, name)(*[np.asarray(v, float) for v in operands])
        actual = np.asarray(getattr(xp.special, name)(*arrays))
        np.testing.assert_allclose(actual, expected, rtol=1e-13, strict=True)
    assert float(xp.special.stdtr(1, 1)) == pytest.approx(0.75, rel=1e-14)
    assert xp.special.xlogy(2.0, xp.ones(n, dtype=xp.float32)).dtype == xp.float32


def test_a_special_function_fuses_with_a_reduction(device):
    host = np.linspace(-5, 5, 400_003)  # so many that both sums are shared out and then merged
    x = put(host)
    launches = []
    for function in (xp.exp, xp.special.ndtr):
        before = stats().kernels_launched
        total = float(xp.sum(function(x * 2) + 1))
        launches.append(stats().kernels_launched - before)
    assert launches[0] == launches[1]
    assert total == pytest.approx(1.5 * host.size, rel=1e-13)


@pytest.mark.parametrize("name", ["xlogy", "xlog1py"])
def test_complex_products(device, name):
    x, y = np.array([0, 0, 1 + 2j, -3j, 2]), np.array([-1, np.nan, 3 - 1j, -2 + 0j, 1e-9j])
    actual = np.asarray(getattr(xp.special, name)(put(x), put(y)))
    np.testing.assert_allclose(actual, getattr(scipy.special, name)(x, y), rtol=1e-14, strict=True)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", COMPLEX)
def test_complex_accuracy(device, name, dtype):
    assert complex_errors(name, dtype, COUNT).max() <= 8


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_edges(device, name):
    parts = [0.0, 1, -1, -2, 20, 1e200, np.inf]
    z = np.array(
        [complex(a, b) for a in parts for b in (0, 0.5, -20)] + [30j, -np.inf, np.nan * 1j]
    )
    actual, expected = (
        np.asarray(getattr(xp.special, name)(put(z))),
        getattr(scipy.special, name)(z),
    )
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(actual), part(expected), rtol=1e-12)


@pytest.mark.parametrize("name", ["log_ndtr", "gammaln"])
def test_other_complex_input_is_refused(name):
    with pytest.raises(xp.errors.DTypeError, match=name):
        getattr(xp.special, name)(xp.asarray([1j]))


def test_an_adapter_without_64_bit_types(device):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    source = """
        from tests.special_reference import errors
        for name in ("betaln", "gammaincc", "betainc", "stdtr"):
            print(errors(name, "float32", 10).max())
    """
    printed = run_python(source, TENFERRO_DEVICE="webgpu", TENFERRO_WEBGPU_FEATURES="core")
    assert np.array(printed.split(), float).max() <= 256


def test_special_and_random_kernels_compile_for_cuda(device, monkeypatch):
    if device != "webgpu":
        pytest.skip("WebGPU supplies the kernels")
    from tenferro_array_api._engines.cuda import compiler, printer

    engine, built = devices.graph_for(device).engine, []
    build_kernel = engine._build_kernel
    monkeypatch.setattr(
        engine, "_build_kernel", lambda *key: built.append(key) or build_kernel(*key)
    )
    xp.runtime.engine().clear_runtime_caches()
    x, rng = put(np.linspace(0, 1, 9)), xp.random.default_rng(0)
    for name in EXACT:
        xp.synchronize(getattr(xp.special, name)(*[x] * arity(name)))
    xp.synchronize(rng.random(9) + rng.normal(size=9) + rng.integers(5, size=9))
    xp.synchronize(rng.integers(2**40, size=9))
    assert len(built) > len(EXACT)
    for build, options, threads in built:
        source = printer.Printer(ir.trace(build, options, compiler.TARGET, threads)).source()
        assert compiler.cubin(source, "sm_80").startswith(b"\x7fELF")
