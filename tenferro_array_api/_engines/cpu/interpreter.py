"""Runs a program a step at a time, by NumPy or by stock kernels, with the bits of its own kernel."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType
from ..._kernels import element
from ..._kernels.folds import as_fold
from ..._kernels.operation import Operation, conversion
from ..._kernels.program import INDEX, LOAD, SCALAR, single_step
from ..._kernels.reducers import Reducer, reducer
from ..._kernels.scans import Scan
from ..._layout import Shape
from ..engine import Engine, View
from ..fused import Call, Permit
from .host import as_numpy, layout_of, quiet, range_checked


def _by_kernel(engine: Engine, operation: Operation, operands: list[Any], tables: list[Any]) -> Any:
    """The stock kernel takes dense arrays of one shape, and scalars."""
    arrays = [x for x in operands if x.ndim]
    shape = np.broadcast_shapes(*[x.shape for x in arrays])
    result = np.empty(shape, operation.dtype)
    arrays = [
        np.ascontiguousarray(x if x.shape == shape else np.broadcast_to(x, shape)) for x in arrays
    ]
    numbers: list[Any] = []
    for x in operands:
        if not x.ndim:
            numbers += [x.real.item(), x.imag.item()][: element.part_count(x.dtype)]
    leaves = [(LOAD if x.ndim else SCALAR, dtypes.CANONICAL[x.dtype]) for x in operands]
    layouts = [_layout.dense((int(result.size),))] * (len(arrays) + 1)
    buffers = [*arrays, result, *tables]
    engine.run(single_step(operation, *leaves), layouts, None, buffers, [0] * len(layouts), numbers)
    return result


def _apply(engine: Engine, operation: Operation, operands: list[Any], tables: list[Any]) -> Any:
    is_copy = operation is conversion(operation.dtype)
    if operation.host is None and not is_copy:
        return _by_kernel(engine, operation, operands, tables)
    typed = [cast(engine, x, dtype) for x, dtype in zip(operands, operation.operands)]
    return typed[0] if is_copy else operation.host(*typed)


def cast(engine: Engine, x: Any, dtype: DType) -> Any:
    if x.dtype == dtype:
        return x
    if x.dtype.kind in "fc" and dtype.kind in "iu":
        # What NumPy gives for a value out of range depends on the processor and the array's size.
        return _by_kernel(engine, conversion(dtype), [x], [])
    return (x.real if dtype.kind == "f" else x).astype(dtype)


def scan(engine: Engine, rule: Scan, x: np.ndarray, axis: int) -> np.ndarray | None:
    """By NumPy, unless the kernel's bits would differ: if a total leaves its dtype's range."""
    if rule.name == "prod" and rule.dtype.kind == "c":
        return None  # NumPy may fuse the roundings of a complex product
    if (host := reducer(rule.name, rule.dtype).host) is None:
        return None
    terms = quiet().run(cast, engine, x, rule.dtype)
    try:
        totals = range_checked().run(host.accumulate, terms, axis, rule.carried[0])
    except FloatingPointError:
        return None
    return quiet().run(totals.astype, rule.dtype, "C", copy=False)


def _located(name: str, x: np.ndarray, index: np.ndarray, axes: Shape) -> list[np.ndarray]:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    rows = [y.transpose(*kept, *axes).reshape(*shape, -1) for y in (x, index)]
    best = getattr(rows[0], name)(axis=-1, keepdims=True)
    return [np.expand_dims(np.take_along_axis(y, best, -1)[..., 0], axes) for y in rows]


def _is_numpys(reducer: Reducer) -> bool:
    return reducer.host is not None or reducer.follow is not None


class _Interpretation:
    """Each step's value is a NumPy array or scalar that broadcasts to the program's shape."""

    def __init__(self, engine: Engine, call: Call) -> None:
        self._engine, self._fused, self._operand = engine, call.fused, call.operand
        self._layouts, self._buffers, self._offsets = call.layouts, call.buffers, call.offsets
        self._values: list[Any] = []
        self._folded: dict[int, Any] = {}

    def _array(self, access: int, dtype: DType) -> Any:
        layout = _layout.unbroadcast(self._layouts[access])
        return as_numpy(View(self._buffers[access], dtype, layout, self._offsets[access]))

    def _positions(self, access: int, dtype: DType) -> Any:
        layout = _layout.unbroadcast(self._layouts[access])
        moves = map(np.multiply, np.indices(layout.shape, sparse=True), layout.strides)
        return np.asarray(sum(moves, self._offsets[access]), dtype)

    def run(self, scalars: list[Any], permit: Permit | None) -> None:
        program, values = self._fused.program, self._values
        access, table, scalar = 0, len(self._layouts), 0
        for step in program.steps:
            head = step[0]
            if isinstance(head, Operation):
                tables = [] if head.table is None else [self._buffers[table]]
                values.append(_apply(self._engine, head, [values[n] for n in step[1:]], tables))
                table += len(tables)
            elif head == SCALAR:
                parts = scalars[scalar : scalar + element.part_count(step[1])]
                values.append(step[1].type(complex(*parts) if len(parts) > 1 else parts[0]))
                scalar += len(parts)
            elif head in (LOAD, INDEX):
                values.append((self._array if head == LOAD else self._positions)(access, step[1]))
                access += 1
            else:
                values.append(self._fold(step[2], scalars))
        for number in range(len(program.folds)):
            self._fold(number, scalars)
        self._store(access, permit)

    def _store(self, first: int, permit: Permit | None) -> None:
        program = self._fused.program
        targets = [
            self._array(first + n, program.dtype_of(s)) for n, s in enumerate(program.stores)
        ]
        results = [self._values[step] for step in program.stores]
        if permit is not None and len(results) > 1:
            results = [x if x.base is None else x.copy() for x in results]  # as when two swap
        storing = map(operator.setitem, targets, itertools.repeat(...), results)
        if permit is not None:
            if permit.is_void:
                return
            permit.is_used = True
        list(storing)  # in one call, which no signal handler interrupts

    def _fold(self, number: int, scalars: list[Any]) -> Any:
        if number in self._folded:
            return self._folded[number]
        program, axes, shape = (
            self._fused.program,
            self._fused.reduced or (),
            self._layouts[0].shape,
        )
        reducer, fold = program.folds[number][0], as_fold(program.folds[number][0])
        later = program.reducers[number:]
        first = len(self._layouts) - sum([len(one.dtypes) for one in later])
        results = [self._array(first + n, dtype) for n, dtype in enumerate(fold.dtypes)]
        terms = [self._values[step] for step in program.folds[number][1:]]
        terms = [x if x.shape == shape and x.ndim else np.broadcast_to(x, shape) for x in terms]
        if fold.rounded is not None or not (isinstance(reducer, Reducer) and _is_numpys(reducer)):
            divisors = scalars[len(scalars) - sum([one.divisor_count for one in later]) :]
            leaves = [(LOAD, dtypes.CANONICAL[x.dtype]) for x in terms]
            layouts = [*map(layout_of, terms), self._layouts[first]]
            buffers, offsets = [*terms, *results], [0] * len(layouts)
            self._engine.run(
                single_step(reducer, *leaves),
                layouts,
                axes,
                buffers,
                offsets,
                divisors[: fold.divisor_count],
                self._operand,
            )
        elif reducer.host is None:
            results[0][...], results[1][...] = _located(reducer.name, terms[0], terms[1], axes)
        else:
            x = cast(self._engine, terms[0], reducer.dtype)
            reducer.host.reduce(x, axes, reducer.dtype, results[0], True)
        self._folded[number] = results[-1]
        return results[-1]


def interpret(engine: Engine, call: Call, permit: Permit | None) -> None:
    launched = engine.kernels_launched
    quiet().run(_Interpretation(engine, call).run, call.scalars, permit)
    engine.kernels_launched = launched + 1  # one program, however it runs
