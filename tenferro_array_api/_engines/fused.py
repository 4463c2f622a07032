"""A fused program as an engine knows it, and its launches for the layouts that it has met."""

from __future__ import annotations

import itertools
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from .._dtypes import DType
from .._kernels import ir
from .._kernels.folds import rounded_dtype
from .._kernels.operation import conversion
from .._kernels.program import LOAD, Program, single_step
from .._layout import Layout, Shape
from .cache import CacheStats
from .merges import Merge
from .parameters import NO_INDICES, codes_of
from .unrolling import Unrolled

MAX_LAUNCHES: Final = 8192
_numbers: Final = itertools.count()


def copying(source: DType, target: DType) -> Program:
    return single_step(conversion(target), (LOAD, source))


@final
class Kernel:
    def __init__(self, handle: Any, traced: ir.Kernel, size: int) -> None:
        self.handle, self.codes = handle, codes_of(traced)
        self.size = size  # bytes of code


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class Permit:
    """For a launch that overwrites what an array holds, and so must happen just once.

    An engine checks and marks it right before the launch, with no call between, so that no signal
    handler can find it marked and the launch not made.
    """

    def __init__(self, rounds: int = 0) -> None:
        self.is_void = self.is_used = False
        self.rounds = rounds  # if any, the launch may stop between them after all


@final
class Fused:
    def __init__(self, program: Program, reduced: Shape | None) -> None:
        self.program, self.reduced, self.number = program, reduced, next(_numbers)
        # Whether an access has no buffer.
        self.counts: bool = any(leaf != LOAD for leaf, _ in program.inputs)
        self.first_store: int = len(program.inputs)
        self.store_count: int = len(program.stores)
        self.step_count: int = len(program.operations) + len(program.folds)
        self.cost: int = program.cost + len(program.folds)
        self.moved_bytes: int = sum([d.itemsize for d in program.access_dtypes if d is not None])
        self.is_copy = program == copying(*[program.dtype_of(0)] * 2)
        # For the choice of tier. A lone sum has only its kernel, which is a stock one.
        self.is_hot = self.step_count == 1 and rounded_dtype(program.reducers) is not None
        self.time_cold = self.streak = self.last_run = 0


@final
@mypyc_attr(acyclic=True)
class Call:
    """A program over a space that is not empty, with a layout, buffer and offset for each access.

    An INDEX has None for a buffer. The operations' tables follow the accesses' buffers.

    ``operand`` is the layout of what is reduced, even if the program computes that; without it, the
    largest load's. It sets the order of the terms, so folds that round must agree on its
    `TermOrder` and on their `rounded` dtype. A program with folds may store twice, so it must not
    store to what it loads.
    """

    def __init__(
        self,
        fused: Fused,
        layouts: list[Layout],
        operand: Layout | None,
        buffers: list[Any],
        offsets: vec[i64],
        scalars: list[Any],
    ) -> None:
        self.fused, self.layouts, self.operand = fused, layouts, operand
        self.buffers, self.offsets, self.scalars = buffers, offsets, scalars
        self.overwritten: i64 = 0  # a bit for each access that changes what an array holds
        self.launch: Launch | None = None  # that was found for these layouts

    def copy(self) -> Call:
        lists = list(self.layouts), list(self.buffers), list(self.scalars)
        return Call(self.fused, lists[0], self.operand, lists[1], self.offsets[:], lists[2])


@final
class Launch:
    """How a program runs on these layouts: by a kernel, or as its ``unrolled`` form."""

    def __init__(self, call: Call, placement: int) -> None:
        self.fused, self.layouts, self.operand = call.fused, list(call.layouts), call.operand
        self.placement = placement
        self.kernel: Kernel | None = None
        self.groups = 0
        self.arguments = NO_INDICES  # those that follow the scalars and offsets
        # An access, its elements, and their new layout.
        self.repacks: list[tuple[int, Layout, Layout]] = []
        self.merge: Merge | None = None
        self.tail_arguments = NO_INDICES  # of the merge, if the kernel goes on with that
        self.unrolled: Unrolled | None = None

    def is_for(self, call: Call, placement: int) -> bool:
        if call.fused is not self.fused or placement != self.placement:
            return False
        for access in range(i64(len(self.layouts))):
            if not call.layouts[access].equals(self.layouts[access]):
                return False
        own, operand = self.operand, call.operand
        return operand is own or (operand is not None and own is not None and operand.equals(own))


def _code(call: Call, placement: int) -> int:
    code = i64(call.fused.number ^ placement % 1021 << 20)
    for layout in call.layouts:
        code = (code * 33 + layout.code) & (1 << 48) - 1
    return code if call.operand is None else code ^ call.operand.code << 24


@final
class Launches:
    """Emptied when it is full. An entry saves only the arithmetic of cutting a space into tiles."""

    def __init__(self) -> None:
        self._entries: dict[int, Launch] = {}
        self._evictions = 0

    def find(self, call: Call, placement: int) -> Launch | None:
        if call.launch is not None and call.launch.placement == placement:
            return call.launch
        found = self._entries.get(_code(call, placement))
        call.launch = found if found is not None and found.is_for(call, placement) else None
        return call.launch

    def keep(self, call: Call, launch: Launch) -> None:
        if len(self._entries) >= MAX_LAUNCHES:
            self._evictions += len(self._entries)
            self.clear()
        self._entries[_code(call, launch.placement)] = call.launch = launch

    def clear(self) -> None:
        self._entries.clear()

    def stats(self) -> CacheStats:
        return CacheStats(len(self._entries), evictions=self._evictions)
