"""A real signal's even and odd samples are the parts of a complex one, half as long.

One pass turns the spectrum of either into that of the other.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ... import _dtypes as dtypes
from ..._dtypes import DType, int64
from ..._kernels import butterflies, element, ir
from ..._kernels.element import Complex, Elements
from ..._layout import pieces
from ..engine import View
from .loops import Tiles

if TYPE_CHECKING:
    from .engine import CpuEngine

_LANES = 8
_TILE = 1 << 14  # elements


def _kernel(dtype: DType, to_packed: bool) -> None:
    source, target, coarse, fine = (Elements(dtype) for _ in range(4))
    first, half, row_count = (ir.parameter(int64) for _ in range(3))
    scale, tiles = ir.parameter(dtypes.component(dtype)), Tiles()
    columns, rows = tiles.cut([half]), tiles.cut([row_count])
    with ir.count(*rows) as row:
        read, written = first + row * (half + int(to_packed)), row * (half + int(not to_packed))
        with ir.count(*columns, _LANES) as start:
            k, active = start + 1, half - 1 - start
            own = source.load(read + k, 1, ir.Lanes(_LANES, 1, active))[0] * scale
            mirrored = source.load(read + half - k, 1, ir.Lanes(_LANES, -1, active))[0] * scale
            mirrored = element.conjugate(mirrored)
            turn = fine.load(k.like(0), 1, ir.Lanes(_LANES, 1))[0] * coarse[start // _LANES]
            turn = element.conjugate(turn) if to_packed else turn
            result = own + mirrored + (own - mirrored) * turn
            target.store(written + k, [result], ir.Lanes(_LANES, 1, active))
        with ir.when(columns.start == 0):
            zero, lowest = scale.like(0), source[read] * scale
            if to_packed:
                highest = source[read + half].real * scale
                target[written] = Complex(lowest.real + highest, lowest.real - highest)
            else:
                target[written] = Complex((lowest.real + lowest.imag) * 2, zero)
                target[written + half] = Complex((lowest.real - lowest.imag) * 2, zero)


def _tables(half: int, dtype: DType) -> tuple[list[int], list[np.ndarray]]:
    """Their products are -i times the roots of the full length, from the first on."""
    coarse = butterflies.roots(np.arange(0, half, _LANES), 2 * half)
    fine = -1j * butterflies.roots(np.arange(1, _LANES + 1), 2 * half)
    return [], [coarse.astype(dtype), fine.astype(dtype)]


def convert(engine: CpuEngine, source: View, target: View, scale: float) -> None:
    """Between dense rows of either spectrum; the real signal's is one longer.

    That comes out doubled, and the other as an unscaled inverse transform needs it.
    """
    extents = source.layout.shape[-1], target.layout.shape[-1]
    half, rows = min(extents), source.layout.size // extents[0]
    with engine.lock:
        _, tables = engine.fft_tables.get(_tables, half, source.dtype)
    recipe, groups = (_kernel, source.dtype, extents[0] > half), rows * pieces(half, _TILE)
    buffers, given = [source.buffer, target.buffer, *tables], (source.offset, half, rows, scale)
    engine.dispatch(recipe, groups, buffers, *given, _TILE, 1, threads=1)
