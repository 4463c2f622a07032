"""Fused GPU reductions."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._dtypes import bool_, uint32
from ..._kernels import ir, workgroup
from ..._kernels.element import Element, Elements
from ..._kernels.folds import Enter, Fold, Read, Registers, take_in_range
from ..._kernels.ir import Value
from ..._kernels.nest import Pattern
from ..._kernels.program import Body, Phase, Program
from ..._kernels.reducers import Accumulator, Reducer, Term
from .fused import Pack, Packing, Point, begin, computed, read

MAX_PLAIN = 32  # terms that one thread adds in turn, as a single block


class Sharing(NamedTuple):
    """How threads share out the terms of a *line*, which is one chunk of one output.

    The shares take turns at a ``run`` of terms, which is added pairwise. The runs in a ``block`` of
    a share's terms are added in turn, blocks with compensation, and at last the shares pairwise. So
    neither the packing nor ``by_rows`` shows in a sum.
    """

    run: int
    block: int
    by_rows: bool  # packs and neighbouring threads lie along the reduced axes, else the kept ones
    shares: int  # of a line, or 0 if that is a parameter
    is_held: bool = False  # a share fits in registers, so that phases share loads and arithmetic
    sure: int = 0  # of the terms that a share holds, so many exist
    staged: tuple[int, ...] = ()  # stores of short rows that follow each other without gaps
    # If not 0, so many threads read neighbouring terms singly, and pass each run to its share.
    abreast: int = 0


class _Shares(Registers):
    """This thread's line and its share of that. Making one declares the parameter."""

    def __init__(self, sharing: Sharing) -> None:
        super().__init__()
        bits, thread, size = ir.parameter(uint32), ir.thread_number(), ir.group_size()
        bits = bits.like(sharing.shares.bit_length() - 1) if sharing.shares else bits
        line_bits = size.bit_length() - 1 - bits
        self.count, self.lines = bits.like(1) << bits, bits.like(1) << line_bits
        self._is_alone, self._by_rows = sharing.shares == 1, sharing.by_rows
        self._mask: Value | int
        if sharing.by_rows:
            self.line, self.share = thread >> bits, thread & self.count - 1
            self._mask = (sharing.shares or self.count) - 1
        else:
            self.line, self.share = thread & self.lines - 1, thread >> line_bits
            self._mask = size - (size // sharing.shares if sharing.shares else self.lines)

    def anywhere(self, condition: Value) -> Value:
        return condition if self._is_alone else workgroup.in_any_thread(condition, self._mask)

    def joined(self, folds: list[Fold], totals: list[Term]) -> list[Term]:
        def regrouped(members: list[Element]) -> list[Term]:
            rest = iter(members)
            return [[next(rest) for _ in term] for term in totals]

        def combine(own: list[Element], other: list[Element]) -> list[Element]:
            pairs = zip(folds, regrouped(own), regrouped(other))
            return [member for fold, a, b in pairs for member in fold.adds.combine(a, b)]

        if any(ir.target().emulates_float(member.dtype) for term in totals for member in term):
            steps = workgroup.looped_distances(self._mask)
            return regrouped(workgroup.combine_at(sum(totals, []), combine, steps))
        across = workgroup.combine_neighbours if self._by_rows else workgroup.combine_across
        return regrouped(across(sum(totals, []), combine, self._mask))


def fold(
    program: Program, kept: Pattern, reduced: Pattern, packing: Packing, sharing: Sharing
) -> None:
    """Each chunk's results lie a ``span`` after the last one's, and each ``plane`` after all."""
    (index, width, repeats, _), (run, block, by_rows, fixed, is_held, sure, staged, abreast) = (
        packing,
        sharing,
    )
    body, origin, (outer, inner) = begin(program, index, kept, reduced)
    outputs, lines, terms, chunk_size, span, plane = (ir.parameter(index) for _ in range(6))
    threads, is_shared = _Shares(sharing), fixed != 1
    share, shares = threads.share.to(index), threads.count.to(index)
    line = ir.group_number().to(index) * threads.lines.to(index) + threads.line.to(index)
    exists, line = line < lines, ir.smaller(line, lines - 1)
    side_by_side, depth = (1, width) if by_rows else (width, 1)
    chunk = line // outputs if program.is_partial else line.like(0)
    base = outer.locate(origin, (line - chunk * outputs) * side_by_side)
    targets = {access: body.arrays[access] for access in staged}
    for access, target in targets.items():
        body.arrays[access] = Elements(target.dtype, "shared", ir.group_size() * repeats * width)
        base[access] = threads.line.to(index) * terms
    start, own_start, apart = chunk * chunk_size, share * run, abreast // run
    if abreast:
        own_start = (share - share % abreast + share % apart) * run + share % abreast // apart
    stop = ir.smaller((chunk + 1) * chunk_size, terms) if program.is_partial else terms
    along, last_pack = inner if by_rows else outer, (stop - 1) // depth * depth

    def pack_at(first: Value, taken: int) -> Pack:
        turns, within = taken - taken % run, taken % run * (abreast or 1)
        if taken < sure:
            at, whole = inner.locate(base, first, fixed * turns + within), packing.whole
            return Pack(body, along, at, whole, ir.constant(True, bool_), first, exists)
        number = first + shares * turns + within
        flat = ir.smaller(number, last_pack)
        at, left = inner.locate(base, flat), inner.extents[-1] - flat
        return Pack(body, along, at, packing, number < stop, left, exists)

    def packs_from(first: Value) -> list[Pack]:
        return [pack_at(first + own_start, taken) for taken in range(0, repeats * depth, depth)]

    def of_run(reducer: Reducer, terms: list[Term]) -> Term:
        if not abreast or len(terms) == 1:
            return reducer.combine_few(terms)
        distances = workgroup.distances((run - 1) * apart)
        return list(workgroup.combine_apart(terms, reducer.in_block or reducer.combine, distances))

    def cross(phase: Phase) -> list[Term]:
        """The results of the phase's folds for each output of a pack in turn."""
        folds = [program.reducers[number] for number in phase.folds] * side_by_side
        rises = [len(reduced) == 1 and program.is_counted(number) for number in phase.folds]
        points = computed(held, program, phase)

        def accumulators(plain: bool = True) -> list[Accumulator]:
            return [Accumulator(fold.adds, plain=plain) for fold in folds]

        def add(sums: list[Accumulator], points: list[Point], enter: Enter) -> None:
            for n, (fold, running) in enumerate(zip(folds, sums)):
                column, number = divmod(n, len(rises))
                own = points[column::side_by_side]
                found = [fold.adds.term(enter(n, p.operands[number]), p.counts) for p in own]
                together = run if is_shared and not (rises[number] and fold.adds.follow) else 1
                for first in range(0, len(found), together):
                    running.add(of_run(fold.adds, found[first : first + together]), rises[number])

        def add_up(enter: Enter) -> Read:
            totals = accumulators(plain=not is_shared)
            if is_held:
                for first in range(0, len(points), block):
                    add(sums := accumulators(), points[first : first + block], enter)
                    _add_block(totals, sums)
            else:
                with ir.count(start, stop, shares * block) as begun:
                    sums, end = accumulators(), ir.smaller(begun + shares * block, stop)
                    with ir.count(begun, end, shares * (repeats * depth)) as at:
                        add(sums, computed(packs_from(at), program, phase), enter)
                    _add_block(totals, sums)
            own = [total.total() for total in totals]
            joined = threads.joined(folds, own) if is_shared and folds else own
            return lambda: joined

        is_cheap = program.is_cheap and not program.is_emulated_on(ir.target())
        totals = take_in_range(folds, threads, add_up, is_held or is_cheap)()
        return list(map(body.finish, phase.folds * side_by_side, totals))

    held = packs_from(start) if is_held else []
    results: list[dict[int, Term]] = [body.folded] + [{} for _ in range(1, side_by_side)]
    for phase in program.phases:
        finished = iter(cross(phase))
        for folded in results:
            folded.update({number: next(finished) for number in phase.folds})
    with ir.when(exists & (share == 0)):
        for column, folded in enumerate(results):
            at = outer.moved(base, [chunk.like(column)])
            for access, number, member in body.placed(folded):
                body.arrays[access][at[access] + chunk * span + plane * number] = member
            if program.finals and not program.is_partial:
                _store_finals(body, folded, at)
    if staged:
        _store_staged([(body.arrays[a], targets[a], origin[a]) for a in staged], lines, terms)


def _store_staged(
    arrays: list[tuple[Elements, Elements, Value]], lines: Value, terms: Value
) -> None:
    """A thread has a line to itself, so its own stores would each fill only part of a sector."""
    size, first = ir.group_size(), ir.group_number().to(lines.dtype) * ir.group_size()
    ir.barrier()
    with ir.count(
        ir.thread_number().to(lines.dtype), ir.smaller(lines - first, size) * terms, size
    ) as at:
        for tile, target, origin in arrays:
            target[origin + first * terms + at] = tile[at]


def _add_block(totals: list[Accumulator], sums: list[Accumulator]) -> None:
    for total, running in zip(totals, sums):
        total.add(running.total())


def _store_finals(body: Body, folded: dict[int, Term], at: list[Value]) -> None:
    body.folded, finish = folded, body.program.finish
    inputs = {access: read(body, access, at[access]) for access in body.program.inputs_of(finish)}
    values = body.evaluate([*map(inputs.get, body.inputs)], finish)[0]
    for number, value in zip(finish.stores, values):
        body.arrays[body.stores[number]][at[body.stores[number]]] = value


def followed(first: tuple[Any, ...], second: tuple[Any, ...]) -> None:
    """Two recipes. The group that ends the first does the second, whose groups are a parameter."""
    first[0](*first[1:])
    with workgroup.after_all_groups(ir.parameter(uint32)):
        second[0](*second[1:])
