"""What can be checked of the GPU engines without an NVIDIA card."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenferro_array_api as xp
from tenferro_array_api import _layout
from tenferro_array_api._core import devices
from tenferro_array_api._dtypes import float32, int64, uint64
from tenferro_array_api._engines.cache import Cache
from tenferro_array_api._engines.engine import copying
from tenferro_array_api._engines.gpu import folds, fused, look_back, schedule
from tenferro_array_api._engines.merges import Merge
from tenferro_array_api._kernels import ir, reducers, scans
from tenferro_array_api._kernels.nest import nest
from tenferro_array_api._kernels.program import LOAD, Program

from .helpers import assert_close, assert_same, put, random, run_python

ALIGNED = 0
LIMITS = schedule.Limits(ir.Target(fused_multiply_add=True), max_threads=1024)
SUM = Program(((LOAD, float32),), (), ((reducers.reducer("sum", float32), 0),))


def schedule_copy(size):
    loops = nest([_layout.dense((size,))] * 2, None, 1)
    return schedule.schedule(copying(float32, float32), loops, 0, ALIGNED, LIMITS)


@given(st.integers(2, 2**36))
def test_a_map_covers_its_elements_with_no_spare_group(size):
    chosen = schedule_copy(size)
    *_, packing, _ = chosen.recipe
    per_group = fused.THREADS * packing.width * packing.repeats
    assert (chosen.groups - 1) * per_group < size <= chosen.groups * per_group
    assert packing.index_dtype is uint64 or size <= 2**31


def test_a_grid_that_would_overflow_is_refused():
    with pytest.raises(xp.errors.ResourceLimitError):
        schedule_copy(2**50)


@given(st.integers(2, 2**20), st.integers(2, 2**14), st.integers(0, 1))
def test_a_reduction_covers_its_terms_in_bounded_steps(rows, columns, axis):
    shape = (rows, columns)
    result = _layout.broadcast("", _layout.dense((rows, 1) if axis else (1, columns)), shape)
    chosen = schedule.schedule(
        SUM, nest([_layout.dense(shape), result], (axis,), 0), 0, ALIGNED, LIMITS
    )
    outputs, lines, terms, chunk, _, _, bits = chosen.arguments[-7:]
    shares, per_group = 1 << bits, chosen.threads >> bits
    assert per_group * shares == chosen.threads <= LIMITS.max_threads
    assert (chosen.chunks - 1) * chunk < terms <= chosen.chunks * chunk
    assert chosen.groups * per_group >= lines == outputs * chosen.chunks
    assert chunk // shares <= schedule.MAX_OWN_TERMS


def recipes_of_cuda_alone():
    shape = (2**20,)
    loops = nest([_layout.dense(shape), _layout.strided(shape, (0,))], (0,), 0)
    chunks = schedule.schedule(SUM, loops, 1, ALIGNED, LIMITS)
    merge = Merge(SUM, loops.kept, chunks.chunks, 1, 48)
    program, layouts = merge.batches[0].program, merge.batches[0].layouts
    joining = schedule.schedule(program, nest(layouts, (0,), 0, merge.operand), 1, ALIGNED, LIMITS)
    build, *options = schedule.followed(chunks, joining).recipe
    assert build is folds.followed
    scan = scans.scan("sum", float32, int64, widens=False), float32, uint64, 4, 2
    return [(build, options, fused.THREADS), (look_back._scan_chunks, scan, fused.THREADS)]


def test_every_kind_of_kernel_compiles_for_cuda(device, monkeypatch):
    """The kernels that WebGPU builds for a tour of the namespace also go through NVRTC."""
    if device != "webgpu":
        pytest.skip("WebGPU supplies the kernels")
    from tenferro_array_api._engines.cuda import compiler, printer

    engine, built = devices.graph_for(device).engine, []
    build_kernel = engine._build_kernel
    monkeypatch.setattr(
        engine, "_build_kernel", lambda *key: built.append(key) or build_kernel(*key)
    )
    xp.runtime.engine().clear_runtime_caches()
    for dtype in ("bool", "int8", "uint64", "float32", "complex128"):
        x = put(random((70, 100), dtype))
        results = [
            x.T.copy(),
            x[:, 1:] != x[::-1, :-1],
            xp.argmax(x),
            xp.sum(x, axis=0),
            xp.prod(x, axis=1),
            x / xp.std(x, axis=1, keepdims=True),
            xp.mean(x[:, :3], axis=1),
            xp.argsort(x.ravel()),
        ]
        results += [
            xp.cumulative_sum(x, axis=1),
            xp.cumulative_prod(x, axis=0),
            x * x / (x + 1),
            x[xp.real(x) > 0],
            xp.sin(x) ** xp.log1p(x),
            x @ x.T,
        ]
        x[[1, 1]] = x[:2]
        results += [
            xp.maximum.accumulate(x),
            xp.add.reduceat(x, [0, 9]),
            xp.divide.accumulate(x[:3]),
        ]
        if x.dtype.kind == "c":
            results += [xp.exp2(x), xp.special.erf(x), xp.special.psi(x), xp.fmax.reduce(x)]
        if x.dtype.kind in "iu":
            results += [
                xp.lcm(x, 6) + xp.bitwise_count(x),
                xp.round(x, -1),
                xp.ldexp(xp.cbrt(x), x),
            ]
        if x.dtype.kind in "iuf":
            results += [x % 3 + x // 2, xp.max(-x[:, :4], axis=1)]
        if x.dtype.kind in "fc":
            square = x[:20, 3:23]
            results += [
                xp.fft.fft(x[:, :17]),
                xp.stack([xp.roll(x, (1, 2), axis=(0, 1)), x + 1], axis=-1),
                *xp.linalg.svd(square),
                *xp.linalg.eig(square),
                xp.linalg.det(square),
                xp.fft.ifft(x),
                xp.linalg.det(xp.reshape(x, (-1, 2, 2))),
                xp.linalg.inv(xp.reshape(x, (-1, 2, 2)) * 1e-30),
                xp.linalg.solve(square[:2, :2], xp.ones((2, 600_000), dtype=dtype)),
                xp.linalg.cross(x[:, :3], x[:, 3:6]),
            ]
        xp.synchronize(*results)
    assert len(built) > 50
    built += recipes_of_cuda_alone()
    for build, options, threads in built:
        source = printer.Printer(ir.trace(build, options, compiler.TARGET, threads)).source()
        assert compiler.cubin(source, "sm_80").startswith(b"\x7fELF")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16"])
def test_neighbouring_narrow_writes_are_not_lost(gpu, dtype):
    host = random(100_003, dtype)
    x = put(host)
    for y in (x, host):
        y[1::3] = 1
        y[5:-2] = y[4:-3] ^ y[7:]
    np.testing.assert_array_equal(np.asarray(x), host)


def test_more_groups_than_one_grid_dimension_holds(gpu):
    bytes_ = (xp.arange(67, dtype=xp.uint8)[:, None] + xp.zeros(2**20, dtype=xp.uint8)).ravel()
    xp.synchronize(bytes_)
    assert bytes_[:: 2**20].tolist() == list(range(67))


def test_a_lost_device_is_a_typed_error(device):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    source = """
        from tenferro_array_api._core import devices
        from tenferro_array_api._engines.webgpu.native import DeviceError

        def lose(*_):
            raise DeviceError("Parent device is lost")

        x = xp.ones(9) + 1
        xp.synchronize(x)
        native = devices.graph_for("webgpu").engine._queue._device
        for encode in (lose, native.encode):
            native.encode = encode
            try:
                float(xp.sum(x))
            except xp.errors.TenferroError as error:
                print(type(error).__name__)
    """
    assert run_python(source, TENFERRO_DEVICE="webgpu").split() == ["DeviceUnavailableError"] * 2


def test_routines_fit_the_least_workgroup_memory(device, monkeypatch):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    engine, least = devices.graph_for(device).engine, 16 << 10
    monkeypatch.setattr(engine, "_shared_bytes", least)
    monkeypatch.setattr(engine, "_target", dataclasses.replace(engine.target(), shared_bytes=least))
    monkeypatch.setattr(engine, "kernels", Cache(16))
    rows, tall = random((2, 2048), "complex128"), random((1100, 8))
    assert_close(xp.fft.fft(put(rows)), np.fft.fft(rows))
    assert_same(xp.argsort(put(rows.real)), np.argsort(rows.real))
    assert_close(put(tall) @ put(tall).T, tall @ tall.T)
    with pytest.raises(xp.errors.ResourceLimitError, match="16,384"):
        engine.kernel(ir.memory, "shared", float32, least)
