"""Runs many mixed operations and prints memory use, which must stay flat: python -m tests.soak."""

import argparse
import os

import numpy as np

import tenferro_array_api as xp

OPERATIONS_PER_STEP = 20


def resident_megabytes():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def step(state, number):
    size = 37_000 + number % 3000
    fresh = xp.asarray(np.full(size, number % 7.0))
    window = state[:size]
    mixed = xp.where(window > fresh, window * 0.5, xp.sin(fresh) + number)
    window[::2] = mixed[::2] - xp.mean(mixed)
    state[state > 1e6] = 0
    return xp.tanh(state) + float(xp.sum(xp.cumulative_sum(window[:50]))) * 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--operations", type=int, default=10**6)
    options = parser.parse_args()
    with xp.session(options.device):
        state, steps, used = xp.zeros(40_000), options.operations // OPERATIONS_PER_STEP, []
        for number in range(1, steps + 1):
            state = step(state, number)
            if number % (steps // 5) == 0:
                used.append(resident_megabytes())
                held = xp.runtime.engine().stats().bytes_in_use
                print(f"step {number}: {used[-1]:.0f} MiB resident, {held:,} bytes in arrays")
    raise SystemExit(used[-1] > used[1] * 1.05)


if __name__ == "__main__":
    main()
