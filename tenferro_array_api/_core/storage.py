"""Storages, which arrays and their views share."""

from __future__ import annotations

import sys
from typing import Final, final

import numpy as np
from mypy_extensions import i64, mypyc_attr

from .._dtypes import Format
from .._layout import ELEMENT, Layout
from .levels import Track
from .primitive import Primitive
from .weak_list import WeakList

# When code outside the library can write a storage.
NEVER: Final = 0
WHILE_REFERENCED: Final = 1
ALWAYS: Final = 2

_NUMPY_ARRAY: Final = np.ndarray
_count_references: Final = sys.getrefcount


@final
@mypyc_attr(acyclic=True)
class Part:
    """A view on the tape that is not all of its storage: the layout and offset of a `trace.Read`."""

    def __init__(
        self, read: i64, slot: i64, layout: Layout, offset: int, earlier: Part | None
    ) -> None:
        self.read: i64 = read
        self.slot: i64 = slot
        self.layout, self.offset = layout, offset
        self.earlier = earlier  # of the same storage


@final
@mypyc_attr(acyclic=True, weakrefs=True)  # its life bounds that of an address that was handed out
class Storage:
    """Flat contents in a packed ``layout``.

    They are in a ``buffer``, are one ``number`` that the host knows, or are parked as a
    ``definition``. With none of those, they are the result of a node on the tape.
    """

    def __init__(self, format: Format, layout: Layout, buffer: object = None) -> None:
        self.format: Final = format
        self.layout, self.buffer = layout, buffer
        self.number: object = None
        self.definition: Definition | None = None
        self.counts = False  # it has no contents: reading it gives the position read
        self.sharing = NEVER
        self.is_read_only = False
        self.finding: Finding | None = None  # a write drops it
        self.rent = 0  # how much it has been computed without being stored
        self.parked_readers: WeakList[Reader] | None = None
        self.tracks: list[Track] | None = None  # of the derivatives that follow its contents
        self.origin: Origin | None = None
        self.is_shared_with_views_only = False  # those whose origin it is
        # Its number on the tape, and what that knows of it, if the tape has it under that number.
        self.slot: i64 = 0
        self.latest: Part | None = None
        self.is_written = self.is_used_whole = False

    @property
    def byte_count(self) -> int:
        return self.layout.size * self.format.itemsize

    def root(self) -> Storage:
        """The one that has its memory."""
        return self if self.origin is None else self.origin.storage.root()

    def is_exposed(self) -> bool:
        if self.sharing == WHILE_REFERENCED and not self.is_buffer_shared():
            self.sharing = NEVER
        return self.sharing != NEVER

    def is_buffer_shared(self) -> bool:
        """Every export holds the buffer or, in NumPy, the array that owns its memory."""
        if _holders(self) > _SOLE_HOLDER:
            return True
        owner = getattr(self.buffer, "base", None)
        if not isinstance(owner, _NUMPY_ARRAY):
            return False
        holder, owner = Storage(self.format, self.layout, owner), None
        return _holders(holder) > _SOLE_HOLDER + 1


@final
class Origin:
    """The storage whose memory another reads, with real numbers for complex ones or the reverse."""

    def __init__(self, storage: Storage, shift: int) -> None:
        self.storage = storage
        self.shift = shift  # from the start of that memory to the other's, in the other's elements


@final
class Finding:
    """Something that was dear to work out from a view of a storage."""

    def __init__(self, question: object, answer: object) -> None:
        self.question, self.answer = question, answer


@mypyc_attr(acyclic=True, weakrefs=True)
class Window:
    """A storage seen through a layout."""

    _storage: Storage
    _layout: Layout
    _offset: int


def window(storage: Storage, layout: Layout, offset: int) -> Window:
    made = Window()
    made._storage, made._layout, made._offset = storage, layout, offset
    return made


@mypyc_attr(weakrefs=True)
class Reader:
    """Its windows keep the present contents of the storages that it follows, whatever is written."""

    def __init__(self, operands: list[object]) -> None:
        self.operands = operands

    def follow(self, storage: Storage) -> None:
        readers: WeakList[Reader] = WeakList()
        if storage.parked_readers is None:
            storage.parked_readers = readers
        storage.parked_readers.append(self)


@final
@mypyc_attr(weakrefs=True)
class Definition(Reader):
    """A node that is off the tape. Its operands are windows, and the options of a routine."""

    def __init__(
        self, primitive: Primitive, operands: list[object], space: Layout, line: str
    ) -> None:
        super().__init__(operands)
        self.primitive, self.space, self.line = primitive, space, line

    def sources(self) -> list[Storage]:
        return [x._storage for x in self.operands if isinstance(x, Window)]


def _holders(storage: Storage) -> int:
    return _count_references(storage.buffer)


def _references(storages: list[Storage], slot: i64) -> int:
    return _count_references(storages[slot])


def is_named(storages: list[Storage], slot: i64) -> bool:
    """Whether anything but this list refers to a storage: an array, or a parked reader."""
    return _references(storages, slot) > _SOLE_REFERENCE


def _sample() -> Storage:
    return Storage(Format(np.dtype(bool)), ELEMENT, object())


# Interpreters and the compiled build differ in the references that a call itself holds.
_SOLE_HOLDER: Final[int] = _holders(_sample())
_SOLE_REFERENCE: Final[int] = _references([_sample()], 0)
