"""Where our function follows the standard and NumPy's does not, a call through NumPy gets NumPy's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._array import Array
from .._core.devices import HOST
from .._numpy import sharing
from .._ops.arguments import as_tensor
from .._standard import data_types, elementwise, linalg

_PINV_CUTOFF = 1e-15  # NumPy's default


def _clip(a: Any, *args: Any, **kwargs: Any) -> Array:
    """The limits take part in promotion."""
    given = (*args[:2], *map(kwargs.get, ("a_min", "a_max", "min", "max")))
    limits: Any = [n if np.isscalar(n) else as_tensor("clip", n) for n in given if n is not None]
    x = as_tensor("clip", a)
    dtype = data_types.result_type(x, *limits)
    return elementwise.clip(x.astype(dtype, copy=False), *args, **kwargs)


def _are_real(a: Array, eigenvalues: Array) -> bool:
    """Whether NumPy gives them a real dtype, as only its older versions do."""
    narrows = a.dtype.kind != "c" and np.linalg.eigvals([[0.0]]).dtype.kind == "f"
    return narrows and not elementwise.imag(eigenvalues).any()


def _eig(a: Array) -> Any:
    found = linalg.eig(a)
    return linalg.EigResult(*map(elementwise.real, found)) if _are_real(a, found[0]) else found


def _eigvals(a: Array) -> Array:
    found = linalg.eigvals(a)
    return elementwise.real(found) if _are_real(a, found) else found


def _pinv(a: Array, rcond: Any = None, hermitian: bool = False, **options: Any) -> Array:
    rcond = _PINV_CUTOFF if rcond is None and "rtol" not in options else rcond
    return linalg.pinv(a, rcond, hermitian, **options)


def _may_share_memory(a: Any, b: Any, /, max_work: int | None = None) -> bool:
    """The read-only NumPy array from a GPU stands for a view. Code that asks copies if it is one."""
    for ours, theirs in ((a, b), (b, a)):
        if isinstance(ours, Array) and isinstance(theirs, np.ndarray) and max_work is None:
            if ours._graph is not HOST and not theirs.flags.writeable:
                return True
    return sharing.may_share_memory(a, b, max_work)


MEANINGS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.clip: _clip,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    np.linalg.eig: _eig,
    np.linalg.eigvals: _eigvals,
    np.linalg.pinv: _pinv,
    np.may_share_memory: _may_share_memory,
}
