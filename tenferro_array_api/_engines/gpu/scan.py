"""Running totals, and compaction, which is a running count.

A line is cut into chunks. A reduction gives their totals, a scan of those gives each chunk its
start, and one kernel finishes. The order of additions is fixed, so results repeat exactly.
"""

from __future__ import annotations

from ... import _dtypes as dtypes
from ... import _layout
from ..._dtypes import DType, uint32
from ..._kernels import element, ir, reducers, workgroup
from ..._kernels.element import Elements
from ..._kernels.program import LOAD, single_step
from ..._kernels.reducers import Accumulator, Reducer
from ..._layout import pieces, power_of_two_above
from ..engine import Engine, View
from .fused import THREADS
from .schedule import MAX_STEPS, NARROW_INDICES

_ITEMS = 4
_FULL_DEVICE = 1 << 19  # threads


def _scan(
    reducer: Reducer, dtype: DType, index: DType, is_packed: bool, seeded: bool, picks: bool
) -> None:
    """Gives the totals or, if it ``picks``, the positions at which a count goes up."""
    total_dtype = reducer.dtypes[0]
    source, result = Elements(dtype), Elements(total_dtype)
    seeds = Elements(total_dtype) if seeded else None
    offset, slab_step, step, column_step, lines, length, width, chunk_size, chunks = (
        ir.parameter(index) for _ in range(9)
    )
    shares = ir.parameter(uint32)
    thread, share = ir.thread_number(), (ir.thread_number() & shares - 1).to(index)
    number = ir.group_number().to(index) * (THREADS // shares).to(index) + (thread // shares).to(
        index
    )
    line = ir.smaller(number, lines - 1)
    column, chunk, slab = line % width, line // width % chunks, line // width // chunks
    base, start = offset + slab * slab_step + column * column_step, chunk * chunk_size
    carried = Accumulator(reducer)
    if seeds is not None:
        earlier = (slab * (chunks - 1) + ir.larger(chunk, 1) - 1) * width + column
        carried.add(reducer.term([seeds[earlier]], chunk > 0))
    with ir.count(0, chunk_size, shares.to(index) * _ITEMS) as done:
        first = start + done + share * _ITEMS
        exists = [(number < lines) & (first + k < length) for k in range(_ITEMS)]
        if is_packed:
            loaded = source.load(base + ir.smaller(first, length - _ITEMS), _ITEMS)
        else:
            loaded = [
                source[base + ir.smaller(first + k, length - 1) * step] for k in range(_ITEMS)
            ]
        running = [reducer.term([loaded[0]], exists[0])]
        for value, counts in zip(loaded[1:], exists[1:]):
            running.append(reducer.combine(running[-1], reducer.term([value], counts)))
        before, everyone = element.Cell(reducer.identity()[0]), element.Cell(running[-1][0])
        for distance in workgroup.distances(shares - 1):
            other = workgroup.exchange([everyone.get()], distance)
            joined = reducer.combine(other, [before.get()])[0]
            before.set(element.choose((thread & distance) != 0, joined, before.get()))
            everyone.set(reducer.combine(other, [everyone.get()])[0])
        lead = reducer.combine(carried.total(), [before.get()])
        totals = [reducer.combine(lead, term)[0] for term in running]
        carried.add([everyone.get()])
        at = (slab * length + first) * width + column
        if is_packed and not picks:
            with ir.when(exists[0]):
                result.store(at, totals)
        for k, total in enumerate([] if is_packed and not picks else totals):
            with ir.when(exists[k] if not picks else exists[k] & loaded[k]):
                if not picks:
                    result[at + width * k] = total
                else:
                    result[total.to(index) - 1] = (at + k).to(total_dtype)


def _run(engine: Engine, reducer: Reducer, source: View, result: View, picks: bool = False) -> None:
    (slabs, length, width), strides = source.layout.shape, source.layout.strides
    shares = min(THREADS, power_of_two_above(pieces(length, _ITEMS))) if width == 1 else 1
    step, wanted = shares * _ITEMS, pieces(_FULL_DEVICE, slabs * width * shares)
    chunk = step * min(
        MAX_STEPS, pieces(length, step), max(4 if width == 1 else 16, pieces(length, step * wanted))
    )
    chunks, buffers = pieces(length, chunk), [source.buffer, result.buffer]
    if chunks > 1:
        shape = (slabs, chunks - 1, chunk, width)
        totals = engine.empty((slabs, chunks - 1, width), reducer.dtypes[0])
        read = _layout.strided(shape, (strides[0], chunk * strides[1], *strides[1:]))
        written = _layout.broadcast("", _layout.dense((slabs, chunks - 1, 1, width)), shape)
        program = single_step(reducer, (LOAD, source.dtype))
        engine.run(
            program, (read, written), (2,), [source.buffer, totals.buffer], [source.offset, 0], []
        )
        buffers.append(scan(engine, reducer, totals).buffer)
    is_far = max(source.layout.size, source.offset + source.layout.high) >= NARROW_INDICES
    index, lines = dtypes.uint64 if is_far else uint32, slabs * chunks * width
    starts = (length, strides[0], source.offset)
    is_packed = width == strides[1] == 1 and not any(n % _ITEMS for n in starts)
    arguments = source.offset, *strides, lines, length, width, chunk, chunks, shares
    recipe = _scan, reducer, source.dtype, index, is_packed, chunks > 1, picks
    wrapped = [n % (1 << 8 * index.itemsize) for n in arguments]
    engine.dispatch(recipe, pieces(lines * shares, THREADS), buffers, *wrapped, threads=THREADS)


def scan(engine: Engine, reducer: Reducer, source: View) -> View:
    result = engine.empty(source.layout.shape, reducer.dtypes[0])
    _run(engine, reducer, source, result)
    return result


def compact(engine: Engine, mask: View) -> View:
    size, counter = mask.layout.size, reducers.reducer("sum", engine.index_dtype)
    total = engine.empty((), engine.index_dtype)
    layouts = mask.layout, _layout.strided((size,), (0,))
    program = single_step(counter, (LOAD, mask.dtype))
    engine.run(program, layouts, (0,), [mask.buffer, total.buffer], [mask.offset, 0], [])
    count = int(engine.download(total.buffer, total.dtype, 0, 1)[0])
    result = engine.empty((count,), total.dtype)
    if count:
        _run(engine, counter, mask._replace(layout=_layout.dense((1, size, 1))), result, picks=True)
    return result
