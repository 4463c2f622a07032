"""Applies elementwise functions: at once to small CPU arrays, else by deferring them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._dtypes import DType
from .._engines.cpu import small
from .._engines.cpu.engine import CPU
from .._engines.cpu.host import as_numpy
from .._engines.engine import View
from .._fusion import writes
from .._fusion.graph import Graph
from .._fusion.nodes import Node, Ref, Storage
from .._kernels import functions
from .._kernels.operation import Function, Operation, Rule, conversion
from .._layout import Layout
from .._settings import SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST, destination
from .._tensor.tensor import from_small
from ..errors import DTypeError, ScalarOverflowError
from .arguments import as_tensor

_SCALAR_TYPES = frozenset(dtypes.OF_PYTHON_TYPE)
# The Python scalars that leave an array of each kind its dtype.
_EXACT_TYPES = (
    {"b": (bool,)} | dict.fromkeys("iu", (bool, int)) | dict.fromkeys("fc", (bool, int, float))
)


def _prepare(
    function: Function, operands: Sequence[Any], graph: Graph | None = None
) -> tuple[Operation, list[Any], Graph, bool]:
    """The operation, its operands as tensors on one device or Python scalars, and that device."""
    name, values = function.name, list(operands)
    given: list[Any] = []
    found, placed, is_mixed = graph, False, False
    for position, x in enumerate(values):
        if not isinstance(x, Tensor):
            if type(x) in _SCALAR_TYPES:
                given.append(type(x))
                continue
            if isinstance(x, np.generic):
                given.append(dtypes.as_dtype(name, x.dtype))
                values[position] = x.item()
                continue
            x = values[position] = as_tensor(name, x)
        own = HOST if x._storage is None else x._storage.graph
        if own is not found:
            found, is_mixed = own, found is not None
        given.append(x._dtype)
        placed = placed or x._placed
    if found is None:
        found, placed = destination(None)
    elif is_mixed:
        found = graph or transfer.meeting_place(name, values)[0]
        values = [transfer.bring(name, x, found) for x in values]
    op = function.resolve(tuple(given), found.engine.has_64_bits)
    for position, x in enumerate(values):
        if not isinstance(x, Tensor):
            try:
                values[position] = dtypes.convert_scalar(name, x, op.operands[position])
            except ScalarOverflowError:
                if function.rule is not Rule.COMPARISON or op.operands[position].kind not in "iu":
                    raise
                values[position] = math.inf if x > 0 else -math.inf
                return _prepare(function, values, graph)
    return op, values, found, placed


def apply(function: Function, *operands: Any) -> Tensor:
    """Operands are tensors, scalars or host data."""
    op, values, graph, placed = _prepare(function, operands)
    result = run(op, values, graph, placed)
    if len(operands) <= 2:
        _remember(function, operands, op, result)
    return result


def _remember(function: Function, operands: Sequence[Any], op: Operation, result: Tensor) -> None:
    """Leave `dispatch` what it needs to repeat a call quickly."""
    given = tuple([x._dtype if isinstance(x, Tensor) else type(x) for x in operands])
    tensors = [x for x in operands if isinstance(x, Tensor)]
    graph, layout = tensor.graph_of(result), result._layout
    if not tensors or op is not function.known(given, graph.engine.has_64_bits):
        return
    if graph is HOST and layout.size < SMALL_SIZE:
        known = (
            function.shortcuts.setdefault(given[0], {}) if len(given) > 1 else function.shortcuts
        )
        if given[-1] not in known and (host := small.shortcut(CPU, op, given)):
            known[given[-1]] = host, op.dtype
    elif layout.size >= max(1, graph.engine.small_size):
        layouts = [x._layout for x in tensors]
        recipe = op, *_layout.align(function.name, *layouts)
        if recipe[1].size:
            graph.engine.recipes.put((function, *given, *layouts), recipe)


def _is_small(layout: Layout, operands: Sequence[Any]) -> bool:
    """A small result of something pending is deferred too, so that reductions can run together."""
    if layout.size >= SMALL_SIZE:
        return False
    for x in operands:
        if isinstance(x, Tensor) and x._small is None and x._storage.node.buffer is None:
            return False
    return True


def _refs(
    op: Operation, operands: Sequence[Any], layouts: Sequence[Layout], result_bytes: int
) -> tuple[tuple[Ref, ...], bool]:
    refs: list[Ref] = []
    is_urgent, spread = False, iter(layouts)
    for x, dtype in zip(operands, op.operands):
        if not isinstance(x, Tensor):
            refs.append((None, dtype, x))
        elif x._storage is not None and not x._storage.sharing:
            refs.append((x._storage.node, next(spread), x._offset))
        else:
            ref, urgent = tensor.ref_of(x, next(spread), result_bytes)
            refs.append(ref)
            is_urgent |= urgent
    return tuple(refs), is_urgent


def run(
    op: Operation,
    operands: Sequence[Any],
    graph: Graph,
    placed: bool,
    layout: Layout | None = None,
    table: Tensor | None = None,
) -> Tensor:
    """Operands are tensors on ``graph``'s device, or scalars that suit their dtypes.

    A packed ``layout`` sets the result's. The operation's ``table`` is the whole of that storage.
    """
    layouts: Any = [x._layout for x in operands if isinstance(x, Tensor)]
    if layout is None:
        layout, layouts = _layout.align(op.name, *layouts)
    else:
        layouts = [_layout.broadcast(op.name, one, layout.shape) for one in layouts]
    engine, size = graph.engine, layout.size * op.dtype.itemsize
    if not size:
        return tensor.uninitialised(graph, layout.shape, op.dtype, placed)
    if graph is HOST and table is None and _is_small(layout, operands):
        return from_small(_compute_small(op, operands, layout), op.dtype, layout, placed)
    if size > engine.max_bytes << 8:
        engine.require_room(op.name, layout.size, op.dtype)
    with engine.lock:
        refs, is_urgent = _refs(op, operands, layouts, size)
        source: Node | None = None
        if table is not None:
            storage = tensor.storage_of(table)
            source = storage.node
            graph.evaluate([source])
            if layout.size < engine.small_size:
                is_urgent = True
            elif storage.is_exposed():
                if source.byte_count < size:
                    source = graph.copy(source.whole())[0]
                else:
                    is_urgent = True
        node = graph.defer(op, refs, layout, source)
        if is_urgent:
            graph.evaluate([node])
            return tensor.from_node(graph, node, placed)
        return tensor.from_pending(graph, node, placed)


def _compute_small(op: Operation, operands: Sequence[Any], layout: Layout) -> np.ndarray:
    values = [tensor.host_array(x) if isinstance(x, Tensor) else x for x in operands]
    result = small.apply(CPU, op, values, layout.shape)
    if layout.is_dense:
        return result
    ordered = as_numpy(View(np.empty(layout.size, op.dtype), op.dtype, layout))
    ordered[...] = result
    return ordered


def cast(x: Tensor, dtype: DType) -> Tensor:
    """``x`` itself if it has that dtype."""
    return x if x._dtype is dtype else copy(x, dtype)


def copy(x: Tensor, dtype: DType | None = None, layout: Layout | None = None) -> Tensor:
    """It is a value only if ``x`` is."""
    result = _copy(x, dtype, layout)
    result._is_value = x._is_value
    return result


def _copy(x: Tensor, dtype: DType | None, layout: Layout | None) -> Tensor:
    if x._small is not None and (layout or x._layout).is_dense:
        is_cast = dtype is not None and dtype is not x._dtype
        values = small.cast(CPU, x._small, dtype) if is_cast else x._small.copy()  # type: ignore[arg-type]
        return from_small(values, dtype or x._dtype, layout or x._layout, x._placed)
    return run(conversion(dtype or x._dtype), (x,), tensor.graph_of(x), x._placed, layout)


def _write(target: Tensor, op: Operation, operands: Sequence[Any]) -> None:
    layout, graph = target._layout, tensor.graph_of(target)
    layouts = [
        _layout.broadcast(op.name, x._layout, layout.shape)
        for x in operands
        if isinstance(x, Tensor)
    ]
    if not layout.size:
        return
    if (
        graph is HOST
        and layout.size < SMALL_SIZE
        and (target._small is not None or _is_small(layout, operands))
    ):
        result = _compute_small(op, operands, _layout.dense(layout.shape))
        if target._small is not None:
            target._small[...] = result
            return
        with CPU.lock:
            as_numpy(tensor.writable(target))[...] = result
        return
    with graph.engine.lock:
        storage = tensor.storage_of(target)
        refs, is_urgent = _refs(op, operands, layouts, 0)
        if is_urgent and storage.is_exposed():
            refs = tuple([_apart(graph, ref, storage) for ref in refs])
        writes.write(storage, layout, target._offset, op, refs, is_urgent)


def _apart(graph: Graph, ref: Ref, target: Storage) -> Ref:
    """Two exposed storages may be the same memory."""
    other = ref[0] and ref[0].name()
    if other is None or other is target or not other.sharing:
        return ref
    is_apart = graph is HOST and not np.may_share_memory(ref[0].buffer, target.node.buffer)
    return ref if is_apart else graph.copy(ref)


def assign(op: str, target: Tensor, value: Any) -> None:
    """Copy a scalar, or a tensor on the same device that broadcasts to ``target``."""
    tensor.require_writable(op, target)
    if isinstance(value, Tensor):
        is_same = value._storage is target._storage is not None and value._offset == target._offset
        if is_same and value._layout is target._layout:
            return
        _layout.broadcast(op, value._layout, target._layout.shape)
    _write(target, conversion(target._dtype), (value,))


def update(function: Function, target: Tensor, *others: Any) -> Tensor:
    """``target = function(target, *others)``, in place."""
    tensor.require_writable(function.name, target)
    graph = tensor.graph_of(target)
    if not target._placed:
        others = tuple([unplaced(x, graph) for x in others])
    op, operands, _, _ = _prepare(function, (target, *others), graph)
    if len(others) < 2:
        _remember(function, (target, *others), op, target)
    if op.dtype is target._dtype:
        _write(target, op, operands)
    else:
        require_storable(function.name, op.dtype, target)
        assign(function.name, target, run(op, operands, graph, target._placed))
    return target


def require_storable(op: str, dtype: DType, target: Tensor) -> None:
    if not np.can_cast(dtype, target._dtype, "same_kind"):
        raise DTypeError(op, f"cannot cast the {dtype} result to the target's {target._dtype}")


def unplaced(value: Any, graph: Graph) -> Any:
    """A value on its way into an array that is not placed, which never moves."""
    if isinstance(value, Tensor) and tensor.graph_of(value) is not graph:
        return transfer.move("assignment", value, graph, placed=False)
    return value


def where(condition: Any, yes: Any, no: Any) -> Tensor:
    if getattr(condition, "_small", None) is not None:
        if (result := _choose_by_numpy(condition, yes, no)) is not None:
            return result
    return apply(functions.where, condition, yes, no)


def _choose_by_numpy(condition: Tensor, *choices: Any) -> Tensor | None:
    """If the result is small and dense, and neither choice needs a conversion that could fail."""
    typed = choices[0] if isinstance(choices[0], Tensor) else choices[1]
    if not isinstance(typed, Tensor):
        return None
    dtype, placed, layouts, values = typed._dtype, condition._placed, [condition._layout], []
    for x in choices:
        if isinstance(x, Tensor):
            if x._small is None or x._dtype is not dtype:
                return None
            placed = placed or x._placed
            layouts.append(x._layout)
            values.append(x._small)
        elif (type(x) is float and dtype is dtypes.float64) or (
            type(x) in _EXACT_TYPES[dtype.kind] and x in (0, 1)
        ):
            values.append(x)
        else:
            return None
    layout = _layout.align("where", *layouts)[0]
    if layout.size >= SMALL_SIZE or not layout.is_dense:
        return None
    chosen = np.asarray(np.where(condition._small, *values), order="C")
    return from_small(chosen, dtype, layout, placed)
