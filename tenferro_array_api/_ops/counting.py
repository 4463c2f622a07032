"""Totals for each of the keys 0, 1, 2 and so on. The keys are a vector, and are below ``count``."""

from __future__ import annotations

from .. import _dtypes as dtypes
from .._core import immediate, tensor
from .._dtypes import DType
from .._engines.gpu import tally
from .._engines.gpu.scatter import STRETCH
from .._kernels import functions
from . import Tensor, creation, elementwise, reductions, views
from .stores import ONE_ELEMENT, Store

_FEW_KEYS = 32  # for which a GPU makes a pass each sooner than it sorts
_BRIEF_PASSES = 1 << 26  # terms in all such passes, which take less than a sort's launches do
_SPREAD_CELLS = 1 << 18  # of all the copies of a GPU's table, which stay in its cache
# So many miss a CPU's caches. It overlaps the misses better for floats, which count exactly too.
_FAR_CELLS = 1 << 22


def _copies(keys: Tensor, count: int) -> int:
    """On a GPU, equal keys would wait for each other in a single table."""
    return max(1, min(keys.size, _SPREAD_CELLS) // count)


def totals(keys: Tensor, terms: Tensor, count: int, dtype: DType) -> Tensor:
    """As by `add.at`. A single term serves for all keys."""
    at, terms = creation.beside(keys), elementwise.cast(terms, dtype)
    is_few = count <= _FEW_KEYS or count * keys.size <= _BRIEF_PASSES
    if at.graph.engine.is_gpu and is_few and 0 < count <= keys.size // STRETCH:
        own = elementwise.where(keys == creation.iota(at, count)[:, None], terms, 0)
        return reductions.fold("sum", own, (1,), False, dtype)
    found = creation.full(at, (count,), 0, dtype, "bincount")
    if keys.size:
        terms = views.broadcast("bincount", views.reshape(terms, (1, -1, 1)), (1, keys.size, 1))
        add = functions.add.resolve((dtype, dtype))
        Store(found, ONE_ELEMENT, views.dense(keys), terms, False, add).run()
    return found


def counts(keys: Tensor, count: int) -> Tensor:
    at, engine = creation.beside(keys), keys._graph.engine
    index = engine.index_dtype
    if not (engine.is_gpu and keys.size):
        one = creation.full(at, (), 1, index if count < _FAR_CELLS else dtypes.float64)
        return elementwise.cast(totals(keys, one, count, one.dtype), index)
    table = creation.full(at, (_copies(keys, count), count), 0, dtypes.uint32, "bincount")
    with engine.lock:
        given = tensor.computed(views.dense(keys))
        immediate.run(engine, "bincount", tally.tally, engine, tensor.writable(table), given)
    return reductions.fold("sum", table, (0,), False, index)
