"""The pass that takes a kernel's arithmetic on emulated dtypes to 32-bit words.

Afterwards a value of such a dtype is a pair of words, which the kernel only moves: it is loaded,
stored, selected, shuffled or passed to a subroutine. Each operation is one subroutine, however often
it is used, so that the source stays short.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..._dtypes import DType
from .. import ir
from ..ir import Value
from . import doubles, words
from .words import Words

_MOVES = {"get", "select", "shuffle", "atomic"}  # beside the statements
_UNSIGNED: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "quotient": operator.floordiv,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shl": lambda x, count: x << count.low,
    "shr": lambda x, count: x >> count.low,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
}
_SIGNED: dict[str, Callable[..., Any]] = _UNSIGNED | {
    "quotient": words.signed_quotient,
    "shr": lambda x, count: words.signed_shift(x, count.low),
    "lt": words.signed_less,
    "le": lambda a, b: ~words.signed_less(b, a),
}
_FLOATING: dict[str, Callable[..., Any]] = {
    "add": doubles.add,
    "sub": doubles.subtract,
    "mul": doubles.multiply,
    "div": doubles.divide,
    "fma": doubles.multiply_add,
    "sqrt": doubles.sqrt,
    "floor": doubles.floor,
    "neg": doubles.negative,
    "abs": doubles.absolute,
    "isnan": doubles.isnan,
    "lt": doubles.less,
    "le": doubles.less_equal,
    "eq": doubles.equal,
}
_BY_KIND = {"u": _UNSIGNED, "i": _SIGNED, "f": _FLOATING}


@dataclass(frozen=True, eq=False)
class Subroutine:
    """A kernel without memory or control flow, whose parameters are the operands."""

    name: str
    kernel: ir.Kernel
    result: Value


def _converted(x: Value, dtype: DType) -> Words:
    if x.dtype.kind == "f":
        bits = Words.of(x)
        return doubles.resized(bits, dtype) if dtype.kind == "f" else doubles.to_integer(bits)
    whole = Words.extended(x)
    return doubles.from_integer(whole, x.dtype.kind == "i", dtype) if dtype.kind == "f" else whole


def _computed(op: str, operands: list[Value], dtype: DType) -> Value:
    if op == "convert":
        return _converted(operands[0], dtype).to(dtype)
    if op == "bitcast":
        return Words.of(operands[0]).to(dtype)
    result = _BY_KIND[operands[0].dtype.kind][op](*map(Words.of, operands))
    return result if isinstance(result, Value) else result.to(dtype)


@functools.cache
def _subroutine(
    op: str, given: tuple[DType, ...], dtype: DType, emulated: frozenset[DType]
) -> Subroutine:
    results = []

    def build() -> None:
        with ir.loosely():  # its floats are only estimates
            results.append(_computed(op, [ir.parameter(one) for one in given], dtype))

    kernel = ir.trace(build, (), ir.Target(False, emulated), 1)
    needed = {results[0].number}
    for value in reversed(kernel.body):
        needed.update(arg.number for arg in value.args if value.number in needed)
    kernel.body = [value for value in kernel.body if value.number in needed]
    return Subroutine(f"{op}_{given[0]}_{dtype}", kernel, results[0])


def lower(kernel: ir.Kernel) -> set[DType]:
    """In place. Gives the dtypes whose arithmetic it replaced."""
    emulated, replaced = kernel.target.emulated, set[DType]()

    def visit(block: Sequence[Value]) -> None:
        for value in block:
            if value.op in ("if", "loop"):
                visit(value.detail)
            elif value.dtype is not None and value.op not in _MOVES:
                given = tuple(arg.dtype for arg in value.args)
                if found := emulated.intersection((*given, value.dtype)):
                    replaced.update(found)
                    value.detail = _subroutine(value.op, given, value.dtype, emulated)
                    value.op = "subroutine"

    if emulated:
        visit(kernel.body)
    return replaced
