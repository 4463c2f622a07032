"""What a GPU kernel tells a compiler that changes no result. A printer may leave it out."""

from __future__ import annotations

from ..._kernels import ir
from ..._kernels.ir import Value


def offset(position: Value, by: int) -> Value:
    """A sum in which all is within 31 bits of 0 if it has 32, so that a load can do the adding."""
    moved = position.like(by % (1 << 8 * position.dtype.itemsize))
    return ir.pure("add", position.dtype, (position, moved), by) if by else position


def keep_loads_above() -> None:
    """Or each would sink to its use, and wait there for memory behind the branch of a division."""
    ir.emit("fence", None, ())
