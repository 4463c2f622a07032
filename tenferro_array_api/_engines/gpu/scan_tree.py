"""The order in which a GPU takes running totals: one binary tree over the positions (Sklansky's).

For each bit that is set in its position, lowest first, an element takes in the total of the block
that the bit passes over. So the results do not depend on how the work is cut up.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..._kernels import element, ir, workgroup
from ..._kernels.element import Element
from ..._kernels.ir import Value
from ..._kernels.math import floats
from ..._kernels.scans import Scan, Total, TotalCell


def within_thread(rule: Scan, terms: Sequence[Total]) -> list[Total]:
    """The running totals of a power of two of terms."""
    if len(terms) == 1:
        return list(terms)
    middle = len(terms) // 2
    lower, upper = within_thread(rule, terms[:middle]), within_thread(rule, terms[middle:])
    return lower + [rule.combine(lower[-1], total) for total in upper]


def across_threads(
    rule: Scan, own: Total, shares: Value | int, take: Callable[[Total, Any], None]
) -> Total:
    """The total of all sharing threads. Each is given the blocks before its own, and their sizes."""
    block = TotalCell(rule.settle(own))
    is_long = ir.target().emulates_float(rule.dtype)
    for distance in (workgroup.looped_distances if is_long else workgroup.distances)(shares - 1):
        mine, is_upper = block.get(), (ir.thread_number() & distance) != 0
        theirs = workgroup.exchange(mine, distance)
        with ir.when(is_upper):
            take(theirs, distance)
        block.set(rule.settle(rule.combine(theirs, mine)))  # commutes, so the partners agree
    return block.get()


def are_finite(results: Sequence[Element]) -> Value:
    """If so, those of a rule's quick form are its own."""
    return functools.reduce(operator.and_, map(floats.isfinite, element.all_parts(results)))
