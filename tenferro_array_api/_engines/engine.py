"""What every device provides, and the part of running a program that they share."""

from __future__ import annotations

import abc
import struct
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._kernels import ir
from .._kernels.nest import Nest, nest
from .._kernels.operation import Operation, conversion
from .._kernels.program import LOAD, Program, single_step
from .._kernels.scans import Scan
from .._layout import Layout, Shape
from ..errors import ResourceLimitError
from . import merges
from .cache import Cache, Memo
from .pool import Pool

Buffer: TypeAlias = Any  # flat memory; a contiguous ndarray on the CPU, a Lease on a GPU
MAX_PLANS = 4096
MAX_CONTRACTIONS = 2048
MAX_KERNELS = 1024
_REPACK_RATIO = 16
_SHORT_REDUCTION = 64


class View(NamedTuple):
    buffer: Buffer
    dtype: DType
    layout: Layout
    offset: int = 0


class Kernel(NamedTuple):
    handle: Any
    parameters: struct.Struct
    size: int  # bytes of code


class Launch(NamedTuple):
    kernel: Kernel
    groups: int
    arguments: list[int]  # those that follow the scalars and offsets
    chunks: int = 1  # partial results for each output


class Schedule(NamedTuple):
    """A launch before its kernel is compiled."""

    recipe: tuple[Any, ...]  # a builder and its options
    groups: int
    arguments: list[int]
    chunks: int = 1


class _Plan(NamedTuple):
    launch: Launch
    repacks: list[tuple[int, Layout, Layout]]  # access, its distinct elements, their new layout
    merge: merges.Merge | None
    counts: bool  # some access is an INDEX


@dataclass(frozen=True)
class EngineStats:
    """Counters of one device since it was first used."""

    kernels_compiled: int
    kernels_launched: int
    bytes_to_host: int
    bytes_to_device: int
    bytes_in_use: int


def copying(source: DType, target: DType) -> Program:
    return single_step(conversion(target), (LOAD, source))


class Engine(abc.ABC):
    """One device. Callers hold `lock` while they run programs or launch kernels."""

    is_gpu = False
    has_64_bits = True
    matmul_kinds = "iufc"  # others are multiplied by a fused reduction
    tiny_matrix = 16  # the side up to which a stack of matrices is multiplied that way too
    brief_product = 0  # terms up to which a fused kernel is done before a GEMM has started
    cached_row = 0  # elements of the longest row that one kernel may cross several times
    max_accesses = 24
    max_threads = 1  # in a group
    fft_primes: range | None = None  # a length with another factor can overflow inside `fft`
    max_bytes = 1 << 62  # of one array
    small_size = 0  # arrays with fewer elements are NumPy arrays and are computed at once
    cached_bytes: int  # of an array that stays in the cache from one kernel to the next
    launch_cost: int  # in float32 additions
    dlpack_device: tuple[int, int]

    def __init__(self, name: str, description: str, pool: Pool) -> None:
        self.name, self.description, self.pool = name, description, pool
        self.lock = threading.RLock()
        self.plans = Cache(MAX_PLANS)
        self.recipes = Memo(MAX_PLANS)  # how to defer a function of these dtypes and layouts
        self.contractions = Cache(MAX_CONTRACTIONS)
        self.kernels = Cache(MAX_KERNELS, lambda kernel: kernel.size)
        self.kernels_compiled = self.kernels_launched = 0
        self.bytes_to_host = self.bytes_to_device = 0
        self.index_dtype = self.fitting(dtypes.int64)

    def fitting(self, dtype: DType) -> DType:
        """``dtype``, or its stand-in if the device lacks it."""
        return dtype if self.has_64_bits else dtypes.NARROWED.get(dtype, dtype)

    def stats(self) -> EngineStats:
        counted = self.kernels_compiled, self.kernels_launched
        return EngineStats(
            *counted, self.bytes_to_host, self.bytes_to_device, self.pool.bytes_in_use
        )

    def require_room(self, op: str, size: int, dtype: DType) -> None:
        if size * dtype.itemsize > self.max_bytes:
            message = (
                f"{size:,} elements of {dtype} are past the limit of {self.max_bytes:,} bytes "
                f"for one array on {self.name}"
            )
            raise ResourceLimitError(op, message, device=self.name)

    def may_stop_early(self, operations: Iterable[Operation], passes: int) -> bool:
        """Whether one kernel could loop for too long. A map makes no ``passes`` over terms."""
        return False

    def allocate(self, size: int, dtype: DType) -> Buffer:
        if (needed := size * dtype.itemsize) > self.max_bytes:
            self.require_room("allocate", size, dtype)
        return self.pool.take(needed)

    def empty(self, shape: Shape, dtype: DType) -> View:
        layout = _layout.dense(shape)
        return View(self.allocate(layout.size, dtype), dtype, layout)

    def copy(self, source: View, target: View) -> None:
        if target.layout.size:
            buffers, offsets = [source.buffer, target.buffer], [source.offset, target.offset]
            program = copying(source.dtype, target.dtype)
            self.run(program, (source.layout, target.layout), None, buffers, offsets, [])

    def kernel(self, build: Callable[..., None], *options: Hashable, threads: int = 1) -> Kernel:
        """The compiled form of ``build(*options)``."""
        kernel: Kernel = self.kernels.get(self._build_kernel, build, options, threads)
        return kernel

    def dispatch(
        self,
        recipe: tuple[Any, ...],
        groups: int,
        buffers: Sequence[Buffer],
        *arguments: Any,
        threads: int,
    ) -> None:
        """Launch the kernel that a builder and its options describe."""
        with self.lock:
            self.launch(self.kernel(*recipe, threads=threads), groups, buffers, arguments)

    def _build_kernel(self, build: Callable[..., None], options: Any, threads: int) -> Kernel:
        kernel = self.compile(ir.trace(build, options, self.target(), threads))
        self.kernels_compiled += 1
        return kernel

    def run(
        self,
        program: Program,
        layouts: tuple[Layout, ...],
        reduced: Shape | None,
        buffers: list[Buffer],
        offsets: list[int],
        scalars: list[Any],
        operand: Layout | None = None,
        start: Callable[..., None] | None = None,
    ) -> None:
        """Run over a space that is not empty, with a layout, buffer and offset for each access.

        An INDEX has None for a buffer. The operations' tables follow the accesses' buffers.
        ``start`` stands in for `launch`.

        ``operand`` is the layout of what is reduced, even if the program computes that; without
        it, the largest load's. It sets the order of the terms, so folds that round must agree on
        its `term_order` and on their `rounded` dtype. A program with folds may store twice, so it
        must not store to what it loads.
        """
        placement = self.placement(program, buffers, offsets)
        launch, repacks, merge, counts = self.plans.get(
            self._plan, program, layouts, reduced, placement, operand
        )
        for access, old, new in repacks:
            dtype = program.inputs[access][1]
            packed = View(self.allocate(new.size, dtype), dtype, new)
            self.copy(View(buffers[access], dtype, old, offsets[access]), packed)
            buffers[access], offsets[access] = packed.buffer, 0
        if merge is not None:
            first = len(scalars) - merge.divisor_count
            scalars, divisors = scalars[:first], scalars[first:]
            results = slice(len(layouts) - len(merge.arrays), len(layouts))
            targets = [*zip(buffers[results], offsets[results])]
            buffers[results] = [self.allocate(size, dtype) for size, dtype in merge.arrays]
            offsets[results] = [0] * len(targets)
        bound = [buffer for buffer in buffers if buffer is not None] if counts else buffers
        arguments = [*scalars, *offsets, *launch.arguments]
        if start is None:
            self.launch(launch.kernel, launch.groups, bound, arguments)
        else:
            start(launch.kernel, launch.groups, bound, arguments)
        if merge is not None:
            merge.run(self.run, buffers[results], targets, divisors)

    def _plan(
        self,
        program: Program,
        given: tuple[Layout, ...],
        reduced: Shape | None,
        placement: Any,
        operand: Layout | None,
    ) -> _Plan:
        inputs, layouts, repacks = program.inputs, list(given), []
        loads = [access for access, (leaf, _) in enumerate(inputs) if leaf == LOAD]
        leader = len(inputs)
        if reduced is not None:
            leader = max(loads, key=lambda access: given[access].distinct, default=0)
        if (order := self._repacking_order(given[leader], reduced)) is not None:
            for access in loads:
                old = _layout.unbroadcast(given[access])
                if old.size * _REPACK_RATIO <= given[0].size and old.strides[order[-1]] not in (
                    0,
                    1,
                ):
                    new = _layout.packed(old.shape, order)
                    layouts[access] = _layout.broadcast("", new, given[0].shape)
                    repacks.append((access, old, new))
        loops = nest(layouts, reduced, leader, operand)
        span = layouts[-1].high + 1
        launch = self.schedule(program, loops, span, placement)
        counts = len(loads) < len(inputs)
        merge = None
        if launch.chunks > 1:
            merge = merges.Merge(program, loops.kept, launch.chunks, span, self.max_accesses)
        return _Plan(launch, repacks, merge, counts)

    def _repacking_order(self, leader: Layout, reduced: Shape | None) -> list[int] | None:
        """The axis order in which small, much-repeated operands are read fastest."""
        if leader.size * 2 < self.launch_cost:
            return None
        whole = leader.distinct == leader.size
        axes = _layout.memory_order(leader) if whole else range(len(leader.shape))
        order = sorted(axes, key=lambda axis: leader.shape[axis] > 1)
        if reduced and not whole:
            kept = [axis for axis in order if axis not in reduced and leader.shape[axis] > 1]
            if kept and np.prod([leader.shape[axis] for axis in reduced]) <= _SHORT_REDUCTION:
                return [axis for axis in order if axis not in kept] + kept
        return order

    def caches(self) -> list[Cache | Memo]:
        return [self.recipes, self.contractions, self.plans, self.kernels]

    def clear_caches(self) -> None:
        for cache in self.caches():
            cache.clear()

    def will_overwrite(self, buffer: Buffer) -> None:  # noqa: B027
        """Kernels may write this buffer while it holds a value, so none may stop halfway."""

    def synchronize(self) -> None:  # noqa: B027
        """Wait for all work that was started."""

    @abc.abstractmethod
    def target(self) -> ir.Target: ...

    @abc.abstractmethod
    def placement(self, program: Program, buffers: list[Buffer], offsets: list[int]) -> Hashable:
        """What `schedule` needs to know about where the accesses start."""

    @abc.abstractmethod
    def schedule(self, program: Program, loops: Nest, span: int, placement: Any) -> Launch:
        """Choose a kernel. Each chunk writes ``span`` after the last, and each plane after all."""

    @abc.abstractmethod
    def compile(self, kernel: ir.Kernel) -> Kernel: ...

    @abc.abstractmethod
    def launch(
        self, kernel: Kernel, groups: int, buffers: Sequence[Buffer], arguments: Sequence[Any]
    ) -> None: ...

    @abc.abstractmethod
    def upload(self, host: np.ndarray) -> Buffer:
        """A copy of a one-dimensional, contiguous array."""

    @abc.abstractmethod
    def download(self, buffer: Buffer, dtype: DType, start: int, count: int) -> np.ndarray:
        """A run of elements, in a new array."""

    # The routines below take arrays that are not empty. They give new, dense arrays.

    @abc.abstractmethod
    def scan(self, rule: Scan, source: View) -> View:
        """Running totals along the middle axis of three."""

    @abc.abstractmethod
    def sort(self, source: View, positions: bool) -> View:
        """Each row of a dense matrix in stable order, or the positions that give that order."""

    @abc.abstractmethod
    def compact(self, mask: View) -> View:
        """The positions at which a dense vector is true."""

    @abc.abstractmethod
    def scatter(self, slab: View, positions: View, values: View, size: int | None) -> None:
        """Write ``values[:, n, :]`` in the matrix ``slab``, moved by the nth of dense positions.

        If they can repeat, ``size`` is the target's, and the last of equal positions wins.
        """

    @abc.abstractmethod
    def matmul(self, left: View, right: View) -> View:
        """Of two equal stacks of matrices, with one dtype."""

    @abc.abstractmethod
    def subtract_product(self, target: View, left: View, right: View, conjugates: str = "") -> None:
        """``target -= left @ right``, in three dimensions. ``conjugates`` may name an operand."""

    def fft(
        self, name: str, source: View, length: int, axis: int, norm: str | float
    ) -> View | None:
        """NumPy's fft, ifft, rfft or irfft, if the engine has it for these operands."""
        return None

    def export(self, view: View, stream: Any, max_version: Any) -> Any:
        """A DLPack capsule of device memory."""
        raise NotImplementedError

    def array_interface(self, view: View, owner: object, is_read_only: bool) -> dict[str, Any]:
        """The ``__cuda_array_interface__`` of device memory, for use while ``owner`` lives."""
        raise NotImplementedError

    def receive(self, request: Callable[..., Any]) -> View:
        """The device memory in the DLPack capsule that ``request(stream=...)`` gives."""
        raise NotImplementedError

    def factorizes(self, name: str, shape: Shape) -> bool:
        """Whether a library has the `numpy.linalg` function of this name, for such a stack."""
        return False

    def factorize(self, name: str, *operands: View, **options: Any) -> list[View]:
        """The results of a function that the engine `factorizes`."""
        raise NotImplementedError
