"""Runs long programs in rounds, between which Python can handle a signal.

A program that stops halfway must leave no trace. New results are simply dropped. One that would
overwrite an array writes elsewhere first, and a copy that nothing interrupts follows.

This module stays interpreted, since compiled code lets no signal handler run.
"""

from __future__ import annotations

from collections.abc import Callable

from librt.vecs import vec
from mypy_extensions import i64

from ... import _layout
from ..._kernels.program import LOAD, Program
from ...errors import OutOfMemoryError
from ..engine import Engine
from ..fused import Call, Permit
from .schedule import BYTE_COST

MIN_SIZE = 1 << 20  # with fewer elements even the dearest program is brief
_ROUND_WORK = 1 << 32  # float32 additions for each thread: some 40 ms
_ATOMIC_ROUNDS = 4  # a write this brief is better finished than copied


def round_count(call: Call, threads: int) -> int:
    cost, moving = call.fused.cost, BYTE_COST * call.fused.moved_bytes
    rounds = _layout.pieces(call.layouts[0].size * (cost + moving), _ROUND_WORK * threads)
    # Where memory is the limit, the copy would take as long as the program.
    return 1 if call.overwritten and (rounds <= _ATOMIC_ROUNDS or cost <= moving) else rounds


def execute(engine: Engine, rounds: int, call: Call, permit: Permit | None) -> None:
    overwritten = [access for access in range(len(call.layouts)) if call.overwritten >> access & 1]
    kinds = [call.fused.program.access_dtypes[access] for access in overwritten]
    draft = call.copy()
    try:
        for access, dtype in zip(overwritten, kinds):
            assert dtype is not None
            draft.layouts[access], draft.offsets[access] = _layout.like(call.layouts[access]), 0
            draft.buffers[access] = engine.allocate(call.layouts[access].size, dtype)
    except OutOfMemoryError:
        return engine.start(call, permit)  # finishing matters more than stopping soon
    engine.start(draft, Permit(rounds))
    if overwritten:
        copy = Program(tuple((LOAD, dtype) for dtype in kinds), tuple(range(len(kinds))))
        accesses = [(side, access) for side in (draft, call) for access in overwritten]
        layouts = [side.layouts[access] for side, access in accesses]
        buffers = [side.buffers[access] for side, access in accesses]
        offsets = vec[i64](side.offsets[access] for side, access in accesses)
        engine.start(Call(engine.fused(copy, None), layouts, None, buffers, offsets, []), permit)
    return None


def in_rounds(run: Callable[[int, int], None], groups: int, rounds: int, threads: int) -> None:
    """``run(first, count)`` for each round's groups. If a handler raises, the rest is not run."""
    step = _layout.pieces(groups, rounds * threads) * threads
    for first in range(0, groups, step):
        run(first, min(step, groups - first))
