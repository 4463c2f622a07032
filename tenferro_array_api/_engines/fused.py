"""A fused program as an engine knows it, and its launches for the layouts that it has met."""

from __future__ import annotations

import itertools
import struct
from typing import Any, Final, final

from mypy_extensions import i64, mypyc_attr

from .._kernels.folds import rounded_dtype
from .._kernels.program import LOAD, Program
from .._layout import Layout, Shape
from .cache import CacheStats
from .merges import Merge
from .unrolling import Unrolled

MAX_LAUNCHES: Final = 8192
_numbers: Final = itertools.count()


@final
class Kernel:
    def __init__(self, handle: Any, parameters: struct.Struct, size: int) -> None:
        self.handle, self.parameters = handle, parameters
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
        self.overwritten: list[int] = []  # the program's accesses
        self.rounds = rounds  # if any, the launch may stop between them after all


@final
class Fused:
    def __init__(self, program: Program, reduced: Shape | None) -> None:
        self.program, self.reduced, self.number = program, reduced, next(_numbers)
        self.counts: bool = any(
            leaf != LOAD for leaf, _ in program.inputs
        )  # an access has no buffer
        self.first_store: int = len(program.inputs)
        self.store_count: int = len(program.stores)
        self.step_count: int = len(program.operations) + len(program.folds)
        self.cost: int = program.cost + len(program.folds)
        self.moved_bytes: int = sum([d.itemsize for d in program.access_dtypes if d is not None])
        # For the choice of tier. A lone sum has only its kernel, which is a stock one.
        self.is_hot = self.step_count == 1 and rounded_dtype(program.reducers) is not None
        self.spent = self.streak = self.last_run = 0


@final
class Launch:
    """How a program runs on these layouts: by a kernel, or as its ``unrolled`` form."""

    def __init__(
        self, fused: Fused, layouts: list[Layout], operand: Layout | None, placement: int
    ) -> None:
        self.fused, self.layouts, self.operand, self.placement = fused, layouts, operand, placement
        self.kernel: Kernel | None = None
        self.groups = 0
        self.arguments: list[int] = []  # those that follow the scalars and offsets
        self.repacks: list[
            tuple[int, Layout, Layout]
        ] = []  # access, its elements, their new layout
        self.merge: Merge | None = None
        self.unrolled: Unrolled | None = None

    def is_for(
        self, fused: Fused, layouts: list[Layout], operand: Layout | None, placement: int
    ) -> bool:
        if fused is not self.fused or placement != self.placement:
            return False
        for access in range(len(layouts)):
            if not layouts[access].equals(self.layouts[access]):
                return False
        own = self.operand
        return operand is own or (operand is not None and own is not None and operand.equals(own))


def _code(fused: Fused, layouts: list[Layout], operand: Layout | None, placement: int) -> int:
    code = i64(fused.number ^ placement % 1021 << 20)
    for layout in layouts:
        code = (code * 33 + layout.code) & (1 << 48) - 1
    return code if operand is None else code ^ operand.code << 24


@final
class Launches:
    """Emptied when it is full. An entry saves only the arithmetic of cutting a space into tiles."""

    def __init__(self) -> None:
        self._entries: dict[int, Launch] = {}
        self._evictions = 0

    def find(
        self, fused: Fused, layouts: list[Layout], operand: Layout | None, placement: int
    ) -> Launch | None:
        found = self._entries.get(_code(fused, layouts, operand, placement))
        is_right = found is not None and found.is_for(fused, layouts, operand, placement)
        return found if is_right else None

    def keep(self, launch: Launch) -> None:
        if len(self._entries) >= MAX_LAUNCHES:
            self._evictions += len(self._entries)
            self.clear()
        self._entries[_code(launch.fused, launch.layouts, launch.operand, launch.placement)] = (
            launch
        )

    def clear(self) -> None:
        self._entries.clear()

    def stats(self) -> CacheStats:
        return CacheStats(len(self._entries), evictions=self._evictions)
