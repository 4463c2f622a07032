"""Whether arrays lie in the same memory."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _layout
from .._array import Array
from .._core.devices import HOST
from .._core.levels import Hiding
from .._ops.arguments import integer
from .._ops.exports import on_host

__all__ = ["may_share_memory", "shares_memory"]

_ORIGIN = 4096  # any address but null


def _stand_in(x: Array) -> np.ndarray:
    """A NumPy array that lies as ``x`` does in its buffer. It has no memory, so it is never read."""
    description = {
        "version": 3,
        "shape": x.shape,
        "typestr": x.dtype.str,
        "strides": _layout.byte_strides(x._layout, x.itemsize),
        "data": (_ORIGIN + x._offset * x.itemsize, True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=description))


def _overlap(op: str, solve: Callable[..., bool], a: Any, b: Any, max_work: Any) -> bool:
    """NumPy solves for the positions, which needs no elements."""
    work = [] if max_work is None else [integer(op, "max_work", max_work)]
    ours = [x for x in (a, b) if isinstance(x, Array)]
    if len(ours) == 2 and a._storage is b._storage:
        return solve(_stand_in(a), _stand_in(b), *work)
    if not all(x._storage.sharing for x in ours):
        return False
    if all(x._graph is HOST for x in ours):
        with Hiding():
            return solve(on_host(a), on_host(b), *work)
    if len(ours) < 2 or a._graph is not b._graph:
        return False
    if a._storage.buffer is b._storage.buffer:
        return solve(_stand_in(a), _stand_in(b), *work)
    return a._graph.engine.may_share(a._storage.buffer, b._storage.buffer)


def shares_memory(a: Any, b: Any, /, max_work: int | None = None) -> bool:
    """Whether two arrays have an element in common.

    For two GPU arrays that were imported or exported apart, it cannot tell, and says True.
    """
    return _overlap("shares_memory", np.shares_memory, a, b, max_work)


def may_share_memory(a: Any, b: Any, /, max_work: int | None = None) -> bool:
    """Whether the stretches of memory that two arrays span overlap."""
    return _overlap("may_share_memory", np.may_share_memory, a, b, max_work)
