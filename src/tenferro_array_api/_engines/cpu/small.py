"""Programs on small arrays, one step at a time, so that they compile nothing of their own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _dtypes as dtypes
from ... import _layout
from ..._kernels import element
from ..._kernels.nest import nest
from ..._kernels.operation import Operation, conversion
from ..._kernels.program import INDEX, LOAD, SCALAR, Program
from ..._kernels.reducers import Reducer
from ..._layout import Layout, Shape
from ..engine import Kernel, View
from .host import as_numpy, quiet

if TYPE_CHECKING:
    from .engine import CpuEngine

_NAIVE_TERMS = 16  # NumPy adds down a column one by one, which is accurate for only so many


def _one_step_kernel(
    engine: CpuEngine, operation: Operation, kinds: tuple[Any, ...]
) -> tuple[Kernel, int]:
    steps = [
        (SCALAR, d) if kind is None else (LOAD, kind) for kind, d in zip(kinds, operation.operands)
    ]
    program = Program((*steps, (operation, *range(len(steps)))), (len(steps),))
    accesses = len(program.access_dtypes)
    loops = nest([_layout.dense((2,))] * accesses, None, 0)
    return engine.schedule(program, loops, 0, False).kernel, accesses


def apply(
    engine: CpuEngine, operation: Operation, operands: Sequence[Any], shape: Shape, *table: Any
) -> np.ndarray:
    """A dense result. Operands are arrays that broadcast to ``shape``, or Python scalars."""
    result = np.empty(shape, operation.dtype)
    if operation.host is not None or operation is conversion(operation.dtype):
        typed = [
            cast(engine, np.asarray(x, None if isinstance(x, np.ndarray) else dtype), dtype)
            for x, dtype in zip(operands, operation.operands)
        ]
        result[...] = quiet().run(operation.host, *typed) if operation.host else typed[0]
        return result
    return run_kernel(engine, operation, operands, result, table)


def run_kernel(
    engine: CpuEngine, operation: Operation, operands: Sequence[Any], result: np.ndarray, table: Any
) -> np.ndarray:
    arrays, kinds, scalars = [], [], []
    for x, dtype in zip(operands, operation.operands):
        if isinstance(x, np.ndarray):
            if x.shape != result.shape or not x.flags.c_contiguous:
                x, spread = np.empty(result.shape, x.dtype), x
                x[...] = spread
            arrays.append(x)
            kinds.append(x.dtype)
        else:
            scalars += (x.real, x.imag) if dtype.kind == "c" else (x,)
            kinds.append(None)
    size = result.size
    with engine.lock:
        kernel, accesses = engine.plans.get(_one_step_kernel, engine, operation, tuple(kinds))
        if size:
            arguments = [*scalars, *[0] * accesses, size, size, 1]
            engine.launch(kernel, 1, [*arrays, result, *table], arguments)
    return result


def cast(engine: CpuEngine, x: np.ndarray, dtype: dtypes.DType) -> np.ndarray:
    if x.dtype == dtype:
        return x
    if x.dtype.kind in "fc" and dtype.kind in "iu":
        # What NumPy gives for a value out of range depends on the processor and the array's size.
        return run_kernel(engine, conversion(dtype), [x], np.empty(x.shape, dtype), ())
    return quiet().run((x.real if dtype.kind == "f" else x).astype, dtype, "C")


def fold(reducer: Reducer, x: np.ndarray, axes: Shape, keepdims: bool) -> np.ndarray:
    """By NumPy, in a way that keeps float sums accurate."""
    dtype = carried = reducer.dtypes[0]
    if reducer.is_float_sum and not (
        x.flags.c_contiguous and (*axes, x.ndim)[0] + len(axes) == x.ndim
    ):
        if dtypes.component(dtype) is dtypes.float32:
            carried = dtypes.promote(dtype, dtypes.float64)
        elif math.prod([x.shape[axis] for axis in axes]) > _NAIVE_TERMS:
            kept = [axis for axis in range(x.ndim) if axis not in axes]
            rows = np.ascontiguousarray(x.transpose(*kept, *axes))
            totals = fold(reducer, rows, tuple(range(len(kept), x.ndim)), False)
            return np.expand_dims(totals, axes) if keepdims else totals
    total = quiet().run(reducer.host.reduce, x, axes, carried, out=..., keepdims=keepdims)
    if carried is dtype and total.flags.c_contiguous:
        return total  # type: ignore[no-any-return]
    return quiet().run(total.astype, dtype, "C")  # type: ignore[no-any-return]


def _locate(reducer: Reducer, x: np.ndarray, index: np.ndarray, axes: Shape) -> list[np.ndarray]:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    rows = [y.transpose(*kept, *axes).reshape(*shape, -1) for y in (x, index)]
    best = getattr(rows[0], reducer.name)(axis=-1, keepdims=True)
    return [np.expand_dims(np.take_along_axis(y, best, -1)[..., 0], axes) for y in rows]


def interpret(
    engine: CpuEngine,
    program: Program,
    layouts: Sequence[Layout],
    reduced: Shape | None,
    buffers: Sequence[Any],
    offsets: Sequence[int],
    scalars: Sequence[Any],
) -> None:
    shape, values = layouts[0].shape, []
    accesses, tables = zip(buffers, layouts, offsets), iter(buffers[len(layouts) :])
    numbers = iter(scalars)

    def array(dtype: dtypes.DType) -> np.ndarray:
        buffer, layout, offset = next(accesses)
        return as_numpy(View(buffer, dtype, layout, offset))

    value: Any
    for head, *rest in program.steps:
        if head == LOAD:
            value = array(rest[0])
        elif head == INDEX:
            _, layout, offset = next(accesses)
            moves = map(np.multiply, np.indices(shape, sparse=True), layout.strides)
            value = np.asarray(sum(moves, offset), rest[0])
        elif head == SCALAR:
            parts = [next(numbers) for _ in range(element.part_count(rest[0]))]
            value = complex(*parts) if len(parts) == 2 else parts[0]
        else:
            table = [] if head.table is None else [next(tables)]
            value = apply(engine, head, [values[number] for number in rest], shape, *table)
        values.append(value)
    for number in program.stores:
        array(program.dtype_of(number))[...] = values[number]
    for reducer, *members in program.folds:
        assert reduced is not None
        term = [cast(engine, values[n], dtype) for n, dtype in zip(members, reducer.dtypes)]
        if reducer.host is None:
            totals = _locate(reducer, term[0], term[1], reduced)
        else:
            totals = [fold(reducer, term[0], reduced, keepdims=True)]
        for total, dtype in zip(totals, reducer.dtypes):
            buffer, layout, offset = next(accesses)
            as_numpy(View(buffer, dtype, _layout.unbroadcast(layout), offset))[...] = total
