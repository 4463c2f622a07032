"""Creation, manipulation and files: what a table of results cannot show."""

import inspect
import re

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors
from tenferro_array_api.lib.stride_tricks import as_strided, sliding_window_view

from .helpers import assert_same

BAD_CALLS = """
np.array([x, x[0]]); np.array([[x[0, 0]], [1, 2]]); np.array([x], copy=False); np.array([x[0, 0], 300], "u1")
np.array(x.T, order="C", copy=False); np.zeros(3, order="K"); np.zeros(3, order=1); np.full(3, [1, 2]); np.arange()
np.asarray_chkfinite([np.nan]); np.require(x, requirements="CF"); np.geomspace(0, 1); np.linspace(0, 1, 2.5)
np.reshape(x, -1, order="K"); np.concatenate([x, x], out=x); np.concatenate([x], out=x, dtype=int)
np.concatenate([x[:1], x[1:] / 2], out=x); np.hstack([]); np.block([x, [x]]); np.block([(x, x)]); np.block([x, x.T])
np.split(x, 2); np.array_split(x, 0); np.vsplit(x[0], 1); np.rot90(x, axes=(0, 0)); np.rollaxis(x, 0, 3)
np.delete(x, 12); np.delete(x, [0, 12]); np.delete(x, [True]); np.delete(x, [0.5]); np.insert(x, 13, 0)
np.insert(x, [0, 14], 0); np.insert(x, [[0]], 0); np.resize(x, -1); np.trim_zeros(x, "front")
np.pad(x, -1); np.pad(x, 1.5); np.pad(x, 1, "edge", constant_values=0); np.pad(x[:0], 1, "wrap"); np.pad(x, 1, "?")
np.copyto(x, 0.5); np.copyto(x, x.T); np.copyto([0], 1); np.copyto(x, 0, where=x); np.copyto(x[0], 0, where=x > 1)
np.take(x, [12]); np.take(x, np.ones(1)); np.take(x[:0], [0], mode="wrap"); np.take(x, [0], mode="?")
np.put(x, [0, 12], 9); np.put(x.T, [0, -13], 9); np.put([0], 0, 1); np.putmask(x, [True], 0); np.putmask(x, x, x / 2)
np.place(x, x > 1, []); np.fill_diagonal(x[0], 9); np.fill_diagonal(x[None], 9); np.choose(x, [1, 2], out=x)
np.choose(-x[0, 1], [1, 2]); np.select([x], [1]); np.select([x > 1], []); np.compress([0, 0, 0, 1], x, 0); np.ix_(x)
np.unravel_index(12, x.shape); np.unravel_index(-1, x.shape); np.ravel_multi_index((3, 0), x.shape); np.r_["?", x]
np.ravel_multi_index((0,), x.shape); np.apply_along_axis(sum, 1, x[:0]); np.piecewise(x, [x > 1], [1, 2, 3])
np.lib.stride_tricks.sliding_window_view(x, (4, 1)); np.lib.stride_tricks.sliding_window_view(x, 2)
"""


@pytest.mark.parametrize("call", re.split("; |\n", BAD_CALLS.strip()))
def test_a_bad_call_raises_what_numpy_does_and_writes_nothing(device, call):
    original = np.arange(12).reshape(3, 4)
    with pytest.raises((ValueError, TypeError, IndexError, OverflowError)) as theirs:
        eval(call, {"np": np, "x": original.copy()})
    x = xp.array(original)
    with pytest.raises(errors.TenferroError) as ours:
        eval(call, {"np": xp, "x": x})
    kinds = (ValueError, TypeError, IndexError, OverflowError)
    assert isinstance(ours.value, tuple(kind for kind in kinds if isinstance(theirs.value, kind)))
    assert_same(x, original)


OPTIONS = [
    (getattr(xp, name), option)
    for name in """array asarray copy diag diagonal empty_like expand_dims flip ones_like permute_dims
    ravel rot90 size squeeze stack transpose tril trim_zeros triu zeros_like""".split()
    for option in list(inspect.signature(getattr(xp, name)).parameters)[1:]
    if option != "subok"  # only a permission
]


@pytest.mark.parametrize(("function", "name"), OPTIONS, ids=lambda f: getattr(f, "__name__", f))
def test_a_bad_option_gets_a_typed_error(function, name):
    for value in ("bad", object(), ["bad"]):
        with pytest.raises(errors.TenferroError):
            function(xp.eye(3), **{name: value})


COPIES = [
    *(xp.array, xp.copy, xp.block, lambda x: xp.array([x]), lambda x: xp.hstack([x])),
    *(lambda x: xp.pad(x, 0), lambda x: xp.resize(x, 2), lambda x: xp.delete(x, [])),
    *(lambda x: xp.ravel(x[::2]), lambda x: xp.choose(x * 0, [x]), lambda x: xp.r_[x]),
    *(lambda x: xp.unravel_index(x, x.shape)[0], lambda x: xp.full(x.shape, x)),
]


@pytest.mark.parametrize("function", COPIES)
def test_a_new_array_is_apart_from_its_source(device, n, function):
    x = xp.arange(n)
    result = function(x)
    result[...] = -1
    assert not xp.shares_memory(result, x)
    assert_same(x, np.arange(n))


def test_parts_are_read_before_out_is_written(device, n):
    x = xp.arange(n)
    xp.concatenate([x[2:], x[:2]], out=x)
    assert_same(x, np.roll(np.arange(n), -2))


def test_views_write_through(device):
    x = xp.zeros((2, 4))
    for view in (xp.ravel(x), xp.rot90(x), xp.atleast_3d(x), xp.array(x, copy=None, ndmin=3)):
        view += 1
    xp.hsplit(x, 2)[1][...] = 0
    assert_same(x, np.array([[4.0, 4, 0, 0]] * 2))


def test_an_array_of_values_is_mutable_and_keeps_their_placement(device):
    x = xp.arange(3.0)
    alias = made = xp.array(x[1])
    made += 1
    assert alias == 2 and x[1] == 1
    with xp.session("cpu"):
        assert xp.array([[x[0], 1], [2, x.sum()]]).device == x.device


def test_a_list_that_holds_itself_is_refused():
    cycle = [xp.zeros(1)]
    cycle.append(cycle)
    with pytest.raises(errors.ShapeError, match="deep"):
        xp.array(cycle)


def test_numpy_arrays_are_written_in_place(device):
    target = np.zeros((2, 2))
    xp.fill_diagonal(target, xp.asarray([1, 2]))
    xp.put(target, xp.asarray([1]), 3)
    xp.putmask(target, xp.asarray(target == 0), 4)
    np.testing.assert_array_equal(target, [[1, 3], [4, 2]])
    with pytest.raises(errors.InvalidArgumentError, match="byte-swapped"):
        xp.copyto(target.astype(target.dtype.newbyteorder()), 0)


@pytest.mark.parametrize(
    ("shape", "strides"), [((7,), (8,)), ((4,), (-8,)), ((2, 2), (40, 8)), ((2,), (4,)), ((2,), ())]
)
def test_strides_stay_inside_the_storage(device, shape, strides):
    with pytest.raises(errors.ShapeError):
        as_strided(xp.arange(8.0)[2:4], shape, strides)


def test_overlapping_windows_are_not_written(device, n):
    x = xp.arange(float(n))
    overlapping = sliding_window_view(x, 3, writeable=True), as_strided(x, (2, 2), (8, 8))
    locked = sliding_window_view(x, 3)[0], as_strided(x, writeable=False)
    for view in (*overlapping, *locked):
        with pytest.raises(errors.InvalidArgumentError, match="read-only"):
            view += 1
    assert_same(x, np.arange(float(n)))


def test_windows_are_read_before_their_array_is_written(device, n):
    def smooth(xp, x):
        windows = xp.lib.stride_tricks.sliding_window_view(x, 3)
        doubled = windows * 2
        x[1:-1] = windows[:, 0] + windows[:, 2]
        return xp.stack([doubled, windows])

    assert_same(smooth(xp, xp.arange(n)), smooth(np, np.arange(n)))


def test_files_are_numpys(device, tmp_path):
    original = np.arange(6.0).reshape(2, 3)
    x = xp.array(original)
    xp.save(tmp_path / "x", x.T)
    xp.savetxt(tmp_path / "x.csv", x, delimiter=",")
    x.tofile(tmp_path / "x.raw")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), original.T, strict=True)
    read = [xp.load(tmp_path / "x.npy").T, xp.loadtxt(tmp_path / "x.csv", delimiter=",")]
    read.append(xp.fromfile(tmp_path / "x.raw").reshape(2, 3))
    for save in (xp.savez, xp.savez_compressed):
        save(tmp_path / "all", x, named=x, text="abc")
        with xp.load(tmp_path / "all.npz") as archive:
            assert sorted(archive) == sorted(archive.files) == ["arr_0", "named", "text"]
            read += archive["arr_0"], archive["named"]
            with pytest.raises(errors.TenferroError):
                archive["text"]
    for one in read:
        assert one.device == x.device
        assert_same(one, original)


def test_mapped_files_and_buffers_are_shared_or_read_only(device, tmp_path):
    np.save(tmp_path / "x", np.zeros(2))
    xp.load(tmp_path / "x.npy", "r+")[0] = 5
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), [5, 0])
    memory = bytearray(4)
    xp.frombuffer(memory, xp.uint8)[1] = 7
    assert memory[1] == 7
    for x in (
        xp.frombuffer(memory, ">u2"),
        xp.frombuffer(bytes(8)),
        xp.load(tmp_path / "x.npy", "r"),
    ):
        with pytest.raises(errors.InvalidArgumentError, match="read-only"):
            x[0] = 1


def test_print_options_hold_for_our_arrays(device):
    x = xp.asarray([1 / 3])
    with xp.printoptions(precision=2):
        assert str(x) == "[0.33]"
        xp.set_printoptions(precision=1)
        assert str(x) == "[0.3]"
    assert str(x) == "[0.33333333]"
