"""Kernels as LLVM IR with explicit vectors: ``void kernel(ptr arguments, i32 group)``.

The arguments are the packed parameters, and then the id of each NumPy array.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Sequence

from ..._dtypes import DType, bool_, int32, int64
from ..._kernels.ir import Kernel, Memory, Transfer, Value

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
_MAX_SHUFFLED_STEP = 4
_NO_LANE = 2**30
_AHEAD_OF_MASKED = 8192  # bytes; processors do not fetch ahead of masked transfers


def _scalar_type(dtype: DType, stored: bool = False) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype is bool_ and not stored else f"i{8 * dtype.itemsize}"


def _type(dtype: DType, lanes: int, stored: bool = False) -> str:
    scalar = _scalar_type(dtype, stored)
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def _mangled(dtype: DType, lanes: int) -> str:
    return (
        f"{f'v{lanes}' if lanes > 1 else ''}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    )


def _literal(number: float, dtype: DType) -> str:
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", number).hex()
    return str(bool(number)).lower() if dtype is bool_ else str(int(number))


def _vector(scalar: str, items: Iterable[object]) -> str:
    listed = [f"{scalar} {item}" for item in items]
    return f"<{len(listed)} x {scalar}> <{', '.join(listed)}>"


class Printer:
    def __init__(self, kernel: Kernel) -> None:
        self._lines: list[str] = []
        self._globals: dict[str, None] = {}
        self._names: dict[int, str] = {}
        self._parts: dict[int, list[str]] = {}
        self._exits: list[str] = []
        self._counter = itertools.count()
        fused = "fma" if kernel.target.fused_multiply_add else "fmuladd"
        self._intrinsics = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "fma": fused}
        self._prologue(kernel)
        self._block(kernel.body)

    def source(self) -> str:
        head = "define void @kernel(ptr noalias %arguments, i32 %group) nounwind {"
        tail = ["ret void", "}", "!0 = !{i32 1}"]
        return "\n".join([*self._globals, head, *self._lines, *tail])

    def _let(self, expression: str) -> str:
        name = f"%t{next(self._counter)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def _prologue(self, kernel: Kernel) -> None:
        def read(kind: str, base: str, offset: int) -> str:
            address = self._let(f"getelementptr i8, ptr {base}, i64 {offset}")
            return self._let(f"load {kind}, ptr {address}, align 1")

        at = 0
        for value in kernel.parameters:
            at += -at % value.dtype.itemsize
            self._names[value.number] = read(_scalar_type(value.dtype), "%arguments", at)
            at += value.dtype.itemsize
        at += -at % 8
        for memory in kernel.memories:
            name, kind = f"%m{memory.number}", _scalar_type(memory.dtype, stored=True)
            if memory.space == "local":
                self._lines.append(f"{name} = alloca {kind}, i64 {memory.size}, align 64")
                continue
            if memory.space == "table":
                address = f"@table{memory.number}"
                items = ", ".join(f"{kind} {_literal(x, memory.dtype)}" for x in memory.contents)
                self._globals[
                    f"{address} = private constant [{memory.size} x {kind}] [{items}]"
                ] = None
            else:
                address, at = read("ptr", read("ptr", "%arguments", at), _DATA_POINTER), at + 8
            self._lines.append(f"{name} = getelementptr i8, ptr {address}, i64 0")
        for value in kernel.variables:
            self._names[value.number] = self._let(f"alloca {_type(value.dtype, value.lanes)}")

    def _splat(self, scalar: str, name: str, lanes: int) -> str:
        vector = f"<{lanes} x {scalar}>"
        first = self._let(f"insertelement {vector} poison, {scalar} {name}, i32 0")
        everywhere = f"<{lanes} x i32> zeroinitializer"
        return self._let(f"shufflevector {vector} {first}, {vector} poison, {everywhere}")

    def _name(self, value: Value, lanes: int) -> str:
        scalar = _scalar_type(value.dtype)
        if value.op == "constant":
            literal = _literal(value.detail, value.dtype)
            return literal if lanes == 1 else f"splat ({scalar} {literal})"
        if value.op == "part":
            name = self._parts[value.args[0].number][value.detail]
        else:
            name = self._names[value.number]
        return name if value.lanes == lanes else self._splat(scalar, name, lanes)

    def _typed(self, value: Value, lanes: int) -> str:
        return f"{_type(value.dtype, lanes)} {self._name(value, lanes)}"

    def _call(self, result: str, intrinsic: str, *args: tuple[str, str]) -> str:
        signature = ", ".join(kind for kind, _ in args)
        self._globals[f"declare {result} @llvm.{intrinsic}({signature})"] = None
        return f"call {result} @llvm.{intrinsic}({', '.join(' '.join(arg) for arg in args)})"

    def _block(self, body: Sequence[Value]) -> None:
        for value in body:
            if value.dtype is None:
                getattr(self, f"_{value.op}")(value)
            else:
                self._names[value.number] = self._let(self._expression(value))

    def _expression(self, value: Value) -> str:
        op, args, lanes, dtype = value.op, value.args, value.lanes, value.dtype
        kind = _type(dtype, lanes)
        if op == "group":
            return "add i32 %group, 0"
        if op == "iota":
            return f"add {_vector(_scalar_type(dtype), range(lanes))}, zeroinitializer"
        if op == "get":
            return f"load {kind}, ptr {self._names[args[0].number]}"
        if op in self._intrinsics:
            name = f"{self._intrinsics[op]}.{_mangled(dtype, lanes)}"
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
            return f"shufflevector {first}, {first}, {_vector('i32', chosen)}"
        if op == "zip":
            own = range(value.detail * lanes // 2, (value.detail + 1) * lanes // 2)
            order = _vector("i32", (lane + side for lane in own for side in (0, lanes)))
            return f"shufflevector {first}, {self._typed(args[1], lanes)}, {order}"
        if op == "any":
            return f"icmp ne i{source.lanes} {self._let(f'bitcast {first} to i{source.lanes}')}, 0"
        if op == "bits":
            packed = f"i{source.lanes} {self._let(f'bitcast {first} to i{source.lanes}')}"
            return f"{'zext' if source.lanes < 64 else 'bitcast'} {packed} to i64"
        if op == "not":
            ones = f"{_scalar_type(dtype)} -1"
            return f"xor {first}, {'-1' if lanes == 1 else f'splat ({ones})'}"
        if op in ("convert", "bitcast"):
            return (
                f"{_conversion(source.dtype, dtype) if op == 'convert' else op} {first} to {kind}"
            )
        simple = {"neg": "fneg {}", "isnan": "fcmp uno {}, zeroinitializer", "unlikely": "or {}, 0"}
        return simple[op].format(first)

    def _set(self, value: Value) -> None:
        cell, new = value.args
        self._lines.append(f"store {self._typed(new, cell.lanes)}, ptr {self._names[cell.number]}")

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

    def _address(self, memory: Memory, index: str, shift: int = 0) -> str:
        kind = _scalar_type(memory.dtype, stored=True)
        address = self._let(f"getelementptr {kind}, ptr %m{memory.number}, {index}")
        pointer = f"{index.split(' x ')[0]} x ptr>" if index.startswith("<") else "ptr"
        return self._let(f"getelementptr {kind}, {pointer} {address}, i64 {shift}")

    def _mask(self, active: Value, owners: Sequence[int]) -> tuple[str, str]:
        """True for the slots that belong to a lane which takes part."""
        count = len(owners)
        limit = f"splat (i32 {_NO_LANE})"
        if active.op != "constant":
            limit = self._splat("i32", self._let(f"trunc {self._typed(active, 1)} to i32"), count)
        return f"<{count} x i1>", self._let(f"icmp slt {_vector('i32', owners)}, {limit}")

    def _scattered(self, value: Value) -> str:
        """The index of each lane."""
        (index, step, *_), lanes = value.args, value.lanes
        if index.lanes > 1:
            return self._typed(index, lanes)
        assert index.dtype in (int32, int64)
        lane_numbers = _vector(_scalar_type(index.dtype), range(lanes))
        moves = self._let(f"mul {lane_numbers}, {self._name(step, lanes)}")
        return (
            f"{_type(index.dtype, lanes)} {self._let(f'add {self._typed(index, lanes)}, {moves}')}"
        )

    def _run(self, value: Value) -> tuple[str, list[list[int]], tuple[str, str] | None] | None:
        """For lanes that lie close together: their start, each part's slots, and a mask."""
        (index, _, active, *_), lanes = value.args, value.lanes
        memory, width, step, _, ahead = value.detail
        if index.lanes > 1 or not step or not width <= abs(step) <= _MAX_SHUFFLED_STEP * width:
            return None
        lowest = min(0, step * (lanes - 1))
        slots = [[lane * step - lowest + part for lane in range(lanes)] for part in range(width)]
        owners = [_NO_LANE] * (lanes * abs(step))
        for part in slots:
            for lane, slot in enumerate(part):
                owners[slot] = lane
        whole = active.op == "constant" and abs(step) == width
        address = self._address(memory, self._typed(index, 1), lowest)
        if memory.space == "argument" and (ahead or not whole):
            ahead = ahead or _AHEAD_OF_MASKED
            self._prefetch(
                address, ahead if step > 0 else -ahead, len(owners) * memory.dtype.itemsize
            )
        return address, slots, None if whole else self._mask(active, owners)

    def _prefetch(self, address: str, start: int, size: int) -> None:
        for line in range(start, start + size, 64):
            ahead = "ptr", self._let(f"getelementptr i8, ptr {address}, i64 {line}")
            read_keep_data = ("i32", "0"), ("i32", "3"), ("i32", "1")
            self._lines.append(self._call("void", "prefetch.p0", ahead, *read_keep_data))

    def _one_by_one(self, value: Value, part: int) -> str:
        """A whole vector with an even step. A gather instruction takes longer than its loads."""
        (index, step, _), memory = value.args, value.detail.memory
        kind = _type(memory.dtype, value.lanes, stored=True)
        scalar, counted = _scalar_type(memory.dtype, stored=True), _scalar_type(index.dtype)
        at, vector = self._typed(index, 1), "poison"
        for lane in range(value.lanes):
            loaded = self._let(f"load {scalar}, ptr {self._address(memory, at, part)}, align 1")
            vector = self._let(f"insertelement {kind} {vector}, {scalar} {loaded}, i32 {lane}")
            at = f"{counted} {self._let(f'add {at}, {self._name(step, 1)}')}"
        return f"bitcast {kind} {vector} to {kind}"

    def _load(self, value: Value) -> None:
        transfer: Transfer = value.detail
        memory, lanes, parts = transfer.memory, value.lanes, range(transfer.width)
        dtype, kind = memory.dtype, _type(memory.dtype, lanes, stored=True)
        if lanes == 1:
            index = self._typed(value.args[0], 1)
            reads = [f"load {kind}, ptr {self._address(memory, index, p)}, align 1" for p in parts]
        elif run := self._run(value):
            address, slots, mask = run
            count = lanes * abs(transfer.step or 0)
            wide = _type(dtype, count, stored=True)
            read = f"load {wide}, ptr {address}, align 1"
            if mask:
                args = ("ptr", address), ("i32", "1"), mask, (wide, "zeroinitializer")
                read = self._call(wide, f"masked.load.{_mangled(dtype, count)}.p0", *args)
            both = f"{wide} {self._let(read)}, {wide} poison"
            reads = [f"shufflevector {both}, {_vector('i32', part)}" for part in slots]
        elif value.args[0].lanes == 1 and value.args[2].op == "constant":
            reads = [self._one_by_one(value, part) for part in parts]
        else:
            index, mask = self._scattered(value), self._mask(value.args[2], range(lanes))
            name, reads = f"masked.gather.{_mangled(dtype, lanes)}.v{lanes}p0", []
            for part in parts:
                addresses = f"<{lanes} x ptr>", self._address(memory, index, part)
                args = addresses, ("i32", "1"), mask, (kind, "zeroinitializer")
                reads.append(self._call(kind, name, *args))
        names = [self._let(read) for read in reads]
        if dtype is bool_:
            names = [self._let(f"icmp ne {kind} {name}, zeroinitializer") for name in names]
        self._parts[value.number] = names

    def _store(self, value: Value) -> None:
        transfer: Transfer = value.detail
        memory, lanes = transfer.memory, value.lanes
        dtype, kind = memory.dtype, _type(memory.dtype, lanes, stored=True)
        names = [self._name(part, lanes) for part in value.args[3:]]
        if dtype is bool_:
            names = [self._let(f"zext {_type(dtype, lanes)} {name} to {kind}") for name in names]
        if lanes == 1:
            for part, name in enumerate(names):
                address = self._address(memory, self._typed(value.args[0], 1), part)
                self._lines.append(f"store {kind} {name}, ptr {address}, align 1")
        elif run := self._run(value):
            address, slots, mask = run
            count = lanes * abs(transfer.step or 0)
            sources = {slot: n for n, slot in enumerate(itertools.chain(*slots))}
            order = _vector("i32", (sources.get(slot, 0) for slot in range(count)))
            wide = _type(dtype, count, stored=True)
            data = self._let(f"shufflevector {kind} {names[0]}, {kind} {names[-1]}, {order}")
            hints = "align 64, !nontemporal !0" if transfer.streaming else "align 1"
            write = f"store {wide} {data}, ptr {address}, {hints}"
            if mask:
                args = (wide, data), ("ptr", address), ("i32", "1"), mask
                write = self._call("void", f"masked.store.{_mangled(dtype, count)}.p0", *args)
            self._lines.append(write)
        else:
            index, mask = self._scattered(value), self._mask(value.args[2], range(lanes))
            intrinsic = f"masked.scatter.{_mangled(dtype, lanes)}.v{lanes}p0"
            for part, name in enumerate(names):
                addresses = f"<{lanes} x ptr>", self._address(memory, index, part)
                args = (kind, name), addresses, ("i32", "1"), mask
                self._lines.append(self._call("void", intrinsic, *args))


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
