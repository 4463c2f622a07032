import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tenferro_array_api as xp

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["float32", "float64"]
FLOATS = [*REALS, "complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")


def put(host):
    """A copy on the default device."""
    return xp.asarray(host, copy=True)


def random(shape, dtype="float64", seed=0):
    rng, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    if kind in "biu":
        return np.asarray(rng.integers(-9 * (kind == "i"), 2 if kind == "b" else 10, shape), dtype)
    imag = 1j * rng.standard_normal(shape) if kind == "c" else 0
    return np.asarray(rng.standard_normal(shape) + imag, dtype)


def assert_same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


def have_same_bits(actual, expected):
    """So -0 is not +0. Any NaN stands for any other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if actual.dtype.kind == "c":
        return have_same_bits(actual.real, expected.real) and have_same_bits(
            actual.imag, expected.imag
        )
    is_same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return bool((is_same | ((actual != actual) & (expected != expected))).all())


def assert_close(actual, expected, ulps=64):
    """Relative to the largest finite magnitude expected."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.dtype.kind in "biu":
        return assert_same(actual, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    tolerance = ulps * np.finfo(expected.dtype).eps * scale
    return np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


def stats():
    return xp.runtime.engine().stats()


def run_python(source, **environment):
    """What a fresh interpreter prints."""
    command = [
        sys.executable,
        "-c",
        "import numpy as np, tenferro_array_api as xp\n" + textwrap.dedent(source),
    ]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
