"""Elementwise functions: the dtypes and the device of a call, and then its node."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from mypy_extensions import i64

from .. import _dtypes as dtypes
from .. import _layout
from .._core import bind, tensor, transfer
from .._core.devices import destination
from .._core.graph import Graph
from .._core.primitive import Map, copy_as, map_of
from .._core.tensor import Result, Tensor
from .._dtypes import FORMATS, DType
from .._kernels import functions
from .._kernels.operation import Function, Operation, Rule
from .._layout import Layout
from ..errors import DTypeError, ScalarOverflowError
from .arguments import as_tensor
from .overloads import CODE_BITS, Overloads, overloads_of, scalar_code

_WHERE: Final = overloads_of(functions.where)


def _scalar_code(op: str, x: object) -> i64:
    """Negative unless it is Python's or NumPy's."""
    code = scalar_code(x)
    if code < 0 and isinstance(x, np.generic):
        return FORMATS[dtypes.as_dtype(op, x.dtype)].code
    return code


def _prepare(
    function: Overloads, values: list[object], home: Graph | None
) -> tuple[Map, Graph, bool]:
    """The primitive, its device, and whether that is placed. ``values`` become its operands."""
    graph, placed, is_mixed, has_scalars = home, False, False, False
    signature: i64 = 0
    for place in range(i64(len(values))):
        x = values[place]
        if isinstance(x, Tensor):
            code, placed = x._storage.format.code, placed or x._placed
            if x._graph is not graph:
                is_mixed = graph is not None
                graph = x._graph
        else:
            code, has_scalars = _scalar_code(function.name, x), True
            if code < 0:
                values[place] = as_tensor(function.name, x)
                return _prepare(function, values, home)
        signature = signature << CODE_BITS | code
    if graph is None:
        graph, placed = destination(None)
    elif is_mixed:
        graph = home or transfer.meeting_place(function.name, values)[0]
        values[:] = [transfer.bring(function.name, x, graph) for x in values]
    is_wide = graph.has_float64 or (has_scalars and dtypes.exceed_float32(values))
    primitive = function.resolve(signature << 1 | i64(is_wide), len(values))
    if has_scalars and not _convert_scalars(function, primitive, values):
        return _prepare(function, values, home)
    return primitive, graph, placed


def _convert_scalars(function: Overloads, primitive: Map, values: list[Any]) -> bool:
    """False if a comparison's integer was out of range, and has become an infinity."""
    for place in range(i64(len(values))):
        if not isinstance(x := values[place], Tensor):
            format = primitive.scalar_formats[place]
            number = x if scalar_code(x) >= 0 else x.item()
            try:
                values[place] = dtypes.as_number(primitive.name, number, format)
            except ScalarOverflowError:
                if function.function.rule is not Rule.COMPARISON or format.kind not in "iu":
                    raise
                values[place] = math.inf if isinstance(number, int) and number > 0 else -math.inf
                return False
    return True


def apply(function: Function, *operands: object) -> Result:
    """Operands are tensors, scalars or host data."""
    return apply_to(overloads_of(function), list(operands))


def apply_to(function: Overloads, operands: list[object]) -> Result:
    primitive, graph, placed = _prepare(function, operands, None)
    return _run(primitive, operands, graph, placed, None)


def joint_layout(op: str, operands: list[Any]) -> Layout:
    """Of an elementwise result. It keeps the memory order on which its full-size operands agree."""
    plain, is_row_major = _layout.ELEMENT, True
    for x in operands:
        if isinstance(x, Tensor):
            plain = _layout.common(op, plain, x._layout)
            is_row_major = is_row_major and x._layout.is_row_major
    if is_row_major:
        return plain
    return _layout.agreed([x._layout for x in operands if isinstance(x, Tensor)], plain)


def _run(
    primitive: Map, operands: list[object], graph: Graph, placed: bool, layout: Layout | None
) -> Result:
    format = primitive.format
    if layout is None:
        layout = joint_layout(primitive.name, operands)
    if not layout.size:
        return tensor.uninitialised(graph, layout.shape, format.dtype, placed)
    if layout.size * format.itemsize > graph.costs.max_unstored_bytes:
        graph.engine.require_room(primitive.name, layout.size, format.dtype)
    return tensor.of(graph, bind.bind(graph, primitive, operands, format, layout, layout), placed)


def run(
    op: Operation,
    operands: Sequence[object],
    graph: Graph,
    placed: bool,
    layout: Layout | None = None,
    table: Tensor | None = None,
) -> Result:
    """Operands are tensors on ``graph``'s device, or scalars that suit their dtypes.

    A packed ``layout`` sets the result's. The operation's ``table`` is the whole of that storage.
    """
    given = list(operands)
    if layout is None:
        layout = joint_layout(op.name, given)
    _require_broadcast(op.name, given, layout)
    if table is not None:
        given.insert(0, tensor.whole(table))
    return _run(map_of(op), given, graph, placed, layout)


def _require_broadcast(op: str, operands: list[object], layout: Layout) -> None:
    for x in operands:
        if isinstance(x, Tensor):
            _layout.spread(op, x._layout, layout)


def promoted(graph: Graph, a: DType | type, b: DType | type) -> DType:
    """The dtype of their sum on a device."""
    common = dtypes.promote(a, b)
    is_usual = graph.has_float64 or not dtypes.take_default_float((a, b))
    return common if is_usual else graph.engine.default_dtype(common)


def cast(x: Tensor, dtype: DType) -> Result:
    """``x`` itself if it has that dtype."""
    return x if x._dtype is dtype else copy(x, dtype)


def as_computed(x: Tensor) -> Result:
    """float16 as float32, for work of several steps that is `rounded` once."""
    return copy(x, dtypes.computed(x._dtype)) if x._dtype is dtypes.float16 else x


def rounded(result: Tensor, dtype: DType) -> Result:
    """The result of such work, if the common dtype of its operands was ``dtype``."""
    is_widened = dtype is dtypes.float16 and result._dtype is dtypes.computed(dtype)
    return copy(result, dtype) if is_widened else result


def copy(x: Tensor, dtype: DType | None = None, layout: Layout | None = None) -> Result:
    """It is a value only if ``x`` is. A ``layout`` has the shape of ``x``."""
    primitive = copy_as(x._dtype if dtype is None else dtype)
    result: Tensor = _run(primitive, [x], x._graph, x._placed, layout)
    result._is_value = x._is_value
    return result


def _write(target: Tensor, primitive: Map, operands: list[object], op: str) -> None:
    _require_broadcast(op, operands, target._layout)
    if target._layout.size:
        bind.write(target._graph, target, primitive, operands)


def assign(op: str, target: Tensor, value: object) -> None:
    """Copy a scalar, or a tensor on the same device that broadcasts to ``target``."""
    tensor.require_writable(op, target)
    if isinstance(value, Tensor) and value._storage is target._storage:
        if value._offset == target._offset and value._layout.equals(target._layout):
            return
    _write(target, copy_as(target._dtype), [value], op)


def apply_into(function: Overloads, operands: list[object], target: Tensor) -> Result:
    """``target``, written, if it has the result's device and dtype. Else the result, for `assign`."""
    primitive, graph, placed = _prepare(function, operands, None)
    if graph is not target._graph or primitive.format is not target._storage.format:
        return _run(primitive, operands, graph, placed, None)
    tensor.require_writable(function.name, target)
    _write(target, primitive, operands, function.name)
    return target


def update(function: Overloads, target: Tensor, others: list[object]) -> Result:
    """``target = function(target, *others)``, in place."""
    tensor.require_writable(function.name, target)
    graph = target._graph
    operands: list[object] = [target]
    for x in others:
        operands.append(x if target._placed else unplaced(x, graph))
    primitive = _prepare(function, operands, graph)[0]
    if primitive.format is target._storage.format:
        _write(target, primitive, operands, primitive.name)
    else:
        require_storable(function.name, primitive.format.dtype, target)
        assign(function.name, target, _run(primitive, operands, graph, target._placed, None))
    return target


def require_storable(op: str, dtype: DType, target: Tensor) -> None:
    if not np.can_cast(dtype, target._dtype, "same_kind"):
        raise DTypeError(op, f"cannot cast the {dtype} result to the target's {target._dtype}")


def unplaced(value: object, graph: Graph) -> Any:
    """A value on its way into an array that is not placed, which never moves."""
    if isinstance(value, Tensor) and value._graph is not graph:
        return transfer.move("assignment", value, graph, placed=False)
    return value


def where(condition: object, yes: object, no: object) -> Result:
    return apply_to(_WHERE, [condition, yes, no])
