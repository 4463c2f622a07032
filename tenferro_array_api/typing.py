"""The names of `numpy.typing`, for annotations."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._array import Array

__all__ = ["ArrayLike", "DTypeLike", "NDArray"]

_Scalar = TypeVar("_Scalar", bound=np.generic)
NDArray: TypeAlias = Array | np.ndarray[Any, np.dtype[_Scalar]]
