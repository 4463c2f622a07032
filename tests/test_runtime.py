"""Sessions, pools, caches and threads."""

import asyncio
import concurrent.futures
import ctypes
import gc
import sys

import numpy as np
import pytest
import threadpoolctl

import tenferro_array_api as xp
from tenferro_array_api._engines import disk_cache

from .helpers import assert_close, put, random, run_python


def default_device():
    return xp.__array_namespace_info__().default_device()


def test_import_loads_no_compiler_or_gpu_library():
    source = (
        "import sys; xp.ones(3) + 1; print({'llvmlite', 'wgpu', 'cupy', 'cuda'} & set(sys.modules))"
    )
    assert run_python(source, TENFERRO_DEVICE="cpu", TENFERRO_FUSION="auto") == "set()"


def test_sessions_nest_and_close(device):
    with xp.session(device) as outer:
        with xp.session("cpu"):
            assert xp.ones(1).device == "cpu"
            made = outer.add(outer.ones(3), 1)
            assert outer.fft.fftfreq(4).device == made.device == outer.device
        assert default_device() == outer.device
        ones = outer.ones
        assert not hasattr(outer, "runtime") and not isinstance(outer, xp.runtime.Engine)
    for use in (lambda: outer.zeros(1), lambda: ones(1), outer.__enter__):
        with pytest.raises(xp.errors.SessionClosedError):
            use()
    assert made.tolist() == [2, 2, 2]


def test_a_session_belongs_to_its_thread_or_task(gpu):
    async def within(name):
        with xp.session(name):
            await asyncio.sleep(0)
            return default_device()

    async def both():
        return await asyncio.gather(within("cpu"), within(gpu))

    assert asyncio.run(both()) == ["cpu", f"{gpu}:0"]
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(default_device).result() == "cpu"


def test_a_device_is_opened_once(device):
    before = xp.runtime.engine().stats().bytes_in_use
    assert len({id(xp.ones(1000, device=device).device) for _ in range(200)}) == 1
    assert xp.runtime.engine().stats().bytes_in_use <= before


def test_plans_are_reused_and_evicted(device):
    engine, a, b = xp.runtime.engine(), random((150, 140)), random((140, 130))
    engine.clear_runtime_caches()
    xp.einsum("ij,jk", put(a), put(b))
    before = engine.plan_cache_stats()
    xp.einsum("ij,jk", put(a), put(b))
    assert (
        engine.plan_cache_stats().misses == before.misses
        and engine.plan_cache_stats().hits > before.hits
    )
    engine.set_plan_cache_max_entries(1)
    first, second = put(a) @ put(b), put(b).T @ put(a).T
    after = engine.plan_cache_stats()
    engine.set_plan_cache_max_entries(2048)
    assert after.entries == 1 and after.evictions > before.evictions
    assert_close(first, a @ b)
    assert_close(second, (a @ b).T)


@pytest.mark.parametrize("how", ["reset_buffer_pool", "clear_runtime_caches", "limit"])
def test_workspace_is_counted_and_given_back(device, how):
    engine, x = xp.runtime.engine(), put(random((30, 31, 32, 34)))[..., 1:]  # gaps need a copy
    engine.reset_buffer_pool()
    before = engine.runtime_cache_stats().retained_bytes
    result = xp.tensordot(x, x, axes=((0, 2), (0, 2)))
    xp.synchronize(result)
    assert engine.runtime_cache_stats().retained_bytes - before >= x.nbytes
    if how == "limit":
        engine.set_buffer_pool_limit_bytes(0)
        xp.synchronize(x + 1)
    else:
        getattr(engine, how)()
    assert engine.buffer_pool_stats().retained_bytes == 0
    engine.set_buffer_pool_limit_bytes(1 << 30)
    assert_close(result, np.tensordot(np.asarray(x), np.asarray(x), ((0, 2), (0, 2))))


def test_the_caller_leads_the_team():
    source = """
        import threading, threadpoolctl
        for count in (1, 3):
            xp.runtime.engine("cpu").set_num_threads(count)
            xp.synchronize(xp.exp(xp.arange(1e6)))
            print(threading.active_count(), threadpoolctl.threadpool_info()[0]["num_threads"])
    """
    assert threadpoolctl.threadpool_info()
    assert run_python(source, TENFERRO_DEVICE="cpu").split() == ["1", "1", "3", "3"]


def let_everyone_write(path):
    if sys.platform != "win32":
        return path.chmod(0o777)
    descriptor, security = ctypes.c_void_p(), ctypes.WinDLL("advapi32")
    parse = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    assert parse("D:(A;;FA;;;WD)", 1, ctypes.byref(descriptor), None)
    assert security.SetFileSecurityW(str(path), 4, descriptor)  # 4: only the access list


class TestDiskCache:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("TENFERRO_CACHE_DIR", str(tmp_path / "cache"))
        return tmp_path / "cache"

    def test_an_entry_is_found_by_its_whole_key(self):
        assert disk_cache.compiled(lambda: b"one", "source", "sm_90") == b"one"
        assert disk_cache.compiled(lambda: b"two", "source", "sm_90") == b"one"
        assert disk_cache.compiled(lambda: b"two", "source", "sm_80") == b"two"

    def test_a_truncated_entry_is_rebuilt(self, folder):
        disk_cache.compiled(lambda: b"machine code", "key")
        (entry,) = folder.glob("*/*")
        entry.write_bytes(entry.read_bytes()[:-1])
        assert disk_cache.compiled(lambda: b"rebuilt", "key") == b"rebuilt"

    def test_a_folder_that_others_can_write_is_not_trusted(self, folder):
        disk_cache.compiled(lambda: b"planted", "key")
        let_everyone_write(folder)
        assert disk_cache.compiled(lambda: b"own", "key") == b"own"

    def test_an_unusable_folder_is_only_a_miss(self, folder):
        folder.write_text("a file")
        assert disk_cache.compiled(lambda: b"code", "key") == b"code"

    def test_it_stays_bounded_under_concurrent_writers(self, folder, monkeypatch):
        monkeypatch.setattr(disk_cache, "MAX_BYTES", 128 * 4096)

        def build(number):
            return disk_cache.compiled(lambda: bytes([number]) * 1000, str(number))

        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            assert (
                list(pool.map(build, [*range(200)] * 2))
                == [bytes([n]) * 1000 for n in range(200)] * 2
            )
        assert 50 < len(list(folder.glob("*/*"))) <= 128


def test_memory_that_died_in_a_cycle_is_reused_intact(device):
    cycle = [put(np.ones(50_000))]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert float(xp.sum(put(np.ones(50_000)))) == 50_000
