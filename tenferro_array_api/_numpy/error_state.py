"""NumPy's settings for floating-point exceptions.

They are NumPy's own, since its scalars obey them. Our arrays never warn, and cannot raise: a result
is computed after its call has returned, and a GPU keeps no flags.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import geterr

from .._ops import arguments
from ..errors import UnsupportedOperationError

__all__ = ["errstate", "geterr", "seterr"]

_REPORTS = ("ignore", "warn", "print")
_REACTIONS = ("raise", "call", "log")


def _checked(op: str, **modes: str | None) -> dict[str, Any]:
    for name, mode in modes.items():
        arguments.choice(op, name, mode, None, *_REPORTS, *_REACTIONS)
        if mode in _REACTIONS:
            message = f"{name}={mode!r}: floating-point exceptions are not detected; test results with isfinite"
            raise UnsupportedOperationError(op, message)
    return modes


class errstate(np.errstate):
    """`seterr` for a ``with`` block or a decorated function."""

    def __init__(
        self,
        *,
        all: str | None = None,
        divide: str | None = None,
        over: str | None = None,
        under: str | None = None,
        invalid: str | None = None,
    ) -> None:
        modes = _checked(
            "errstate", all=all, divide=divide, over=over, under=under, invalid=invalid
        )
        super().__init__(**modes)


def seterr(
    all: str | None = None,
    divide: str | None = None,
    over: str | None = None,
    under: str | None = None,
    invalid: str | None = None,
) -> Any:
    """Sets NumPy's modes, and gives the old ones. With ``divide="ignore"``, integer ``x // 0`` is 0.

    Our arrays never warn. The modes "raise", "call" and "log" are refused, since nothing would trigger them.
    """
    modes = _checked("seterr", all=all, divide=divide, over=over, under=under, invalid=invalid)
    return np.seterr(**modes)
