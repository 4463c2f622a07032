"""The WebGPU engine."""

from __future__ import annotations

import contextlib
import functools
import struct
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import wgpu
from librt.strings import BytesWriter
from wgpu.backends.wgpu_native.extras import set_instance_extras

from ... import _dtypes as dtypes
from ... import _settings
from ..._dtypes import DType
from ..._kernels import element, ir
from ...errors import (
    DeviceUnavailableError,
    ExchangeError,
    InvalidArgumentError,
    ProviderError,
    ResourceLimitError,
    TenferroError,
)
from ..engine import Buffer, View
from ..fused import Kernel, Permit
from ..gpu import capsules
from ..gpu.engine import GpuEngine
from ..gpu.schedule import most_iterations
from ..lifetimes import Handle, Keeper
from ..parameters import byte_count, codes_of
from ..pool import Lease, Pool
from .printer import HEADER_FORMAT, Printer
from .queue import Queue

REQUIREMENT = (
    "WebGPU needs a Vulkan, Metal or Direct3D 12 driver; without a GPU, "
    "`apt install mesa-vulkan-drivers` gives a software one."
)
POOL_LIMIT = 4 << 30
_WIDE_FEATURES = {"shader-f64", "shader-int64"}
_KINDS = {
    "DiscreteGPU": "discrete GPU",
    "IntegratedGPU": "integrated GPU",
    "Unknown": "GPU",
    "CPU": "software adapter",
}
_DLPACK_VULKAN, _DLPACK_METAL, _DLPACK_WEBGPU = 7, 8, 15
_MIRRORED_BYTES = 1 << 16  # a buffer this small keeps a host copy once read, until it is written
_MAX_ITERATIONS = 65535  # of all of one thread's loops; lavapipe 22 stops them there
_SHUFFLE_WIDTH = 32


class _Handle(NamedTuple):
    pipeline: Handle
    written: list[int]  # which arrays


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


def _probe(float_dtypes: tuple[DType, ...], shuffles: bool) -> None:
    """Sets word 0 if a multiply-add rounds twice, and word 1 if a shuffle goes astray."""
    flaws, thread = element.Elements(dtypes.uint32), ir.thread_number()
    for dtype in float_dtypes:
        step = 2.0 ** -(np.finfo(dtype).nmant - 2)
        a, b, c = (ir.constant(number, dtype) for number in (1 + step, 1 - step, -1))
        with ir.when(element.mad(a, b, c) == 0):
            flaws[thread.like(0)] = thread.like(1)
    if shuffles:
        with ir.when(ir.shuffle_xor(thread, _SHUFFLE_WIDTH - 1) != thread ^ _SHUFFLE_WIDTH - 1):
            flaws[thread.like(1)] = thread.like(1)


class WebGpuEngine(GpuEngine):
    def __init__(self, number: int) -> None:
        adapter, self.name = _adapters()[number], f"webgpu:{number}"
        info, limits, self.failure = adapter.info, adapter.limits, ""
        offered = set() if _settings.webgpu_core_only() else set(adapter.features)
        self.has_64_bits = offered >= _WIDE_FEATURES
        # wgpu spells this key "stackgroup_min_size".
        narrowest = min((n for key, n in info.items() if key.endswith("group_min_size")), default=0)
        self._has_subgroups = "subgroup" in offered and narrowest >= _SHUFFLE_WIDTH
        features = [*_WIDE_FEATURES] * self.has_64_bits + ["subgroup"] * self._has_subgroups
        try:
            self._queue = Queue(
                lambda: adapter.request_device_sync(
                    required_features=features, required_limits=limits
                )
            )
        except (wgpu.GPUError, RuntimeError) as error:
            raise DeviceUnavailableError("device", str(error), device=self.name) from error
        bound = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"], 1 << 31)
        self.max_bytes = bound // 256 * 256
        self.max_accesses = min(self.max_accesses, limits["max-storage-buffers-per-shader-stage"])
        self.max_threads = min(self.max_threads, limits["max-compute-invocations-per-workgroup"])
        self.dlpack_device = (
            _DLPACK_METAL if info["backend_type"] == "Metal" else _DLPACK_VULKAN,
            number,
        )
        self._exported: dict[int, weakref.ref[_Exported]] = {}  # by id
        self._exports = Keeper()  # tells which of those ids are free
        self._target: ir.Target | None = None
        pool = Pool(
            self.name,
            self._create_block,
            POOL_LIMIT if info["adapter_type"] == "DiscreteGPU" else POOL_LIMIT // 4,
            self.max_bytes,
        )
        kind = _KINDS.get(info["adapter_type"], "GPU")
        super().__init__(self.name, f"{info['device']} ({kind}, {info['backend_type']})", pool)

    @contextlib.contextmanager
    def _provider(self, call: str) -> Iterator[None]:
        self.require_usable()
        try:
            yield
        except wgpu.GPUError as error:
            raise self._failed(call, error) from error

    def _after_fork(self) -> None:
        super()._after_fork()
        self._queue.failure = self.failure

    def _failed(self, call: str, error: Exception) -> TenferroError:
        self.failure = self._queue.failure
        if self.failure:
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
        with self._provider("create_buffer"):
            return self._queue.create_buffer(capacity)

    def may_stop_early(self, iterations: int, passes: int) -> bool:
        return bool(iterations) and most_iterations(iterations, passes) > _MAX_ITERATIONS

    def target(self) -> ir.Target:
        if self._target is None:
            floats = (dtypes.float32, dtypes.float64)[: 1 + self.has_64_bits]
            probe = ir.trace(_probe, (floats, self._has_subgroups), ir.Target(False), 256)
            flaws = self.upload(np.array([0, not self._has_subgroups], np.uint32))
            self.launch(self.compile(probe), 1, [flaws], BytesWriter())
            rounds_twice, strays = self.download(flaws, dtypes.uint32, 0, 2)
            self._target = ir.Target(
                not rounds_twice, self.has_64_bits, False, 0 if strays else _SHUFFLE_WIDTH
            )
        return self._target

    def compile(self, kernel: ir.Kernel) -> Kernel:
        source, arrays = Printer(kernel).source(), kernel.arguments
        if len(arrays) > self.max_accesses:
            raise ResourceLimitError(
                "compile", f"{self.name} binds only {self.max_accesses} arrays at once"
            )
        size = struct.calcsize(HEADER_FORMAT) + byte_count(codes_of(kernel))
        with self._provider("create_compute_pipeline"):
            pipeline = self._queue.compile(source, len(arrays), size, kernel.is_trusted)
        written = [n for n, memory in enumerate(arrays) if memory.store_widths or memory.is_atomic]
        return Kernel(_Handle(pipeline, written), kernel, len(source))

    def launch(
        self,
        kernel: Kernel,
        groups: int,
        buffers: list[Buffer],
        parameters: BytesWriter,
        permit: Permit | None = None,
    ) -> None:
        self.require_usable()
        pipeline, written = kernel.handle
        for number in written:
            buffers[number].host_copy = None
        self.kernels_launched += 1
        uniforms = struct.pack(HEADER_FORMAT, 0, groups) + parameters.getvalue()
        try:
            self._queue.dispatch(
                pipeline, groups, [buffer.block for buffer in buffers], uniforms, permit
            )
        except wgpu.GPUError as error:
            raise self._failed("dispatch", error) from error
        finally:
            for number in written:  # again, as a signal handler may have read them meanwhile
                buffers[number].host_copy = None

    def synchronize(self) -> None:
        with self.lock, self._provider("poll"):
            self._queue.wait()

    def upload(self, host: np.ndarray) -> Buffer:
        buffer: Lease = self.allocate(host.size, host.dtype)
        with self._provider("write_buffer"):
            self._queue.upload(buffer.block, host.view(np.uint8))
        if host.nbytes <= _MIRRORED_BYTES:
            buffer.host_copy = host.view(np.uint8).copy()
        self.bytes_to_device += host.nbytes
        return buffer

    def download(self, buffer: Buffer, dtype: DType, start: int, count: int) -> np.ndarray:
        start, size = start * dtype.itemsize, count * dtype.itemsize
        self.bytes_to_host += size
        if (mirror := buffer.host_copy) is None:
            launched = self.kernels_launched
            with self._provider("map_async"):
                if buffer.capacity > _MIRRORED_BYTES:
                    return self._queue.download(buffer.block, start, size).view(dtype)
                mirror = self._queue.download(buffer.block, 0, buffer.capacity)
            if launched == self.kernels_launched:  # no signal handler wrote it meanwhile
                buffer.host_copy = mirror
        return mirror[start : start + size].copy().view(dtype)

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
