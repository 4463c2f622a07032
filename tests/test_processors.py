"""Processors with narrower vectors and fewer masked transfers than this one may have."""

import platform

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._engines.cpu import features

from .helpers import run_python

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
on_x86 = pytest.mark.skipif(not IS_X86, reason="the choices are x86's")

# Arrays that start and end at the edge of what may be touched, so a stray lane ends the process.
_FENCED = """
    import ctypes, mmap, sys
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 4 * page), np.uint8)
    for fence in (0, 3 * page):
        where = ctypes.c_void_p(memory.ctypes.data + fence), ctypes.c_size_t(page)
        if sys.platform == "win32":
            no_access, earlier = 1, ctypes.c_uint32()
            assert ctypes.windll.kernel32.VirtualProtect(*where, no_access, ctypes.byref(earlier))
        else:
            assert not ctypes.CDLL(None).mprotect(*where, 0)

    def check(dtype, keys):
        host = memory[page : 3 * page].view(dtype)
        host[:] = np.arange(host.size) % 101
        x, expected = xp.from_dlpack(host), host.copy()
        for key in keys:
            assert np.array_equal(np.asarray(x[key] + x[key]), expected[key] * 2), (dtype, key)
            x[key] = 7
            expected[key] = 7
            assert np.array_equal(host, expected), (dtype, key)
            host[:] = expected[:] = np.arange(host.size) % 101

    def edges(step):
        for count in (2, 7, 9, 63, 64, 67):
            reach = (count - 1) * abs(step) + 1
            if step > 0:
                yield from (slice(0, reach, step), slice(-reach, None, step))
            else:
                yield from (slice(reach - 1, None, step), slice(None, -reach - 1, step))
        yield slice(None, None, step)

    for dtype, steps in {"u1": (1, 3, -2, 5), "i2": (1, -1), "f4": (2, 7), "c16": (1, 3)}.items():
        check(dtype, [key for step in steps for key in edges(step)])
    assert xp.runtime.engine().stats().kernels_launched >= 2 * 13 * 10
    print("intact")
"""


@pytest.mark.parametrize("choice", ["all", "avx2", "sse4"] if IS_X86 else ["all"])
def test_partial_and_strided_vectors_stay_inside_their_array(choice):
    assert run_python(_FENCED, TENFERRO_CPU_FEATURES=choice, TENFERRO_FUSION="always") == "intact"


@on_x86
def test_elementwise_bits_do_not_depend_on_the_width_of_vectors():
    source = """
        import zlib
        x = xp.asarray(np.random.default_rng(0).standard_normal(1001))
        print(zlib.crc32(np.asarray(xp.exp(x) * xp.sin(x[::-1]) + x)))
    """
    wide, narrow = (run_python(source, TENFERRO_CPU_FEATURES=name) for name in ("all", "avx2"))
    assert wide == narrow


@pytest.mark.parametrize(("choice", "size"), [("all", 64), ("avx2", 32), ("sse4", 16)])
def test_the_setting_narrows_the_vectors(monkeypatch, choice, size):
    monkeypatch.setenv("TENFERRO_CPU_FEATURES", choice)
    found = features.allowed(dict.fromkeys(["sse4.2", "avx", "avx2", "avx512f", "avx512bw"], True))
    assert features.vector_unit(found).size == size
    assert found["sse4.2"]


@pytest.mark.parametrize(("dtype", "value"), [("bool", True), ("uint8", 255), ("int8", -128)])
def test_sums_of_bytes_outgrow_their_narrow_subtotals(dtype, value):
    x = xp.asarray(np.full((3, 2_000_003), value, dtype), device="cpu")
    assert xp.sum(x, axis=1).tolist() == [2_000_003 * value] * 3
    assert int(xp.sum(x)) == x.size * value
