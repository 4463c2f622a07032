"""Fused GPU kernels: maps, maps that transpose through shared memory, and reductions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from operator import or_
from typing import NamedTuple

from ..._dtypes import DType, uint32
from ..._kernels import ir, workgroup
from ..._kernels.element import Element, Elements
from ..._kernels.folds import Enter, Fold, Read, Registers, Total, take_in_range
from ..._kernels.ir import Value
from ..._kernels.nest import Axes, Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Accumulator, Term

THREADS = 256
TILE = 32
MAX_PLAIN = 32  # terms of a reduction that one thread adds in turn, as a single block


class Packing(NamedTuple):
    """Each thread takes ``repeats`` packs of ``width`` neighbours, which it moves as one."""

    index_dtype: DType
    width: int = 1
    repeats: int = 1
    is_ragged: bool = False  # the last pack may be partial


class _Point(NamedTuple):
    operands: list[Term]  # for each fold
    counts: Value  # whether it exists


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

    def compute(self, phase: Phase) -> list[_Point]:
        """Store, and give each element's operands for the folds."""
        body, width = self._body, self._packing.width
        results = [body.evaluate([one[k] for one in self._inputs], phase) for k in range(width)]
        for place, number in enumerate(phase.stores):
            self.write(body.stores[number], [stored[place] for stored, _ in results], self._valid)
        return [_Point(terms, counts) for (_, terms), counts in zip(results, self._counts)]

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
    run: int,
    block: int,
    by_rows: bool,
    is_held: bool,
) -> None:
    """Packs lie along the reduced axes if ``by_rows``, else along the kept ones.

    Some bits of a thread's number choose a line, which is one chunk of one output, and the others
    its share of that. The shares take turns at a ``run`` of terms, which is added pairwise. The
    runs in a ``block`` of a share's terms are added in turn, blocks with compensation, and at last
    the shares pairwise. So neither the packing nor ``by_rows`` shows in a sum.

    If a share ``is_held`` in registers, the phases share their loads and their arithmetic.
    """
    index, width, repeats, _ = packing
    body, origin, (outer, inner) = _begin(program, index, kept, reduced)
    outputs, lines, terms, chunk_size, span, plane = (ir.parameter(index) for _ in range(6))
    line_shift, line_count, share_shift, share_count = (ir.parameter(uint32) for _ in range(4))
    thread, group = ir.thread_number(), ir.group_number().to(index)
    line = group * line_count.to(index) + (thread >> line_shift & line_count - 1).to(index)
    exists, line = line < lines, ir.smaller(line, lines - 1)
    is_shared = block != MAX_PLAIN
    share, shares = (thread >> share_shift & share_count - 1).to(index), share_count.to(index)
    share, shares = (share, shares) if is_shared else (line.like(0), line.like(1))
    side_by_side, depth = (1, width) if by_rows else (width, 1)
    chunk = line // outputs if program.is_partial else line.like(0)
    base = outer.locate(origin, (line - chunk * outputs) * side_by_side)
    start, stop = chunk * chunk_size + share * run, ir.smaller((chunk + 1) * chunk_size, terms)
    along, last_pack = inner if by_rows else outer, (stop - 1) // depth * depth

    def compute(packs: list[_Pack], phase: Phase) -> list[_Point]:
        return [point for pack in packs for point in pack.compute(phase)]

    def load(first: Value) -> list[_Pack]:
        packs = []
        for taken in range(0, repeats * depth, depth):
            number = first + shares * (taken - taken % run) + taken % run
            flat = ir.smaller(number, last_pack)
            at, valid = inner.locate(base, flat), exists & (number < stop)
            packs.append(_Pack(body, along, at, packing, valid, inner.extents[-1] - flat))
        return packs

    def cross(phase: Phase) -> list[Term]:
        """The results of the phase's folds for each output of a pack in turn."""
        folds = [program.reducers[number] for number in phase.folds] * side_by_side
        rises = [len(reduced) == 1 and program.is_counted(number) for number in phase.folds]
        points = compute(held, phase)

        def accumulators(plain: bool = True) -> list[Accumulator]:
            return [Accumulator(fold.adds, plain=plain) for fold in folds]

        def add(sums: list[Accumulator], points: list[_Point], enter: Enter) -> None:
            for n, (fold, running) in enumerate(zip(folds, sums)):
                column, number = divmod(n, len(rises))
                own = points[column::side_by_side]
                found = [fold.adds.term(enter(n, p.operands[number]), p.counts) for p in own]
                together = run if is_shared and not (rises[number] and fold.adds.follow) else 1
                for first in range(0, len(found), together):
                    running.add(
                        fold.adds.combine_few(found[first : first + together]), rises[number]
                    )

        def add_up(enter: Enter) -> Read:
            totals = accumulators(plain=not is_shared)
            if is_held:
                for first in range(0, len(points), block):
                    add(sums := accumulators(), points[first : first + block], enter)
                    _add_block(totals, sums)
            else:
                with ir.count(start, stop, shares * block) as begin:
                    sums, end = accumulators(), ir.smaller(begin + shares * block, stop)
                    with ir.count(begin, end, shares * (repeats * depth)) as at:
                        add(sums, compute(load(at), phase), enter)
                    _add_block(totals, sums)
            return lambda: [total.total() for total in totals]

        totals = take_in_range(folds, Registers(), add_up, is_held or program.is_cheap)()
        if is_shared and folds:
            totals = _join_shares(folds, totals, share_count - 1 << share_shift)
        return list(map(body.finish, phase.folds * side_by_side, totals))

    held = load(start) if is_held else []
    results: list[dict[int, Term]] = [body.folded] + [{} for _ in range(1, side_by_side)]
    for phase in program.phases:
        finished = iter(cross(phase))
        for folded in results:
            folded.update({number: next(finished) for number in phase.folds})
    with ir.when(exists & (share == 0)):
        for column, folded in enumerate(results):
            at = outer.moved(base, -1, chunk.like(column))
            for access, number, member in body.placed(folded):
                body.arrays[access][at[access] + chunk * span + plane * number] = member


def _add_block(totals: list[Accumulator], sums: list[Accumulator]) -> None:
    for total, running in zip(totals, sums):
        total.add(running.total())


def _regrouped(members: list[Element], like: list[Term]) -> list[Term]:
    rest = iter(members)
    return [[next(rest) for _ in term] for term in like]


def _join_shares(folds: list[Fold], totals: list[Total], mask: Value) -> list[Total]:
    """Each total, combined among the threads whose numbers differ only in ``mask``."""
    spread = [fold.spread(total) for fold, total in zip(folds, totals)]
    usual = [term[: len(fold.adds.dtypes)] for fold, term in zip(folds, spread)]
    scaled = [term[len(own) :] for own, term in zip(usual, spread)]

    def combine(own: list[Element], other: list[Element]) -> list[Element]:
        pairs = zip(folds, _regrouped(own, usual), _regrouped(other, usual))
        return [member for fold, a, b in pairs for member in fold.adds.combine(a, b)]

    usual = _regrouped(workgroup.combine_across(sum(usual, []), combine, mask), usual)
    if members := sum(scaled, []):
        is_needed = workgroup.in_any_thread(functools.reduce(or_, [m != 0 for m in members]))
        sums = ir.rarely(is_needed, members, lambda: workgroup.sum_across(members, mask))
        scaled = _regrouped(sums, scaled)
    return [fold.gather(first + rest) for fold, first, rest in zip(folds, usual, scaled)]
