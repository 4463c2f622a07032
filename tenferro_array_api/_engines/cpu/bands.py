"""Runs several programs over one large matrix a band of rows at a time, so that it is read once.

A thread takes a band through each kernel in turn, and all but the first find it in the cache. A
band is a chunk of a sum down the columns, so every result has the bits that it would have alone.
"""

from __future__ import annotations

import functools
import struct
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from librt.vecs import vec
from mypy_extensions import i64

from ... import _layout
from ..._kernels.nest import Nest, nest
from ..._kernels.program import Program
from ..._layout import Layout
from ..fused import Call, Fused, Kernel, Permit
from ..lifetimes import keep_forever
from ..merges import Merge
from ..parameters import packed
from ..threads import imported
from ..unrolling import TINY_AXIS
from . import interruptible, schedule
from .schedule import Band, Stores

if TYPE_CHECKING:
    from .engine import CpuEngine

_MIN_SIZE = 1 << 18  # elements of a matrix; a smaller part of a large array stays in the cache
_MAX_BAND_BYTES = 8 << 20  # a thread's share of the last cache
_BANDS_PER_THREAD = 3  # with fewer, threads wait for each other longer than they would for memory

# A kernel that calls others. Its arguments are their number, a `_STAGE` for each, and their own.
_STAGE = struct.Struct("=3q")  # the address, where the arguments start, the groups in a band
_SOURCE = """
define void @kernel(ptr %arguments, i32 %band) nounwind {
start:
  %count = load i64, ptr %arguments, align 1
  br label %stage
stage:
  %number = phi i64 [0, %start], [%following, %staged]
  %entry.at = getelementptr [3 x i64], ptr %arguments, i64 %number, i64 1
  %entry = load {ptr, i64, i64}, ptr %entry.at, align 1
  %kernel = extractvalue {ptr, i64, i64} %entry, 0
  %offset = extractvalue {ptr, i64, i64} %entry, 1
  %groups.wide = extractvalue {ptr, i64, i64} %entry, 2
  %own = getelementptr i8, ptr %arguments, i64 %offset
  %groups = trunc i64 %groups.wide to i32
  %first = mul i32 %band, %groups
  %end = add i32 %first, %groups
  br label %run
run:
  %group = phi i32 [%first, %stage], [%next, %run]
  call void %kernel(ptr %own, i32 %group)
  %next = add i32 %group, 1
  %more = icmp slt i32 %next, %end
  br i1 %more, label %run, label %staged
staged:
  %following = add i64 %number, 1
  %unfinished = icmp slt i64 %following, %count
  br i1 %unfinished, label %stage, label %done
done:
  ret void
}
"""


@functools.cache
def _driver() -> int:
    code = keep_forever(imported(f"{__package__}.compiler").load(_SOURCE, "kernel"))
    return int(code.symbols["kernel"])


# An access, the earlier call and access that fill its buffer, and its offset.
_Link: TypeAlias = tuple[int, int, int, int]


class _Form(NamedTuple):
    """All of a call that its place in a plan depends on."""

    fused: Fused
    layouts: tuple[Layout, ...]
    operand: Layout | None
    links: tuple[_Link, ...]

    @property
    def leader(self) -> int:
        """The access in whose order its loops run."""
        if self.fused.reduced is None:
            return self.fused.first_store
        loads = self.fused.program.loads
        return max(loads, key=lambda access: self.layouts[access].distinct, default=0)

    @property
    def axes(self) -> list[int]:
        """Those longer than 1, slowest first."""
        lead = self.layouts[self.leader]
        return [axis for axis in _layout.memory_order(lead) if lead.shape[axis] > 1]

    @property
    def loops(self) -> Nest:
        return nest(self.layouts, self.fused.reduced, self.leader, self.operand)

    @property
    def ends_late(self) -> bool:
        """Whether its results need all the bands."""
        return self.axes[0] in (self.fused.reduced or ())

    def has_rows(self, height: int) -> bool:
        """Whether it maps a vector of this height, or maps or reduces such a matrix by one axis."""
        lead, axes, reduced = self.layouts[self.leader], self.axes, self.fused.reduced
        if len(axes) not in (1, 2) or lead.shape[axes[0]] != height or lead.distinct < lead.size:
            return False
        if len(axes) == 1:
            return reduced is None
        steps = {layout.strides[axes[1]] for layout in self.layouts}
        if lead.shape[axes[1]] <= TINY_AXIS or not steps <= {0, 1}:
            return False
        if reduced is None:
            return True
        is_one_axis = len(set(reduced) & set(axes)) == 1
        return is_one_axis and not (self.ends_late and self.loops.along_rows)

    def row_step(self, access: int, offset: int) -> int | None:
        """The stride of an access's rows, if each keeps to its own such stretch of the buffer."""
        layout, axis = self.layouts[access], self.axes[0]
        row, step = _layout.without(layout, axis), layout.strides[axis]
        return step if offset + row.low >= 0 and offset + row.high < step else None


class _Stage(NamedTuple):
    place: int  # among the calls
    kernel: Kernel
    groups: int  # in a band
    arguments: list[int]
    merge: Merge | None


class _Plan(NamedTuple):
    before: list[int]
    stages: list[_Stage]
    after: list[int]
    band_count: int


def _sorted_out(forms: tuple[_Form, ...], height: int) -> tuple[list[int], list[int], list[int]]:
    """The calls that run before the bands, in them, and after them."""
    before: list[int] = []
    banded: list[int] = []
    after: list[int] = []
    for place, form in enumerate(forms):
        inner = [link for link in form.links if link[1] in banded]
        is_late = any(link[1] in after for link in form.links)
        is_late = is_late or any(forms[link[1]].ends_late for link in inner)
        if (
            not is_late
            and form.has_rows(height)
            and all(_is_row_for_row(forms, form, link) for link in inner)
        ):
            banded.append(place)
        else:
            (after if is_late or inner else before).append(place)
    return before, banded, after


def _is_row_for_row(forms: tuple[_Form, ...], reader: _Form, link: _Link) -> bool:
    access, source, filled, offset = link
    if access >= len(reader.layouts):  # a table, which is read anywhere
        return False
    step = reader.row_step(access, offset)
    return step is not None and step == forms[source].row_step(filled, 0)


def _stage(engine: CpuEngine, place: int, form: _Form, band: Band, vector_bytes: int) -> _Stage:
    program, loops, span = form.fused.program, form.loops, form.layouts[-1].high + 1
    recipe, groups, arguments, chunks, *_ = schedule.schedule(
        program, loops, span, Stores.ANYWHERE, vector_bytes, engine.thread_count, band
    )
    merge = Merge(program, loops.kept, chunks, span, engine.max_accesses) if chunks > 1 else None
    in_band = groups // _layout.pieces(band.height, band.rows)
    return _Stage(place, engine.kernel(*recipe), in_band, arguments, merge)


def _plan(
    engine: CpuEngine, forms: tuple[_Form, ...], threads: int, vector_bytes: int
) -> _Plan | None:
    """None if bands would not pay."""
    first = forms[0]
    matrix = first.layouts[first.leader]
    if matrix.size < _MIN_SIZE or len(first.axes) != 2:
        return None
    height = matrix.shape[first.axes[0]]
    rows = schedule.chunk_size(height, along_rows=False)
    count, (before, banded, after) = _layout.pieces(height, rows), _sorted_out(forms, height)
    band_bytes = matrix.size // count * first.fused.program.widest
    crossings = [place for place in banded if len(forms[place].axes) == 2]
    if len(crossings) < 2 or count < _BANDS_PER_THREAD * threads or band_bytes > _MAX_BAND_BYTES:
        return None
    stages = [
        _stage(engine, n, forms[n], Band(rows, height, forms[n].ends_late), vector_bytes)
        for n in banded
    ]
    return _Plan(before, stages, after, count)


def _forms(calls: list[Call]) -> tuple[_Form, ...]:
    forms: list[_Form] = []
    filled: dict[int, tuple[int, int]] = {}
    for place, call in enumerate(calls):
        links = [
            (access, *filled[id(buffer)], call.offsets[access] if access < len(call.layouts) else 0)
            for access, buffer in enumerate(call.buffers)
            if id(buffer) in filled
        ]
        forms.append(_Form(call.fused, tuple(call.layouts), call.operand, tuple(links)))
        for access in range(call.fused.first_store, len(call.layouts)):
            filled[id(call.buffers[access])] = place, access
    return tuple(forms)


def _run_bands(engine: CpuEngine, plan: _Plan, calls: list[Call]) -> None:
    table, arguments, merges, rounds = b"", b"", [], 0
    start = 8 + _STAGE.size * len(plan.stages)
    for place, kernel, groups, sizes, merge in plan.stages:
        call = calls[place]
        rounds += interruptible.round_count(call, engine.thread_count)
        if merge is not None:
            call, joining = engine.in_chunks(call, merge)
            merges += joining
        table += _STAGE.pack(kernel.handle[0], start + len(arguments), groups)
        parameters = packed(kernel.codes, call.scalars, call.offsets, vec[i64](sizes))
        arguments += engine.arguments(parameters, [x for x in call.buffers if x is not None])
    block = struct.pack("=q", len(plan.stages)) + table + arguments
    engine.turn_round()
    permit = Permit(rounds) if rounds > len(plan.stages) else None
    engine.run_groups(_driver(), block, plan.band_count, permit)
    for call in merges:
        engine.start(call, None)


def _stores_apart(engine: CpuEngine, call: Call) -> list[Call]:
    """A vector's total, such as a loss, needs all bands, but what is stored with it does not."""
    fused, space = call.fused, call.layouts[0]
    program, results = fused.program, fused.first_store + fused.store_count
    if not (program.stores and program.folds and len(program.phases) == 1 and space.rank == 1):
        return [call]

    def part(own: Fused, accesses: list[int], scalars: list[Any]) -> Call:
        buffers = [call.buffers[n] for n in accesses] + call.buffers[len(call.layouts) :]
        layouts, offsets = [call.layouts[n] for n in accesses], [call.offsets[n] for n in accesses]
        return Call(own, layouts, call.operand, buffers, vec[i64](offsets), scalars)

    mapping = engine.fused(Program(program.steps, program.stores), None)
    folding = engine.fused(Program(program.steps, (), program.folds), fused.reduced)
    leaves = len(call.scalars) - sum([fold.divisor_count for fold in program.reducers])
    folded = [*range(fused.first_store), *range(results, len(call.layouts))]
    return [
        part(mapping, [*range(results)], call.scalars[:leaves]),
        part(folding, folded, call.scalars),
    ]


def execute(engine: CpuEngine, given: list[Call], vector_bytes: int) -> None:
    calls = [part for call in given for part in _stores_apart(engine, call)]
    plan: _Plan | None = engine.band_plans.get(
        _plan, engine, _forms(calls), engine.thread_count, vector_bytes
    )
    if plan is None:
        for call in given:
            engine.execute(call, None)
        return
    for place in plan.before:
        engine.execute(calls[place], None)
    _run_bands(engine, plan, calls)
    for place in plan.after:
        engine.execute(calls[place], None)
