"""Rewrites a kernel's float16 values as their bits, so that no printer meets that dtype.

Each operation on them widens its operands to float32, and rounds its result. float32 has more than
twice the digits, so ``+ - * /`` and roots come out as if they were rounded once.
"""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._dtypes import DType, float16, float32, float64, int32, uint32, uint64
from . import ir
from .ir import Kernel, Value, select

_BITS = dtypes.stored(float16)
_COMPUTED = frozenset("add sub mul div fma sqrt floor call lt le eq isnan".split())
_SIGN, _INFINITY, _QUIET, _SMALLEST_NORMAL = 0x8000, 0x7C00, 0x0200, 0x0400
_LARGEST, _SUBNORMAL_UNIT = dtypes.LARGEST[float16], 2.0**-24
# The same things in a float32.
_DROPPED = 13  # further bits of its mantissa
_REBIAS = 127 - 15 << 23
_WIDE_SIGN, _WIDE_INFINITY = 0x8000_0000, 0x7F80_0000
_WIDE_SMALLEST_NORMAL, _WIDE_OVERFLOW = (
    (bits << _DROPPED) + _REBIAS for bits in (_SMALLEST_NORMAL, _INFINITY)
)
_DROPPED_OF_DOUBLE = (1 << 52 - 23) - 1  # the bits that a float32 lacks


def _widened(bits: Value) -> Value:
    """No step meets a float32 subnormal, which a GPU may flush."""
    word = bits.to(uint32)
    size = word & _SIGN - 1
    moved = size << _DROPPED
    normal = select(size < _INFINITY, moved + _REBIAS, moved | _WIDE_INFINITY)
    subnormal = (size.to(int32).to(float32) * _SUBNORMAL_UNIT).reinterpret(uint32)
    magnitude = select(size < _SMALLEST_NORMAL, subnormal, normal)
    return (magnitude | (word & _SIGN) << 16).reinterpret(float32)


def _narrowed(x: Value) -> Value:
    """The bits of the nearest float16, and of the even one in a tie."""
    word = x.reinterpret(uint32)
    size = word & _WIDE_SIGN - 1
    kept = size >> _DROPPED
    normal = size + (kept & 1) + ((1 << _DROPPED - 1) - 1) - _REBIAS >> _DROPPED
    # The last place of a float32 just above one half is the unit of the subnormals.
    subnormal = (size.reinterpret(float32) + 0.5).reinterpret(uint32) & 2 * _SMALLEST_NORMAL - 1
    number = select(size < _WIDE_SMALLEST_NORMAL, subnormal, ir.smaller(normal, _INFINITY))
    nan = kept & _SIGN - 1 | _QUIET
    return (select(size > _WIDE_INFINITY, nan, number) | word >> 16 & _SIGN).to(_BITS)


def _rounded(x: Value) -> Value:
    """`_widened` of `_narrowed`, in a third of the steps: a large addend pushes the digits out."""
    word = x.reinterpret(uint32)
    binade = ir.smaller(ir.larger(word & _WIDE_INFINITY, _WIDE_SMALLEST_NORMAL), _WIDE_OVERFLOW)
    addend = (binade + (_DROPPED << 23)).reinterpret(float32)
    size = (abs(x) + addend) - addend
    magnitude = select(size > _LARGEST, _WIDE_INFINITY, size.reinterpret(uint32))
    return (magnitude & _WIDE_SIGN - 1 | word & _WIDE_SIGN).reinterpret(float32)


def _as_single(x: Value) -> Value:
    """A float32 with the same nearest float16. Rounding a float64 to odd leaves no false tie."""
    if x.dtype is not float64:
        return x.to(float32)  # an integer that it rounds is far past the largest float16
    word = x.reinterpret(uint64)
    sticky = word | (word & _DROPPED_OF_DOUBLE) + _DROPPED_OF_DOUBLE
    return (sticky & 2**64 - 1 - _DROPPED_OF_DOUBLE).reinterpret(float64).to(float32)


class _Lowering:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._is_native = kernel, kernel.target.converts_halves
        self._replacements: dict[int, Value] = {}  # by the number of the old value
        self._unrounded: dict[int, Value] = {}  # by the number of the bits that it became

    def replaced(self, old: Value) -> Value:
        """Constants, variables and the parts of a load stand in no block, so they are found here."""
        if old.number not in self._replacements and old.dtype is float16:
            if old.op == "constant":
                return ir.constant(int(float16.type(old.detail).view(_BITS)), _BITS)
            self._replacements[old.number] = Value(old.op, _BITS, old.args, old.detail, old.lanes)
        return self._replacements.get(old.number, old)

    def _wide(self, old: Value) -> Value:
        if old.op == "constant":
            return ir.constant(old.detail, float32)
        bits = self.replaced(old)
        if self._is_native:
            return ir.pure("widen", float32, (bits,))
        unrounded = self._unrounded.get(bits.number)
        return _widened(bits) if unrounded is None else _rounded(unrounded)

    def _narrow(self, x: Value) -> Value:
        bits = ir.pure("narrow", _BITS, (x,)) if self._is_native else _narrowed(x)
        self._unrounded[bits.number] = x
        return bits

    def _lowered(self, old: Value) -> Value | None:
        """None for an instruction that only moves its operands."""
        op, is_half = old.op, old.dtype is float16
        dtype: DType = _BITS if is_half else old.dtype
        if op == "convert" and is_half:
            return self._narrow(_as_single(self.replaced(old.args[0])))
        if op == "convert":
            return self._wide(old.args[0]).to(dtype)
        if op == "bitcast":
            return self.replaced(old.args[0]).to(dtype)
        if op in ("neg", "abs"):
            bits = self.replaced(old.args[0])
            return bits ^ _SIGN if op == "neg" else bits & _SIGN - 1
        if op in _COMPUTED:
            operands = [*map(self._wide, old.args)]
            result = ir.pure(op, float32 if is_half else dtype, operands, old.detail)
            return self._narrow(result) if is_half else result
        if is_half:
            return ir.emit(op, dtype, [*map(self.replaced, old.args)], old.detail, old.lanes)
        return None

    def rewrite(self, block: list[Value]) -> None:
        instructions, block[:] = list(block), []
        self._kernel.scopes.append((block, {}))
        for old in instructions:
            has_halves = any(value.dtype is float16 for value in (old, *old.args))
            if has_halves and (new := self._lowered(old)) is not None:
                self._replacements[old.number] = new
                if old.dtype is float16 and old.args[0].op == "parameter":
                    self._wide(old)  # here, before the loops that use it
                continue
            old.args = [*map(self.replaced, old.args)]
            block.append(old)
            if old.op in ("if", "loop"):
                self.rewrite(old.detail)
        self._kernel.scopes.pop()


def _lower(kernel: Kernel) -> None:
    kernel.scopes.clear()
    lowering = _Lowering(kernel)
    kernel.variables[:] = map(lowering.replaced, kernel.variables)
    lowering.rewrite(kernel.body)
    kernel.scopes.append((kernel.body, {}))


def lowered(kernel: Kernel) -> Kernel:
    """The same kernel, changed in place."""
    for memory in kernel.memories:
        memory.dtype = _BITS if memory.dtype is float16 else memory.dtype
    if kernel.has_halves:
        ir.record(kernel, _lower, kernel)
    return kernel
