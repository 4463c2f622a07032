"""Loads and stores as LLVM IR, from the instructions that the processor really has.

LLVM would replace a masked transfer that it lacks by a branch for each lane, which takes seconds to
compile. Here such a partial vector passes through the stack, by a loop.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._dtypes import DType, bool_, int64
from ..._kernels.ir import Memory, Transfer, Value
from .assembly import Assembly, constant_vector, mangled, scalar_type, vector_type
from .features import VectorUnit

_MAX_SHUFFLED_STEP = 4
_NO_LANE = 2**30
_AHEAD_OF_MASKED = 8192  # bytes; processors do not fetch ahead of masked transfers
_LINE_BYTES = 64
_PAGE_BYTES = 4096  # the least on any processor
_WORD_BYTES = 8


class _Run(NamedTuple):
    """Lanes that lie close together, among ``size`` scalars from ``lowest`` on."""

    lowest: int
    size: int
    slots: list[list[int]]  # of each part's lanes
    gap: int  # scalars between two lanes, and so after the last

    @property
    def owners(self) -> list[int]:
        lanes = {slot: lane for part in self.slots for lane, slot in enumerate(part)}
        return [lanes.get(slot, _NO_LANE) for slot in range(self.size)]


def _run_of(value: Value) -> _Run | None:
    _, width, step, *_ = value.detail
    if value.args[0].lanes > 1 or not step or not width <= abs(step) <= _MAX_SHUFFLED_STEP * width:
        return None
    lanes = range(value.lanes)
    lowest = min(0, step * lanes[-1])
    slots = [[lane * step - lowest + part for lane in lanes] for part in range(width)]
    return _Run(lowest, value.lanes * abs(step), slots, abs(step) - width)


def _is_whole(value: Value) -> bool:
    return value.args[2].op == "constant"


def _stored(dtype: DType, lanes: int = 1) -> str:
    return vector_type(dtype, lanes, stored=True)


class Transfers(Assembly):
    def __init__(self, unit: VectorUnit) -> None:
        super().__init__(unit)
        self._allocations: dict[str, None] = {}

    def _address(self, memory: Memory, index: str, shift: int = 0) -> str:
        kind = _stored(memory.dtype)
        address = self._let(f"getelementptr {kind}, ptr %m{memory.number}, {index}")
        pointer = f"{index.split(' x ')[0]} x ptr>" if index.startswith("<") else "ptr"
        return self._let(f"getelementptr {kind}, {pointer} {address}, i64 {shift}")

    def _moved(self, address: str, kind: str, steps: int | str) -> str:
        return self._let(f"getelementptr {kind}, ptr {address}, i64 {steps}")

    def _read(self, kind: str, address: str) -> str:
        return self._let(f"load {kind}, ptr {address}, align 1")

    def _write(self, kind: str, name: str, address: str, hints: str = "align 1") -> None:
        self._lines.append(f"store {kind} {name}, ptr {address}, {hints}")

    def _shuffled(self, kind: str, first: str, second: str, order: Sequence[int]) -> str:
        pair = f"{kind} {first}, {kind} {second}"
        return self._let(f"shufflevector {pair}, {constant_vector('i32', order)}")

    def _mask(self, active: Value, owners: Sequence[int]) -> tuple[str, str]:
        """True for the slots that belong to a lane which takes part."""
        count = len(owners)
        limit = f"splat (i32 {_NO_LANE})"
        if active.op != "constant":
            limit = self._splat("i32", self._let(f"trunc {self._typed(active, 1)} to i32"), count)
        return f"<{count} x i1>", self._let(f"icmp slt {constant_vector('i32', owners)}, {limit}")

    def _scattered(self, value: Value) -> list[tuple[str, str]]:
        """For each part, the address of each lane."""
        (index, step, *_), lanes = value.args, value.lanes
        indices = self._typed(index, lanes)
        if index.lanes == 1:
            lane_numbers = constant_vector(scalar_type(index.dtype), range(lanes))
            moves = self._let(f"mul {lane_numbers}, {self._name(step, lanes)}")
            indices = f"{vector_type(index.dtype, lanes)} {self._let(f'add {indices}, {moves}')}"
        memory, parts = value.detail.memory, range(value.detail.width)
        return [(f"<{lanes} x ptr>", self._address(memory, indices, part)) for part in parts]

    def _evenly_spaced(self, value: Value, part: int) -> Iterator[str]:
        """The address of each lane in turn."""
        index, step, *_ = value.args
        at = self._typed(index, 1)
        for _ in range(value.lanes):
            yield self._address(value.detail.memory, at, part)
            at = f"{scalar_type(index.dtype)} {self._let(f'add {at}, {self._name(step, 1)}')}"

    def _start(self, value: Value, run: _Run, is_masked: bool) -> str:
        """The run's address. Asks for what lies further on, where the processor would not."""
        memory, _, step, _, ahead = value.detail
        address = self._address(memory, self._typed(value.args[0], 1), run.lowest)
        if memory.space == "argument" and (ahead := ahead or _AHEAD_OF_MASKED * is_masked):
            self._prefetch(address, ahead if step > 0 else -ahead, run.size * memory.dtype.itemsize)
        return address

    def _prefetch(self, address: str, start: int, size: int) -> None:
        for line in range(start, start + size, _LINE_BYTES):
            wanted = "ptr", self._moved(address, "i8", line)
            read_keep_data = ("i32", "0"), ("i32", "3"), ("i32", "1")
            self._lines.append(self._call("void", "prefetch.p0", wanted, *read_keep_data))

    def _hint(self, value: Value) -> None:
        self._prefetch(self._address(value.detail, self._typed(value.args[0], 1)), 0, 1)

    # Partial vectors, without masks.

    def _stack(self, name: str, kind: str) -> str:
        """Room that every transfer may use for a moment."""
        name = f'%"{name} {kind}"'
        self._allocations[f"{name} = alloca {kind}, align {_LINE_BYTES}"] = None
        return name

    @contextlib.contextmanager
    def _when(self, condition: str, holds: bool = True) -> Iterator[None]:
        inside, after = (f"block{next(self._counter)}" for _ in range(2))
        yes, no = (inside, after) if holds else (after, inside)
        self._lines += [f"br i1 {condition}, label %{yes}, label %{no}", f"{inside}:"]
        yield
        self._lines += [f"br label %{after}", f"{after}:"]

    @contextlib.contextmanager
    def _count(self, stop: str, step: int = 1) -> Iterator[str]:
        head, counter = f"block{next(self._counter)}", self._stack("counter", "i64")
        self._write("i64", "0", counter)
        self._lines += [f"br label %{head}", f"{head}:"]
        reached = self._read("i64", counter)
        with self._when(self._let(f"icmp slt i64 {reached}, {stop}")):
            yield reached
            self._write("i64", self._let(f"add i64 {reached}, {step}"), counter)
            self._lines += [f"br label %{head}", f"unreached{head}:"]

    def _long(self, number: Value) -> str:
        if number.dtype is int64:
            return self._name(number, 1)
        return self._let(f"sext {self._typed(number, 1)} to i64")

    def _least(self, a: str, b: int | str) -> str:
        return self._let(self._call("i64", "smin.i64", ("i64", a), ("i64", str(b))))

    def _active(self, value: Value) -> str:
        return self._least(self._long(value.args[2]), value.lanes)

    def _staged_parts(self, value: Value) -> list[str]:
        kind = _stored(value.detail.memory.dtype, value.lanes)
        return [self._stack(f"part{part}", kind) for part in range(value.detail.width)]

    def _copy_lanes(self, value: Value) -> None:
        """Those that take part, between memory and `_staged_parts`."""
        (index, step, *_), memory = value.args, value.detail.memory
        kind, first = _stored(memory.dtype), self._address(memory, self._typed(index, 1))
        with self._count(self._active(value)) as lane:
            own = self._moved(first, kind, self._let(f"mul i64 {lane}, {self._long(step)}"))
            for part, staged in enumerate(self._staged_parts(value)):
                ends = self._moved(own, kind, part), self._moved(staged, kind, lane)
                source, target = ends if value.op == "load" else reversed(ends)
                self._write(kind, self._read(kind, source), target)

    def _load_by_loop(self, value: Value) -> list[str]:
        kind = _stored(value.detail.memory.dtype, value.lanes)
        for staged in self._staged_parts(value):
            self._write(kind, "zeroinitializer", staged)
        self._copy_lanes(value)
        return [self._read(kind, staged) for staged in self._staged_parts(value)]

    def _load_within_page(self, value: Value, run: _Run) -> list[str]:
        """A page that holds one lane can be read whole, so only a run across two needs the loop."""
        dtype, lanes = value.detail.memory.dtype, value.lanes
        kind, address = _stored(dtype, lanes), self._start(value, run, is_masked=False)
        results = [self._stack(f"result{part}", kind) for part in range(len(run.slots))]
        number = self._let(f"ptrtoint ptr {address} to i64")
        in_page = self._let(f"and i64 {number}, {_PAGE_BYTES - 1}")
        fits = self._let(f"icmp sle i64 {in_page}, {_PAGE_BYTES - run.size * dtype.itemsize}")
        has_lane = self._let(f"icmp sgt {self._typed(value.args[2], 1)}, 0")
        is_safe = self._let(f"and i1 {fits}, {has_lane}")
        with self._when(is_safe):
            # Lane numbers as wide as the elements make a mask that needs no conversion.
            counted = f"i{8 * dtype.itemsize}"
            count = self._active(value)
            count = count if counted == "i64" else self._let(f"trunc i64 {count} to {counted}")
            limit = self._splat(counted, count, lanes)
            mask = self._let(f"icmp ult {constant_vector(counted, range(lanes))}, {limit}")
            for result, name in zip(results, self._load_run(dtype, run, address)):
                choice = f"<{lanes} x i1> {mask}, {kind} {name}, {kind} zeroinitializer"
                self._write(kind, self._let(f"select {choice}"), result)
        with self._when(is_safe, holds=False):
            for result, name in zip(results, self._load_by_loop(value)):
                self._write(kind, name, result)
        return [self._read(kind, result) for result in results]

    def _store_by_loop(self, value: Value, names: list[str]) -> None:
        (index, *_), (memory, width, step, *_) = value.args, value.detail
        size, kind = memory.dtype.itemsize, _stored(memory.dtype, value.lanes)
        for name, staged in zip(names, self._staged_parts(value)):
            self._write(kind, name, staged)
        if not width == step == 1 or size >= _WORD_BYTES:
            self._copy_lanes(value)
            return
        # Small neighbours go a word at a time. The last word may overlap the one before.
        length = self._let(f"mul i64 {self._active(value)}, {size}")
        last = self._let(f"sub i64 {length}, {_WORD_BYTES}")
        is_short = self._let(f"icmp slt i64 {last}, 0")
        with self._when(is_short):
            self._copy_lanes(value)
        with self._when(is_short, holds=False), self._count(length, _WORD_BYTES) as wanted:
            at, target = self._least(wanted, last), self._address(memory, self._typed(index, 1))
            word = self._read("i64", self._moved(staged, "i8", at))
            self._write("i64", word, self._moved(target, "i8", at))

    # Loads.

    def _load_run(self, dtype: DType, run: _Run, address: str) -> list[str]:
        """With the gaps inside it. Its upper half starts early, to end with the last lane."""
        if not run.gap:
            whole = self._read(kind := _stored(dtype, run.size), address)
            return [self._shuffled(kind, whole, "poison", part) for part in run.slots]
        half = (run.size + 1) // 2
        kind, upper = _stored(dtype, half), run.size - run.gap - half
        halves = [self._read(kind, self._moved(address, _stored(dtype), at)) for at in (0, upper)]
        orders = [[n if n < half else half + n - upper for n in part] for part in run.slots]
        return [self._shuffled(kind, halves[0], halves[1], order) for order in orders]

    def _load_masked(self, value: Value, run: _Run) -> list[str]:
        dtype, address = value.detail.memory.dtype, self._start(value, run, is_masked=True)
        kind, mask = _stored(dtype, run.size), self._mask(value.args[2], run.owners)
        args = ("ptr", address), ("i32", "1"), mask, (kind, "zeroinitializer")
        whole = self._let(self._call(kind, f"masked.load.{mangled(dtype, run.size)}.p0", *args))
        return [self._shuffled(kind, whole, "poison", part) for part in run.slots]

    def _load_one_by_one(self, value: Value, part: int) -> str:
        """A whole vector with an even step. A gather instruction takes longer than its loads."""
        dtype, vector = value.detail.memory.dtype, "poison"
        kind, scalar = _stored(dtype, value.lanes), _stored(dtype)
        for lane, address in enumerate(self._evenly_spaced(value, part)):
            loaded = self._read(scalar, address)
            vector = self._let(f"insertelement {kind} {vector}, {scalar} {loaded}, i32 {lane}")
        return vector

    def _gather(self, value: Value) -> list[str]:
        dtype, lanes = value.detail.memory.dtype, value.lanes
        kind, name = _stored(dtype, lanes), f"masked.gather.{mangled(dtype, lanes)}.v{lanes}p0"
        rest = ("i32", "1"), self._mask(value.args[2], range(lanes)), (kind, "zeroinitializer")
        return [self._let(self._call(kind, name, part, *rest)) for part in self._scattered(value)]

    def _loaded_parts(self, value: Value) -> list[str]:
        index, memory, parts = value.args[0], value.detail.memory, range(value.detail.width)
        dtype, run = memory.dtype, _run_of(value)
        if value.lanes == 1:
            at = self._typed(index, 1)
            return [self._read(_stored(dtype), self._address(memory, at, part)) for part in parts]
        if index.lanes > 1:
            return self._gather(value)
        if _is_whole(value) and run:
            return self._load_run(dtype, run, self._start(value, run, is_masked=False))
        if _is_whole(value):
            return [self._load_one_by_one(value, part) for part in parts]
        if run and dtype.itemsize in self._unit.masked_sizes:
            return self._load_masked(value, run)
        if run and memory.space == "argument":
            return self._load_within_page(value, run)
        is_gathered = dtype.itemsize in self._unit.scattered_sizes
        return self._gather(value) if is_gathered else self._load_by_loop(value)

    def _load(self, value: Value) -> None:
        names = self._loaded_parts(value)
        if value.detail.memory.dtype is bool_:
            kind = _stored(bool_, value.lanes)
            masks = [self._let(f"icmp ne {kind} {name}, zeroinitializer") for name in names]
            names = [self._kept(mask, bool_, value.lanes) for mask in masks]
        self._parts[value.number] = names

    # Stores.

    def _stores_at_once(self, value: Value, run: _Run) -> bool:
        if _is_whole(value):
            return not run.gap or self._unit.has_quick_masks
        return value.detail.memory.dtype.itemsize in self._unit.masked_sizes

    def _store_run(self, value: Value, run: _Run, names: list[str]) -> None:
        transfer: Transfer = value.detail
        dtype, is_masked = transfer.memory.dtype, bool(run.gap) or not _is_whole(value)
        kind, address = _stored(dtype, run.size), self._start(value, run, is_masked)
        sources = {slot: n for n, slot in enumerate(itertools.chain(*run.slots))}
        order = [sources.get(slot, 0) for slot in range(run.size)]
        data = self._shuffled(_stored(dtype, value.lanes), names[0], names[-1], order)
        if is_masked:
            mask = self._mask(value.args[2], run.owners)
            args = (kind, data), ("ptr", address), ("i32", "1"), mask
            name = f"masked.store.{mangled(dtype, run.size)}.p0"
            self._lines.append(self._call("void", name, *args))
        elif transfer.streaming:
            self._write(kind, data, address, f"align {_LINE_BYTES}, !nontemporal !0")
        else:
            self._write(kind, data, address)

    def _store_one_by_one(self, value: Value, names: list[str]) -> None:
        dtype = value.detail.memory.dtype
        kind = _stored(dtype, value.lanes)
        for part, name in enumerate(names):
            for lane, address in enumerate(self._evenly_spaced(value, part)):
                own = self._let(f"extractelement {kind} {name}, i32 {lane}")
                self._write(_stored(dtype), own, address)

    def _scatter(self, value: Value, names: list[str]) -> None:
        dtype, lanes = value.detail.memory.dtype, value.lanes
        intrinsic = f"masked.scatter.{mangled(dtype, lanes)}.v{lanes}p0"
        mask = self._mask(value.args[2], range(lanes))
        for name, addresses in zip(names, self._scattered(value)):
            args = (_stored(dtype, lanes), name), addresses, ("i32", "1"), mask
            self._lines.append(self._call("void", intrinsic, *args))

    def _store(self, value: Value) -> None:
        index, memory, lanes = value.args[0], value.detail.memory, value.lanes
        dtype, kind, run = memory.dtype, _stored(memory.dtype, lanes), _run_of(value)
        names = [self._name(part, lanes) for part in value.args[3:]]
        if dtype is bool_:
            names = [self._let(f"zext {vector_type(dtype, lanes)} {n} to {kind}") for n in names]
        if lanes == 1:
            for part, name in enumerate(names):
                self._write(kind, name, self._address(memory, self._typed(index, 1), part))
        elif run and self._stores_at_once(value, run):
            self._store_run(value, run, names)
        elif index.lanes > 1 or dtype.itemsize in self._unit.scattered_sizes:
            self._scatter(value, names)
        elif _is_whole(value):
            self._store_one_by_one(value, names)
        else:
            self._store_by_loop(value, names)
