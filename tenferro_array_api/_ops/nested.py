"""Nested lists that hold tensors, which stay on their device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _dtypes as dtypes
from .. import _layout
from .._core import bind, tensor, tracking, transfer
from .._core.storage import Window
from .._core.tensor import Result, Tensor
from .._dtypes import FORMATS, DType
from .._layout import MAX_RANK, Layout, Shape
from ..errors import DTypeError, ShapeError


def holds_tensor(value: object, depth: int = 0) -> bool:
    if not isinstance(value, (list, tuple)):
        return False
    if depth > MAX_RANK:
        raise ShapeError("asarray", f"the sequences are nested more than {MAX_RANK} deep")
    for item in value:
        if isinstance(item, Tensor) or (type(item) is not float and holds_tensor(item, depth + 1)):
            return True
    return False


def with_numbers(value: object, found: list[Tensor], depth: int = 0) -> object:
    """With scalars in place of 0-d CPU tensors, which ``found`` gets along with all the others."""
    if isinstance(value, Tensor):
        found.append(value)
        if not is_number(value):
            return value
        number = transfer.item(value)
        return number if value._storage.format.python_type else value._dtype.type(number)
    if isinstance(value, (list, tuple)) and holds_tensor(value, depth):
        return [with_numbers(item, found, depth + 1) for item in value]
    return value


def is_number(x: Tensor) -> bool:
    return x._graph.is_host and not x._layout.rank and not tracking.follows(x)


def _collect(op: str, value: Any, as_part: Callable[[object], Any], parts: list[Tensor]) -> Shape:
    if not holds_tensor(value):
        parts.append(as_part(value))
        return parts[-1]._layout.shape
    shapes = [_collect(op, item, as_part, parts) for item in value]
    if shapes.count(shapes[0]) < len(shapes):
        raise ShapeError(op, f"the items are inhomogeneous, of shapes {sorted(set(shapes))}")
    return (len(shapes), *shapes[0])


def common_dtype(parts: list[Tensor]) -> DType:
    if all(part._dtype is parts[0]._dtype for part in parts):
        return parts[0]._dtype
    return dtypes.promote(*dict.fromkeys([part._dtype for part in parts]))


def joined(
    op: str, value: object, wanted: DType | None, as_part: Callable[[object], Any]
) -> Result:
    """One tensor, where those in ``value`` meet. ``as_part`` makes tensors of its other data."""
    parts: list[Tensor] = []
    layout = _layout.dense(_collect(op, value, as_part, parts))
    graph, placed = transfer.meeting_place(op, parts)
    dtype = common_dtype(parts) if wanted is None else wanted
    if dtype.kind not in "bc" and any(part._storage.format.is_complex for part in parts):
        raise DTypeError(op, f"cannot convert complex values to {dtype}")
    graph.engine.require_room(op, layout.size, dtype)
    pieces: list[tuple[Window, Layout, int]] = []
    start = 0
    for part in parts:
        if part._layout.size:
            pieces.append((transfer.bring(op, part, graph), part._layout.plain(), start))
        start += part._layout.size
    whole = graph.allocate(FORMATS[dtype], layout)
    bind.assemble(graph, whole, pieces)
    return tensor.of(graph, whole, placed)
