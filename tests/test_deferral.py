"""Deferral changes no result, and does the work that it promises to save."""

import concurrent.futures
import functools
import operator
import os

import array_api_compat
import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import assert_close, assert_same, put, random, run_python, stats

LARGE = 1 << 18


def launches(action):
    before = stats().kernels_launched
    action()
    return stats().kernels_launched - before


@pytest.mark.parametrize("side", [3, 400])
def test_overlapping_writes_read_first(device, side):
    host = np.arange(side * side).reshape(side, side)
    x = put(host)
    for y in (x, host):
        y += y.T
        y[1:] = y[:-1]
        y[1:-1, 1:-1] = y[:-2, 1:-1] + y[1:-1, 2:]
        y[::-1, 0] -= y[:, 0]
    assert_same(x, host)


def test_a_later_write_is_not_seen(device, n):
    x = put(np.ones(n))
    doubled, total, copy = x * 2, xp.sum(x), xp.asarray(x, copy=True)
    x[::2][1:2] = 0
    right_side = x[1:] + 1
    x[1:] = right_side
    x += 5
    assert xp.all(doubled == 2) and xp.all(copy == 1) and float(total) == n
    assert right_side[:3].tolist() == [2, 1, 2]


def test_views_of_a_pending_result_share_it(device, n):
    y = xp.ones((n, 2)) + 1
    column = y[:, 0]
    column *= 3
    y -= 1
    assert y[-1].tolist() == [5, 1] and float(column[0]) == 5


def test_broadcast_views_are_read_only(device, n):
    repeated = xp.broadcast_to(xp.zeros(1), (n,))
    with pytest.raises(xp.errors.InvalidArgumentError):
        repeated += 2
    with pytest.raises(ValueError, match="read-only"):
        repeated[:] = 1


def test_outside_writes_are_not_seen_late(n):
    host = np.ones(n)
    shared = xp.asarray(host)
    results = [shared + 1, xp.sum(shared), shared[:, None] * xp.ones(3)]
    own = xp.ones(n) * 1
    earlier, exported = own + 1, np.asarray(own)
    later = own + 1
    host[0] = exported[0] = 50
    assert [float(xp.reshape(x, (-1,))[0]) for x in (*results, earlier, later)] == [2, n, 1, 2, 2]
    assert float(shared[0]) == float(own[0]) == 50
    own += 1
    assert exported[0] == 51


def test_two_imports_of_one_buffer(n):
    host = np.arange(n)
    xp.asarray(host[1:])[...] = xp.asarray(host[:-1])
    assert_same(host, np.maximum(np.arange(n) - 1, 0))


def test_an_endless_chain_settles_on_few_kernels(device):
    x, before = put(np.zeros(20_000)), stats()
    for _ in range(20_000):
        x = x * 1 + 1
    assert xp.all(x == 20_000)
    assert stats().kernels_compiled - before.kernels_compiled < 10
    assert stats().bytes_in_use - before.bytes_in_use < 1 << 20


def test_many_inputs_are_cut_into_several_kernels(device):
    rows = random((70, 20_000), "int32")
    assert_same(functools.reduce(operator.add, [put(row) for row in rows]), rows.sum(0, "int32"))


def test_pending_results_keep_little_alive(device):
    host, before, peak, totals = np.ones(1 << 20), stats().bytes_in_use, 0, []
    for _ in range(60):
        totals.append(xp.sum(put(host) * 2))
        peak = max(peak, stats().bytes_in_use - before)
    assert peak < 20 * host.nbytes
    assert {float(total) for total in totals} == {2.0 * host.size}


def test_sizes_and_scalars_compile_nothing_new(device):
    before = stats().kernels_compiled
    for size in range(2, 500):
        assert float(xp.sum(xp.ones(size * 100) * (size + 0.5))) == size * 100 * (size + 0.5)
    assert stats().kernels_compiled - before < 8


def test_a_broadcast_under_a_reduction_is_never_stored(device):
    points, centres = random((20_000, 16)), random((32, 16), seed=1)
    x, c = put(points), put(centres)
    engine = xp.runtime.engine()
    engine.reset_buffer_pool()
    before = stats().bytes_in_use
    differences = x[:, None] - c
    for _ in range(4):
        distances = xp.sum(differences**2, axis=2)
        xp.synchronize(distances)
    allocated = stats().bytes_in_use - before + engine.buffer_pool_stats().retained_bytes
    assert allocated < differences.nbytes / 4
    assert_close(distances, ((points[:, None] - centres) ** 2).sum(2))


def test_updates_are_one_kernel(device):
    x, y = put(random(LARGE)), put(random(LARGE, seed=1))

    def in_place():
        x[...] += xp.exp(y) * 2

    def into_a_slice():
        x[10:-10] = xp.sin(y[20:]) + x[10:-10]

    def through_a_mask():
        x[y > 0] = 7

    for update in (in_place, into_a_slice, through_a_mask):
        before = stats().bytes_to_host
        assert launches(lambda update=update: (update(), xp.synchronize(x))) == 1
        assert stats().bytes_to_host == before


def test_reductions_of_one_array_share_a_pass(device):
    x = put(random((4096, 64)))
    results = xp.min(x, axis=1), xp.max(x, axis=1), xp.sum(x * x, axis=1)
    assert launches(lambda: xp.synchronize(*results)) == 1


def test_probing_one_element_computes_one_element(device):
    pending = xp.exp(put(random((1000, 1000)))).T
    before = stats().bytes_in_use
    for _ in range(10):
        assert not array_api_compat.is_lazy_array(pending)
    assert stats().bytes_in_use - before < 1 << 16


def test_threads_share_kernels_and_pending_arrays(device):
    shared = xp.sqrt(put(np.full(LARGE, 4.0))) + 1

    def work(number):
        return {float(xp.sum(shared * number + step)) - step * LARGE for step in range(20)}

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [{3.0 * number * LARGE} for number in range(8)]


def test_a_thread_reads_what_it_wrote_while_another_writes_the_same_array():
    source = """
        import concurrent.futures, sys
        sys.setswitchinterval(1e-6)
        rows = xp.zeros((2, 4))
        def count(row):
            for step in range(1, 10_000):
                rows[row] += 1
                assert float(rows[row, 0]) == float(rows[row, 1, ...] + 0) == step
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            print(*pool.map(count, range(2)), float(rows.min()), float(rows.max()))
    """
    assert run_python(source) == "None None 9999.0 9999.0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_fork(device):
    source = """
        import os
        def total():
            return float(xp.sum(xp.ones(1 << 22) * 2))
        total()
        if not os.fork():
            try:
                print(total(), flush=True)
            except xp.errors.DeviceUnavailableError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert ("8388608.0" if device == "cpu" else "spawn") in run_python(
        source, TENFERRO_DEVICE=device
    )


@pytest.mark.parametrize(
    ("mode", "expected"), [("off", "2 2 0"), ("always", "0 1 1"), ("auto", "0 1 0")]
)
def test_fusion_modes(mode, expected):
    """Launches before and after the result is needed, and then kernels compiled."""
    source = f"""
        engine, x = xp.runtime.engine(), xp.asarray(np.ones({LARGE if mode == "off" else 5}))
        y = x * 2 + 1
        print(engine.stats().kernels_launched, end=" ")
        xp.synchronize(y)
        print(engine.stats().kernels_launched, engine.stats().kernels_compiled)
    """
    assert run_python(source, TENFERRO_FUSION=mode, TENFERRO_DEVICE="cpu") == expected


def test_cutting_a_long_graph_does_not_store_a_broadcast(device):
    engine, points = xp.runtime.engine(), put(random((10_000, 16)))
    engine.reset_buffer_pool()
    before, centres = stats().bytes_in_use, put(random((32, 16), seed=1))
    for step in range(40):
        weights = 1 / (1 + xp.sum((points[:, None] - centres) ** 2, axis=2))
        totals = xp.sum(weights[..., None] * points[:, None], axis=0)
        centres = totals / (xp.sum(weights, axis=0)[:, None] * 2 + step) + 0
    xp.synchronize(centres)
    allocated = stats().bytes_in_use - before + engine.buffer_pool_stats().retained_bytes
    assert allocated < 10_000 * 32 * 16 * 8 / 2


def normalised_softmax(m, x):
    x = (x - m.mean(x, axis=-1, keepdims=True)) / m.std(x, axis=-1, keepdims=True)
    powers = m.exp(x - m.max(x, axis=-1, keepdims=True))
    return powers / m.sum(powers, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    "shape", [(3000, 100), (40_000, 7), (60, 5000), (99, 11, 257), (2100, 1024)]
)
def test_reductions_along_rows_run_with_their_readers(device, shape):
    host = random(shape)
    x = put(host)
    for formula in (
        normalised_softmax,
        lambda m, a: m.var(a, axis=-1),
        lambda m, a: a * (m.argmax(a, axis=-1, keepdims=True) == m.arange(shape[-1])),
        lambda m, a: a - m.sum(a, axis=-1, keepdims=True)[::-1] + m.max(a, axis=0),
    ):
        assert_close(formula(xp, x), formula(np, host))
    total = xp.sum(x, axis=-1, keepdims=True)
    centred = (x - total / 7) / xp.max(abs(x - total), axis=-1, keepdims=True)
    assert launches(lambda: (xp.synchronize(centred), xp.synchronize(total))) == 1
    assert_close(total, host.sum(-1, keepdims=True))


@pytest.mark.parametrize("columns", [1, 3, 50])
def test_a_product_with_shared_memory_is_read_at_once_and_not_stored(columns):
    host, vector, engine = random((20_000, columns)), random(columns), xp.runtime.engine("cpu")
    x, expected = xp.asarray(host, device="cpu"), host @ vector
    engine.reset_buffer_pool()
    product = x @ xp.asarray(vector, device="cpu")
    host[...] = vector[...] = 0
    assert_close(product, expected)
    assert engine.buffer_pool_stats().retained_bytes == 0


@pytest.mark.parametrize("shape", [(5, 3), (515, 517), (90_000, 3)])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
def test_rolled_arrays_fuse_and_see_no_later_write(device, shape, dtype):
    def neighbours(m, a):
        return m.roll(a, 1, axis=0) + m.roll(a, -2, axis=1) + m.roll(a, (7, 1), axis=(1, 0))

    host = np.asarray(random(shape, "uint8"), dtype)
    for view in (lambda a: a, lambda a: a.T, lambda a: a[:0:-1, ::2]):
        x, model = view(put(host)), view(host.copy())
        total, expected = neighbours(xp, x), neighbours(np, model)
        x[1:], model[1:] = xp.roll(x, 3)[1:], np.roll(model, 3)[1:]
        assert_same(total, expected)
        assert_same(x, model)
    if host.size > LARGE:
        x = put(host)
        assert launches(lambda: xp.synchronize(neighbours(xp, x))) == 1


def test_stacked_components_share_a_kernel(device):
    host = random((LARGE, 3))
    x = put(host)
    assert launches(lambda: xp.synchronize(xp.stack([x[:, 0] * x[:, 1], -x[:, 0]], axis=1))) == 1
    assert_close(xp.linalg.cross(x, x[::-1] + 1), np.cross(host, host[::-1] + 1))
    many = [x[:, n % 3] * n for n in range(30)]
    assert_same(xp.stack(many, axis=1), np.stack([host[:, n % 3] * n for n in range(30)], 1))


def test_small_writes_to_a_large_array_wait_for_its_readers(device):
    host = random((400, 400), "int64")
    x = put(host)
    for step in range(3):
        doubled, model = x * 2, host * 2
        row, model_row = x[7] + 1, host[7] + 1
        for y in (x, host):
            y[7] -= y[8] * y[1, 1]
            y[step, 2:] = y[step, :-2]
            y[:, 3] += y[3]
            y[7, 7] = step
        assert_same(x[x > 0], host[host > 0])
        assert_same(doubled, model)
        assert_same(row, model_row)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
def test_very_large_stores_at_any_alignment(device, dtype):
    host = random((18_000_000 // np.dtype(dtype).itemsize // 1103, 1103), dtype)
    x = put(host)
    assert_same(x + x[0], host + host[0])
    assert_same(xp.stack([x[1:], x[:-1] * 2]), np.stack([host[1:], host[:-1] * 2]))
    for y in (x, host):
        y[1:, 3:-1] += y[:-1, 4:] * 2
        y[2:, 5:] = y[0, 5:]
    assert_same(x, host)


def test_a_roll_keeps_the_memory_order_at_every_size(device, n):
    host = random((n, 3))
    rolled = xp.roll(put(host).T, 1, axis=1)
    assert_same(xp.reshape(rolled.T, (-1,), copy=False), np.roll(host, 1, axis=0).ravel())


def test_a_whole_row_sees_the_same_one_of_two_equal_extremes(device):
    host = np.full((64, 1024), -1, np.float32)
    host[:, 0], host[:, 4] = 0.0, -0.0
    x = put(host)
    top = xp.max(x, axis=1, keepdims=True)
    signed = np.asarray(xp.copysign(x, top))
    assert_same(np.signbit(signed), np.broadcast_to(np.signbit(np.asarray(top)), host.shape))


@pytest.mark.parametrize(
    "watch",
    [
        lambda state, log: float(xp.max(state)),
        lambda state, log: float(xp.sum(state[1:-1])),
        lambda state, log: float(state[3]),
        lambda state, log: log.__setitem__(slice(5, None), state[5:]),
        lambda state, log: xp.concat([state, log]),
    ],
    ids=["reduced", "sliced", "one element", "written", "joined"],
)
def test_a_loop_that_watches_its_variable_settles_on_few_kernels(device, watch):
    host = random(300_000)
    state, force, log = put(host), put(host), put(host)
    xp.runtime.engine().clear_runtime_caches()
    before, expected = stats().kernels_compiled, host
    for _ in range(30):
        state, expected = state * 0.5 + force, expected * 0.5 + host
        watch(state, log)
    assert stats().kernels_compiled - before < 8
    assert_same(state, expected)


def test_totals_that_a_loop_collects_share_kernels(device):
    state, expected, totals = put(random(300_000, "int64")), random(300_000, "int64"), []
    before = stats().kernels_launched
    for _ in range(60):
        state, expected = 3 - state * 5, 3 - expected * 5
        totals.append((xp.sum(state), expected.sum()))
    assert all(int(total) == model for total, model in totals)
    assert stats().kernels_launched - before < 25


@pytest.mark.parametrize("name", ["var", "linalg.vector_norm", "count_nonzero", "nanmax"])
def test_a_statistic_of_shared_memory_is_read_at_once_with_no_temporary(name):
    host, engine = random((3000, 200)), xp.runtime.engine("cpu")
    ours, theirs = map(operator.attrgetter(name), (xp, np))
    x, expected = xp.asarray(host, device="cpu"), theirs(host, axis=1)
    engine.reset_buffer_pool()
    found = ours(x, axis=1)
    host[...] = 0
    assert_close(found, expected)
    assert engine.buffer_pool_stats().retained_bytes == 0


@pytest.mark.parametrize("shape", [(2900, 1503), (2100, 2048)])
@pytest.mark.parametrize("dtype", ["int32", "complex64"])
def test_very_large_transposes(shape, dtype):
    host = random(shape, dtype)
    x = xp.asarray(host, device="cpu", copy=True)
    assert_same(xp.reshape(x.T, (-1,)), host.T.ravel())
    target, expected = xp.zeros(shape[::-1], dtype=dtype, device="cpu"), np.zeros_like(host.T)
    target[1:, 3:-2], expected[1:, 3:-2] = x.T[1:, 5:], host.T[1:, 5:]
    assert_same(target, expected)


def test_a_large_broadcast_that_a_loop_changes_is_not_stored(device):
    x = xp.linspace(0, 1, 20_000, dtype=xp.float32)
    xp.synchronize(x)
    gaps, before = x[:, None] - x, stats().bytes_in_use
    for step in range(1, 11):
        gaps = gaps + 1
        assert float(xp.max(gaps[:200, :200])) == pytest.approx(step + 0.01, abs=1e-3)
    assert stats().bytes_in_use - before < 2**20


def test_an_unread_large_result_is_not_computed_with_the_totals_of_a_loop(device):
    points = put(random((20_000, 5), "float32"))
    unread = xp.sum(points[:, None] - points, axis=2)
    before = stats().bytes_in_use
    totals = [xp.sum(xp.full(LARGE, k)) for k in range(30)]
    assert [int(total) for total in totals] == [k * LARGE for k in range(30)]
    assert stats().bytes_in_use - before < unread.size


def test_a_broadcast_of_shared_memory_is_clipped_from_a_snapshot():
    host, engine = random(40_000), xp.runtime.engine("cpu")
    lowest, before = xp.zeros((500, 1), device="cpu"), engine.stats().bytes_in_use
    expected, clipped = (
        host.clip(0, 1).sum() * 500,
        xp.clip(xp.asarray(host, device="cpu"), lowest, 1),
    )
    host[...] = 0
    assert engine.stats().bytes_in_use - before < 2 * host.nbytes
    assert_close(xp.sum(clipped), expected)
