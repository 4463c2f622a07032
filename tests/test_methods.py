"""What the table of calls cannot show of the array's methods: errors, files and side effects."""

import pickle

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors

from .helpers import assert_same, put, random

WRITES = [
    lambda x: x.__setitem__(0, 1),
    lambda x: x.__setitem__([0, 1], 1),
    lambda x: x.__setitem__(x > 0, 1),
    lambda x: x.__iadd__(1),
    lambda x: x[1:].__imul__(2),
    lambda x: x.view(xp.int32).__setitem__(0, 1),
    lambda x: setattr(x, "real", 0),
    lambda x: setattr(x, "flat", 0),
    lambda x: x.fill(0),
    lambda x: x.sort(),
    lambda x: x.cumsum(out=x),
]


@pytest.mark.parametrize("write", WRITES)
def test_a_locked_view_refuses_writes_and_its_base_takes_them(device, n, write):
    base = xp.ones(n)
    view = base.view()
    view.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        write(view)
    assert not np.asarray(view).flags.writeable
    base += 1
    assert_same(view, np.full(n, 2.0))
    assert view.copy().flags.writeable and (view + 1).flags.writeable
    view.setflags(write=True)
    write(view)


def test_a_view_cannot_be_more_writable_than_its_memory(device):
    locked, frozen = xp.ones(3), np.ones(3)
    locked.flags["WRITEABLE"] = frozen.flags.writeable = False
    for x in (locked[1:], xp.broadcast_to(xp.ones(1), (3,)), xp.asarray(frozen, device="cpu")):
        with pytest.raises(errors.InvalidArgumentError):
            x.setflags(write=True)
        assert not x.flags.writeable


def test_setting_the_shape_leaves_pending_readers_and_views_alone(device, n):
    host = random((n, 2))
    x = put(host) + 1
    doubled, view = x * 2, x[...]
    x.shape = 2, n
    x[1] = 0
    assert_same(doubled, (host + 1) * 2)
    assert view.shape == (n, 2) and view[-1].tolist() == [0, 0]


def test_setting_the_strides_walks_the_same_memory_another_way(device, n):
    host = random((n, 4))
    x = put(host) + 1
    column = x[:3, 0]
    doubled = column * 2
    column.strides = (sum(x.strides),)
    column[:] = 0
    expected = host + 1
    np.fill_diagonal(expected[:3], 0)
    assert_same(doubled, (host[:3, 0] + 1) * 2)
    assert_same(x, expected)
    x.strides = (0, x.itemsize)
    assert_same(x, np.broadcast_to(expected[0], (n, 4)))
    assert not x.flags.writeable


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("x.T.shape = 6", AttributeError),
        ("x.shape = 5", ValueError),
        ("x.sum().shape = 1", AttributeError),
        ("x[1].strides = 3 * x.itemsize", ValueError),
        ("x.strides = x.itemsize", ValueError),
        ("x.strides = 1, 1", ValueError),
        ("(x.sum() * 1j).real = 1", AttributeError),
        ("x.imag = 1", TypeError),
        ("x.flags['BIG']", KeyError),
        ("x.flags['C'] = False", KeyError),
        ("x.setflags(align=False)", ValueError),
        ("x.item(6)", IndexError),
        ("x.item(0, 3)", IndexError),
        ("x.item(0, 0, 0)", ValueError),
        ("x.item(0.5)", TypeError),
        ("x.tobytes('Z')", ValueError),
        ("x.flat[6]", IndexError),
        ("x.T.flat[[6]] = 0", IndexError),
        ("x.flat[0, 1]", IndexError),
        ("x.flat[0] = [2, 3]", ValueError),
        ("x.fill([2, 3, 4])", ValueError),
        ("x.sort(None)", TypeError),
        ("x.copy('Z')", ValueError),
        ("x.astype(int, casting='safe')", TypeError),
        ("x.getfield(xp.int32, 6)", ValueError),
        ("x[:, ::2].resize(4)", ValueError),
        ("x[0].resize(9, refcheck=False)", ValueError),
        ("view = x[0]; x.resize(9)", ValueError),
        ("xp.ndarray(-1)", ValueError),
        ("xp.ndarray(7, buffer=x)", TypeError),
        ("xp.ndarray(2, buffer=[1, 2])", TypeError),
        ("xp.ndarray(3, buffer=x, strides=24)", ValueError),
        ("xp.ndarray(3, buffer=x, strides=-8)", ValueError),
        ("xp.ndarray(3, buffer=x[:, ::2])", ValueError),
    ],
)
def test_errors(device, statement, error):
    x = xp.ones((2, 3))
    with pytest.raises(error) as raised:
        exec(statement)
    assert isinstance(raised.value, errors.TenferroError)
    assert_same(x, np.ones((2, 3)))


def test_an_array_with_one_name_can_grow(device):
    x = xp.ones(2)
    doubled = x * 2
    x.resize(2, 2)
    assert (x.tolist(), doubled.tolist()) == ([[1, 1], [0, 0]], [2, 2])


def test_an_array_on_a_buffer_shares_it():
    memory = bytearray(20)
    x = xp.ndarray((2, 2), xp.int32, memory, offset=4)
    x[0, 1] = 7
    memory[16] = 9
    assert (memory[8], x.tolist()) == (7, [[0, 7], [0, 9]])
    assert not xp.ndarray(2, xp.int32, bytes(8)).flags.writeable


def test_files(device, tmp_path):
    host, path = random((3, 4)), tmp_path / "data"
    put(host).T.tofile(path)
    assert_same(np.fromfile(path), host.T.ravel())
    put(host).dump(path)
    assert path.read_bytes() == put(host).dumps()
    assert_same(pickle.loads(path.read_bytes()), host)


def test_to_numpy_gives_a_copy(device):
    x = xp.zeros(2)
    x.to_numpy()[0] = 1
    assert_same(x.to_numpy(), np.zeros(2))


def test_the_class_takes_type_arguments():
    assert xp.ndarray[tuple[int], float].__origin__ is xp.Array
