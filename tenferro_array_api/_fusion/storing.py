"""Decides which intermediates are stored, and which stay pending to be computed again."""

from __future__ import annotations

from collections.abc import Container

from .._kernels.operation import Operation
from .._layout import Layout
from .fusion import BYTE_COST, HEAVY, Fusion
from .nodes import Node, Ref

_STEPS_LEFT_BY_A_CUT = 6
_REPEATED_ROUNDS = 2  # of a loop, that a kernel may compute again
_MODEST_BYTES = 64 << 20  # of a broadcast that a loop goes on changing


def keep_worthwhile(
    fusion: Fusion, anchor: Layout, spared: Container[Node], is_cut: bool = False
) -> None:
    """Store the intermediates that are wanted later and have become dear to recompute.

    The program stores those that it reads as ``anchor``; a loop's other variables become overdue.
    """
    stored, earlier = set(fusion.stores), None
    for ref in fusion.wanted:
        node, number = ref[0], fusion.numbers[ref]
        if (node in spared and fusion.computes(node)) or not _is_wanted(fusion, node):
            continue
        if node.byte_count > fusion.engine.max_bytes and not is_cut:
            continue
        if earlier is None:
            earlier = [] if is_cut else _earlier_rounds(fusion)
        node.was_passed_over = not is_cut
        is_dear = len(earlier) >= _REPEATED_ROUNDS and _is_overdue(fusion, ref, earlier, stored)
        fits = ref[1] is anchor and anchor.is_packed and node.layout.size == anchor.size
        if node in spared or not fits:
            if is_dear:
                fusion.overdue.append(node)
                stored.add(number)
            continue
        if is_cut:
            # A broadcast is far larger than what it reads, so a cut leaves more of it.
            left = _STEPS_LEFT_BY_A_CUT * (8 if node.expands else 1)
            is_dear = len(fusion.reached([number], stored, left)) > left
        elif not is_dear:
            reached = fusion.reached([number], stored)
            is_dear = _replaces_an_array(fusion, node, reached) or _charge(
                fusion, node, reached, stored
            )
        if is_dear and fusion.room() >= 1:
            fusion.keep(ref)
            stored.add(number)


def _is_wanted(fusion: Fusion, node: Node) -> bool:
    return node.name() is not None or node in fusion.outside_readers()


def _earlier_rounds(fusion: Fusion) -> list[Ref]:
    """Former values of variables: an earlier kernel computed them, and nothing else wants them now."""
    return [r for r in fusion.inlined if r[0].was_passed_over and not _is_wanted(fusion, r[0])]


def _is_overdue(fusion: Fusion, ref: Ref, earlier: list[Ref], stored: set[int]) -> bool:
    """Whether it is a loop's variable, whose every longer history would need a new kernel."""
    if ref[0].expands and ref[0].byte_count > _MODEST_BYTES:
        return False
    reached = fusion.reached(fusion.steps[fusion.numbers[ref]][1:], stored)
    rounds = {other[0] for other in earlier if fusion.numbers[other] in reached}
    return len(rounds) >= _REPEATED_ROUNDS * (3 if ref[0].expands else 1)


def _replaces_an_array(fusion: Fusion, node: Node, reached: set[int]) -> bool:
    """Whether it takes the place of one in the cache that nothing names, as a loop's variable does."""
    if node.name() is None or node.byte_count > fusion.engine.cached_bytes:
        return False
    for leaf in fusion.leaves:
        source, view, _ = leaf
        if (
            source.buffer is not None
            and source.name() is None
            and view.distinct == node.layout.size
        ):
            if fusion.numbers[leaf] in reached:
                return True
    return False


def _charge(fusion: Fusion, node: Node, reached: set[int], stored: set[int]) -> bool:
    """Count one more computation against a node, and tell whether it is time to store it.

    That is when recomputing has cost as much as storing would, as one rents skis before buying.
    """
    launch, size = fusion.engine.launch_cost, node.byte_count
    arithmetic, read, looks_up = 0, 0, False
    for number in reached:
        if number in stored:
            read += size
        elif type(head := fusion.steps[number][0]) is Operation:
            arithmetic += head.cost
            looks_up = looks_up or head.table is not None
    for leaf in fusion.leaves:
        source, view, _ = leaf
        if source.buffer is not None and fusion.numbers[leaf] in reached:
            read += view.distinct * source.dtype.itemsize
    if looks_up:
        read += min(size, max(table.byte_count for table in fusion.tables))
    recomputing = arithmetic * node.layout.size + max(0, read - size) * BYTE_COST
    recomputing += len(reached) * launch // 32
    storing, spent = 2 * BYTE_COST * size + launch // 4, node.spent
    node.spent += recomputing
    is_broadcast = read * 4 <= size and arithmetic < HEAVY
    return (spent >= storing or recomputing >= 3 * storing) and not is_broadcast
