"""Bits and bytes rearranged. Kernels see eight bytes of 0 or 1 as two words, low byte first."""

from __future__ import annotations

import functools

from .. import _layout
from .._core import tensor
from .._core.primitive import Routine
from .._dtypes import INTEGER_RANGE, DType, bool_, uint8, uint32
from .._engines.engine import Engine, View
from .._engines.gpu.fused import THREADS
from .._engines.gpu.schedule import NARROW_INDICES
from .._kernels import ir
from .._kernels.element import Elements
from .._kernels.ir import Value
from .._kernels.operation import Function, Operation
from .._kernels.program import LOAD, Program, single_step
from . import Tensor, creation, elementwise, views

BITS = 8


@functools.cache
def _packing(is_big: bool) -> Program:
    def nibble(word: Value) -> Value:
        """The product adds shifted copies, which leave each byte's bit in the top byte."""
        return word * (0x08040201 if is_big else 0x01020408) >> 24

    def pack(first: Value, second: Value) -> Value:
        high, low = (first, second) if is_big else (second, first)
        return nibble(high) << 4 | nibble(low)

    operation = Operation("packbits", pack, (uint32, uint32), uint8, 6)
    return single_step(operation, (LOAD, uint32), (LOAD, uint32))


@functools.cache
def _unpacking(is_big: bool) -> Program:
    def word(shift: int, byte: Value) -> Value:
        """The product adds shifted copies, of which each has one bit at the bottom of a byte."""
        nibble = byte >> shift & 0xF
        return (nibble * 0x08040201 >> 3 if is_big else nibble * 0x00204081) & 0x01010101

    words = [
        (Operation("unpackbits", functools.partial(word, shift), (uint32,), uint32, 4), 0)
        for shift in ((4, 0) if is_big else (0, 4))
    ]
    return Program(((LOAD, uint8), *words), (1, 2))


def _pack(engine: Engine, operands: list[View], is_big: object) -> View:
    (bits,) = operands
    result = engine.empty((bits.layout.size // BITS,), uint8)
    words, buffers = _layout.strided(result.layout.shape, (2,)), [bits.buffer] * 2
    layouts = words, words, result.layout
    engine.run(_packing(is_big), layouts, None, [*buffers, result.buffer], [0, 1, 0], [])
    return result


def _gather_bytes(index: DType, dtype: DType, is_big: bool) -> None:
    """A thread for each."""
    rows, result = Elements(dtype), Elements(uint8)
    total, width, length = (ir.parameter(index) for _ in range(3))
    number = ir.group_number().to(index) * THREADS + ir.thread_number().to(index)
    with ir.when(number < total):
        start, first, byte = number // width * length, number % width * BITS, ir.constant(0, uint32)
        for n in range(BITS):
            is_set = rows[start + ir.smaller(first + n, length - 1)].to(bool_) & (
                first + n < length
            )
            byte = byte | is_set.to(uint32) << (BITS - 1 - n if is_big else n)
        result[number] = byte.to(uint8)


def _pack_rows(engine: Engine, operands: list[View], is_big: object) -> View:
    (rows,) = operands
    count, length = rows.layout.shape
    width = _layout.pieces(length, BITS)
    result, total = engine.empty((count, width), uint8), count * width
    index = uint32 if rows.layout.size < NARROW_INDICES else engine.index_dtype
    recipe, groups = (_gather_bytes, index, rows.dtype, is_big), _layout.pieces(total, THREADS)
    buffers = [rows.buffer, result.buffer]
    engine.dispatch(recipe, groups, buffers, total, width, length, threads=THREADS)
    return result


def _unpack(engine: Engine, operands: list[View], is_big: object) -> View:
    (source,) = operands
    result = engine.empty((source.layout.size * BITS,), uint8)
    words, buffers = _layout.strided(source.layout.shape, (2,)), [result.buffer] * 2
    layouts, offsets = (source.layout, words, words), [source.offset, 0, 1]
    engine.run(_unpacking(is_big), layouts, None, [source.buffer, *buffers], offsets, [])
    return result


_PACK, _UNPACK = Routine("packbits", _pack), Routine("unpackbits", _unpack)
_PACK_ROWS = Routine("packbits", _pack_rows)


def _converted(routine: Routine, x: Tensor, is_big: bool, length: int) -> Tensor:
    shape = (*x.shape[:-1], length)
    if not x.size:
        return creation.empty(creation.beside(x), shape, uint8)
    return tensor.call(routine, [views.flatten(views.dense(x))], is_big, uint8, shape)


def pack(bits: Tensor, is_big: bool) -> Tensor:
    """Of booleans that fill whole bytes along the last axis."""
    return _converted(_PACK, bits, is_big, bits.shape[-1] // BITS)


def pack_by_threads(x: Tensor, is_big: bool) -> Tensor:
    """Of any rows of integers on a GPU, which are not empty."""
    shape = (*x.shape[:-1], _layout.pieces(x.shape[-1], BITS))
    rows = views.reshape(views.dense(x), (-1, x.shape[-1]))
    return tensor.call(_PACK_ROWS, [rows], is_big, uint8, shape)


def _reverse(word: Value) -> Value:
    """Its halves change places, then the halves of those, and so on."""
    half = BITS * word.dtype.itemsize // 2
    mask = (1 << half) - 1
    while half >= BITS:
        word = (word & mask) << half | (word >> half) & mask
        half //= 2
        mask = (mask ^ mask << half) & INTEGER_RANGE[word.dtype][1]
    return word


_BYTESWAP = Function("byteswap", _reverse, kinds="u", cost=8)


def reversed_bytes(words: Tensor) -> Tensor:
    """Of unsigned integers."""
    return elementwise.apply(_BYTESWAP, words)


def unpack(x: Tensor, is_big: bool) -> Tensor:
    return _converted(_UNPACK, x, is_big, x.shape[-1] * BITS)
