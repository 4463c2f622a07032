"""NumPy's `out=`, `where=` and `casting=`."""

from __future__ import annotations

from typing import Any, Final

import numpy as np

from .. import _layout
from .._core import tensor, transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType, bool_
from .._engines.cpu.host import quiet
from .._kernels import functions
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from . import arguments, elementwise
from .overloads import overloads_of

_OVERWRITE: Final = overloads_of(functions.overwrite)
CASTINGS: Final = ("no", "equiv", "safe", "same_kind", "unsafe")


def require_cast(op: str, source: DType, target: DType, casting: Any, what: str = "result") -> None:
    arguments.choice(op, "casting", casting, *CASTINGS)
    if source is not target and not np.can_cast(source, target, casting):
        message = f"cannot cast the {source} {what} to {target} under the rule {casting!r}"
        raise DTypeError(op, message, dtype=source)


def destination(op: str, out: Any) -> Any:
    """Our array or NumPy's, which may have come alone in a tuple; or None."""
    if isinstance(out, Tensor) or out is None:
        return out
    if type(out) is tuple:
        if len(out) != 1:
            raise InvalidArgumentError(op, f"out must hold one array, got {len(out)}")
        return destination(op, out[0])
    if not isinstance(out, np.ndarray):
        raise DTypeError(op, f"out must be an array, got {type(out).__name__}")
    return out


def beside(op: str, value: Any, target: Tensor) -> Any:
    """An operand on the device of the array that it is written to."""
    if target._placed:
        return transfer.bring(op, value, target._graph)
    return elementwise.unplaced(value, target._graph)


def mask(op: str, where: Any) -> Result:
    """NumPy's `where=`, as a boolean tensor."""
    given: Tensor = arguments.as_tensor(op, where)
    if given._dtype.kind != "b" and not isinstance(where, arguments.PYTHON_DATA):
        raise DTypeError(op, f"where must be boolean, got {given._dtype}")
    return elementwise.cast(given, bool_)


def _fitted(op: str, result: Tensor, target: Any, casting: Any) -> Result:
    """``result`` as it is written to ``target``, once that is known to be possible."""
    if not isinstance(target, Tensor):
        require_cast(op, result._dtype, target.dtype, casting)
        _layout.broadcast(op, result._layout, target.shape)
        if not target.flags.writeable:
            raise InvalidArgumentError(op, "out is read-only")
        return result
    if result._dtype is not target._dtype:
        require_cast(op, result._dtype, target._dtype, casting)
    _layout.spread(op, result._layout, target._layout)
    tensor.require_writable(op, target)
    return beside(op, result, target)


def _write(op: str, result: Tensor, target: Any, where: Tensor | None) -> None:
    if not isinstance(target, Tensor):
        is_cut = result._dtype.kind == "c" and target.dtype.kind not in "bc"
        values, places = transfer.download(result), where is None or transfer.download(where)
        quiet().run(np.copyto, target, values.real if is_cut else values, "unsafe", places)
    elif where is None:
        elementwise.assign(op, target, result)
    else:
        elementwise.update(_OVERWRITE, target, [where, elementwise.cast(result, target._dtype)])


def broadcast_into(op: str, result: Tensor, out: Any, casting: str = "same_kind") -> Result:
    """`stored` for an elementwise function, whose ``out`` may be larger than its result."""
    target = destination(op, out)
    if target is None:
        return result
    _write(op, _fitted(op, result, target, casting), target, None)
    return target


def require_shape(op: str, shape: object, of_out: object) -> None:
    if shape != of_out:
        raise ShapeError(op, f"out has shape {of_out}, but the result has {shape}")


def stored(op: str, result: Any, out: Any, casting: Any = "same_kind") -> Result:
    """``result`` if ``out`` is None. Else ``out``, which has its shape, with the result written."""
    target = destination(op, out)
    if target is None:
        return result
    arguments.choice(op, "casting", casting, *CASTINGS)
    require_shape(op, result.shape, target.shape)
    return broadcast_into(op, result, target, casting)


def deliver(
    op: str, results: list[Tensor], targets: list[Any], where: Tensor | None, casting: Any
) -> list[Any]:
    """Each result in its target, or zero outside the mask if it has none. An error writes nothing."""
    ready: list[Any] = []
    for result, target in zip(results, targets):
        if target is None:
            ready.append(result if where is None else elementwise.where(where, result, False))
        else:
            ready.append(_fitted(op, result, target, casting))
            if where is not None:
                _layout.broadcast(op, where._layout, target.shape)
    if where is not None and len(targets) > 1:
        where = elementwise.copy(where)  # the first write may change it
    for result, target in zip(ready, targets):
        if target is not None:
            _write(op, result, target, where)
    return [result if target is None else target for result, target in zip(ready, targets)]
