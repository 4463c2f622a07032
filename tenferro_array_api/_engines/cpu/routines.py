"""NumPy's routines, spread over threads. NumPy releases the GIL."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import LinAlgError
from ..threads import started
from .host import quiet, with_room

PARALLEL_SIZE = 1 << 17
_SMALL_SIDE = 64
_MODERATE = 2.0**128  # above every float32, since NumPy factorizes those in float64
_TINY = 2.0**-900  # below this a pivot may be subnormal, and LAPACK takes its reciprocal


def side_by_side(own: Callable[[], Any], *others: Callable[[], Any]) -> list[Any]:
    """The results of the calls, of which the caller makes the first."""
    jobs = [started(quiet().run, other) for other in others]
    try:
        first = quiet().run(own)
    finally:
        for job in jobs:
            job.wait()
    return [first, *(job.result() for job in jobs)]


def _spread(count: int, apply: Callable[..., Any], axis: int, arrays: Sequence[np.ndarray]) -> Any:
    """The results of ``apply`` on matching slabs of the arrays."""
    slabs = zip(*(np.array_split(x, count, axis) for x in arrays))
    return side_by_side(*(functools.partial(apply, *matching) for matching in slabs))


def in_slabs(threads: int, apply: Callable[..., object], axis: int, *arrays: np.ndarray) -> None:
    """Call ``apply`` on the arrays, which are cut along ``axis`` if they are large."""
    count = min(threads, arrays[0].shape[axis], 1 + arrays[0].size // PARALLEL_SIZE)
    if count < 2:
        quiet().run(apply, *arrays)
    else:
        _spread(count, apply, axis, arrays)


def matmul(threads: int, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """BLAS has no use for threads on small matrices, so they share out a stack of those."""
    if out.ndim < 3 or max(*left.shape[-2:], out.shape[-1]) > _SMALL_SIDE:
        quiet().run(np.matmul, left, right, out)
        return
    # NumPy takes a matrix times its own transpose to a routine that is slow on small ones.
    is_gram = left.ctypes.data == right.ctypes.data and left.strides == right.mT.strides

    def multiply(product: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
        np.matmul(a, b.copy() if is_gram else b, product)

    threads = min(threads, 1 + out.size // (8 * PARALLEL_SIZE))
    in_slabs(threads, multiply, int(np.argmax(out.shape[:-2])), out, left, right)


def is_moderate(x: np.ndarray, limit: float = _MODERATE) -> bool:
    """Whether the largest magnitude is below ``limit``, and zero or well above the subnormals."""
    if 0 < float(np.vdot(x, x).real) < limit:  # the quickest look at all of it
        return True
    largest = float(quiet().run(np.abs, x).max())
    return largest == 0 or _TINY < largest < limit


def lapack(threads: int, name: str, stacks: list[np.ndarray], options: Any) -> list[np.ndarray]:
    """The dense results of a `numpy.linalg` function."""
    try:
        return with_room(name, _factorize, threads, getattr(np.linalg, name), stacks, options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(name, str(error), device="cpu") from None


def _factorize(
    threads: int, routine: Callable[..., Any], stacks: list[np.ndarray], options: Any
) -> list[np.ndarray]:
    first = stacks[0]
    # BLAS has no use for threads on small matrices, so they share out the stack instead.
    if threads > 1 and first.ndim > 2 and max(first.shape[-2:]) <= _SMALL_SIDE:
        if (count := min(1 + first.size * 8 // PARALLEL_SIZE, threads, len(first))) > 1:
            slabs = map(_each, _spread(count, functools.partial(routine, **options), 0, stacks))
            return [np.ascontiguousarray(np.concatenate(parts)) for parts in zip(*slabs)]
    return [np.asarray(x, order="C") for x in _each(quiet().run(routine, *stacks, **options))]


def _each(results: Any) -> tuple[np.ndarray, ...]:
    return results if isinstance(results, tuple) else (results,)
