"""Time first runs on the CPU, each in a new process with no cached kernel: python -m benchmarks.cold."""

import multiprocessing
import os
import random
import tempfile
import time

import numpy as np

from . import libraries, loops
from .case import Case, uniform

STEPS = (
    lambda xp, a, b: a + b,
    lambda xp, a, b: a * b - 0.5,
    lambda xp, a, b: a / (2 + b * b),
    lambda xp, a, b: xp.where(a > b, a, -b),
    lambda xp, a, b: xp.sqrt(abs(a)) + b,
    lambda xp, a, b: xp.exp(-a * a) * b,
    lambda xp, a, b: xp.sin(a) - b,
)


def formulas(xp, x, y, seed=0):
    """Fifty different ones, each read once."""
    draw, total = random.Random(seed), 0.0
    for _ in range(50):
        values = [x, y]
        for _ in range(4):
            values.append(draw.choice(STEPS)(xp, values[-1], draw.choice(values)))
        total += float(xp.sum(values[-1]))
    return xp.asarray(total)


def cases():
    return [Case("50 formulas", formulas, uniform(np.float64, 40_000, 40_000)), *loops.cases(0)]


def _seconds(library, case, *options):
    arrays = tuple(library.put(a) for a in case.inputs())
    library.wait(arrays)
    start = time.perf_counter()
    results = case.function(library.xp, *arrays, *options)
    library.wait(results if isinstance(results, tuple) else (results,))
    return time.perf_counter() - start


def report(number):
    case, (peer,) = cases()[number], libraries.peers("cpu", ["numpy"])
    with tempfile.TemporaryDirectory() as os.environ["TENFERRO_CACHE_DIR"]:
        ours = libraries.ours("cpu", libraries.OURS)
        times = [_seconds(ours, case), _seconds(peer, case)]
        print(f"{case.name:40}", *(f"{1e3 * seconds:10.1f}" for seconds in times), flush=True)
        if case.function is formulas:
            times = [_seconds(library, case, 1) for library in (ours, peer)]
            label = "50 more, with the stock kernels"
            print(f"{label:40}", *(f"{1e3 * seconds:10.1f}" for seconds in times), flush=True)


if __name__ == "__main__":
    print(f"{'first run, ms':40}", f"{'cpu':>10}", f"{'numpy':>10}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.map(report, range(len(cases())), chunksize=1)
