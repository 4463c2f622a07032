"""Single operations, where fusion has nothing to add, and the cost of a call on small arrays."""

import itertools
import math

import numpy as np

from .case import Case, uniform


def cases(size):
    side, edge = math.isqrt(size), round(size ** (1 / 6))
    vector, square = uniform("float32", size), uniform("float32", (side, side))
    tall, n = uniform("float32", (size // 50, 50)), min(4096, side // 2)
    columns = uniform("float64", (size // 10, 3))

    def with_indices():
        return [*vector(), np.random.default_rng(1).integers(0, size, size)]

    def with_vectors(dtype, rows, columns):
        return uniform(dtype, (rows, columns), columns, rows)

    def pixels():
        return [np.random.default_rng(0).integers(0, 250, (side, side), np.uint8)]

    def permuted(xp, x):
        return xp.reshape(xp.permute_dims(x, (5, 3, 1, 4, 0, 2)), (-1,))

    yield Case("copy", lambda xp, x: xp.asarray(x, copy=True), vector, jittable=False)
    for name, function, inputs in (
        ("add", lambda xp, x, y: x + y, uniform("float32", size, size)),
        ("sum", lambda xp, x: xp.sum(x), vector),
        ("sum of rows", lambda xp, x: xp.sum(x, axis=1), square),
        ("sum of columns", lambda xp, x: xp.sum(x, axis=0), square),
        ("sum of short rows", lambda xp, x: xp.sum(x, axis=1), tall),
        ("sum of long columns", lambda xp, x: xp.sum(x, axis=0), tall),
        ("argmax", lambda xp, x: xp.argmax(x), vector),
        ("cumulative_sum", lambda xp, x: xp.cumulative_sum(x), uniform("float64", size)),
        ("cumulative_sum float32", lambda xp, x: xp.cumulative_sum(x), vector),
        ("sort", lambda xp, x: xp.sort(x), vector),
        ("6-D permuted copy", permuted, uniform("float32", (edge,) * 6)),
        ("take", lambda xp, x, i: xp.take(x, i), with_indices),
        ("fft", lambda xp, x: xp.fft.fft(x), uniform("complex64", size // 4)),
        ("fft of rows", lambda xp, x: xp.fft.fft(x), uniform("complex64", (size // 4096, 1024))),
        ("rfft of rows", lambda xp, x: xp.fft.rfft(x), uniform("float32", (size // 2048, 1024))),
        ("rfft of 3 columns", lambda xp, x: xp.fft.rfft(x, None, 0), columns),
        ("max of uint8", lambda xp, x: xp.max(x), pixels),
        ("argmax of uint8", lambda xp, x: xp.argmax(x), pixels),
        (
            "trace of a stack",
            lambda xp, x: xp.einsum("nii->n", x),
            uniform("float32", (size // 64, 8, 8)),
        ),
        ("A @ x", lambda xp, a, x, y: a @ x, with_vectors("float64", side, side)),
        ("y @ A", lambda xp, a, x, y: y @ a, with_vectors("float64", side, side)),
        (
            "A @ x, A.T @ y",
            lambda xp, a, x, y: (a @ x, a.T @ y),
            with_vectors("float64", side, side),
        ),
        (
            "A.T @ (A @ x - y)",
            lambda xp, a, x, y: a.T @ (a @ x - y),
            with_vectors("float64", size // 50, 50),
        ),
    ):
        yield Case(name, function, inputs, 1e-2, jittable=False)
    odd = n * 3 // 4 - 1
    for dtype, m in itertools.product(("float32", "float64", "complex64"), (n, odd)):
        inputs = uniform(dtype, (m, m), (m, m))
        yield Case(f"matmul {m} {dtype}", lambda xp, x, y: x @ y, inputs, jittable=False)


def update_loop(xp, position, velocity):
    for _ in range(200):
        velocity = velocity - 0.01 * position
        position = position + 0.01 * velocity
    return position, velocity


def _repeated(operation):
    """Every result is kept, since one that nothing names is never computed."""
    return lambda xp, x, y: tuple([operation(xp, x, y) for _ in range(1000)])


def small_cases(_size):
    yield Case("200-step update loop", update_loop, uniform("float32", 1000, 1000), jittable=False)
    for name, operation in (
        ("x + y", lambda xp, x, y: x + y),
        ("x * 2.0", lambda xp, x, y: x * 2.0),
        ("xp.divide(x, y)", lambda xp, x, y: xp.divide(x, y)),
        ("xp.exp(x)", lambda xp, x, y: xp.exp(x)),
        ("xp.sum(x)", lambda xp, x, y: xp.sum(x)),
        ("x[1:-1]", lambda xp, x, y: x[1:-1]),
    ):
        inputs = uniform("float64", 100, 100)
        yield Case(f"1000 × {name}", _repeated(operation), inputs, jittable=False, only=("numpy",))


def factorization_cases(_size):
    one, two = uniform("float32", (1024, 1024)), uniform("float32", (1024, 1024), (1024, 1))
    for name, function, inputs in (
        ("solve", lambda xp, a, b: xp.linalg.solve(a, b), two),
        ("qr", lambda xp, a: xp.abs(xp.linalg.qr(a)[0]), one),
        ("eigh", lambda xp, a: xp.linalg.eigh(a + a.mT)[0], one),
        ("svd", lambda xp, a: xp.linalg.svd(a)[1], one),
    ):
        yield Case(f"{name} 1024", function, inputs, 1e-2, jittable=False)
