"""Array elements in the IR: a real `Value`, or a `Complex` pair of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .. import _dtypes as dtypes
from .._dtypes import DType
from . import ir
from .ir import Value, select

# A Value or a Complex; which one is known only when a kernel is traced.
Element: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Complex:
    real: Value
    imag: Value

    @property
    def dtype(self) -> DType:
        return dtypes.complex_of(self.real.dtype)

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imag - other.imag)

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __mul__(self, other: Complex | ir.Operand) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        return Complex(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    def __truediv__(self, other: Complex | ir.Operand) -> Complex:
        """Smith's method, which does not square the divisor."""
        if not isinstance(other, Complex):
            return Complex(self.real / other, self.imag / other)
        wide = abs(other.real) >= abs(other.imag)
        major, minor = select(wide, other.real, other.imag), select(wide, other.imag, other.real)
        first, second = select(wide, self.real, self.imag), select(wide, self.imag, self.real)
        ratio = select(major == 0, 0, minor / major)
        scale = select(major == 0, 0, major + minor * ratio)
        imag = select(wide, second - first * ratio, first * ratio - second)
        return Complex(first + second * ratio, imag) / scale

    def __eq__(self, other: Complex) -> Value:  # type: ignore[override]
        return (self.real == other.real) & (self.imag == other.imag)

    def __lt__(self, other: Complex) -> Value:
        ordered = ~(isnan(self) | isnan(other))
        tied = (self.real == other.real) & (self.imag < other.imag)
        return ordered & ((self.real < other.real) | tied)

    def __le__(self, other: Complex) -> Value:
        return (self < other) | (self == other)

    def swapped(self) -> Complex:
        return Complex(self.imag, self.real)


def part_count(dtype: DType) -> int:
    return 2 if dtype.kind == "c" else 1


def parts(x: Element) -> list[Value]:
    return [x.real, x.imag] if isinstance(x, Complex) else [x]


def from_parts(values: Sequence[Value]) -> Element:
    return Complex(*values) if len(values) == 2 else values[0]


def all_parts(members: Sequence[Element]) -> list[Value]:
    return [part for member in members for part in parts(member)]


def from_all_parts(values: Sequence[Value], like: Sequence[Element]) -> list[Element]:
    rest = iter(values)
    return [from_parts([next(rest) for _ in parts(member)]) for member in like]


def constant(number: Any, dtype: DType) -> Element:
    numbers = (number.real, number.imag) if dtype.kind == "c" else (number,)
    return from_parts([ir.constant(part, dtypes.component(dtype)) for part in numbers])


def parameter(dtype: DType) -> Element:
    return from_parts([ir.parameter(dtypes.component(dtype)) for _ in range(part_count(dtype))])


def choose(condition: Value, yes: Element, no: Element) -> Element:
    return from_parts([select(condition, a, b) for a, b in zip(parts(yes), parts(no))])


def mad(a: Element, b: Element, c: Element) -> Element:
    """``a * b + c``, with fused roundings where the target has them."""
    if not isinstance(a, Complex):
        return ir.pure("fma", a.dtype, (a, b, c)) if a.dtype.kind == "f" else a * b + c
    real = mad(a.real, b.real, mad(-a.imag, b.imag, c.real))
    return Complex(real, mad(a.real, b.imag, mad(a.imag, b.real, c.imag)))


def magnitude_squared(x: Element) -> Value:
    return x.real * x.real + x.imag * x.imag if isinstance(x, Complex) else x * x


def pivot_size(x: Element) -> Value:
    """The sum of the parts' magnitudes, by which elimination chooses a pivot."""
    first, *others = map(abs, parts(x))
    return sum(others, first)


def conjugate(x: Element) -> Element:
    return Complex(x.real, -x.imag) if isinstance(x, Complex) else x


def isnan(x: Element) -> Value:
    if isinstance(x, Complex):
        return ir.isnan(x.real) | ir.isnan(x.imag)
    return ir.isnan(x) if x.dtype.kind == "f" else ir.constant(False, dtypes.bool_)


def cast(x: Element, dtype: DType) -> Element:
    if x.dtype is dtype:
        return x
    if dtype.kind == "c":
        real, imag = (*parts(x), ir.constant(0, dtypes.component(dtype)))[:2]
        return Complex(real.to(dtypes.component(dtype)), imag.to(dtypes.component(dtype)))
    if isinstance(x, Complex):
        return (x.real != 0) | (x.imag != 0) if dtype.kind == "b" else cast(x.real, dtype)
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return _truncate(x.to(dtypes.computed(x.dtype)), dtype)
    return x.to(dtype)


def _truncate(x: Value, dtype: DType) -> Value:
    """Float to integer. NaN and values out of range give what NumPy gives on x86-64."""
    carrier = dtypes.integer("i", max(4, dtype.itemsize))
    lowest = dtypes.INTEGER_RANGE[carrier][0]
    if dtype.kind == "u" and dtype.itemsize >= 4:
        upper_half = x >= -float(lowest)
        signed = _truncate(select(upper_half, x + float(lowest), x), carrier)
        return select(upper_half, signed ^ lowest, signed).to(dtype)
    fits = (x > float(lowest)) & (x < -float(lowest))
    return select(fits, select(fits, x, 0).to(carrier), lowest).to(dtype)


class Cell:
    """A mutable element."""

    def __init__(self, initial: Element, lanes: int = 1) -> None:
        self._parts = [ir.Variable(part, lanes) for part in parts(initial)]

    def get(self) -> Element:
        return from_parts([part.get() for part in self._parts])

    def set(self, value: Element) -> None:
        for variable, part in zip(self._parts, parts(value)):
            variable.set(part)


class Elements:
    """Memory indexed by element, real or complex."""

    def __init__(self, dtype: DType, space: str = "argument", size: int = 0) -> None:
        self.dtype = dtype
        self._parts = part_count(dtype)
        self.memory = ir.memory(space, dtypes.component(dtype), size * self._parts)

    def _scaled(self, lanes: ir.Lanes) -> ir.Lanes:
        return lanes._replace(step=lanes.step * self._parts)

    def load(self, index: Value, count: int = 1, lanes: ir.Lanes = ir.ONE_LANE) -> list[Element]:
        width = self._parts
        loaded = ir.load(self.memory, index * width, count * width, self._scaled(lanes))
        return [from_parts(loaded[at : at + width]) for at in range(0, len(loaded), width)]

    def store(self, index: Value, values: Sequence[Element], lanes: ir.Lanes = ir.ONE_LANE) -> None:
        ir.store(self.memory, index * self._parts, all_parts(values), self._scaled(lanes))

    def __getitem__(self, index: Value) -> Element:
        return self.load(index)[0]

    def __setitem__(self, index: Value, value: Element) -> None:
        self.store(index, [value])
