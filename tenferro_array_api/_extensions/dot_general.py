"""The general contraction of two tensors."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from .. import _dtypes as dtypes
from .._array import Array
from .._core import tensor, transfer
from .._ops import arguments, elementwise, products, views
from .._ops.contraction import contract, planned
from ..errors import DTypeError, InvalidArgumentError, ShapeError

_OP = "dot_general"


@dataclasses.dataclass(frozen=True)
class DotGeneralConfig:
    """Which axes `dot_general` contracts and which it batches, paired by position.

    The result has the left's free axes, the right's free axes, then the batch axes. With
    ``batch_first``, which `from_jax` sets, the batch axes come first.
    """

    lhs_contracting_dims: Sequence[int] = ()
    rhs_contracting_dims: Sequence[int] = ()
    lhs_batch_dims: Sequence[int] = ()
    rhs_batch_dims: Sequence[int] = ()
    batch_first: bool = dataclasses.field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self)[:4]:
            axes = arguments.integers("DotGeneralConfig", field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, axes)
        arguments.flag("DotGeneralConfig", "batch_first", self.batch_first)

    @classmethod
    def from_jax(cls, dimension_numbers: Any) -> DotGeneralConfig:
        """From ``((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch))``, in JAX's order."""
        try:
            (lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch) = dimension_numbers
        except (TypeError, ValueError):
            message = f"expected two pairs of sequences of axes, got {dimension_numbers!r}"
            raise InvalidArgumentError("from_jax", message) from None
        return cls(lhs_contracting, rhs_contracting, lhs_batch, rhs_batch, batch_first=True)


def _factor(name: str, value: Any, dtype: dtypes.DType) -> Any:
    value = arguments.scalar(_OP, value)
    if dtype.kind in "iu" and value != dtypes.convert_scalar(_OP, value, dtype):
        raise DTypeError(_OP, f"{name}={value!r} does not suit a {dtype} result", dtype=dtype)
    return dtypes.convert_scalar(_OP, value, dtype)


def dot_general(
    lhs: Array,
    rhs: Array,
    config: DotGeneralConfig,
    *,
    out: Array | None = None,
    alpha: complex = 1,
    beta: complex = 0,
    lhs_conj: bool = False,
    rhs_conj: bool = False,
) -> Array:
    """``alpha`` times the contraction that ``config`` describes, plus ``beta * out`` into ``out``.

    With ``beta == 0`` the contents of ``out`` are never read. It may alias an operand.
    """
    if not isinstance(config, DotGeneralConfig):
        message = (
            "config must be a DotGeneralConfig. For JAX's dimension numbers, and JAX's order of "
            "the result's axes, use DotGeneralConfig.from_jax(dimension_numbers)"
        )
        raise DTypeError(_OP, message)
    a, b = arguments.as_tensor(_OP, lhs), arguments.as_tensor(_OP, rhs)
    for x in (a, b):
        dtypes.require_kind(_OP, x._dtype, "iufc")
    summed = config.lhs_contracting_dims, config.rhs_contracting_dims
    batch = config.lhs_batch_dims, config.rhs_batch_dims
    ranks = a.ndim, b.ndim
    on_a, on_b, order = planned(a._graph.engine, products.paired_labels, _OP, ranks, summed, batch)
    moved = 0 if config.batch_first else len(batch[0])
    axes = (*range(moved, len(order)), *range(moved))
    transfer.meeting_place(_OP, (a, b, out))  # which raises if there is none
    dtype = dtypes.promote(a._dtype, b._dtype)
    if out is not None:
        extents = dict(zip(on_a + on_b, a.shape + b.shape))
        _check_out(out, tuple(extents[order[axis]] for axis in axes), dtype)
    elif arguments.scalar(_OP, beta) != 0:
        raise InvalidArgumentError(_OP, "beta scales out, so it needs one")
    alpha, beta = _factor("alpha", alpha, dtype), _factor("beta", beta, dtype)
    lhs_conj = arguments.flag(_OP, "lhs_conj", lhs_conj)
    rhs_conj = arguments.flag(_OP, "rhs_conj", rhs_conj)
    a, b = products.conjugate(a) if lhs_conj else a, products.conjugate(b) if rhs_conj else b
    result = contract(_OP, a, on_a, b, on_b, order)[0]
    result = views.permute(result, axes) if moved else result
    result = result if alpha == 1 else result * alpha
    if out is None:
        return result
    result = result if out._placed else elementwise.unplaced(result, out._graph)
    out[...] = result if beta == 0 else result + out * beta
    return out


def _check_out(out: Any, shape: tuple[int, ...], dtype: dtypes.DType) -> None:
    if not isinstance(out, Array):
        raise DTypeError(_OP, f"out must be an array of this namespace, got {type(out).__name__}")
    if out.dtype is not dtype:
        raise DTypeError(_OP, f"out must have dtype {dtype}, got {out.dtype}", dtype=out.dtype)
    if out.shape != shape:
        raise ShapeError(_OP, f"out must have shape {shape}, got {out.shape}")
    tensor.require_writable(_OP, out)
