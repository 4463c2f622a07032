"""WebGPU as its specification has it: emulated 64-bit dtypes, the default limits, and no aliasing."""

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._core import devices

from .helpers import assert_same, put, random, run_python


@pytest.fixture
def webgpu(device):
    if device != "webgpu":
        pytest.skip("about WebGPU")
    return devices.graph_for(device).engine


def printed(source, features="core"):
    return run_python(source, TENFERRO_DEVICE="webgpu", TENFERRO_WEBGPU_FEATURES=features)


@pytest.mark.parametrize(
    ("features", "emulated"),
    [("core", "float64 int64"), ("no-float64", "float64"), ("no-int64", "float64 int64")],
)
def test_emulated_arithmetic_has_the_bits_of_the_cpu(webgpu, features, emulated):
    source = """
        from tests.emulated_arithmetic import mismatches
        assert not (wrong := {k: v[0] for k, v in mismatches(30_000).items() if len(v)}), wrong
        with xp.profile() as p:
            xp.synchronize((xp.arange(9) + 1) / 3)
        (row,) = (row for row in p.rows if row.kind == "kernel")
        assert f"(emulates {', '.join(row.emulated)})" in str(p)
        print(*row.emulated)
    """
    assert printed(source, features) == emulated


DTYPES_WITHOUT_FLOAT64 = {
    "float32": """
        xp.ones(2); xp.zeros(2, float); xp.asarray([[1.5]]); xp.full(2, 0.1); xp.arange(2.0); xp.eye(2)
        xp.linspace(0, 1, 3); xp.geomspace(1, 2, 3); xp.mgrid[0:1:0.5, 0:2]; xp.random.rand(2)
        small / 255; small * 0.5; small**0.5; xp.mean(small); xp.sqrt(small.astype('int32'))
        xp.ones(2) * 1e300; xp.where(small > 0, xp.inf, 0); xp.linspace(1e-45, 3e38, 3)
        xp.arange(1e-60, step=2.5); xp.arange(1e-60, 3.0)
    """,
    "complex64": "xp.ones(2, complex); xp.asarray([1j]); xp.full(2, 1 + 1e-60j); small * 1j",
    "float64": """
        wide; wide * 2; wide + xp.ones(2); xp.ones(2, xp.float64); small.astype(xp.float64)
        xp.asarray(np.float64(1)); xp.asarray([np.float64(1)]); xp.asarray([wide]); xp.ones_like(wide)
        xp.full(2, np.float64(1)); xp.asarray([1.0], device='cpu').to_device('webgpu'); xp.arange(2) / 2
        xp.asarray([1.0, 1e300]); xp.asarray(1e-300); xp.full(2, 1e300); pickle.loads(pickle.dumps(wide))
        xp.linspace(0, 1e300, 3); xp.arange(0, 1e300, 5e299); xp.geomspace(1e-300, 1, 3); xp.sqrt(1e300)
        xp.ogrid[0:1e300:3j, 0:2][0]; xp.where(small > 0, 1e300, 0); small * 1e-300; xp.full(2, 1e39j).imag
        xp.arange(0, 3e-60, 1e-60); xp.arange(-1e39, 0, 3e38); xp.arange(1e39, 2e39, xp.inf)
    """,
    "int64": "xp.arange(2); xp.asarray([2**40]); xp.sum(wide > 0); xp.cumsum(small.astype('int8'))",
    "int32": "xp.argsort(wide); xp.argmax(wide)",
}


def test_only_what_asks_for_no_precision_has_32_bits(webgpu):
    source = f"""
        import pickle
        wide, small = xp.asarray(np.array([1e300, 0.1])), xp.ones(2, xp.uint8)
        for dtype, calls in {DTYPES_WITHOUT_FLOAT64!r}.items():
            for call in calls.strip().replace("\\n", ";").split(";"):
                assert eval(call.strip()).dtype == dtype, call
        info = xp.__array_namespace_info__()
        print(len(info.dtypes()) == len(info.dtypes(device="cpu")), *info.default_dtypes().values())
        print((wide * 2).tolist(), xp.asarray(1e300), xp.sum(xp.full(20_000_000, 250, xp.uint8)))
    """
    assert printed(source).splitlines() == [
        "True float32 complex64 int64 int32",
        "[2e+300, 0.2] 1e+300 5000000000",
    ]


def test_routines_on_emulated_dtypes_keep_to_the_default_limits(webgpu):
    source = """
        from tests.helpers import assert_close, put, random
        x, z = random((70, 300)), random(70_000, "complex128")
        square, whole = x[:20, :20] + 9 * np.eye(20), (x * 2**55).astype(np.int64)
        for call in (
            "np.sort(x)", "np.cumsum(x[:2], axis=1)", "np.cumsum(whole)", "np.var(x, axis=1)",
            "np.sum(z)", "x @ x.T", "whole @ whole.T", "np.fft.rfft(x[:, :8])", "np.exp(x[0])",
            "np.linalg.solve(square, square[0])", "np.maximum(whole.T, whole[::-1].T).copy()",
            "z[:4096].reshape(64, 64).T.copy()", "sum(x * n for n in (x[0], *x[1:12]))",
        ):
            given = {"x": x, "z": z, "square": square, "whole": whole}
            ours = {name: put(array) for name, array in given.items()}
            assert_close(eval(call, {"np": xp, **ours}), eval(call, {"np": np, **given}))
        try:
            xp.synchronize(xp.empty(2**27 + 1, xp.uint8))
        except xp.errors.ResourceLimitError:
            engine = put(x)._graph.engine
            print(engine.max_accesses, engine.max_threads, engine.target().shared_bytes)
    """
    assert printed(source) == "8 256 16384"


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
def test_a_buffer_that_is_written_is_bound_once(webgpu, monkeypatch, dtype):
    native, bound = webgpu._queue._device, []
    make = native.bind_group

    def note(pipeline, buffers, uniforms):
        layouts = native._binding_layouts.items()
        (written,) = (flags for (flags, _), made in layouts if made is pipeline.bindings)
        bound.extend(buffers.count(one) for one, is_written in zip(buffers, written) if is_written)
        return make(pipeline, buffers, uniforms)

    monkeypatch.setattr(native, "bind_group", note)
    monkeypatch.setattr(webgpu._queue, "_bind_groups", {})
    host = random((4, 1001), dtype)
    x = put(host)
    for y in (x, host):
        y += y
        y[0] = y[1] + y[2, ::-1]
        y[1, :500], y[3, 1:501] = y[2, 500:-1] * 2, y[2, 500:-1] * 3
    assert_same(x, host)
    assert set(bound) == {1}


def test_a_write_may_read_its_buffer_as_another_dtype(gpu):
    host = random((2, 1000), "float32")
    x = put(host)
    for y, module in ((x, xp), (host, np)):
        module.multiply(y.view(np.int16)[1, ::2], y[1], out=y[0])
        y.view(np.int32)[1] = y[1] * 0 + 7
    assert_same(x, host)
