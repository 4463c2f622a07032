"""Einstein summation over any number of operands."""

from __future__ import annotations

from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._ops import summation


def einsum(
    *operands: Any,
    out: Array | None = None,
    dtype: dtypes.DType | None = None,
    order: str | None = "K",
    casting: str = "safe",
    optimize: Any = "auto",
) -> Array:
    """Sum products over labelled axes: ``einsum("ij,jk->ik", a, b)``.

    The interleaved form, ``einsum(a, [0, 1], b, [1, 2], [0, 2])``, takes any hashable labels.
    ``optimize`` is one of opt_einsum's optimisers, its name, or an explicit path. Unlike NumPy's,
    the default is to optimise.
    """
    return summation.einsum(operands, out, dtype, order, casting, optimize)
