"""Values whose own steps would give no derivative, or a wrong one."""

from __future__ import annotations

from functools import partial

from .._core import tracking
from . import Tensor, elementwise


def with_derivative_of(values: Tensor, smooth: Tensor) -> Tensor:
    """``smooth`` is the same function by a plain formula, which may round differently."""
    if not tracking.follows(smooth):
        return values
    return tracking.derived("surrogate", partial(elementwise.copy, values), [smooth])
