"""What a profile counts, and how it is printed."""

import concurrent.futures
import linecache

import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import put

SMALL, LARGE = 100, 1 << 20


def of_kind(p, kind):
    return [row for row in p.rows if row.kind == kind]


def operations(p):
    return sorted(name for row in of_kind(p, "kernel") for name in row.operations * row.calls)


def source(row):
    return linecache.getline(row.file, row.line).strip()


def test_a_kernel_has_its_operations_line_calls_and_bytes(device):
    x = put(np.ones(LARGE, np.float32))
    with xp.profile() as p:
        for _ in range(3):
            total = float(xp.sum(xp.exp(x) * x))
    (kernel,) = of_kind(p, "kernel")
    assert kernel.operations == ("exp", "multiply", "sum")
    assert (kernel.device, kernel.file) == (x.device, __file__)
    assert source(kernel) == "total = float(xp.sum(xp.exp(x) * x))"
    assert (kernel.calls, kernel.bytes) == (3, 3 * 4 * (LARGE + 1))
    assert 0 < sum(row.seconds for row in p.rows if row.kind != "wait") <= p.seconds
    assert total == pytest.approx(np.e * LARGE)


def test_compiling_is_counted_once_and_names_its_kernel(device):
    x = put(np.ones(LARGE, np.float32))
    xp.runtime.engine().clear_runtime_caches()

    def compiled():
        with xp.profile() as p:
            float(xp.max(xp.tan(x)))
        return {(row.operations, source(row)) for row in of_kind(p, "compile")}

    assert (("tan", "max"), "float(xp.max(xp.tan(x)))") in compiled()
    assert not [compiled() for _ in range(3)][-1]


def test_transfers_have_their_lines_and_bytes(gpu):
    with xp.profile() as p:
        x = xp.asarray(np.ones(SMALL, np.float32))
        float(xp.sum(x))
    (up,), (down,) = of_kind(p, "to device"), of_kind(p, "to host")
    assert (source(up), up.bytes) == ("x = xp.asarray(np.ones(SMALL, np.float32))", 4 * SMALL)
    assert (source(down), down.bytes) == ("float(xp.sum(x))", 4)


@pytest.mark.parametrize("length", [SMALL, LARGE])
def test_only_the_work_of_the_block_is_counted_and_all_of_it(device, length):
    x = put(np.ones(length, np.float32))
    before = x - 3
    earlier = -before
    with xp.profile() as p:
        unread = earlier * before + 1
        summed = x / 2
        total = xp.sum(summed)
    assert operations(p) == ["add", "divide", "multiply", "sum"]
    assert (float(unread[0]), float(total)) == (-3, length / 2)
    assert operations(p) == ["add", "divide", "multiply", "sum"]


def test_a_broadcast_that_only_fits_when_fused_is_left_pending(device):
    x = put(np.arange(1 << 15, dtype=np.float32))
    differences = x[:, None] - x
    with xp.profile() as p:
        squares = differences * differences
    assert not p.rows and float(squares[5, 2]) == 9


def test_waits_have_their_lines(device):
    x = put(np.ones(SMALL))
    with xp.profile() as p:
        for _ in range(2):
            float(xp.sum(x))
        xp.synchronize(x + 1)
    calls = {source(row): row.calls for row in of_kind(p, "wait")}
    assert calls == {"float(xp.sum(x))": 2, "xp.synchronize(x + 1)": 1}
    with xp.profile() as p:
        xp.synchronize()
    assert x.device in [row.device for row in of_kind(p, "wait")]


HEAVY = {
    "sort": lambda a: xp.sort(a),
    "cumulative": lambda a: xp.cumulative_sum(a, axis=1),
    "matmul": lambda a: a @ a,
    "fft": lambda a: xp.fft.fft(a),
    "cholesky": lambda a: xp.linalg.cholesky(a),
    "nonzero": lambda a: xp.nonzero(a)[0],
    "scatter": lambda a: a.__setitem__(np.arange(128), 2.0) or a,
    "add.at": lambda a: np.add.at(a, np.arange(128), 2.0) or a,
}


@pytest.mark.parametrize("name", HEAVY)
def test_heavy_operations_are_kernels(device, name):
    a = put(np.eye(128))
    with xp.profile() as p:
        xp.synchronize(HEAVY[name](a))
    (row,) = [row for row in of_kind(p, "kernel") if row.operations == (name,)]
    assert row.calls == 1 and row.bytes >= a.size and source(row).startswith(f'"{name}": lambda')


def test_a_nested_profile_counts_its_own_block(device):
    x = put(np.ones(SMALL))
    with xp.profile() as outer:
        y = x + 1
        with xp.profile() as inner:
            y = y * 3
        y = y - 2
    assert operations(inner) == ["multiply"]
    assert operations(outer) == ["add", "multiply", "subtract"]
    assert inner.seconds < outer.seconds and float(y[0]) == 4


def test_profiles_may_overlap_and_be_entered_again(device):
    x, first, second = put(np.ones(SMALL)), xp.profile(), xp.profile()
    first.__enter__()
    with second:
        with pytest.raises(xp.errors.InvalidArgumentError, match="already open"):
            second.__enter__()
        first.__exit__(None, None, None)
        x += 1
    x *= 2
    with second:
        x -= 1
    assert (operations(first), operations(second)) == ([], ["add", "subtract"])


def test_an_error_ends_the_profile_and_leaves_the_rest_pending(device):
    x = put(np.ones(SMALL))
    with pytest.raises(KeyError), xp.profile() as p:
        xp.synchronize(x + 1)
        y = x * 3
        raise KeyError
    seconds = p.seconds
    assert float(y[0]) == 3
    assert (operations(p), p.seconds) == (["add"], seconds)


def test_other_threads_are_counted(device):
    def work(x):
        for _ in range(20):
            xp.synchronize(x + 1)

    arrays = [put(np.ones(SMALL)) for _ in range(3)] + [xp.arange(9.0, device="cpu")]
    with xp.profile() as p, concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, arrays))
    assert operations(p) == ["add"] * 80
    assert all(row.seconds > 0 for row in p.rows)


def test_the_report_shows_the_slowest_rows(device):
    x = put(np.ones(SMALL))
    with xp.profile() as p:
        for _ in range(120):
            xp.synchronize(x * x + x + 1)
    (line,) = [line for line in str(p).splitlines() if "multiply, 2 add" in line and "kB" in line]
    assert " 120 " in line and " 192.0 kB " in line and str(x.device) in line
    assert line.endswith(f"test_profile.py:{p.rows[0].line}  xp.synchronize(x * x + x + 1)")
    with xp.profile() as p:
        exec("xp.synchronize(x + 1)\n" * 40)
    assert len(of_kind(p, "kernel")) == 40 and "and 25 more" in str(p)
    assert str(xp.profile()).startswith("0.00 ms")
