"""Random reductions and scans of values from the whole exponent range, in very wide and tall shapes.

    python -m tests.random_statistics --device webgpu --count 1000

Rounding leaves no one right answer here, so each result is held to properties: an error bound against
extended precision, what a plain loop keeps, and bits that no bystander, batch or fusion changes.
"""

import random

import numpy as np

import tenferro_array_api as xp

from .helpers import have_same_bits, put
from .random_programs import main

SHAPES = [(1, 3), (5, 4), (3, 40), (40, 300), (1, 70_001), (2, 150_000), (50_000, 3), (700, 700)]


def _exact_product(x):
    fractions, exponents = np.frexp(x)
    with np.errstate(divide="ignore", over="ignore"):
        rest, whole = np.modf(np.log2(abs(fractions)).sum(1))
        size = (whole + exponents.sum(1)).clip(-2000, 2000).astype(np.int32)
        return np.ldexp(np.sign(x).prod(1) * np.exp2(rest), size)


# Each gives the true result of the rows, and the magnitude against which its error is judged.
REFERENCES = {
    "sum": lambda x: (x.sum(1), abs(x).sum(1)),
    "mean": lambda x: (x.mean(1), abs(x).mean(1)),
    "prod": lambda x: (_exact_product(x), abs(_exact_product(x)) * x.shape[1]),
    "std": lambda x: (x.std(1), abs(x).max(1)),
    "median": lambda x: (np.median(x, 1), abs(x).max(1)),
    "vector_norm": lambda x: [np.sqrt((x * x).sum(1))] * 2,
}


def _reference(name, host):
    """`longdouble` is only float64 on Windows and Apple's processors, so rows are scaled to fit."""
    x = host.astype(np.longdouble)
    shifts = np.frexp(abs(x).max(1))[1] * (name != "prod")
    return [np.ldexp(one, shifts) for one in REFERENCES[name](np.ldexp(x, -shifts[:, None]))]


def _data(rng, dtype):
    shape, data = rng.choice(SHAPES), np.random.default_rng(rng.getrandbits(32))
    info = np.finfo(dtype)
    # Clear of the subnormals, which a WebGPU driver may flush.
    lowest, highest = info.minexp + 2 * info.nmant, info.maxexp - 2
    centre, spread = rng.choice([0, lowest, highest, rng.uniform(lowest, highest)]), rng.random()
    exponents = (centre + data.normal(size=shape) * 60 * spread**8).clip(lowest, highest)
    x = data.uniform(1, 2, shape) * np.exp2(exponents.round())
    x *= data.random(shape) >= rng.choice([0, 0, 0.01, 0.9])
    if rng.random() < 0.5:
        x *= rng.choice([data.choice([-1, 1], shape), (-1) ** np.arange(shape[1])])
    return x.astype(dtype)


def _check_reduction(name, host, arrange, axis):
    function, info = getattr(xp.linalg if "norm" in name else xp, name), np.finfo(host.dtype)
    x = arrange(host)
    found = np.array(function(x, axis=axis))
    true, scale = _reference(name, host)
    fits = abs(true) + 64 * info.eps * scale < info.max
    error = abs(found[fits] - true[fits])
    assert (error <= 64 * info.eps * scale[fits] + info.tiny).all(), "inaccurate"
    bystander = xp.sum(x, axis=axis, dtype=xp.float64)
    assert have_same_bits(function(x * 1, axis=axis), found), "changed by fusion or a bystander"
    assert have_same_bits(function(arrange(host[:2]), axis=axis), found[:2]), "changed by the batch"
    del bystander


def _check_running_sum(host, arrange, axis):
    host, info = abs(host), np.finfo(host.dtype)
    totals = np.moveaxis(np.array(xp.cumulative_sum(arrange(host), axis=axis)), axis, 1)
    earlier, later = totals[:, :-1], totals[:, 1:]
    assert (later >= earlier).all(), "falls"
    assert (later == earlier)[host[:, 1:] == 0].all(), "moves at a zero"
    true = host.astype(np.longdouble).cumsum(1)
    fits = true < info.max / 2
    assert (abs(totals - true)[fits] <= 1024 * info.eps * true[fits]).all(), "inaccurate"


def failures(seeds, device):
    found = []
    with xp.session(device):
        for seed in seeds:
            rng = random.Random(seed)
            host, name = _data(rng, rng.choice("fd")), rng.choice([*REFERENCES, "cumulative_sum"])
            way = rng.choice([(put, 1), (lambda rows: put(rows.T.copy()), 0)])
            try:
                if name in REFERENCES:
                    _check_reduction(name, host, *way)
                else:
                    _check_running_sum(host, *way)
            except AssertionError as error:
                found.append(f"seed {seed}: {name} of {host.dtype}{host.shape}, {way[1]}: {error}")
    return found


if __name__ == "__main__":
    main(failures, __doc__)
