"""Products of pivots, with their exponents kept apart so that no partial product leaves the range."""

from __future__ import annotations

from ..._dtypes import DType, int32
from ..._kernels import element, exponents, ir
from ..._kernels.element import Cell, Element
from ..._kernels.ir import Value
from ..._kernels.math import scaled
from ..engine import Engine, View
from .matrices import Matrix, own_item, run_each


class Product:
    """Its value is ``mantissa * 2 ** exponent``."""

    def __init__(self, dtype: DType, lanes: int = 1) -> None:
        self.mantissa = Cell(element.constant(1, dtype), lanes)
        self.exponent = Cell(ir.constant(0, int32), lanes)

    def multiply(self, x: Element) -> None:
        mantissa, exponent = self.mantissa.get(), self.exponent.get()
        plain = mantissa * x

        def apart() -> list[Value]:
            product = scaled.times(scaled.split(mantissa, int32), scaled.split(x, int32))
            return [*element.parts(product.mantissa), exponent + product.exponent]

        usual = [*element.parts(plain), exponent]
        *parts, total = ir.rarely(~exponents.is_moderate(plain), usual, apart)
        self.mantissa.set(element.from_parts(parts))
        self.exponent.set(total)


def _of_factors(dtype: DType) -> None:
    """Each thread takes one matrix. The limit on its elements keeps the loop within any cap."""
    matrices = [Matrix(of) for of in (dtype, int32, int32, dtype, int32)]
    with own_item() as number:
        a, pivots, lifts, mantissa, exponent = (matrix.choose(number) for matrix in matrices)
        product = Product(dtype)
        with ir.count(0, a.rows) as j:
            product.multiply(element.choose(pivots[j, 0] == j, a[j, j], -a[j, j]))
            product.exponent.set(product.exponent.get() - lifts[j, 0])
        mantissa[0, 0], exponent[0, 0] = product.mantissa.get(), product.exponent.get()


def of_factors(engine: Engine, a: View, pivots: View, lifts: View) -> list[View]:
    """Mantissas and exponents, from the LU factors of matrices whose rows were shifted by ``lifts``."""
    batch = a.layout.shape[0]
    results = [engine.empty((batch, 1, 1), dtype) for dtype in (a.dtype, int32)]
    run_each(engine, (_of_factors, a.dtype), batch, [a, pivots, lifts, *results])
    return results
