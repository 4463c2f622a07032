"""NumPy's sorts and transforms, made stable and spread over threads. NumPy releases the GIL."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable

import numpy as np

from .host import quiet

_PARALLEL_SIZE = 1 << 17


def in_slabs(threads: int, apply: Callable[..., object], axis: int, *arrays: np.ndarray) -> None:
    """Call ``apply`` on matching slabs of the arrays, cut along ``axis``. The caller takes one."""
    count = min(threads, arrays[0].shape[axis], 1 + arrays[0].size // _PARALLEL_SIZE)
    if count < 2:
        quiet().run(apply, *arrays)
        return
    first, *others = zip(*(np.array_split(x, count, axis) for x in arrays))
    with concurrent.futures.ThreadPoolExecutor(count - 1) as pool:
        started = [pool.submit(quiet().run, apply, *slabs) for slabs in others]
        quiet().run(apply, *first)
    for future in started:
        future.result()


def sort_rows(x: np.ndarray, out: np.ndarray) -> None:
    """The fast sort is not stable, which only zeros and NaNs of either sign can show."""
    out[...] = x
    out.sort(kind="stable" if x.dtype.kind == "c" or x.itemsize == 1 else None)
    if x.dtype.kind == "f":
        if not out.all():
            out[out == 0] = x[x == 0]
        if np.isnan(out[:, -1]).any():
            out[np.isnan(out)] = x[np.isnan(x)]


def argsort_rows(x: np.ndarray, out: np.ndarray) -> None:
    """The fast sort, and then a second one of only the positions within runs of equal keys."""
    length = x.shape[1]
    if x.dtype.kind == "c" or x.itemsize < 4 or not 256 <= length < 2**31 or x.size < 4096:
        out[...] = x.argsort(kind="stable")
        return
    ordered = np.sort(x)
    differs = (ordered[:, 1:] != ordered[:, :-1]) & (ordered[:, :-1] == ordered[:, :-1])
    # With NaNs NumPy's fast sort of positions turns slow.
    out[...] = x.argsort(kind="stable" if np.isnan(ordered[:, -1]).any() else None)
    if not differs.all():
        out[:, 1:] |= np.cumsum(differs, 1) << 32
        out.sort()
        out &= 2**32 - 1
