"""The CUDA engine."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cupy
import cupyx
import numpy as np
from librt.strings import BytesWriter

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType
from ..._kernels import butterflies, functions, ir
from ..._kernels.operation import Operation, conversion
from ..._kernels.program import LOAD, SCALAR, Program, single_step
from ...errors import ExchangeError, InvalidArgumentError, LinAlgError, ProviderError
from ..cache import Cache
from ..cpu.engine import CPU
from ..cpu.host import layout_of
from ..engine import Buffer, View
from ..fused import Kernel, Launches, Permit
from ..gpu import fft
from ..gpu.engine import GpuEngine
from ..gpu.schedule import NARROW_INDICES
from ..lifetimes import Keeper, soon
from ..pool import Lease, Pool
from . import compiler, routines, solvers
from .context import Context
from .driver import Queue
from .printer import Printer
from .routines import address_of

REQUIREMENT = "CUDA needs an NVIDIA GPU and its driver."
_OUT_OF_MEMORY = 2
_PACK_BYTES = 16
_LIBRARIES = {"CUBLASError": "cuBLAS", "CUSOLVERError": "cuSOLVER", "CuFFTError": "cuFFT"}
_LIBRARIES |= {"CUDARuntimeError": "CUDA runtime", "CUDADriverError": "CUDA driver"}
_LONG_SORT = 1 << 15  # from here on a radix sort beats our merge sort
_LONG_FFT = 1 << 16  # elements
_HUGE_FFT = 1 << 20  # elements, which are worth kernels for one length
_QUICK_FFT_PRIMES = (2, 3, 5, 7, 11, 13)
_MAX_FFT_PLANS = 16
_LONGEST_SVD_SIDE = 1 << 20  # cuSOLVER refuses a side of 10**7, however short the other
_MANY_MATRICES = 8  # CuPy loops over a stack in Python for some routines; our own take it whole


class Block(NamedTuple):
    address: int
    owner: Any


class Foreign:
    """A buffer that is not from the pool."""

    def __init__(self, block: Block, capacity: int) -> None:
        self.block, self.capacity = block, capacity


def device_count() -> int:
    try:
        return int(cupy.cuda.runtime.getDeviceCount())
    except cupy.cuda.runtime.CUDARuntimeError:
        return 0


class CudaEngine(GpuEngine):
    """Listing devices opens them all, so the context waits for the first work."""

    fft_primes = range(2, 128)
    has_tensor_cores = True

    def __init__(self, number: int) -> None:
        self.dlpack_device = 2, number
        name, properties = f"cuda:{number}", cupy.cuda.runtime.getDeviceProperties(number)
        capability = 10 * properties["major"] + properties["minor"]
        compiler.require_support(name, capability)
        self._architecture = f"sm_{capability}"
        pool = Pool(name, self._create_block, properties["totalGlobalMem"] // 4, 1 << 62)
        pool.destroy = self._destroy_blocks
        self.max_accesses = 48
        self.prefetched_bytes = properties["l2CacheSize"] // 16
        self._fft_plans = Cache(_MAX_FFT_PLANS, lambda plan: plan.work_area.mem.size)
        # Memory that we share, ours or not, goes back to its pool only behind a fence.
        self._shared = Keeper(soon(self._release_shared))
        super().__init__(name, properties["name"].decode(), pool)

    @functools.cached_property
    def _context(self) -> Context:
        return Context(self.dlpack_device[1])

    @functools.cached_property
    def _queue(self) -> Queue:
        with self._calling("device"):
            queue: Queue = vars(self).setdefault(
                "_queue", Queue(self._context)
            )  # the first of any rivals
        return queue

    @contextlib.contextmanager
    def _calling(self, op: str) -> Iterator[None]:
        """A block of library calls, with the device current and errors given our types."""
        self.require_usable()
        try:
            with self._context.current():
                yield
        except LinAlgError:
            raise
        except np.linalg.LinAlgError as error:
            message = "the matrix is singular or not positive definite, or an iteration failed"
            raise LinAlgError(op, message, device=self.name) from error
        except Exception as error:
            if (library := _LIBRARIES.get(type(error).__name__)) is None:
                raise
            status = getattr(error, "status", getattr(error, "result", None))
            raise ProviderError(
                op, str(error), device=self.name, library=library, call=op, status=status
            ) from error

    @contextlib.contextmanager
    def _cupy(self, op: str) -> Iterator[None]:
        """CuPy works on our stream, with our pool."""
        with (
            self.lock,
            self._calling(op),
            self._queue.stream(),
            cupy.cuda.using_allocator(self._lend),
        ):
            yield

    def _release_shared(self) -> None:
        """Other streams may still use it, and DLPack does not say which."""
        if self._shared.orphans:
            with self._calling("DLPack"):
                self._shared.release(self._context.fence)

    def _destroy_blocks(self, blocks: list[Block]) -> None:
        """A launch that waits holds its blocks. If another thread has the lock, it will submit."""
        if "_queue" in vars(self) and self.lock.acquire(False):
            try:
                self.submit()
            finally:
                self.lock.release()
        with self._context.current():
            blocks.clear()

    def caches(self) -> list[Cache | Launches]:
        graphs = [self._queue.launcher.graphs] if "_queue" in vars(self) else []
        return [*super().caches(), self._fft_plans, *graphs]

    def clear_caches(self) -> None:
        if "_queue" not in vars(self) or self.failure:
            super().clear_caches()
            return
        self._release_shared()
        with self._calling("clear_runtime_caches"):
            self.submit()
            super().clear_caches()
            self._queue.unload_unused()

    def _create_block(self, capacity: int) -> Block:
        self._release_shared()
        with self._calling("cudaMalloc"):
            try:
                memory = cupy.cuda.Memory(capacity)
            except cupy.cuda.runtime.CUDARuntimeError as error:
                if error.status == _OUT_OF_MEMORY:
                    raise MemoryError from None
                raise
        return Block(memory.ptr, memory)

    def _pointer(self, buffer: Any) -> Any:
        memory = cupy.cuda.UnownedMemory(
            buffer.block.address, buffer.capacity, buffer, self.dlpack_device[1]
        )
        return cupy.cuda.MemoryPointer(memory, 0)

    def _lend(self, size: int) -> Any:
        return self._pointer(self.pool.take(size))

    def _as_cupy(self, view: View) -> Any:
        self.submit()  # CuPy's work must follow the launches that fill it
        size, layout = view.dtype.itemsize, view.layout
        strides = None if layout.is_dense else tuple(stride * size for stride in layout.strides)
        return cupy.ndarray(
            layout.shape, view.dtype, self._pointer(view.buffer) + view.offset * size, strides
        )

    def _as_view(self, op: str, array: Any) -> View:
        dtype = dtypes.as_dtype(op, array.dtype)
        if not array.size:
            return self.empty(array.shape, dtype)
        layout, size = layout_of(array), dtype.itemsize
        if array.data.ptr % size or any(stride % size for stride in array.strides):
            raise ExchangeError(op, "the array's memory is not aligned")
        # Kernels judge alignment by offsets, so the buffer itself starts on a boundary.
        start = (array.data.ptr + layout.low * size) // (4 * _PACK_BYTES) * (4 * _PACK_BYTES)
        offset = (array.data.ptr - start) // size
        return View(
            Foreign(Block(start, array), (offset + layout.high + 1) * size), dtype, layout, offset
        )

    def call(self, op: str, function: Callable[..., Any], *views: View) -> list[View]:
        """Apply ``function`` to CuPy arrays, and give each result as a dense view."""
        with self._cupy(op), cupyx.errstate(linalg="ignore" if "det" in op else "raise"):
            # CuPy's own copies are slower than ours, and flush subnormals.
            found = function(*[self._as_cupy(self.tidy(view)) for view in views])
            given = [view.buffer.block.address for view in views]
            results = [
                self._as_view(op, x) for x in (found if isinstance(found, tuple) else [found])
            ]
            return [self.tidy(view, view.buffer.block.address in given) for view in results]

    def target(self) -> ir.Target:
        return compiler.TARGET

    def compile(self, kernel: ir.Kernel) -> Kernel:
        cubin = compiler.cubin(Printer(kernel).source(), self._architecture)
        with self._calling("compile"):
            module = self._queue.load(cubin, kernel.threads)
        return Kernel(module, kernel, len(cubin))

    def launch(
        self,
        kernel: Kernel,
        groups: int,
        buffers: list[Buffer],
        parameters: BytesWriter,
        permit: Permit | None = None,
    ) -> None:
        if self.failure:
            self.require_usable()
        self.kernels_launched += 1
        self._queue.launcher.add(kernel, groups, buffers, parameters, permit)

    def submit(self) -> None:
        self._queue.launcher.submit()

    def synchronize(self) -> None:
        self.require_usable()
        if "_queue" in vars(self):
            self._release_shared()
            with self.lock:
                self._queue.wait()

    def upload(self, host: np.ndarray) -> Buffer:
        buffer: Lease = self.allocate(host.size, host.dtype)
        if host.size:
            with self._calling("upload"):
                self._queue.upload(buffer.block.address, host.view(np.uint8))
        self.bytes_to_device += host.nbytes
        return buffer

    def download(self, buffer: Buffer, dtype: DType, start: int, count: int) -> np.ndarray:
        self.require_usable()
        address = buffer.block.address + start * dtype.itemsize
        self.bytes_to_host += count * dtype.itemsize
        if count == 1 and (found := self._queue.reports.read(address, dtype.itemsize)) is not None:
            return np.frombuffer(bytearray(found), dtype)
        self.submit()  # so that the device works while the host prepares the copy
        host = CPU.allocate(count, dtype)
        with self._calling("download"):
            self._queue.download(host.view(np.uint8), address)
        return host

    def export(self, view: View, stream: Any, max_version: Any) -> Any:
        if stream is not None and (not isinstance(stream, int) or stream < -1 or stream == 0):
            raise InvalidArgumentError("__dlpack__", f"{stream!r} is not a CUDA stream")
        self._release_shared()
        lent = self._shared.keep(Foreign(view.buffer.block, view.buffer.capacity), view.buffer)
        with self._cupy("__dlpack__"):
            array = self._as_cupy(view._replace(buffer=lent))
            return array.__dlpack__(stream=stream, max_version=max_version)

    def array_interface(self, view: View, owner: object, is_read_only: bool) -> dict[str, Any]:
        self._shared.keep(owner, view.buffer)
        with self.lock:
            stream = self._queue.stream()
        layout, size = view.layout, view.dtype.itemsize
        address = address_of(view) if layout.size else 0
        return {
            "version": 3,
            "shape": layout.shape,
            "typestr": view.dtype.str,
            "strides": None if layout.is_dense else _layout.byte_strides(layout, size),
            "data": (address, is_read_only),
            "stream": stream.ptr,
        }

    def receive(self, request: Callable[..., Any]) -> View:
        self._release_shared()
        with self.lock:
            stream = self._queue.stream()
        with self._calling("from_dlpack"):
            capsule = request(stream=stream.ptr)
            try:
                array = cupy.from_dlpack(capsule)
            except (TypeError, ValueError, RuntimeError) as error:
                raise ExchangeError("from_dlpack", str(error)) from None
            if array.size and array.device.id != self.dlpack_device[1]:
                raise ExchangeError(
                    "from_dlpack", f"the memory is not on {self.name}, as it claims"
                )
            view = self._as_view("from_dlpack", array)
        if array.size:
            self._shared.keep(view.buffer, array)
        return view

    def transforms(self, name: str, shape: _layout.Shape, length: int, axis: int) -> bool:
        return shape[axis] == fft.read_extent(name, length)

    def _is_our_fft_faster(self, name: str, source: View, length: int, axis: int) -> bool:
        shape, size = source.layout.shape, source.layout.size
        if not (_LONG_FFT <= size < NARROW_INDICES and fft.suits(name, shape, length, axis)):
            return False
        # It is as fast for short powers of two, starts sooner, and scales without another pass.
        tile = fft.largest_tile(self, dtypes.complex_of(source.dtype))
        if 64 <= fft.complex_length(name, length) <= tile and not length & length - 1:
            return True
        # cuFFT needs columns turned into rows, and takes several passes for a larger prime.
        is_awkward = butterflies.factors(length, _QUICK_FFT_PRIMES) is None
        return size >= _HUGE_FFT and (is_awkward or math.prod(shape[axis + 1 :]) > 1)

    def fft(self, name: str, source: View, length: int, axis: int, norm: str | float) -> View:
        if self._is_our_fft_faster(name, source, length, axis):
            return super().fft(name, source, length, axis, norm)
        order = (*(n for n in range(len(source.layout.shape)) if n != axis), axis)
        rows = source._replace(layout=_layout.permuted(source.layout, order))
        # Scaling comes first, since the unscaled result may not fit.
        if (scale := butterflies.scale(name, length, norm)) != 1:
            scaled = self.empty(rows.layout.shape, rows.dtype)
            with self.lock:
                buffers, layouts = [rows.buffer, scaled.buffer], (rows.layout, scaled.layout)
                self.run(_scaling(rows.dtype), layouts, None, buffers, [rows.offset, 0], [scale])
            rows = scaled
        else:
            rows = self.tidy(rows, is_copied=name == "irfft")  # which overwrites its operand
        if name == "irfft":
            self._make_ends_real(rows, length)
        dtype, shape = fft.result_of(name, rows.dtype, rows.layout.shape, length, len(order) - 1)
        found = self.empty(shape, dtype)
        with self._cupy(name):
            routines.unscaled_fft(self._fft_plans, name, length, *map(self._as_cupy, (rows, found)))
        if name == "rfft":
            self._make_ends_real(found, length)
        layout = _layout.permuted(found.layout, tuple(map(order.index, range(len(order)))))
        return self.tidy(found._replace(layout=layout))

    def _make_ends_real(self, spectra: View, length: int) -> None:
        """NumPy gives and reads their imaginary parts as zeros; cuFFT only for some shapes."""
        extent, real = spectra.layout.shape[-1], dtypes.component(spectra.dtype)
        ends = _layout.strided(
            (spectra.layout.size // extent, 2 - length % 2), (2 * extent, 2 * (extent - 1))
        )
        program = single_step(conversion(real), (SCALAR, real))
        with self.lock:
            self.run(program, (ends,), None, [spectra.buffer], [1], [0.0])

    def sort(self, source: View, positions: bool) -> View:
        rows, length = source.layout.shape
        if positions or rows > 1 or length < _LONG_SORT or source.dtype.kind not in "iuf":
            return super().sort(source, positions)
        result = self.empty((length,), source.dtype)
        with self._cupy("sort"):
            buffers, layouts = [source.buffer, result.buffer], (result.layout,) * 2
            self.run(_radix_keys(source.dtype), layouts, None, buffers, [source.offset, 0], [])
            self._as_cupy(result).sort()
        return result

    def matmul_of_halves(self, left: View, right: View) -> View:
        left, right = self.stack_of(left), self.stack_of(right)
        fit = routines.fit(left.layout, right.layout)
        return self.matmul(left, right) if fit else super().matmul_of_halves(left, right)

    def multiply(self, target: View, left: View, right: View) -> None:
        layouts = left.layout, right.layout, target.layout
        with self.lock:
            product = self.contractions.get(routines.product, target.dtype, *layouts)
        if product is None:
            return super().multiply(target, left, right)
        with self.lock, self._calling("gemmStridedBatched"), self._queue.stream():
            self.kernels_launched += 1
            product(self._blas, address_of(left), address_of(right), address_of(target))
        return None

    @functools.cached_property
    def _blas(self) -> int:
        """A handle of our own, so that nobody else's TF32 setting applies."""
        return routines.new_handle()

    def factorizes(self, name: str, shape: _layout.Shape) -> bool:
        if name in solvers.IN_PLACE:
            return len(shape) == 2 and math.prod(shape) <= solvers.MAX_ELEMENTS
        is_many = math.prod(shape[:-2]) >= _MANY_MATRICES and max(shape[-2:]) <= 64
        is_too_long = name.startswith("svd") and max(shape[-2:]) > _LONGEST_SVD_SIDE
        return name in routines.FACTORIZATIONS and not (is_many or is_too_long)

    def factorize(self, name: str, *operands: View, **options: Any) -> list[View]:
        if name in solvers.IN_PLACE:
            with self.lock, self._calling(name), self._queue.stream():
                solver = solvers.Solver(self, operands[0].dtype)
                return solvers.IN_PLACE[name](solver, *operands, **options)
        return self.call(
            name, functools.partial(routines.FACTORIZATIONS[name], **options), *operands
        )


@functools.cache
def _scaling(dtype: DType) -> Program:
    multiply = functions.multiply_parts.resolve((dtype, dtype))
    return single_step(multiply, (LOAD, dtype), (SCALAR, dtypes.component(dtype)))


@functools.cache
def _radix_keys(dtype: DType) -> Program:
    """A radix sort would put a NaN first if its sign bit were set."""

    def key(x: ir.Value) -> ir.Value:
        return ir.select(ir.isnan(x), math.nan, x) if dtype.kind == "f" else x

    return single_step(Operation("sort", key, (dtype,), dtype, 1), (LOAD, dtype))


open_device = CudaEngine
