"""Each rule agrees with central differences, in both modes and at second order."""

import numpy as np
import pytest

import tenferro_array_api as xp

from .derivatives import check_derivatives


def at(ufunc, x, key, *terms):
    ufunc.at(x, key, *terms)
    return x


def with_gaps(x):
    return xp.where(xp.asarray(np.eye(*x.shape, dtype=bool)), np.nan, x)


# Of a matrix x with 3 rows and 4 columns, whose elements lie in (0.2, 0.8).
OF_ANY = """
xp.sum(x, 0); xp.mean(x, 1, keepdims=True); xp.prod(x); xp.prod(x.reshape(2, 3, 2), (0, 2))
xp.var(x, 1, ddof=1); xp.std(x, 0, keepdims=True); xp.linalg.vector_norm(x, axis=1); xp.max(x, 0)
xp.nanmean(with_gaps(x), 1); xp.nanvar(with_gaps(x), 1, ddof=1); xp.nanstd(with_gaps(x))
xp.cumsum(x, 1); xp.cumprod(x, 0); xp.cumprod(x.ravel()[1:]); xp.sort(x, 0); xp.partition(x.ravel(), 5)
xp.divide.accumulate(x, 1); xp.power.reduce(x); xp.add.reduceat(x, [0, 3, 1], 1)
xp.multiply.reduceat(x, [0, 3, 1], 1); at(xp.multiply, x, [0, 2, 0], x[1]); at(xp.sin, x, [1, 1])
at(xp.subtract, x, [0, 0], x[1:]); xp.subtract.reduce(x, 1, where=[True, False, True, True], initial=x[0, 0])
x @ x.T; x[[0, 0, 2]]; xp.roll(x, 1, 1); xp.prod(x[:, :0], 1) + xp.linalg.norm(x[:0]) + x[0, 0]
"""
OF_REALS = """
xp.min(x); xp.fmax.reduce(with_gaps(x)); xp.fmin.reduce(with_gaps(x), 1); xp.hypot.reduce(x)
xp.logaddexp.reduce(x, 1); xp.logaddexp2.reduce(x); xp.maximum.accumulate(x, 1); xp.logaddexp.accumulate(x)
xp.minimum.reduceat(x, [0, 2], 1); at(xp.maximum, x[0], [0, 0, 1, 0], x[1]); xp.cumsum(x, 0, complex)
xp.prod(x, 1, complex)
"""


def rows(table):
    return [row.strip() for line in table.splitlines() for row in line.split(";") if row]


def sample(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).uniform(0.2, 0.8, (2, *shape))
    return parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]


@pytest.mark.parametrize(
    ("row", "dtype"),
    [(row, "float64") for row in rows(OF_ANY + OF_REALS)]
    + [(row, "complex128") for row in rows(OF_ANY)],
)
def test_rule(device, row, dtype):
    check_derivatives(eval(f"lambda x: {row}"), sample((3, 4), dtype))
