"""The rows of a profile, and how they are printed."""

from __future__ import annotations

import collections
import linecache
import os
from typing import NamedTuple

from .._engines.watching import Event, Total

_SHOWN_ROWS = 15  # of a section, so that a report fits on a screen or two
_OPERATIONS_WIDTH, _SOURCE_WIDTH = 56, 36  # characters, so that a row fits a wide terminal
_PLAINER_NAMES = {"astype": "copy"}  # most are assignments, with no change of dtype
_TRANSFERS = ("to host", "to device")
_NUMBERS = ("ms", "calls", "bytes")
_SHARES = {"kernels": ("kernel",), "compiling": ("compile",), "transfers": _TRANSFERS}
_SECTIONS = {
    "Kernels": ("kernel",),
    "Compiling": ("compile",),
    "Waits, with the work that they ran, and transfers": ("wait", *_TRANSFERS),
}


class ProfileRow(NamedTuple):
    """The total of like events at one line of source."""

    kind: str  # "kernel", "compile", "wait", "to host" or "to device"
    device: str
    operations: tuple[str, ...]  # of a kernel, or of the one that was compiled
    file: str  # empty if the work was recorded before the profile began
    line: int
    calls: int
    seconds: float
    bytes: int  # read and written, or transferred
    emulated: tuple[str, ...]  # the dtypes that a kernel computed as pairs of 32-bit words

    @classmethod
    def of(cls, event: Event, total: Total) -> ProfileRow:
        file, _, line = event.line.rpartition(":")
        operations = tuple(_PLAINER_NAMES.get(name, name) for name in event.operations)
        where = event.kind, event.device, operations, file, int(line or 0)
        return cls(*where, total.calls, total.seconds, total.byte_count, event.emulated)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.2f}"


def _size(byte_count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.1f} {unit}"
    return f"{byte_count} B" if byte_count else ""


def _cells(row: ProfileRow) -> list[str]:
    counts = collections.Counter(row.operations).items()
    what = ", ".join(name if count == 1 else f"{count} {name}" for name, count in counts)
    source = _shortened(linecache.getline(row.file, row.line).strip(), _SOURCE_WIDTH)
    place = f"{os.path.basename(row.file)}:{row.line}  {source}" if row.file else "before the block"
    numbers = _milliseconds(row.seconds), f"{row.calls:,}", _size(row.bytes)
    emulated = f" (emulates {', '.join(row.emulated)})" if row.emulated else ""
    what = _shortened(what or row.kind, _OPERATIONS_WIDTH - len(emulated)) + emulated
    return [*numbers, row.device, what, place]


def _section(title: str, rows: list[ProfileRow]) -> str:
    table = [[*_NUMBERS, "device", "what", "where"], *map(_cells, rows[:_SHOWN_ROWS])]
    widths = [max(map(len, column)) for column in zip(*table)]
    aligners = [str.rjust] * len(_NUMBERS) + [str.ljust] * (len(widths) - len(_NUMBERS))
    lines = [
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, cells, widths))
        for cells in table
    ]
    if rest := rows[_SHOWN_ROWS:]:
        time = _milliseconds(sum(row.seconds for row in rest))
        lines.append(f"and {len(rest):,} more in .rows, with {time} ms in all")
    return "\n  ".join([title, *map(str.rstrip, lines)])


def report(rows: list[ProfileRow], seconds: float) -> str:
    """``rows`` has the slowest first."""
    shares = {
        name: sum(row.seconds for row in rows if row.kind in own) for name, own in _SHARES.items()
    }
    shares["Python and the rest"] = max(0.0, seconds - sum(shares.values()))
    summary = ", ".join(f"{name} {_milliseconds(share)}" for name, share in shares.items())
    sections = [
        _section(title, chosen)
        for title, own in _SECTIONS.items()
        if (chosen := [row for row in rows if row.kind in own])
    ]
    return "\n\n".join([f"{_milliseconds(seconds)} ms: {summary}", *sections])
