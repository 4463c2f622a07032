"""Arrays as text, fetching only the elements that are shown."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.levels import Hiding
from . import Tensor, creation, views
from .exports import on_host


def shown(x: Any) -> Any:
    with Hiding():  # text has no derivative
        return on_host(x)


def number(x: Tensor) -> str:
    return str(shown(x)[()])


def text(x: Tensor, separator: str, prefix: str) -> str:
    options = np.get_printoptions()
    edge, is_long = options["edgeitems"], x.size > options["threshold"]
    for axis, extent in enumerate(x.shape if is_long else ()):
        if extent > 2 * edge + 1:
            # One more element stands for those that NumPy replaces by an ellipsis.
            ends = views.narrow(x, axis, 0, edge + 1), views.narrow(x, axis, extent - edge, edge)
            x = creation.concatenate("repr", ends, axis)
    threshold = 0 if is_long else None
    return np.array2string(shown(x), separator=separator, prefix=prefix, threshold=threshold)
