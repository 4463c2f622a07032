"""Turns the pairs of a network into stages: chooses their kernels, order, launches and memory.

Most intermediates lie in one buffer, the *arena*, and small operands are gathered there too. So
pairs that use nothing else can share a launch.
"""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from .. import _layout
from .._dtypes import DType
from .._kernels import reducers
from .._kernels.program import LOAD, single_step
from .._layout import Layout, pieces
from . import pairs
from .engine import Engine, View
from .pairs import Arrangement, Axis, Bundle, Contractor, Product, Tables, X, Y, Z, volume
from .stages import KernelStage, Network, Place, Stage, ViewStage

_ARENA_BYTES = 64 << 20  # WebGPU may bind no more than twice this
_LARGEST_IN_ARENA = 4 << 20  # bytes; beside filling more, an allocation costs nothing
_ALIGNMENT = 16  # elements
_FEWEST_GATHERED = 4  # operands, for a launch that copies them to save any
_GATHERED_BY_THREAD = 8  # elements
_BRIEF_MICROSECONDS = 500  # of a CPU kernel; even a thousand of them hold no signal up for long
_ROUND_MICROSECONDS = 200_000  # of a longer one on a single thread, between two looks for signals


@dataclasses.dataclass(eq=False)
class Value:
    """The flat contents of an operand or an intermediate."""

    size: int
    place: Place | None = None
    level: int = 0  # after which it is there


@dataclasses.dataclass
class _Task:
    """A kernel on x, y and z, or a routine on views of its values. It writes the last."""

    values: list[Value]
    how: Arrangement | Callable[..., None]
    layouts: Sequence[Layout] = ()


def _copy(engine: Engine, source: View, target: View) -> None:
    engine.copy(source, target)


def _multiply(engine: Engine, x: View, y: View, z: View) -> None:
    engine.multiply(z, y, x)  # type: ignore[attr-defined]


def _add_parts(engine: Engine, parts: View, total: View) -> None:
    program = single_step(reducers.reducer("sum", total.dtype), (LOAD, total.dtype))
    buffers, offsets = [parts.buffer, total.buffer], [parts.offset, total.offset]
    engine.run(program, (parts.layout, total.layout), (0, 2), buffers, offsets, [])


class _Arena:
    """Hands out the first gap that fits."""

    def __init__(self, size: int) -> None:
        self._size, self.used = size, 0
        self._taken: list[tuple[int, int]] = []

    def take(self, size: int) -> int | None:
        start, size = 0, pieces(size, _ALIGNMENT) * _ALIGNMENT
        for first, end in self._taken:
            if first - start >= size:
                break
            start = end
        if start + size > self._size:
            return None
        bisect.insort(self._taken, (start, start + size))
        self.used = max(self.used, start + size)
        return start

    def give_back(self, start: int) -> None:
        del self._taken[bisect.bisect_left(self._taken, (start, 0))]


class Staging:
    def __init__(
        self, engine: Engine, contractor: Contractor, dtype: DType, sizes: list[int]
    ) -> None:
        self._engine, self._contractor, self._dtype = engine, contractor, dtype
        self.operands = [Value(size, Place(slot, 0)) for slot, size in enumerate(sizes)]
        self._tasks: list[_Task] = []
        self._tables = Tables(contractor.flat_terms)
        self._arena, self._arena_slot = _Arena(_ARENA_BYTES // dtype.itemsize), len(sizes)
        self._slot_count = len(sizes) + 1

    def contract(self, axes: list[Axis], x: Value, y: Value) -> Value:
        z = Value(pairs.size(axes, Z))
        *kept, terms = pairs.roles(axes)
        fast, slow = self._contractor.partial_sums(axes)
        first, terms = pairs.cut(terms, fast)
        terms, last = pairs.cut(terms, volume(terms) // slow) if slow > 1 else (terms, [])
        if not (first or last) or not terms:
            self._add_pair(axes, [x, y, z])
            return z
        # The parts along the fastest axes lie side by side, so that they can be lanes.
        within, between = volume(first), volume(last)
        spread = [Axis(n, (a, b, c * within)) for n, (a, b, c) in itertools.chain(*kept)]
        parts = Value(z.size * within * between)
        split = _with_result(first, 1) + spread + _with_result(last, z.size * within) + terms
        self._add_pair(split, [x, y, parts])
        shape = between, z.size, within
        total = _layout.strided(shape, (0, 1, 0))
        self._tasks.append(_Task([parts, z], _add_parts, (_layout.dense(shape), total)))
        return z

    def _add_pair(self, axes: list[Axis], values: list[Value]) -> None:
        way = min(self._contractor.ways(axes), key=lambda way: way.cost)
        if way.is_swapped:
            values = [values[Y], values[X], values[Z]]
        if isinstance(way, Product):
            self._add_product(way, values)
        else:
            self._tasks.append(_Task(values, way))

    def _add_product(self, product: Product, values: list[Value]) -> None:
        batch, rows, columns, terms = product.bundles
        stacks = (batch, terms, columns), (batch, rows, terms), (batch, rows, columns)
        layouts, after = [], []
        for operand, stack in enumerate(stacks):
            shape = tuple(map(volume, stack))
            if not product.copied[operand]:
                strides = tuple(bundle[0].strides[operand] if bundle else 0 for bundle in stack)
                layouts.append(_layout.strided(shape, strides))
                continue
            is_repeated = not any(axis.strides[operand] for axis in batch)
            axes = [axis for bundle in stack[is_repeated:] for axis in reversed(bundle)]
            given = _layout.strided(
                tuple(axis.extent for axis in axes), tuple(axis.strides[operand] for axis in axes)
            )
            original, values[operand] = values[operand], Value(given.size)
            layouts.append(_layout.broadcast("", _layout.dense(shape[is_repeated:]), shape))
            if operand == Z:
                after.append(_Task([values[Z], original], _copy, (given.plain(), given)))
            else:
                self._tasks.append(
                    _Task([original, values[operand]], _copy, (given, given.plain()))
                )
        self._tasks += [_Task(values, _multiply, layouts), *after]

    def network(self, result: Value, layout: Layout) -> Network:
        found, levels = self._gathering(), self._levels()
        pending: list[_Task] = []  # that will share a launch
        for level in levels:
            for task in level:
                self._place(task.values[-1], task.values[-1] is result)
            for task in level:
                if not self._can_share(task):
                    found += [*self._shared_stages(pending), self._own_stage(task)]
                else:
                    pending.append(task)
            if not self._contractor.shares_launches_in_turn:
                found += self._shared_stages(pending)
            for value in [value for task in level for value in task.values[:-1]]:
                if _place(value).slot == self._arena_slot:
                    self._arena.give_back(_place(value).start)
        found += self._shared_stages(pending)
        if self._arena.used:
            found[0].allocated.append((self._arena_slot, self._arena.used))
        self._tables.add([0] * pairs.TABLE_PADDING)
        tables = np.array(self._tables.numbers, self._contractor.index_dtype)
        return Network(found, self._slot_count + 1, tables, layout)

    def _levels(self) -> list[list[_Task]]:
        """Each holds independent tasks. Large results keep their order, which bounds the memory."""
        if self._contractor.shares_launches_in_turn:
            return [[task] for task in self._tasks]
        levels: list[list[_Task]] = []
        latest = 0
        for task in self._tasks:
            *reads, written = task.values
            level = max(value.level for value in reads)
            if self._is_large(written):
                level = max(level, latest)
                latest = level + 1
            levels += [[] for _ in range(len(levels), level + 1)]
            levels[level].append(task)
            written.level = level + 1
        return levels

    def _is_large(self, value: Value) -> bool:
        return value.size * self._dtype.itemsize > _LARGEST_IN_ARENA

    def _place(self, value: Value, is_apart: bool) -> None:
        start = None if is_apart or self._is_large(value) else self._arena.take(value.size)
        if start is None:
            value.place = Place(self._slot_count, 0)
            self._slot_count += 1
        else:
            value.place = Place(self._arena_slot, start)

    def _gathering(self) -> list[Stage]:
        contractor, arena = self._contractor, self._arena_slot
        small = [value for value in self.operands if value.size <= contractor.gathered_size]
        moves = []
        for value in small if len(small) >= _FEWEST_GATHERED else ():
            if (start := self._arena.take(value.size)) is not None:
                moves.append((_place(value).slot, value.size, start))
                value.place = Place(arena, start)
        count, found = self._engine.max_accesses - 2, list[Stage]()
        recipe = pairs.gather, self._dtype, contractor.index_dtype, count
        for first in range(0, len(moves), count):
            slots, sizes, starts = zip(*moves[first : first + count])
            listing = self._tables.add(itertools.chain(*zip(sizes, starts)))
            is_serial = contractor.threads == 1
            each = 1 if is_serial else pieces(max(sizes), contractor.threads * _GATHERED_BY_THREAD)
            bound = [*slots, *[arena] * (count + 1 - len(slots))]
            numbers = [listing, each, len(slots) if is_serial else 1]
            groups = 1 if is_serial else len(slots) * each
            found.append(KernelStage(recipe, contractor.threads, groups, bound, numbers))
        return found

    def _can_share(self, task: _Task) -> bool:
        if not isinstance(task.how, Arrangement):
            return False
        if self._contractor.shares_launches_in_turn and task.how.groups > 1:
            return False
        return all(_place(value).slot == self._arena_slot for value in task.values)

    def _shared_stages(self, tasks: list[_Task]) -> list[Stage]:
        """Empties the list."""
        if not self._contractor.shares_launches_in_turn:
            tasks.sort(key=lambda task: repr(_arrangement(task).recipe[1:]))
        alike = itertools.groupby(tasks, lambda task: _arrangement(task).recipe)
        found: list[Stage] = [self._launch([*group]) for _, group in alike]
        tasks.clear()
        return found

    def _launch(self, tasks: list[_Task]) -> KernelStage:
        """The listing names each pair once if they run in turn, and else once for each group."""
        in_turn, listed, groups = self._contractor.shares_launches_in_turn, [], 0
        for task in tasks:
            how, starts = _arrangement(task), [_place(value).start for value in task.values]
            place = self._tables.add_pair(how, starts, 0 if in_turn else groups)
            listed += [place] * (1 if in_turn or len(tasks) == 1 else how.groups)
            groups = how.groups if in_turn else groups + how.groups
        listing = self._tables.add(listed) if in_turn or len(tasks) > 1 else listed[0]
        slots = [_place(value).slot for value in tasks[0].values]
        stage = KernelStage(
            how.recipe, self._contractor.threads, groups, slots, [listing, len(tasks)]
        )
        if in_turn and how.cost >= _BRIEF_MICROSECONDS:
            stage.rounds = pieces(int(how.cost), _ROUND_MICROSECONDS)
        return stage

    def _own_stage(self, task: _Task) -> Stage:
        *reads, written = places = [_place(value) for value in task.values]
        if isinstance(task.how, Arrangement):
            stage: Stage = self._launch([task])
        else:
            stage = ViewStage(task.how, self._dtype, list(zip(places, task.layouts)))
        if written.slot != self._arena_slot:
            stage.allocated.append((written.slot, task.values[-1].size))
        stage.released = [place.slot for place in reads if place.slot > self._arena_slot]
        return stage


def _place(value: Value) -> Place:
    assert value.place is not None
    return value.place


def _arrangement(task: _Task) -> Arrangement:
    assert isinstance(task.how, Arrangement)
    return task.how


def _with_result(terms: Bundle, stride: int) -> Bundle:
    """Summed axes as kept ones, which lie densely in the result from that stride on."""
    kept = []
    for extent, (x, y, _) in terms:
        kept.append(Axis(extent, (x, y, stride)))
        stride *= extent
    return kept
