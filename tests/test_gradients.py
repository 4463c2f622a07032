"""What the transformations promise, whatever the function."""

import collections
import concurrent.futures
import copy
import gc
import io
import itertools
import math
import pickle
import threading
import weakref

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors

from . import random_gradients
from .derivatives import check_derivatives, on_each_device, order_on, rows
from .helpers import assert_close, assert_same, put, random, stats


def cube(x):
    return xp.sum(x**3)


def forward(function):
    return lambda x: xp.jvp(function, (x,), (1.0,))[1]


def names_of(functions):
    return "-".join(function.__name__ for function in functions)


def test_argnums_and_keywords(device):
    def f(a, b, c, *, power):
        return a * b**power * c

    assert xp.grad(f, 1)(2.0, 3.0, 5, power=2).item() == 60
    assert [g.item() for g in xp.grad(f, (1, -3))(2.0, 3.0, 5, power=2)] == [60, 45]
    value, (only,) = xp.value_and_grad(f, [0])(2.0, 3.0, 5, power=2)
    assert (value.item(), only.item()) == (90, 45)


def test_aux_is_an_ordinary_value_afterwards(device):
    def f(x):
        return x * x, {"twice": 2 * x, "name": "f"}

    (value, aux), slope = xp.value_and_grad(f, has_aux=True)(3.0)
    assert (float(value), float(slope), float(aux["twice"]), aux["name"]) == (9, 6, 6, "f")
    assert float(xp.vjp(f, 3.0, has_aux=True)[2]["twice"]) == 6
    assert float(xp.jvp(f, (3.0,), (1.0,), has_aux=True)[2]["twice"]) == 6
    for transform, expected in (xp.grad, 6), (xp.jacobian, 6), (xp.hessian, 2):
        found, aux = transform(f, has_aux=True)(3.0)
        assert (float(found), float(aux["twice"])) == (expected, 6)


def test_an_outer_derivative_follows_aux(device):
    inner = xp.grad(lambda x: (x, x**3), has_aux=True)
    assert xp.grad(lambda x: inner(x)[1])(2.0).item() == 12


def test_gradients_have_the_structure_and_dtypes_of_their_arguments(device):
    Layer = collections.namedtuple("Layer", "weights unused")
    tree = {"layers": [Layer(xp.ones((2, 3), dtype="float32"), xp.ones(2))], "z": (1j, None)}
    found = xp.grad(lambda p: p["layers"][0].weights.sum() * abs(p["z"][0]))(tree)
    assert_same(found["layers"][0].weights, np.ones((2, 3), "float32"))
    assert_same(found["layers"][0].unused, np.zeros(2))
    assert (found["z"][0].item(), found["z"][1]) == (6j, None)


@pytest.mark.parametrize("rows", [1, 4], ids=["wide", "tall"])
def test_jacobian_has_the_outputs_axes_first(device, rows):
    a, x = random((rows, 2, 3)), random(3, seed=1)
    found = xp.jacobian(lambda p: {"y": put(a) @ p[0] * p[1]})([put(x), 2.0])
    assert_close(found["y"][0], 2 * a)
    assert_close(found["y"][1], a @ x)


def test_hessian_has_a_block_for_each_pair(device):
    x = random(3)
    (xx, xs), (sx, ss) = xp.hessian(lambda x, s: cube(x) * s, (0, 1))(put(x), 2.0)
    assert_close(xx, np.diag(12 * x))
    assert_close(xp.stack([xs, sx]), np.stack([3 * x**2] * 2))
    assert ss.item() == 0
    assert xp.hessian(cube)(xp.ones((0, 2))).shape == (0, 2, 0, 2)


def test_complex_jacobians(device):
    z = random(2, "complex128")
    assert_close(xp.jacobian(xp.square, holomorphic=True)(put(z)), np.diag(2 * z))
    assert_close(xp.jacobian(lambda z: abs(z) ** 2)(put(z)), np.diag(2 * z))
    assert_close(xp.jacobian(lambda x: x * put(z))(1.0), z)


@on_each_device("modes", [*itertools.product([xp.grad, forward], repeat=3)], 8, names_of)
def test_modes_nest_in_any_order(device, modes):
    def function(x):
        y = xp.ones(3) * x
        y[1:] *= y[:-1] ** 2
        return y[1] * y[[2, 2]].mean()

    for mode in modes:
        function = mode(function)
    assert function(2.0).item() == 6 * 5 * 4 * 2**3


@pytest.mark.parametrize("outer", [xp.grad, forward])
@pytest.mark.parametrize("inner", [xp.grad, forward])
def test_perturbations_are_not_confused(device, outer, inner):
    def by_writing(x):
        def add(y):
            x[...] += y
            return x + 0

        x = x[...]
        return inner(add)(x) * x

    assert outer(lambda x: x * inner(lambda y: x + y)(1.0))(3.0).item() == 1
    assert outer(lambda x: inner(lambda y: x * y * y)(x))(3.0).item() == 12
    assert outer(lambda x: inner(lambda y: y * xp.stop_gradient(x * y))(x))(3.0).item() == 0
    assert outer(by_writing)(3.0).item() == 2


def test_threads_do_not_see_each_others_derivatives(device):
    barrier, shared = threading.Barrier(3, timeout=60), xp.arange(3.0)

    def work(factor):
        def f(x):
            barrier.wait()
            y = x * shared * factor
            assert float(shared.sum()) == 3
            barrier.wait()
            return y.sum()

        return xp.grad(f)(shared).tolist()

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [[0, n, 2 * n] for n in range(3)]


def test_work_that_is_handed_to_a_thread_keeps_its_gradient(device):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert xp.grad(lambda x: pool.submit(cube, x).result())(xp.ones(2)).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (errors.DTypeError, "xp.grad(3)"),
        (errors.DTypeError, "xp.grad(cube)(3)"),
        (errors.DTypeError, "xp.grad(cube)('3')"),
        (errors.DTypeError, "xp.grad(cube)(1j)"),
        (errors.DTypeError, "xp.grad(cube, 0.5)(1.0)"),
        (errors.DTypeError, "xp.grad(lambda x: (x, x))(1.0)"),
        (errors.DTypeError, "xp.grad(lambda x: None)(1.0)"),
        (errors.DTypeError, "xp.jvp(cube, 1.0, 1.0)"),
        (errors.DTypeError, "xp.jvp(cube, (1.0,), (1j,))"),
        (errors.DTypeError, "xp.jacobian(xp.exp)(1j)"),
        (errors.ShapeError, "xp.grad(xp.exp)(xp.ones(2))"),
        (errors.ShapeError, "xp.jvp(cube, (xp.ones(2),), (xp.ones(3),))"),
        (errors.ShapeError, "xp.vjp(xp.exp, xp.ones(2))[1](1.0)"),
        (errors.InvalidArgumentError, "xp.grad(cube, 1)(1.0)"),
        (errors.InvalidArgumentError, "xp.grad(cube, (0, -1))(1.0)"),
        (errors.InvalidArgumentError, "xp.grad(cube, has_aux=True)(1.0)"),
        (errors.InvalidArgumentError, "xp.jvp(cube, (1.0,), (1.0, 1.0))"),
        (errors.InvalidArgumentError, "xp.vjp(lambda x: {'a': x}, 1.0)[1]({'b': 1.0})"),
        (errors.MissingDerivativeError, "xp.grad(xp.custom_vjp(cube))(1.0)"),
    ],
)
def test_bad_input(device, error, call):
    with pytest.raises(error):
        eval(call)
    assert xp.grad(cube)(2.0).item() == 12


def test_the_callers_arrays_are_not_changed(device, n):
    def f(a, b):
        a *= b
        b[::2] = 0
        return a.sum()

    host = random(n)
    x, tangent = put(host), xp.ones(n)
    for gradient in xp.grad(f, (0, 1))(x, x):
        assert_same(gradient, host)
    xp.jvp(f, (x, x), (tangent, tangent))
    assert_same(x, host)
    assert_same(tangent, np.ones(n))


def test_derivatives_share_no_memory(device, n):
    x, seed = xp.ones(n), xp.ones(n)
    pull = xp.vjp(xp.add, x, x)[1]
    found = [*pull(seed), *pull(seed), *xp.jvp(lambda x: (x, x), (x,), (seed,))[1]]
    for one in [*found, x, seed]:
        assert_same(one, np.ones(n))
        one[1:] = 7


@pytest.mark.parametrize("is_numpys", [False, True], ids=["ours", "numpy"])
def test_later_writes_do_not_reach_a_derivative(device, n, is_numpys):
    host = random(n)
    factor, x = (host.copy(), host.copy()) if is_numpys else (put(host), put(host))
    index = np.arange(n) if is_numpys else xp.arange(n)
    mask = index >= 0

    def f(x):
        y = xp.exp(xp.where(mask, x[index], 0) * factor)
        factor[1:], index[1:], mask[1:] = 5, 0, False
        return y

    y, pull = xp.vjp(f, x)
    x[1:], y[1:], factor[0] = 9, 9, 9
    for _ in range(2):
        assert_close(pull(xp.ones(n))[0], host * np.exp(host * host))


def test_writes_through_a_later_export_do_not_reach_a_derivative(n):
    factor = xp.full(n, 2.0, device="cpu")
    y, pull = xp.vjp(lambda x: xp.exp(x * factor), xp.zeros(n, device="cpu"))
    np.asarray(factor)[:] = np.asarray(y)[:] = 9
    assert_same(pull(np.ones(n))[0], np.full(n, 2.0))


@pytest.mark.parametrize("key", [..., 0, [0, 0]], ids=str)
def test_a_write_to_numpys_memory_is_refused(key):
    host = np.zeros(3)
    target = xp.asarray(host, device="cpu")
    with pytest.raises(errors.DroppedGradientError, match="stop_gradient"):
        xp.grad(lambda x: target.__setitem__(key, x))(1.0)
    assert_same(host, np.zeros(3))


def test_a_buffer_that_is_used_again_carries_no_old_gradient(device):
    buffer = xp.zeros(2)

    def f(x):
        buffer[0] += x
        return cube(buffer)

    assert [xp.grad(f)(1.0).item() for _ in range(2)] == [3, 12]
    assert buffer.tolist() == [2, 0]


def test_views_of_the_parts_of_complex_numbers(device):
    def f(z):
        real = z.real
        z[0] *= z[1]
        return real, z.imag, (real * 2).view(complex)

    check_derivatives(f, random(2, "complex128"), order=order_on(device))


@pytest.mark.parametrize("fails", [False, True], ids=["returns", "raises"])
@pytest.mark.parametrize("mode", [xp.grad, forward])
def test_nothing_is_kept_afterwards(device, mode, fails):
    escaped = []

    def f(x):
        y = xp.sin(xp.arange(100_000.0) * x)
        escaped.append(xp.sum(xp.sort(y) * y))
        return escaped[-1] + (float(x) if fails else 0)

    def used_after_a_call():
        try:
            xp.synchronize(mode(f)(1.0))
        except errors.DroppedGradientError:
            assert fails
        assert math.isfinite(escaped[-1])
        return stats().bytes_in_use

    gc.collect()
    gc.disable()
    try:
        first, *_, last = (used_after_a_call() for _ in range(4))
    finally:
        gc.enable()
    assert last - first < 100_000


def filled_host(x):
    host = np.zeros(2)
    host[:] = x


@pytest.mark.parametrize(
    "way_out",
    rows("""
    float(x[0]); complex(x[0]); x[0].item(); x.item(1); x.tolist(); x.tobytes(); x.to_numpy()
    math.sin(x[0]); np.float64(x[0]); np.asarray(x); np.array(x); np.array([x[0], x[1]])
    np.asarray((x * 1j).imag); filled_host(x); np.add(x, 1, out=np.zeros(2)); np.cumsum(x, out=np.zeros(2))
    np.ma.masked_array(x); np.polynomial.polynomial.polyfromroots(x); np.from_dlpack(x); x.__dlpack__()
    xp.from_dlpack(x.to_device("cpu")).tolist(); x.to_device("cpu").ctypes; x.to_device("cpu").data
    pickle.dumps(x); pickle.dumps(x[0]); xp.save(io.BytesIO(), x); np.savez(io.BytesIO(), x)
    xp.savetxt(io.StringIO(), x); x.view("int64"); x.byteswap(); xp.var(x, correction=x[0])
    xp.random.RandomState(0).normal(x); xp.linalg.vector_norm(x, ord=x[0])
    """),
)
@pytest.mark.parametrize("mode", [xp.grad, forward])
def test_no_gradient_is_dropped(device, mode, way_out):
    def f(scale):
        eval(way_out, globals() | {"io": io, "pickle": pickle, "x": xp.ones(2) * scale})
        return scale

    with pytest.raises(errors.DroppedGradientError, match="stop_gradient"):
        mode(f)(1.0)


def test_what_only_steers_or_shows_works(device):
    def f(x):
        assert f"{x[0]:.1f} {x}" == "1.5 [1.5 2. ]" and "1.5" in repr(x) + xp.array2string(x)
        assert x[0] < x[1] and bool(x[0]) and int(x[0]) == 1 and 2 in x and xp.allclose(x, x)
        assert xp.argmax(x).item() == 1 and xp.stop_gradient(x).tolist() == [1.5, 2]
        assert xp.shares_memory(x, x[1:]) and not xp.shares_memory(x, np.ones(2))
        xp.synchronize(x)
        while x[0] < 5:
            x = x * 2
        return max(x)

    assert xp.grad(f)(xp.asarray([1.5, 2])).tolist() == [0, 4]


def test_copies_and_numpys_functions_keep_the_gradient(device):
    def f(x):
        moved = x.to_device("cpu").to_device(device)
        copies = copy.copy(x), copy.deepcopy([x])[0], np.copy(x), xp.array(list(x)), moved
        return np.sum(np.ones(2) * np.stack(copies))

    assert xp.grad(f)(xp.ones(2)).tolist() == [5, 5]


@pytest.mark.parametrize("mode", [xp.grad, forward])
def test_a_missing_derivative_raises_only_if_it_is_needed(device, mode):
    def draw(shape, scale):
        return xp.random.default_rng(0).gamma(shape, scale)

    assert mode(lambda x: draw(2.0, x))(3.0).item() == draw(2.0, 1.0).item()
    assert mode(lambda x: x if draw(x, 1.0) > 0 else 0)(3.0).item() == 1
    with pytest.raises(errors.MissingDerivativeError, match="stop_gradient"):
        mode(lambda x: draw(x, 1.0))(3.0)


def test_custom_vjp(device):
    @xp.custom_vjp
    def on_the_host(pair):
        return xp.asarray(np.asarray(pair[0]) * np.asarray(pair[1]))

    on_the_host.defvjp(
        lambda pair: (on_the_host(pair), pair), lambda pair, g: ((g * pair[1], g * pair[0]),)
    )
    points = random((2, 2))
    check_derivatives(lambda a, b: on_the_host((a * b, b)) ** 2, *points, order=order_on(device))


def test_custom_vjp_with_fixed_arguments(device):
    scaled = xp.custom_vjp(lambda name, x, y: x + y, nondiff_argnums=[0])
    scaled.defvjp(lambda name, x, y: (x + y, None), lambda name, _, g: (len(name) * g, None))
    assert [g.item() for g in xp.grad(scaled, (1, 2))("four", 1.0, 1.0)] == [4, 0]


def test_checkpoint_runs_again_and_keeps_nothing_inside(device):
    inside = []

    def f(x, weights):
        def layer(y):
            y[1:] *= weights[:-1]
            inside.append(weakref.ref(hidden := xp.sin(y)))
            return hidden * y

        return xp.checkpoint(layer)(xp.checkpoint(layer)(x))

    pull = xp.vjp(f, xp.ones(3), xp.ones(3))[1]
    assert [one() for one in inside] == [None] * 2
    pull(xp.ones(3))
    assert len(inside) == 4
    check_derivatives(f, *random((2, 3)), order=order_on(device))


def test_checkpoint_refuses_what_it_cannot_repeat(device):
    rng = xp.random.default_rng(0)

    def writes_outside(x):
        total = x * xp.ones(2)
        xp.checkpoint(lambda y: total.__setitem__(0, y))(x)
        return total.sum()

    for function in xp.checkpoint(lambda x: x * rng.random()), writes_outside:
        with pytest.raises(errors.InvalidArgumentError, match="checkpoint"):
            xp.grad(function)(1.0)


def test_random_programs_agree_with_central_differences(device):
    assert random_gradients.failures(range(14 if device == "cpu" else 1), device) == []


@pytest.mark.parametrize("shared", [lambda z: z, lambda z: z.imag], ids=["whole", "part"])
def test_a_write_through_a_real_view_of_shared_memory_is_refused(shared):
    def loss(x):
        z = xp.zeros(2, dtype=xp.complex128, device="cpu")
        outside = np.asarray(shared(z))
        z.imag[...] = x
        return xp.sum(xp.abs(xp.asarray(outside)))

    with pytest.raises(xp.errors.DroppedGradientError, match="stop_gradient"):
        xp.grad(loss)(xp.ones(2, device="cpu"))


def test_a_real_view_sees_what_is_written_later(device):
    def loss(x):
        z = xp.zeros(2, dtype=xp.complex64)
        part = z.imag
        z[...] = 3j * x
        return xp.sum(part)

    assert xp.grad(loss)(xp.ones(2, dtype=xp.float32)).tolist() == [3, 3]


def test_writes_by_index_through_reversed_rows(device):
    def f(x, rows):
        x[::-1, ::-1][[2, 0, 2]] = rows
        return x

    check_derivatives(f, random((3, 4)), random((3, 4), seed=1), order=1)
