"""The ufunc objects: their errors, edge cases and writes. benchmarks/calls has the ordinary calls."""

import copy
import inspect
import itertools
import pickle

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors

from .helpers import INTEGERS, REALS, assert_close, assert_same, put, random
from .test_elementwise import EDGES, assert_same_edges

NAMES = [n for n, f in vars(np).items() if isinstance(f, np.ufunc) and not f.signature]
NAMES.remove("isnat")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_each_of_numpys_ufuncs_is_one_of_ours():
    for name in NAMES:
        ours, theirs = getattr(xp, name), getattr(np, name)
        assert isinstance(ours, xp.ufunc) and ours.__doc__ != xp.ufunc.__doc__
        for attribute in ("__name__", "nin", "nout", "nargs", "identity"):
            assert getattr(ours, attribute) == getattr(theirs, attribute), name
        assert list(inspect.signature(ours).parameters)[ours.nin] == "out"
        assert pickle.loads(pickle.dumps(ours)) is copy.deepcopy(ours) is ours
    whole = np.dtype("int32").char
    assert xp.frexp.types == [f"e->e{whole}", f"f->f{whole}", f"d->d{whole}"]
    assert set(xp.add.types) < set(np.add.types)
    assert pickle.loads(pickle.dumps(xp.special.digamma)) is xp.special.psi


def test_a_ufunc_does_not_bind_as_a_method():
    class Layer:
        activation = xp.tanh

    assert Layer().activation(0.0) == 0


REFUSED = [
    (lambda x: xp.add(x), TypeError),
    (lambda x: xp.add(x, x, x, x), TypeError),
    (lambda x: xp.add(x, x, x, out=x), TypeError),
    (lambda x: xp.add(x, x, out=[0] * 4), TypeError),
    (lambda x: xp.add(x, x, out=(x, x)), ValueError),
    (lambda x: xp.add(x, x, out=x, axis=0), TypeError),
    (lambda x: xp.add(x, 0.5, out=x), TypeError),
    (lambda x: xp.add(x, 0.5, out=x, dtype=int), TypeError),
    (lambda x: xp.add(x, x[:, None], out=x), ValueError),
    (lambda x: xp.add(x, x, out=x, where=x), TypeError),
    (lambda x: xp.add(x, x, out=x, where=x[:, None] > 0), ValueError),
    (lambda x: xp.add(x, x, out=x, casting="any"), ValueError),
    (lambda x: xp.add(x, x > 0, out=x, casting="no"), TypeError),
    (lambda x: xp.add(x, x, out=xp.broadcast_to(x[:1], (4,))), ValueError),
    (lambda x: xp.sqrt(x, dtype=int), TypeError),
    (lambda x: xp.divmod(x, 2, out=x), TypeError),
    (lambda x: xp.divmod(x, 2, out=(x, x[:2])), ValueError),
    (lambda x: xp.fmod(x, x, out=x), ZeroDivisionError),
    (lambda x: xp.gcd(x, 1.5), TypeError),
    (lambda x: xp.ldexp(1.0, x / 2), TypeError),
    (lambda x: xp.exp.reduce(x), ValueError),
    (lambda x: xp.exp.outer(x, x), ValueError),
    (lambda x: xp.less.reduce(x), TypeError),
    (lambda x: xp.maximum.reduce(x[:0]), ValueError),
    (lambda x: xp.maximum.reduce(x, where=x > 0), ValueError),
    (lambda x: xp.subtract.reduce(x.reshape(2, 2), None), ValueError),
    (lambda x: xp.remainder.accumulate(x[::-1], out=x), ZeroDivisionError),
    (lambda x: xp.add.accumulate(x[0]), TypeError),
    (lambda x: xp.add.accumulate(x.reshape(2, 2), None), ValueError),
    (lambda x: xp.add.reduceat(x, [0, 4]), IndexError),
    (lambda x: xp.add.reduceat(x, [-1]), IndexError),
    (lambda x: xp.add.at(x, [0]), ValueError),
    (lambda x: xp.add.at(x, [0, 9], 1), IndexError),
    (lambda x: xp.add.at([1], [0], 1), TypeError),
    (lambda x: xp.power.at(x, [2, 3], [2, -1]), ValueError),
    (lambda x: xp.clip(x, 1, a_max=2), ValueError),
    (lambda x: xp.round(x, 0.5), TypeError),
    (lambda x: xp.finfo(x), ValueError),
    (lambda x: xp.iinfo(float), ValueError),
]


@pytest.mark.parametrize(("call", "kind"), REFUSED)
def test_an_error_is_typed_and_writes_nothing(device, call, kind):
    x = xp.arange(4)
    with pytest.raises(kind) as caught:
        call(x)
    assert isinstance(caught.value, errors.TenferroError)
    assert x.tolist() == [0, 1, 2, 3]


def test_outputs_are_returned_and_may_be_numpys(device):
    x, host = put([1.5, -2.5]), np.ones(2, np.float32)
    assert xp.negative(x, x) is x and xp.abs(x, out=host, where=x > 0) is host
    assert host.tolist() == [1, 2.5]
    xp.add.at(host, [0, 0], 1)
    assert host.tolist() == [3, 2.5]
    assert xp.isscalar(xp.exp(x[0])) and not xp.isscalar(xp.exp(x[0], out=...))
    assert xp.exp(x, where=[False, True])[0] == 0
    assert xp.add(xp.ones((2, 3)), 1, order="F").flags.f_contiguous


def test_an_output_may_overlap_through_numpys_memory(n):
    host = random(n)
    expected = host[:-1] + host[:0:-1]
    xp.add(host[:-1], host[:0:-1], out=xp.asarray(host, device="cpu")[1:])
    assert_same(host[1:], expected)


def test_labelled_operands_keep_their_labels(device):
    labelled = pytest.importorskip("xarray").DataArray(put([0.0, 1.0]), dims="t")
    result = xp.add(put([1.0, 1.0]), labelled)
    assert result.dims == ("t",) and isinstance(result.data, xp.Array)
    assert result.data.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", REALS)
def test_special_cases(device, dtype):
    x = np.array(EDGES, dtype)
    for name in "cbrt exp2 fabs rint deg2rad rad2deg".split():
        assert_same_edges(getattr(xp, name)(put(x)), getattr(np, name)(x))
    for name in ("modf", "frexp"):
        for ours, theirs in zip(getattr(xp, name)(put(x)), getattr(np, name)(x)):
            if theirs.dtype.kind == "i":  # C leaves the exponent of NaN and infinity open
                assert_same(ours, theirs * np.isfinite(x))
            else:
                assert_same_edges(ours, theirs)
    assert_same(xp.spacing(put(x[2:])), np.spacing(x[2:]))
    a, b = np.meshgrid(x, x)
    for name in "fmod heaviside float_power logaddexp2".split():
        assert_same_edges(getattr(xp, name)(put(a), put(b)), getattr(np, name)(a, b))
    for name in ("fmax", "fmin"):
        assert_same(getattr(xp, name)(put(a), put(b)), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", REALS)
def test_floats_of_every_exponent(device, dtype):
    info = np.finfo(dtype)
    powers = np.arange(info.minexp - (info.nmant if device == "cpu" else -1), info.maxexp)
    x = np.ldexp(np.random.default_rng(0).uniform(0.5, 1, len(powers)).astype(dtype), powers)
    assert_same(xp.ldexp(*xp.frexp(put(x))), x)
    assert_same(xp.frexp(put(x))[1], np.frexp(x)[1])
    assert_same(xp.ldexp(put(x[:2]), put([2**40, -(2**40)])), np.array([np.inf, 0], dtype))
    assert_same(xp.exp2(put(powers.astype(dtype))), np.ldexp(np.ones_like(x), powers))
    np.testing.assert_array_max_ulp(np.asarray(xp.cbrt(put(-x))), np.cbrt(-x), 2)
    y = np.linspace(info.minexp + 1, info.maxexp - 1, 999, dtype=dtype)
    np.testing.assert_array_max_ulp(np.asarray(xp.exp2(put(y))), np.exp2(y), 2)
    roots = np.arange(-200, 200, dtype=dtype)
    assert_same(xp.cbrt(put(roots * roots * roots)), roots)


@pytest.mark.parametrize("dtype", INTEGERS[::3])
def test_integers_at_their_limits(device, dtype):
    info = np.iinfo(dtype)
    values = np.array([info.min, info.min + 1, 0, 1, 6, 15, 45, info.max - 1, info.max], dtype)
    a, b = np.meshgrid(*[np.tile(np.concatenate([values, -values]), 12)] * 2)
    assert_same(xp.bitwise_count(put(a)), np.bitwise_count(a))
    with xp.errstate(divide="ignore"):
        for name in "gcd lcm fmod floor_divide remainder".split():
            assert_same(getattr(xp, name)(put(a), put(b)), getattr(np, name)(a, b))


def test_rounding_keeps_digits_and_range(device):
    whole = [2**62 + 15, -25, 35, -(2**60) - 1]
    assert xp.round(put(whole), -1).tolist() == [round(n, -1) for n in whole]
    assert xp.round(put(np.int8([127, -50])), -3).tolist() == [0, 0]
    x = [1e308, -np.inf, 0.0, 1.25]
    assert xp.round(put(x), 400).tolist() == xp.round(put(x), 2).tolist() == x
    assert xp.round(put(x), -400).tolist() == [0, -np.inf, 0, 0]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float32", "float64"])
def test_segments_of_every_length_around_a_vector_and_a_block(device, dtype):
    lengths = [*range(70), 127, 128, 129, 4095, 8192, 65_536, 70_001, 3]
    starts, x = np.cumsum([0, *lengths[:-1]]), random((2, sum(lengths)), dtype)
    if x.dtype.kind == "f":
        x[1, ::997] = np.nan
    names = ["maximum", "minimum", "fmin" if x.dtype.kind == "f" else "add"]
    for name, rows in itertools.product(names, (np.s_[1], np.s_[:])):
        expected = getattr(np, name).reduceat(x[rows], starts, -1)
        assert_same(getattr(xp, name).reduceat(put(x)[rows], starts, -1), expected)


@pytest.mark.parametrize("shape", [(5, 1), (3, 63), (4, 64), (3, 70), (7, 200), (2, 600_003)])
@pytest.mark.parametrize("order", ["big", "little"])
def test_bits_are_packed_along_rows_of_any_length(device, shape, order):
    x = random(shape, "bool")
    for axis in (None, 0, 1):
        assert_same(xp.packbits(put(x), axis, order), np.packbits(x, axis, order))


def test_long_segments_and_long_loops(device):
    x = random(300_000, "int32")
    starts = [0, 299_999, 63, 64, 4097, 270_000, 5]
    assert_same(xp.add.reduceat(put(x), starts), np.add.reduceat(x, starts))
    assert_close(xp.hypot.reduceat(put(x / 2), starts), np.hypot.reduceat(x / 2, starts), 1000)
    assert_same(xp.subtract.accumulate(put(x)), np.subtract.accumulate(x))
    multiples = np.append(x[:70_000] * 6, np.int32(4))
    assert xp.gcd.reduce(put(multiples)) == xp.gcd.accumulate(put(multiples))[-1] == 2


def test_nan_in_running_extremes(device, n):
    x = random(n)
    x[[0, 3]] = np.nan
    for name in ("maximum", "minimum", "fmax", "fmin"):
        for part in (x, x[1:]):
            ours, theirs = getattr(xp, name), getattr(np, name)
            assert_same(ours.accumulate(put(part)), theirs.accumulate(part))
            assert_same(ours.reduce(put(part)), theirs.reduce(part))
