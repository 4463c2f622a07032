"""The kernel IR. Running Python code inside `trace` records a kernel; a printer writes it out.

Values are real scalars, or on the CPU vectors of `lanes` scalars; a scalar meets a vector by
being repeated. Control flow takes scalar conditions only. Float arithmetic is IEEE and is never
rewritten, integer arithmetic wraps, and integer division truncates.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from .._dtypes import ROLES, DType, bool_, component, float16, uint32, uint64

Operand: TypeAlias = "Value | int | float"


@dataclass(frozen=True)
class Target:
    """What the traced code may assume of a device."""

    fused_multiply_add: bool
    emulated: frozenset[DType] = frozenset()  # real dtypes that it computes as pairs of words
    native_math: bool = False
    shuffle_width: int = 0
    drops_negations: bool = False  # when it joins two 32-bit minima or maxima into one instruction
    shared_bytes: int = 48 << 10  # of one workgroup
    has_votes: bool = False
    converts_halves: bool = False  # to float32 and back by an instruction, rounding to nearest even
    groups_cooperate: bool = False  # one may see what another wrote, and wait for an earlier one

    def emulates_float(self, dtype: DType) -> bool:
        """Compilers inline such arithmetic, at hundreds of instructions, so kernels unroll none."""
        return dtype.kind in "fc" and component(dtype) in self.emulated

    def fuses(self, dtype: DType) -> bool:
        """Whether a multiply-add rounds once."""
        return dtype.kind == "f" and (self.fused_multiply_add or dtype in self.emulated)


class Value:
    """One instruction. Those with no dtype are statements."""

    __slots__ = ("args", "detail", "dtype", "lanes", "number", "op")

    def __init__(
        self, op: str, dtype: Any, args: Sequence[Value], detail: Any = None, lanes: int = 1
    ) -> None:
        kernel = _kernel.get()
        self.op = op
        self.dtype: DType = dtype
        self.args = args
        self.detail = detail
        self.lanes = lanes
        self.number = kernel.value_count = kernel.value_count + 1
        kernel.has_halves |= dtype is float16

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth value; use select() or when()")

    def like(self, other: Operand) -> Value:
        return other if isinstance(other, Value) else constant(other, self.dtype)

    def _binary(self, op: str, other: Operand, dtype: DType | None = None) -> Value:
        other = self.like(other)
        if other.dtype is not self.dtype:
            raise TypeError(f"{op} of {self.dtype} and {other.dtype}")
        if other.op == "constant" and self.dtype.kind in "iu":
            if _RIGHT_IDENTITY.get(op) == other.detail:
                return self
            if op == "mul" and other.detail == 0:
                return other
        return pure(op, dtype or self.dtype, (self, other))

    def __add__(self, other: Operand) -> Value:
        return self._binary("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._binary("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self._binary("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self._binary("div", other)

    def __floordiv__(self, other: Operand) -> Value:
        return self._binary("quotient", other)

    def __mod__(self, other: Operand) -> Value:
        return self - self // other * other

    def __and__(self, other: Operand) -> Value:
        return self._binary("and", other)

    def __or__(self, other: Operand) -> Value:
        return self._binary("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self._binary("xor", other)

    def __lshift__(self, other: Operand) -> Value:
        return self._binary("shl", other)

    def __rshift__(self, other: Operand) -> Value:
        return self._binary("shr", other)

    __radd__, __rmul__, __rand__ = __add__, __mul__, __and__

    def __rsub__(self, other: Operand) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: Operand) -> Value:
        return self.like(other) / self

    def __rfloordiv__(self, other: Operand) -> Value:
        return self.like(other) // self

    def __lt__(self, other: Operand) -> Value:
        return self._binary("lt", other, bool_)

    def __le__(self, other: Operand) -> Value:
        return self._binary("le", other, bool_)

    def __gt__(self, other: Operand) -> Value:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Value:
        return self.like(other) <= self

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._binary("eq", other, bool_)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return ~(self == other)

    def __neg__(self) -> Value:
        return pure("neg", self.dtype, (self,)) if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Value:
        if self.dtype.kind == "f":
            return pure("abs", self.dtype, (self,))
        return select(self < 0, -self, self) if self.dtype.kind == "i" else self

    def __invert__(self) -> Value:
        return pure("not", self.dtype, (self,))

    def to(self, dtype: DType) -> Value:
        """Convert. A float must lie within the range of an integer ``dtype``."""
        if dtype is self.dtype:
            return self
        if dtype is bool_:
            return self != 0
        if self.dtype is bool_:
            return select(self, constant(1, dtype), 0)
        return pure("convert", dtype, (self,))

    def reinterpret(self, dtype: DType) -> Value:
        """The same bits as another dtype of the same size."""
        if "f" in (dtype.kind, self.dtype.kind) and dtype is not self.dtype:
            return pure("bitcast", dtype, (self,))
        return self.to(dtype)


_RIGHT_IDENTITY = {"add": 0, "sub": 0, "shl": 0, "shr": 0, "mul": 1, "quotient": 1}


@dataclass(eq=False)
class Memory:
    """An array of real scalars: a kernel argument, workgroup or thread scratch, or a table."""

    space: Literal["argument", "shared", "local", "table"]
    dtype: DType
    number: int
    size: int = 0
    contents: Sequence[Any] = ()
    load_widths: set[int] = field(default_factory=set)
    store_widths: set[int] = field(default_factory=set)
    is_atomic: bool = False
    is_volatile: bool = False  # other groups write it meanwhile


class Transfer(NamedTuple):
    """A load or store of ``width`` neighbours in each lane. On a GPU they are aligned as one."""

    memory: Memory
    width: int
    step: int | None  # between lanes, where it is a constant
    streaming: bool = False  # an aligned store that passes the cache by
    ahead: int = 0  # bytes further on, which a load asks for already


@dataclass(eq=False)
class Kernel:
    target: Target
    threads: int
    recipe: tuple[Callable[..., None], Sequence[Any]]  # by which it can be traced again
    parameters: list[Value] = field(default_factory=list)
    memories: list[Memory] = field(default_factory=list)
    variables: list[Value] = field(default_factory=list)
    body: list[Value] = field(default_factory=list)
    value_count: int = 0
    loose: set[int] = field(default_factory=set)  # values that a compiler is free to rewrite
    has_halves: bool = False  # float16 values, which `halves.lowered` must rewrite
    is_trusted: bool = False
    is_in_order: bool = False  # no group starts before those with lower numbers
    resident_groups: int = 0  # that must fit in one processor, even if a rare path then spills
    group: Value | None = None  # stands for the group's number
    # One entry for each open block: its instructions, and the pure values known in it.
    scopes: list[tuple[list[Value], dict[Any, Value]]] = field(default_factory=list)

    @property
    def arguments(self) -> list[Memory]:
        return [memory for memory in self.memories if memory.space == "argument"]


_kernel: contextvars.ContextVar[Kernel] = contextvars.ContextVar("kernel")


def trace(
    build: Callable[..., None], options: Sequence[Any], target: Target, threads: int
) -> Kernel:
    """Record ``build(*options)`` as a kernel that runs in workgroups of ``threads``."""
    kernel = Kernel(target, threads, (build, options))
    kernel.scopes.append((kernel.body, {}))
    record(kernel, build, *options)
    return kernel


def record(kernel: Kernel, build: Callable[..., None], *options: Any) -> None:
    """In a context of its own, since an interrupt could skip whatever restores the former kernel."""
    context = contextvars.copy_context()
    context.run(_kernel.set, kernel)
    context.run(build, *options)


def current() -> Kernel:
    return _kernel.get()


def target() -> Target:
    return current().target


def emit(op: str, dtype: Any, args: Sequence[Value], detail: Any = None, lanes: int = 0) -> Value:
    value = Value(op, dtype, args, detail, lanes or max((arg.lanes for arg in args), default=1))
    _kernel.get().scopes[-1][0].append(value)
    return value


def pure(op: str, dtype: DType, args: Sequence[Value], detail: Any = None, lanes: int = 0) -> Value:
    """Emit an instruction without side effects, unless its value is already in scope."""
    key = (op, dtype, detail, lanes, *(arg.number for arg in args))
    scopes = _kernel.get().scopes
    for _, known in scopes:
        if key in known:
            return known[key]
    value = scopes[-1][1][key] = emit(op, dtype, args, detail, lanes)
    return value


def constant(number: int | float, dtype: DType) -> Value:
    if dtype.kind == "f":
        number = float(dtype.type(number))
    known, key = _kernel.get().scopes[0][1], (repr(number), dtype)
    if key not in known:
        known[key] = Value("constant", dtype, (), number)
    return known[key]


def parameter(dtype: DType) -> Value:
    """The next scalar argument. Narrow ones travel as 32 bits."""
    value = Value("parameter", ROLES[dtype].passed, ())
    _kernel.get().parameters.append(value)
    return value.to(dtype)


def memory(space: Any, dtype: DType, size: int = 0, contents: Sequence[Any] = ()) -> Memory:
    memories = _kernel.get().memories
    for existing in memories:
        if contents and existing.contents is contents:
            return existing
    memories.append(Memory(space, dtype, len(memories), size or len(contents), contents))
    return memories[-1]


def select(condition: Value, yes: Operand, no: Operand) -> Value:
    typed = yes if isinstance(yes, Value) else no
    if not isinstance(typed, Value):
        raise TypeError("select() needs one typed alternative")
    return pure("select", typed.dtype, (condition, typed.like(yes), typed.like(no)))


def smaller(a: Value, b: Operand) -> Value:
    """``b`` if it is below ``a``, else ``a``, so a NaN in ``a`` stays."""
    return select(a > b, b, a)


def larger(a: Value, b: Operand) -> Value:
    return select(a < b, b, a)


def comparable(x: Value) -> Value:
    """``x``, with its origin hidden from a compiler that would drop a negation there."""
    if not target().drops_negations or x.dtype.kind not in "iu":
        return x
    source, narrowest = x, x.dtype.itemsize
    while source.op == "convert":
        source = source.args[0]
        narrowest = min(narrowest, source.dtype.itemsize)
    is_safe = narrowest > 4 or source.op in ("part", "parameter", "constant", "get")
    return x if is_safe else pure("hidden", x.dtype, (x,))


def unary(op: Literal["sqrt", "floor"], x: Value) -> Value:
    return pure(op, x.dtype, (x,))


def isnan(x: Value) -> Value:
    return pure("isnan", bool_, (x,))


def mad(a: Value, b: Operand, c: Operand) -> Value:
    """``a * b + c``, rounded once where the target can do that."""
    if target().fuses(a.dtype):
        return pure("fma", a.dtype, (a, a.like(b), a.like(c)))
    return a * b + c


class Lanes(NamedTuple):
    """How the lanes of a CPU transfer lie in memory."""

    total: int = 1
    step: Value | int = 0
    active: Value | None = None  # how many leading lanes take part; None for all
    streaming: bool = False
    ahead: int = 0


ONE_LANE = Lanes()


def _transfer(
    memory: Memory, index: Value, width: int, lanes: Lanes
) -> tuple[list[Value], Transfer]:
    args = [index, index.like(lanes.step), index.like(-1 if lanes.active is None else lanes.active)]
    step = lanes.step if isinstance(lanes.step, int) else None
    return args, Transfer(memory, width, step, lanes.streaming, lanes.ahead)


def load(memory: Memory, index: Value, width: int = 1, lanes: Lanes = ONE_LANE) -> list[Value]:
    """The ``width`` scalars from ``index`` on. A vector index gathers."""
    memory.load_widths.add(width)
    count = max(lanes.total, index.lanes)
    loaded = emit("load", None, *_transfer(memory, index, width, lanes), lanes=count)
    return [Value("part", memory.dtype, (loaded,), part, count) for part in range(width)]


def store(memory: Memory, index: Value, values: Sequence[Value], lanes: Lanes = ONE_LANE) -> None:
    memory.store_widths.add(len(values))
    args, transfer = _transfer(memory, index, len(values), lanes)
    emit("store", None, [*args, *values], transfer, lanes.total)


def prefetch(memory: Memory, index: Value) -> None:
    """Ask for the cache line of an element that will be needed soon."""
    emit("hint", None, (index,), memory)


class Variable:
    """A mutable value. Its lanes are those of its first value unless ``lanes`` gives more."""

    def __init__(self, initial: Value, lanes: int = 1) -> None:
        self._cell = Value("variable", initial.dtype, (), lanes=max(lanes, initial.lanes))
        _kernel.get().variables.append(self._cell)
        self.set(initial)

    def get(self) -> Value:
        return emit("get", self._cell.dtype, (self._cell,))

    def set(self, value: Operand) -> None:
        emit("set", None, (self._cell, self._cell.like(value)))


@contextlib.contextmanager
def _block(op: str, args: Sequence[Value]) -> Iterator[None]:
    body: list[Value] = []
    emit(op, None, args, body)
    scopes = _kernel.get().scopes
    scopes.append((body, {}))
    yield
    scopes.pop()


def when(condition: Value | None) -> contextlib.AbstractContextManager[None]:
    """A block that runs if ``condition`` holds. None always holds."""
    return contextlib.nullcontext() if condition is None else _block("if", (condition,))


def loop() -> contextlib.AbstractContextManager[None]:
    """A block that repeats until `leave_unless` ends it."""
    return _block("loop", ())


def leave_unless(condition: Value) -> None:
    emit("leave_unless", None, (condition,))


@contextlib.contextmanager
def count(start: Operand, stop: Value, step: Operand = 1) -> Iterator[Value]:
    """A counted loop, as over ``range(start, stop, step)``."""
    counter = Variable(stop.like(start))
    with loop():
        reached = counter.get()
        leave_unless(reached < stop)
        yield reached
        counter.set(reached + step)


def any_lane(mask: Value) -> Value:
    return mask if mask.lanes == 1 else pure("any", bool_, (mask,), lanes=1)


def rarely(
    mask: Value,
    usual: Sequence[Value],
    unusual: Callable[[], Sequence[Value]],
    is_cold: bool = True,
) -> list[Value]:
    """``unusual()`` where ``mask`` holds, else ``usual``; it runs only if some lane needs it."""
    results = [Variable(value, mask.lanes) for value in usual]
    with when(pure("unlikely", bool_, (any_lane(mask),)) if is_cold else any_lane(mask)):
        for result, special, value in zip(results, unusual(), usual):
            result.set(select(mask, special, value))
    return [result.get() for result in results]


@contextlib.contextmanager
def loosely() -> Iterator[None]:
    """Arithmetic whose exact roundings and special values nothing relies on."""
    kernel = _kernel.get()
    first = kernel.value_count + 1
    yield
    kernel.loose.update(range(first, kernel.value_count + 1))


def trust() -> None:
    """Promise that no data steers this kernel's indices or loops, so they need no checks."""
    _kernel.get().is_trusted = True


def group_size() -> int:
    return _kernel.get().threads


def scratch(dtype: DType, size: int) -> Memory:
    """Workgroup memory that all brief uses of this dtype and size share."""
    known, key = _kernel.get().scopes[0][1], ("scratch", dtype, size)
    if key not in known:
        known[key] = memory("shared", dtype, size)  # type: ignore[assignment]
    return known[key]  # type: ignore[return-value]


def lane_numbers(dtype: DType, lanes: int) -> Value:
    return pure("iota", dtype, (), lanes=lanes) if lanes > 1 else constant(0, dtype)


def half(x: Value, which: int) -> Value:
    """The lower (0) or upper (1) lanes of a vector. A scalar stands for any number of them."""
    return x if x.lanes == 1 else pure("half", x.dtype, (x,), which, x.lanes // 2)


def interleaved(a: Value, b: Value, lanes: int = 0) -> list[Value]:
    """The lanes of two vectors in turn: of their lower halves, and of their upper halves."""
    return [pure("zip", a.dtype, (a, b), side, lanes) for side in (0, 1)]


def lane_bits(mask: Value) -> Value:
    """A number with a bit for each of at most 64 lanes, the first being the lowest."""
    return pure("bits", uint64, (mask,), lanes=1)


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Of a square of vectors, whose side is a power of two: by repeated perfect shuffles."""
    rows, middle = list(rows), len(rows) // 2
    for _ in range(middle.bit_length()):
        pairs = zip(rows[:middle], rows[middle:])
        rows = [row for a, b in pairs for row in interleaved(a, b, 2 * middle)]
    return rows


def first_lane(x: Value) -> Value:
    return pure("half", x.dtype, (x,), 0, 1)


def thread_number() -> Value:
    """Within the workgroup."""
    return pure("thread", uint32, ()) if group_size() > 1 else constant(0, uint32)


def group_number() -> Value:
    given = current().group
    return pure("group", uint32, ()) if given is None else given


def barrier(in_arguments: bool = False) -> None:
    """Wait for the workgroup, and see what it wrote to shared memory and, if asked, arguments."""
    if group_size() > 1:
        emit("barrier", None, (), in_arguments)


def shuffle_xor(x: Value, distance: int) -> Value:
    """The value in the thread whose number differs from this one's by the bits of ``distance``."""
    return emit("shuffle", x.dtype, (x,), distance)


def atomic(op: Literal["Add", "Max", "Or"], memory: Memory, index: Value, value: Operand) -> Value:
    """Update a uint32 and give what it held before."""
    memory.is_atomic = True
    return emit("atomic", uint32, (index, constant(0, uint32).like(value)), (op, memory))
