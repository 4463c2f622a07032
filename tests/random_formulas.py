"""Random formulas of every elementwise function, which must have the same bits fused and unfused.

    python -m tests.random_formulas --device webgpu --count 1000

This finds compilers that rewrite arithmetic only inside a larger kernel.
"""

import functools
import random

import numpy as np

import tenferro_array_api as xp
from tenferro_array_api._standard import elementwise

from .helpers import have_same_bits, put
from .random_programs import main

FUNCTIONS = {
    (function := getattr(elementwise, name)): getattr(function, "nin", 1)
    for name in sorted(elementwise.__all__)
    if name != "clip"
}
DTYPES = ["int8", "uint32", "int64", "float32", "float32", "float64", "complex64", "complex128"]
SIZE = 33_001
CPU_ROUNDS = 12  # a formula is compiled there only once it repeats


@functools.lru_cache(1)
def inputs(seed):
    """Each is a constant or host data, with its dtype."""
    rng, data, found = random.Random(~seed), np.random.default_rng(seed), []
    for dtype in rng.choices(DTYPES, k=3):
        if rng.random() < 0.3:
            found.append((rng.choice([0, 1, 3]), dtype))
        else:
            reach = 2 if "int" in dtype or rng.random() < 0.6 else np.finfo(dtype).maxexp * 0.29
            host = data.normal(size=(2, SIZE)) * 10.0 ** data.uniform(-reach, reach, SIZE)
            host[data.random(host.shape) < 0.02] *= 0
            host = host[0] + 1j * host[1] if "complex" in dtype else host[0]
            found.append((host.astype(int if "int" in dtype else dtype).astype(dtype), dtype))
    return found


def evaluate(seed, settle):
    rng, steps = random.Random(seed), []
    values = [
        settle(xp.full(SIZE, given, dtype=dtype)) if isinstance(given, int) else put(given)
        for given, dtype in inputs(seed)
    ]
    while len(steps) < 6:
        function, count = rng.choice(list(FUNCTIONS.items()))
        operands = [values[-1], rng.choice([*values, 2, 0.5])][:count]
        rng.shuffle(operands)
        if rng.random() < 0.15:
            function, operands = xp.astype, [values[-1], np.dtype(rng.choice(DTYPES))]
        try:
            result = function(*operands)
        except xp.errors.TenferroError:
            continue
        # Truth values would hide what went before.
        values.append(
            settle(xp.where(result, values[-1], values[0]) if result.dtype == bool else result)
        )
        steps.append(function.__name__)
    result = values[-1]
    del values, operands  # a named result might be stored
    return np.asarray(result), steps


def failures(seeds, device):
    found = []
    with xp.session(device):
        for seed in seeds:
            unfused, steps = evaluate(seed, lambda x: xp.synchronize(x) or x)
            rounds = range(CPU_ROUNDS if device == "cpu" else 1)
            if not all(have_same_bits(evaluate(seed, lambda x: x)[0], unfused) for _ in rounds):
                found.append(f"seed {seed}: {steps}")
    return found


if __name__ == "__main__":
    main(failures, __doc__)
