"""Compiled kernels on disk. An entry that cannot be read, trusted or written is just a miss.

Entries are machine code, so only those that no other user can replace are trusted.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from .. import _settings
from .privacy import is_private

MAX_BYTES = 256 << 20
_BLOCK = 4096  # the least that a file takes up
_SHELVES = 128  # each is trimmed alone, so that a write lists only a part of the cache
_DIGEST_SIZE = hashlib.sha256().digest_size


def compiled(build: Callable[[], bytes], *key: str) -> bytes:
    """The result of ``build``, which ``key`` must determine."""
    name = hashlib.sha256("\0".join(key).encode()).hexdigest()
    root = _settings.cache_directory()
    path = root / f"kernels-{int(name, 16) % _SHELVES:x}" / name
    with contextlib.suppress(OSError):
        if all(map(is_private, (root, path.parent, path))):
            stored = path.read_bytes()
            if stored[:_DIGEST_SIZE] == _digest(name, stored[_DIGEST_SIZE:]):
                with contextlib.suppress(OSError):
                    path.touch()
                return stored[_DIGEST_SIZE:]
    binary = build()
    with contextlib.suppress(OSError):
        _write(path, _digest(name, binary) + binary)
    return binary


def _digest(name: str, binary: bytes) -> bytes:
    return hashlib.sha256(name.encode() + binary).digest()


def _write(path: Path, contents: bytes) -> None:
    shelf = path.parent
    for folder in (shelf.parent, shelf):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not is_private(folder):
            return
    with tempfile.NamedTemporaryFile(dir=shelf, delete=False) as draft:
        try:
            draft.write(contents)
            draft.close()
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    room = MAX_BYTES // _SHELVES
    for entry in sorted(os.scandir(shelf), key=lambda entry: -entry.stat().st_mtime):
        room -= max(entry.stat().st_size, _BLOCK)
        if room < 0:
            os.unlink(entry)
