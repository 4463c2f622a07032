"""Turns part of a pending graph into one program, and decides what else that program stores."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

from .. import _layout
from .._engines.engine import Buffer, Engine, View
from .._kernels.operation import Operation
from .._kernels.program import INDEX, LOAD, SCALAR, Program
from .._layout import Layout, Shape
from .nodes import Node, Ref

MAX_STEPS = 640
BYTE_COST = 4  # in float32 additions
_PARTIAL_READS = 32  # of a pending array, before it is computed whole
_STEPS_LEFT_BY_A_CUT = 6
_HEAVY = 100


class Fusion:
    """A program under construction. It can run only while it has no ``blockers``."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._steps: list[tuple[Any, ...]] = []
        self._numbers: dict[Ref, int] = {}
        self._scalars: list[Any] = []
        self._views: dict[Node, int] = {}  # elements of each node that views have asked for
        self._stores: list[tuple[int, View]] = []
        self._folds: list[tuple[tuple[Any, ...], list[View]]] = []
        self._filled: list[tuple[Node, Buffer]] = []
        self.leaves: list[Ref] = []
        self.tables: list[Node] = []
        self.inlined: list[Ref] = []  # operands before their readers
        self.blockers: list[Node] = []

    @property
    def room(self) -> int:
        """How many more accesses fit. Negative if the program is too large in any way."""
        outputs = len(self._stores) + sum(len(views) for _, views in self._folds)
        used = len(self.leaves) + len(self.tables) + outputs
        return self._engine.max_accesses - used if len(self._steps) <= MAX_STEPS else -1

    def add(self, root: Ref) -> int:
        """The number of the step that computes ``root``."""
        numbers, steps = self._numbers, self._steps
        stack: list[Any] = [root]
        while stack:
            ref = stack.pop()
            if len(ref) == 2:
                ref, args = ref
                op = ref[0].op
                step = [op]
                for arg in args:
                    if arg[0] is None:
                        step.append(len(steps))
                        steps.append((SCALAR, arg[1]))
                        value = arg[2]
                        self._scalars += (
                            (value.real, value.imag) if arg[1].kind == "c" else (value,)
                        )
                    else:
                        step.append(numbers[arg])
                if op.table is not None:
                    self.tables.append(ref[0].table)
                numbers[ref] = len(steps)
                steps.append(tuple(step))
                self.inlined.append(ref)
            elif ref[0] is not None and ref not in numbers:
                node = ref[0]
                if node.op is not None:
                    if node.reduced is None and len(steps) <= MAX_STEPS:
                        args = node.args if ref[1] is node.layout else self._through_view(*ref)
                        if args is not None:
                            stack.append((ref, args))
                            stack += args
                            continue
                    self.blockers.append(node)
                numbers[ref] = len(steps)
                steps.append((INDEX if node.op is node.buffer is None else LOAD, node.dtype))
                self.leaves.append(ref)
        return numbers[root]

    def _through_view(self, node: Node, view: Layout, offset: int) -> list[Ref] | None:
        """A node's operands as a view of it reads them, or None if it is better stored first."""
        size, launch = node.layout.size, self._engine.launch_cost
        earlier = self._views.get(node, 0)
        asked = self._views[node] = earlier + view.size
        storing = size * node.dtype.itemsize * 2 * BYTE_COST + launch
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
            self._steps,
            self._scalars,
            self.leaves,
            self.tables,
            self.inlined,
        ]
        lengths, known, views = list(map(len, lists)), len(self._numbers), dict(self._views)
        numbers = [self.add(root) for root in roots]
        if not self.blockers and self.room >= outputs:
            reached = self._reached(numbers, ()) if sharing else ()
            if not sharing or any(n < lengths[0] and self._steps[n][0] == LOAD for n in reached):
                return numbers
        for items, length in zip(lists, lengths):
            del items[length:]
        while len(self._numbers) > known:
            self._numbers.popitem()
        self.blockers, self._views = [], views
        return None

    def _reached(self, roots: Sequence[int], stored: Container[int]) -> set[int]:
        reached, stack = set(roots), list(roots)
        while stack:
            head, *args = self._steps[number := stack.pop()]
            if isinstance(head, Operation) and number not in stored:
                stack += [arg for arg in args if arg not in reached]
                reached.update(args)
        return reached

    def halfway(self, roots: Container[Node]) -> Node:
        """A node to store first, because the program is too large."""
        candidates = [ref for ref in self.inlined if ref[0] not in roots] or self.inlined
        limit, best = self._engine.max_accesses - 2, (0, candidates[0][0])
        for ref in candidates:
            reached = self._reached([self._numbers[ref]], ())
            heads = [self._steps[number][0] for number in reached]
            reads = sum(h in (LOAD, INDEX) or getattr(h, "table", None) is not None for h in heads)
            if reads <= limit and best[0] < len(reached) <= MAX_STEPS // 2:
                best = len(reached), ref[0]
        return best[1]

    def store(self, number: int, target: View) -> None:
        self._stores.append((number, target))

    def fill(self, node: Node) -> Buffer:
        """The buffer that ``node`` gets once the program has run."""
        buffer = self._engine.allocate(node.layout.size, node.dtype)
        self._filled.append((node, buffer))
        return buffer

    def keep(self, ref: Ref) -> None:
        node, layout, _ = ref
        self.store(self._numbers[ref], View(self.fill(node), node.dtype, layout))

    def fold(self, reducer: Any, numbers: Sequence[int], results: list[View]) -> None:
        self._folds.append(((reducer, *numbers), results))

    def shared_nodes(self) -> list[Node]:
        """The inlined nodes that something outside this program will read."""
        inside = {ref[0] for ref in self.inlined}.union([node for node, _ in self._filled])
        return [
            node
            for node, _, _ in self.inlined
            if len(node.readers) > 1 and not inside.issuperset(node.pending_readers())
        ]

    def keep_worthwhile(
        self, anchor: Layout, spared: Container[Node], is_cut: bool = False
    ) -> None:
        """Store the intermediates that are wanted later and have become dear to recompute."""
        if not anchor.is_packed:
            return
        size, launch, shared = anchor.size, self._engine.launch_cost, self.shared_nodes()
        stored = {number for number, _ in self._stores}
        leaf_bytes: dict[int, int] = {}
        for ref in self.inlined:
            node = ref[0]
            if (node.name() is None and node not in shared) or ref[1] is not anchor:
                continue
            if node in spared or node.layout.size != size or self.room < 1:
                continue
            leaf_bytes = leaf_bytes or {
                self._numbers[leaf]: leaf[1].distinct * leaf[0].dtype.itemsize
                for leaf in self.leaves
                if leaf[0].buffer is not None
            }
            reached = self._reached([self._numbers[ref]], stored)
            heads = [self._steps[number][0] for number in reached - stored]
            arithmetic = sum([head.cost for head in heads if isinstance(head, Operation)])
            read = sum([node.byte_count if n in stored else leaf_bytes.get(n, 0) for n in reached])
            recomputing = arithmetic * size + max(0, read - node.byte_count) * BYTE_COST
            recomputing += len(reached) * launch // 32
            storing = 2 * BYTE_COST * node.byte_count + launch // 4
            if is_cut:
                worthwhile = len(reached) > _STEPS_LEFT_BY_A_CUT
            else:
                worthwhile = node.spent >= storing or recomputing >= 3 * storing
                worthwhile &= arithmetic >= _HEAVY or read * 4 > node.byte_count
            node.spent += recomputing
            if worthwhile:
                self.keep(ref)
                stored.add(self._numbers[ref])

    def run(self, reduced: Shape | None = None) -> list[tuple[Node, Buffer]]:
        """Launch, and give each node that was computed with its buffer."""
        outputs = [view for _, view in self._stores] + [
            v for _, views in self._folds for v in views
        ]
        if outputs:
            stores = tuple([number for number, _ in self._stores])
            program = Program(tuple(self._steps), stores, tuple([fold for fold, _ in self._folds]))
            layouts = tuple([leaf[1] for leaf in self.leaves] + [view.layout for view in outputs])
            offsets = [leaf[2] for leaf in self.leaves] + [view.offset for view in outputs]
            buffers = [leaf[0].buffer for leaf in self.leaves] + [view.buffer for view in outputs]
            buffers += [table.buffer for table in self.tables]
            self._engine.run(program, layouts, reduced, buffers, offsets, self._scalars)
        return self._filled
