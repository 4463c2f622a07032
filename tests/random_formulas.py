"""Random formulas of every elementwise function, which must have the same bits fused and unfused.

    python -m tests.random_formulas --device webgpu --count 1000

This finds compilers that rewrite arithmetic only inside a larger kernel.
"""

import inspect
import random

import numpy as np

import tenferro_array_api as xp
from tenferro_array_api._standard import elementwise

from .helpers import have_same_bits
from .random_programs import main

FUNCTIONS = {
    function: len(inspect.signature(function).parameters)
    for name, function in inspect.getmembers(elementwise, inspect.isfunction)
    if function.__module__ == elementwise.__name__ and name != "clip"
}
DTYPES = ["int8", "uint32", "int64", "float32", "float32", "float64", "complex64", "complex128"]
SIZE = 33_001


def evaluate(seed, settle):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    values, steps = [], []
    for dtype in rng.choices(DTYPES, k=3):
        if rng.random() < 0.3:
            values.append(settle(xp.full(SIZE, rng.choice([0, 1, 3]), dtype=dtype)))
        else:
            reach = 2 if "int" in dtype or rng.random() < 0.6 else np.finfo(dtype).maxexp * 0.29
            host = data.normal(size=(2, SIZE)) * 10.0 ** data.uniform(-reach, reach, SIZE)
            host[data.random(host.shape) < 0.02] *= 0
            host = host[0] + 1j * host[1] if "complex" in dtype else host[0]
            values.append(xp.asarray(host.astype(int if "int" in dtype else dtype).astype(dtype)))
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
    return np.asarray(values[-1]), steps


def failures(seeds, device):
    found = []
    with xp.session(device):
        for seed in seeds:
            fused, steps = evaluate(seed, lambda x: x)
            unfused, _ = evaluate(seed, lambda x: xp.synchronize(x) or x)
            if not have_same_bits(fused, unfused):
                found.append(f"seed {seed}: {steps}")
    return found


if __name__ == "__main__":
    main(failures, __doc__)
