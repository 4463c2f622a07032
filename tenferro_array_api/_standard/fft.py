"""The Fourier transform extension."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from .. import _dtypes as dtypes
from .._array import Array
from .._core.devices import DeviceLike
from .._dtypes import DType
from .._ops import arguments, creation, elementwise, fourier, products, reductions
from .._ops.arguments import as_tensor
from .._ops.outputs import stored
from ..errors import InvalidArgumentError, ShapeError
from .manipulation import roll

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
Out: TypeAlias = Array | None
Several: TypeAlias = Sequence[int] | None
_OPPOSITE: dict[Any, Norm] = {"backward": "forward", None: "forward", "forward": "backward"}


def _operand(op: str, x: Array, norm: Any) -> Array:
    arguments.choice(op, "norm", norm, "backward", "ortho", "forward", None)
    return elementwise.as_computed(reductions.as_floating(x))


def _length(op: str, name: str, extent: int, n: Any) -> int:
    default = 2 * (extent - 1) if name == "irfft" else extent
    return arguments.count(op, "the length", default if n is None else n, 1)


def _transform(op: str, name: str, x: Array, n: Any, axis: Any, norm: Any) -> Array:
    x = _operand(op, given := as_tensor(op, x), norm)
    axis = arguments.axis(op, axis, x.ndim)
    found = _step(op, name, x, _length(op, name, x.shape[axis], n), axis, norm)
    return elementwise.rounded(found, given.dtype)


def _step(op: str, name: str, x: Array, n: int, axis: int, norm: str | float | None) -> Array:
    if name == "rfft":
        dtypes.require_kind(op, x.dtype, "f")
    else:
        x = elementwise.cast(x, dtypes.complex_of(x.dtype))
    return fourier.transform(name, x, n, axis, norm or "backward")


def _axes(op: str, axes: Any, rank: int) -> list[int]:
    """An axis may be repeated."""
    given = range(rank) if axes is None else arguments.integers(op, "axes", axes)
    return [arguments.axis(op, axis, rank) for axis in given]


def _transform_many(op: str, x: Array, s: Any, axes: Any, norm: Any) -> Array:
    x = as_tensor(op, x)
    lengths: Any = None if s is None else arguments.integers(op, "s", s)
    axes = _axes(op, range(-len(lengths), 0) if axes is None and s is not None else axes, x.ndim)
    if lengths is not None and len(lengths) != len(axes):
        raise ShapeError(op, f"s {s} and axes {axes} differ in length")
    if not axes:
        return elementwise.copy(x)
    lengths = [x.shape[a] if n == -1 else n for a, n in zip(axes, lengths or [None] * len(axes))]
    others = "ifft" if op.startswith("i") else "fft"
    steps = [(others, n, axis) for n, axis in zip(lengths[:-1], axes)]
    last = [(op[:-1], lengths[-1], axes[-1])]
    steps = steps + last if op == "irfftn" else last + steps[::-1]
    x = _operand(op, x, norm)
    steps = [(name, _length(op, name, x.shape[axis], n), axis) for name, n, axis in steps]
    norms = [norm] * len(steps)
    if norm == "ortho" and len(steps) > 1:
        # With the whole factor in the first step, none gives more than the last.
        norms = [math.prod(n for _, n, _ in steps) ** -0.5, *[1.0] * (len(steps) - 1)]
    for (name, n, axis), own in zip(steps, norms):
        x = _step(op, name, x, n, axis, own)
    return x


def fft(
    a: Array, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Array:
    """The discrete Fourier transform along an axis, which is first cut or padded to ``n``."""
    return stored("fft", _transform("fft", "fft", a, n, axis, norm), out)


def ifft(
    a: Array, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `fft`."""
    return stored("ifft", _transform("ifft", "ifft", a, n, axis, norm), out)


def rfft(
    a: Array, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Array:
    """The first ``n // 2 + 1`` terms of the transform of real input."""
    return stored("rfft", _transform("rfft", "rfft", a, n, axis, norm), out)


def irfft(
    a: Array, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `rfft`, with ``n`` real results."""
    return stored("irfft", _transform("irfft", "irfft", a, n, axis, norm), out)


def _opposite(norm: Any) -> Any:
    return _OPPOSITE.get(norm, norm) if isinstance(norm, str | None) else norm


def hfft(
    a: Array, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Array:
    """The real transform of a Hermitian signal, given its first half."""
    conjugate = products.conjugate(as_tensor("hfft", a))
    return stored("hfft", _transform("hfft", "irfft", conjugate, n, axis, _opposite(norm)), out)


def ihfft(
    a: Array, n: int | None = None, axis: int = -1, norm: Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `hfft`."""
    spectrum = _transform("ihfft", "rfft", a, n, axis, _opposite(norm))
    return stored("ihfft", products.conjugate(spectrum), out)


def fftn(
    a: Array, s: Several = None, axes: Several = None, norm: Norm = "backward", out: Out = None
) -> Array:
    """`fft` along several axes, with the lengths ``s``."""
    return stored("fftn", _transform_many("fftn", a, s, axes, norm), out)


def ifftn(
    a: Array, s: Several = None, axes: Several = None, norm: Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `fftn`."""
    return stored("ifftn", _transform_many("ifftn", a, s, axes, norm), out)


def rfftn(
    a: Array, s: Several = None, axes: Several = None, norm: Norm = "backward", out: Out = None
) -> Array:
    """`rfft` along the last of ``axes``, and `fft` along the others."""
    return stored("rfftn", _transform_many("rfftn", a, s, axes, norm), out)


def irfftn(
    a: Array, s: Several = None, axes: Several = None, norm: Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `rfftn`."""
    return stored("irfftn", _transform_many("irfftn", a, s, axes, norm), out)


def _frequencies(op: str, n: int, d: float, dtype: Any, device: Any) -> Array:
    n, at = arguments.count(op, "n", n, 1), creation.place(device)
    dtype = at.dtype(op, dtype, float)
    dtypes.require_kind(op, dtype, "f")
    if d == 0:
        raise InvalidArgumentError(op, "the spacing d must not be zero")
    steps = creation.iota(at, n if op == "fftfreq" else n // 2 + 1)
    if op == "fftfreq":
        steps = elementwise.where(steps < (n + 1) // 2, steps, steps - n)
    return elementwise.cast(steps * (1 / (n * arguments.real(op, "d", d))), dtype)


def fftfreq(
    n: int, d: float = 1.0, device: DeviceLike | None = None, *, dtype: DType | None = None
) -> Array:
    """The frequency of each term of `fft`, for ``n`` samples ``d`` apart."""
    return _frequencies("fftfreq", n, d, dtype, device)


def rfftfreq(
    n: int, d: float = 1.0, device: DeviceLike | None = None, *, dtype: DType | None = None
) -> Array:
    """The frequency of each term of `rfft`, for ``n`` samples ``d`` apart."""
    return _frequencies("rfftfreq", n, d, dtype, device)


def _shift(op: str, x: Array, axes: Any, direction: int) -> Array:
    x = as_tensor(op, x)
    axes = tuple(_axes(op, axes, x.ndim))
    return roll(x, tuple(direction * (x.shape[axis] // 2) for axis in axes), axis=axes)


def fftshift(x: Array, axes: int | Sequence[int] | None = None) -> Array:
    """A spectrum with its zero frequency moved to the middle."""
    return _shift("fftshift", x, axes, 1)


def ifftshift(x: Array, axes: int | Sequence[int] | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _shift("ifftshift", x, axes, -1)
