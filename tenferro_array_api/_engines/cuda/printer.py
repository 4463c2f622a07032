"""Kernels as CUDA C.

The one argument is a struct: the parameters, the arrays' addresses, and the order of the groups.
"""

from __future__ import annotations

import math

from ... import _dtypes as dtypes
from ..._dtypes import DType
from ..._kernels.ir import Memory, Value
from ..gpu.printer import OPERATORS, SourcePrinter

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
_FUNCTIONS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "fma": "fma"}
_BITCASTS = {
    "f4": "__int_as_float",
    "f8": "__longlong_as_double",
    "4": "__float_as_int",
    "8": "__double_as_longlong",
}
_PACK = """template <typename T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
T at[N];
};"""


class Printer(SourcePrinter):
    forever = "while (true)"
    mutable = "{type} {name};"
    immutable = "const {type} {name} = {value};"

    def source(self) -> str:
        kernel = self.kernel
        fields = [f"{self.type(v.dtype)} a{n};" for n, v in enumerate(kernel.parameters)]
        fields += [f"{self._stored(m)}* m{m.number};" for m in kernel.arguments]
        fields.append("unsigned backward;")
        memories = []
        for memory in kernel.memories:
            declared = f"{self._stored(memory)} m{memory.number}[{memory.size}]"
            if memory.space == "argument":
                memories.append(
                    f"{self._stored(memory)}* const m{memory.number} = p.m{memory.number};"
                )
            elif memory.space == "table":
                memories.append(
                    f"static const {declared} = {{{', '.join(f'{n}u' for n in memory.contents)}}};"
                )
            else:
                memories.append(
                    f"{'__shared__ ' * (memory.space == 'shared')}__align__(16) {declared};"
                )
        head = f'extern "C" __global__ void __launch_bounds__({kernel.threads}) kernel(const Arguments p) {{'
        numbers = "const unsigned thread = threadIdx.x, group = p.backward ? gridDim.x - 1 - blockIdx.x : blockIdx.x;"
        return "\n".join(
            [_PACK, "struct Arguments {", *fields, "};", head, numbers, *memories, *self.lines, "}"]
        )

    def type(self, dtype: DType) -> str:
        if dtype.kind in "iu":
            return f"{'signed' if dtype.kind == 'i' else 'unsigned'} {_INTEGERS[dtype.itemsize]}"
        return {"b1": "bool", "f4": "float", "f8": "double"}[dtype.str[1:]]

    def _stored(self, memory: Memory) -> str:
        return self.type(dtypes.uint8 if memory.dtype.kind == "b" else memory.dtype)

    def constant(self, value: Value) -> str:
        number, kind = value.detail, self.type(value.dtype)
        if value.dtype.kind != "f":
            return f"(({kind}){int(number) % 2**64}ull)"
        if math.isfinite(number):
            return f"(({kind}){number.hex()})"
        return f"(({kind})__int_as_float({dtypes.float32.type(number).view(dtypes.int32)}))"

    def _bitcast(self, dtype: DType, text: str) -> str:
        function = _BITCASTS["f" * (dtype.kind == "f") + str(dtype.itemsize)]
        return f"({self.type(dtype)}){function}({text})"

    def expression(self, value: Value, args: list[str]) -> str:
        op, dtype, kind = value.op, value.dtype, self.type(value.dtype)
        if op in ("add", "sub", "mul", "shl") and dtype.kind in "iu":
            # Signed overflow is undefined in C, and narrow operands are promoted to signed.
            wide = self.type(dtypes.integer("u", max(4, dtype.itemsize)))
            return f"({kind})(({wide}){args[0]} {OPERATORS[op]} ({wide}){args[1]})"
        if op in OPERATORS:
            return f"{args[0]} {OPERATORS[op]} {args[1]}"
        if op in ("abs", "neg") and value.number not in self.kernel.loose:
            # The float instructions leave the sign of a NaN undefined.
            word = dtypes.integer("u", dtype.itemsize)
            sign = f"(({self.type(word)})1 << {8 * dtype.itemsize - 1})"
            change = f"& ~{sign}" if op == "abs" else f"^ {sign}"
            return self._bitcast(dtype, f"{self._bitcast(word, args[0])} {change}")
        if op in _FUNCTIONS or op == "call":
            return (
                f"{value.detail or _FUNCTIONS[op]}{'f' * (dtype.itemsize == 4)}({', '.join(args)})"
            )
        if op == "bitcast":
            return self._bitcast(dtype, args[0])
        if op == "atomic":
            return f"atomic{value.detail[0]}(m{value.detail[1].number} + {args[0]}, {args[1]})"
        return {
            "neg": "-{0}",
            "not": "!{0}" if dtype.kind == "b" else "~{0}",
            "convert": f"({kind}){{0}}",
            "select": "{0} ? {1} : {2}",
            "hidden": f"{{0}} ^ ({kind})blockIdx.z",  # which is 0
            "isnan": "{0} != {0}",
            "shuffle": f"({kind})__shfl_xor_sync(~0u, +{{0}}, {value.detail})",
        }[op].format(*args)

    def load(self, memory: Memory, index: str, width: int, name: str) -> list[str]:
        if width == 1:
            return [f"m{memory.number}[{index}]"]
        pack = f"Pack<{self._stored(memory)}, {width}>"
        self.lines.append(f"const {pack} {name} = *(const {pack}*)(m{memory.number} + {index});")
        return [f"{name}.at[{part}]" for part in range(width)]

    def store(self, memory: Memory, index: str, values: list[str]) -> list[str]:
        if len(values) == 1:
            return [f"m{memory.number}[{index}] = {values[0]};"]
        pack = f"Pack<{self._stored(memory)}, {len(values)}>"
        return [f"*({pack}*)(m{memory.number} + {index}) = {pack}{{{{{', '.join(values)}}}}};"]

    def barrier(self, in_arguments: bool) -> str:
        return "__syncthreads();"
