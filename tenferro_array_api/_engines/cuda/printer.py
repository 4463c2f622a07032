"""Kernels as CUDA C.

The one argument is a struct: the parameters, the arrays' addresses, the order of the groups, and
what to report to the host at the end (`reports.py`).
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
_HALVES = """__device__ float widen(unsigned short bits) {
float x;
asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
return x;
}
__device__ unsigned short narrow(float x) {
unsigned short bits;
asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
return bits;
}"""
# Each count goes back to zero by itself, and an engine's kernels run one at a time.
_LAST_GROUP = """__device__ unsigned arrivals[2];
__device__ bool is_last_group(int count) {
bool is_last = false;
__syncthreads();
if (threadIdx.x == 0) {
__threadfence();
is_last = atomicInc(arrivals + count, gridDim.x - 1) == gridDim.x - 1;
__threadfence();
}
return __syncthreads_or(is_last);
}"""
_TRAILER = "unsigned long long backward, *report; const unsigned* reported; unsigned stamp, words;"
_REPORT = """if (p.words && (gridDim.x == 1 ? __syncthreads_or(1) : is_last_group(1)) && thread < p.words) {
p.report[thread] = (unsigned long long)p.stamp << 32 | p.reported[thread];
}"""


class Printer(SourcePrinter):
    forever = "while (true)"
    mutable = "{type} {name};"
    immutable = "const {type} {name} = {value};"
    fence = 'asm volatile("" ::: "memory");'
    prefetch = 'asm volatile("prefetch.global.L2 [%0];" :: "l"({0} + {1}));'

    def source(self) -> str:
        kernel = self.kernel
        fields = [f"{self.type(v.dtype)} a{n};" for n, v in enumerate(kernel.parameters)]
        fields += [f"{self._stored(m)}* m{m.number};" for m in kernel.arguments]
        fields.append(_TRAILER)
        memories = []
        for memory in kernel.memories:
            declared = f"{self._stored(memory)} m{memory.number}[{memory.size}]"
            if memory.space == "argument":
                stored = "volatile " * memory.is_volatile + self._stored(memory)
                memories.append(f"{stored}* const m{memory.number} = p.m{memory.number};")
            elif memory.space == "table":
                memories.append(
                    f"static const {declared} = {{{', '.join(f'{n}u' for n in memory.contents)}}};"
                )
            else:
                memories.append(
                    f"{'__shared__ ' * (memory.space == 'shared')}__align__(16) {declared};"
                )
        bounds = ", ".join(str(n) for n in (kernel.threads, kernel.resident_groups) if n)
        head = (
            f'extern "C" __global__ void __launch_bounds__({bounds}) kernel(const Arguments p) {{'
        )
        backward = "" if kernel.is_in_order else "p.backward ? gridDim.x - 1 - blockIdx.x : "
        numbers = f"const unsigned thread = threadIdx.x, group = {backward}blockIdx.x;"
        body = [head, numbers, *memories, *self.lines, _REPORT, "}"]
        helpers = [_PACK, _LAST_GROUP, *[_HALVES] * kernel.has_halves]
        return "\n".join([*helpers, "struct Arguments {", *fields, "};", *body])

    def type(self, dtype: DType) -> str:
        if dtype.kind in "iu":
            return f"{'signed' if dtype.kind == 'i' else 'unsigned'} {_INTEGERS[dtype.itemsize]}"
        return {"b1": "bool", "f4": "float", "f8": "double"}[dtype.str[1:]]

    def _stored(self, memory: Memory) -> str:
        return self.type(dtypes.stored(memory.dtype))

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
            "widen": "widen({0})",
            "narrow": "narrow({0})",
            "select": "{0} ? {1} : {2}",
            "hidden": f"{{0}} ^ ({kind})blockIdx.z",  # which is 0
            "vote": "__syncthreads_or({0})" if value.detail == "group" else "__any_sync(~0u, {0})",
            "last_group": "is_last_group(0)",
            "isnan": "{0} != {0}",
            "shuffle": f"({kind})__shfl_xor_sync(~0u, +{{0}}, {value.detail})",
        }[op].format(*args)

    def index(self, value: Value) -> str:
        """An `offset` is added in 64 bits, where it cannot wrap and so joins the address."""
        is_scaled = value.op == "mul" and value.args[1].op == "constant"  # for complex parts
        sum_, scale = (value.args[0], value.args[1].detail) if is_scaled else (value, 1)
        if sum_.op != "add" or sum_.detail is None or value.dtype is not dtypes.uint32:
            return self.name(value)
        return f"((long long)(int){self.name(sum_.args[0])} + {sum_.detail}) * {scale}"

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
