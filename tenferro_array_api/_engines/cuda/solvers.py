"""cuSOLVER's routines, each on one matrix that it overwrites. Its columns are the rows of a view."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy
from cupy_backends.cuda.libs import cublas, cusolver

from ..._dtypes import DType, component, int32
from ..engine import Engine, View
from .routines import PREFIX, address_of

MAX_ELEMENTS = 1 << 28  # so that 32 bits count the scratch memory, which is a few times as large


class Solver:
    """For use while CuPy works on the engine's stream. Each routine gives its new arrays."""

    def __init__(self, engine: Engine, dtype: DType) -> None:
        self._engine, self._dtype = engine, dtype
        self._handle = cupy.cuda.device.get_cusolver_handle()
        self._status = engine.empty((), int32)

    def _call(self, name: str, *arguments: View | int) -> Any:
        given = [address_of(x) if isinstance(x, View) else x for x in arguments]
        return getattr(cusolver, PREFIX[self._dtype.char] + name)(self._handle, *given)

    def _scratch(self, name: str, *arguments: View | int) -> tuple[View, int]:
        size = self._call(f"{name}_bufferSize", *arguments)
        return self._engine.empty((size,), self._dtype), size

    def getrf(self, a: View) -> list[View]:
        """The rows that were exchanged, from 1 on, and a status that is not 0 for a zero pivot."""
        n = a.layout.shape[0]
        pivots, (scratch, _) = self._engine.empty((n,), int32), self._scratch("getrf", n, n, a, n)
        self._call("getrf", n, n, a, n, scratch, pivots, self._status)
        return [pivots, self._status]

    def gesv(self, a: View, b: View) -> list[View]:
        """The status of `getrf`."""
        (pivots, status), (count, n) = self.getrf(a), b.layout.shape
        unused = self._engine.empty((), int32)
        self._call("getrs", cublas.CUBLAS_OP_N, n, count, a, n, pivots, b, n, unused)
        return [status]

    def potrf(self, a: View) -> list[View]:
        """The lower factor, which takes half as long as the upper. A status other than 0 is failure."""
        n = a.layout.shape[0]
        matrix = cublas.CUBLAS_FILL_MODE_LOWER, n, a, n
        self._call("potrf", *matrix, *self._scratch("potrf", *matrix), self._status)
        return [self._status]

    def geqrf(self, a: View) -> list[View]:
        """The factor of each reflector."""
        n, m = a.layout.shape
        factors, matrix = self._engine.empty((min(m, n),), self._dtype), (m, n, a, m)
        self._call("geqrf", *matrix, factors, *self._scratch("geqrf", *matrix), self._status)
        return [factors]

    def orgqr(self, a: View, factors: View) -> list[View]:
        (n, m), name = a.layout.shape, "ungqr" if self._dtype.kind == "c" else "orgqr"
        reflectors = m, n, factors.layout.size, a, m, factors
        self._call(name, *reflectors, *self._scratch(name, *reflectors), self._status)
        return []

    def syevd(self, a: View, has_vectors: bool) -> list[View]:
        """Of the lower triangle: the eigenvalues, and a status other than 0 for failure."""
        n, name = a.layout.shape[0], "heevd" if self._dtype.kind == "c" else "syevd"
        values = self._engine.empty((n,), component(self._dtype))
        job = (
            cusolver.CUSOLVER_EIG_MODE_VECTOR
            if has_vectors
            else cusolver.CUSOLVER_EIG_MODE_NOVECTOR
        )
        problem = job, cublas.CUBLAS_FILL_MODE_LOWER, n, a, n, values
        self._call(name, *problem, *self._scratch(name, *problem), self._status)
        return [values, self._status]


IN_PLACE: dict[str, Callable[..., list[View]]] = {
    routine.__name__: routine
    for routine in (
        Solver.getrf,
        Solver.gesv,
        Solver.potrf,
        Solver.geqrf,
        Solver.orgqr,
        Solver.syevd,
    )
}
