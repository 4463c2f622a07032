"""NumPy's routines, spread over threads. NumPy releases the GIL."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import LinAlgError
from ..threads import try_start
from .host import quiet, with_room
from .team import Errand, Team

PARALLEL_SIZE = 1 << 17
_SMALL_SIDE = 64
_MODERATE = 2.0**128  # above every float32, since NumPy factorizes those in float64
_TINY = 2.0**-900  # below this a pivot may be subnormal, and LAPACK takes its reciprocal


class Crew:
    """The threads that one call may use: its caller, and workers that the team lends.

    A team needs the compiler, so until a kernel has loaded that, threads are started instead.
    """

    def __init__(self, size: int, team: Team | None) -> None:
        self.size, self._team = size, team

    def at_most(self, size: int) -> Crew:
        return Crew(max(1, min(size, self.size)), self._team)

    def side_by_side(self, own: Callable[[], Any], *others: Callable[[], Any]) -> list[Any]:
        """The results of the calls, of which the caller makes the first, and any that are left."""
        errands = [Errand(functools.partial(quiet().run, other)) for other in others]
        try:
            for errand in errands:
                if self._team is None:
                    try_start(errand.attempt)
                else:
                    self._team.lend(errand)
            return [quiet().run(own), *[errand.result() for errand in errands]]
        finally:
            for errand in errands:
                errand.end()


def _spread(crew: Crew, apply: Callable[..., Any], axis: int, arrays: Sequence[np.ndarray]) -> Any:
    """The results of ``apply`` on matching slabs of the arrays."""
    slabs = zip(*(np.array_split(x, crew.size, axis) for x in arrays))
    return crew.side_by_side(*(functools.partial(apply, *matching) for matching in slabs))


def in_slabs(crew: Crew, apply: Callable[..., object], axis: int, *arrays: np.ndarray) -> None:
    """Call ``apply`` on the arrays, which are cut along ``axis`` if they are large."""
    crew = crew.at_most(min(arrays[0].shape[axis], 1 + arrays[0].size // PARALLEL_SIZE))
    if crew.size < 2:
        quiet().run(apply, *arrays)
    else:
        _spread(crew, apply, axis, arrays)


def matmul(crew: Crew, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """BLAS has no use for threads on small matrices, so they share out a stack of those."""
    if out.ndim < 3 or max(*left.shape[-2:], out.shape[-1]) > _SMALL_SIDE:
        quiet().run(np.matmul, left, right, out)
        return
    # NumPy takes a matrix times its own transpose to a routine that is slow on small ones.
    is_gram = left.strides == right.mT.strides and left.ctypes.data == right.ctypes.data

    def multiply(product: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
        np.matmul(a, b.copy() if is_gram else b, product)

    crew = crew.at_most(1 + out.size // (8 * PARALLEL_SIZE))
    in_slabs(crew, multiply, out.shape.index(max(out.shape[:-2])), out, left, right)


def is_moderate(x: np.ndarray, limit: float = _MODERATE) -> bool:
    """Whether the largest magnitude is below ``limit``, and zero or well above the subnormals."""
    if 0 < float(np.vdot(x, x).real) < limit:  # the quickest look at all of it
        return True
    largest = float(quiet().run(np.abs, x).max())
    return largest == 0 or _TINY < largest < limit


def lapack(crew: Crew, name: str, stacks: list[np.ndarray], options: Any) -> list[np.ndarray]:
    """The dense results of a `numpy.linalg` function."""
    try:
        return with_room(name, _factorize, crew, getattr(np.linalg, name), stacks, options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(name, str(error), device="cpu") from None


def _factorize(
    crew: Crew, routine: Callable[..., Any], stacks: list[np.ndarray], options: Any
) -> list[np.ndarray]:
    first = stacks[0]
    # BLAS has no use for threads on small matrices, so they share out the stack instead.
    if first.ndim > 2 and max(first.shape[-2:]) <= _SMALL_SIDE:
        crew = crew.at_most(min(1 + first.size * 8 // PARALLEL_SIZE, len(first)))
        if crew.size > 1:
            slabs = map(_each, _spread(crew, functools.partial(routine, **options), 0, stacks))
            return [np.ascontiguousarray(np.concatenate(parts)) for parts in zip(*slabs)]
    return [np.asarray(x, order="C") for x in _each(quiet().run(routine, *stacks, **options))]


def _each(results: Any) -> tuple[np.ndarray, ...]:
    return results if isinstance(results, tuple) else (results,)
