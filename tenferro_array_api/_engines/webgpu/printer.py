"""Kernels as WGSL.

Shader compilers rewrite float arithmetic as if it were exact and NaN did not exist. So constants,
results and comparisons pass through an exclusive or with a zero that is only known at run time.
WGSL has no 8- or 16-bit types: such values are held in 32 bits, and packed in memory. A value
of an emulated dtype is a vector of two words.
"""

from __future__ import annotations

import functools
import struct

from ... import _dtypes as dtypes
from ..._dtypes import DType
from ..._kernels import ir
from ..._kernels.emulation.lowering import Subroutine
from ..._kernels.ir import Kernel, Memory, Value
from ..._layout import pieces
from ..gpu.printer import OPERATORS, SourcePrinter
from .bindings import is_written

# Some GPUs' float32 quotients and roots are a few ulp off, and fail near overflow.
_CORRECTIONS = """
fn corrected(rough: f32, better: f32) -> f32 {
let size = bitcast<u32>(better) & 0x7fffffffu;
return select(rough, better, size - 1u < 0x7f7fffffu);
}
fn divide(x: f32, y: f32) -> f32 {
let scale = select(1.0f, 0.25f, abs(y) > 1e37f);
let a = bitcast<f32>(bitcast<u32>(x * scale) ^ p.zero);
let b = bitcast<f32>(bitcast<u32>(y * scale) ^ p.zero);
let inverse = bitcast<f32>(bitcast<u32>(1.0f / b) ^ p.zero);
let q = bitcast<f32>(bitcast<u32>(a * inverse) ^ p.zero);
return corrected(q, fma(fma(-q, b, a), inverse, q));
}
fn root(x: f32) -> f32 {
let s = bitcast<f32>(bitcast<u32>(sqrt(x)) ^ p.zero);
return corrected(s, fma(fma(-s, s, x), 0.5f / s, s));
}"""
_SHUFFLE_64 = """
fn shuffle64(x: u64, distance: u32) -> u64 {
let high = subgroupShuffleXor(u32(x >> 32u), distance);
return (u64(high) << 32u) | u64(subgroupShuffleXor(u32(x), distance));
}"""
# Mesa compiles in the value of a uniform on which alone a branch depends; place.z, also 0, stops that.
# The remainder tells a compiler the range of `thread`, so that it can drop wgpu's checks of indices.
_MAIN = """@compute @workgroup_size({threads})
fn main(@builtin(local_invocation_index) own: u32, @builtin(workgroup_id) place: vec3u{more}) {{
let thread = own % {threads}u;
let group = place.y * {row}u + place.x;
if (group >= p.groups) {{ return; }}
let z32 = p.zero | place.z;
let never = z32 != 0u;"""
GROUPS_IN_A_ROW = 32768
_SHARED_ALIGNMENT = 16  # bytes, to which WebGPU rounds each workgroup variable up
HEADER = struct.Struct("II")  # the zero and the number of groups, before the kernel's parameters
_SUBGROUP_BUILTINS = ("subgroup_invocation_id", "subgroup_size")


def subgroup_place() -> list[Value]:
    """This thread's number in its subgroup, and the size of that."""
    return [ir.pure("builtin", dtypes.uint32, (), name) for name in _SUBGROUP_BUILTINS]


def _bits(dtype: DType) -> int:
    return max(32, 8 * dtype.itemsize)


def shared_bytes(kernel: Kernel) -> int:
    shared = [memory for memory in kernel.memories if memory.space == "shared"]
    sizes = [memory.size * _bits(memory.dtype) // 8 for memory in shared]
    return sum(pieces(size, _SHARED_ALIGNMENT) * _SHARED_ALIGNMENT for size in sizes)


def _word(number: int, dtype: DType) -> str:
    return f"{number % 2 ** _bits(dtype)}{'lu' if dtype.itemsize == 8 else 'u'}"


def _is_packed(memory: Memory) -> bool:
    return memory.space == "argument" and memory.dtype.itemsize < 4


def _stored(memory: Memory) -> DType:
    """NVIDIA's driver loses bools in workgroup memory."""
    return dtypes.uint32 if memory.dtype.kind == "b" else memory.dtype


def _is_atomic(memory: Memory) -> bool:
    return memory.is_atomic or (_is_packed(memory) and bool(memory.store_widths))


def _read(memory: Memory, place: str) -> str:
    return f"atomicLoad(&{place})" if _is_atomic(memory) else place


class Printer(SourcePrinter):
    forever = "loop"
    mutable = "var {name}: {type};"
    immutable = "let {name} = {value};"

    def __init__(self, kernel: Kernel, is_immediate: bool) -> None:
        """The parameters are immediates, or else a uniform that is bound after the arrays."""
        self._is_immediate = is_immediate
        self._emulated = kernel.target.emulated
        self._constants: dict[str, str] = {}
        self._subroutines: dict[Subroutine, str] = {}
        super().__init__(kernel)

    def _statements(self) -> str:
        body = "\n".join([*self._constants.values(), *self.lines])
        return "let z64 = u64(z32);\n" * ("z64" in body) + body

    def _vector_width(self, memory: Memory) -> int:
        if _is_packed(memory) or memory.dtype in self._emulated:
            return 1
        return min(4, max(memory.load_widths | memory.store_widths | {1}))

    def source(self) -> str:
        kernel, body = self.kernel, self._statements()
        fields = [f"a{n}: {self.type(value.dtype)}," for n, value in enumerate(kernel.parameters)]
        lines = ["struct Parameters {", "zero: u32,", "groups: u32,", *fields, "}"]
        uniform = f"@group(0) @binding({len(kernel.arguments)}) var<uniform>"
        lines.append(f"{'var<immediate>' if self._is_immediate else uniform} p: Parameters;")
        for memory in kernel.memories:
            width, item = self._vector_width(memory), self.type(_stored(memory))
            item = "atomic<u32>" if _is_atomic(memory) else "u32" if _is_packed(memory) else item
            item, name = f"vec{width}<{item}>" if width > 1 else item, f"m{memory.number}"
            sized = f"array<{item}, {-(-memory.size // width)}>"
            if memory.space == "argument":
                binding = kernel.arguments.index(memory)
                access = "read_write" if is_written(memory) else "read"
                lines.append(
                    f"@group(0) @binding({binding}) var<storage, {access}> {name}: array<{item}>;"
                )
            elif memory.space == "table":
                items = ", ".join(self._literal(n, memory.dtype) for n in memory.contents)
                lines.append(f"var<private> {name} = {sized}({items});")
            else:
                space = "workgroup" if memory.space == "shared" else "private"
                lines.append(f"var<{space}> {name}: {sized};")
        lines += [_CORRECTIONS, _SHUFFLE_64 * ("shuffle64" in body), *self._subroutines.values()]
        more = "".join(
            f", @builtin({name}) {name}: u32" for name in _SUBGROUP_BUILTINS if name in body
        )
        lines += [_MAIN.format(threads=kernel.threads, row=GROUPS_IN_A_ROW, more=more)]
        return "\n".join([*lines, body, "}"])

    def index(self, value: Value) -> str:
        return self.name(value) + ".x" * (value.dtype in self._emulated)

    def _literal(self, bits: int, dtype: DType) -> str:
        if dtype in self._emulated:
            return f"vec2u({bits % 2**32}u, {bits % 2**64 >> 32}u)"
        return _word(bits, dtype)

    def type(self, dtype: DType) -> str:
        if dtype in self._emulated:
            return "vec2u"
        return "bool" if dtype.kind == "b" else f"{dtype.kind}{_bits(dtype)}"

    def _as(self, dtype: DType, text: str) -> str:
        return f"bitcast<{self.type(dtype)}>({text})"

    def _on_bits(self, dtype: DType, text: str, change: str) -> str:
        return self._as(dtype, f"bitcast<u{_bits(dtype)}>({text}) {change}")

    def _guarded(self, dtype: DType, text: str) -> str:
        return self._on_bits(dtype, text, f"^ z{_bits(dtype)}")

    def _wrapped(self, dtype: DType, text: str) -> str:
        spare = 32 - 8 * dtype.itemsize
        return f"((({text}) << {spare}u) >> {spare}u)" if spare > 0 and dtype.kind != "b" else text

    def constant(self, value: Value) -> str:
        number, dtype = value.detail, value.dtype
        if dtype.kind == "b":
            return str(bool(number)).lower()
        bits = number
        if dtype.kind == "f":
            bits = int(dtype.type(number).view(dtypes.integer("u", dtype.itemsize)))
        if dtype in self._emulated:
            return self._literal(bits, dtype)
        if dtype.kind != "f":
            # The cast keeps wgpu from evaluating it, which rejects overflow and some conversions.
            return self._as(dtype, _word(number, dtype))
        name = f"c{value.number}"
        self._constants[name] = (
            f"let {name} = {self._as(dtype, f'{_word(bits, dtype)} ^ z{_bits(dtype)}')};"
        )
        return name

    def expression(self, value: Value, args: list[str]) -> str:
        op, dtype = value.op, value.dtype
        if op == "builtin":
            return str(value.detail)
        if op == "subroutine":
            self._subroutines[value.detail] = _definition(value.detail)
            return f"{value.detail.name}({', '.join(args)})"
        if op == "select":
            return f"select({args[2]}, {args[1]}, {args[0]})"
        if op == "bitcast":
            return self._as(dtype, args[0])
        if op == "convert":
            return self._converted(value.args[0].dtype, dtype, args[0])
        if op == "atomic":
            place = f"m{value.detail[1].number}[{self.index(value.args[0])}]"
            return f"atomic{value.detail[0]}(&{place}, {args[1]})"
        if op == "shuffle":
            if dtype.itemsize == 8 and dtype not in self._emulated:
                return self._as(dtype, f"shuffle64(bitcast<u64>({args[0]}), {value.detail}u)")
            shuffled = "subgroupShuffleXor({}, " + f"{value.detail}u)"
            return (
                shuffled.format(f"u32({args[0]})") + " != 0u"
                if dtype.kind == "b"
                else shuffled.format(args[0])
            )
        if value.args[0].dtype.kind == "f":
            return self._float_expression(value, args)
        if op == "not":
            return f"!{args[0]}" if dtype.kind == "b" else self._wrapped(dtype, f"~{args[0]}")
        if op in ("shl", "shr"):
            args[1] = f"u32({args[1]})"
        text = f"{args[0]} {'!=' if op == 'xor' and dtype.kind == 'b' else OPERATORS[op]} {args[1]}"
        return (
            self._wrapped(dtype, text) if op in ("add", "sub", "mul", "shl", "quotient") else text
        )

    def _float_expression(self, value: Value, args: list[str]) -> str:
        op, dtype, is_loose = value.op, value.args[0].dtype, value.number in self.kernel.loose
        sign = 1 << _bits(dtype) - 1
        if op == "isnan":
            infinity = int(dtype.type("inf").view(dtypes.integer("u", dtype.itemsize)))
            return f"(bitcast<u{_bits(dtype)}>({args[0]}) & {_word(sign - 1, dtype)}) > {_word(infinity, dtype)}"
        if op == "abs":
            return self._on_bits(dtype, args[0], f"& {_word(sign - 1, dtype)}")
        if op == "neg":
            return (
                f"-{args[0]}"
                if is_loose
                else self._on_bits(dtype, args[0], f"^ {_word(sign, dtype)}")
            )
        if op in ("fma", "floor"):
            return f"{op}({', '.join(args)})"
        if len(set(args)) < len(args) and op not in ("add", "mul"):
            args[1] = self._guarded(dtype, args[1])
        if (
            op in ("div", "sqrt")
            and dtype is dtypes.float32
            and self.kernel.target.fused_multiply_add
        ):
            text = f"{'divide' if op == 'div' else 'root'}({', '.join(args)})"
        else:
            text = f"sqrt({args[0]})" if op == "sqrt" else f"{args[0]} {OPERATORS[op]} {args[1]}"
        if value.dtype.kind == "b":
            return f"({text}) != never"
        return text if is_loose else self._guarded(dtype, text)

    def _converted(self, source: DType, target: DType, text: str) -> str:
        if target.kind == "f":
            return self._guarded(target, f"{self.type(target)}({text})")
        if source.kind == "f":
            return self._wrapped(target, f"{self.type(target)}({text})")
        # Resize first and change sign afterwards, or drivers extend by the wrong sign.
        text = self._as(target, f"{source.kind}{_bits(target)}({text})")
        # Mesa 22 narrows a comparison of a widened value with a constant, and gets it wrong.
        return (
            self._guarded(target, text)
            if _bits(target) > _bits(source)
            else self._wrapped(target, text)
        )

    def _word_at(self, memory: Memory, index: str, part: int) -> tuple[str, str]:
        """Of a packed value: its word, and the shift to it."""
        per_word, at = 4 // memory.dtype.itemsize, f"(u32({index}) + {part}u)"
        return f"m{memory.number}[{at} / {per_word}u]", f"({at} % {per_word}u * {32 // per_word}u)"

    def _items(self, memory: Memory, index: str, width: int) -> list[str]:
        """The vectors that a transfer covers, or else its scalars."""
        unit, name, at = self._vector_width(memory), f"m{memory.number}", f"u32({index})"
        if width >= unit:
            return [f"{name}[{at} / {unit}u + {n}u]" for n in range(width // unit)]
        return [f"{name}[{at} / {unit}u][{at} % {unit}u + {n}u]" for n in range(width)]

    def load(self, memory: Memory, index: str, width: int, name: str) -> list[str]:
        dtype, unit = memory.dtype, self._vector_width(memory)
        if not _is_packed(memory):
            items = [_read(memory, item) for item in self._items(memory, index, width)]
            if unit == 1 or width < unit:
                return [f"{item} != 0u" for item in items] if dtype.kind == "b" else items
            vectors = [self.let(f"{name}v{n}", dtype, item) for n, item in enumerate(items)]
            return [f"{vector}[{lane}]" for vector in vectors for lane in range(unit)]
        per_word, parts = 4 // dtype.itemsize, []
        for first in range(0, width, per_word):
            word, shift = self._word_at(memory, index, first)
            bits = self.let(f"{name}w{first}", dtype, f"{_read(memory, word)} >> {shift}")
            for lane in range(min(width, per_word)):
                part = f"({bits} >> {lane * 8 * dtype.itemsize}u)"
                parts.append(
                    f"({part} & 255u) != 0u"
                    if dtype.kind == "b"
                    else self._wrapped(dtype, self._as(dtype, part))
                )
        return parts

    def store(self, memory: Memory, index: str, values: list[str]) -> list[str]:
        dtype, unit = memory.dtype, self._vector_width(memory)
        if not _is_packed(memory):
            values = [f"u32({v})" for v in values] if dtype.kind == "b" else values
            if len(values) >= unit > 1:
                values = [
                    f"vec{unit}({', '.join(values[n : n + unit])})"
                    for n in range(0, len(values), unit)
                ]
                return [
                    f"{item} = {v};"
                    for item, v in zip(self._items(memory, index, len(values) * unit), values)
                ]
            return [
                f"atomicStore(&{item}, {v});" if memory.is_atomic else f"{item} = {v};"
                for item, v in zip(self._items(memory, index, len(values)), values)
            ]
        size, lines = 8 * dtype.itemsize, []
        for first in range(0, len(values), 32 // size):
            group = values[first : first + 32 // size]
            bits = " | ".join(
                f"((u32({v}) & {2**size - 1}u) << {n * size}u)" for n, v in enumerate(group)
            )
            word, shift = self._word_at(memory, index, first)
            if len(group) * size == 32:
                lines.append(f"atomicStore(&{word}, {bits});")
            else:
                # Other threads own the rest of the word.
                lines.append(f"atomicAnd(&{word}, ~({2 ** (len(group) * size) - 1}u << {shift}));")
                lines.append(f"atomicOr(&{word}, ({bits}) << {shift});")
        return lines

    def barrier(self, in_arguments: bool) -> str:
        return "storageBarrier(); " * in_arguments + "workgroupBarrier();"


class _SubroutinePrinter(Printer):
    def name(self, value: Value) -> str:
        return super().name(value).removeprefix("p.")

    def expression(self, value: Value, args: list[str]) -> str:
        forms = {
            "pair": "vec2u({}, {})",
            "word": f"{{}}[{value.detail}]",
            "leading_zeros": "countLeadingZeros({})",
        }
        form = forms.get(value.op)
        return super().expression(value, args) if form is None else form.format(*args)

    def function(self, name: str, result: Value) -> str:
        given = ", ".join(f"{self.name(a)}: {self.type(a.dtype)}" for a in self.kernel.parameters)
        head = f"fn {name}({given}) -> {self.type(result.dtype)} {{\nlet z32 = p.zero;"
        return f"{head}\n{self._statements()}\nreturn {self.name(result)};\n}}"


@functools.cache
def _definition(subroutine: Subroutine) -> str:
    return _SubroutinePrinter(subroutine.kernel, False).function(subroutine.name, subroutine.result)
