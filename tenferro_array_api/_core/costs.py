"""The cost model: every threshold of recording and planning. Costs are in float32 additions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from .._engines.engine import Engine
from .._engines.unrolling import TINY_AXIS

# When a graph is cut. A node weighs 1, or more if its operation is heavy.
SOFT_WEIGHT: Final = 96  # from here on, where one was cut before: so a loop settles on few plans
HARD_WEIGHT: Final = 160  # from here on anywhere, which bounds a kernel and its time to compile
LONG_TAPE: Final = 4  # times those, if each cut is a pass over a GPU's memory
# Instead, for a derivative's first tape. If all fits there, nothing is stored for the backward pass.
DERIVATIVE_WEIGHT: Final = 960
MAX_STORAGES: Final = 2048  # on one tape; half of what a trace can number
MANY_OPERANDS: Final = 16  # a routine with more ends its tape, which keeps to that number
MAX_CUT_SITES: Final = 256  # that are remembered; more than the statements of any loop
MAX_TRIE_STEPS: Final = 1 << 18  # some 20 MiB of traces, or thousands of plans
# Pending nodes may keep alive this many arrays that nothing else names, or this many bytes.
ORPHAN_COUNT: Final = 3
ORPHAN_BYTES: Final = 1 << 20
HELD_BY_ELEMENT: Final = ORPHAN_BYTES // 4  # an element's copy keeps no larger array alive

BYTE_COST: Final = 4  # of moving one byte from or to memory
HEAVY: Final = 100  # arithmetic for each element that outweighs any memory traffic
MAX_SHARED_COST: Final = 2 * HEAVY  # of work that counts on being unrolled, as that may not fit
MAX_KERNEL_STEPS: Final = 400  # beyond which compilers slow down and registers spill
MAX_PARKED_WEIGHT: Final = 48  # half a graph, so that what reads it still fits beside it
EXPANSION: Final = 4  # a result this much larger than what it reads is a broadcast
MAX_PARKED_SHARE: Final = 2  # of a parked result's bytes, in any array that it holds or has copied
UNREAD_PATIENCE: Final = 3  # a result that may never be read again must be this much dearer
SLIVER: Final = 8  # a view this much smaller than a pending result is computed alone
MIN_FUSED_ROWS: Final = 32  # with fewer, a kernel that keeps to one row leaves threads idle
MIN_STENCIL_COST: Final = 4  # below this, computing neighbours again is as quick as loading them
STENCIL_QUARTERS: Final = 5  # views that read more of a result than this overlap
MAX_COMPANIONS: Final = 7  # tasks that run with an earlier one, and hold their results meanwhile


def kernel_steps(node_count: int) -> int:
    """The most in a kernel. A derivative's long tape may be one: spilling beats storing it all."""
    return max(MAX_KERNEL_STEPS, 5 * node_count // 4)


@final
class Costs:
    """Those that differ between devices."""

    def __init__(self, engine: Engine) -> None:
        # Of one more kernel, with its share of the planning: 0.5 µs on a CPU, and 4 on a GPU.
        self.launch = 1 << 26 if engine.is_gpu else 1 << 16
        # Of taking one node off the tape and recording it again later: 2.5 µs, and 4 beside a GPU.
        self.parking = self.launch if engine.is_gpu else 5 * self.launch
        # A pass over so few bytes costs about as much as a launch, so they are always stored.
        self.small_bytes = 1 << 19 if engine.is_gpu else 1 << 15
        self.cached_bytes: int = engine.cached_bytes
        self.max_bytes: int = engine.max_bytes
        self.max_unstored_bytes = 256 * self.max_bytes  # of a result that may only be reduced
        self.max_accesses: int = engine.max_accesses
        # From here on, one more pass costs more than a kernel for each border of a box.
        self.rebuilt_bytes = 1 << 22 if engine.is_gpu else 1 << 18
        # The same for the borders of each of several boxes, in the adjoint of a stencil.
        self.boxed_bytes = 4 * self.rebuilt_bytes
        self.may_stop_early: Callable[[int, int], bool] = engine.may_stop_early
        # From here on, a CPU's kernels that read one array had better take turns on its parts.
        self.banded_bytes = 4 * self.cached_bytes
        self.has_bands = not engine.is_gpu
        self.cached_row: int = engine.cached_row
        self._is_gpu = engine.is_gpu
        # Work that is broadcast along so short an axis is done once, as the engine unrolls that.
        self.shared_repeats: int = TINY_AXIS if engine.is_gpu else 1
        self.has_finals = engine.is_gpu  # elsewhere a launch costs no more than a step
        # A cut stores results so large in more time than a longer tape takes to record.
        self.long_tape_bytes = 1 << 25 if engine.is_gpu else engine.max_bytes

    def is_dear_stencil(self, cost: int, quarters: int, item_size: int) -> bool:
        """Whether a result is better stored than computed for views that cover it several times."""
        if self._is_gpu:  # whose cache is far faster than its memory
            return cost * (quarters - 4) // 4 >= BYTE_COST * max(4, item_size)
        return cost >= MIN_STENCIL_COST

    def storing(self, byte_count: int) -> int:
        """Of writing a result and reading it back."""
        return 2 * BYTE_COST * byte_count


# Tiers. Their times are in nanoseconds.
# A program is in a loop if it is back within so many times what it takes to interpret. One that
# runs once before or after a long loop is not, however often their function is called.
LOOP_SHARE: Final = 12
LOOP_STEPS: Final = 64  # of such a program, after which the loop is taken to go on
LAUNCH_STEPS: Final = 3  # what interpreting a program costs beside its steps
FORESEEN_RUNS: Final = 32  # times as many as a loop has made so far


def interpreting(steps: int, cost: int, size: int) -> int:
    """Each step is a call into NumPy or a stock kernel, and a pass over memory."""
    return (steps + LAUNCH_STEPS) * 2000 + steps * size + cost * size // 32


def running(steps: int, cost: int, size: int) -> int:
    """Recording a program, and one pass of its kernel."""
    return (steps + LAUNCH_STEPS) * 400 + (cost + 2 * BYTE_COST) * size // 64


def compiling(steps: int, cost: int) -> int:
    return 5_000_000 + 200_000 * steps + 20_000 * cost
