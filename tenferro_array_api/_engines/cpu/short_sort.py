"""Stable sorts of many short rows, with one row in each lane of a vector.

NumPy takes longer to start on such a row than this takes to finish it.
"""

from __future__ import annotations

from ..._dtypes import DType, int32, int64
from ..._kernels import element, ir
from ..._kernels.element import Elements
from ..._kernels.ir import Value
from ..._layout import pieces
from ..engine import Engine, View
from .loops import Tiles

MAX_LENGTH = 32  # the steps grow with its square
_LANES = 8
_WHOLE = ir.Lanes(_LANES, 1)
_TILE = 1 << 14  # steps of one row that are worth a group of their own


class _Columns:
    """Scratch for some rows, with a vector for each column."""

    def __init__(self, dtype: DType) -> None:
        self._memory = Elements(dtype, "local", MAX_LENGTH * _LANES)

    def __getitem__(self, column: Value) -> Value:
        found: Value = self._memory.load(column * _LANES, 1, _WHOLE)[0]
        return found

    def __setitem__(self, column: Value, values: Value) -> None:
        self._memory.store(column * _LANES, [values], _WHOLE)


def _goes_before(later: Value, earlier: Value) -> Value:
    """NaN is the largest, and equal elements keep their order."""
    return ~((later >= earlier) | element.isnan(later))


def _insert(tables: list[_Columns], column: Value, new: list[Value]) -> None:
    """Among the columns before it, which are in order. The first table has the keys."""
    above = [ir.Variable(x, _LANES) for x in new]
    with ir.count(0, column) as step:
        slot = column - step
        below = [table[slot - 1] for table in tables]
        passes = _goes_before(new[0], below[0])
        for table, own, upper, lower in zip(tables, new, above, below):
            table[slot] = ir.select(passes, lower, upper.get())
            upper.set(ir.select(passes, own, lower))
    for table, upper in zip(tables, above):
        table[column.like(0)] = upper.get()


def _sort(dtype: DType, positions: bool) -> None:
    source, result = Elements(dtype), Elements(int64 if positions else dtype)
    offset, rows, length = (ir.parameter(int64) for _ in range(3))
    tables = [_Columns(dtype), _Columns(int32)] if positions else [_Columns(dtype)]
    with ir.count(*Tiles().cut([rows]), _LANES) as top:
        # Lanes past the end repeat the last row.
        starts = [ir.smaller(top + lane, rows - 1) * length for lane in range(_LANES)]
        with ir.count(0, length, _LANES) as left:
            lanes = _WHOLE._replace(active=ir.smaller(length - left, _LANES))
            square = [source.load(offset + start + left, 1, lanes)[0] for start in starts]
            for n, values in enumerate(ir.transposed(square)):
                tables[0][left + n] = values
        with ir.count(0, length) as column:
            _insert(tables, column, [tables[0][column], column.to(int32)][: len(tables)])
        with ir.count(0, length, _LANES) as left:
            lanes = _WHOLE._replace(active=ir.smaller(length - left, _LANES))
            square = [tables[-1][ir.smaller(left + n, length - 1)] for n in range(_LANES)]
            for start, values in zip(starts, ir.transposed(square)):
                result.store(start + left, [values.to(result.dtype)], lanes)


def sort(engine: Engine, source: View, positions: bool) -> View:
    """Of a dense matrix of real numbers."""
    rows, length = source.layout.shape
    result = engine.empty((rows, length), int64 if positions else source.dtype)
    tile = _LANES * pieces(_TILE, length**2)
    recipe, buffers = (_sort, source.dtype, positions), [source.buffer, result.buffer]
    engine.dispatch(
        recipe, pieces(rows, tile), buffers, source.offset, rows, length, tile, threads=1
    )
    return result
