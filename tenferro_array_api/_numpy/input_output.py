"""Files, buffers and text. NumPy does the work, so the formats, options and errors are its own."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from .._array import Array
from .._core import levels, tracking, transfer
from .._ops import arguments, creation, printing
from .._ops.exports import on_host

__all__ = [
    "array2string",
    "array_repr",
    "array_str",
    "base_repr",
    "binary_repr",
    "format_float_positional",
    "format_float_scientific",
    "frombuffer",
    "fromfile",
    "fromiter",
    "fromstring",
    "genfromtxt",
    "get_printoptions",
    "load",
    "loadtxt",
    "printoptions",
    "save",
    "savetxt",
    "savez",
    "savez_compressed",
    "set_printoptions",
]


def _ours(op: str, array: Any, like: Any = None) -> Array:
    return creation.as_ordered(op, array, None, None, None, None, like)


def _shared(op: str, array: np.ndarray) -> Array:
    """A CPU array on that memory. Where it takes a copy, that is read-only, so no write is lost."""
    x = arguments.as_tensor(op, array)
    x._is_locked = not transfer.is_shareable(array)
    return x


def frombuffer(buffer: Any, dtype: Any = None, count: int = -1, offset: int = 0) -> Array:
    """A vector on the CPU that shares a buffer's memory.

    Of unaligned or byte-swapped items it is a read-only copy.
    """
    memory = np.asarray(buffer) if isinstance(buffer, Array) else buffer
    return _shared("frombuffer", np.frombuffer(memory, dtype, count, offset))


def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1, *, like: Any = None) -> Array:
    """A vector of what an iterable yields, or of the first ``count`` items."""
    if levels.OPEN:
        iter = list(itertools.islice(iter, count if count >= 0 else None))
        if len(iter) >= count and tracking.follows_any(iter):
            return creation.as_ordered("fromiter", iter, dtype, None, None, None, like)
    return _ours("fromiter", np.fromiter(iter, dtype, count), like)


def fromstring(
    string: str | bytes, dtype: Any = None, count: int = -1, sep: str = "", *, like: Any = None
) -> Array:
    """A vector of the numbers in a text, which ``sep`` separates."""
    return _ours("fromstring", np.fromstring(string, dtype, count, sep=sep), like)


def fromfile(
    file: Any,
    dtype: Any = None,
    count: int = -1,
    sep: str = "",
    offset: int = 0,
    *,
    like: Any = None,
) -> Array:
    """A vector of the raw items in a file or, with ``sep``, of the numbers in its text."""
    return _ours("fromfile", np.fromfile(file, dtype, count, sep, offset), like)


def loadtxt(fname: Any, *args: Any, like: Any = None, **options: Any) -> Array:
    """The table of numbers in a text file, read with the options of `numpy.loadtxt`."""
    return _ours("loadtxt", np.loadtxt(fname, *args, **options), like)


def genfromtxt(fname: Any, *args: Any, like: Any = None, **options: Any) -> Array:
    """As `loadtxt`, where values may be missing, with the options of `numpy.genfromtxt`.

    Named columns and masked results are left out.
    """
    return _ours("genfromtxt", np.genfromtxt(fname, *args, **options), like)


class NpzFile(Mapping[str, Any]):
    """The arrays in an .npz file by their names, each read when it is asked for."""

    def __init__(self, archive: np.lib.npyio.NpzFile) -> None:
        self._archive, self.files = archive, archive.files

    def __getitem__(self, name: str) -> Any:
        return _loaded(self._archive[name])

    def __contains__(self, name: object) -> bool:
        return name in self._archive

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        return repr(self._archive)

    def close(self) -> None:
        self._archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _loaded(contents: Any) -> Any:
    if isinstance(contents, np.lib.npyio.NpzFile):
        return NpzFile(contents)
    if isinstance(contents, np.memmap):
        return _shared("load", contents)
    return _ours("load", contents) if isinstance(contents, np.ndarray) else contents


def load(file: Any, *args: Any, **options: Any) -> Any:
    """The array in an .npy file, or a mapping of those in an .npz file; see `numpy.load`.

    With ``mmap_mode`` the array is on the CPU. Arrays must be numeric.
    """
    return _loaded(np.load(file, *args, **options))


def save(file: Any, arr: Any, allow_pickle: bool = True) -> None:
    """Write an array to an .npy file."""
    np.save(file, on_host(arr), allow_pickle)


def _all_on_host(named: dict[str, Any]) -> dict[str, Any]:
    return {name: on_host(value) for name, value in named.items()}


def savez(file: Any, *args: Any, **kwds: Any) -> None:
    """Write arrays to an .npz file, under their keywords or as "arr_0", "arr_1" and so on."""
    np.savez(file, *map(on_host, args), **_all_on_host(kwds))


def savez_compressed(file: Any, *args: Any, **kwds: Any) -> None:
    """As `savez`, but compressed."""
    np.savez_compressed(file, *map(on_host, args), **_all_on_host(kwds))


def savetxt(fname: Any, X: Any, *args: Any, **options: Any) -> None:
    """Write a vector or a matrix to a text file, with the options of `numpy.savetxt`."""
    np.savetxt(fname, on_host(X), *args, **options)


def array2string(a: Array, *args: Any, **options: Any) -> str:
    """The elements as text, with the options of `numpy.array2string`."""
    return np.array2string(printing.shown(a), *args, **options)


def array_repr(arr: Array, *args: Any, **options: Any) -> str:
    """The `repr` that a NumPy array of these elements has, with the options of `numpy.array_repr`."""
    return np.array_repr(printing.shown(arr), *args, **options)


def array_str(a: Array, *args: Any, **options: Any) -> str:
    """The elements as `str` gives them, with the options of `numpy.array_str`."""
    return np.array_str(printing.shown(a), *args, **options)


def set_printoptions(*args: Any, **options: Any) -> None:
    """Set how arrays are printed. The options are NumPy's, and hold for its arrays too."""
    np.set_printoptions(*args, **options)


def get_printoptions() -> Mapping[str, Any]:
    """The options that `set_printoptions` sets."""
    return np.get_printoptions()


def printoptions(*args: Any, **options: Any) -> AbstractContextManager[Any]:
    """`set_printoptions` for the length of a ``with`` block."""
    return np.printoptions(*args, **options)


def _as_scalar(x: Any) -> Any:
    return printing.shown(x)[()] if isinstance(x, Array) else x


def format_float_positional(x: Any, *args: Any, **options: Any) -> str:
    """A float without an exponent, with the options of `numpy.format_float_positional`."""
    return np.format_float_positional(_as_scalar(x), *args, **options)


def format_float_scientific(x: Any, *args: Any, **options: Any) -> str:
    """A float with an exponent, with the options of `numpy.format_float_scientific`."""
    return np.format_float_scientific(_as_scalar(x), *args, **options)


def binary_repr(num: Any, width: int | None = None) -> str:
    """The binary digits of an integer. With a ``width``, a negative one is in two's complement."""
    return np.binary_repr(_as_scalar(num), width)


def base_repr(number: Any, base: int = 2, padding: int = 0) -> str:
    """The digits of an integer in a base up to 36, after ``padding`` zeros."""
    return np.base_repr(_as_scalar(number), base, padding)
