"""The WebGPU engine."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import wgpu
from librt.strings import BytesWriter
from wgpu.backends.wgpu_native.extras import set_instance_extras

from ... import _dtypes as dtypes
from ... import _settings
from ..._dtypes import DType
from ..._kernels import element, halves, ir
from ..._kernels.emulation import lowering
from ..._layout import dense
from ...errors import (
    DeviceUnavailableError,
    ExchangeError,
    InvalidArgumentError,
    ProviderError,
    ResourceLimitError,
    TenferroError,
)
from .. import watching
from ..engine import Buffer, View
from ..fused import Kernel, Permit
from ..gpu import capsules
from ..gpu.engine import GpuEngine
from ..gpu.fused import THREADS
from ..gpu.schedule import most_iterations
from ..lifetimes import Keeper
from ..parameters import byte_count, codes_of
from ..pool import Lease, Pool
from ..threads import started
from . import bindings
from .native import Device, DeviceError, Pipeline
from .printer import HEADER, Printer, shared_bytes, subgroup_place
from .queue import Queue

REQUIREMENT = (
    "WebGPU needs a Vulkan, Metal or Direct3D 12 driver; without a GPU, "
    "`apt install mesa-vulkan-drivers` gives a software one."
)
POOL_LIMIT = 4 << 30
_WIDE_FEATURES = {
    dtypes.int64: "shader-int64",
    dtypes.uint64: "shader-int64",
    dtypes.float64: "shader-f64",
}
_OPTIONAL_FEATURES = {"subgroup", "immediates", *_WIDE_FEATURES.values()}
_FEATURES_USED = {
    "all": _OPTIONAL_FEATURES,
    "no-float64": _OPTIONAL_FEATURES - {"shader-f64"},
    "no-int64": _OPTIONAL_FEATURES - {"shader-int64"},
    "core": set(),
}
# What the specification promises of every adapter, as far as computing goes.
_DEFAULT_LIMITS = {
    "max-buffer-size": 256 << 20,
    "max-storage-buffer-binding-size": 128 << 20,
    "max-uniform-buffer-binding-size": 64 << 10,
    "max-storage-buffers-per-shader-stage": 8,
    "max-compute-workgroup-storage-size": 16 << 10,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroups-per-dimension": 65535,
}
_KINDS = {
    "DiscreteGPU": "discrete GPU",
    "IntegratedGPU": "integrated GPU",
    "Unknown": "GPU",
    "CPU": "software adapter",
}
_DLPACK_TYPES, _DLPACK_WEBGPU = {"Vulkan": 7, "Metal": 8}, 15  # DLPack has none for Direct3D
_MIRRORED_BYTES = 1 << 16  # a buffer this small keeps a host copy once read, until it is written
_MAX_ITERATIONS = 65535  # lavapipe 22 stops a thread's loops there
# The fewest threads in a subgroup, by the maker's PCI number. A driver may choose a size for each
# kernel, so a probe tells only whether there are too few. WebGPU promises 4.
_LEAST_SUBGROUP = {0x10DE: 32, 0x1002: 32, 0x106B: 32, 0x8086: 8}  # NVIDIA, AMD, Apple, Intel
_LEAST_SUBGROUP_OF_ANY = 4


class _Handle:
    """A kernel. Each way in which its arrays share buffers is compiled when it is first launched."""

    def __init__(self, kernel: ir.Kernel, immediate_bytes: int) -> None:
        arrays, self.instructions = kernel.arguments, kernel.value_count
        self.written = [n for n, array in enumerate(arrays) if bindings.is_written(array)]
        self.dtypes, self.apart = [array.dtype for array in arrays], tuple(range(len(arrays)))
        self.emulated = tuple(sorted(dtype.name for dtype in lowering.lower(kernel)))
        self.pipelines: dict[bindings.Owners, Pipeline] = {}
        size = HEADER.size + byte_count(codes_of(kernel))
        self._is_immediate = size <= immediate_bytes
        self.options = size, self._is_immediate, kernel.is_trusted
        self._traced_from = *kernel.recipe, kernel.target, kernel.threads
        self._source = Printer(kernel, self._is_immediate).source()

    def source(self, owners: bindings.Owners) -> str:
        if owners == self.apart:
            return self._source
        kernel = halves.lowered(ir.trace(*self._traced_from))
        lowering.lower(kernel)
        bindings.share_bindings(kernel, owners)
        return Printer(kernel, self._is_immediate).source()


class _Exported:
    """What a capsule's opaque handle stands for. NumPy makes the capsule, and keeps this alive."""

    def __init__(self, view: View) -> None:
        self.view = view
        shape, typestr = view.layout.shape, view.dtype.str
        self.__array_interface__ = {"data": (id(self), False), "shape": shape, "typestr": typestr}


@functools.cache
def _adapters() -> list[Any]:
    """Real GPUs first."""
    # This fails only if the program already uses wgpu; then its instance serves.
    with contextlib.suppress(RuntimeError):
        set_instance_extras(backends=["Primary"])
    found = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] != "OpenGL"]
    return sorted(
        found, key=lambda a: [*_KINDS, a.info["adapter_type"]].index(a.info["adapter_type"])
    )


def device_count() -> int:
    return len(_adapters())


def _probe(float_dtypes: tuple[DType, ...], shuffle_width: int) -> None:
    """Sets word 0 if a multiply-add rounds twice, and word 1 if shuffles this wide go astray."""
    flaws, thread = element.Elements(dtypes.uint32), ir.thread_number()
    for dtype in float_dtypes:
        step = 2.0 ** -(np.finfo(dtype).nmant - 2)
        a, b, c = (ir.constant(number, dtype) for number in (1 + step, 1 - step, -1))
        with ir.when(element.mad(a, b, c) == 0):
            flaws[thread.like(0)] = thread.like(1)
    if shuffle_width:
        (lane, lanes), widest = subgroup_place(), shuffle_width - 1
        is_out_of_line = (lanes < shuffle_width) | (lane != thread % lanes)
        with ir.when(is_out_of_line | (ir.shuffle_xor(thread, widest) != thread ^ widest)):
            flaws[thread.like(1)] = thread.like(1)


class WebGpuEngine(GpuEngine):
    def __init__(self, number: int) -> None:
        adapter, self.name = _adapters()[number], f"webgpu:{number}"
        info, limits, self.failure = adapter.info, adapter.limits, ""
        chosen, narrowed = _settings.webgpu_features(), {}
        offered = _FEATURES_USED[chosen] & adapter.features
        if chosen == "core":
            narrowed = {name: min(limits[name], most) for name, most in _DEFAULT_LIMITS.items()}
            limits = limits | narrowed
        if "shader-int64" not in offered:
            offered.discard("shader-f64")  # WGSL reaches a float64's bits only through a uint64
        self._emulated = frozenset(d for d, name in _WIDE_FEATURES.items() if name not in offered)
        least = _LEAST_SUBGROUP.get(info["vendor_id"], _LEAST_SUBGROUP_OF_ANY)
        self._shuffle_width = least if "subgroup" in offered else 0
        self._immediate_bytes = limits["max-immediate-size"] if "immediates" in offered else 0
        self._shared_bytes = limits["max-compute-workgroup-storage-size"]
        try:
            self._queue = Queue(Device(adapter, offered, narrowed), info["adapter_type"] == "CPU")
        except DeviceError as error:
            raise DeviceUnavailableError("device", str(error), device=self.name) from error
        bound = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"], 1 << 31)
        self.max_bytes, self.max_iterations = bound // 256 * 256, _MAX_ITERATIONS
        self.max_accesses = min(self.max_accesses, limits["max-storage-buffers-per-shader-stage"])
        self.max_threads = min(self.max_threads, limits["max-compute-invocations-per-workgroup"])
        self.dlpack_device = _DLPACK_TYPES.get(info["backend_type"], _DLPACK_WEBGPU), number
        self._exported: dict[int, weakref.ref[_Exported]] = {}  # by id
        self._exports = Keeper()  # tells which of those ids are free
        self._target: ir.Target | None = None
        pool = Pool(
            self.name,
            self._create_block,
            POOL_LIMIT if info["adapter_type"] == "DiscreteGPU" else POOL_LIMIT // 4,
            self.max_bytes,
        )
        pool.destroy = self._queue.drop
        kind = _KINDS.get(info["adapter_type"], "GPU")
        super().__init__(self.name, f"{info['device']} ({kind}, {info['backend_type']})", pool)
        if dtypes.int64 in self._emulated:
            self.index_dtype = dtypes.int32
        self.has_float64 = dtypes.float64 not in self._emulated

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Of the queue, with errors given our types."""
        if self.failure:
            raise self.unusable()
        try:
            return method(*arguments)
        except DeviceError as error:
            raise self._failed(method.__name__, error) from error

    def _after_fork(self) -> None:
        super()._after_fork()
        self._queue.is_usable = False

    def _failed(self, call: str, error: DeviceError) -> TenferroError:
        if error.is_loss:
            self.failure = "it was lost, and the arrays on it with it"
        elif call not in ("compile", "create_buffer"):
            # Arrays already count on these commands, so carrying on would give wrong values.
            self.failure = f"its commands were lost, and the arrays on it with them ({error!r})"
        if self.failure:
            self._queue.is_usable = False
            return self.unusable()
        return ProviderError(
            call,
            str(error),
            device=self.name,
            library="wgpu",
            call=call,
            status=type(error).__name__,
        )

    def _create_block(self, capacity: int) -> Any:
        try:
            return self._call(self._queue.create_buffer, capacity)
        except MemoryError:
            # Commands that have not ended keep freed buffers alive. Waiting for the lock while
            # holding the pool's could deadlock.
            if self.lock.acquire(False):
                try:
                    self.synchronize()
                finally:
                    self.lock.release()
            raise

    def clear_caches(self) -> None:
        super().clear_caches()
        if not self.failure:
            self._queue.drop_unused_pipelines()

    def may_stop_early(self, iterations: int, passes: int) -> bool:
        return bool(iterations) and most_iterations(iterations, passes) > self.max_iterations

    def target(self) -> ir.Target:
        if self._target is None:
            floats = (dtypes.float32, dtypes.float64)[: 1 + self.has_float64]
            options = floats, self._shuffle_width
            probe = ir.trace(_probe, options, ir.Target(False, self._emulated), THREADS)
            flaws = self.upload(np.array([0, 0], np.uint32))
            self.launch(self.compile(probe), 1, [flaws], BytesWriter())
            rounds_twice, strays = self.download(flaws, dtypes.uint32, 0, 2)
            self._target = ir.Target(
                not rounds_twice,
                self._emulated,
                shuffle_width=0 if strays else self._shuffle_width,
                shared_bytes=self._shared_bytes,
            )
        return self._target

    def compile(self, kernel: ir.Kernel) -> Kernel:
        # wgpu does not check this, and a device that is given too much can stop for good.
        if (shared := shared_bytes(kernel)) > self._shared_bytes:
            message = f"{self.name} has only {self._shared_bytes:,} of {shared:,} bytes for a group"
            raise ResourceLimitError("compile", message)
        handle = _Handle(kernel, self._immediate_bytes)
        return Kernel(handle, kernel, len(handle.source(handle.apart)))

    def _compile_variant(self, handle: _Handle, owners: bindings.Owners) -> Pipeline:
        if len(set(owners)) > self.max_accesses:
            message = f"{self.name} binds only {self.max_accesses} arrays at once"
            raise ResourceLimitError("compile", message)
        is_further = bool(handle.pipelines)  # the first was counted with the kernel
        with watching.timing("compile", self.name, calls=int(is_further)):
            written = tuple(n in handle.written for n, owner in enumerate(owners) if n == owner)
            given = handle.source(owners), written, *handle.options
            pipeline: Pipeline = started(self._call, self._queue.compile, *given).result()
        handle.pipelines[owners] = pipeline
        self.kernels_compiled += is_further
        return pipeline

    def _bound(self, handle: _Handle, buffers: list[Buffer]) -> tuple[Pipeline, list[Buffer]]:
        """The variant for these buffers, and those that it binds."""
        owners = handle.apart
        if len({buffer.block for buffer in buffers}) < len(buffers):
            found = bindings.owners_of(
                [buffer.block for buffer in buffers], handle.written, self.max_accesses
            )
            # One binding has one dtype, so a view as another dtype reads a copy.
            owners = tuple(
                o if handle.dtypes[o] is handle.dtypes[n] else n for n, o in enumerate(found)
            )
            buffers = [
                buffer if found[n] == n else self._snapshot(buffer)
                for n, buffer in enumerate(buffers)
                if owners[n] == n
            ]
        return handle.pipelines.get(owners) or self._compile_variant(handle, owners), buffers

    def _snapshot(self, buffer: Buffer) -> Buffer:
        words = dense((buffer.capacity // dtypes.uint32.itemsize,))
        return self.duplicate(View(buffer, dtypes.uint32, words)).buffer

    def launch(
        self,
        kernel: Kernel,
        groups: int,
        buffers: list[Buffer],
        parameters: BytesWriter,
        permit: Permit | None = None,
    ) -> None:
        handle: _Handle = kernel.handle
        (pipeline, bound), written = self._bound(handle, buffers), handle.written
        if handle.emulated and (watcher := watching.WATCH.watcher) is not None:
            watcher.note_emulated(handle.emulated)
        for number in written:
            buffers[number].host_copy = None
        self.kernels_launched += 1
        given = HEADER.pack(0, groups) + parameters.getvalue()
        blocks, work = [buffer.block for buffer in bound], groups * handle.instructions
        try:
            self._call(self._queue.dispatch, pipeline, groups, blocks, given, work, permit)
        finally:
            for number in written:  # again, as a signal handler may have read them meanwhile
                buffers[number].host_copy = None

    def synchronize(self) -> None:
        with self.lock:
            self._call(self._queue.wait)

    def upload(self, host: np.ndarray) -> Buffer:
        buffer: Lease = self.allocate(host.size, host.dtype)
        self._call(self._queue.upload, buffer.block, host.view(np.uint8))
        if host.nbytes <= _MIRRORED_BYTES:
            buffer.host_copy = host.view(np.uint8).copy()
        self.bytes_to_device += host.nbytes
        return buffer

    def download(self, buffer: Buffer, dtype: DType, start: int, count: int) -> np.ndarray:
        start, size = start * dtype.itemsize, count * dtype.itemsize
        self.bytes_to_host += size
        if (mirror := buffer.host_copy) is None:
            launched = self.kernels_launched
            if buffer.capacity > _MIRRORED_BYTES:
                return self._read(buffer, start, size).view(dtype)
            mirror = self._read(buffer, 0, buffer.capacity)
            if launched == self.kernels_launched:  # no signal handler wrote it meanwhile
                buffer.host_copy = mirror
        return mirror[start : start + size].copy().view(dtype)

    def _read(self, buffer: Buffer, start: int, size: int) -> np.ndarray:
        found: np.ndarray = self._call(self._queue.download, buffer.block, start, size)
        return found

    def export(self, view: View, stream: Any, max_version: Any) -> Any:
        if stream is not None:
            raise InvalidArgumentError("__dlpack__", "WebGPU has no streams; pass stream=None")
        exported = _Exported(view)
        for number in self._exports.release():
            if number in self._exported and self._exported[number]() is None:
                del self._exported[number]
        self._exported[id(exported)] = weakref.ref(self._exports.keep(exported, id(exported)))
        capsule = np.asarray(exported).__dlpack__(max_version=max_version)
        head = capsules.head(capsule)
        head.data, head.device_type, head.device_id = (
            id(exported),
            _DLPACK_WEBGPU,
            self.dlpack_device[1],
        )
        return capsule

    def receive(self, request: Callable[..., Any]) -> View:
        capsule = request()
        head = capsules.head(capsule)
        found = self._exported.get(head.data) if head.device_type == _DLPACK_WEBGPU else None
        if found is None or (exported := found()) is None:
            raise ExchangeError(
                "from_dlpack", "another library's GPU memory cannot be bound; pass device='cpu'"
            )
        return exported.view


open_device = WebGpuEngine
