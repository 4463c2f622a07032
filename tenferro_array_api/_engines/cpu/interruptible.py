"""Runs long programs in rounds, between which Python can handle a signal.

A program that stops halfway must leave no trace. New results are simply dropped. One that would
overwrite an array writes elsewhere first, and a copy that nothing interrupts follows.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ... import _layout
from ..._kernels.program import Program
from ..._layout import Layout, Shape
from ...errors import OutOfMemoryError
from ..engine import Buffer, View
from ..pool import Lease
from .schedule import BYTE_COST

if TYPE_CHECKING:
    from .engine import CpuEngine

MIN_SIZE = 1 << 20  # with fewer elements even the dearest program is brief
_ROUND_WORK = 1 << 32  # float32 additions for each thread: some 60 ms
_ATOMIC_ROUNDS = 3  # a write this brief is better finished than copied


def _element_costs(program: Program) -> tuple[int, int]:
    """Of the arithmetic, and of the memory."""
    sizes = [dtype.itemsize for dtype in program.access_dtypes if dtype is not None]
    return program.cost + len(program.folds), BYTE_COST * sum(sizes)


def _is_overwritten(buffer: Buffer, layout: Layout) -> bool:
    """Large results come from the pool, so any other memory is an existing array's."""
    is_new = type(buffer.base) is Lease and not buffer.base.is_overwritten
    return not is_new and layout.distinct == layout.size


def _draft(engine: CpuEngine, target: View) -> View:
    layout = _layout.align("", target.layout)[0]
    return View(engine.allocate(layout.size, target.dtype), target.dtype, layout)


def run(
    engine: CpuEngine,
    program: Program,
    layouts: tuple[Layout, ...],
    reduced: Shape | None,
    buffers: list[Buffer],
    offsets: list[int],
    scalars: list[Any],
    operand: Layout | None,
) -> None:
    size, (computing, moving) = layouts[0].size, engine.plans.get(_element_costs, program)
    rounds = _layout.pieces(size * (computing + moving), _ROUND_WORK * engine.thread_count)
    targets, drafts, written = {}, {}, list(layouts)
    for n, step in enumerate(program.stores, len(program.inputs)):
        if rounds > 1 and _is_overwritten(buffers[n], layouts[n]):
            targets[n] = View(buffers[n], program.dtype_of(step), layouts[n], offsets[n])
    # Where memory is the limit, the copy would take as long as the program.
    if targets and rounds > _ATOMIC_ROUNDS and computing > moving:
        with contextlib.suppress(OutOfMemoryError):
            drafts = {n: _draft(engine, target) for n, target in targets.items()}
    for n, draft in drafts.items():
        buffers[n], written[n], offsets[n] = draft.buffer, draft.layout, 0
    start: Callable[..., None] = engine.launch
    if rounds > 1 and len(drafts) == len(targets):
        start = functools.partial(engine.launch_in_rounds, rounds)
    engine.run(program, tuple(written), reduced, buffers, offsets, scalars, operand, start)
    for n, draft in drafts.items():
        engine.copy(draft, targets[n])
