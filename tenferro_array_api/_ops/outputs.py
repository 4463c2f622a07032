"""NumPy's `out=` and `casting=`."""

from __future__ import annotations

from typing import Any, Final

import numpy as np

from .._core import transfer
from .._core.tensor import Result, Tensor
from .._dtypes import DType
from .._engines.cpu.host import quiet
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from . import arguments, elementwise

CASTINGS: Final = ("no", "equiv", "safe", "same_kind", "unsafe")


def require_cast(op: str, source: DType, target: DType, casting: Any, what: str = "result") -> None:
    arguments.choice(op, "casting", casting, *CASTINGS)
    if source is not target and not np.can_cast(source, target, casting):
        message = f"cannot cast the {source} {what} to {target} under the rule {casting!r}"
        raise DTypeError(op, message, dtype=source)


def destination(op: str, out: Any) -> Any:
    """Our array or NumPy's, which may have come alone in a tuple; or None."""
    if type(out) is tuple:
        if len(out) != 1:
            raise InvalidArgumentError(op, f"out must hold one array, got {len(out)}")
        out = out[0]
    if out is not None and not isinstance(out, (Tensor, np.ndarray)):
        raise DTypeError(op, f"out must be an array, got {type(out).__name__}")
    return out


def beside(op: str, value: Any, target: Tensor) -> Any:
    """An operand on the device of the array that it is written to."""
    if target._placed:
        return transfer.bring(op, value, target._graph)
    return elementwise.unplaced(value, target._graph)


def stored(op: str, result: Any, out: Any, casting: Any = "same_kind") -> Result:
    """``result`` if ``out`` is None. Else ``out``, which has its shape, with the result written."""
    target = destination(op, out)
    if target is None:
        return result
    if result.shape != target.shape:
        raise ShapeError(op, f"out has shape {target.shape}, but the result has {result.shape}")
    require_cast(op, result.dtype, target.dtype, casting)
    if result.dtype.kind == "c" and target.dtype.kind not in "bc":
        result = result.real
    if isinstance(target, Tensor):
        elementwise.assign(op, target, beside(op, result, target))
    elif target.flags.writeable:
        quiet().run(np.copyto, target, transfer.download(result), "unsafe")
    else:
        raise InvalidArgumentError(op, "out is read-only")
    return target
