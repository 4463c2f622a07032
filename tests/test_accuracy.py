"""The math library against mpmath, over each function's whole range."""

import mpmath
import numpy as np
import pytest

import tenferro_array_api as xp

from .helpers import REALS, put

COUNT = 400
WITHIN_ONE = {"exp", "log", "sin", "cos", "pow"}
DOMAINS = {
    **dict.fromkeys(["exp", "expm1", "sinh", "cosh", "tanh"], "moderate"),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "sqrt"], "positive"),
    **dict.fromkeys(["sin", "cos", "tan", "atan", "asinh"], "any"),
    **dict.fromkeys(["asin", "acos", "atanh"], "unit"),
    "acosh": "above one",
}


def sample(domain, dtype, seed=0):
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    signs = rng.choice([-1, 1], 3 * COUNT)
    tiny = 2.0 ** rng.uniform(-info.nmant + 1, 0, COUNT)
    if domain == "moderate":
        parts = [tiny, rng.uniform(0, 4, COUNT), rng.uniform(0, np.log(info.max) - 3, COUNT)]
    elif domain == "unit":
        parts = [tiny, 1 - tiny, rng.uniform(0, 1, COUNT)]
    else:
        wide = 2.0 ** rng.uniform(info.minexp + 30, info.maxexp - 1, COUNT)
        parts = [wide, 1 + tiny * signs[:COUNT], rng.uniform(0, 100, COUNT)]
    values = np.concatenate(parts)
    return (
        values + 1 if domain == "above one" else values if domain == "positive" else values * signs
    ).astype(dtype)


def worst_ulps(name, *operands):
    exact = {"log2": lambda x: mpmath.log(x, 2), "pow": mpmath.power}.get(name) or getattr(
        mpmath, name
    )
    actual = np.asarray(getattr(xp, name)(*map(put, operands)))
    with mpmath.workprec(120):
        truths = [exact(*map(mpmath.mpf, map(float, row))) for row in zip(*operands)]
        errors = [float(abs(float(got) - truth)) for got, truth in zip(actual, truths)]
    return max(
        errors / np.spacing(np.abs(np.array(truths, float).astype(actual.dtype))).astype(float)
    )


def bound(name, dtype, device):
    return 1 if (device, dtype) == ("cpu", "float64") and name in WITHIN_ONE else 4


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("name", DOMAINS)
def test_unary_functions(device, name, dtype):
    assert worst_ulps(name, sample(DOMAINS[name], dtype)) <= bound(name, dtype, device)


@pytest.mark.parametrize("dtype", REALS)
def test_pow(device, dtype):
    base = sample("positive", dtype)
    base = base[base != 1]
    exponent = (sample("moderate", dtype, 1)[: base.size] / np.log(base)).astype(dtype)
    assert worst_ulps("pow", base, exponent) <= bound("pow", dtype, device)
    signed = sample("moderate", dtype)
    assert worst_ulps("pow", signed, np.resize(np.array([2, 3, 4], dtype), signed.size)) <= 1


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("name", ["atan2", "hypot"])
def test_binary_functions(device, name, dtype):
    a = sample("any", dtype) / 64
    assert worst_ulps(name, a, a * sample("moderate", dtype, 1).clip(-20, 20)) <= 4
