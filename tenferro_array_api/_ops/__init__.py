"""The operations on tensors: their rules for shapes and dtypes, and what they record."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # Composites are written on arrays, with their methods. Every tensor is made as one.
    from .._array import Array as Tensor
else:
    from .._core.tensor import Tensor

__all__ = ["Tensor"]
