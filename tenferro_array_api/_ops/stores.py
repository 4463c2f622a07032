"""Writes at computed positions of a storage. They run at their call."""

from __future__ import annotations

from typing import Final, final

from .. import _layout
from .._core import immediate, tensor, tracking
from .._core.tensor import Result, Tensor
from .._engines.engine import View
from .._kernels.operation import Operation
from .._layout import Layout
from . import creation, elementwise, views

ONE_ELEMENT: Final = _layout.dense((1, 1))


@final
class Store:
    """A slab of values at each position in the storage of ``target``, which no operand is in.

    The values have the shape (rows of a slab, positions, columns of a slab). With an ``operation``,
    each in its turn is combined with what is there.
    """

    def __init__(
        self,
        target: Tensor,
        slab: Layout,
        where: Tensor,
        values: Tensor,
        distinct: bool = False,
        operation: Operation | None = None,
    ) -> None:
        self.target, self.slab, self.values = target, slab, values
        self.where: Tensor = elementwise.cast(where, target._graph.engine.index_dtype)
        self.distinct, self.operation = distinct, operation

    def positions(self) -> Result:
        """A new array, of where each value goes."""
        at, within = creation.beside(self.target), _layout.with_axis(self.slab, 1)
        corners = views.reshape(self.where, (1, self.where._layout.size, 1))
        return corners + within.low + creation.counted(at, self.where._dtype, within, -within.low)

    def run(self) -> None:
        if tracking.follows(self.target) or tracking.follows(self.values):
            return tracking.TRACKING.recorder.scatter(self)
        x, operation, engine = self.target, self.operation, self.target._graph.engine
        with engine.lock:
            places, values = tensor.computed(self.where), tensor.computed(self.values)
            target = View(tensor.writable(x).buffer, x._dtype, self.slab)
            others = (values.layout.size - self.slab.size) * x._dtype.itemsize  # that are written
            if operation is None:
                size = None if self.distinct else x._storage.layout.size
                immediate.run(
                    engine, "scatter", engine.scatter, target, places, values, size, more=others
                )
            else:
                name = f"{operation.name}.at"
                immediate.run(
                    engine, name, engine.combine, operation, target, places, values, more=others
                )
        return None
