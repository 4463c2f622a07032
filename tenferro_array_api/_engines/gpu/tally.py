"""Counting keys by atomic additions, whose order cannot show."""

from __future__ import annotations

from ..._dtypes import DType, uint32
from ..._kernels import ir
from ..._kernels.element import Elements
from ..._layout import pieces
from ...errors import ResourceLimitError
from ..engine import Engine, View
from .fused import THREADS

_REPEATS = 4  # keys for each thread


def _count(dtype: DType) -> None:
    keys, table = Elements(dtype), Elements(uint32)
    size, copies, width = (ir.parameter(uint32) for _ in range(3))
    first = ir.group_number() * (THREADS * _REPEATS) + ir.thread_number()
    places = [first + THREADS * repeat for repeat in range(_REPEATS)]
    loaded = [keys[ir.smaller(at, size - 1)].to(uint32) for at in places]
    for at, key in zip(places, loaded):
        with ir.when(at < size):
            ir.atomic("Add", table.memory, at % copies * width + key, 1)


def tally(engine: Engine, table: View, keys: View) -> None:
    """Add 1 in the column of each dense key. Neighbours take different rows, so few have to wait."""
    size = keys.layout.size
    if max(size, table.layout.size) >= 2**31:
        raise ResourceLimitError("bincount", "a GPU counts fewer than 2**31 elements and bins")
    groups, buffers = pieces(size, THREADS * _REPEATS), [keys.buffer, table.buffer]
    engine.dispatch(
        (_count, keys.dtype), groups, buffers, size, *table.layout.shape, threads=THREADS
    )
