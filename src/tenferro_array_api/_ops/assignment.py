"""Writing by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._engines.cpu.host import as_numpy, quiet
from .._kernels import functions
from .._settings import SMALL_SIZE
from .._tensor import Tensor, tensor, transfer
from .._tensor.devices import HOST
from ..errors import DTypeError, ShapeError
from . import creation, elementwise, positions, views
from .arguments import as_tensor, host_data
from .keys import Selection, for_numpy, numpy_key, select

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


def scatter(op: str, target: Tensor, where: Tensor, value: Any, distinct: bool) -> None:
    """Write at these positions of ``target``'s storage, which may be known to be ``distinct``."""
    at, storage = creation.beside(target), tensor.storage_of(target)
    value = value if isinstance(value, Tensor) else creation.full(at, (), value, target._dtype)

    def apart(x: Tensor) -> Tensor:
        return elementwise.copy(x) if x._storage is storage or storage.sharing else x

    where = elementwise.cast(where, at.graph.engine.index_dtype)
    value = apart(elementwise.cast(_without_leading_ones(value, where.ndim), target._dtype))
    value = views.flatten(views.broadcast(op, value, where.shape))
    if where._layout.size:
        with at.graph.engine.lock:
            places, values = map(tensor.computed, (views.flatten(views.dense(apart(where))), value))
            size = None if distinct else storage.node.layout.size
            at.graph.engine.scatter(tensor.writable(target).buffer, places, values, size)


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
    if graph is HOST and (view._small is not None or not distinct):
        return _write_by_numpy(op, selection, value)
    return scatter(op, view, positions.in_storage(op, selection), value, distinct)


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


def setitem(x: Tensor, key: Any, value: Any) -> None:
    if x._small is not None:
        if x._layout.distinct == x._layout.size and _set_by_numpy(x, key, value):
            return
    elif x._storage.graph is HOST:
        with HOST.engine.lock:
            if _set_by_numpy(x, key, value):
                return
    write("assignment", select(x, key), value)
