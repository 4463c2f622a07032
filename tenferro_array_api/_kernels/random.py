"""Random numbers as functions of a key and a position in its stream.

The bits are Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw), which needs only 32-bit
sums, rotations and exclusive ors. Every operation here starts with the same operands: an element's
index, then the low and high words of the first element's position, then the key's two words.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from .. import _dtypes as dtypes
from .._dtypes import DType, uint32, uint64
from . import ir, special
from .emulation.words import high_product
from .ir import Value, select
from .math import error_function
from .math.floats import Pair, format_of
from .operation import Operation

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA
BLOCK_COST = 115
_KEY_STEP = 0x9E3779B9  # odd and irregular, so that the keys of retries lie far apart
_TOP_BIT = 1 << 31


class Draw(NamedTuple):
    position: Pair
    key: Pair

    def words(self) -> Pair:
        """The high and low halves of 64 random bits."""
        keys = (*self.key, self.key[0] ^ self.key[1] ^ _KEY_PARITY)
        x, y = self.position[0] + keys[0], self.position[1] + keys[1]
        for group in range(1, 6):
            for distance in _ROTATIONS[(group - 1) % 2]:
                x = x + y
                y = (y << distance | y >> 32 - distance) ^ x
            x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
        return x, y

    def long_word(self) -> Value:
        high, low = self.words()
        return high.to(uint64) << 32 | low.to(uint64)

    def twin(self) -> Draw:
        """More bits for the same element, from the half of the stream that is never reached."""
        return Draw((self.position[0], self.position[1] ^ _TOP_BIT), self.key)

    def retry(self, number: Value) -> Draw:
        """Yet more, from the same position under another key."""
        return Draw(self.position, (self.key[0] + (number + 1) * _KEY_STEP, self.key[1]))

    def fraction(self, dtype: DType) -> Value:
        """In (0, 1), with all its digits near 0."""
        return _below_one(_fraction(*self.words(), dtype))

    def normal(self, dtype: DType) -> Value:
        """By inversion. One bit is the sign and 63 choose the tail, so both tails reach as far."""
        high, low = self.words()
        below = error_function.ndtri(_fraction(high & _TOP_BIT - 1, low, dtype))
        return select(high >= _TOP_BIT, -below, below)


def _fraction(high: Value, low: Value, dtype: DType) -> Value:
    return high.to(dtype) * 2.0**-32 + (low.to(dtype) + 0.5) * 2.0**-64


def _below_one(x: Value) -> Value:
    return ir.smaller(x, 1 - 2.0 ** -(format_of(x).mantissa + 1))


def drawing(
    body: Callable[..., Value],
    index: DType,
    dtype: DType,
    cost: int,
    *more: DType,
    iterations: int = 0,
) -> Operation:
    """The operation that gives ``body(draw, *more)`` for each element."""

    def draw(
        index: Value, low: Value, high: Value, key0: Value, key1: Value, *rest: Value
    ) -> Value:
        total = low + index.to(uint32)
        high = high + (total < low).to(uint32)
        if index.dtype.itemsize == 8:
            high = high + (index >> 32).to(uint32)
        return body(Draw((total, high), (key0, key1)), *rest)

    operands = (index, *[uint32] * 4, *more)
    return Operation("random", draw, operands, dtype, BLOCK_COST + cost, iterations=iterations)


@functools.cache
def bits(index: DType) -> Operation:
    return drawing(Draw.long_word, index, uint64, 4)


@functools.cache
def uniform(index: DType, dtype: DType) -> Operation:
    """In [0, 1). Every step is exact, so all devices agree."""

    def body(draw: Draw) -> Value:
        high, low = draw.words()
        if dtype is not dtypes.float64:
            digits = format_of(ir.constant(0, dtype)).mantissa + 1
            return (high >> 32 - digits).to(dtypes.int32).to(dtypes.float32) * 2.0**-digits
        return high.to(dtype) * 2.0**-32 + (low >> 11).to(dtypes.int32).to(dtype) * 2.0**-53

    return drawing(body, index, dtype, 6)


@functools.cache
def fraction(index: DType, dtype: DType) -> Operation:
    return drawing(lambda draw: draw.fraction(dtype), index, dtype, 8)


@functools.cache
def normal(index: DType, dtype: DType) -> Operation:
    cost = (special.ndtri.cost + 8) * dtype.itemsize // 4
    return drawing(lambda draw: draw.normal(dtype), index, dtype, cost)


@functools.cache
def integers(index: DType, dtype: DType, word: DType) -> Operation:
    """(..., lowest, count - 1) -> lowest + floor(count * u), where u has two words of bits.

    So the probabilities differ from 1 / count by less than one part in 2**32.
    """

    def body(draw: Draw, lowest: Value, last: Value) -> Value:
        high, low = draw.words() if word is uint32 else (draw.long_word(), draw.twin().long_word())
        count = last + 1
        middle = high * count
        carry = (middle + high_product(low, count) < middle).to(word)
        offset = select(count == 0, high, high_product(high, count) + carry)
        return lowest + offset.to(lowest.dtype)

    cost = 16 if word is uint32 else BLOCK_COST + 80
    return drawing(body, index, dtype, cost, dtypes.uint8 if dtype.kind == "b" else dtype, word)
