"""The difference of two products, which may fit where the products do not."""

from __future__ import annotations

from . import element, ir
from .element import Element
from .ir import Value
from .math import floats
from .operation import Function


def _minor(a: Element, b: Element, c: Element, d: Element) -> Element:
    plain = a * b - c * d
    if plain.dtype.kind not in "fc":
        return plain
    size = element.pivot_size(plain)
    # A factor divided by this is below the root of the largest number, with room for four terms.
    root = 2.0 ** (floats.format_of(size).bias // 2 + 3)

    def rescaled() -> list[Value]:
        p, q, r, s = (x * (1 / root) for x in (a, b, c, d))
        parts = zip(element.parts(plain), element.parts((p * q - r * s) * root * root))
        return [ir.select(floats.isfinite(old) | ir.isnan(new), old, new) for old, new in parts]

    return element.from_parts(ir.rarely(~floats.isfinite(size), element.parts(plain), rescaled))


minor = Function(
    "cross",
    _minor,
    kinds="iufc",
    cost=4,
    slopes=(lambda b: b, lambda a: a, lambda d: -d, lambda c: -c),
)
