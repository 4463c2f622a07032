"""The pending graph of one engine: how it grows, stays bounded and is evaluated."""

from __future__ import annotations

import collections
import contextlib
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _layout, _settings
from .._engines.engine import Engine, View
from .._kernels.folds import Fold
from .._kernels.operation import conversion
from .._kernels.reducers import Reducer
from .._layout import Layout, Shape
from ..errors import OutOfMemoryError, ResourceLimitError
from .fusion import BYTE_COST, Fusion, are_computed, rows_of, run_step
from .nested import computed_twins
from .nodes import POSITIONS, Node, Ref, dependents, leaf, nameless, new_storage
from .storing import keep_worthwhile

# A graph is cut past SOFT_LIMIT where one was cut before, so that a loop settles on few kernels,
# and past HARD_LIMIT anywhere. A node weighs 1, or more if its operation is heavy.
SOFT_LIMIT = 96
HARD_LIMIT = 160
MAX_CUT_SITES = 64
# Pending nodes may keep this much alive that nothing else names, or this many arrays of any size.
ORPHAN_BYTES = 64 << 20
ORPHAN_COUNT = 3
_AUDITED_BYTES = 1 << 10
_MAX_COST = 10_000
_TINY_AXIS = 4
_MAX_REDUCTIONS = 12  # that are pending
_EAGER = _settings.FUSION == "off"


class Graph:
    """Callers hold the engine's lock. Nothing pending is empty."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._clock = 0
        self._cut_sites: collections.deque[Any] = collections.deque(maxlen=MAX_CUT_SITES)
        self._last_cut: Any = None
        self._reductions: list[weakref.ref[Node]] = []
        self._computed: list[weakref.ref[Node]] = []
        self._unaudited = 0
        self._is_evaluating = False
        self.position_storages = {d: new_storage(self, node) for d, node in POSITIONS.items()}

    def computed(self, view: View) -> Node:
        """A node for a whole buffer."""
        node = leaf(view.dtype, view.layout, view.buffer)
        self._track(node)
        return node

    def _track(self, node: Node) -> None:
        if (size := node.byte_count) >= _AUDITED_BYTES:
            self._computed.append(weakref.ref(node))
            self._unaudited += size
        if len(self._computed) > 4096 and not len(self._computed) & 4095:
            self._computed = [ref for ref in self._computed if ref() is not None]

    def defer(
        self,
        op: Any,
        args: tuple[Ref, ...],
        layout: Layout,
        table: Node | None = None,
        reduced: Shape | None = None,
    ) -> Node:
        """A pending result. Unless it is a reduction, the layouts in ``args`` have its shape."""
        if self._unaudited > ORPHAN_BYTES:
            self._release_orphans()
        node = Node()
        node.dtype = op.dtype
        node.layout = layout
        node.buffer = node.op = None
        node.name = nameless
        node.readers = []
        reader, widest, cost, barrier = weakref.ref(node), 0, op.cost, None
        oldest = clock = self._clock = self._clock + 1 + (cost >> 4)
        for source, view, _ in args:
            if source is None:
                continue
            if source.op is not None:
                cost += source.cost
                width = source.widest
                if source.oldest < oldest:
                    oldest = source.oldest
                barrier = source if source.reduced is not None else source.barrier or barrier
            elif source.buffer is None:
                continue
            else:
                width = view.distinct
            if width > widest:
                widest = width
            if (count := len(source.readers)) >= 32 and not count & count - 1:
                source.pending_readers()
            source.readers.append(reader)
        if (
            clock - oldest > SOFT_LIMIT
            and (cut := self._consider_cut(op, args, oldest)) is not None
        ):
            oldest, cost = cut, op.cost + sum([s.cost for s, _, _ in args if s and s.op])
            # The cut may have pruned this reader, which was not pending yet.
            for source, _, _ in args:
                if source is not None and (source.op or source.buffer is not None):
                    source.readers.append(reader)
        if table is not None:
            if (count := len(table.readers)) >= 32 and not count & count - 1:
                table.pending_readers()
            table.readers.append(reader)
            widest = max(widest, table.layout.size)
        node.args = args
        node.table = table
        node.barrier = barrier
        node.reduced = reduced
        node.cost = cost if cost < _MAX_COST else _MAX_COST
        node.oldest = oldest
        node.widest = widest
        node.spent = 0
        node.was_passed_over = False
        node.op = op
        if _EAGER and reduced is None:
            self.evaluate([node])
        return node

    def defer_reduction(
        self,
        reducer: Reducer | Fold,
        args: tuple[Ref, ...],
        axes: Shape,
        divisors: tuple[float, ...],
    ) -> Node:
        node = self.defer(reducer, args, _layout.reduced(args[0][1].shape, axes), None, axes)
        node.cost, node.widest, node.divisors = 0, node.layout.size, divisors
        self._reductions.append(weakref.ref(node))
        if _EAGER:
            self.evaluate([node])
        elif len(self._reductions) >= _MAX_REDUCTIONS <= len(self._pending_reductions()):
            self._compute_totals()
        return node

    def _compute_totals(self) -> None:
        """Those that a loop collects share kernels now; later, each would compute its history."""
        waiting = self._pending_reductions()
        # Nobody has asked for them yet, so one that does not fit stays pending.
        with contextlib.suppress(OutOfMemoryError, ResourceLimitError):
            self.evaluate([node for node in waiting if node.byte_count <= self.engine.cached_bytes])
        self._reductions = []

    def _pending_reductions(self) -> list[Node]:
        found = [node for ref in self._reductions if (node := ref()) and node.op is not None]
        if len(found) < len(self._reductions):
            self._reductions = list(map(weakref.ref, found))
        return found

    def _consider_cut(self, op: Any, args: Sequence[Ref], oldest: int) -> int | None:
        """Cut the graph below a new node if it is time. Gives its `oldest`, if that changed."""
        site = (op, *[source and source.op for source, _, _ in args])
        is_known = site in self._cut_sites
        if self._clock - oldest <= HARD_LIMIT and not is_known:
            return None
        pending = [source for source, _, _ in args if source is not None and source.op is not None]
        # Unrelated work also ages a node, so only a count can tell, until a loop cuts here each time.
        if site == self._last_cut or _weight(pending) > SOFT_LIMIT * 3 // 4:
            self.evaluate(pending, is_cut=True)
            self._last_cut = site
            if not is_known:
                self._cut_sites.append(site)
        weight = _weight(pending)
        oldest = self._clock - weight
        for source in pending:
            if source.op is not None:
                source.oldest, source.cost = oldest, min(source.cost, 16 * weight)
        return oldest

    def _release_orphans(self) -> None:
        alive = [node for ref in self._computed if (node := ref()) is not None]
        self._computed, self._unaudited = list(map(weakref.ref, alive)), 0
        orphans = [node for node in alive if node.name() is None]
        held = sum(node.byte_count for node in orphans)
        if len(orphans) > ORPHAN_COUNT and held > ORPHAN_BYTES:
            waiting = [node for node in dependents(orphans) if node.byte_count <= held]
            del alive, orphans
            self.evaluate(waiting)

    def evaluate(self, nodes: Sequence[Node], is_cut: bool = False) -> None:
        """Compute ``nodes``. A cut leaves pending those that only a few steps remain of."""
        if self._is_evaluating:
            return self._evaluate_in_handler([node for node in nodes if node.op is not None])
        try:
            self._is_evaluating = True
            return self._evaluate(nodes, is_cut)
        finally:
            self._is_evaluating = False

    def _evaluate_in_handler(self, nodes: list[Node]) -> None:
        """A named node gets a buffer but stays pending, and its name passes to its twin."""
        for node, twin in zip(nodes, computed_twins(Graph(self.engine), nodes)):
            if (storage := node.name()) is None:
                self._settle(node, twin.buffer)
            else:
                node.buffer = twin.buffer
                storage.bind(twin)

    def _evaluate(self, nodes: Sequence[Node], is_cut: bool) -> None:
        stack = [(nodes, is_cut)] if len(nodes) == 1 else [(g, is_cut) for g in _groups(nodes)]
        while stack:
            group, is_cut = stack.pop()
            if len(group) > 1:
                group = [node for node in group if node.op is not None]
            if not group or group[0].op is None:
                continue
            if len(group) == 1 and not is_cut and self._run_alone(group[0]):
                continue
            fusion = Fusion(self.engine)
            if (barrier := group[0].barrier) is not None and barrier.op is not None:
                fusion.rows = None if is_cut else self._shared_rows(group[0], barrier)
                if fusion.rows is None:
                    stack += [(group, is_cut), ([barrier], False)]
                    continue
            if group[0].reduced is None:
                first = self._run_maps(fusion, group, is_cut)
            else:
                first = self._run_reductions(fusion, group[0])
            if first is None:
                middle = len(group) // 2
                stack += [(group[middle:], is_cut), (group[:middle], is_cut)]
            elif first:
                earlier = _groups(first)
                if len(group) > 1 and not set(group).isdisjoint(first):
                    # They may wait for one another. A node costs no less than those that it reads.
                    earlier = [[node] for node in sorted(first, key=lambda node: -node.cost)]
                stack += [(group, is_cut), *[(members, False) for members in earlier]]
            elif fusion.overdue:
                stack += [(members, False) for members in _groups(fusion.overdue)]

    def _shared_rows(self, node: Node, barrier: Node) -> tuple[Shape, Shape] | None:
        """The rows on which a node can run together with a reduction that it reads."""
        rows = rows_of(self.engine, barrier)
        if rows is None or node.reduced is not None:
            return rows if rows and rows == rows_of(self.engine, node) else None
        return rows if node.layout is barrier.args[0][1] else None

    def _run_alone(self, node: Node) -> bool:
        """One operation on computed arrays has nothing to fuse, so it starts without a walk."""
        if not are_computed(node.args):
            return False
        engine, op, layout = self.engine, node.op, node.layout
        if node.reduced is None:
            buffers = [engine.allocate(layout.size, node.dtype)]
            run_step(engine, op, node.args, buffers, layout, 0, table=node.table)
        elif self._companions(node) or self._unrolled_axis(node) is not None:
            return False
        else:
            buffers = [engine.allocate(layout.size, dtype) for dtype in op.dtypes]
            spread = _layout.broadcast("", layout, node.args[0][1].shape)
            run_step(engine, op, node.args, buffers, spread, 0, node.reduced, node.divisors)
        self._settle(node, buffers[-1])
        return True

    def _settle(self, node: Node, buffer: Any) -> None:
        node.buffer, node.op = buffer, None
        node.args, node.table, node.barrier = (), None, None
        self._track(node)

    def fused(self, ref: Ref) -> tuple[Fusion, int]:
        """A program that can run, and its step for ``ref``, with room for one output."""
        while True:
            fusion = Fusion(self.engine)
            number = fusion.add(ref)
            if not fusion.blockers and fusion.room() >= 1:
                return fusion, number
            self.evaluate(fusion.blockers or [fusion.halfway([ref[0]])])

    def run(self, fusion: Fusion, reduced: Shape | None = None) -> None:
        for node, buffer in fusion.run(reduced):
            self._settle(node, buffer)

    def copy(self, ref: Ref) -> Ref:
        """The distinct elements that ``ref`` reads, computed now into a buffer of their own."""
        source, layout, offset = ref
        distinct = _layout.unbroadcast(layout)
        packed = _layout.align("", distinct)[0]
        node = self.defer(conversion(source.dtype), ((source, distinct, offset),), packed)
        self.evaluate([node])
        return node, _layout.broadcast("", packed, layout.shape), 0

    def positions(self, layout: Layout, offset: int = 0) -> Ref:
        return POSITIONS[self.engine.index_dtype], layout, offset

    def _run_maps(self, fusion: Fusion, roots: Sequence[Node], is_cut: bool) -> list[Node] | None:
        """Gives what must be computed first, or None if the roots do not fit in one kernel."""
        for root in roots:
            fusion.add(root.whole())
        if fusion.blockers:
            return fusion.blockers
        if (room := fusion.room()) < len(roots) + 3 * is_cut:
            if len(roots) > 1:
                return None
            if room < 1:
                return [fusion.halfway(roots)]
        for root in () if is_cut else roots:
            fusion.keep(root.whole())
        if fusion.outside_readers():
            roots = self._with_siblings(fusion, roots, is_cut)
        keep_worthwhile(fusion, roots[0].layout, () if is_cut else roots, is_cut)
        self.run(fusion)
        return []

    def _with_siblings(self, fusion: Fusion, roots: Sequence[Node], is_cut: bool) -> list[Node]:
        """Results that share dear work with the roots come along, instead of that work being stored."""
        layout, taken = roots[0].layout, list(roots)
        dear = 0 if is_cut else 2 * BYTE_COST * roots[0].dtype.itemsize
        readers = [
            reader
            for node, found in fusion.outside_readers().items()
            if node.cost >= dear and node not in roots
            for reader in found
        ]
        for sibling in dict.fromkeys(readers + dependents(readers)):
            is_tip = (
                sibling.layout is layout and sibling.reduced is None and sibling.name() is not None
            )
            if is_tip and not sibling.pending_readers() and fusion.try_add([sibling.whole()], 4):
                if not is_cut:
                    fusion.keep(sibling.whole())
                    taken.append(sibling)
        return taken

    def _run_reductions(self, fusion: Fusion, root: Node) -> list[Node]:
        tiny = self._unrolled_axis(root)
        fusion.reduces = fusion.adopts_order(root)
        if tiny is None or not self._try_fold(fusion, root, tiny, sharing=False):
            tiny, numbers = None, list(map(fusion.add, root.args))
            if fusion.blockers:
                return fusion.blockers
            if fusion.room() < len(numbers):
                return [fusion.halfway(())]
            fusion.fold(root, numbers, None)
        for node in self._companions(root, fusion.rows is not None):
            if not fusion.computes(node) and fusion.adopts_order(node):
                self._try_fold(fusion, node, tiny, sharing=True)
        keep_worthwhile(fusion, root.args[0][1], ())
        self.run(fusion, root.reduced)
        return []

    def _companions(self, reduction: Node, shares_rows: bool = False) -> list[Node]:
        """The other reductions over the same shape and axes that could run with it."""
        found, shape, axes = [], reduction.args[0][1].shape, reduction.reduced
        for node in self._pending_reductions() if len(self._reductions) > 1 else ():
            if node is not reduction and node.reduced == axes and node.args[0][1].shape == shape:
                if shares_rows or node.barrier is None or node.barrier.op is None:
                    found.append(node)
        return found

    def _unrolled_axis(self, node: Node) -> int | None:
        """A tiny kept axis that runs fastest, as in vectors of x, y and z, is a few reductions."""
        layout = node.args[0][1]
        if layout.size * 16 < self.engine.launch_cost:
            return None
        axis = _layout.fastest_axis(layout)
        is_tiny = axis is not None and layout.shape[axis] <= _TINY_AXIS
        return axis if is_tiny and axis not in (node.reduced or ()) else None

    def _try_fold(self, fusion: Fusion, node: Node, tiny: int | None, sharing: bool) -> bool:
        pieces = zip(*[_layout.slices(layout, offset, tiny) for _, layout, offset in node.args])
        refs = [(arg[0], *where) for piece in pieces for arg, where in zip(node.args, piece)]
        numbers = fusion.try_add(refs, len(refs), sharing)
        if numbers is not None:
            fusion.fold(node, numbers, tiny)
        return numbers is not None


def _groups(nodes: Iterable[Node]) -> list[Sequence[Node]]:
    """Elementwise nodes with one layout go together."""
    groups: dict[Any, dict[Node, None]] = {}
    for node in nodes:
        if node.op is not None:
            groups.setdefault(node.layout if node.reduced is None else node, {})[node] = None
    return [list(group) for group in reversed(groups.values())]


def _weight(roots: Sequence[Node]) -> int:
    seen = {node for node in roots if node.op is not None}
    stack, total = list(seen), 0
    while stack:
        node = stack.pop()
        total += 1 if node.reduced is not None else 1 + (node.op.cost >> 4)
        for source, _, _ in node.args:
            if source is not None and source.op is not None and source not in seen:
                seen.add(source)
                stack.append(source)
    return total
