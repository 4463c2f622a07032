"""Kernels in which one thread takes all the terms of a result, in turn if their order shows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from .._dtypes import DType
from .._kernels import ir
from .._kernels.element import Cell, Elements
from .._kernels.folds import Fold, Total, as_fold
from .._kernels.ir import Value
from .._kernels.operation import Operation
from .._kernels.reducers import Accumulator, Reducer, Term
from .._layout import Layout, pieces
from .cpu.loops import lanes_before
from .engine import Engine, View

_GPU_THREADS = 64
_GPU_BLOCK = 16  # terms that a thread loads at once, so that it waits for memory once for them
_CPU_TILE = 256  # lines that are worth a group
_LAUNCH_ITERATIONS = 1 << 15  # so that no driver stops a loop, and a signal is soon handled


@contextlib.contextmanager
def _own_lines(index: DType) -> Iterator[Value]:
    lines, share = ir.parameter(index), ir.parameter(index)
    first = (ir.group_number().to(index) * ir.group_size() + ir.thread_number().to(index)) * share
    with ir.count(first, ir.smaller(first + share, lines)) as line:
        yield line


def _launch(
    engine: Engine, recipe: tuple[Any, ...], lines: int, views: list[View], *given: int
) -> None:
    threads, share = (_GPU_THREADS, 1) if engine.is_gpu else (1, _CPU_TILE)
    groups, buffers = pieces(lines, threads * share), [view.buffer for view in views]
    recipe = (*recipe, engine.index_dtype)
    engine.dispatch(recipe, groups, buffers, *given, lines, share, threads=threads)


def _dense_copy(engine: Engine, source: View) -> View:
    result = engine.empty(source.layout.shape, source.dtype)
    engine.copy(source, result)
    return result


def _steps(operation: Operation, index: DType) -> None:
    slabs = Elements(operation.dtype)
    length, width, start, stop = (ir.parameter(index) for _ in range(4))
    with _own_lines(index) as line:
        first = line // width * length * width + line % width
        total = Cell(slabs[first + (start - 1) * width])
        block = _GPU_BLOCK if ir.group_size() > 1 and not operation.iterations else 1
        with ir.count(start, stop, block) as step:
            places = [first + ir.smaller(step + n, stop - 1) * width for n in range(block)]
            for n, (at, term) in enumerate([(at, slabs[at]) for at in places]):
                total.set(operation.trace([total.get(), term]))
                with ir.when(step + n < stop if n else None):
                    slabs[at] = total.get()


def accumulate(engine: Engine, operands: list[View], operation: Any) -> View:
    """The running results of any operation, along the middle axis of three."""
    result = _dense_copy(engine, operands[0])
    count, length, width = result.layout.shape
    stretch = _LAUNCH_ITERATIONS // (1 + operation.iterations)
    for start in range(1, length, stretch):
        given = length, width, start, min(start + stretch, length)
        _launch(engine, (_steps, operation), count * width, [result], *given)
    return result


def _by_vectors(fold: Fold, slabs: Elements, start: Value, stop: Value, lanes: int) -> Term:
    """The total of neighbouring terms."""
    running, whole = Accumulator(fold.adds, lanes, plain=True), ir.Lanes(lanes, 1)
    filled = start + (stop - start & -lanes)
    with ir.count(start, filled, lanes) as at:
        running.add(fold.enter(slabs.load(at, 1, whole), ()))
    with ir.when(filled < stop):
        last = fold.enter(slabs.load(filled, 1, whole._replace(active=stop - filled)), ())
        running.add(fold.adds.term(last, lanes_before(stop - filled, lanes)))
    return running.of_lanes(lanes)


def segment_lanes(engine: Engine, reducer: Reducer, layout: Layout) -> int:
    """Terms that are taken at once. They must be neighbours, and their order must not show."""
    is_free = layout.strides[1] == 1 and as_fold(reducer).rounded is None
    return max(1, engine.vector_bytes() // reducer.dtype.itemsize) if is_free else 1


def _segments(reducer: Reducer, is_vector: bool, continues: bool, lanes: int, index: DType) -> None:
    totals, slabs, starts, stops = map(Elements, (reducer.dtype, reducer.dtype, index, index))
    count, width, offset, slab_step, step, column_step = (ir.parameter(index) for _ in range(6))
    with _own_lines(index) as line:
        segment, first = line, offset
        if not is_vector:
            segment = line // width % count
            first = offset + line // width // count * slab_step + line % width * column_step
        start, fold = starts[segment], as_fold(reducer)
        total = Cell(
            fold.enter([totals[line] if continues else slabs[first + start * step]], ())[0]
        )
        start = start + int(not continues)
        stop = ir.larger(stops[segment], start)
        if lanes > 1:
            rest = _by_vectors(fold, slabs, first + start, first + stop, lanes)
            total.set(*fold.adds.combine([total.get()], rest))
        else:
            with ir.count(start, stop) as position:
                term = fold.enter([slabs[first + position * step]], ())
                total.set(*fold.adds.combine([total.get()], term))
        (totals[line],) = fold.finish(Total([total.get()]), ())


def reduce_segments(engine: Engine, operands: list[View], reducer: Any) -> View:
    """Of slabs, and dense starts and stops of short segments along their middle axis.

    A fourth operand has totals to continue. Without one, each segment has at least its first term.
    """
    slabs, starts, stops, *totals = operands
    (outer, _, width), count = slabs.layout.shape, starts.layout.size
    shape = outer, count, width
    result = _dense_copy(engine, *totals) if totals else engine.empty(shape, slabs.dtype)
    given, lines = (count, width, slabs.offset, *slabs.layout.strides), result.layout.size
    lanes = segment_lanes(engine, reducer, slabs.layout)
    recipe = _segments, reducer, lines == count, bool(totals), lanes
    _launch(engine, recipe, lines, [result, slabs, starts, stops], *given)
    return result
