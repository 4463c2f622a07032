"""The types, constants and names of LLVM IR, and a function's lines as they are written."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable

from ... import _dtypes as dtypes
from ..._dtypes import DType, bool_
from ..._kernels.ir import Value
from .features import VectorUnit


def scalar_type(dtype: DType, stored: bool = False) -> str:
    dtype = dtypes.stored(dtype) if stored else dtype
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype is bool_ else f"i{8 * dtype.itemsize}"


def vector_type(dtype: DType, lanes: int, stored: bool = False) -> str:
    scalar = scalar_type(dtype, stored)
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def mangled(dtype: DType, lanes: int) -> str:
    return (
        f"{f'v{lanes}' if lanes > 1 else ''}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    )


def spelled(number: float, dtype: DType) -> str:
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", number).hex()
    return str(bool(number)).lower() if dtype is bool_ else str(int(number))


def constant_vector(scalar: str, items: Iterable[object]) -> str:
    listed = [f"{scalar} {item}" for item in items]
    return f"<{len(listed)} x {scalar}> <{', '.join(listed)}>"


class Assembly:
    def __init__(self, unit: VectorUnit) -> None:
        self._unit = unit
        self._lines: list[str] = []
        self._globals: dict[str, None] = {}
        self._names: dict[int, str] = {}
        self._parts: dict[int, list[str]] = {}
        self._counter = itertools.count()

    def _let(self, expression: str) -> str:
        name = f"%t{next(self._counter)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def _splat(self, scalar: str, name: str, lanes: int) -> str:
        vector = f"<{lanes} x {scalar}>"
        first = self._let(f"insertelement {vector} poison, {scalar} {name}, i32 0")
        everywhere = f"<{lanes} x i32> zeroinitializer"
        return self._let(f"shufflevector {vector} {first}, {vector} poison, {everywhere}")

    def _is_kept_as_bytes(self, dtype: DType, lanes: int) -> bool:
        """LLVM takes a mask apart, lane by lane, if it leaves its block and no register holds it."""
        return dtype is bool_ and lanes > self._unit.size

    def _kept_type(self, value: Value) -> str:
        is_bytes = self._is_kept_as_bytes(value.dtype, value.lanes)
        return vector_type(value.dtype, value.lanes, stored=is_bytes)

    def _kept(self, name: str, dtype: DType, lanes: int) -> str:
        """The form in which a result waits for `_name`."""
        if not self._is_kept_as_bytes(dtype, lanes):
            return name
        return self._let(f"sext <{lanes} x i1> {name} to <{lanes} x i8>")

    def _name(self, value: Value, lanes: int) -> str:
        scalar = scalar_type(value.dtype)
        if value.op == "constant":
            literal = spelled(value.detail, value.dtype)
            return literal if lanes == 1 else f"splat ({scalar} {literal})"
        if value.op == "part":
            name = self._parts[value.args[0].number][value.detail]
        else:
            name = self._names[value.number]
        if self._is_kept_as_bytes(value.dtype, value.lanes):
            name = self._let(f"icmp slt {self._kept_type(value)} {name}, zeroinitializer")
        return name if value.lanes == lanes else self._splat(scalar, name, lanes)

    def _typed(self, value: Value, lanes: int) -> str:
        return f"{vector_type(value.dtype, lanes)} {self._name(value, lanes)}"

    def _call(self, result: str, intrinsic: str, *args: tuple[str, str]) -> str:
        signature = ", ".join(kind for kind, _ in args)
        self._globals[f"declare {result} @llvm.{intrinsic}({signature})"] = None
        return f"call {result} @llvm.{intrinsic}({', '.join(' '.join(arg) for arg in args)})"
