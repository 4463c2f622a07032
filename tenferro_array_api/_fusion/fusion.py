"""Turns part of a pending graph into one program."""

from __future__ import annotations

import operator
from collections.abc import Container, Sequence
from typing import Any, TypeAlias

from .. import _layout
from .._engines.engine import Buffer, Engine
from .._kernels.folds import as_fold
from .._kernels.nest import term_order
from .._kernels.operation import Operation
from .._kernels.program import FOLDED, INDEX, LOAD, SCALAR, Program, single_step
from .._layout import Layout, Shape
from .nodes import Node, Ref

MAX_STEPS = 640
BYTE_COST = 4  # in float32 additions
_PARTIAL_READS = 32  # of a pending array, before it is computed whole
HEAVY = 100
_FIRST = operator.itemgetter(0)
_MIN_ROWS = 32  # to share out among threads

Target: TypeAlias = tuple[Buffer, Layout, int]  # and the offset


class Fusion:
    """A program under construction. It can run only while it has no ``blockers``."""

    __slots__ = (
        *("_divisors", "_filled", "_folds", "_outside", "_results", "_scalars", "_stored"),
        *("_views", "blockers", "engine", "inlined", "leaves", "numbers", "overdue", "rows"),
        *("_operand", "_order", "reduces", "steps", "stores", "tables", "wanted"),
    )

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.steps: list[tuple[Any, ...]] = []
        self.numbers: dict[Ref, int] = {}
        self._scalars: list[Any] = []
        self._divisors: list[float] = []
        self._views: dict[Node, int] = {}  # elements of each node that views have asked for
        self.stores: list[int] = []
        self._stored: list[Target] = []
        self._operand: Layout | None = None  # of the first reduction that rounds
        self._order: Any = None
        self._folds: list[tuple[Any, ...]] = []
        self._results: list[Target] = []
        self._filled: list[tuple[Node, Buffer]] = []
        self.wanted: list[Ref] = []  # those inlined that have a name or several readers
        self._outside: tuple[Any, dict[Node, list[Node]]] | None = None
        # Reductions along these axes of this shape run inside the program, a row at a time.
        self.rows: tuple[Shape, Shape] | None = None
        self.reduces = False
        self.leaves: list[Ref] = []
        self.tables: list[Node] = []
        self.inlined: list[Ref] = []  # operands before their readers
        self.blockers: list[Node] = []
        self.overdue: list[Node] = []  # to be stored, but not by this program

    def room(self) -> int:
        """How many more accesses fit. Negative if the program is too large in any way."""
        used = len(self.leaves) + len(self.tables) + len(self.stores) + len(self._results)
        passes = len(self._folds) + 1 if self.rows else int(self.reduces)
        operations = (ref[0].op for ref in self.inlined if ref[0].op)
        if len(self.steps) > MAX_STEPS or self.engine.may_stop_early(operations, passes):
            return -1
        return self.engine.max_accesses - used

    def add(self, root: Ref) -> int:
        """The number of the step that computes ``root``."""
        numbers, steps, scalars = self.numbers, self.steps, self._scalars
        # The step being assembled, what it computes, its remaining operands, and those of its readers.
        step: list[Any] = []
        ref, operands = root, iter((root,))
        waiting: list[Any] = []
        while True:
            for arg in operands:
                node = arg[0]
                if node is None:
                    number = len(steps)
                    steps.append((SCALAR, arg[1]))
                    if type(value := arg[2]) is complex:
                        scalars += value.real, value.imag
                    else:
                        scalars.append(value)
                elif (number := numbers.get(arg, -1)) < 0:
                    if node.op is not None:
                        if len(steps) <= MAX_STEPS:
                            if node.reduced is not None:
                                args = node.args if self._is_row_total(*arg) else None
                            else:
                                args = (
                                    node.args if arg[1] is node.layout else self._through_view(*arg)
                                )
                            if args is not None:
                                waiting.append((step, ref, operands))
                                step, ref, operands = [node.op], arg, iter(args)
                                break
                        self.blockers.append(node)
                    number = numbers[arg] = len(steps)
                    steps.append((INDEX if node.op is node.buffer is None else LOAD, node.dtype))
                    self.leaves.append(arg)
                step.append(number)
            else:
                if not waiting:
                    return step[0]
                node = ref[0]
                number = numbers[ref] = len(steps)
                if node.reduced is None:
                    steps.append(tuple(step))
                    self.inlined.append(ref)
                    if node.table is not None:
                        self.tables.append(node.table)
                    if len(node.readers) > 1 or node.name() is not None:
                        self.wanted.append(ref)
                else:
                    steps.append((FOLDED, node.dtype, len(self._folds)))
                    self.fold(node, step[1:], None)
                step, ref, operands = waiting.pop()
                step.append(number)

    def _is_row_total(self, node: Node, view: Layout, offset: int) -> bool:
        """Whether a reduction can run here, and each row reads its own result."""
        if self.rows is None or self.rows != rows_of(self.engine, node):
            return False
        is_own = not offset and view is _layout.broadcast("", node.layout, self.rows[0])
        return is_own and self.adopts_order(node)

    def adopts_order(self, reduction: Node) -> bool:
        """Whether the program can take a reduction's terms in the order that its bits depend on."""
        operand, rounded = reduction.args[0][1], as_fold(reduction.op).rounded
        if rounded is None:
            return True
        order = term_order(operand, reduction.reduced), rounded
        if self._operand is None:
            self._operand, self._order = operand, order
        return bool(order == self._order)

    def _through_view(self, node: Node, view: Layout, offset: int) -> list[Ref] | None:
        """A node's operands as a view of it reads them, or None if it is better stored first."""
        size, launch = node.layout.size, self.engine.launch_cost
        earlier = self._views.get(node, 0)
        asked = self._views[node] = earlier + view.size
        storing = size * node.dtype.itemsize * 2 * BYTE_COST + launch
        # What a row's total becomes costs little, as it is the same all along the row.
        is_per_row = (
            self.rows and node.barrier and node.barrier.op and size == node.barrier.layout.size
        )
        if is_per_row and self.rows == rows_of(self.engine, node.barrier):  # type: ignore[arg-type]
            asked = size
        if (asked - size) * node.cost > storing:
            return None
        # Stencils of stencils would grow exponentially.
        if earlier and asked > size * 1.25 and node.cost >= 4 and not node.expands:
            return None
        if view.size * 8 < size and not earlier:
            node.spent += launch
            if node.spent > max(_PARTIAL_READS * launch, storing + size * node.cost):
                return None
        args = []
        for source, layout, start in node.args:
            if source is not None:
                found = _layout.compose(view, offset, node.layout, layout)
                if found is None:
                    return None
                layout, start = found[0], start + found[1]
            args.append((source, layout, start))
        return args

    def try_add(
        self, roots: Sequence[Ref], outputs: int, sharing: bool = False
    ) -> list[int] | None:
        """Add ``roots`` unless they block, do not fit or, if asked, share no array read so far."""
        lists: list[list[Any]] = [
            self.steps,
            self._scalars,
            self._divisors,
            self.leaves,
            self.tables,
            self.inlined,
            self.wanted,
            self._folds,
            self._results,
            self._filled,
        ]
        lengths, known, views = list(map(len, lists)), len(self.numbers), dict(self._views)
        numbers = [self.add(root) for root in roots]
        if not self.blockers and self.room() >= outputs:
            reached = self.reached(numbers, ()) if sharing else ()
            if not sharing or any(n < lengths[0] and self.steps[n][0] == LOAD for n in reached):
                return numbers
        for items, length in zip(lists, lengths):
            del items[length:]
        while len(self.numbers) > known:
            self.numbers.popitem()
        self.blockers, self._views = [], views
        return None

    def reached(
        self, roots: Sequence[int], stored: Container[int], enough: int = 2 * MAX_STEPS
    ) -> set[int]:
        reached, stack = set(roots), list(roots)
        while stack and len(reached) <= enough:
            step = self.steps[number := stack.pop()]
            if type(step[0]) is Operation and number not in stored:
                for arg in step[1:]:
                    if arg not in reached:
                        reached.add(arg)
                        stack.append(arg)
        return reached

    def halfway(self, roots: Container[Node]) -> Node:
        """A node to store first, because the program is too large."""
        candidates = [ref for ref in self.inlined if ref[0] not in roots] or self.inlined
        limit, best = self.engine.max_accesses - 2, (0, candidates[0][0])
        for ref in candidates:
            reached = self.reached([self.numbers[ref]], ())
            heads = [self.steps[number][0] for number in reached]
            reads = sum(h in (LOAD, INDEX) or getattr(h, "table", None) is not None for h in heads)
            if reads <= limit and best[0] < len(reached) <= MAX_STEPS // 2:
                best = len(reached), ref[0]
        return best[1]

    def store(self, number: int, target: Target) -> None:
        self.stores.append(number)
        self._stored.append(target)

    def fill(self, node: Node) -> Buffer:
        """The buffer that ``node`` gets once the program has run."""
        buffer = self.engine.allocate(node.layout.size, node.dtype)
        self._filled.append((node, buffer))
        return buffer

    def keep(self, ref: Ref) -> None:
        node, layout, _ = ref
        self.store(self.numbers[ref], (self.fill(node), layout, 0))

    def fold(self, node: Node, numbers: Sequence[int], unrolled: int | None) -> None:
        """Compute a reduction from these steps, which repeat for each slice of an unrolled axis."""
        reducer, width, buffers = node.op, len(node.args), []
        for dtype in reducer.dtypes[:-1]:
            buffers.append(self.engine.allocate(node.layout.size, dtype))
        buffers.append(self.fill(node))
        spread = _layout.broadcast("", node.layout, node.args[0][1].shape)
        for piece, (layout, offset) in enumerate(_layout.slices(spread, 0, unrolled)):
            self._folds.append((reducer, *numbers[piece * width : (piece + 1) * width]))
            self._divisors += node.divisors
            for buffer in buffers:
                self._results.append((buffer, layout, offset))

    def computes(self, node: Node) -> bool:
        return any([node is filled for filled, _ in self._filled])

    def outside_readers(self) -> dict[Node, list[Node]]:
        """Of the inlined nodes that have any."""
        state = len(self.inlined), len(self._folds)
        if self._outside is None or state != self._outside[0]:
            found, inside = {}, None
            for node, _, _ in self.wanted:
                if len(node.readers) > 1:
                    inside = inside or {None, *map(_FIRST, self.inlined + self._filled)}
                    if not inside.issuperset(map(operator.call, node.readers)):
                        if readers := [r for r in node.pending_readers() if r not in inside]:
                            found[node] = readers
            self._outside = state, found
        return self._outside[1]

    def run(self, reduced: Shape | None = None) -> list[tuple[Node, Buffer]]:
        """Launch, and give each node that was computed with its buffer."""
        if self.stores or self._folds:
            reduced = self.rows[1] if self.rows and self._folds else reduced
            program = Program(tuple(self.steps), tuple(self.stores), tuple(self._folds))
            holders, layouts, offsets = zip(*self.leaves, *self._stored, *self._results)
            buffers = list(holders)
            for number, leaf in enumerate(self.leaves):
                buffers[number] = leaf[0].buffer
            for table in self.tables:
                buffers.append(table.buffer)
            scalars = self._scalars + self._divisors
            self.engine.run(
                program, layouts, reduced, buffers, list(offsets), scalars, self._operand
            )
        return self._filled


def rows_of(engine: Engine, reduction: Node) -> tuple[Shape, Shape] | None:
    """The shape and axes of a pending reduction along rows that stay in the cache, else None."""
    (source, layout, _), axes = reduction.args[0], reduction.reduced or ()
    rows = reduction.layout.size
    if rows < _MIN_ROWS or not engine.small_size <= layout.size <= rows * engine.cached_row:
        return None
    if layout.distinct < layout.size or (source.op and (source.cost > HEAVY or source.expands)):
        return None
    return (layout.shape, axes) if _layout.fastest_axis(layout) in axes else None


def are_computed(args: Sequence[Ref], other_than: Node | None = None) -> bool:
    for source, _, _ in args:
        if source is not None and (source.op is not None or source is other_than):
            return False
    return True


def run_step(
    engine: Engine,
    op: Any,
    args: Sequence[Ref],
    outputs: list[Buffer],
    written: Layout,
    at: int,
    reduced: Shape | None = None,
    divisors: Sequence[float] = (),
    table: Node | None = None,
) -> None:
    """Run one operation or reducer on computed operands."""
    kinds, layouts, buffers, offsets = [], [], [], []
    scalars: list[Any] = []
    for source, view, offset in args:
        if source is None:
            kinds.append((SCALAR, view))
            scalars += (offset.real, offset.imag) if type(offset) is complex else (offset,)
        else:
            kinds.append((INDEX if source.buffer is None else LOAD, source.dtype))
            layouts.append(view)
            buffers.append(source.buffer)
            offsets.append(offset)
    layouts += [written] * len(outputs)
    scalars += divisors
    buffers += outputs if table is None else (*outputs, table.buffer)
    engine.run(
        single_step(op, *kinds),
        tuple(layouts),
        reduced,
        buffers,
        offsets + [at] * len(outputs),
        scalars,
        None if reduced is None else layouts[0],
    )
