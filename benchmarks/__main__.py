"""Time workloads on this namespace and on every installed peer: python -m benchmarks."""

import argparse
import functools
import re
import statistics
import sys
import time

import numpy as np

from . import (
    contractions,
    ecosystem,
    fused,
    gradients,
    libraries,
    loops,
    networks,
    operations,
    programs,
    sweep,
    varied,
)
from .libraries import COMPILERS

SUITES = {
    "fused": fused.cases,
    "varied": varied.cases,
    "programs": programs.cases,
    "loops": loops.cases,
    "element-loops": loops.element_cases,
    "operations": operations.cases,
    "small": operations.small_cases,
    "factorizations": operations.factorization_cases,
    "contractions": contractions.cases,
    "networks": networks.cases,
    "ecosystem": ecosystem.cases,
    "fused-gradients": gradients.fused_cases,
    "gradients": gradients.cases,
    "sweep": sweep.cases,
    "sweep-strided": functools.partial(sweep.cases, strided=True),
}


def measure(library, case, inputs, seconds):
    """The first call's time, the median of later ones, and a sample of the results."""
    arrays = [library.put(a) for a in inputs]
    library.wait(tuple(arrays))
    function = library.prepared(case)
    times, results = [], ()
    while len(times) < 4 or (sum(times[1:]) < seconds and len(times) < 200):
        del results
        start = time.perf_counter()
        results = function(*arrays)
        results = results if isinstance(results, tuple) else (results,)
        library.wait(results)
        times.append(time.perf_counter() - start)
    samples = [
        library.get(
            library.xp.reshape(r, (-1,))[:: 1 + np.prod(r.shape, dtype=int).item() // 99_999]
        )
        for r in results[case.is_loss :]  # a loss would outweigh its gradients
    ]
    return times[0], statistics.median(times[1:]), np.concatenate(samples) + 0.0


def run_case(case, everyone, seconds):
    inputs, firsts, medians, samples = case.inputs(), {}, {}, {}
    for library in everyone:
        is_peer = not library.name.startswith(libraries.OURS)
        if not library.runs(case):
            continue
        try:
            with library.scope():
                found = measure(library, case, inputs, seconds)
            firsts[library.name], medians[library.name], samples[library.name] = found
        except Exception as error:
            if not is_peer:
                raise
            print(f"{library.name} cannot run {case.name}: {error!r:.100}", file=sys.stderr)
    reference = [sample for name, sample in samples.items() if name not in COMPILERS][-1]
    for name, sample in samples.items() if case.tolerance is not None else ():
        error = np.abs(sample - reference).mean()
        if not error <= case.tolerance * np.abs(reference).mean():
            raise SystemExit(f"{case.name}: {name} differs from the others by {error:.2g}")
    return firsts, medians


def run_suite(cases, own, peers, seconds):
    names = [library.name for library in own + peers]
    print(
        f"\n{'median ms':40}",
        *(f"{name.split()[-1][:10]:>10}" for name in names),
        " | first call, ×eager, ×compiler",
    )
    ratios = {library.name: ([], []) for library in own}
    for case in cases:
        firsts, medians = run_case(case, own + peers, seconds)
        cells = [f"{medians[name] * 1e3:10.3f}" if name in medians else " " * 10 for name in names]
        rivals = {p.name: medians[p.name] for p in peers if p.name in medians}
        eager = [time for name, time in rivals.items() if name not in COMPILERS]
        compiled = [time for name, time in rivals.items() if name in COMPILERS]
        for name, found in ratios.items():
            cells.append(f" | {firsts[name] * 1e3:6.0f}")
            for series, times in zip(found, (eager, compiled)):
                if times:
                    series.append(min(times) / medians[name])
                    cells.append(f"{series[-1]:6.2f}")
        print(f"{case.name:40}", *cells, flush=True)
    for name, found in ratios.items():
        for series, rival in zip(found, ("the fastest eager peer", "the faster compiler")):
            if series:
                print(
                    f"{name}: {statistics.geometric_mean(series):.2f} times {rival} (geometric mean)"
                )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", default=["fused"], help=", ".join(SUITES))
    parser.add_argument("--device", nargs="+", default=["cpu"], help="the CPU, or one or more GPUs")
    parser.add_argument(
        "--size", type=float, help="2**23 on the CPU and 2**26 on a GPU if not given"
    )
    parser.add_argument(
        "--shared", action="store_true", help="also time CPU arrays on NumPy's memory"
    )
    parser.add_argument("--peers", nargs="*", help="numpy, cupy, torch, jax; all if not given")
    parser.add_argument("--cpu-peers", action="store_true", help="run the peers on the CPU")
    parser.add_argument(
        "--match", default="", help="only the cases whose name matches this pattern"
    )
    parser.add_argument("--seconds", type=float, default=0.3, help="spent timing each entry")
    options = parser.parse_args()
    device = options.device[0]
    size = int(options.size or 2 ** (23 if device == "cpu" else 26))
    own = [libraries.ours(name, f"{libraries.OURS} {name}") for name in options.device]
    own += [libraries.ours_on_shared_memory()] * options.shared
    peers = libraries.peers("cpu" if options.cpu_peers else device, options.peers)
    for suite in options.suites:
        cases = [case for case in SUITES[suite](size) if re.search(options.match, case.name)]
        run_suite(cases, own, peers, options.seconds)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
