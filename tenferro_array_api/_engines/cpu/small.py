"""Programs on small arrays, one step at a time, so that they compile nothing of their own."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _dtypes as dtypes
from ... import _layout
from ..._kernels import element
from ..._kernels.folds import Fold, rounded_dtype
from ..._kernels.nest import nest
from ..._kernels.operation import Operation, conversion
from ..._kernels.program import INDEX, LOAD, SCALAR, Program, single_step
from ..._kernels.reducers import Reducer
from ..._kernels.scans import Scan
from ..._layout import Layout, Shape
from ..engine import View
from .host import as_numpy, layout_of, quiet, range_checked
from .schedule import Stores

if TYPE_CHECKING:
    from .engine import CpuEngine

# For kernels that are too brief to be worth releasing the GIL.
_BriefKernel = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int32)


def _one_step(
    engine: CpuEngine, operation: Operation, kinds: tuple[Any, ...]
) -> Callable[..., Any]:
    """The operation as a function of arrays of these dtypes, or of scalars for None, and tables."""
    steps = [
        (SCALAR, d) if kind is None else (LOAD, kind) for kind, d in zip(kinds, operation.operands)
    ]
    program = single_step(operation, *steps)
    offsets = (0,) * len(program.access_dtypes)
    loops = nest([_layout.dense((2,))] * len(offsets), None, 0)
    kernel, dtype = engine.schedule(program, loops, 0, Stores.ANYWHERE).kernel, operation.dtype
    function = _BriefKernel(kernel.handle[0])
    arrays = [n for n, kind in enumerate(kinds) if kind is not None]
    scalars = [
        (n, operation.operands[n].kind == "c") for n, kind in enumerate(kinds) if kind is None
    ]

    def call(*operands: Any) -> np.ndarray:
        inputs = [operands[n] for n in arrays]
        numbers: list[Any] = []
        shape = inputs[0].shape if inputs else ()
        for x in inputs:
            if x.shape != shape or not x.flags.c_contiguous:
                inputs = [np.array(x, order="C") for x in np.broadcast_arrays(*inputs)]
                shape = inputs[0].shape
                break
        for n, is_complex in scalars:
            numbers += (operands[n].real, operands[n].imag) if is_complex else (operands[n],)
        result = np.empty(shape, dtype)
        if size := result.size:
            addresses = map(id, (*inputs, result, *operands[len(kinds) :]))
            function(kernel.parameters.pack(*addresses, *numbers, *offsets, size, size, 1), 0)
            engine.kernels_launched += 1
        return result

    return call


def _kernel_function(engine: CpuEngine, operation: Operation, kinds: tuple[Any, ...]) -> Any:
    with engine.lock:
        return engine.plans.get(_one_step, engine, operation, kinds)


def shortcut(engine: CpuEngine, operation: Operation, given: tuple[Any, ...]) -> Any:
    """A function that takes NumPy arrays and Python scalars of these types as they are, if any."""
    host, kinds = operation.host, tuple(None if isinstance(kind, type) else kind for kind in given)
    if host is None:
        is_plain = all(k is not None or d.kind in "fc" for k, d in zip(kinds, operation.operands))
        return _kernel_function(engine, operation, kinds) if is_plain else None
    try:
        loop = host.resolve_dtypes((*(dtypes.bool_ if k is bool else k for k in given), None))
    except (AttributeError, TypeError):
        return None
    return host if loop == (*operation.operands, operation.dtype) else None


def apply(
    engine: CpuEngine, operation: Operation, operands: Sequence[Any], shape: Shape, *table: Any
) -> np.ndarray:
    """A new, dense result. Operands are arrays that broadcast to ``shape``, or Python scalars."""
    is_copy = operation is conversion(operation.dtype)
    if operation.host is None and not is_copy:
        kinds = tuple([x.dtype if isinstance(x, np.ndarray) else None for x in operands])
        values = _kernel_function(engine, operation, kinds)(*operands, *table)
    else:
        typed = [
            cast(engine, x, dtype) if isinstance(x, np.ndarray) else np.asarray(x, dtype)
            for x, dtype in zip(operands, operation.operands)
        ]
        values = typed[0] if is_copy else np.asarray(quiet().run(operation.host, *typed))
    if values.shape == shape and values.flags.c_contiguous and values is not operands[0]:
        return values
    result = np.empty(shape, operation.dtype)
    result[...] = values
    return result


def cast(engine: CpuEngine, x: np.ndarray, dtype: dtypes.DType) -> np.ndarray:
    if x.dtype == dtype:
        return x
    if x.dtype.kind in "fc" and dtype.kind in "iu":
        # What NumPy gives for a value out of range depends on the processor and the array's size.
        return _kernel_function(engine, conversion(dtype), (x.dtype,))(x)
    return quiet().run((x.real if dtype.kind == "f" else x).astype, dtype, "C")


def fold(reducer: Reducer, x: np.ndarray, axes: Shape, keepdims: bool) -> np.ndarray:
    """By NumPy, for a reducer whose result does not depend on the order of its terms."""
    total = quiet().run(reducer.host.reduce, x, axes, reducer.dtype, out=..., keepdims=keepdims)
    return np.asarray(total, order="C")


def _one_total(
    engine: CpuEngine, fold: Fold, axes: Shape, own: Layout, dtype: dtypes.DType, *given: Layout
) -> Callable[..., None]:
    """The fold as a function of its arrays, the result's last, and its divisors."""
    program = single_step(fold, *[(LOAD, dtype)] * len(given))
    written = _layout.reduced(own.shape, axes)
    layouts = tuple(_layout.broadcast("", layout, own.shape) for layout in (*given, written))
    launch = engine.schedule(program, nest(layouts, axes, 0, own), written.size, Stores.ANYWHERE)
    function, offsets = _BriefKernel(launch.kernel.handle[0]), [0] * len(layouts)
    pack, arguments = launch.kernel.parameters.pack, (*offsets, *launch.arguments)

    def call(arrays: list[np.ndarray], divisors: Sequence[float]) -> None:
        if launch.groups > 1:
            engine.run(program, layouts, axes, arrays, list(offsets), list(divisors), own)
        else:
            function(pack(*map(id, arrays), *divisors, *arguments), 0)
            engine.kernels_launched += 1

    return call


def total(
    engine: CpuEngine,
    fold: Fold,
    operands: list[np.ndarray],
    own: Layout,
    axes: Shape,
    shape: Shape,
    divisors: Sequence[float],
) -> np.ndarray:
    """By the kernel that large arrays use, in the order that the layout ``own`` gives."""
    result, dtype = np.empty(shape, fold.dtype), dtypes.CANONICAL[operands[0].dtype]
    with engine.lock:
        call = engine.plans.get(
            _one_total, engine, fold, axes, own, dtype, *map(layout_of, operands)
        )
        call([*operands, result], divisors)
    return result


def scan(engine: CpuEngine, rule: Scan, x: np.ndarray, axis: int) -> np.ndarray | None:
    """By NumPy, unless the kernel's bits would differ: if a total leaves its dtype's range."""
    if rule.name == "prod" and rule.dtype.kind == "c":
        return None  # NumPy may fuse the roundings of a complex product
    accumulate = (np.add if rule.name == "sum" else np.multiply).accumulate
    try:
        totals = range_checked().run(accumulate, cast(engine, x, rule.dtype), axis, rule.carried[0])
    except FloatingPointError:
        return None
    return quiet().run(totals.astype, rule.dtype, "C", copy=False)


def _locate(reducer: Reducer, x: np.ndarray, index: np.ndarray, axes: Shape) -> list[np.ndarray]:
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [x.shape[axis] for axis in kept]
    rows = [y.transpose(*kept, *axes).reshape(*shape, -1) for y in (x, index)]
    best = getattr(rows[0], reducer.name)(axis=-1, keepdims=True)
    return [np.expand_dims(np.take_along_axis(y, best, -1)[..., 0], axes) for y in rows]


def can_interpret(program: Program) -> bool:
    ops = [fold[0] for fold in program.folds]
    is_numpys = all(type(op) is Reducer and (op.host or op.follow) for op in ops)
    return is_numpys and rounded_dtype(program.reducers) is None


def interpret(
    engine: CpuEngine,
    program: Program,
    layouts: Sequence[Layout],
    reduced: Shape | None,
    buffers: Sequence[Any],
    offsets: Sequence[int],
    scalars: Sequence[Any],
) -> None:
    shape = layouts[0].shape
    values: list[Any] = []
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
        for member, dtype in zip(totals, reducer.dtypes):
            buffer, layout, offset = next(accesses)
            as_numpy(View(buffer, dtype, _layout.unbroadcast(layout), offset))[...] = member
