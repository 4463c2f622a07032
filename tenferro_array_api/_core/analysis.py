"""What a trace's nodes depend on, and which of them cannot wait or be computed through a view."""

from __future__ import annotations

from typing import Final, final

from . import costs as limits
from .costs import Costs
from .primitive import Map, Reduce
from .trace import POSITIONS, Node, Read, Trace

NEVER: Final = 1 << 30


@final
class Facts:
    """About one storage. Its *cone* is its node and the pending nodes below that."""

    def __init__(self) -> None:
        self.is_stored = False  # at its node's place on the tape
        self.is_written = False
        self.is_recomputed = False  # by its readers all the same, from the totals of their rows
        self.views: list[int] = []  # the reads of it, each once
        self.cost = 0  # for each element, of the cone as a tree
        self.widest = 1  # the elements of the largest array that the cone reads
        self.rent = 0  # the highest in the cone
        self.is_uniform = True  # the cone reads all in the result's order, so any view will do
        self.is_viewable = True  # through views, cheaply enough
        # When a write changes what the cone reads. Node n runs at time 2n, and writes what it reads
        # itself, element by element, at 2n + 1.
        self.expiry = NEVER


@final
class Analysis:
    def __init__(self, trace: Trace, costs: Costs) -> None:
        self.trace, self.costs = trace, costs
        wanted = [slot.is_named or slot.is_demanded for slot in trace.slots]
        self.nodes = trace.live_nodes(trace.nodes, wanted)
        self.facts = [Facts() for _ in trace.slots]
        self._writes = [node for node in self.nodes if node.is_write]
        for node in self.nodes:
            self.facts[trace.target_of(node)].is_written |= node.is_write
            for number in node.reads:
                if number not in (views := self.facts[trace.reads[number].slot].views):
                    views.append(number)
        for node in self.nodes:
            self._examine(node)

    def expands(self, slot: int) -> bool:
        return self.facts[slot].widest * limits.EXPANSION <= self.trace.slots[slot].size

    def is_pending_map(self, slot: int) -> bool:
        node = self.trace.slots[slot].node
        is_pending = not self.facts[slot].is_stored or self.facts[slot].is_recomputed
        return node is not None and isinstance(node.primitive, Map) and is_pending

    def is_inlinable(self, node: Node, number: int) -> bool:
        """Whether a kernel that computes ``node`` can also compute this operand of it."""
        read, primitive = self.trace.reads[number], node.primitive
        is_table = primitive.has_table and number == node.operands[0]
        if is_table or not primitive.broadcasts or not self.is_pending_map(read.slot):
            return False
        facts = self.facts[read.slot]
        return read.is_whole or (facts.is_viewable and (read.follows_axes or facts.is_uniform))

    def _overwritten(self, number: int, after: int) -> int:
        for write in self._writes:
            if write.place >= after and (number == write.target or number in write.conflicts):
                return 2 * write.place + (number == write.target)
        return NEVER

    def _expiry_through(self, node: Node, number: int) -> int:
        """Of an operand, which is stored at its own place if it would not last until ``node``."""
        read = self.trace.reads[number]
        source = self.facts[read.slot]
        if self.trace.slots[read.slot].node is not None and not source.is_stored:
            is_aligned = read.is_whole and self.is_inlinable(node, number)
            expiry = source.expiry if is_aligned else source.expiry & ~1
            if expiry > 2 * node.place:
                return expiry
            source.is_stored = True
        expiry = self._overwritten(number, node.place)
        is_table = node.primitive.has_table and number == node.operands[0]
        return expiry if isinstance(node.primitive, Map) and not is_table else expiry & ~1

    def _examine(self, node: Node) -> None:
        trace, primitive = self.trace, node.primitive
        expiry = min([self._expiry_through(node, number) for number in node.reads], default=NEVER)
        if node.is_write:
            return
        number = trace.target_of(node)
        slot, facts = trace.slots[number], self.facts[number]
        facts.expiry, facts.rent, facts.is_uniform = expiry, slot.rent, slot.is_dense
        facts.cost = max(1, primitive.cost) if isinstance(primitive, Map) else 0
        for operand in node.reads:
            self._inherit(facts, node, operand)
        is_due = facts.expiry != NEVER or slot.byte_count <= self.costs.small_bytes
        facts.is_stored = slot.is_demanded or facts.is_written or (slot.is_named and is_due)
        facts.is_viewable = self._is_viewable(number)

    def _inherit(self, facts: Facts, node: Node, operand: int) -> None:
        read = self.trace.reads[operand]
        source, below = self.trace.slots[read.slot], self.facts[read.slot]
        is_inlined = self.is_inlinable(node, operand)
        if is_inlined:
            facts.cost = min(NEVER, facts.cost + below.cost)
            facts.rent = max(facts.rent, below.rent)
            facts.widest = max(facts.widest, min(below.widest, read.distinct))
        elif source.kind != POSITIONS:
            is_reduced = isinstance(node.primitive, Reduce) and source.node is not None
            facts.widest = max(facts.widest, below.widest if is_reduced else read.distinct)
        is_in_order = read.is_dense and (below.is_uniform or not is_inlined)
        is_table = node.primitive.has_table and operand == node.operands[0]
        facts.is_uniform &= is_in_order or read.distinct == 1 or is_table

    def _is_viewable(self, number: int) -> bool:
        slot, facts = self.trace.slots[number], self.facts[number]
        views: list[Read] = [self.trace.reads[view] for view in facts.views]
        # A sliver of each round of a loop would otherwise compute all the rounds before it.
        least = 2 if any(view.is_whole for view in views) else 0
        quarters = sum([max(least, view.quarters) for view in views])
        is_stencil = len(views) > 1 and quarters > limits.STENCIL_QUARTERS
        if (
            is_stencil
            and self.costs.is_dear_stencil(facts.cost, quarters, slot.format.itemsize)
            and not self.expands(number)
        ):
            return False
        # A single number, or what follows from a row's total, is the same all along a row.
        shared = slot.size * (
            self.costs.shared_repeats if facts.cost <= limits.MAX_SHARED_COST else 1
        )
        repeated = sum([view.size - slot.size for view in views if view.size > shared])
        storing = self.costs.storing(slot.byte_count) + self.costs.launch
        return self._follows_rows(number, views) or repeated * facts.cost <= storing

    def _follows_rows(self, number: int, views: list[Read]) -> bool:
        """Whether it comes from a reduction along rows, one for one, and is read along those rows."""
        size, node = self.trace.slots[number].size, self.trace.slots[number].node
        while node is not None and isinstance(node.primitive, Map):
            sources = [self.trace.slots[self.trace.reads[read].slot] for read in node.reads]
            node = next((one.node for one in sources if one.node and one.size == size), None)
        if node is None or not isinstance(node.primitive, Reduce) or not node.primitive.by_rows:
            return False
        spread = self.trace.reads[node.target].spread
        beside = [other for other in self.nodes if other.space == node.space]
        many = [one for one in beside if self.trace.slots[self.trace.target_of(one)].size > 1]
        axes = {one.primitive.axes for one in many if isinstance(one.primitive, Reduce)}
        return len(axes) == 1 and all(view.size <= size or view.spread == spread for view in views)
