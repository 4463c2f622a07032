"""The walk over a kernel that printers of C-like languages share."""

from __future__ import annotations

import abc
from collections.abc import Sequence

from ..._dtypes import DType
from ..._kernels.ir import Kernel, Memory, Value

OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "quotient": "/",
    "shl": "<<",
    "shr": ">>",
}
OPERATORS |= {"and": "&", "or": "|", "xor": "^", "lt": "<", "le": "<=", "eq": "=="}


class SourcePrinter(abc.ABC):
    """A dialect gives the types, the expressions, the memory accesses and the frame."""

    forever: str
    mutable: str  # templates with {name}, {type} and {value}
    immutable: str
    fence = prefetch = ""  # the latter takes an array and an index

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.lines: list[str] = []
        self._parameters = {value.number: n for n, value in enumerate(kernel.parameters)}
        for cell in kernel.variables:
            self.lines.append(self.mutable.format(name=self.name(cell), type=self.type(cell.dtype)))
        self._block(kernel.body)

    def name(self, value: Value) -> str:
        if value.op == "constant":
            return self.constant(value)
        if value.op == "parameter":
            return f"p.a{self._parameters[value.number]}"
        if value.op == "part":
            return f"v{value.args[0].number}_{value.detail}"
        return f"v{value.number}"

    def index(self, value: Value) -> str:
        """Of a load, a store or an atomic update."""
        return self.name(value)

    def let(self, name: str, dtype: DType, value: str) -> str:
        self.lines.append(self.immutable.format(name=name, type=self.type(dtype), value=value))
        return name

    def _block(self, body: Sequence[Value]) -> None:
        for value in body:
            op = value.op
            args = [self.name(arg) for arg in value.args]
            if op in ("if", "loop"):
                self.lines.append(f"if ({args[0]}) {{" if op == "if" else f"{self.forever} {{")
                self._block(value.detail)
                self.lines.append("}")
            elif op == "leave_unless":
                self.lines.append(f"if (!{args[0]}) {{ break; }}")
            elif op == "set":
                self.lines.append(f"{args[0]} = {args[1]};")
            elif op == "barrier":
                self.lines.append(self.barrier(value.detail))
            elif op == "fence":
                self.lines.append(self.fence)
            elif op == "hint":
                self.lines.append(self.prefetch.format(f"m{value.detail.number}", *args))
            elif op == "load":
                memory, name = value.detail.memory, self.name(value)
                index = self.index(value.args[0])
                for part, text in enumerate(self.load(memory, index, value.detail.width, name)):
                    self.let(f"{name}_{part}", memory.dtype, text)
            elif op == "store":
                self.lines += self.store(value.detail.memory, self.index(value.args[0]), args[3:])
            else:
                plain = {"get": args, "unlikely": args, "thread": ["thread"], "group": ["group"]}
                text = plain[op][0] if op in plain else self.expression(value, args)
                self.let(self.name(value), value.dtype, text)

    @abc.abstractmethod
    def source(self) -> str: ...

    @abc.abstractmethod
    def type(self, dtype: DType) -> str: ...

    @abc.abstractmethod
    def constant(self, value: Value) -> str: ...

    @abc.abstractmethod
    def expression(self, value: Value, args: list[str]) -> str: ...

    @abc.abstractmethod
    def load(self, memory: Memory, index: str, width: int, name: str) -> list[str]:
        """An expression for each part. ``name`` is free for a temporary."""

    @abc.abstractmethod
    def store(self, memory: Memory, index: str, values: list[str]) -> list[str]: ...

    @abc.abstractmethod
    def barrier(self, in_arguments: bool) -> str: ...
