"""Runs long programs in rounds, between which Python can handle a signal.

A program that stops halfway must leave no trace. New results are simply dropped. One that would
overwrite an array writes elsewhere first, and a copy that nothing interrupts follows.

This module stays interpreted, since compiled code lets no signal handler run.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _layout
from ..._kernels.program import LOAD, Program
from ..._layout import Layout
from ...errors import OutOfMemoryError
from ..engine import Buffer, Engine
from ..fused import Fused, Permit
from .schedule import BYTE_COST

MIN_SIZE = 1 << 20  # with fewer elements even the dearest program is brief
_ROUND_WORK = 1 << 32  # float32 additions for each thread: some 40 ms
_ATOMIC_ROUNDS = 4  # a write this brief is better finished than copied


def round_count(fused: Fused, size: int, threads: int, overwrites: bool) -> int:
    moving = BYTE_COST * fused.moved_bytes
    rounds = _layout.pieces(size * (fused.cost + moving), _ROUND_WORK * threads)
    # Where memory is the limit, the copy would take as long as the program.
    return 1 if overwrites and (rounds <= _ATOMIC_ROUNDS or fused.cost <= moving) else rounds


def execute(
    engine: Engine,
    rounds: int,
    fused: Fused,
    layouts: list[Layout],
    operand: Layout | None,
    buffers: list[Buffer],
    offsets: list[int],
    scalars: list[Any],
    permit: Permit | None,
) -> None:
    overwritten = [] if permit is None else permit.overwritten
    kinds = [fused.program.access_dtypes[access] for access in overwritten]
    drafted, drafts, starts = list(layouts), list(buffers), list(offsets)
    try:
        for access, dtype in zip(overwritten, kinds):
            assert dtype is not None
            drafted[access], starts[access] = _layout.like(layouts[access]), 0
            drafts[access] = engine.allocate(layouts[access].size, dtype)
    except OutOfMemoryError:
        # Finishing matters more than stopping soon.
        return engine.start(fused, layouts, operand, buffers, offsets, scalars, permit)
    engine.start(fused, drafted, operand, drafts, starts, scalars, Permit(rounds))
    if overwritten:
        copy = Program(tuple((LOAD, dtype) for dtype in kinds), tuple(range(len(kinds))))

        def both(sources: list[Any], targets: list[Any]) -> list[Any]:
            return [side[access] for side in (sources, targets) for access in overwritten]

        accesses = both(drafts, buffers), both(starts, offsets)
        engine.start(engine.fused(copy, None), both(drafted, layouts), None, *accesses, [], permit)
    return None


def in_rounds(run: Callable[[int, int], None], groups: int, rounds: int, threads: int) -> None:
    """``run(first, count)`` for each round's groups. If a handler raises, the rest is not run."""
    step = _layout.pieces(groups, rounds * threads) * threads
    for first in range(0, groups, step):
        run(first, min(step, groups - first))
