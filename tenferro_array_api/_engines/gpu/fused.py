"""Fused GPU kernels: maps, maps that transpose through shared memory, and reductions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._dtypes import DType, uint32
from ..._kernels import ir, workgroup
from ..._kernels.element import Element, Elements
from ..._kernels.ir import Value
from ..._kernels.nest import Axes, Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Accumulator, Term

THREADS = 256
TILE = 32


class Packing(NamedTuple):
    """Each thread takes ``repeats`` packs of ``width`` neighbours, which it moves as one."""

    index_dtype: DType
    width: int = 1
    repeats: int = 1
    is_ragged: bool = False  # the last pack may be partial


def _read(body: Body, access: int, position: Value) -> Element:
    return position if body.arrays[access] is None else body.arrays[access][position]


class _Pack:
    """Loads at once, so that a thread's loads are all in flight before it computes."""

    def __init__(
        self, body: Body, axes: Axes, at: list[Value], packing: Packing, valid: Value, left: Value
    ) -> None:
        """``left`` counts the elements from the pack's first to the end of a ragged axis."""
        self._body, self._at, self._steps = body, at, axes.strides[-1]
        self._packing, self._valid = packing, valid
        moves = [left.like(k) for k in range(packing.width)]
        self._counts = [valid & (move < left) if packing.is_ragged else valid for move in moves]
        self._moves = [ir.smaller(move, left - 1) if packing.is_ragged else move for move in moves]
        self._inputs = [self._load(access) for access in body.inputs]

    def _is(self, access: int, step: int) -> bool:
        own = self._steps[access]
        return isinstance(own, int) and own == step

    def _position(self, access: int, k: int) -> Value:
        return self._at[access] + self._moves[k] * self._steps[access] if k else self._at[access]

    def _load(self, access: int) -> list[Element]:
        array, width = self._body.arrays[access], self._packing.width
        if self._is(access, 0):
            return [_read(self._body, access, self._at[access])] * width
        if self._is(access, 1) and array is not None:
            return list(array.load(self._at[access], width))
        return [_read(self._body, access, self._position(access, k)) for k in range(width)]

    def compute(self, phase: Phase) -> list[list[Term]]:
        """Store, and give each element's terms, which are neutral where it does not exist."""
        body, width = self._body, self._packing.width
        reducers = [body.program.reducers[number] for number in phase.folds]
        results = [body.evaluate([one[k] for one in self._inputs], phase) for k in range(width)]
        for place, number in enumerate(phase.stores):
            self.write(body.stores[number], [stored[place] for stored, _ in results], self._valid)
        return [
            [reducer.term(term, counts) for reducer, term in zip(reducers, terms)]
            for (_, terms), counts in zip(results, self._counts)
        ]

    def write(self, access: int, values: Sequence[Element], valid: Value) -> None:
        array, is_whole = self._body.arrays[access], self._counts[-1]
        if self._is(access, 1):
            with ir.when(is_whole):
                array.store(self._at[access], values)
            if not self._packing.is_ragged:
                return
            valid = ~is_whole
        for k, (value, counts) in enumerate(zip(values, self._counts)):
            with ir.when(valid & counts):
                array[self._position(access, k)] = value


def _begin(
    program: Program, index: DType, *patterns: Pattern
) -> tuple[Body, list[Value], list[Axes]]:
    body = Body(program)
    origin = [ir.parameter(index) for _ in body.arrays]
    return body, origin, [Axes(pattern, index) for pattern in patterns]


def map_packs(program: Program, pattern: Pattern, packing: Packing, by_rows: bool) -> None:
    """Parameter: the number of packs; if ``by_rows``, in a row, whose end a group never crosses."""
    index, width, repeats, _ = packing
    body, origin, (axes,) = _begin(program, index, pattern)
    count, group, packs = ir.parameter(index), ir.group_number().to(index), []
    if by_rows:
        per_row = (count + (THREADS * repeats - 1)) // (THREADS * repeats)
        origin, group = axes.locate(origin, group // per_row, skipped=1), group % per_row
    first = group * (THREADS * repeats) + ir.thread_number().to(index)
    for repeat in range(repeats):
        number = first + repeat * THREADS
        flat = ir.smaller(number, count - 1) * width
        at = axes.moved(origin, -1, flat) if by_rows else axes.locate(origin, flat)
        packs.append(_Pack(body, axes, at, packing, number < count, axes.extents[-1] - flat))
    for pack in packs:
        pack.compute(*program.phases)


def map_tiles(
    program: Program, patterns: tuple[Pattern, ...], staged: tuple[int, ...], index: DType
) -> None:
    """Reads the ``staged`` accesses down a tile and everything else across it.

    The patterns are of the other axes, those down and those across. Parameters: the volumes down
    and across.
    """
    body, origin, (rest, down, across) = _begin(program, index, *patterns)
    height, width, group = ir.parameter(index), ir.parameter(index), ir.group_number().to(index)
    columns, rows = (width + (TILE - 1)) // TILE, (height + (TILE - 1)) // TILE
    left, top = group % columns * TILE, group // columns % rows * TILE
    origin = rest.locate(origin, group // columns // rows)
    fast, slow = ir.thread_number() & TILE - 1, ir.thread_number() // TILE
    lines = [slow + line for line in range(0, TILE, THREADS // TILE)]

    def located(row: Value, column: Value) -> list[Value]:
        at = down.locate(origin, ir.smaller(top + row.to(index), height - 1))
        return across.locate(at, ir.smaller(left + column.to(index), width - 1))

    tiles = {a: Elements(body.arrays[a].dtype, "shared", TILE * (TILE + 1)) for a in staged}
    for access, tile in tiles.items():
        for line, value in zip(
            lines, [body.arrays[access][located(fast, n)[access]] for n in lines]
        ):
            tile[line * (TILE + 1) + fast] = value
    ir.barrier()
    for line in lines:
        at = located(line, fast)
        inputs = [
            tiles[a][fast * (TILE + 1) + line] if a in tiles else _read(body, a, at[a])
            for a in body.inputs
        ]
        with ir.when((top + line.to(index) < height) & (left + fast.to(index) < width)):
            for access, value in zip(body.stores, body.evaluate(inputs)[0]):
                body.arrays[access][at[access]] = value


def fold(
    program: Program,
    kept: Pattern,
    reduced: Pattern,
    packing: Packing,
    by_rows: bool,
    is_held: bool,
) -> None:
    """Packs lie along the reduced axes if ``by_rows``, else along the kept ones.

    Some bits of a thread's number choose its output, and the others its share of the terms. If
    that ``is_held`` in registers, the phases share their loads and their arithmetic.
    """
    index, width, repeats, _ = packing
    body, origin, (outer, inner) = _begin(program, index, kept, reduced)
    outputs, terms, chunk_size, span = (ir.parameter(index) for _ in range(4))
    output_shift, output_count, share_shift, share_count = (ir.parameter(uint32) for _ in range(4))
    thread, group = ir.thread_number(), ir.group_number().to(index)
    tiles = (outputs + output_count.to(index) - 1) // output_count.to(index)
    output = group % tiles * output_count.to(index) + (
        thread >> output_shift & output_count - 1
    ).to(index)
    share, stride = (thread >> share_shift & share_count - 1).to(index), share_count.to(index)
    chunk, exists = group // tiles, output < outputs
    side_by_side = 1 if by_rows else width
    base = outer.locate(origin, ir.smaller(output, outputs - 1) * side_by_side)
    stop, along = ir.smaller((chunk + 1) * chunk_size, terms), inner if by_rows else outer

    def load(first: Value) -> list[_Pack]:
        packs = []
        for repeat in range(repeats):
            number = first + stride * repeat
            flat = ir.smaller(number, stop - 1) * (width // side_by_side)
            at, valid = inner.locate(base, flat), exists & (number < stop)
            packs.append(_Pack(body, along, at, packing, valid, inner.extents[-1] - flat))
        return packs

    def add(packs: list[_Pack], phase: Phase, totals: list[list[Accumulator]]) -> None:
        found = [terms_of_one for pack in packs for terms_of_one in pack.compute(phase)]
        for column, accumulators in enumerate(totals):
            for n, total in enumerate(accumulators):
                own = [one[n] for one in found[column::side_by_side]]
                if len(reduced) == 1 and program.is_counted(phase.folds[n]):
                    for term in own:
                        total.add(term, is_later=True)
                else:
                    total.add(total.reducer.combine_all(own))

    held = load(share) if is_held else []
    results: list[dict[int, Term]] = [body.folded] + [{} for _ in range(1, side_by_side)]
    for phase in program.phases:
        reducers = [program.reducers[number] for number in phase.folds]
        totals = [[Accumulator(r, plain=is_held) for r in reducers] for _ in results]
        if is_held:
            add(held, phase, totals)
        else:
            with ir.count(chunk * chunk_size + share, stop, stride * repeats) as first:
                add(load(first), phase, totals)
        joined = iter(_join_shares(sum(totals, []), share_count - 1 << share_shift))
        for folded in results:
            folded.update({number: body.finish(number, next(joined)) for number in phase.folds})
    with ir.when(exists & (share == 0)):
        for column, folded in enumerate(results):
            at = outer.moved(base, -1, chunk.like(column))
            members = [member for _, term in sorted(folded.items()) for member in term]
            for access, member in zip(body.results, members):
                body.arrays[access][at[access] + chunk * span] = member


def _join_shares(totals: list[Accumulator], mask: Value) -> list[Term]:
    """Each total, combined among the threads whose numbers differ only in ``mask``."""

    def split(members: list[Element]) -> list[Term]:
        rest = iter(members)
        return [[next(rest) for _ in total.reducer.dtypes] for total in totals]

    def combine(own: list[Element], other: list[Element]) -> list[Element]:
        pairs = zip(totals, split(own), split(other))
        return [member for total, a, b in pairs for member in total.reducer.combine(a, b)]

    members = [member for total in totals for member in total.total()]
    return split(workgroup.combine_across(members, combine, mask)) if totals else []
