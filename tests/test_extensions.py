"""The functions beyond the standard, against NumPy's."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, assert_same, put, random, stats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def with_gaps(n):
    host = random((n, 4))
    host[::3, 1] = host[:, 2] = np.nan
    return host


@pytest.mark.parametrize(
    "name", "nansum nanprod nanmax nanmin nanmean nanvar nanstd median nanmedian".split()
)
def test_statistics(device, n, name):
    host = with_gaps(n)
    for axis in (None, 0, 1):
        assert_close(getattr(xp, name)(put(host), axis=axis), getattr(np, name)(host, axis=axis))


@pytest.mark.parametrize("method", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles(device, n, method):
    host, options = with_gaps(n), {"axis": 0, "keepdims": True, "method": method}
    for name in ("quantile", "nanquantile"):
        for q in (0.3, [0, 0.25, 0.77, 1]):
            assert_close(
                getattr(xp, name)(put(host), q, **options), getattr(np, name)(host, q, **options)
            )
    with pytest.raises(xp.errors.InvalidArgumentError):
        xp.quantile(put(host), 1.5)


def test_bincount(device, n):
    keys, weights = random(n, "uint8"), random(n)
    weights[keys == keys[0]] = np.inf
    assert_same(xp.bincount(put(keys), minlength=12), np.bincount(keys, minlength=12))
    assert_close(xp.bincount(put(keys), put(weights)), np.bincount(keys, weights), 1000)
    assert xp.bincount(put(keys[:0])).shape == (0,)
    with pytest.raises(xp.errors.InvalidArgumentError):
        xp.bincount(xp.asarray([1, -1]))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_pad(device, n, mode):
    host = random((n, 3), "int16")
    for widths in (2, (0, 9), [(1, 0), (7, 4)]):
        assert_same(xp.pad(put(host), widths, mode), np.pad(host, widths, mode))


def test_rearrangements(device, n):
    host, order = random((3, n, 4)), np.argsort(random((3, n, 2)), 2)
    x = put(host)
    assert_same(xp.diagonal(x, 1, 2, 0), np.diagonal(host, 1, 2, 0))
    for part in (host[0], host[0, 0]):
        assert_same(xp.diag(put(part), -1), np.diag(part, -1))
    assert_same(xp.swapaxes(xp.transpose(x), 0, 1), host.T.swapaxes(0, 1))
    xp.put_along_axis(x, put(order), put(host[..., 2:]), 2)
    np.put_along_axis(host, order, host[..., 2:], 2)
    assert_same(x, host)


NUMPY_CALLS = [
    np.sin,
    np.add.reduce,
    np.cumsum,
    lambda a: np.float32(2) ** np.ones(3) * a,
    lambda a: np.std(a, 0, ddof=1),
    lambda a: np.nanmean(a, axis=1, dtype=np.float32),
    lambda a: np.concatenate([a, a], 1),
    lambda a: np.where(a > 0, np.clip(a, 0, 1), np.zeros_like(a, shape=3)),
    lambda a: np.linalg.inv(np.dot(np.transpose(a), a)),
    lambda a: np.fft.rfft(a, axis=0),
    lambda a: np.multiply(a, 2, out=a),
]


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_numpy_functions_stay_on_the_device(device, call):
    host = random((20, 3))
    x, before = put(host), stats().bytes_to_host
    result = call(x)
    assert result.device == x.device and stats().bytes_to_host - before < 8
    assert_close(result, call(host))


def test_numpy_does_the_rest_itself(device):
    host, special = random(5), pytest.importorskip("scipy.special")
    assert_same(special.y0(put(abs(host))), special.y0(abs(host)))
    assert_same(np.convolve(put(host), [1, 2]), np.convolve(host, [1, 2]))
    total = np.zeros(5)
    total += put(host)
    assert_same(total, host)


def test_views_as_another_dtype_share_memory(device, n):
    host = random((n, 2), "complex64")
    x = put(host) + 0
    parts = x[1:].view(xp.float32)
    earlier = x * 2
    parts[:, 1] = 7
    assert_same(earlier, host * 2)
    host[1:].view("float32")[:, 1] = 7
    assert_same(x, host)
    assert_same(parts.view(xp.int32), host[1:].view("int32"))
    with pytest.raises(xp.errors.ShapeError):
        x.T.view(xp.float32)


@pytest.mark.parametrize("method", ["lower", "higher", "nearest"])
def test_a_quantile_that_picks_an_element_keeps_integers(device, n, method):
    host = random((n, 2), "int64") + 2**62
    expected = np.quantile(host, [0.3, 1], axis=0, method=method)
    assert_same(xp.quantile(put(host), [0.3, 1], axis=0, method=method), expected)
    assert_same(xp.nanquantile(put(host), [0.3, 1], axis=0, method=method), expected)


def test_transpose_takes_a_lone_axis(device):
    assert xp.transpose(xp.ones(3), 0).shape == (3,)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.clip(a, 0.5, 2.5),
        lambda a: np.clip(a, None, a_max=a[0] / 2),
        lambda a: np.median(a, 0, None, True),
        lambda a: np.mean(a, dtype=int),
        lambda a: np.fabs(a),
        lambda a: np.rint(a),
        lambda a: np.reciprocal(a | 1),
        lambda a: np.roll(a, (1, 2), 0),
        lambda a: np.take(a, []),
        lambda a: np.full_like(a, [1, 2, 3]),
        lambda a: np.tril(a[0]),
        lambda a: np.sum(a[0, 0, ...], axis=0),
    ],
)
def test_numpy_functions_keep_their_meaning_where_the_standard_differs(device, call):
    host = random((5, 3), "int64")
    assert_same(call(put(host)), call(host))


def test_writes_to_the_parts_of_a_complex_array_reach_it(device, n):
    host = random((n, 2), "complex128")
    z = put(host) + 0
    for target in (z, host):
        target.T.imag[0] = 0
        target[::-1].real[1:] *= 2
    assert_same(z, host)
    with pytest.raises(ValueError, match="read-only"):
        z.real.imag[...] = 1


def test_dtypes_of_quantiles_and_weighted_counts(device):
    host, q = random(50, "float32"), np.array([0.1, 0.77])
    assert_close(xp.quantile(put(host), put(q)), np.quantile(host.astype(float), q))
    assert xp.quantile(put(host), 0.3).dtype == xp.float32
    assert_same(xp.bincount(xp.zeros(0, dtype=xp.int32), xp.zeros(0), 2), np.zeros(2))


def test_linspace_keeps_a_subnormal_span():
    assert_same(xp.linspace(0, 5e-323, 101, device="cpu"), np.linspace(0, 5e-323, 101))
