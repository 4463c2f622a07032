"""Unsigned integers of several 32-bit words. Nothing here loops or branches."""

from __future__ import annotations

import functools
import operator

from ... import _dtypes as dtypes
from ..._dtypes import DType, float32, int32, uint32, uint64
from .. import ir
from ..ir import Value, select

WORD = 32  # bits
SIGN = 1 << WORD - 1
# WGSL lets a float32 quotient be 2.5 ulp off, and a conversion 1. Less this share of itself, an
# estimate from a few of those is never too large, and is right in its first 18 bits.
_MARGIN = 2.0**-19
_DIVISION_STEPS = 4


def high_product(a: Value, b: Value) -> Value:
    """The upper half of the double-length product of unsigned integers."""
    if a.dtype is uint32 and uint64 not in ir.target().emulated:
        return (a.to(uint64) * b.to(uint64) >> WORD).to(uint32)
    half = 4 * a.dtype.itemsize
    mask = (1 << half) - 1
    first = (a >> half) * (b & mask) + ((a & mask) * (b & mask) >> half)
    second = (a & mask) * (b >> half) + (first & mask)
    return (a >> half) * (b >> half) + (first >> half) + (second >> half)


def _any_bits(words: list[Value] | tuple[Value, ...]) -> Value:
    return functools.reduce(operator.or_, words) != 0


class Words:
    """The lowest word comes first. Arithmetic wraps, and takes operands of one length."""

    def __init__(self, *words: ir.Operand) -> None:
        self.words = tuple(ir.constant(0, uint32).like(word) for word in words)
        self.low, self.high, self.bits = self.words[0], self.words[-1], WORD * len(words)

    @staticmethod
    def of(x: Value) -> Words:
        """The bits of a value of 4 or 8 bytes."""
        if x.dtype in ir.target().emulated:
            return Words(*(ir.pure("word", uint32, (x,), place) for place in (0, 1)))
        whole = x.reinterpret(dtypes.integer("u", x.dtype.itemsize))
        return Words(*((whole >> at).to(uint32) for at in range(0, 8 * x.dtype.itemsize, WORD)))

    @staticmethod
    def extended(x: Value) -> Words:
        """Any integer in two words, as two's complement if it is negative."""
        if x.dtype.itemsize == 8:
            return Words.of(x)
        above = (x.to(int32) >> WORD - 1).to(uint32) if x.dtype.kind == "i" else 0
        return Words(x.to(uint32), above)

    def to(self, dtype: DType) -> Value:
        """The value with these bits, or with as many of the lowest as it holds."""
        if dtype in ir.target().emulated:
            return ir.pure("pair", dtype, self.words)
        if dtype.itemsize < 8:
            return self.low.reinterpret(dtype)
        return (self.high.to(uint64) << WORD | self.low.to(uint64)).reinterpret(dtype)

    def like(self, other: Words | ir.Operand) -> Words:
        if isinstance(other, Words):
            return other
        if isinstance(other, Value):
            return Words(other, *[0] * (len(self.words) - 1))
        return Words(*(int(other) >> at & 2**WORD - 1 for at in range(0, self.bits, WORD)))

    def with_high(self, high: ir.Operand) -> Words:
        return Words(*self.words[:-1], high)

    def unless(self, condition: Value, other: Words | int) -> Words:
        """``other`` where the condition holds."""
        pairs = zip(self.like(other).words, self.words)
        return Words(*(select(condition, theirs, own) for theirs, own in pairs))

    @property
    def is_zero(self) -> Value:
        return ~_any_bits(self.words)

    @property
    def has_top_bit(self) -> Value:
        return self.high >= SIGN

    def __and__(self, other: Words | int) -> Words:
        return Words(*map(operator.and_, self.words, self.like(other).words))

    def __or__(self, other: Words) -> Words:
        return Words(*map(operator.or_, self.words, other.words))

    def __xor__(self, other: Words) -> Words:
        return Words(*map(operator.xor, self.words, other.words))

    def __invert__(self) -> Words:
        return Words(*map(operator.invert, self.words))

    def __eq__(self, other: Words) -> Value:  # type: ignore[override]
        return (self ^ other).is_zero

    def __lt__(self, other: Words) -> Value:
        is_less = self.low < other.low
        for own, theirs in zip(self.words[1:], other.words[1:]):
            is_less = (own < theirs) | ((own == theirs) & is_less)
        return is_less

    def __le__(self, other: Words) -> Value:
        return ~(other < self)

    def __add__(self, other: Words | ir.Operand) -> Words:
        sums: list[Value] = []
        carry: Value | None = None
        for own, theirs in zip(self.words, self.like(other).words):
            plain = own + theirs
            sums.append(plain if carry is None else plain + carry.to(uint32))
            carry = plain < own if carry is None else (plain < own) | (sums[-1] < plain)
        return Words(*sums)

    def __sub__(self, other: Words) -> Words:
        differences: list[Value] = []
        borrow: Value | None = None
        for own, theirs in zip(self.words, other.words):
            plain = own - theirs
            differences.append(plain if borrow is None else plain - borrow.to(uint32))
            borrow = own < theirs if borrow is None else (own < theirs) | (plain < differences[-1])
        return Words(*differences)

    def negated_if(self, condition: Value) -> Words:
        return self.unless(condition, self.like(0) - self)

    def __mul__(self, other: Words | Value) -> Words:
        """Of two words."""
        other = self.like(other)
        high = high_product(self.low, other.low) + self.high * other.low + self.low * other.high
        return Words(self.low * other.low, high)

    def whole_product(self, other: Words) -> Words:
        """In four words, of two each. Both top bits must be clear."""
        lowest, highest, *crossed = (
            Words(a * b, high_product(a, b))
            for a, b in zip(self.words * 2, (*other.words, other.high, other.low))
        )
        middle = crossed[0] + crossed[1] + lowest.high
        return Words(lowest.low, middle.low, *(highest + middle.high).words)

    def __lshift__(self, count: Value | int) -> Words:
        """By less than its length."""
        if isinstance(count, int):
            moved, bits = self._moved(count // WORD), count % WORD
            pairs = zip(moved.words, moved._moved(1).words)
            return (
                Words(*(own << bits | below >> WORD - bits for own, below in pairs))
                if bits
                else moved
            )
        moved = self
        for places in self._word_steps():
            moved = moved.unless((count & places * WORD) != 0, moved._moved(places))
        near, far = count & WORD - 1, ~count & WORD - 1
        pairs = zip(moved.words[1:], moved.words)
        return Words(moved.low << near, *(own << near | below >> 1 >> far for own, below in pairs))

    def __rshift__(self, count: Value | int) -> Words:
        """By less than its length."""
        if isinstance(count, Value):
            return self._shifted_down(count)[0]
        moved, bits = self._moved(-(count // WORD)), count % WORD
        pairs = zip(moved.words, moved._moved(-1).words)
        return (
            Words(*(own >> bits | above << WORD - bits for own, above in pairs)) if bits else moved
        )

    def shrunk(self, count: Value) -> Words:
        """Shifted down by any count. Its lowest bit is set if a bit is lost, for rounding later."""
        kept, is_inexact = self._shifted_down(ir.smaller(count, self.bits - 1))
        return kept.marked(is_inexact)

    def upper(self, count: int) -> Words:
        """So many words, with the lowest bit set if the others held any."""
        rest = self.words[:-count]
        return Words(*self.words[-count:]).marked(_any_bits(rest)) if rest else self

    def marked(self, is_inexact: Value) -> Words:
        return Words(self.low | is_inexact.to(uint32), *self.words[1:])

    def _word_steps(self) -> list[int]:
        return [1 << step for step in range(len(self.words).bit_length() - 1)]

    def _moved(self, places: int) -> Words:
        """By whole words, upwards if that is positive."""
        padding = [0] * abs(places)
        if places < 0:
            return Words(*self.words[-places:], *padding)
        return Words(*padding, *self.words[: len(self.words) - places])

    def _shifted_down(self, count: Value) -> tuple[Words, Value]:
        """And whether a bit was lost."""
        moved, lost = self, []
        for places in self._word_steps():
            moves = (count & places * WORD) != 0
            lost.append(select(moves, functools.reduce(operator.or_, moved.words[:places]), 0))
            moved = moved.unless(moves, moved._moved(-places))
        near, far = count & WORD - 1, ~count & WORD - 1
        pairs = zip(moved.words, moved.words[1:])
        kept = Words(*(own >> near | above << 1 << far for own, above in pairs), moved.high >> near)
        return kept, _any_bits([*lost, moved.low << 1 << far])

    def leading_zeros(self) -> Value:
        """Zero counts as 1 does, so a shift by this is in range."""
        leader, skipped = self.low | 1, self.low.like(self.bits - WORD)
        for place, word in enumerate(self.words[1:], 2):
            leader = select(word != 0, word, leader)
            skipped = select(word != 0, self.bits - WORD * place, skipped)
        return ir.pure("leading_zeros", uint32, (leader,)) + skipped

    def estimate(self) -> Value:
        """Two words as a float32 that is within two roundings."""
        return self.high.to(float32) * 2.0**WORD + self.low.to(float32)

    def __floordiv__(self, divisor: Words) -> Words:
        """Of two words. Each step estimates what is left of the quotient, from below."""
        quotient, rest, inverse = self.like(0), self, (1 - _MARGIN) / divisor.estimate()
        for _ in range(_DIVISION_STEPS):
            share = rest.estimate() * inverse
            high = (share * 2.0**-WORD).to(uint32)
            digits = Words((share - high.to(float32) * 2.0**WORD).to(uint32), high)
            quotient, rest = quotient + digits, rest - digits * divisor
        return quotient + (divisor <= rest).to(uint32)


def signed_less(a: Words, b: Words) -> Value:
    return a.with_high(a.high ^ SIGN) < b.with_high(b.high ^ SIGN)


def signed_shift(x: Words, count: Value) -> Words:
    """Downwards, repeating the sign."""
    sign = (x.high.to(int32) >> WORD - 1).to(uint32)
    return (x ^ Words(sign, sign)) >> count ^ Words(sign, sign)


def signed_quotient(a: Words, b: Words) -> Words:
    magnitude = a.negated_if(a.has_top_bit) // b.negated_if(b.has_top_bit)
    return magnitude.negated_if((a ^ b).has_top_bit)
