"""Writing by index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._engines.cpu.host import as_numpy, quiet
from .._engines.engine import View
from .._fusion import writes
from .._fusion.nodes import Ref
from .._kernels import functions
from .._kernels.operation import conversion
from .._settings import BRIEF_SIZE, SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import DTypeError, ShapeError
from . import creation, elementwise, positions, views
from .arguments import as_tensor, host_data
from .keys import Selection, at_integers, for_numpy, numpy_key, select

_WIDE_SLAB = 16
_EXACT_SCALARS = {dtype: kind for kind, dtype in dtypes.OF_PYTHON_TYPE.items()}


def _assignable(op: str, target: Tensor, value: Any) -> Any:
    """A scalar in the target's dtype, or a tensor on its device."""
    if not isinstance(value, Tensor):
        if isinstance(value, np.generic):
            value = value.item()
        if type(value) in dtypes.OF_PYTHON_TYPE:
            return dtypes.convert_scalar(op, value, target._dtype)
        if isinstance(value, list | tuple | range):
            value = host_data(op, value, target._dtype)
        value = as_tensor(op, value)
    graph = tensor.graph_of(target)
    if value._dtype.kind == "c" and target._dtype.kind not in "bc":
        raise DTypeError(op, f"cannot store {value._dtype} values in a {target._dtype} array")
    return (
        transfer.bring(op, value, graph) if target._placed else elementwise.unplaced(value, graph)
    )


def _without_leading_ones(value: Any, rank: int) -> Any:
    if isinstance(value, Tensor) and (extra := len(value._layout.shape) - rank) > 0:
        if value.shape[:extra] == (1,) * extra:
            return views.squeeze(value, range(extra))
    return value


def _loops(selection: Selection) -> tuple[int, int]:
    """The extents of the view's first and last axes, if they are the result's too; else 1."""
    view, indices, adjacent = selection
    first, last = view._layout.shape[0], view._layout.shape[-1]
    outer = first if adjacent and 0 not in indices else 1
    return outer, 1 if view.ndim - 1 in indices else last


def scatter(op: str, selection: Selection, value: Any, distinct: bool) -> None:
    """Write at indices that are in bounds, and may be known to be ``distinct``."""
    view, (outer, inner) = selection.view, _loops(selection)
    at, storage, strides = creation.beside(view), tensor.storage_of(view), view._layout.strides
    value = value if isinstance(value, Tensor) else creation.full(at, (), value, view._dtype)

    def apart(x: Tensor) -> Tensor:
        return elementwise.copy(x) if x._storage is storage or storage.sharing else x

    # Positions are worked out for one corner of each slab that the loops span.
    corners = view if outer == 1 else views.narrow(view, 0, 0, 1)
    corners = corners if inner == 1 else views.narrow(corners, -1, 0, 1)
    route = positions.in_storage(op, selection._replace(view=corners))
    where = elementwise.run(*route, *at, _layout.dense(route.shape))
    shape = (outer, *where.shape[1:]) if outer != 1 else where.shape
    shape = (*shape[:-1], inner) if inner != 1 else shape
    value = apart(elementwise.cast(_without_leading_ones(value, len(shape)), view._dtype))
    value = views.reshape(views.broadcast(op, value, shape), (outer, where._layout.size, inner))
    if value._layout.size:
        engine = at.graph.engine
        where = elementwise.cast(where, engine.index_dtype)
        slab = _layout.strided((outer, inner), (strides[0], strides[-1]))
        with engine.lock:
            places, values = tensor.computed(where), tensor.computed(value)
            target = View(tensor.writable(view).buffer, view._dtype, slab)
            engine.scatter(target, places, values, None if distinct else storage.node.layout.size)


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
        return elementwise.assign(op, view, _without_leading_ones(value, len(view._layout.shape)))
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
    distinct = all(index._dtype.kind == "b" for index in arrays.values())
    selection = positions.without_masks(selection._replace(arrays=arrays))
    if graph is HOST and (view._small is not None or not (distinct or _is_wide(selection))):
        return _write_by_numpy(op, selection, value)
    return scatter(op, selection, value, distinct)


def _is_wide(selection: Selection) -> bool:
    """Whether each index stands for so many writes that it pays to sort out its repeats."""
    slab = math.prod(_loops(selection))
    count = max(index.size for index in selection.arrays.values())
    return slab >= _WIDE_SLAB and slab * count >= BRIEF_SIZE


def _write_by_numpy(op: str, selection: Selection, value: Any) -> None:
    view, key = numpy_key(op, selection)
    if isinstance(value, Tensor):
        value = tensor.host_array(elementwise.cast(value, view._dtype))
    with HOST.engine.lock:
        target = as_numpy(tensor.writable(view))
        overlaps = isinstance(value, np.ndarray) and np.may_share_memory(value, target)
        apart = [
            k.copy() if isinstance(k, np.ndarray) and np.may_share_memory(k, target) else k
            for k in key
        ]
        try:
            quiet().run(target.__setitem__, tuple(apart), value.copy() if overlaps else value)
        except (TypeError, ValueError) as error:
            raise ShapeError(op, str(error)) from None


def _set_by_numpy(x: Tensor, key: Any, value: Any) -> bool:
    """If few elements are written, and the value needs no conversion."""
    if is_array := isinstance(value, Tensor):
        given, is_exact = tensor.borrowed(value)._small, value._dtype is x._dtype
    else:
        given, kind = value, x._dtype.kind
        is_exact = type(value) is _EXACT_SCALARS.get(x._dtype) or (
            type(value) is int and (kind in "iu" or (kind != "b" and abs(value) < 2**24))
        )
    if not is_exact or given is None:
        return False
    try:
        plain, has_arrays = for_numpy(key)
        if (target := x._small) is None:
            target = None if has_arrays else tensor.unread_memory(x)
            if target is None or target[plain].size >= SMALL_SIZE:
                return False
        # With index arrays NumPy does not always see that an operand overlaps the target.
        elif has_arrays and x._dtype.kind not in "fc":
            return False
        target[plain] = given.copy() if is_array and has_arrays else given
    except (LookupError, OverflowError, TypeError, ValueError):
        return False
    return True


def _set_at_integers(x: Tensor, key: Any, value: Any) -> bool:
    """A loop over a GPU array's rows or elements launches a kernel for each, so this is short."""
    if (view := at_integers(x, key)) is None or not view._layout.size:
        return False
    storage, layout, dtype = view._storage, view._layout, view._dtype
    is_array = isinstance(value, Tensor) and value._layout is layout and value._dtype is dtype
    if is_array:
        own = value._storage
        if own is None or own is storage or own.graph is not storage.graph or own.sharing:
            return False
    elif type(value) not in dtypes.OF_PYTHON_TYPE:
        return False
    tensor.require_writable("assignment", view)
    with storage.graph.engine.lock:
        source: Ref
        if is_array:
            source = own.node, layout, value._offset
        else:
            source = None, dtype, dtypes.convert_scalar("assignment", value, dtype)
        writes.write(storage, layout, view._offset, conversion(dtype), (source,), False)
    return True


def setitem(x: Tensor, key: Any, value: Any) -> None:
    if x._is_value:
        x = tensor.variable(tensor.alias(x, x._layout, x._offset))
    if x._small is not None:
        if x._layout.distinct == x._layout.size and _set_by_numpy(x, key, value):
            return
    elif x._storage.graph is HOST:
        with HOST.engine.lock:
            if _set_by_numpy(x, key, value):
                return
    elif _set_at_integers(x, key, value):
        return
    write("assignment", select(x, key), value)
