"""How each call's time and memory grow at ten times the size: python -m benchmarks.growth."""

import argparse
import statistics
import timeit
import tracemalloc

import tenferro_array_api as xp

from . import sweep

SHOWN_TIME, SHOWN_MEMORY = 15, 12  # factors above which a call is listed


def costs(case, arrays):
    """Seconds for one call, and the most bytes that it holds on the host and in the pool."""
    engine = xp.runtime.engine()

    def call():
        xp.synchronize(case.function(xp, *arrays))

    call()
    seconds = min(timeit.repeat(call, number=1, repeat=2))
    engine.reset_buffer_pool()
    tracemalloc.start()
    call()
    on_host = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    on_device = 0 if engine.device == "cpu" else engine.buffer_pool_stats().retained_bytes
    return seconds, on_host + on_device


def measure(size):
    found, copies = {}, {}
    for case in sweep.cases(size):
        for host in (inputs := case.inputs()):
            if id(host) not in copies:
                copies[id(host)] = xp.asarray(host, copy=True)
        try:
            found[case.name] = costs(case, [copies[id(host)] for host in inputs])
        except xp.errors.ResourceLimitError as error:
            print(f"{case.name}: {error}")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=float, default=1e6, help="the smaller one")
    options = parser.parse_args()
    with xp.session(options.device):
        xp.runtime.engine().set_buffer_pool_limit_bytes(1 << 40)
        small, large = (measure(int(options.size * factor)) for factor in (1, 10))
    growth = {name: [b / a for a, b in zip(small[name], large[name])] for name in large}
    for name, (time, memory) in growth.items():
        if time > SHOWN_TIME or memory > SHOWN_MEMORY:
            print(
                f"{name:42} time ×{time:<5.1f} memory ×{memory:<5.1f} to {large[name][1]:,} bytes"
            )
    time, memory = map(statistics.median, zip(*growth.values()))
    print(f"medians of {len(growth)} calls: time ×{time:.1f}, memory ×{memory:.1f}")


if __name__ == "__main__":
    main()
