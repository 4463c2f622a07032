"""Single calls on random shapes, layouts and dtypes, against NumPy.

    python -m tests.random_shapes --device cuda --count 1000

The arrays are large enough to reach the kernels that are tuned for one kind of shape.
"""

import math
import string

import numpy as np

import tenferro_array_api as xp

from .helpers import assert_close, put, random
from .random_programs import main

DTYPES = "float64 float32 complex128 complex64 int64 int32 int16 uint8".split()
MOST_ELEMENTS, MOST_TERMS = 10**6, 10**7
# x and y have one shape, v is as long as their rows, and `others` are all axes but the shortest.
CALLS = """
    x.sum(); x.sum(axis); x.mean(axis); x.var(axis); (x * y).sum(axis); x.cumsum(axis)
    x.real.max(axis); x.real.argmax(axis); x.real.argmin(); np.maximum.accumulate(x.real, axis)
    (x.real > 0).sum(axis); (x.real > 2).any(axis); x - x.mean(axis, keepdims=True)
    np.sort(x.real, axis); np.argsort(x.real, axis, stable=True); np.median(x.real, axis)
    np.fft.fft(x, axis=axis); np.fft.rfft(x.real, axis=axis); np.fft.irfft(x, axis=axis)
    x @ v; (x @ v).ravel() @ x.reshape(-1, len(v)); np.tensordot(x, y, (others, others))
    x.T.copy(); x + x[..., ::-1]; x[..., 0] + 1; np.diff(x, axis=axis); np.roll(x, 3, axis)
    np.concatenate([x, y], axis); x[x.real > 1]; np.nonzero(x.real > 1)[-1]
    np.packbits(x.real > 0, axis); np.convolve(x.ravel()[:30_000], v[:700])
"""
CALLS = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]
NETWORK_SHARE = 0.15


def operand(rng, shape, dtype):
    """The same view for NumPy and for us, with its axes in any order and one of them strided."""
    order = rng.permutation(len(shape)).tolist() if rng.random() < 0.4 else range(len(shape))
    stored, key = [shape[axis] for axis in order], [slice(None)] * len(shape)
    if rng.random() < 0.4:
        axis, step = rng.integers(len(shape)), int(rng.choice([1, 2, 3, -1]))
        stored[axis] = (stored[axis] + 1) * abs(step)
        key[axis] = slice(step, None, step) if step > 0 else slice(None, 0, step)
    host = random(stored, dtype, rng.integers(2**32))
    return [x[tuple(key)].transpose(np.argsort(order).tolist()) for x in (host, put(host))]


def single_call(rng):
    """Its text, the shapes of its arrays, and its other arguments."""
    size, rank = MOST_ELEMENTS ** rng.uniform(0.5, 1), rng.integers(1, 5)
    extents = [max(2, int(size**share)) for share in rng.dirichlet([0.7] * rank)]
    shape = [n if rng.random() < 0.7 else 1 << n.bit_length() - 1 for n in extents]
    others = [axis for axis in range(rank) if rank == 1 or axis != np.argmin(shape)]
    options = {"axis": int(rng.integers(rank)), "others": others}
    return str(rng.choice(CALLS)), {"x": shape, "y": shape, "v": shape[-1:]}, options


def network(rng):
    extents = rng.choice([1, 2, 2, 3, 4, 5, 8, 13, 16, 33, 70], rng.integers(3, 9)).tolist()
    while math.prod(extents) > MOST_TERMS:
        extents.pop()
    extent_of = dict(zip(string.ascii_lowercase, extents))

    def some(labels, least):
        return "".join(rng.permutation(sorted(labels))[: rng.integers(least, 6)])

    terms = [some(extent_of, 1) for _ in range(rng.integers(2, 6))]
    shapes = {f"x{n}": [extent_of[label] for label in term] for n, term in enumerate(terms)}
    labels = f"{','.join(terms)}->{some(set(''.join(terms)), 0)}"
    return f"np.einsum({labels!r}, {', '.join(shapes)}, optimize=True)", shapes, {}


def check(rng, text, shapes, options, dtype):
    pairs = {name: operand(rng, shape, dtype) for name, shape in shapes.items()}
    ours = {name: array for name, (_, array) in pairs.items()}
    # NumPy's own sums in single precision are too rough to judge by.
    wide = np.result_type(dtype, float) if dtype.kind in "fc" else dtype
    hosts = {name: host.astype(wide) for name, (host, _) in pairs.items()}
    expected = eval(text, {"np": np, **hosts, **options})
    found = np.asarray(eval(text, {"np": xp, **ours, **options}))
    assert found.dtype.kind == expected.dtype.kind
    # A few long sums can all cancel, and their errors are those of the terms.
    assert_close(found, expected.astype(found.dtype), ulps=4096 if found.size < 9 else 256)


def failures(seeds, device):
    found = []
    with xp.session(device):
        for seed in seeds:
            rng = np.random.default_rng(seed)
            case = (network if rng.random() < NETWORK_SHARE else single_call)(rng)
            dtype = np.dtype(rng.choice(DTYPES))
            try:
                check(rng, *case, dtype)
            except Exception as error:
                found.append(f"seed {seed}, {dtype} {case}: {error!r:.300}")
    return found


if __name__ == "__main__":
    main(failures, __doc__)
