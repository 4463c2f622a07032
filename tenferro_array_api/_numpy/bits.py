"""Packing bits into bytes, and back."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._array import Array
from .._core import transfer
from .._ops import arguments, creation, elementwise, views
from .._ops.arguments import as_tensor
from .._standard.composites import composite
from ..errors import DTypeError, InvalidArgumentError

__all__ = ["packbits", "unpackbits"]

_BITS = 8
# A product with these moves the lowest bits of a word's four bytes together, into its top byte.
_GATHERING = {"big": (0x80402010, 0x08040201), "little": (0x01020408, 0x10204080)}
_TOP_BYTE = 24


def _along_last(op: str, x: Array, axis: int | None, bitorder: str) -> tuple[Array, int]:
    arguments.choice(op, "bitorder", bitorder, *_GATHERING)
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
    bits, axis = _along_last(op, elementwise.cast(x, dtypes.bool_), axis, bitorder)
    bits = views.dense(_resized(op, bits, bits.shape[-1] + -bits.shape[-1] % _BITS))
    words, (first, second) = transfer.reinterpret(bits, dtypes.uint32), _GATHERING[bitorder]
    return views.move_axis(_top_bytes(words, first, second), -1, axis)


@composite
def _top_bytes(words: Array, first: int, second: int) -> Array:
    packed = (words[..., ::2] * first | words[..., 1::2] * second) >> _TOP_BYTE
    return elementwise.cast(packed, dtypes.uint8)


def unpackbits(
    a: Array, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    """The bits of a uint8 array along an axis: ``count`` of them, or so many fewer if negative."""
    op = "unpackbits"
    x = as_tensor(op, a)
    if x.dtype is not dtypes.uint8:
        raise DTypeError(op, f"expected uint8, got {x.dtype}")
    x, axis = _along_last(op, x, axis, bitorder)
    length = _BITS * x.shape[-1]
    count = length if count is None else arguments.integer(op, "count", count)
    if count < -length:
        raise InvalidArgumentError(op, f"cannot drop {-count} of {length} bits")
    shifts = elementwise.cast(creation.iota(creation.beside(x), _BITS), dtypes.uint8)
    bits = x[..., None] >> (shifts if bitorder == "little" else _BITS - 1 - shifts) & 1
    bits = _resized(op, bits.reshape(*x.shape[:-1], length), count + length * (count < 0))
    return views.move_axis(bits, -1, axis)
