"""NumPy's functions on our arrays: writes, views, out=, subclasses and keywords."""

import collections
import operator

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, assert_same, put, random, stats

LAYOUTS = {"dense": lambda a: a, "reversed": lambda a: a[::-1, ::-1], "strided": lambda a: a[1::2]}
WRITES = {
    "add.at": lambda a: np.add.at(a, ([0, 0, 1], [1, 1, 2]), 1.0),
    "negative.at": lambda a: np.negative.at(a, [0, 2]),
    "maximum.at": lambda a: np.maximum.at(a, [0, 0], a[1:3]),
    "copyto": lambda a: np.copyto(a, 3.0, where=a > 0),
    "copyto by name": lambda a: np.copyto(dst=a[1:], src=a[:-1]),
    "put": lambda a: np.put(a, [0, 5], [8, 9]),
    "place": lambda a: np.place(a, a > 0, [1, 2]),
    "putmask": lambda a: np.putmask(a, a > 0, a * 2),
    "put_along_axis": lambda a: np.put_along_axis(a, np.argmax(a, 1, keepdims=True), 0, 1),
    "fill_diagonal": lambda a: np.fill_diagonal(a, 5),
    "real": lambda a: operator.setitem(np.real(a), 0, 7),
}
VIEWS = {
    "real": np.real,
    "imag": np.imag,
    "real by name": lambda a: np.real(val=a),
    "imag by name": lambda a: np.imag(val=a),
    "atleast_3d": np.atleast_3d,
    "atleast_1d": lambda a: np.atleast_1d(a, a[1])[1],
    "fliplr": np.fliplr,
    "rot90": np.rot90,
    "rollaxis": lambda a: np.rollaxis(a, 1),
    "array_split": lambda a: np.array_split(a, 2)[1],
    "hsplit": lambda a: np.hsplit(a, 2)[1],
    "ravel": np.ravel,
    "ravel F": lambda a: np.ravel(a.T, "F"),
    "reshape F": lambda a: np.reshape(a.T, (2, -1), order="F"),
    "einsum": lambda a: np.einsum("ii->i", a[:3, :3]),
    "swapaxes": lambda a: np.swapaxes(a, axis1=0, axis2=1),
    "astype": lambda a: np.astype(a, a.dtype, copy=False),
}


def assert_same_effect(call, host, layout):
    x, expected = put(host), host.copy()
    earlier = x * 2
    call(LAYOUTS[layout](x))
    call(LAYOUTS[layout](expected))
    assert_same(x, expected)
    assert_same(earlier, host * 2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", WRITES)
def test_writes_arrive(device, n, name, layout):
    assert_same_effect(WRITES[name], random((n, 4)), layout)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", VIEWS)
def test_views_write_through(device, n, name, layout):
    def write(a):
        VIEWS[name](a)[1:] = 7

    assert_same_effect(write, random((n, 4), "complex64"), layout)


def test_nan_to_num_in_place(device, n):
    x = xp.full(n, xp.nan)
    assert_same(np.nan_to_num(x), np.zeros(n))
    assert xp.isnan(x).all()
    assert np.nan_to_num(x, copy=False, nan=2.0) is x
    assert_same(x, np.full(n, 2.0))


def test_a_write_of_only_a_sign_arrives(device):
    x = xp.zeros(3)
    np.copyto(x, -0.0)
    assert xp.signbit(x).all()


def test_a_write_to_a_value_arrives(device):
    total = xp.sum(xp.ones(3))
    np.copyto(total, 5)
    assert total.item() == 5


def test_a_broadcast_is_not_written(device, n):
    x = xp.broadcast_to(xp.zeros(1), (n,))
    for write in (lambda: np.copyto(x, 1), lambda: np.add(x, 1, out=x), lambda: np.cbrt(x, x)):
        with pytest.raises(ValueError, match="read-only"):
            write()


# Each takes float32 of shape (n, 4), and has a result of shape (4,).
OUTPUTS = {
    "multiply": lambda a, out: np.multiply(a[0], a[1], out),
    "broadcast": lambda a, out: np.add(a[0, 0], 1, out=out),
    "leading axis": lambda a, out: np.add(a[:1], 1, out=out),
    "where": lambda a, out: np.add(a[0], 1, out=out, where=a[1] > 0),
    "casting": lambda a, out: np.add(a[0], 1, out=out, casting="unsafe"),
    "modf": lambda a, out: np.modf(a[0], out=(None, out))[1],
    "matmul": lambda a, out: np.matmul(a[0], a[:4], out=out),
    "add.reduce": lambda a, out: np.add.reduce(a, out=out),
    "maximum.reduce": lambda a, out: np.maximum.reduce(a, 0, None, out),
    "accumulate": lambda a, out: np.add.accumulate(a[0], out=out),
    "clip": lambda a, out: np.clip(a[0], 0, 1, out=out),
    "sum": lambda a, out: np.sum(a, 0, None, out),
    "mean": lambda a, out: np.mean(a, axis=0, out=out),
    "argmax": lambda a, out: np.argmax(a, 0, out),
    "cumsum": lambda a, out: np.cumsum(a[0], out=out),
    "take": lambda a, out: np.take(a, 1, 0, out),
    "dot": lambda a, out: np.dot(a[0], a[:4], out),
    "concatenate": lambda a, out: np.concatenate([a[0, :1], a[1, 1:]], 0, out),
    "einsum": lambda a, out: np.einsum("ij->j", a, out=out),
    "round": lambda a, out: np.round(a[0], 1, out),
    "fft": lambda a, out: np.fft.irfft(a[0, :3], out=out),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", OUTPUTS)
def test_out_is_as_in_numpy(device, n, name):
    host = random((n, 4), "int8").astype("float32")
    x = put(host)
    for shape in [(4,), (2, 4), (3,), (1,)]:
        for dtype in ["float32", "float64", "int64"]:
            expected, out = np.ones(shape, dtype), xp.ones(shape, dtype=dtype)
            try:
                if name in ("take", "dot") and (shape, dtype) == ((4,), "float64"):
                    expected[:] = OUTPUTS[name](host, None)  # only NumPy refuses a wider out
                else:
                    OUTPUTS[name](host, expected)
            except (TypeError, ValueError, IndexError) as error:
                with pytest.raises(type(error)):
                    OUTPUTS[name](x, out)
                assert_same(out, np.ones(shape, dtype))
            else:
                assert OUTPUTS[name](x, out) is out
                assert_close(out, expected)


def test_a_wider_out_sums_wide(device, n):
    host, out = random(n, "float32") + np.float32(1000), xp.zeros(())
    np.add.reduce(put(host), out=out)
    assert_close(out, host.sum(dtype="float64"))


def test_an_error_half_way_leaves_out_untouched(device):
    out = xp.zeros(3, dtype=xp.int64)
    with pytest.raises(ValueError, match="negative"):
        np.power(xp.asarray([2, 2, 2]), [1, 2, -1], out=out, casting="unsafe")
    assert out.tolist() == [0, 0, 0]


def test_a_fitting_out_stays_on_the_device(device, n):
    host = random(n)
    x, before = put(host), stats().bytes_to_host
    assert np.clip(x, 0, 1, out=x) is x and np.cumsum(x, out=x) is x
    assert stats().bytes_to_host == before
    assert_close(x, host.clip(0, 1).cumsum())


class Tagged(np.ndarray):
    """Handles ufuncs through its base class, as astropy's quantities do."""

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        bare = [x.view(np.ndarray) * 1000 if isinstance(x, Tagged) else x for x in inputs]
        result = super().__array_ufunc__(ufunc, method, *bare, **kwargs)
        return result if result is NotImplemented or "out" in kwargs else result.view(Tagged)


class Plain(np.ndarray):
    pass


SUBCLASSES = {
    "overriding": lambda a: a.view(Tagged),
    "plain": lambda a: a.view(Plain),
    "masked": lambda a: np.ma.array(a, mask=np.eye(3)),
    "matrix": lambda a: a.view(np.matrix),
}
BINARY = [getattr(operator, name) for name in "add sub mul truediv floordiv mod lt eq".split()]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("name", SUBCLASSES)
def test_subclasses_keep_their_meaning(device, name):
    host, other = random((3, 3)), SUBCLASSES[name](random((3, 3), seed=1))
    x = put(host)
    for call in (*BINARY, operator.matmul, np.add, np.dot, lambda *both: np.concatenate(both)):
        for found, expected in [
            (call(x, other), call(host, other)),
            (call(other, x), call(other, host)),
        ]:
            assert type(found) is type(expected)
            assert_same(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
            assert_same(np.ma.filled(found, 0), np.ma.filled(expected, 0))
    alias = x
    x += other
    host += other
    assert x is alias
    assert_same(x, host)


def test_our_functions_do_not_strip_a_subclass(device):
    x, other = xp.ones(3), np.ones(3).view(Tagged)
    assert x.__mul__(other) is NotImplemented
    with pytest.raises(xp.errors.DTypeError, match="Tagged"):
        xp.multiply(x, other)
    assert_same(xp.asarray(other), np.ones(3))


@pytest.mark.parametrize("base", [object, float, list])
def test_an_operand_that_refuses_ufuncs_gets_its_turn(device, n, base):
    members = dict.fromkeys(["__radd__", "__rmatmul__", "__rpow__", "__gt__"], lambda *_: "theirs")
    x, other = xp.ones(n), type("Refusing", (base,), {"__array_ufunc__": None, **members})()
    assert [x + other, x @ other, x**other, x < other] == ["theirs"] * 4


def test_a_file_mapped_by_numpy_is_plain_data(device, tmp_path):
    mapped = np.memmap(tmp_path / "data", "float64", "w+", shape=3)
    assert isinstance(xp.ones(3) + mapped, xp.Array)


@pytest.mark.parametrize("name", ["logit", "sin", "add", "erf"])
def test_a_namesake_is_not_taken_for_ours(device, name):
    def own(value):
        return value + 1

    own.__name__ = name
    assert np.frompyfunc(own, 1, 1)(xp.zeros(2)).tolist() == [1, 1]
    own.__name__, own.__module__ = "sum", "numpy"
    x = xp.zeros(2)
    assert_same(x.__array_function__(own, (xp.Array,), (x,), {}), np.ones(2))


def test_scipys_ufuncs_are_ours_only_if_they_are_the_same_function(device):
    from scipy.special import _ufuncs

    host = np.asarray([0.25, 0.5])
    assert isinstance(_ufuncs.logit(put(host)), xp.Array)
    assert_same(_ufuncs.log1p(put(host)), _ufuncs.log1p(host))


def test_the_forms_of_diff_and_where_that_scikit_learn_takes_from_numpy(device, n):
    host = random((n, 3), "int32")
    assert_same(xp.diff(put(host), 2, 0), np.diff(host, 2, 0))
    assert_same(xp.stack(xp.where(put(host))), np.stack(np.where(host)))
    with pytest.raises(xp.errors.InvalidArgumentError):
        xp.where(put(host) > 0, 1)


def test_what_we_leave_out_runs_in_numpy(device):
    mask, names = xp.arange(3) > 0, np.array(["a", "b", "c"])
    assert np.where(mask, names, "-").tolist() == ["-", "b", "c"]
    assert np.full_like(mask, None, dtype=object).tolist() == [None] * 3
    assert_same(np.multiply(mask, np.ones(3, "m8[s]")), np.array([0, 1, 1], "m8[s]"))


def test_an_array_like_ours_is_on_its_device(device):
    with xp.session("cpu"):
        x = xp.ones(2, device=device)
        made = [
            np.zeros(2, like=x),
            np.asarray([1, 2], like=x),
            np.eye(2, like=x),
            np.arange(2, like=x),
        ]
    assert all(isinstance(one, xp.Array) and one.device == x.device for one in made)


def test_a_write_to_numpys_array_arrives(device):
    x, host = xp.arange(3), np.zeros(7, "uint8")[1:].view("int16")  # which is not aligned
    host += x.astype("int16")
    np.add.at(host, x, 1)
    np.put(host, x[:1], 9)
    np.copyto(host, x * 5, where=x == 2)
    assert host.tolist() == [9, 2, 10]


KEYWORDS = [
    lambda a: np.isin(a, a[0], invert=True),
    lambda a: np.isin(a, a[0], assume_unique=False, kind="sort"),
    lambda a: np.clip(a, min=0),
    lambda a: np.clip(a.astype("float32"), a[0], a_max=[1, 2, 3, 4]),
    lambda a: np.clip(a.astype("int8"), 0.0, 1.0),
    lambda a: np.clip(a, 0, 1, dtype="float32"),
    lambda a: np.sum(a, where=a > 0, initial=3),
    lambda a: np.add.reduce(a, axis=None, dtype="float32", keepdims=True),
    lambda a: np.add.reduce(a[0, 0]),
    lambda a: np.std(a, correction=1, mean=np.zeros((1, 1))),
    lambda a: np.nanvar(a, ddof=1, keepdims=1),
    lambda a: np.sort(a, axis=None, kind="heapsort"),
    lambda a: np.argsort(a, stable=True),
    lambda a: np.take(a, [99], mode="wrap"),
    lambda a: np.quantile(a, 0.3, method="hazen"),
    lambda a: np.median(a, overwrite_input=True),
    lambda a: np.pad(a, 1, "reflect", reflect_type="odd"),
    lambda a: np.diff(a, prepend=0),
    lambda a: np.stack(collections.deque([a, a]), dtype="float32"),
    lambda a: np.zeros_like(a, order="F", subok=False, shape=(2, 2), device="cpu"),
    lambda a: np.einsum("ij->i", a, dtype="complex128"),
    lambda a: np.linalg.svd(a, compute_uv=False),
    lambda a: np.linalg.cholesky(a.T @ a, upper=True),
    lambda a: np.linalg.eigvalsh(a[:4], UPLO="U"),
    lambda a: np.linalg.diagonal(a),
    lambda a: np.sort(np.linalg.eig(a.T @ a).eigenvalues),
    lambda a: np.sort(np.linalg.eigvals(a.T @ a)),
    lambda a: np.sort(np.linalg.eigvals(a[:4] - a[:4].T).imag),
    lambda a: np.linalg.pinv(np.diag((a[0] * 0 + [1, 1, 1, 1e-9]).astype("float32"))),
    lambda a: np.fft.fft(a, n=3, norm=None),
    lambda a: np.emath.sqrt(a),
    lambda a: np.vecdot(a, a, axis=0),
]


@pytest.mark.parametrize("call", KEYWORDS)
def test_numpys_keywords(device, call):
    host = random((6, 4))
    assert_close(call(put(host)), call(host))
