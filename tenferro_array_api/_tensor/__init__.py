"""Tensors: a storage seen through a layout, on a device."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # Every tensor is made as an `Array`, its only subclass, which saves an object per result.
    from .._array import Array as Tensor
else:
    from .tensor import Tensor

__all__ = ["Tensor"]
