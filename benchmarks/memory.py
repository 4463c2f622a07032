"""The peak memory of each fused loss's gradient, beside PyTorch: python -m benchmarks.memory.

It counts what one call needs beyond its inputs, the gradients included. The CPU's needs Linux and glibc.
"""

import argparse
import ctypes
import re
from pathlib import Path

import tenferro_array_api as xp

from . import gradients, libraries


def _resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _on_host(call):
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what the heap has kept
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident("VmRSS")
    call()
    return _resident("VmHWM") - before


def _in_our_pool(call):
    call()
    return xp.runtime.engine().buffer_pool_stats().retained_bytes


def _in_torchs_pool(call):
    import torch

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def peak(library, case, device):
    arrays, function = [library.put(a) for a in case.inputs()], library.prepared(case)
    is_ours = library.name == libraries.OURS
    watch = _on_host if device == "cpu" else _in_our_pool if is_ours else _in_torchs_pool
    library.wait(function(*arrays))
    xp.runtime.engine().reset_buffer_pool()
    return watch(lambda: library.wait(function(*arrays)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=float, default=2**23)
    options = parser.parse_args()
    both = libraries.ours(options.device), *libraries.peers(options.device, ["torch"])
    print(f"{'MiB':30}{'ours':>8}{'torch':>8}{'share':>8}")
    with xp.session(options.device):
        xp.runtime.engine().set_buffer_pool_limit_bytes(1 << 40)
        for case in gradients.fused_cases(int(options.size)):
            ours, theirs = (peak(library, case, options.device) / 2**20 for library in both)
            print(f"{case.name:30}{ours:8.0f}{theirs:8.0f}{ours / theirs:8.2f}", flush=True)


if __name__ == "__main__":
    main()
