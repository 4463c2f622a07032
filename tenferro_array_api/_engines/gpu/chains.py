"""Writes of single elements that cover much of their target, done from the target's side.

A GPU reads at scattered places three times as fast as it writes there. So each element of the target
first learns which values are meant for it, and then fetches them.
"""

from __future__ import annotations

from ..._dtypes import DType, uint32
from ..._kernels import element, ir, workgroup
from ..._kernels.element import Element, Elements
from ..._kernels.ir import Value
from ..._kernels.operation import Operation
from ..._layout import pieces
from ..engine import Buffer, Engine, View
from .fused import THREADS

_REPEATS = 4  # elements for each thread
_SPARSEST = 8  # elements of the target for each value; with more, crossing them all costs too much
_LONGEST_CHAIN = 32  # values for one element; ordering them takes up to the square of that
_TABLES = 3  # of `combine`, none longer than the values or the target


def _own_numbers() -> list[Value]:
    first = ir.group_number() * (THREADS * _REPEATS) + ir.thread_number()
    return [first + THREADS * repeat for repeat in range(_REPEATS)]


def _clear() -> None:
    table, size = Elements(uint32), ir.parameter(uint32)
    for at in _own_numbers():
        with ir.when(at < size):
            table[at] = at.like(0)


def _launch(
    engine: Engine, recipe: tuple[object, ...], buffers: list[Buffer], count: int, *given: int
) -> None:
    groups = pieces(count, THREADS * _REPEATS)
    engine.dispatch(recipe, groups, buffers, count, *given, threads=THREADS)


def _zeros(engine: Engine, size: int) -> Buffer:
    table = engine.allocate(size, uint32)
    _launch(engine, (_clear,), [table], size)
    return table


def suit(engine: Engine, slab: View, values: View, size: int) -> bool:
    """``size`` is the target's."""
    count = values.layout.size
    fits = _TABLES * (max(size, count) + 1) < min(2**31, engine.max_bytes // uint32.itemsize)
    return slab.layout.size == 1 and size <= _SPARSEST * count and fits


class _Values:
    def __init__(self, index: DType, dtype: DType) -> None:
        self._values, self._offset = Elements(dtype), ir.parameter(index)
        self._step = ir.parameter(index)

    def __getitem__(self, number: Value) -> Element:
        return self._values[self._offset + number.to(self._offset.dtype) * self._step]


def _elect(index: DType) -> None:
    """Each element gets the number of its last value, counted from 1."""
    positions, winners, count = Elements(index), Elements(uint32), ir.parameter(uint32)
    numbers = _own_numbers()
    places = [positions[ir.smaller(number, count - 1)] for number in numbers]
    for number, at in zip(numbers, places):
        with ir.when(number < count):
            ir.atomic("Max", winners.memory, at, number + 1)


def _fetch(index: DType, dtype: DType) -> None:
    winners, target, size = Elements(uint32), Elements(dtype), ir.parameter(uint32)
    values, places = _Values(index, dtype), _own_numbers()
    elected = [winners[ir.smaller(at, size - 1)] for at in places]
    fetched = [values[ir.larger(winner, 1) - 1] for winner in elected]
    for at, winner, value in zip(places, elected, fetched):
        with ir.when((at < size) & (winner != 0)):
            target[at.to(index)] = value


def replace(engine: Engine, slab: View, positions: View, values: View, size: int) -> None:
    """The last value for each position wins."""
    winners, index = _zeros(engine, size), positions.dtype
    _launch(engine, (_elect, index), [positions.buffer, winners], values.layout.size)
    buffers, given = (
        [winners, slab.buffer, values.buffer],
        (values.offset, values.layout.strides[1]),
    )
    _launch(engine, (_fetch, index, values.dtype), buffers, size, *given)


class _Chains:
    """For each element of the target, a linked list of its values.

    A value's key is its place counted from the end, from 1 on, so the highest key comes first.
    The link of key 0 is a flag, which says that some chain is too long.
    """

    def __init__(self, size: Value) -> None:
        self.cells, self._size = Elements(uint32), size

    def head(self, at: Value) -> Value:
        return at

    def followers(self, at: Value) -> Value:
        """Where the chain's length less one is."""
        return self._size + at

    def link(self, key: Value | int) -> Value:
        return 2 * self._size + key

    def offer(self, cell: Value, key: Value | int) -> Value:
        """The cell keeps the higher key. Gives what it held."""
        return ir.atomic("Max", self.cells.memory, cell, key)

    def settle(self, key: Value, rival: Value) -> None:
        """Of two keys that met in a cell the lower goes on to the other's link, until one is free."""
        pair = ir.Variable(key), ir.Variable(rival)
        with ir.loop():
            offered, found = (member.get() for member in pair)
            ir.leave_unless(found != 0)
            lower = ir.smaller(offered, found)
            pair[0].set(lower)
            pair[1].set(self.offer(self.link(ir.larger(offered, found)), lower))


def _link(index: DType) -> None:
    positions, count = Elements(index), ir.parameter(uint32)
    chains, is_hopeless = _Chains(ir.parameter(uint32)), ir.Variable(count == 0)
    with ir.when(ir.thread_number() == 0):
        is_hopeless.set(chains.offer(chains.link(0), 0) != 0)
    with ir.when(~workgroup.in_any_thread(is_hopeless.get())):
        for number in _own_numbers():
            with ir.when(number < count):
                at, key = positions[number].to(uint32), count - number
                rival = chains.offer(chains.head(at), key)
                with ir.when(rival != 0):
                    followers = ir.atomic("Add", chains.cells.memory, chains.followers(at), 1) + 1
                    with ir.when(followers < _LONGEST_CHAIN):
                        chains.settle(key, rival)
                    with ir.when(followers == _LONGEST_CHAIN):
                        chains.offer(chains.link(0), 1)


def _follow(index: DType, given: DType, dtype: DType, operation: Operation) -> None:
    size, count = ir.parameter(uint32), ir.parameter(uint32)
    chains, target, values = _Chains(size), Elements(dtype), _Values(index, given)

    def joined(total: Element, key: Value) -> Element:
        return element.cast(operation.trace([total, values[count - key]]), dtype)

    at = ir.group_number() * THREADS + ir.thread_number()
    first = chains.cells[chains.head(ir.smaller(at, size - 1))]
    with ir.when((at < size) & (first != 0)):
        followers = chains.cells[chains.followers(at)]
        key, total = ir.Variable(first), element.Cell(target[at.to(index)])
        with ir.count(0, followers + 1) as turn:
            total.set(joined(total.get(), key.get()))
            with ir.when(turn < followers):
                key.set(chains.cells[chains.link(key.get())])
        target[at.to(index)] = total.get()


def combine(
    engine: Engine, operation: Operation, slab: View, positions: View, values: View, size: int
) -> bool:
    """Each position's values in their order. If one has too many, it writes nothing and says so."""
    count, index = values.layout.size, positions.dtype
    steps = _LONGEST_CHAIN * (1 + operation.iterations)
    if 2 * count > _LONGEST_CHAIN * size or engine.may_stop_early(steps, 0):
        return False
    cells = _zeros(engine, 2 * size + count + 1)
    _launch(engine, (_link, index), [positions.buffer, cells], count, size)
    if engine.download(cells, uint32, 2 * size, 1)[0]:
        return False
    recipe = _follow, index, values.dtype, slab.dtype, operation
    buffers, given = [cells, slab.buffer, values.buffer], (values.offset, values.layout.strides[1])
    engine.dispatch(recipe, pieces(size, THREADS), buffers, size, count, *given, threads=THREADS)
    return True
