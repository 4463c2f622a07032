"""Schedules are replayed and kernels are compiled when that pays, as the counters show."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._core import devices

from .helpers import assert_close, assert_same, have_same_bits, put, random, run_python, stats


def plans_made():
    return devices.destination(None)[0].plan_stats().misses


def moving_row(m, a, i):
    a[i] = 0.5 * a[i - 1] + 0.25 * a[i + 1]


def moving_column(m, a, i):
    a[:, i] -= 0.5 * a[:, i - 1]


def growing_slice(m, a, i):
    a[i, :i] -= a[i - 1, :i] * (1 / i)


def shrinking_dot(m, a, i):
    a[i, i] -= a[0, i:] @ a[i:, 1] / 512


def stencil(m, a, i):
    a[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
    a[0], a[-1] = a[1], 0


def scalar_read(m, a, i):
    a[i] *= 1 / (1 + float(m.sum(a[i - 1] * a[i - 1])))


BODIES = [moving_row, moving_column, growing_slice, shrinking_dot, stencil, scalar_read]


def sweep(body, m, a, rounds):
    for i in rounds:
        body(m, a, i)
    return np.array(a)


@pytest.mark.parametrize("body", BODIES)
def test_a_slice_that_moves_or_changes_length_does_not_plan_again(device, body):
    host = random((240, 240))
    x = put(host)
    counts = []
    for i in range(2, 200):
        body(xp, x, i)
        counts.append(plans_made())
    assert counts[10] == counts[-1]
    assert_close(x, sweep(body, np, host, range(2, 200)))


@pytest.mark.parametrize("body", [moving_row, moving_column, stencil, scalar_read])
def test_a_settled_loop_compiles_nothing(device, body):
    x = put(random((240, 240)))
    xp.runtime.engine().clear_runtime_caches()
    start = stats().kernels_compiled
    sweep(body, xp, x, range(2, 80))
    settled = stats().kernels_compiled
    sweep(body, xp, x, range(80, 230))
    assert start < settled == stats().kernels_compiled


@pytest.mark.parametrize("body", BODIES)
def test_a_second_call_compiles_nothing(device, body):
    x, y = put(random((100, 100))), put(random((100, 100)))
    xp.runtime.engine().clear_runtime_caches()
    first = sweep(body, xp, x, range(2, 98))
    before = stats().kernels_compiled
    assert_same(sweep(body, xp, y, range(2, 98)), first)
    assert stats().kernels_compiled == before


def test_cold_work_compiles_only_stock_kernels():
    source = """
        import itertools
        x, y = xp.linspace(1, 2, 40_000), xp.linspace(3, 4, 40_000)
        functions = [xp.add, xp.multiply, xp.divide, xp.maximum]
        float(xp.sum(xp.exp(x) + xp.maximum(x, y)))
        before = xp.runtime.engine().stats().kernels_compiled
        for f, g, h in itertools.product(functions, repeat=3):
            float(xp.sum(f(g(x, y), xp.exp(h(y, x)))))
        print(xp.runtime.engine().stats().kernels_compiled - before)
    """
    assert run_python(source, TENFERRO_DEVICE="cpu", TENFERRO_FUSION="auto") == "0"


FORMULAS = {
    "arithmetic": lambda x, y: (x * y + 0.1) / (y - x * 3) - x**2,
    "functions": lambda x, y: xp.exp(-abs(x)) * xp.sin(y) + xp.sqrt(y * y + 1),
    "selection": lambda x, y: xp.where(xp.real(x) > 0, x * 0, -(y * 0)),
    "total": lambda x, y: xp.sum(x * y + 0.1),
    "columns": lambda x, y: xp.mean(x / y, axis=0),
    "rows": lambda x, y: x / xp.sum(abs(x - y), axis=1, keepdims=True),
    "variance": lambda x, y: xp.var(x.T * y.T + 1, axis=1),
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("name", FORMULAS)
def test_bits_are_the_same_in_every_tier(name, dtype):
    with xp.session("cpu"):
        x, y = put(random((67, 45), dtype)), put(random((67, 45), dtype, seed=1))
        xp.runtime.engine().clear_runtime_caches()
        cold = np.array(FORMULAS[name](x, y))
        compiled = stats().kernels_compiled
        for _ in range(60):
            assert have_same_bits(FORMULAS[name](x, y), cold)
        assert stats().kernels_compiled > compiled


def test_rows_still_fuse_after_thousands_of_other_shapes(device):
    x = put(random((3000, 100)))

    def launches():
        before = stats().kernels_launched
        xp.synchronize(x / xp.sum(x * x, axis=1, keepdims=True))
        return stats().kernels_launched - before

    assert launches() == 1
    column = xp.empty((5000, 1))
    for length in range(2, 5000):
        assert xp.broadcast_to(column[:length], (length, 3)).T.shape == (3, length)
    assert launches() == 1


def test_an_array_deep_in_nested_lists_is_freed_safely(device):
    source = """
        import weakref
        for depth in range(200, 0, -1):
            nested = xp.ones(5) * 2
            watched = weakref.ref(nested)
            for _ in range(depth):
                nested = [nested, xp.ones(3)[1:]]
            del nested
            assert watched() is None
        print(float(xp.sum(xp.ones(5))))
    """
    assert run_python(source, TENFERRO_DEVICE=device, PYTHONMALLOC="debug") == "5.0"


def test_thousands_of_waiting_results_are_computed_in_bounded_graphs():
    with xp.session("cpu"):
        host = random(5000)
        x = put(host)
        results = [(x * k + 1) * 2 for k in range(2000)]
        before = plans_made()
        xp.synchronize(*results)
        launched = stats().kernels_launched
        assert all(have_same_bits(y, (host * k + 1) * 2) for k, y in enumerate(results))
        assert stats().kernels_launched == launched and plans_made() - before < 10


def test_brief_launches_keep_their_order_and_their_own_arguments(device):
    """CUDA starts a run of them that repeats as one graph, whose arguments it updates."""

    def sweep(np, x, y):
        for step in range(400):
            row, length = step % 7, 20 + step % 30
            x[row, :length] += step * y[:length]
            y[1:] = 0.5 * y[:-1] + x[row, 1:] % 3
            if step % 97 == 0:
                y[0] = float(np.max(x[row]))
        return x, y

    x, y = np.ones((7, 50)), np.arange(50.0)
    for actual, expected in zip(sweep(xp, put(x), put(y)), sweep(np, x, y)):
        assert_same(actual, expected)
