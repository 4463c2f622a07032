"""Arrays of one launch that lie in the same buffer.

WebGPU binds a buffer that a kernel writes only once. So the arrays in it share that binding, in a
variant of the kernel. Arrays that are only read share theirs if bindings are short.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ..._kernels.ir import Kernel, Memory

Owners: TypeAlias = tuple[int, ...]  # for each array, the one whose binding it uses


def is_written(memory: Memory) -> bool:
    return bool(memory.store_widths) or memory.is_atomic


def owners_of(blocks: Sequence[Any], written: Sequence[int], limit: int) -> Owners:
    """Each buffer's last writer. With more arrays than the ``limit``, else its last reader."""
    readers = range(len(blocks) if len(blocks) > limit else 0)
    owners = {blocks[number]: number for number in (*readers, *written)}
    return tuple([owners.get(block, number) for number, block in enumerate(blocks)])


def share_bindings(kernel: Kernel, owners: Owners) -> None:
    """In place. Arrays that share have one dtype, and move in the narrowest vectors of any."""
    arrays = kernel.arguments
    for owner in set(owners):
        members = [array for array, own in zip(arrays, owners) if own == owner]
        width = min(max(one.load_widths | one.store_widths | {1}) for one in members)
        is_atomic, is_stored = any(one.is_atomic for one in members), is_written(arrays[owner])
        for member in members if len(members) > 1 else ():
            member.load_widths, member.store_widths = {width}, {width} if is_stored else set()
            member.number, member.is_atomic = arrays[owner].number, is_atomic
            if member is not arrays[owner]:
                kernel.memories.remove(member)
