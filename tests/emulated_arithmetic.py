"""Compares 64-bit arithmetic on the default device with the CPU's, bit for bit.

python -m tests.emulated_arithmetic COUNT prints the mismatches of each operation.
"""

import sys

import numpy as np

import tenferro_array_api as xp
from tenferro_array_api._kernels import element
from tenferro_array_api._kernels.operation import Function
from tenferro_array_api._ops import elementwise

from .helpers import INTEGERS

MULTIPLY_ADD = Function("multiply_add", element.mad)
_TINY, _LARGEST = np.finfo(float).smallest_normal, np.finfo(float).max
_EDGES = [0, 5e-324, 1e-323, _TINY / 2, np.nextafter(_TINY, 0), _TINY, 2.0**-537, 0.5, 1 - 2.0**-53]
_EDGES += [1, 1 + 2.0**-52, 1.5, 2, 3, 2.0**52, 2.0**53, 2.0**512, _LARGEST, np.inf, np.nan]


def words(rng, count):
    """Random bits, or runs of equal ones, which make carries and ties."""
    noise = rng.integers(0, 2**64, count, np.uint64)
    runs = np.bitwise_xor.reduce(~np.uint64(0) >> rng.integers(0, 65, (4, count), np.uint64))
    short = noise >> rng.integers(0, 64, count, np.uint64)
    coarse = noise << rng.integers(0, 64, count, np.uint64)
    return np.choose(rng.integers(0, 5, count), [noise, runs, ~runs, short, coarse])


def floats(rng, count):
    """Three operands. Their exponents often make results cancel, tie, overflow or underflow."""

    def near(exponents, spread):
        return np.clip(exponents + rng.integers(-spread, spread + 1, count), 0, 2047)

    def among(*choices):
        return np.choose(rng.integers(0, len(choices), count), choices)

    def number(exponents):
        signs = rng.integers(0, 2, count, np.uint64) << 63
        return (signs | exponents.astype(np.uint64) << 52 | words(rng, count) >> 12).view(float)

    e = among(near(1023, 1024), near(1023, 70), near(0, 60), near(2047, 3), near(896, 30))
    f = among(near(1023, 1024), near(e, 2), near(e, 60), near(1023 - e, 60), near(e + 1023, 60))
    a, b, c = number(e), number(f), number(near(e + f - 1023, 120))
    with np.errstate(all="ignore"):
        half = among(b, b, b, b.astype(np.float32).astype(float))
        nudge = rng.integers(-2, 3, count)
        a = among(a, a, a, ((half * half).view(np.int64) + nudge).view(float))
        c = among(c, ((-a * half).view(np.int64) + nudge).view(float))
    edges = np.array([sign * edge for edge in _EDGES for sign in (1.0, -1.0)])
    grids = np.meshgrid(edges, edges, edges)
    return [np.concatenate([x, grid.ravel()]) for x, grid in zip((a, half, c), grids)]


def _multiply_add(a, b, c):
    if isinstance(a, np.ndarray):  # NumPy has none, so this is the processor's
        a, b, c = (xp.asarray(x, device="cpu") for x in (a, b, c))
    return elementwise.apply(MULTIPLY_ADD, a, b, c)


def _cases(rng, count):
    """A name, an expression, and its operands."""
    reals = floats(rng, count)
    for text in ("a + b", "a - b", "a * b", "a / b", "np.sqrt(a)", "fma(a, b, c)", "np.floor(a)"):
        yield "float64", text, reals
    for text in ("a < b", "a <= b", "a == b", "np.isnan(a)", "-abs(a)", "a.astype('float32')"):
        yield "float64", text, reals
    yield "float32", "a.astype('float64')", [words(rng, count).view(np.float32)]
    for dtype in ("int64", "uint64"):
        a, b = (words(rng, count).astype(dtype) for _ in range(2))
        b[b == 0] = 1
        for text in ("a + b", "a - b", "a * b", "a // b", "a % b", "~a & b | a ^ b >> 7"):
            yield dtype, text, [a, b]
        for text in ("a << (b & 63)", "a >> (b & 63)", "(a < b) ^ (a >> 60 <= b >> 60) ^ (a == b)"):
            yield dtype, text, [a, b]
        for other in ("float32", "float64"):
            yield dtype, f"a.astype('{other}')", [a]
            fitting = (a // 2 * rng.choice([1, 0.37, 1e-19], count)).astype(other)
            yield other, f"a.astype('{dtype}')", [fitting]
    for dtype in INTEGERS:
        text = (
            f"(a.astype('float64') * 0.75).astype('{dtype}') + a.astype('int64').astype('{dtype}')"
        )
        yield dtype, text, [words(rng, count).astype(dtype)]


def _differing(found, expected):
    """Any NaN stands for any other, since processors differ in which they give."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.dtype == expected.dtype
    bits = f"u{found.itemsize}"
    return (found.view(bits) != expected.view(bits)) & ((found == found) | (expected == expected))


def mismatches(count, seed=0):
    """For each operation, the operands at which it differs."""
    found = {}
    for dtype, text, operands in _cases(np.random.default_rng(seed), count):
        with np.errstate(all="ignore"):
            expected = eval(text, {"np": np, "fma": _multiply_add, **dict(zip("abc", operands))})
        given = dict(zip("abc", map(xp.asarray, operands)))
        wrong = _differing(eval(text, {"np": xp, "fma": _multiply_add, **given}), expected)
        found[f"{dtype}: {text}"] = np.stack(operands, axis=1)[wrong]
    return found


if __name__ == "__main__":
    results = mismatches(int(sys.argv[1]))
    for name, operands in results.items():
        if len(operands):
            print(f"{name} differs {len(operands)} times, as at {operands[0].tolist()}")
    print(sum(not len(operands) for operands in results.values()), "of", len(results), "agree")
