"""Packing bits into bytes, and back."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._array import Array
from .._ops import arguments, bits, creation, views
from .._ops.arguments import as_tensor
from ..errors import DTypeError, InvalidArgumentError

__all__ = ["packbits", "unpackbits"]


def _along_last(op: str, x: Array, axis: int | None, bitorder: str) -> tuple[Array, int]:
    arguments.choice(op, "bitorder", bitorder, "big", "little")
    x = x if x.ndim and axis is not None else views.flatten(x)
    axis = arguments.axis(op, axis or 0, x.ndim)
    return views.move_axis(x, axis, -1), axis


def _resized(op: str, x: Array, length: int) -> Array:
    """Cut short along the last axis, or filled up with zeros."""
    if length <= x.shape[-1]:
        return x[..., :length]
    zeros = creation.full(creation.beside(x), (*x.shape[:-1], length - x.shape[-1]), 0, x.dtype, op)
    return creation.concatenate(op, [x, zeros], x.ndim - 1)


def packbits(a: Array, /, axis: int | None = None, bitorder: str = "big") -> Array:
    """Each eight truth values along an axis as one uint8, with zeros to fill the last."""
    op = "packbits"
    x = as_tensor(op, a)
    dtypes.require_kind(op, x.dtype, "biu")
    x, axis = _along_last(op, x, axis, bitorder)
    return views.move_axis(bits.pack(x, bitorder == "big"), -1, axis)


def unpackbits(
    a: Array, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    """The bits of a uint8 array along an axis: ``count`` of them, or so many fewer if negative."""
    op = "unpackbits"
    x = as_tensor(op, a)
    if x.dtype is not dtypes.uint8:
        raise DTypeError(op, f"expected uint8, got {x.dtype}")
    x, axis = _along_last(op, x, axis, bitorder)
    length = bits.BITS * x.shape[-1]
    count = length if count is None else arguments.integer(op, "count", count)
    if count < -length:
        raise InvalidArgumentError(op, f"cannot drop {-count} of {length} bits")
    found = _resized(op, bits.unpack(x, bitorder == "big"), count + length * (count < 0))
    return views.move_axis(found, -1, axis)
