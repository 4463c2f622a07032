"""Lost devices, shutdown, scarce memory, and what must be given back."""

import concurrent.futures
import weakref

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._engines.pool import Pool

from .helpers import assert_close, on_linux, put, random, run_python

MEMORY = """
        def memory(field):
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))
"""


@pytest.mark.parametrize(
    "action",
    [
        "float(xp.sum(x * 2))",
        "xp.empty(1 << 20)",
        "np.asarray(x)",
        "xp.asarray(np.ones(1 << 20))",
        "xp.synchronize(xp.tanh(x))",
    ],
)
def test_a_lost_device_says_so(device, action):
    if device != "webgpu":
        pytest.skip("only a wgpu device can be lost on purpose")
    source = f"""
        x = xp.ones(100_000)
        xp.synchronize(x), float(xp.sum(x * 2))
        x.device._graph.engine._queue._device.destroy()
        for _ in range(2):
            try:
                {action}
            except xp.errors.DeviceUnavailableError as error:
                print("lost" in str(error), error.device)
        xp.runtime.engine().clear_runtime_caches()
        print(float(xp.sum(xp.ones(100_000, device="cpu"))))
    """
    assert run_python(source, TENFERRO_DEVICE=device).split() == [
        *["True", "webgpu:0"] * 2,
        "100000.0",
    ]


@pytest.mark.parametrize(
    "when",
    [
        "atexit.register(work)",
        "atexit.register(work); xp.synchronize(xp.ones(9))",
        "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()",
    ],
)
def test_work_at_shutdown(device, when):
    source = f"""
        import atexit, threading
        def work():
            x = xp.arange(1 << 20, dtype=xp.float32)
            print(int(xp.sort(-x)[0]), int(xp.sum(x > 5)))
        {when}
    """
    printed = run_python(source, TENFERRO_DEVICE=device, TENFERRO_NUM_THREADS="3")
    assert printed == "-1048575 1048570"


@on_linux
@pytest.mark.parametrize(
    "call", ["xp.linalg.inv(a)", "xp.repeat(a, xp.full(1500, 4), axis=0)", "xp.argsort(flat)"]
)
def test_the_pool_makes_room_for_numpy(call):
    source = f"""
        import resource
        a = xp.eye(1500) * 2
        flat = xp.reshape(a, (-1,))
        expected = np.asarray({call})
        spare = [xp.empty(size) for size in (flat.size, 1 << 25)]
        del spare
        resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + (4 << 20), -1))
        found = {call}
        retained = xp.runtime.engine().buffer_pool_stats().retained_bytes
        print(np.array_equal(found, expected), retained < 1 << 28)
    """
    environment = {
        "TENFERRO_DEVICE": "cpu",
        "MALLOC_MMAP_THRESHOLD_": "1048576",
        "MALLOC_ARENA_MAX": "1",
    }
    assert run_python(MEMORY + source, **environment) == "True True"


@pytest.mark.parametrize("size", [1000, 8 << 20])
def test_memory_past_the_limit_goes_without_another_call(size):
    class Block:
        pass

    pool = Pool("cpu", lambda _: Block(), 3 * size, 1 << 40)
    leases = [pool.take(size) for _ in range(50)]
    blocks = [weakref.ref(lease.block) for lease in leases]
    del leases
    assert 2 <= sum(block() is not None for block in blocks) <= 3


def test_kernels_leave_nothing_behind():
    source = """
        import psutil
        x, engine = xp.arange(40_000.0), xp.runtime.engine()
        def compile_many(count):
            for _ in range(count):
                xp.synchronize(x + 1)
                engine.clear_runtime_caches()
            return psutil.Process().memory_info().rss
        before = compile_many(100)
        print((compile_many(400) - before) // 400)
    """
    assert int(run_python(source, TENFERRO_DEVICE="cpu")) < 2048


def test_code_that_calls_a_missing_function_is_refused():
    from tenferro_array_api._engines.cpu import compiler

    source = "declare void @absent()\ndefine void @kernel() {\ncall void @absent()\nret void\n}"
    with pytest.raises(xp.errors.ProviderError, match="lacks"):
        compiler.load(source, "kernel")


def test_clearing_drops_cufft_plans(device):
    if device != "cuda":
        pytest.skip("about cuFFT")
    import cupy

    engine, theirs = xp.runtime.engine(), cupy.fft.config.get_plan_cache()
    engine.clear_runtime_caches()
    before = engine.stats().bytes_in_use, theirs.get_curr_size()
    for name in ("fft", "ifft", "rfft", "irfft"):
        for dtype in ("float32", "float64") if name == "rfft" else ("complex64", "complex128"):
            host = random((3, 10_007), dtype)
            for length in (None, 5001):
                assert_close(
                    getattr(xp.fft, name)(put(host), n=length), getattr(np.fft, name)(host, length)
                )
    engine.clear_runtime_caches()
    assert engine.stats().bytes_in_use <= before[0] and theirs.get_curr_size() == before[1]
    assert engine.runtime_cache_stats().entries == 0


def test_threads_share_no_scratch_state(device, n):
    def work(number):
        a, b = xp.full(n, float(number), device=device), xp.zeros(n, device=device)
        return {(float((a + b)[-1]), float(xp.max(a / b))) for _ in range(50)}

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 5))) == [{(k, np.inf)} for k in range(1, 5)]
