"""What the table of calls cannot show of NumPy's numeric functions: errors, edges and memory."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors
from tenferro_array_api._engines.gpu import tally
from tenferro_array_api._kernels import ir

from .helpers import INTEGERS, assert_close, assert_same, put, random, stats

BAD_CALLS = """
np.max(x, where=x > 0); np.sum(x, where=x); np.sum(x, where=[True] * 5); np.sum(x, 0, out=x)
np.var(x, ddof=1, correction=1); np.argmax(x, 0, out=x[0]); np.nanargmin(x * np.nan); np.where(x > 0, x)
np.sort(x, kind="x"); np.sort(x, order="a"); np.partition(x, 4); np.partition(x, 1.5); np.partition(x, [[1]])
np.lexsort(()); np.lexsort((v, v[1:])); np.unique(x, axis=2); np.isin(x, v, kind="x")
np.percentile(x, 101); np.quantile(x, [0.5, np.nan]); np.quantile(x, 0.5, method="x"); np.quantile(x * 1j, 0.5)
np.quantile(x, 0.5, weights=x); np.quantile(v, 0.5, method="inverted_cdf", weights=v - 1)
np.quantile(v, 0.5, method="inverted_cdf", weights=v * 0); np.average(x, weights=v); np.average(x, 0, v)
np.average(v, weights=v * 0); np.cov(x[None]); np.cov(x, ddof=0.5); np.cov(x, fweights=v / 2)
np.cov(x, aweights=v[1:]); np.cov(x, aweights=-v); np.convolve(v, v[:0]); np.convolve(x, v); np.correlate(v, v, "x")
np.histogram(v, 0); np.histogram(v, 2.5); np.histogram(v, [2, 1]); np.histogram(v, range=(1, 0))
np.histogram(v * np.nan); np.histogram(v, "x"); np.histogram(v, "auto", weights=v); np.histogram(v, weights=x)
np.histogram(v, 10, (1, 1 + 4e-16)); np.histogram2d(v, v[1:]); np.histogramdd(x, (2, 2)); np.bincount(v)
np.digitize(v, [1, 3, 2]); np.digitize(v * 1j, v); np.packbits(v); np.unpackbits(v); np.isposinf(v * 1j)
np.ediff1d(v.astype(int), 0.5); np.gradient(v[:1]); np.gradient(x, 1, 2, 3); np.gradient(v, v[1:])
np.gradient(v, edge_order=3); np.interp(v, v, v[1:]); np.interp(v, v[:0], v[:0]); np.interp(v, v, v, period=0)
np.i0(v * 1j); np.nan_to_num([1.0], copy=False); np.polyfit(v, v[1:], 1); np.polyfit(v, v, -1); np.roots(x)
np.polyfit(v, v, 3, cov=True); np.polyder(v, -1); np.polyint(v, 3, [1, 2]); np.poly(x); np.poly1d(v) ** -1
"""


@pytest.mark.parametrize("call", BAD_CALLS.strip().replace("\n", "; ").split("; "))
def test_a_bad_call_raises_a_typed_error_that_is_also_numpys(device, call):
    host = np.arange(12.0).reshape(3, 4)
    with np.errstate(all="ignore"), pytest.raises(Exception) as theirs:
        eval(call, {"np": np, "x": host.copy(), "v": host[0].copy()})
    x = put(host)
    with pytest.raises(errors.TenferroError) as ours:
        eval(call, {"np": xp, "x": x, "v": x[0]})
    assert isinstance(
        ours.value, next(k for k in theirs.type.__mro__ if k.__module__ == "builtins")
    )
    assert_same(x, host)


def test_masked_moments_skip_what_does_not_count_and_do_not_overflow(device):
    x, counts = put([1e308, np.nan, 1e308, np.inf]), put([True, False, True, False])
    assert float(xp.mean(x, where=counts)) == 1e308
    assert float(xp.std(x, where=counts)) == 0
    assert np.isnan(float(xp.var(x, where=~counts)))


@pytest.mark.parametrize("ranks", [[5], [0, 1, -1], [3, 3, 40, 41], list(range(0, 60, 5))])
def test_a_partition_keeps_every_element_on_its_side(device, ranks):
    host = random((3, 5000), "float32").round(1)
    host[1, ::50] = np.nan
    ordered = np.sort(host)
    order = np.asarray(xp.argpartition(put(host), ranks))
    assert (np.sort(order) == np.arange(5000)).all()
    for found in np.asarray(xp.partition(put(host), ranks)), np.take_along_axis(host, order, 1):
        pieces = np.split(found, sorted(k % 5000 + n for k in set(ranks) for n in (0, 1)), 1)
        np.testing.assert_array_equal(np.hstack([np.sort(piece) for piece in pieces]), ordered)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_on_and_beside_the_edges_fall_in_numpys_bins(device, dtype):
    edges = np.linspace(-0.7, 11.3, 301).astype(dtype)
    host = np.concatenate([edges, np.nextafter(edges, 99), np.nextafter(edges, -99)])
    for options in {"bins": 300, "range": (-0.7, 11.3)}, {"bins": 300}, {"bins": edges**3}:
        for ours, theirs in zip(xp.histogram(put(host), **options), np.histogram(host, **options)):
            assert_same(ours, theirs)


@pytest.mark.parametrize("edges", [[1.0], [2.0, 2.0], [-np.inf, 0, np.inf], [-1e308, 1, 1e308]])
def test_edges_that_defeat_a_guess_are_searched(device, edges):
    host = np.repeat([-np.inf, -1e308, 0, 1, 2, 1e308, np.inf, np.nan], 21)
    for right in (False, True):
        assert_same(xp.digitize(put(host), edges, right), np.digitize(host, edges, right))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_isin_of_integers_at_the_ends_of_their_range(device, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    host = np.array([*range(low, low + 100), *range(high - 99, high + 1)], dtype)
    for candidates in host[:100:3], host[:100:-3], host[::3], np.arange(-90, 90, 7, np.int8):
        wanted = set(candidates.tolist())
        assert xp.isin(put(host), put(candidates)).tolist() == [n in wanted for n in host.tolist()]


def test_rows_that_differ_only_late_are_told_apart(device):
    host = np.zeros((40, 11))
    host[:, -1], host[::2, 0] = np.arange(40) * 7 % 5, 1
    for ours, theirs in zip(
        xp.unique(put(host), True, True, True, 0), np.unique(host, True, True, True, 0)
    ):
        assert_same(ours, theirs)


def test_i0_is_accurate_until_it_overflows(device):
    mpmath = pytest.importorskip("mpmath")
    for dtype, last in ("float64", 713), ("float32", 91):
        host = np.concatenate([np.linspace(-25, 25, 201), [last]]).astype(dtype)
        exact = np.array([float(mpmath.besseli(0, float(x))) for x in host])
        assert np.abs(np.asarray(xp.i0(put(host))) / exact - 1).max() < 8 * np.finfo(dtype).eps
    assert xp.i0(put([715.0, -np.inf])).tolist() == [np.inf] * 2


def test_nan_to_num_works_in_place_on_views_and_numpy_arrays(device):
    x, swapped = put([np.nan, np.nan, np.inf]), np.array([np.nan, 1], ">f8")
    xp.nan_to_num(x[::2], copy=False, posinf=3)
    assert_same(x, np.array([0, np.nan, 3]))
    assert xp.nan_to_num(swapped, copy=False) is swapped
    assert swapped.tolist() == [0, 1]


LATE_READS = """np.median(v); np.partition(v, 0)[0]; np.convolve(v, v[:9]); np.gradient(v); np.interp(v, [0, 1], [3, 5])
np.histogram(v)[0]; np.mean(v, where=m); np.packbits(m[1:]); np.polyval(v[:3], v); np.isclose(v, 0.5, 1)"""


@pytest.mark.parametrize("call", LATE_READS.replace("\n", "; ").split("; "))
def test_numpy_operands_are_read_at_the_call(n, call):
    v = random(8 * n + 1)
    operands = {"v": v, "m": v > 0}
    expected, found = (eval(call, {"np": module, **operands}) for module in (np, xp))
    for operand in operands.values():
        operand[...] = 0
    np.testing.assert_allclose(np.asarray(found), expected, atol=1e-12)


def test_the_data_stays_on_a_gpu(gpu):
    x = put(random(40_000))
    before = stats().bytes_to_host
    found = xp.median(x), *xp.histogram(x), xp.unique(x), xp.interp(x, x[:1], x[:1]), xp.cov(x)
    xp.synchronize(*found)
    assert stats().bytes_to_host - before < 1000


def test_a_poor_fit_warns(device):
    with pytest.warns(np.exceptions.RankWarning):
        found = xp.polyfit(put([1.0, 2.0]), put([3.0, 5.0]), 2)
    assert_close(xp.polyval(found, put([1.0, 2.0])), np.array([3.0, 5.0]))


def test_a_polynomial_object_is_indexed_by_power(device):
    p = xp.poly1d([0, 2, 1])
    p[3] = 4
    assert p == xp.poly1d([4, 0, 2, 1]) != -p
    assert [int(p[k]) for k in (0, 3, 9)] == [1, 4, 0]
    assert ([1, 0] * p).coeffs.tolist() == [4, 0, 2, 1, 0]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
def test_the_counting_kernel_compiles_for_cuda(dtype):
    compiler = pytest.importorskip("tenferro_array_api._engines.cuda.compiler")
    from tenferro_array_api._engines.cuda import printer

    kernel = ir.trace(tally._count, [np.dtype(dtype)], compiler.TARGET, tally.THREADS)
    assert compiler.cubin(printer.Printer(kernel).source(), "sm_80").startswith(b"\x7fELF")
