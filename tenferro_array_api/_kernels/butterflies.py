"""Fourier transforms of a few traced values, of which every FFT kernel is made."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._layout import power_of_two_above
from . import element
from .element import Complex


def factors(length: int, radices: Sequence[int]) -> list[int] | None:
    """Each radix in turn, as often as it divides. None if they leave a factor."""
    found = []
    for radix in radices:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found if length == 1 else None


def roots(turns: Any, of: int) -> Any:
    """exp(-2 pi i turns / of) on the host. Whole quarter turns are taken off exactly."""
    quarters = (4 * turns + of // 2) // of
    near = np.exp((4 * turns - quarters * of) * (-0.5j * np.pi / of))
    return near * np.array([1, -1j, -1, 1j])[quarters % 4]


def turned(x: Complex, turns: int, of: int) -> Complex:
    if 4 * turns % of:
        return x * element.constant(roots(turns, of), x.dtype)
    return (x, Complex(x.imag, -x.real), -x, Complex(-x.imag, x.real))[4 * turns // of % 4]


def _total(terms: Iterable[Complex]) -> Complex:
    return functools.reduce(Complex.__add__, terms)


def _prime_transform(xs: list[Complex]) -> list[Complex]:
    """Terms at opposite angles share their products."""
    n = len(xs)
    if n == 2:
        return [xs[0] + xs[1], xs[0] - xs[1]]
    half = range(1, n // 2 + 1)
    sums, differences = [xs[j] + xs[-j] for j in half], [xs[j] - xs[-j] for j in half]
    results = [xs[0] + _total(sums)] * n
    for k in half:
        factors = [roots(j * k, n) for j in half]
        even = xs[0] + _total(x * float(root.real) for x, root in zip(sums, factors))
        odd = turned(_total(x * float(root.imag) for x, root in zip(differences, factors)), 1, 4)
        results[k], results[-k] = even - odd, even + odd
    return results


def small_transform(xs: list[Complex]) -> list[Complex]:
    n = len(xs)
    if n == 1:
        return xs
    prime = next(p for p in range(2, n + 1) if n % p == 0)
    parts, results = [small_transform(xs[j::prime]) for j in range(prime)], list(xs)
    for low in range(n // prime):
        terms = [turned(part[low], j * low, n) for j, part in enumerate(parts)]
        results[low :: n // prime] = _prime_transform(terms)
    return results


def shares(factor: float, lengths: Iterable[int]) -> list[float]:
    """``factor``, at most 1, as a product with one term for each stage of these lengths.

    Each stage shrinks by as much as it can grow, until the factor is used up. So its results are no
    larger than the operand or the last results. Only one term is not a power of two.
    """
    found = []
    for length in lengths:
        found.append(max(factor, 1 / power_of_two_above(length)))
        factor /= found[-1]
    return found


def scale(name: str, length: int, norm: str | float) -> float:
    """The factor of NumPy's fft, ifft, rfft or irfft. A ``norm`` that is a number is the factor."""
    if not isinstance(norm, str):
        return norm
    if norm == "ortho":
        return float(length**-0.5)
    return 1 / length if name.startswith("i") == (norm == "backward") else 1.0
