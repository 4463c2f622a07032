"""Indexing and assignment, with NumPy's rules."""

from __future__ import annotations

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._engines.cpu.host import as_numpy, layout_of, quiet
from .._kernels import functions, lookups
from .._layout import Shape
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import DTypeError, IndexingError, ShapeError, TenferroError
from . import creation, elementwise, reductions, views
from .arguments import as_tensor

_BASIC = frozenset((int, slice, type(None), type(...)))
_EXACT_SCALARS = {dtype: kind for kind, dtype in dtypes.OF_PYTHON_TYPE.items()}


class Selection(NamedTuple):
    """A view, and the arrays that index some of its axes."""

    view: Tensor
    arrays: dict[int, Tensor]  # by their first axis; a mask covers as many as it has
    adjacent: bool = True  # else the arrays' axes go first in the result


def _item(item: Any) -> Any:
    """An int, slice, None, Ellipsis or tensor."""
    if isinstance(item, Tensor):
        index = item
    elif isinstance(item, list | tuple | range | np.ndarray | bool | np.bool_):
        try:
            index = as_tensor("index", item if np.size(item) else np.asarray(item, np.int64))
        except (TenferroError, ValueError) as error:
            raise IndexingError("index", str(error)) from None
    else:
        try:
            return operator.index(item)
        except TypeError:
            raise IndexingError("index", f"{type(item).__name__} is not a valid index") from None
    if index._dtype.kind not in "biu":
        raise IndexingError(
            "index", f"arrays used as indices must be integer or boolean, got {index._dtype}"
        )
    return index


def _out_of_bounds(index: Any, axis: int, extent: int) -> IndexingError:
    return IndexingError(
        "index", f"index {index} is out of bounds for axis {axis} with size {extent}"
    )


def _covered(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return len(item._layout.shape) if isinstance(item, Tensor) and item._dtype.kind == "b" else 1


def _under_mask(shape: Shape, axis: int, mask: Shape) -> Shape:
    """A mask's extents are the array's, or 0."""
    if any(own not in (0, extent) for own, extent in zip(mask, shape[axis:])):
        raise IndexingError("index", f"a mask of shape {mask} does not suit {shape} at axis {axis}")
    return (*shape[:axis], *mask, *shape[axis + len(mask) :])


def select(x: Tensor, key: Any) -> Selection:
    items = [
        item if type(item) in (int, slice) or item is None or item is ... else _item(item)
        for item in (key if isinstance(key, tuple) else (key,))
    ]
    old_shape, old_strides, offset = x._layout.shape, x._layout.strides, x._offset
    spare = len(old_shape) - sum(map(_covered, items))
    if spare < 0:
        message = f"too many indices: the array has {len(old_shape)} dimensions"
        raise IndexingError("index", message)
    shape: list[int] = []
    strides: list[int] = []
    arrays: dict[int, Tensor] = {}
    advanced, axis, has_ellipsis = [], 0, False
    for position, item in enumerate(items):
        taken = 0
        if type(item) is int:
            if not -old_shape[axis] <= item < old_shape[axis]:
                raise _out_of_bounds(item, axis, old_shape[axis])
            offset += item % old_shape[axis] * old_strides[axis]
            advanced.append(position)
            axis += 1
        elif type(item) is slice:
            try:
                start, stop, step = item.indices(old_shape[axis])
            except (TypeError, ValueError) as error:
                raise IndexingError("index", str(error)) from None
            shape.append(len(range(start, stop, step)))
            strides.append(step * old_strides[axis])
            offset += start * old_strides[axis]
            axis += 1
        elif item is ...:
            if has_ellipsis:
                raise IndexingError("index", "an index can have only one ellipsis")
            has_ellipsis, taken = True, spare
        else:
            if item is not None:
                taken = _covered(item)
                if item._dtype.kind == "b":
                    old_shape = _under_mask(old_shape, axis, item.shape)
                arrays[len(shape)] = item if taken else views.reshape(item, (1,))
                advanced.append(position)
            if not taken:
                shape.append(1)
                strides.append(0)
        if taken:
            shape += old_shape[axis : axis + taken]
            strides += old_strides[axis : axis + taken]
            axis += taken
    layout = _layout.strided((*shape, *old_shape[axis:]), (*strides, *old_strides[axis:]))
    adjacent = not arrays or advanced[-1] - advanced[0] < len(advanced)
    return Selection(tensor.view_of(x, layout, offset), arrays, adjacent)


def compact(mask: Tensor, values: Tensor | None = None) -> Tensor:
    """The values, or else the flat positions, where a mask of their shape is true."""
    graph, placed = tensor.graph_of(mask), mask._placed or (values is not None and values._placed)
    if not mask._layout.size:
        dtype = graph.engine.index_dtype if values is None else values._dtype
        return tensor.uninitialised(graph, (0,), dtype, placed)
    flat = [
        x if x is None else tensor.computed(views.flatten(views.dense(x))) for x in (mask, values)
    ]
    with graph.engine.lock:
        return tensor.from_view(graph, graph.engine.compact(*flat), placed)  # type: ignore[arg-type]


def nonzero(mask: Tensor) -> list[Tensor]:
    if tensor.graph_of(mask) is HOST and (mask.ndim > 1 or mask._small is not None):
        return [tensor.from_numpy(x, mask._placed) for x in np.nonzero(tensor.host_array(mask))]
    flat, coordinates = compact(mask), []
    for extent in mask.shape[:0:-1]:
        coordinates.append(flat % max(1, extent))
        flat = flat // max(1, extent)
    return [flat, *reversed(coordinates)]


def require_in_bounds(indices: dict[int, Tensor], shape: Shape) -> None:
    """With one round trip for all indices on a GPU."""
    faults = []
    for axis, index in indices.items():
        if index._small is not None:
            if index._layout.size:
                for extreme in (index._small.min(), index._small.max()):
                    if not -shape[axis] <= int(extreme) < shape[axis]:
                        raise _out_of_bounds(extreme, axis, shape[axis])
        else:
            outside = (index < -shape[axis]) | (index >= shape[axis])
            faults.append((axis, outside, reductions.reduce("any", outside, None, False)))
    if faults and functools.reduce(operator.or_, [fault[2] for fault in faults]):
        axis, outside, _ = next(fault for fault in faults if fault[2])
        raise _out_of_bounds(int(compact(outside, indices[axis])[0]), axis, shape[axis])


def _positions(op: str, selection: Selection, checked: bool = False) -> Tensor:
    """Where each selected element lies in the storage."""
    view, at = selection.view, creation.beside(selection.view)
    shape, strides = view._layout.shape, view._layout.strides
    indices = {a: index for a, index in selection.arrays.items() if index._dtype.kind != "b"}
    if not checked:
        require_in_bounds(indices, shape)
    dtype = at.graph.engine.index_dtype
    for axis, index in indices.items():
        index = elementwise.cast(transfer.bring(op, index, at.graph), dtype)
        indices[axis] = (
            index if checked else elementwise.where(index < 0, index + shape[axis], index)
        )
    for axis, mask in selection.arrays.items():
        if mask._dtype.kind == "b":
            indices |= enumerate(nonzero(transfer.bring(op, mask, at.graph)), axis)
    try:
        _layout.broadcast_shapes(op, [index.shape for index in indices.values()])
    except ShapeError as error:
        raise IndexingError(op, f"the index arrays' {error.args[1]}") from None
    total = functools.reduce(operator.add, [index * strides[a] for a, index in indices.items()])
    rest = [axis for axis in range(len(shape)) if axis not in indices]
    before = sum(axis < min(indices) for axis in rest) if selection.adjacent else 0
    rank = len(rest) + total.ndim
    total = views.expand(total + view._offset, range(total.ndim, rank - before))
    for place, axis in enumerate(rest):
        trailing = rank - 1 - place if place < before else len(rest) - 1 - place
        total = total + creation.iota(at, shape[axis], trailing) * strides[axis]
    return total


def gather(source: Tensor, positions: Tensor) -> Tensor:
    """The elements at these positions of ``source``'s storage."""
    storage = tensor.storage_of(source)
    op = lookups.gather(source._dtype, positions._dtype)
    operands = positions, storage.node.layout.size - 1
    placed = source._placed or positions._placed
    return elementwise.run(
        op, operands, storage.graph, placed, _layout.dense(positions.shape), source
    )


def read(op: str, selection: Selection, checked: bool = False) -> Tensor:
    """With ``checked``, the indices are known to be in bounds and not negative."""
    view, arrays, _ = selection
    graph, placed = transfer.meeting_place(op, (view, *arrays.values()))
    view = transfer.bring(op, view, graph)
    mask = arrays.get(0)
    if mask is not None and mask._dtype.kind == "b" and mask.ndim == view.ndim:
        return compact(transfer.bring(op, mask, graph), view)
    result = gather(view, _positions(op, selection._replace(view=view), checked))
    result._placed = placed
    return result


def _is_basic(key: Any) -> bool:
    return type(key) in _BASIC or (type(key) is tuple and _BASIC.issuperset(map(type, key)))


def _as_numpy_index(key: Any) -> Any:
    """A small index array that NumPy reads as we do, else None."""
    # It would wrap a huge uint64 around, and give a view for a 0-d integer.
    is_plain = isinstance(key, Tensor) and key._layout.shape and key._dtype is not dtypes.uint64
    return key._small if is_plain else None


def getitem(x: Tensor, key: Any) -> Tensor:
    if (small := x._small) is not None:
        # Whatever NumPy refuses, the general path refuses with our error.
        try:
            if _is_basic(key):
                if type(view := small[key]) is not np.ndarray:
                    view = small[(*key, ...) if type(key) is tuple else (key, ...)]
                return tensor.from_small(view, x._dtype, layout_of(view), x._placed)
            if (index := _as_numpy_index(key)) is not None:
                return tensor.from_numpy(small[index], x._placed or key._placed)
        except (IndexError, TypeError, ValueError):
            pass
    selection = select(x, key)
    return read("index", selection) if selection.arrays else selection.view


def take(op: str, x: Tensor, indices: Tensor, axis: int, checked: bool = False) -> Tensor:
    if x._small is not None and indices._small is not None and indices._dtype is not dtypes.uint64:
        try:
            return tensor.from_numpy(
                x._small.take(indices._small, axis), x._placed or indices._placed
            )
        except IndexError as error:
            raise IndexingError(op, str(error)) from None
    return read(op, Selection(x, {axis: indices}), checked)


def along_axis(op: str, x: Tensor, indices: Tensor, axis: int) -> Selection:
    if indices.ndim != x.ndim:
        raise ShapeError(
            op, f"indices of shape {indices.shape} do not suit an array of shape {x.shape}"
        )
    at = creation.Place(*transfer.meeting_place(op, (x, indices)))
    arrays = {a: creation.iota(at, n, x.ndim - 1 - a) for a, n in enumerate(x.shape)}
    return Selection(x, arrays | {axis: indices})


def take_along_axis(
    op: str, x: Tensor, indices: Tensor, axis: int, checked: bool = False
) -> Tensor:
    selection = along_axis(op, x, indices, axis)
    if not checked:
        require_in_bounds({axis: indices}, x.shape)
        signed = elementwise.cast(indices, tensor.graph_of(indices).engine.index_dtype)
        selection.arrays[axis] = elementwise.where(signed < 0, signed + x.shape[axis], signed)
    return read(op, selection, checked=True)


def _assignable(op: str, target: Tensor, value: Any) -> Any:
    """A scalar in the target's dtype, or a tensor on its device."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in dtypes.OF_PYTHON_TYPE:
        return dtypes.convert_scalar(op, value, target._dtype)
    value, graph = as_tensor(op, value), tensor.graph_of(target)
    if value._dtype.kind == "c" and target._dtype.kind not in "bc":
        raise DTypeError(op, f"cannot store {value._dtype} values in a {target._dtype} array")
    return (
        transfer.bring(op, value, graph) if target._placed else elementwise.unplaced(value, graph)
    )


def _without_leading_ones(value: Any, rank: int) -> Any:
    if isinstance(value, Tensor) and (extra := value.ndim - rank) > 0:
        if value.shape[:extra] == (1,) * extra:
            return views.squeeze(value, range(extra))
    return value


def scatter(op: str, target: Tensor, positions: Tensor, value: Any) -> None:
    """Write at these positions of ``target``'s storage."""
    at = creation.beside(target)
    value = value if isinstance(value, Tensor) else creation.full(at, (), value, target._dtype)
    value = elementwise.copy(_without_leading_ones(value, positions.ndim), target._dtype)
    value = views.flatten(views.broadcast(op, value, positions.shape))
    if positions._layout.size:
        with at.graph.engine.lock:
            where, what = (
                tensor.computed(views.flatten(views.dense(positions))),
                tensor.computed(value),
            )
            size = tensor.storage_of(target).node.layout.size
            at.graph.engine.scatter(tensor.writable(target).buffer, size, where, what)


def _blend(op: str, view: Tensor, axis: int, mask: Tensor, value: Any) -> bool:
    """Assign through one mask elementwise, if the value does not vary along the mask."""
    trailing = view.ndim - axis - mask.ndim
    if isinstance(value, Tensor):
        if value._layout.size != 1 and value.ndim > trailing:
            return False
        value = elementwise.cast(_without_leading_ones(value, trailing), view._dtype)
        _layout.broadcast(op, value._layout, view.shape[view.ndim - trailing :])
    else:
        value = view._dtype.type(value)
    spread = views.expand(mask, range(mask.ndim, mask.ndim + trailing))
    elementwise.update(functions.overwrite, view, spread, value)
    return True


def write(op: str, selection: Selection, value: Any) -> None:
    view, graph = selection.view, tensor.graph_of(selection.view)
    value = _assignable(op, view, value)
    if not selection.arrays:
        return elementwise.assign(op, view, _without_leading_ones(value, view.ndim))
    tensor.require_writable(op, view)
    arrays = {
        axis: index
        if view._placed or index._small is not None
        else elementwise.unplaced(index, graph)
        for axis, index in selection.arrays.items()
    }
    (axis, first), *others = arrays.items()
    if (
        first._dtype.kind == "b"
        and not others
        and (selection.adjacent or not isinstance(value, Tensor))
    ):
        if view._small is None and _blend(op, view, axis, first, value):
            return None
    if graph is HOST:
        return _write_by_numpy(op, selection._replace(arrays=arrays), value)
    return scatter(op, view, _positions(op, selection._replace(arrays=arrays)), value)


def _write_by_numpy(op: str, selection: Selection, value: Any) -> None:
    view, arrays, adjacent = selection
    key: list[Any] = [slice(None)] * view.ndim
    for axis in sorted(arrays, reverse=True):
        key[axis : axis + _covered(arrays[axis])] = [
            tensor.host_array(transfer.bring(op, arrays[axis], HOST))
        ]
    require_in_bounds({a: i for a, i in arrays.items() if i._dtype is dtypes.uint64}, view.shape)
    if not adjacent:
        # An integer that separated the arrays has already been applied; a new axis stands in.
        key.insert(0, 0)
        key.insert(1, ...)
        view = views.expand(view, (0,))
    if isinstance(value, Tensor):
        value = tensor.host_array(elementwise.cast(value, view._dtype))
    with HOST.engine.lock:
        target = as_numpy(tensor.writable(view))
        overlaps = isinstance(value, np.ndarray) and np.may_share_memory(value, target)
        key = [
            k.copy() if isinstance(k, np.ndarray) and np.may_share_memory(k, target) else k
            for k in key
        ]
        try:
            quiet().run(target.__setitem__, tuple(key), value.copy() if overlaps else value)
        except IndexError as error:
            raise IndexingError(op, str(error)) from None
        except (TypeError, ValueError) as error:
            raise ShapeError(op, str(error)) from None


def setitem(x: Tensor, key: Any, value: Any) -> None:
    if (small := x._small) is not None and x._layout.distinct == x._layout.size:
        is_array = isinstance(value, Tensor)
        given = value._small if is_array else value
        is_exact = (
            value._dtype is x._dtype if is_array else _EXACT_SCALARS.get(x._dtype) is type(value)
        )
        mask = _as_numpy_index(key) if not is_array and x._dtype is not dtypes.bool_ else None
        if (
            is_exact
            and given is not None
            and (_is_basic(key) or (mask is not None and mask.dtype == bool))
        ):
            try:
                small[key if mask is None else mask] = given
                return
            except (IndexError, OverflowError, TypeError, ValueError):
                pass
    write("assignment", select(x, key), value)
