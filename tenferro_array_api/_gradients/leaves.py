"""The arrays that users give to a derivative, and get from the function that it differentiates."""

from __future__ import annotations

from numbers import Number
from typing import Any

from .. import _dtypes as dtypes
from .._core import tensor
from .._core.tensor import Result, Tensor
from .._ops import creation, elementwise
from ..errors import DTypeError, ShapeError
from . import trees


def require_leaf(op: str, leaf: Any) -> None:
    """Any other object may hold arrays that would go unseen."""
    if not (isinstance(leaf, (Tensor, Number, str)) or hasattr(leaf, "__array__")):
        kind = type(leaf).__name__
        raise DTypeError(op, f"expected arrays or numbers in tuples, lists and dicts, got {kind}")


def as_array(op: str, leaf: Any) -> Result:
    """Host data goes to the default device."""
    if isinstance(leaf, Tensor):
        return leaf
    require_leaf(op, leaf)
    return tensor.as_value(creation.as_array(op, leaf, None, None, None))


def inputs(op: str, tree: Any) -> list[Any]:
    found = [as_array(op, leaf) for leaf in trees.leaves(tree)]
    for x in found:
        if x._dtype.kind not in "fc":
            message = f"a derivative needs real or complex floats as its inputs, got {x.dtype}"
            raise DTypeError(op, message, dtype=x.dtype)
    return found


def directions(op: str, what: str, model: Any, given: Any, likes: list[Any]) -> list[Any]:
    """A tangent or a cotangent like each of these arrays, the leaves of ``model``; or None for zero."""
    found: list[Any] = []
    for leaf, like in zip(trees.matching(op, what, model, given), likes):
        if leaf is None or like.dtype.kind not in "fc":
            found.append(None)
            continue
        x = creation.as_array(
            op, leaf, None, None if isinstance(leaf, Tensor) else like.device, None
        )
        if x.shape != like.shape:
            raise ShapeError(op, f"one of {what} has shape {x.shape} where {like.shape} is needed")
        dtypes.require_kind(op, x.dtype, "biufc" if like.dtype.kind == "c" else "biuf")
        found.append(elementwise.cast(elementwise.unplaced(x, like._graph), like.dtype))
    return found
