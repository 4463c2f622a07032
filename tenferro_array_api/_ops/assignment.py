"""Writing by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _dtypes as dtypes
from .. import _layout
from .._core import tensor, transfer
from .._core.tensor import Result, Tensor
from .._kernels import functions
from .._kernels.operation import Function, Operation
from ..errors import DTypeError
from . import creation, elementwise, indexing, nested, positions, views
from .arguments import as_tensor, from_nested, host_data
from .keys import Key, Selection
from .overloads import overloads_of, scalar_code
from .stores import Store


def _assignable(op: str, target: Tensor, value: Any) -> Any:
    """A scalar in the target's dtype, or a tensor on its device."""
    if isinstance(value, Tensor):
        if value._storage.format.is_complex and target._dtype.kind not in "bc":
            raise DTypeError(op, f"cannot store {value._dtype} values in a {target._dtype} array")
        if target._placed:
            return transfer.bring(op, value, target._graph)
        return elementwise.unplaced(value, target._graph)
    if scalar_code(value) >= 0:
        return dtypes.as_number(op, value, target._storage.format)
    if isinstance(value, np.generic) and scalar_code(number := value.item()) >= 0:
        return _assignable(op, target, number)
    if nested.holds_tensor(value):
        value = from_nested(op, value, target._dtype)
    elif isinstance(value, (list, tuple, range)):
        value = host_data(op, value, target._dtype)
    return _assignable(op, target, as_tensor(op, value))


def _without_leading_ones(value: Any, rank: int) -> Any:
    if isinstance(value, Tensor) and (extra := value._layout.rank - rank) > 0:
        if value._layout.shape[:extra] == (1,) * extra:
            return views.squeeze(value, range(extra))
    return value


def _loops(selection: Selection) -> tuple[int, int]:
    """The extents of the view's first and last axes, if they are the result's too; else 1."""
    view, indices = selection.view, selection.arrays
    first, last = view._layout.shape[0], view._layout.shape[-1]
    outer = first if selection.adjacent and 0 not in indices else 1
    return outer, 1 if view._layout.rank - 1 in indices else last


def scatter(
    op: str, selection: Selection, value: Any, distinct: bool, operation: Operation | None = None
) -> None:
    """Write at indices that are in bounds, and may be known to be ``distinct`` and not negative.

    With an ``operation``, each value in its turn is combined with what is there.
    """
    view, (outer, inner) = selection.view, _loops(selection)
    at, storage, strides = creation.beside(view), view._storage, view._layout.strides
    value = value if isinstance(value, Tensor) else creation.full(at, (), value, view._dtype)

    def apart(x: Tensor) -> Result:
        return elementwise.copy(x) if x._storage is storage or storage.sharing else x

    # Positions are worked out for one corner of each slab that the loops span.
    corners = view if outer == 1 else views.narrow(view, 0, 0, 1)
    corners = corners if inner == 1 else views.narrow(corners, -1, 0, 1)
    is_from_start = distinct or selection.is_from_start
    where = positions.listed(
        op, Selection(corners, selection.arrays, selection.adjacent, is_from_start)
    )
    shape = (outer, *where.shape[1:]) if outer != 1 else where.shape
    shape = (*shape[:-1], inner) if inner != 1 else shape
    if operation is None:
        value = elementwise.cast(_without_leading_ones(value, len(shape)), view._dtype)
    value = apart(value)
    value = views.reshape(views.broadcast(op, value, shape), (outer, where._layout.size, inner))
    if value._layout.size:
        slab = _layout.strided((outer, inner), (strides[0], strides[-1]))
        Store(view, slab, apart(where), value, distinct, operation).run()


def _blend(op: str, view: Tensor, axis: int, mask: Tensor, value: Any) -> bool:
    """Assign through one mask elementwise, if the value does not vary along the mask."""
    trailing = view._layout.rank - axis - mask._layout.rank
    if isinstance(value, Tensor):
        if value._layout.size != 1 and value._layout.rank > trailing:
            return False
        value = elementwise.cast(_without_leading_ones(value, trailing), view._dtype)
        _layout.broadcast(op, value._layout, view._layout.shape[view._layout.rank - trailing :])
    else:
        value = view._dtype.type(value)
    spread = views.expand(mask, range(mask._layout.rank, mask._layout.rank + trailing))
    elementwise.update(overloads_of(functions.overwrite), view, [spread, value])
    return True


def _indices_beside(view: Tensor, arrays: dict[int, Tensor]) -> dict[int, Tensor]:
    return {
        axis: index if view._placed else elementwise.unplaced(index, view._graph)
        for axis, index in indexing.free_to_move(arrays).items()
    }


def write(op: str, selection: Selection, value: Any, checked: bool = False) -> None:
    """Through index arrays or masks. With ``checked``, they are indices that are in bounds."""
    view = selection.view
    value = _assignable(op, view, value)
    tensor.require_writable(op, view)
    arrays = _indices_beside(view, selection.arrays)
    (axis, first), *others = arrays.items()
    if (
        first._dtype.kind == "b"
        and not others
        and (selection.adjacent or not isinstance(value, Tensor))
    ):
        if _blend(op, view, axis, first, value):
            return None
    distinct = all(index._dtype.kind == "b" for index in arrays.values())
    selection = positions.without_masks(Selection(view, arrays, selection.adjacent), checked)
    return scatter(op, selection, value, distinct)


def setitem(x: Tensor, given: object, value: object) -> None:
    op, key = "assignment", Key(x, given)
    view: Tensor = tensor.alias(x, key.layout, key.offset)
    if key.arrays is None:
        value = _without_leading_ones(_assignable(op, view, value), key.layout.rank)
        elementwise.assign(op, view, value)
    else:
        write(op, key.selection(view), value)


def combine_at(function: Function, x: Tensor, given: object, value: object) -> None:
    """NumPy's `ufunc.at`. As there, a scalar has its default dtype, and each step is cast back."""
    op, key = f"{function.name}.at", Key(x, given)
    view: Tensor = tensor.alias(x, key.layout, key.offset)
    terms: Tensor = _assignable(op, view, as_tensor(op, value))
    tensor.require_writable(op, view)
    if key.arrays is None:
        return elementwise.assign(op, view, elementwise.apply(function, view, terms))
    operation = function.resolve((x._dtype, terms._dtype), x._graph.engine.has_float64)
    selection = Selection(view, _indices_beside(view, key.arrays), key.selection(view).adjacent)
    return scatter(op, positions.without_masks(selection), terms, False, operation)
