"""Every function, operator and kind of indexing, one call at a time, to find slow corners."""

import functools
import inspect
import math

import numpy as np

from tenferro_array_api._standard import elementwise

from .case import Case

# x and y are float matrices, v a vector, z complex, i and j integers, m and k masks, p row numbers,
# q positions in v, s a stack of well-conditioned 4 by 4 matrices, a one of moderate size.
EXPRESSIONS = """
x + y; x * 2.0; -x; x < y; x ** 2; x ** 2.5; x // y; x % y; i // 7; i % j; i ** 3; i & j; ~m
x + x[0]; x + x[:, :1]; x + i; z * z; z / (z + 1); abs(z); xp.exp(z); xp.where(m, x, y); xp.clip(x, 0.2, 0.7)
xp.astype(x, xp.float32); xp.astype(x * 9, xp.int32); xp.astype(i, xp.float64); xp.asarray(x, copy=True)
xp.zeros_like(x); xp.ones_like(x); xp.full_like(x, 3); xp.tril(x); xp.triu(x)
xp.arange(v.shape[0], device=device); xp.eye(x.shape[0], dtype=x.dtype, device=device)
xp.linspace(0, 1, v.shape[0], dtype=v.dtype, device=device)
xp.meshgrid(x[0], y[0])[0] + 0
xp.sum(x); xp.sum(x, axis=0); xp.sum(x, axis=1); xp.prod(x * 0 + 1, axis=1); xp.mean(x); xp.mean(x, axis=0)
xp.max(x); xp.min(x, axis=0); xp.max(x, axis=1); xp.std(x); xp.var(x, axis=0); xp.var(x, axis=1); xp.sum(i)
xp.argmax(x); xp.argmin(x, axis=0); xp.argmax(x, axis=1); xp.any(m, axis=1); xp.all(m, axis=0); xp.count_nonzero(m)
xp.cumulative_sum(v); xp.cumulative_sum(x, axis=0); xp.cumulative_prod(x * 0 + 1, axis=1); xp.diff(x)
xp.sort(v); xp.sort(x); xp.sort(x, axis=0); xp.argsort(v); xp.argsort(x); xp.sort(i)
xp.searchsorted(xp.sort(x[0]), y); xp.sort(xp.unique_values(i)); xp.unique_counts(i)[1]; xp.unique_inverse(i)[1]
xp.isin(i, j[0] * 2); xp.nonzero(m)[1]
xp.concat([x, y]); xp.concat([x, y], axis=1); xp.stack([x, y], axis=-1); xp.roll(x, 3, axis=1)
xp.tile(x[0], (x.shape[0], 1))
xp.repeat(x, 2, axis=0); xp.repeat(x, 2, axis=1); xp.repeat(v, q % 3); xp.flip(x) + 0; xp.reshape(x.T, (-1,))
xp.take(v, q); xp.take(x, p, axis=0); xp.take(x, p, axis=1); xp.take_along_axis(x, j % x.shape[1], axis=1)
x[m]; x[m[:, 0]]; x[p]; v[q]; x[p, p]; x[1:, ::2] + 0
assign(x, m, 1.0); assign(x, m, y[m]); assign(x, p, y); assign(v, q, 2.0); assign(x, (slice(1, None),), y[1:])
a @ a; x @ y[0]; s @ s; xp.vecdot(x, y); xp.tensordot(a, a, axes=((0,), (0,))); xp.linalg.outer(x[0], y[0])
xp.linalg.vector_norm(x); xp.linalg.matrix_norm(x); xp.linalg.trace(x); xp.linalg.cross(s[:, 0, :3], s[:, 1, :3])
xp.linalg.inv(a); xp.linalg.inv(s); xp.linalg.solve(a, a); xp.linalg.det(s); xp.linalg.slogdet(a)[1]
xp.linalg.cholesky(a); xp.linalg.cholesky(s); abs(xp.linalg.qr(a)[1]); xp.linalg.eigh(a)[0]; xp.linalg.svdvals(a)
xp.linalg.matrix_power(a, 3); xp.linalg.pinv(a); xp.linalg.matrix_rank(a)
xp.fft.fft(z); xp.fft.ifft(z, axis=0); xp.fft.rfft(x); xp.fft.irfft(z); xp.fft.fftn(z); xp.fft.fftshift(x)
"""


def assign(x, key, value):
    x[key] = value
    return x


def _elementwise_calls():
    for name, function in inspect.getmembers(elementwise, inspect.isfunction):
        if function.__module__ == elementwise.__name__ and name != "clip":
            operands = "ij" if "bitwise" in name else "mk" if "logical" in name else "xy"
            operands = "z" if name in ("conj", "imag", "positive", "real") else operands
            call = (
                f"xp.{name}({', '.join(operands[: len(inspect.signature(function).parameters)])})"
            )
            # Some libraries give a view for these.
            yield (
                call.replace("(x)", "(x + 1)")
                if name == "acosh"
                else call + " * 2" * (operands == "z")
            )


@functools.cache
def _input(name, size, strided=False):
    if strided:
        return np.repeat(_input(name, size), 2, axis=-1)
    rng, side = np.random.default_rng(ord(name)), math.isqrt(size)
    if name in "sa":
        n = 4 if name == "s" else max(4, side // 4)
        half = rng.random((max(1, size // 64), n, n) if name == "s" else (n, n))
        return half + half.swapaxes(-1, -2) + 2 * n * np.eye(n)
    if name in "pq":
        return rng.permutation(side if name == "p" else size)
    values = rng.random(size if name == "v" else (side, side)) * 0.9 + 0.05
    kinds = {
        "z": lambda: values + 1j * values[::-1],
        "m": lambda: values > 0.5,
        "i": lambda: (values * 40).astype(int),
    }
    return kinds.get({"k": "m", "j": "i"}.get(name, name), lambda: values)()


def _case(expression, size, strided):
    code = compile(expression, expression, "eval")
    names = [name for name in code.co_names if len(name) == 1 and name.islower()]
    call = eval(f"lambda xp, device, {', '.join(names)}: {expression}")
    repeats = max(1, 20_000 // size)

    def inputs():
        return [_input(name, size, strided) for name in names or "v"]

    def run(xp, *arrays):
        operands = [a[..., ::2] for a in arrays] if strided else arrays
        device, operands = arrays[0].device, operands[: len(names)]
        # Every result is kept, since one that is dropped is never computed.
        count = repeats if "cpu" in str(device).lower() else 1
        results = [call(xp, device, *operands) for _ in range(count)]
        return sum([r if isinstance(r, tuple) else (r,) for r in results], ())

    return Case(expression[:40], run, inputs, jittable=False)


def cases(size, strided=False):
    """Below 20,000 elements a CPU's entry is the time of 20,000 / size calls."""
    listed = [part.strip() for line in EXPRESSIONS.splitlines() for part in line.split(";") if part]
    return [_case(expression, size, strided) for expression in [*_elementwise_calls(), *listed]]
