"""Memory that is shared with other libraries: DLPack's flags and streams, and raw addresses."""

import ctypes
import gc
import io
import sys

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api._core import transfer
from tenferro_array_api._engines.gpu import capsules

from .helpers import DTYPES, assert_same, random, run_python


class Producer:
    """Passes an array on, as if from another device or with more flags."""

    def __init__(self, array, flags=0, device=None):
        self.array, self.flags, self.device = array, flags, device

    def __dlpack_device__(self):
        return self.device or self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        capsules.add_flags(capsule, self.flags)
        return capsule


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture
def cupy(device):
    if device != "cuda":
        pytest.skip("about CUDA")
    return pytest.importorskip("cupy")


def test_copy_false_shares_or_raises(device, n):
    x = xp.zeros(n)
    xp.from_dlpack(Producer(x), copy=False)[0] = 1
    xp.from_dlpack(Producer(x), copy=True)[1] = 1
    old = xp.from_dlpack(OldProducer(x), copy=False)
    x[2] = 3
    assert x[:3].tolist() == old[:3].tolist() == [1, 0, 3]
    for must_copy in (Producer(xp.flip(x)), Producer(x, capsules.IS_COPIED)):
        with pytest.raises(BufferError):
            xp.from_dlpack(must_copy, copy=False)
        assert xp.from_dlpack(must_copy).device == x.device


def test_data_moves_only_when_asked(device):
    elsewhere = Producer(np.arange(3.0), device=(10, 0))  # ROCm
    with pytest.raises(BufferError, match="device='cpu'"):
        xp.from_dlpack(elsewhere)
    moved = xp.from_dlpack(elsewhere, device=device)
    assert moved.device == xp.ones(1).device and moved.tolist() == [0, 1, 2]
    assert xp.from_dlpack(np.arange(3.0)).device == "cpu"


def test_copy_false_does_not_cross_devices(gpu):
    for source, target in ((xp.ones(3), "cpu"), (np.ones(3), gpu)):
        with pytest.raises(BufferError):
            xp.from_dlpack(Producer(source), device=target, copy=False)
        assert xp.from_dlpack(Producer(source), device=target).tolist() == [1, 1, 1]


def test_a_read_only_import_stays_read_only(device, n):
    owner = xp.ones(n, dtype=xp.complex64)
    x = xp.from_dlpack(Producer(owner, capsules.READ_ONLY))
    again = xp.from_dlpack(Producer(x), copy=False)
    for view in (x, x[1:], x.real, x.view(xp.int32), xp.from_dlpack(x), again):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 5
        with pytest.raises(ValueError, match="read-only"):
            view += 1
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)
    xp.from_dlpack(x, copy=True)[0] = 5
    assert xp.all(owner == 1)


def test_an_address_stays_valid_and_shared(n):
    x = xp.zeros(n, device="cpu") + 1
    address = x.ctypes.data
    gc.collect()
    memory = (ctypes.c_double * n).from_address(address)
    earlier = x * 2
    memory[0] = 10
    x += 1
    x[...] = x * 2
    assert x.ctypes.data == address and memory[:2] == [22, 4]
    assert xp.all(earlier == 2)


def test_an_address_from_a_numpy_view_lasts_as_long_as_the_view(n):
    x = xp.zeros(n, device="cpu") + 1
    view = np.asarray(x)[1:]
    memory = ctypes.c_double.from_address(view.ctypes.data)
    x += 1
    del x
    xp.synchronize(xp.zeros(n, device="cpu") + 7)
    assert memory.value == 2


def test_only_its_own_device_has_an_address(device):
    x = xp.ones(3)
    assert hasattr(x, "ctypes") == (device == "cpu")
    assert hasattr(x, "__cuda_array_interface__") == (device == "cuda")


needs_buffers = pytest.mark.skipif(
    sys.version_info < (3, 12), reason="a class cannot have a buffer"
)


@pytest.mark.parametrize(
    "export", [lambda x: x.data, pytest.param(memoryview, marks=needs_buffers)]
)
def test_a_buffer_is_shared_while_it_is_held(n, export):
    x = xp.zeros(n, device="cpu") + 1
    earlier, buffer = x * 2, export(x[1:])
    buffer[0] = 10
    later = x * 2
    x += 1
    buffer[1] = 0
    assert (earlier[:3].tolist(), later[:3].tolist()) == ([2, 2, 2], [2, 20, 2])
    del x
    xp.synchronize(xp.zeros(n, device="cpu") + 7)
    assert buffer[:3].tolist() == [11, 0, 2]


@needs_buffers
def test_results_are_deferred_again_once_a_buffer_is_released():
    x = xp.zeros(1 << 20, device="cpu") + 1
    with memoryview(x):
        assert x._storage.is_exposed()
    assert not x._storage.is_exposed()


@needs_buffers
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_buffer_has_the_dtype_and_the_strides(dtype):
    host = random((4, 6), dtype)
    x = xp.asarray(host, device="cpu", copy=True)
    for key in (np.s_[...], np.s_[::-1, 1::2], np.s_[0, 0, ...], np.s_[0, 0]):
        ours, theirs = memoryview(x[key]), memoryview(host[key])
        assert (ours.format, ours.strides, bytes(ours)) == (
            theirs.format,
            theirs.strides,
            bytes(theirs),
        )


@needs_buffers
def test_only_a_writable_array_gives_a_writable_buffer():
    x, locked = xp.zeros(2, dtype=xp.uint8, device="cpu"), xp.zeros(2, device="cpu")
    locked.setflags(write=False)
    io.BytesIO(b"ab").readinto(x)
    assert x.tolist() == [97, 98] and memoryview(locked).readonly
    for refusing in (x[0], locked):
        with pytest.raises(TypeError, match="read-write"):
            io.BytesIO(b"ab").readinto(refusing)


@needs_buffers
def test_a_gpu_array_has_no_buffer(gpu):
    with pytest.raises(BufferError, match="move it to the CPU"):
        memoryview(xp.ones(3))
    assert not hasattr(xp.ones(3), "data") and np.asarray(xp.ones(1)).tolist() == [1]


@pytest.mark.parametrize("convert", [np.asarray, pytest.param(memoryview, marks=needs_buffers)])
def test_an_interrupt_of_a_conversion_arrives_once(monkeypatch, convert):
    def interrupted(x):
        monkeypatch.undo()
        raise KeyboardInterrupt

    x = xp.ones(3, device="cpu")
    monkeypatch.setattr(transfer, "export", interrupted)
    with pytest.raises(KeyboardInterrupt):
        convert(x)
    assert x.__array__().tolist() == np.asarray(x).tolist() == [1, 1, 1]


def test_a_cupy_kernel_writes_our_array(cupy, n):
    x = xp.zeros((n, 2)) + 1
    cupy.add(x[:, 0], 2, out=cupy.asarray(x[:, 1]))
    assert x.sum(axis=0).tolist() == [n, 3 * n]


def test_a_numba_kernel_writes_our_array(cupy, n):
    cuda = pytest.importorskip("numba.cuda")
    if not cuda.is_available():
        pytest.skip("Numba lacks its CUDA compiler")

    @cuda.jit
    def double(values):
        if (i := cuda.grid(1)) < values.size:
            values[i] *= 2

    x = xp.zeros(2 * n) + 1
    earlier = x + 1
    double.forall(n)(x[::2])
    assert float(x.sum()) == 3 * n and xp.all(earlier == 2)


def test_the_cuda_array_interface_stays_shared(cupy, n):
    x = xp.zeros((n, 2)) + 1
    address = x.__cuda_array_interface__["data"][0]
    x += 1
    assert x.__cuda_array_interface__["data"][0] == address
    earlier = x * 2
    cupy.asarray(x[1:, 1])[0] = 9
    assert x[1].tolist() == [2, 9] and xp.all(earlier == 4)


def occupy(cupy, stream):
    """Keeps a stream busy for long enough that work on another would overtake it."""
    source = """extern "C" __global__ void idle() {
        for (long long start = clock64(); clock64() - start < 300000000;) {}
    }"""
    with stream:
        cupy.RawKernel(source, "idle")((1,), (1,), ())


@pytest.mark.parametrize("module", ["cupy", "torch"])
def test_our_pool_waits_for_a_side_stream(cupy, module):
    peer, side = pytest.importorskip(module), cupy.cuda.Stream(non_blocking=True)
    on_side = side if peer is cupy else peer.cuda.stream(peer.cuda.ExternalStream(side.ptr))
    for _ in range(3):  # the first round loads kernels, which waits for the whole device
        theirs = peer.from_dlpack(xp.full(1 << 20, 1.0))
        xp.synchronize()
        occupy(cupy, side)
        with on_side:
            doubled = theirs * 2
        del theirs
        xp.synchronize(*[xp.full(1 << 20, 7.0) for _ in range(2)])
        side.synchronize()
        assert float(doubled.max()) == 2


def test_their_pool_waits_for_our_stream(cupy):
    side = cupy.cuda.Stream(non_blocking=True)
    ours = cupy.cuda.ExternalStream(xp.ones(1).__cuda_array_interface__["stream"])
    for _ in range(3):
        with side:
            x = xp.from_dlpack(cupy.ones(1 << 20))
            occupy(cupy, ours)
            doubled = x * 2
            del x
            cupy.full(1 << 20, 7.0)
        assert_same(doubled, np.full(1 << 20, 2.0))


def test_no_context_is_opened_but_for_work(cupy):
    source = """
        import concurrent.futures
        from cuda.bindings import driver
        cards = [d for d in xp.__array_namespace_info__().devices() if "cuda" in str(d)]
        def active():
            return [n for n in range(len(cards)) if driver.cuDevicePrimaryCtxGetState(n)[2]]
        assert not active()
        x = xp.ones((300, 300), device=cards[-1])
        def work():
            y = xp.linalg.inv(x @ x + xp.eye(300, device=x.device))
            return float(xp.sum(xp.abs(xp.fft.fft(y + 0j))))
        work()
        xp.synchronize(x + 1)
        for action in (lambda: xp.synchronize(x + 1), work, xp.runtime.engine(x.device).clear_runtime_caches):
            concurrent.futures.ThreadPoolExecutor(1).submit(action).result()
        print(active() == [len(cards) - 1])
    """
    assert run_python(source, TENFERRO_DEVICE="cpu") == "True"


def test_a_card_that_nvrtc_cannot_compile_for_is_refused(monkeypatch):
    pytest.importorskip("cuda.core")
    from tenferro_array_api._engines.cuda import compiler

    compiler.require_support("cuda:0", 90)
    monkeypatch.setattr(compiler.nvrtc, "nvrtcGetSupportedArchs", lambda: (0, [75, 80, 90]))
    for capability, advice in ((61, r"\[cuda12\]"), (120, r"\[cuda13\]"), (35, "so old")):
        with pytest.raises(xp.errors.DeviceUnavailableError, match=advice):
            compiler.require_support("cuda:0", capability)
