"""What every device provides, and the part of running a program that they share."""

from __future__ import annotations

import abc
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Final, NamedTuple, TypeAlias

import numpy as np
from librt.strings import BytesWriter
from librt.vecs import append, vec
from mypy_extensions import i64, mypyc_attr

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._kernels import halves, ir
from .._kernels.nest import Nest, nest
from .._kernels.operation import Operation
from .._kernels.program import Program
from .._kernels.scans import Scan
from .._layout import Layout, Shape
from ..errors import ResourceLimitError
from . import merges, unrolling, watching
from .cache import Cache
from .fused import Call, Fused, Kernel, Launch, Launches, Permit, copying
from .locks import RLock
from .pairs import Contractor
from .parameters import packed, write
from .pool import Pool

Buffer: TypeAlias = Any  # flat memory; a contiguous ndarray on the CPU, a Lease on a GPU
_ADDRESSABLE_BYTES: Final = 1 << 47
MAX_PROGRAMS: Final = 4096
MAX_CONTRACTIONS: Final = 2048
MAX_KERNELS: Final = 1024
_REPACK_RATIO: Final = 16  # times that an operand is repeated, for a copy in a better order to pay
_REPACK_GAIN: Final = 4  # what that saves for each element, to set against its launch
_SHORT_REDUCTION: Final = 64  # terms that are better taken with vectors across the results
_UNROLLED_COST: Final = 16  # of each element, by which a program is long enough to be unrolled


class View(NamedTuple):
    buffer: Buffer
    dtype: DType
    layout: Layout
    offset: int = 0


class Tiling(NamedTuple):
    """A launch before its kernel is compiled."""

    recipe: tuple[Any, ...]  # a builder and its options
    groups: int
    arguments: list[int]  # those that follow the scalars and offsets
    chunks: int = 1  # partial results for each output
    threads: int = 1  # in a group
    tail_arguments: Sequence[int] = ()  # of the merge of its chunks, if it goes on with that


@dataclass(frozen=True)
class EngineStats:
    """Counters of one device since it was first used."""

    kernels_compiled: int
    kernels_launched: int
    bytes_to_host: int
    bytes_to_device: int
    bytes_in_use: int


@mypyc_attr(allow_interpreted_subclasses=True)
class Engine(abc.ABC):
    """One device. Callers hold `lock` while they run programs or launch kernels."""

    is_gpu: ClassVar[bool] = False
    matmul_kinds: ClassVar[str] = "iufc"  # others are multiplied by a fused reduction
    tiny_matrix: ClassVar[int] = 16  # the side up to which a stack is multiplied that way too
    brief_product: ClassVar[int] = 0  # terms that a fused kernel has added before a GEMM starts
    cached_bytes: ClassVar[int] = 0  # of an array that stays in the cache between two kernels
    launch_cost: ClassVar[int] = 0  # in float32 additions
    # A length with another factor can overflow inside `fft`.
    fft_primes: ClassVar[Sequence[int] | None] = None
    has_float64 = True  # in hardware
    cached_row = 0  # elements of the longest row that a kernel may cross again
    prefetched_bytes = 0  # that can wait in a GPU's cache while as many are written
    max_accesses = 24
    max_threads = 1024  # in a group
    max_iterations = _ADDRESSABLE_BYTES  # of all of one thread's loops
    max_bytes = _ADDRESSABLE_BYTES  # of one array
    dlpack_device: tuple[int, int]

    def __init__(self, name: str, description: str, pool: Pool) -> None:
        self.name, self.description, self.pool = name, description, pool
        self.renew_lock()
        self.programs, self.launches = Cache(MAX_PROGRAMS), Launches()
        self.contractions = Cache(MAX_CONTRACTIONS, lambda plan: getattr(plan, "retained_bytes", 0))
        self.kernels = Cache(MAX_KERNELS, lambda kernel: kernel.size)
        self.kernels_compiled = self.kernels_launched = 0
        self.bytes_to_host = self.bytes_to_device = 0
        self.index_dtype: DType = dtypes.int64

    def renew_lock(self) -> None:
        self.lock: Any = RLock()
        self.acquire: Callable[[], object] = self.lock.acquire
        self.release: Callable[[], object] = self.lock.release

    def default_dtype(self, usual: DType) -> DType:
        """Where other devices default to ``usual``."""
        return usual if self.has_float64 else dtypes.NARROWED.get(usual, usual)

    def stats(self) -> EngineStats:
        counted = self.kernels_compiled, self.kernels_launched
        # On a GPU the tables of contractions come from the pool too, but they are a cache's.
        tables = self.contractions.stats().retained_bytes if self.is_gpu else 0
        in_use = self.pool.bytes_in_use - tables
        return EngineStats(*counted, self.bytes_to_host, self.bytes_to_device, in_use)

    def require_room(self, op: str, size: int, dtype: DType) -> None:
        if size * dtype.itemsize > self.max_bytes:
            message = (
                f"{size:,} elements of {dtype} are past the limit of {self.max_bytes:,} bytes "
                f"for one array on {self.name}"
            )
            raise ResourceLimitError(op, message, device=self.name)

    def may_stop_early(self, iterations: int, passes: int) -> bool:
        """Whether one kernel could loop for too long, with so many for each element.

        A map makes no ``passes`` over terms.
        """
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

    def tidy(self, view: View, is_copied: bool = False) -> View:
        """Dense from the start of its buffer."""
        if view.layout.is_dense and not view.offset and not is_copied:
            return view
        copy = self.empty(view.layout.shape, view.dtype)
        with self.lock:
            self.copy(view, copy)
        return copy

    def converted(self, source: View, dtype: DType) -> View:
        """The distinct elements in a new buffer, in their memory order, and broadcast as before."""
        distinct = _layout.unbroadcast(source.layout)
        own = _layout.like(distinct)
        target = View(self.allocate(own.size, dtype), dtype, own)
        self.copy(View(source.buffer, source.dtype, distinct, source.offset), target)
        return View(target.buffer, dtype, _layout.spread("", own, source.layout))

    def duplicate(self, source: View) -> View:
        copy = self.converted(source, source.dtype)
        self.submit()  # outside code may write the source next
        return copy

    def matmul_of_halves(self, left: View, right: View) -> View:
        """`matmul` for float16, whose sums are rounded only at the end."""
        wide = dtypes.summed(left.dtype)
        product = self.matmul(self.converted(left, wide), self.converted(right, wide))
        return self.converted(product, left.dtype)

    def may_share(self, a: Buffer, b: Buffer) -> bool:
        """Whether two buffers that outside code knows could be the same memory."""
        return True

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
            kernel = self.kernel(*recipe, threads=threads)
            self.launch(kernel, groups, list(buffers), packed(kernel.codes, list(arguments)))

    def _build_kernel(self, build: Callable[..., None], options: Any, threads: int) -> Kernel:
        with watching.timing("compile", self.name):
            kernel = self.compile(halves.lowered(ir.trace(build, options, self.target(), threads)))
        self.kernels_compiled += 1
        return kernel

    def fused(self, program: Program, reduced: Shape | None) -> Fused:
        found: Fused = self.programs.get(Fused, program, reduced)
        return found

    def run(
        self,
        program: Program,
        layouts: Sequence[Layout],
        reduced: Shape | None,
        buffers: list[Buffer],
        offsets: list[int],
        scalars: list[Any],
        operand: Layout | None = None,
    ) -> None:
        """A `Call` that is not part of a schedule."""
        fused = self.fused(program, reduced)
        self.execute(Call(fused, list(layouts), operand, buffers, vec[i64](offsets), scalars), None)

    def execute(self, call: Call, permit: Permit | None) -> None:
        self.start(call, permit)

    def start(self, call: Call, permit: Permit | None) -> None:
        """The launches of `execute`."""
        placement = self.placement(call)
        launch = self.launches.find(call, placement)
        if launch is None:
            launch = self._size_launch(Launch(call, placement))
            self.launches.keep(call, launch)
        if launch.unrolled is not None:
            return self.start(self._unrolled_call(call, launch.unrolled), permit)
        if launch.repacks:
            call = self._repacked(call, launch)
        if launch.merge is not None:
            return self._start_in_chunks(call, launch, launch.merge, permit)
        return self._start(call, launch, permit)

    def _start(
        self, call: Call, launch: Launch, permit: Permit | None, tail: Call | None = None
    ) -> None:
        """The kernel may go on with a ``tail``, whose parameters and buffers follow its own."""
        kernel, buffers, parameters = launch.kernel, call.buffers, BytesWriter()
        assert kernel is not None
        count = write(parameters, kernel.codes, 0, call.scalars, call.offsets, launch.arguments)
        if tail is not None:
            write(
                parameters, kernel.codes, count, tail.scalars, tail.offsets, launch.tail_arguments
            )
            buffers = buffers + tail.buffers
        if call.fused.counts:
            buffers = [buffer for buffer in buffers if buffer is not None]
        self.launch(kernel, launch.groups, buffers, parameters, permit)

    def _unrolled_call(self, call: Call, unrolled: unrolling.Unrolled) -> Call:
        places = [access for access, _ in unrolled.accesses] + unrolled.tables
        return Call(
            self.fused(unrolled.program, call.fused.reduced),
            unrolled.layouts,
            call.operand,
            [call.buffers[place] for place in places],
            vec[i64]([call.offsets[access] + moved for access, moved in unrolled.accesses]),
            [call.scalars[place] for place in unrolled.scalars],
        )

    def _repacked(self, given: Call, launch: Launch) -> Call:
        call = given.copy()
        for access, old, new in launch.repacks:
            dtype = call.fused.program.inputs[access][1]
            copy = View(self.allocate(new.size, dtype), dtype, new)
            self.copy(View(call.buffers[access], dtype, old, call.offsets[access]), copy)
            call.buffers[access], call.offsets[access] = copy.buffer, 0
        return call

    def _start_in_chunks(
        self, given: Call, launch: Launch, merge: merges.Merge, permit: Permit | None
    ) -> None:
        call, joins = self.in_chunks(given, merge)
        self._start(call, launch, permit, joins.pop() if len(launch.tail_arguments) else None)
        for join in joins:
            self.start(join, None)

    def in_chunks(self, given: Call, merge: merges.Merge) -> tuple[Call, list[Call]]:
        """The call that writes each chunk's totals, and those that join them."""
        call, partials = given.copy(), [self.allocate(size, dtype) for size, dtype in merge.arrays]
        for access, partial in enumerate(partials, merge.first_result):
            call.buffers[access], call.offsets[access] = partial, 0
        del call.scalars[merge.first_divisor :]
        return call, [self._joining(one, merge.operand, partials, given) for one in merge.batches]

    def _joining(
        self, batch: merges.Batch, operand: Layout, partials: list[Buffer], given: Call
    ) -> Call:
        if not isinstance(fused := batch.fused, Fused):
            fused = batch.fused = self.fused(batch.program, (0,))
        buffers = [partials[array] for array, _ in batch.planes]
        offsets = vec[i64]([offset for _, offset in batch.planes])
        for access in batch.accesses:
            buffers.append(given.buffers[access])
            offsets = append(offsets, given.offsets[access])
        numbers = [given.scalars[place] for place in batch.scalars]
        return Call(fused, batch.layouts, operand, buffers, offsets, numbers)

    def _unrolled(self, launch: Launch) -> unrolling.Unrolled | None:
        fused, layouts, axis = launch.fused, launch.layouts, None
        if layouts[0].size * max(_UNROLLED_COST, fused.cost) < self.launch_cost:
            return None
        if fused.reduced is not None and launch.operand is not None:
            axis = unrolling.tiny_axis(launch.operand, fused.reduced)
        elif fused.reduced is None and self.is_gpu and fused.cost >= _UNROLLED_COST:
            axis = unrolling.repeating_axis(fused.program, layouts)
        if axis is None or layouts[0].shape[axis] == 1:
            return None
        found = unrolling.Unrolled(fused.program, layouts, axis)
        return found if len(found.accesses) + len(found.tables) <= self.max_accesses else None

    def _size_launch(self, launch: Launch) -> Launch:
        """Choose the kernel's loops, and cut its space into groups."""
        launch.unrolled = self._unrolled(launch)
        if launch.unrolled is not None:
            return launch
        program, reduced, given = launch.fused.program, launch.fused.reduced, launch.layouts
        layouts, loads, leader = list(given), program.loads, launch.fused.first_store
        if reduced is not None:
            leader = max(loads, key=lambda access: given[access].distinct, default=0)
        if (order := self._repacking_order(given[leader], reduced)) is not None:
            for access in loads:
                old = _layout.unbroadcast(given[access])
                is_scattered = old.strides[order[-1]] not in (0, 1)
                if old.size * _REPACK_RATIO <= given[0].size and is_scattered:
                    new = _layout.packed(old.shape, order)
                    layouts[access] = _layout.spread("", new, given[0])
                    launch.repacks.append((access, old, new))
        loops, span = nest(layouts, reduced, leader, launch.operand), layouts[-1].high + 1
        tiling = self.tile(program, loops, span, launch.placement)
        if tiling.chunks > 1:
            launch.merge = merges.Merge(program, loops.kept, tiling.chunks, span, self.max_accesses)
            tiling = self.with_merge(tiling, launch.merge, launch.placement)
        launch.tail_arguments = vec[i64](tiling.tail_arguments)
        launch.groups, launch.arguments = tiling.groups, vec[i64](tiling.arguments)
        launch.kernel = self.kernel(*tiling.recipe, threads=tiling.threads)
        return launch

    def with_merge(self, tiling: Tiling, merge: merges.Merge, placement: int) -> Tiling:
        """One kernel for the chunks and their merge, if the engine has one."""
        return tiling

    def _repacking_order(self, leader: Layout, reduced: Shape | None) -> list[int] | None:
        """The axis order in which small, much-repeated operands are read fastest."""
        if leader.size * _REPACK_GAIN < self.launch_cost:
            return None
        whole = leader.distinct == leader.size
        axes = _layout.memory_order(leader) if whole else range(len(leader.shape))
        order = sorted(axes, key=lambda axis: leader.shape[axis] > 1)
        if reduced and not whole:
            kept = [axis for axis in order if axis not in reduced and leader.shape[axis] > 1]
            if kept and np.prod([leader.shape[axis] for axis in reduced]) <= _SHORT_REDUCTION:
                return [axis for axis in order if axis not in kept] + kept
        return order

    def caches(self) -> list[Cache | Launches]:
        return [self.contractions, self.programs, self.launches, self.kernels]

    def clear_caches(self) -> None:
        for cache in self.caches():
            cache.clear()

    def submit(self) -> None:  # noqa: B027
        """Start the launches that wait, so that other libraries' work on the device follows them."""

    def synchronize(self) -> None:  # noqa: B027
        """Wait for all work that was started."""

    @abc.abstractmethod
    def target(self) -> ir.Target: ...

    @abc.abstractmethod
    def placement(self, call: Call) -> int:
        """What `tile` needs to know about where the accesses start."""

    @abc.abstractmethod
    def tile(self, program: Program, loops: Nest, span: int, placement: int) -> Tiling:
        """Choose a kernel. Each chunk writes ``span`` after the last, and each plane after all."""

    @abc.abstractmethod
    def compile(self, kernel: ir.Kernel) -> Kernel: ...

    @abc.abstractmethod
    def launch(
        self,
        kernel: Kernel,
        groups: int,
        buffers: list[Buffer],
        parameters: BytesWriter,
        permit: Permit | None = None,
    ) -> None:
        """It may wait for later ones, until `submit` or any other use of the device.

        The ``parameters`` are `packed`, and the engine may add to them.
        """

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
    def combine(self, operation: Operation, slab: View, positions: View, values: View) -> None:
        """A `scatter` that writes ``operation(old, value)``, for each position in its turn."""

    @abc.abstractmethod
    def matmul(self, left: View, right: View) -> View:
        """Of two equal stacks of matrices, with one dtype."""

    @abc.abstractmethod
    def contractor(self, dtype: DType) -> Contractor:
        """For pairs of tensors of a floating dtype, with any axes and strides."""

    @abc.abstractmethod
    def subtract_product(self, target: View, left: View, right: View, conjugates: str = "") -> None:
        """``target -= left @ right``, in three dimensions. ``conjugates`` may name an operand."""

    def vector_bytes(self) -> int:
        """Of the vectors on which a thread works. A GPU's threads have none."""
        return 0

    @abc.abstractmethod
    def correlates(self, dtype: DType, count: int, width: int) -> bool:
        """Whether `correlate` takes so many sums of so many taps."""

    @abc.abstractmethod
    def correlate(self, x: View, taps: View, count: int, before: int) -> View:
        """Sum n takes ``x[n - before + k] * taps[k]`` for each k at which both exist."""

    @abc.abstractmethod
    def transforms(self, name: str, shape: Shape, length: int, axis: int) -> bool:
        """Whether `fft` takes these operands."""

    @abc.abstractmethod
    def fft(self, name: str, source: View, length: int, axis: int, norm: str | float) -> View:
        """NumPy's fft, ifft, rfft or irfft."""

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
