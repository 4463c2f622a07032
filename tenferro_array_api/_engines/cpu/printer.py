"""Kernels as LLVM IR with explicit vectors: ``void kernel(ptr arguments, i32 group)``.

The arguments are the packed parameters, and then the id of each NumPy array.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._dtypes import DType
from ..._kernels.ir import Kernel, Value
from .assembly import constant_vector, mangled, scalar_type, spelled, vector_type
from .features import VectorUnit
from .transfers import Transfers

_FLOAT_OPS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_FLOAT_OPS |= {"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq"}
_COMMON_OPS = {op: op for op in ("add", "sub", "mul", "and", "or", "xor", "shl")} | {
    "eq": "icmp eq"
}
_SIGNED_OPS = _COMMON_OPS | {"quotient": "sdiv", "shr": "ashr", "lt": "icmp slt", "le": "icmp sle"}
_UNSIGNED_OPS = _COMMON_OPS | {
    "quotient": "udiv",
    "shr": "lshr",
    "lt": "icmp ult",
    "le": "icmp ule",
}
_BINARY = {"f": _FLOAT_OPS, "i": _SIGNED_OPS, "u": _UNSIGNED_OPS, "b": _UNSIGNED_OPS}
_DATA_POINTER = object.__basicsize__  # PyArray_DATA: the first field after the object header


class Printer(Transfers):
    def __init__(self, kernel: Kernel, unit: VectorUnit) -> None:
        super().__init__(unit)
        self._exits: list[str] = []
        fused = "fma" if kernel.target.fused_multiply_add else "fmuladd"
        self._intrinsics = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "fma": fused}
        self._prologue(kernel)
        self._block(kernel.body)

    def source(self) -> str:
        head = "define void @kernel(ptr noalias %arguments, i32 %group) nounwind {"
        tail = ["ret void", "}", "!0 = !{i32 1}"]
        return "\n".join([*self._globals, head, *self._allocations, *self._lines, *tail])

    def _prologue(self, kernel: Kernel) -> None:
        def read(kind: str, base: str, offset: int) -> str:
            address = self._let(f"getelementptr i8, ptr {base}, i64 {offset}")
            return self._let(f"load {kind}, ptr {address}, align 1")

        at = 0
        for value in kernel.parameters:
            at += -at % value.dtype.itemsize
            self._names[value.number] = read(scalar_type(value.dtype), "%arguments", at)
            at += value.dtype.itemsize
        at += -at % 8
        for memory in kernel.memories:
            name, kind = f"%m{memory.number}", scalar_type(memory.dtype, stored=True)
            if memory.space == "local":
                self._lines.append(f"{name} = alloca {kind}, i64 {memory.size}, align 64")
                continue
            if memory.space == "table":
                address = f"@table{memory.number}"
                items = ", ".join(f"{kind} {spelled(x, memory.dtype)}" for x in memory.contents)
                self._globals[
                    f"{address} = private constant [{memory.size} x {kind}] [{items}]"
                ] = None
            else:
                address, at = read("ptr", read("ptr", "%arguments", at), _DATA_POINTER), at + 8
            self._lines.append(f"{name} = getelementptr i8, ptr {address}, i64 0")
        for value in kernel.variables:
            self._names[value.number] = self._let(f"alloca {self._kept_type(value)}")

    def _block(self, body: Sequence[Value]) -> None:
        for value in body:
            if value.dtype is None:
                getattr(self, f"_{value.op}")(value)
            elif value.op == "get":
                cell = self._names[value.args[0].number]
                self._names[value.number] = self._let(f"load {self._kept_type(value)}, ptr {cell}")
            else:
                name = self._let(self._expression(value))
                self._names[value.number] = self._kept(name, value.dtype, value.lanes)

    def _expression(self, value: Value) -> str:
        op, args, lanes, dtype = value.op, value.args, value.lanes, value.dtype
        kind = vector_type(dtype, lanes)
        if op == "group":
            return "add i32 %group, 0"
        if op == "iota":
            return f"add {constant_vector(scalar_type(dtype), range(lanes))}, zeroinitializer"
        if op in self._intrinsics:
            name = f"{self._intrinsics[op]}.{mangled(dtype, lanes)}"
            return self._call(kind, name, *((kind, self._name(arg, lanes)) for arg in args))
        if op == "select":
            condition = self._typed(args[0], args[0].lanes)
            return (
                f"select {condition}, {self._typed(args[1], lanes)}, {self._typed(args[2], lanes)}"
            )
        source = args[0]
        first = self._typed(source, max(lanes, source.lanes))
        if op in _BINARY[source.dtype.kind]:
            return f"{_BINARY[source.dtype.kind][op]} {first}, {self._name(args[1], lanes)}"
        if op == "half" and lanes == 1:
            return f"extractelement {first}, i32 {value.detail}"
        if op == "half":
            chosen = range(value.detail * lanes, (value.detail + 1) * lanes)
            return f"shufflevector {first}, {first}, {constant_vector('i32', chosen)}"
        if op == "zip":
            own = range(value.detail * lanes // 2, (value.detail + 1) * lanes // 2)
            order = constant_vector("i32", (lane + side for lane in own for side in (0, lanes)))
            return f"shufflevector {first}, {self._typed(args[1], lanes)}, {order}"
        if op == "any":
            return f"icmp ne i{source.lanes} {self._let(f'bitcast {first} to i{source.lanes}')}, 0"
        if op == "bits":
            packed = f"i{source.lanes} {self._let(f'bitcast {first} to i{source.lanes}')}"
            return f"{'zext' if source.lanes < 64 else 'bitcast'} {packed} to i64"
        if op in ("widen", "narrow"):
            halves = "half" if lanes == 1 else f"<{lanes} x half>"
            before, after = ("bitcast", "fpext") if op == "widen" else ("fptrunc", "bitcast")
            return f"{after} {halves} {self._let(f'{before} {first} to {halves}')} to {kind}"
        if op == "not":
            ones = f"{scalar_type(dtype)} -1"
            return f"xor {first}, {'-1' if lanes == 1 else f'splat ({ones})'}"
        if op in ("convert", "bitcast"):
            return (
                f"{_conversion(source.dtype, dtype) if op == 'convert' else op} {first} to {kind}"
            )
        simple = {"neg": "fneg {}", "isnan": "fcmp uno {}, zeroinitializer", "unlikely": "or {}, 0"}
        return simple[op].format(first)

    def _set(self, value: Value) -> None:
        cell, new = value.args
        name = self._kept(self._name(new, cell.lanes), cell.dtype, cell.lanes)
        self._lines.append(f"store {self._kept_type(cell)} {name}, ptr {self._names[cell.number]}")

    def _branch(self, condition: Value, yes: str, no: str) -> None:
        rare = ', !prof !{!"branch_weights", i32 1, i32 2000}' if condition.op == "unlikely" else ""
        self._lines += [
            f"br {self._typed(condition, 1)}, label %{yes}, label %{no}{rare}",
            f"{yes}:",
        ]

    def _if(self, value: Value) -> None:
        after = f"after{value.number}"
        self._branch(value.args[0], f"then{value.number}", after)
        self._block(value.detail)
        self._lines += [f"br label %{after}", f"{after}:"]

    def _loop(self, value: Value) -> None:
        head = f"loop{value.number}"
        self._exits.append(f"after{value.number}")
        self._lines += [f"br label %{head}", f"{head}:"]
        self._block(value.detail)
        self._lines += [f"br label %{head}", f"{self._exits.pop()}:"]

    def _leave_unless(self, value: Value) -> None:
        self._branch(value.args[0], f"stay{value.number}", self._exits[-1])


def _conversion(source: DType, target: DType) -> str:
    if target.kind == "f" and source.kind != "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    if source.kind == "f" and target.kind != "f":
        return "fptosi" if target.kind == "i" else "fptoui"
    if source.itemsize == target.itemsize:
        return "bitcast"
    if source.itemsize > target.itemsize:
        return "fptrunc" if source.kind == "f" else "trunc"
    return {"f": "fpext", "i": "sext", "u": "zext"}[source.kind]
