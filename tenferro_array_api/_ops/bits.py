"""Bits and bytes rearranged."""

from __future__ import annotations

import functools

from .. import _layout
from .._core import tensor
from .._core.primitive import Routine
from .._dtypes import INTEGER_RANGE, DType, bool_, int64, uint8, uint32, uint64
from .._engines.cpu.loops import Tiles, lanes_before
from .._engines.engine import Engine, View
from .._engines.gpu.fused import THREADS
from .._engines.gpu.schedule import NARROW_INDICES
from .._kernels import ir
from .._kernels.element import Elements
from .._kernels.ir import Value
from .._kernels.operation import Function, Operation
from .._kernels.program import LOAD, Program
from . import Tensor, creation, elementwise, views

BITS = 8
_MASK_LANES = 64
_TILE = 1 << 18  # booleans that are worth a group on the CPU


def _reversed_parts(word: Value, field: int, part: int) -> Value:
    """In each field of so many bits, the halves change places, then the halves of those, and so on."""
    while (field := field // 2) >= part:
        mask = INTEGER_RANGE[word.dtype][1] // ((1 << field) + 1)
        word = (word & mask) << field | (word >> field) & mask
    return word


@functools.cache
def _unpacking(is_big: bool) -> Program:
    """It writes eight bytes of 0 or 1 as two words, low byte first."""

    def word(shift: int, byte: Value) -> Value:
        """The product adds shifted copies, of which each has one bit at the bottom of a byte."""
        nibble = byte >> shift & 0xF
        return (nibble * 0x08040201 >> 3 if is_big else nibble * 0x00204081) & 0x01010101

    words = [
        (Operation("unpackbits", functools.partial(word, shift), (uint32,), uint32, 4), 0)
        for shift in ((4, 0) if is_big else (0, 4))
    ]
    return Program(((LOAD, uint8), *words), (1, 2))


def _pack_vectors(is_big: bool) -> None:
    """A mask of booleans is their bits."""
    rows, result = Elements(bool_), Elements(uint8)
    count, width, length = (ir.parameter(int64) for _ in range(3))
    tiles = Tiles()
    columns, own_rows = tiles.cut([length]), tiles.cut([count])
    reading, writing = ir.Lanes(_MASK_LANES, 1), ir.Lanes(_MASK_LANES // BITS, 1)

    def as_bytes(mask: Value) -> list[Value]:
        word = _reversed_parts(ir.lane_bits(mask), BITS, 1) if is_big else ir.lane_bits(mask)
        return [(word >> ir.lane_numbers(uint64, writing.total) * BITS).to(uint8)]

    filled = columns.start + (columns.stop - columns.start & -_MASK_LANES)
    with ir.count(*own_rows) as row:
        with ir.count(columns.start, filled, _MASK_LANES) as at:
            (mask,) = rows.load(row * length + at, 1, reading)
            result.store(row * width + at // BITS, as_bytes(mask), writing)
        with ir.when((left := columns.stop - filled) > 0):
            (mask,) = rows.load(row * length + filled, 1, reading._replace(active=left))
            last = as_bytes(mask & lanes_before(left, _MASK_LANES))
            place = filled // BITS
            result.store(row * width + place, last, writing._replace(active=width - place))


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


def _pack(engine: Engine, operands: list[View], is_big: object) -> View:
    (rows,) = operands
    count, length = rows.layout.shape
    width = _layout.pieces(length, BITS)
    result, total = engine.empty((count, width), uint8), count * width
    buffers = [rows.buffer, result.buffer]
    if engine.is_gpu:
        index = uint32 if rows.layout.size < NARROW_INDICES else engine.index_dtype
        recipe, groups = (_gather_bytes, index, rows.dtype, is_big), _layout.pieces(total, THREADS)
        engine.dispatch(recipe, groups, buffers, total, width, length, threads=THREADS)
    else:
        height = _layout.pieces(_TILE, length)
        groups = _layout.pieces(length, _TILE) * _layout.pieces(count, height)
        given = count, width, length, _TILE, height
        engine.dispatch((_pack_vectors, is_big), groups, buffers, *given, threads=1)
    return result


def _unpack(engine: Engine, operands: list[View], is_big: object) -> View:
    (source,) = operands
    result = engine.empty((source.layout.size * BITS,), uint8)
    words, buffers = _layout.strided(source.layout.shape, (2,)), [result.buffer] * 2
    layouts, offsets = (source.layout, words, words), [source.offset, 0, 1]
    engine.run(_unpacking(is_big), layouts, None, [source.buffer, *buffers], offsets, [])
    return result


_PACK, _UNPACK = Routine("packbits", _pack), Routine("unpackbits", _unpack)


def pack(x: Tensor, is_big: bool) -> Tensor:
    """Of integers or booleans, along the last axis."""
    length = x.shape[-1]
    shape = (*x.shape[:-1], _layout.pieces(length, BITS))
    if not x.size:
        return creation.empty(creation.beside(x), shape, uint8)
    x = x if x._graph.engine.is_gpu else elementwise.cast(x, bool_)
    rows = views.reshape(views.dense(x), (-1, length) if length % BITS else (1, -1))
    return tensor.call(_PACK, [rows], is_big, uint8, shape)


def _reverse(word: Value) -> Value:
    return _reversed_parts(word, BITS * word.dtype.itemsize, BITS)


_BYTESWAP = Function("byteswap", _reverse, kinds="u", cost=8)


def reversed_bytes(words: Tensor) -> Tensor:
    """Of unsigned integers."""
    return elementwise.apply(_BYTESWAP, words)


def unpack(x: Tensor, is_big: bool) -> Tensor:
    shape = (*x.shape[:-1], x.shape[-1] * BITS)
    if not x.size:
        return creation.empty(creation.beside(x), shape, uint8)
    return tensor.call(_UNPACK, [views.flatten(views.dense(x))], is_big, uint8, shape)
