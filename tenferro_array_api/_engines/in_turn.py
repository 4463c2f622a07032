"""Running results of any operation, with one thread for each line, as a plain loop gives them."""

from __future__ import annotations

from typing import Any

from .._dtypes import DType
from .._kernels import element, ir
from .._kernels.operation import Operation
from .._layout import pieces
from .engine import Engine, View

_GPU_THREADS = 64
_LAUNCH_ITERATIONS = 1 << 15  # so that no driver stops a loop, and a signal is soon handled


def _steps(operation: Operation, index: DType) -> None:
    slabs = element.Elements(operation.dtype)
    lines, length, width, start, stop = (ir.parameter(index) for _ in range(5))
    line = ir.group_number().to(index) * ir.group_size() + ir.thread_number().to(index)
    with ir.when(line < lines):
        first = line // width * length * width + line % width
        total = element.Cell(slabs[first + (start - 1) * width])
        with ir.count(start, stop) as step:
            total.set(operation.trace([total.get(), slabs[first + step * width]]))
            slabs[first + step * width] = total.get()


def accumulate(engine: Engine, operands: list[View], operation: Any) -> View:
    """Along the middle axis of three."""
    (source,) = operands
    result = engine.empty(source.layout.shape, operation.dtype)
    engine.copy(source, result)
    count, length, width = source.layout.shape
    lines, threads = count * width, _GPU_THREADS if engine.is_gpu else 1
    stretch = _LAUNCH_ITERATIONS // (1 + operation.iterations)
    for start in range(1, length, stretch):
        given = lines, length, width, start, min(start + stretch, length)
        recipe = _steps, operation, engine.index_dtype
        engine.dispatch(recipe, pieces(lines, threads), [result.buffer], *given, threads=threads)
    return result
