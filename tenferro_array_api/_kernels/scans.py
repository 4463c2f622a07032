"""Running sums, products and other totals: the form in which partial totals are carried and combined.

Kernels nest partial totals, as in ``far + (near + own)``, and each of them is the very number that
its own stretch ended on. Rounding is monotone, so a total then moves only the way its term
points, and not at all at a zero term or a factor of 1. Compensation would break that.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .. import _dtypes as dtypes
from .._dtypes import DType
from . import element, ir, reducers
from .element import Element
from .math import floats, scaled
from .math.scaled import Scaled
from .reducers import choose

Total: TypeAlias = Sequence[Element]


@dataclass(frozen=True)
class Scan:
    """A scan whose totals are plain numbers."""

    name: str  # of a reducer
    dtype: DType
    carried: tuple[DType, ...]  # the members of a total

    @property
    def is_exact(self) -> bool:
        """Whether the order of combining makes no difference."""
        return self.dtype.kind not in "fc"

    @property
    def quick(self) -> Scan | None:
        """A scan of the leading members alone, whose results are the same where finite."""
        return None

    def identity(self) -> Total:
        return self.lift(*reducers.reducer(self.name, self.dtype).identity())

    def lift(self, x: Element) -> Total:
        """The total of one element."""
        return [element.cast(element.cast(x, self.dtype), self.carried[0])]

    def combine(self, earlier: Total, later: Total) -> Total:
        members = zip(self.carried, earlier, later)
        return [reducers.reducer(self.name, dtype).combine([a], [b])[0] for dtype, a, b in members]

    def settle(self, total: Total) -> Total:
        """The same value, fit to be combined a few dozen times more."""
        return total

    def append(self, total: Total, later: Total, is_empty: ir.Value | None) -> Total:
        """No identity stands for an empty total, since 0 and 1 change -0 and complex infinities."""
        combined = self.settle(self.combine(total, later))
        return combined if is_empty is None else choose(is_empty, later, combined)

    def advance(self, total: Total, x: Element, is_empty: ir.Value | None) -> Total:
        """One step of a plain loop."""
        return self.append(total, self.lift(x), is_empty)

    def lower(self, total: Total) -> Element:
        return element.cast(total[0], self.dtype)


class _GuardedSum(Scan):
    """Beside each total runs a shrunken copy, which stands in for it if it overflows."""

    @property
    def quick(self) -> Scan:
        return Scan(self.name, self.dtype, self.carried[:1])

    def lift(self, x: Element) -> Total:
        (term,) = super().lift(x)
        return [term, term * (1 / floats.HEADROOM)]

    def lower(self, total: Total) -> Element:
        pairs = zip(*map(element.parts, total))
        return element.from_parts(
            [
                ir.select(floats.isfinite(plain), plain, small * floats.HEADROOM)
                for plain, small in pairs
            ]
        )


class _ScaledProduct(Scan):
    """A total is a mantissa and an exponent."""

    def lift(self, x: Element) -> Total:
        return scaled.split(super().lift(x)[0], self.carried[1])

    def combine(self, earlier: Total, later: Total) -> Total:
        return scaled.times(Scaled(*earlier), Scaled(*later))

    def settle(self, total: Total) -> Total:
        return scaled.normalized(Scaled(*total))

    def advance(self, total: Total, x: Element, is_empty: ir.Value | None) -> Total:
        """The mantissa takes plain factors for as long as it stays moderate."""
        (mantissa, exponent), factor = total, super().lift(x)[0]
        product, zero = mantissa * factor, element.constant(0, factor.dtype)
        if is_empty is not None:
            product = element.choose(is_empty, factor, product)
            exponent = ir.select(is_empty, 0, exponent)
        usual, strays = [*element.parts(product), exponent], ~scaled.is_moderate(product)

        def carefully() -> list[ir.Value]:
            mantissa, exponent = self.append(total, self.lift(x), is_empty)
            return [*element.parts(mantissa), exponent]

        def unless_zero() -> list[ir.Value]:
            has_zero = (mantissa == zero) | (factor == zero)
            has_zero = has_zero if is_empty is None else has_zero & ~is_empty
            return ir.rarely(strays & ~has_zero, usual, carefully)

        *parts, exponent = ir.rarely(strays, usual, unless_zero)
        return [element.from_parts(parts), exponent]

    def lower(self, total: Total) -> Element:
        number = Scaled(*total)
        parts = ir.rarely(
            number.exponent != 0,
            element.parts(number.mantissa),
            lambda: element.parts(scaled.joined(number)),
            is_cold=False,
        )
        return super().lower([element.from_parts(parts)])


@functools.cache
def scan(name: str, dtype: DType, integer: DType, widens: bool) -> Scan:
    """``integer`` is the device's widest. One that ``widens`` carries float32 in float64."""
    if dtype.kind not in "fc" or name not in ("sum", "prod"):
        return Scan(name, dtype, (dtypes.computed(dtype),))
    carrier = dtypes.promote(dtype, dtypes.float64) if widens else dtypes.summed(dtype)
    if name == "prod":
        return _ScaledProduct(name, dtype, (carrier, integer))
    return (
        _GuardedSum(name, dtype, (dtype, dtype))
        if carrier is dtype
        else Scan(name, dtype, (carrier,))
    )


class TotalCell:
    """A mutable total."""

    def __init__(self, initial: Total, lanes: int = 1) -> None:
        self._cells = [element.Cell(member, lanes) for member in initial]

    def get(self) -> Total:
        return [cell.get() for cell in self._cells]

    def set(self, total: Total) -> None:
        for cell, member in zip(self._cells, total):
            cell.set(member)


class Totals:
    """Memory that holds totals, as one array for each member."""

    def __init__(self, rule: Scan, space: str = "argument", size: int = 0) -> None:
        self._arrays = [element.Elements(dtype, space, size) for dtype in rule.carried]

    def load(self, index: ir.Value, lanes: ir.Lanes = ir.ONE_LANE) -> Total:
        return [array.load(index, 1, lanes)[0] for array in self._arrays]

    def store(self, index: ir.Value, total: Total, lanes: ir.Lanes = ir.ONE_LANE) -> None:
        for array, member in zip(self._arrays, total):
            array.store(index, [member], lanes)
