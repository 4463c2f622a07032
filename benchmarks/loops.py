"""Programs as NumPy's users write them: loops of slice statements, small products and scalars.

Each runs at three sizes, from tiny to large, for a fixed number of rounds.
"""

import numpy as np

from .case import Case, uniform

MUTATING = ("numpy", "cupy", "torch")
DRAWING = ("numpy", "cupy")


def copy(xp, x):
    return xp.asarray(x, copy=True)


def rounds(x, work=4_000_000, most=300):
    """So that a large size takes about as long as a tiny one."""
    return max(4, min(most, work // int(np.prod(x.shape))))


def heat(xp, u):
    u = copy(xp, u)
    for _ in range(rounds(u)):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        u[0, :] = u[1, :]
        u[-1, :] = 0.0
    return u


def jacobi(xp, a, b):
    a, b = copy(xp, a), copy(xp, b)
    for _ in range(rounds(a)):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])
    return a


def wave(xp, u):
    before, u = copy(xp, u), copy(xp, u)
    for _ in range(rounds(u)):
        after = xp.zeros_like(u)
        after[1:-1] = 2 * u[1:-1] - before[1:-1] + 0.3 * (u[2:] - 2 * u[1:-1] + u[:-2])
        before, u = u, after
    return u


def maxwell(xp, ex, ey, hz):
    ex, ey, hz = copy(xp, ex), copy(xp, ey), copy(xp, hz)
    for step in range(rounds(hz)):
        ey[0, :] = 0.01 * step
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return hz


def burgers(xp, u, v):
    u, v = copy(xp, u), copy(xp, v)
    for _ in range(rounds(u, 2_000_000)):
        un, vn = copy(xp, u), copy(xp, v)
        for new, old in ((u, un), (v, vn)):
            middle = old[1:-1, 1:-1]
            new[1:-1, 1:-1] = (
                middle
                - 0.01 * un[1:-1, 1:-1] * (middle - old[1:-1, :-2])
                - 0.01 * vn[1:-1, 1:-1] * (middle - old[:-2, 1:-1])
                + 0.1 * (old[1:-1, 2:] - 2 * middle + old[1:-1, :-2])
                + 0.1 * (old[2:, 1:-1] - 2 * middle + old[:-2, 1:-1])
            )
            new[0, :] = 1.0
            new[:, 0] = 1.0
    return u, v


def reaction_diffusion(xp, u, v):
    def laplacian(a):
        rolled = [xp.roll(a, shift, axis=axis) for axis in (0, 1) for shift in (1, -1)]
        return rolled[0] + rolled[1] + rolled[2] + rolled[3] - 4 * a

    u, v = abs(u), abs(v) / 4
    for _ in range(rounds(u, 2_000_000)):
        reaction = u * v * v
        u += 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        v += 0.08 * laplacian(v) + reaction - 0.1 * v
    return u, v


def filter_rows(xp, x):
    y = xp.zeros_like(x)
    for i in range(2, x.shape[0]):
        y[i] = 0.3 * x[i] + 0.2 * x[i - 1] + 0.4 * y[i - 1] - 0.1 * y[i - 2]
    return y


def filter_columns(xp, x):
    y = xp.zeros_like(x)
    for j in range(2, x.shape[1]):
        y[:, j] = 0.3 * x[:, j] + 0.2 * x[:, j - 1] + 0.4 * y[:, j - 1] - 0.1 * y[:, j - 2]
    return y


def tridiagonal_sweeps(xp, right):
    p, q, solution = xp.zeros_like(right), xp.zeros_like(right), xp.zeros_like(right)
    for i in range(1, right.shape[0]):
        pivot = 2.5 - p[i - 1]
        p[i] = 1 / pivot
        q[i] = (right[i] + q[i - 1]) / pivot
    for i in range(right.shape[0] - 2, -1, -1):
        solution[i] = p[i] * solution[i + 1] + q[i]
    return solution


def shortest_paths(xp, lengths):
    paths = abs(lengths)
    for k in range(min(paths.shape[0], rounds(paths, 20_000_000))):
        paths[:] = xp.minimum(paths, paths[:, k, None] + paths[k, :])
    return paths


def gram_schmidt(xp, a):
    q = copy(xp, a)
    for k in range(q.shape[0]):
        q[k] -= (q[:k] @ q[k]) @ q[:k]
        q[k] /= xp.sqrt(q[k] @ q[k])
    return q


def dominant(xp, a):
    return a + a.shape[0] * xp.eye(a.shape[0], dtype=a.dtype, device=a.device)


def elimination(xp, a):
    a = dominant(xp, a)
    for k in range(a.shape[0] - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return a


def cholesky(xp, a):
    a = dominant(xp, a + a.T)
    for j in range(a.shape[0]):
        a[j, j] = xp.sqrt(a[j, j] - a[j, :j] @ a[j, :j])
        a[j + 1 :, j] = (a[j + 1 :, j] - a[j + 1 :, :j] @ a[j, :j]) / a[j, j]
    return a


def substitution(xp, a, b):
    a, x = dominant(xp, a), xp.zeros_like(b)
    for i in range(b.shape[0]):
        x[i] = (b[i] - a[i, :i] @ x[:i]) / a[i, i]
    return x


def sparse_rows(xp, values, x):
    count = x.shape[0]
    columns = xp.astype(abs(values) * (count - 1), xp.int64)
    starts = [0, *np.sort(np.random.default_rng(0).integers(0, len(values), 200)).tolist()]
    y = xp.zeros_like(x[:200])
    for row in range(200):
        entries = slice(starts[row], starts[row + 1])
        y[row] = values[entries] @ x[columns[entries]]
    return y


def convolution(xp, image, weights):
    height, width = image.shape[0] - 4, image.shape[1] - 4
    for _ in range(rounds(image, 400_000, 20) // 4):
        result = xp.zeros_like(image[:height, :width])
        for i in range(5):
            for j in range(5):
                result += weights[i, j] * image[i : i + height, j : j + width]
    return result


def pooling(xp, images):
    pooled = xp.zeros_like(images[:, ::2, ::2])
    for i in range(pooled.shape[1]):
        for j in range(pooled.shape[2]):
            pooled[:, i, j] = xp.max(images[:, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2], axis=(1, 2))
    return pooled


def rank_one_updates(xp, a, vectors):
    a = copy(xp, a)
    for k in range(min(vectors.shape[0], rounds(a, 20_000_000))):
        u = vectors[k]
        w = a @ u / a.shape[0]
        a -= 0.01 * w[:, None] * u
    return a


def conjugate_gradients(xp, b):
    x, r, p = xp.zeros_like(b), copy(xp, b), copy(xp, b)
    squared = r @ r
    for _ in range(rounds(b)):
        q = 2.001 * p
        q[1:] -= p[:-1]
        q[:-1] -= p[1:]
        step = squared / (p @ q)
        x += step * p
        r -= step * q
        earlier, squared = squared, r @ r
        if xp.sqrt(squared) < 1e-200:
            break
        p = r + squared / earlier * p
    return x


def power_iteration(xp, a, v):
    a, estimate = abs(a), 0.0
    for _ in range(rounds(a, 40_000_000)):
        w = a @ v
        norm = xp.sqrt(xp.sum(w * w))
        v = w / norm
        estimate += float(norm)
    return v * estimate


def oscillators(xp, position, velocity):
    def slope(x, v):
        return v, 1.5 * (1 - x * x) * v - x

    x, v, h = position, velocity, 0.01
    for _ in range(rounds(x, 1_000_000)):
        a, b = slope(x, v)
        c, d = slope(x + h / 2 * a, v + h / 2 * b)
        e, f = slope(x + h / 2 * c, v + h / 2 * d)
        g, k = slope(x + h * e, v + h * f)
        x, v = x + h / 6 * (a + 2 * c + 2 * e + g), v + h / 6 * (b + 2 * d + 2 * f + k)
    return x, v


def metropolis(xp, x):
    rng, total = xp.random.default_rng(0), xp.zeros_like(x)
    count = rounds(x, 2_000_000)
    for _ in range(count):
        proposed = x + rng.random(x.shape) - 0.5
        x = xp.where(rng.random(x.shape) < xp.exp((x * x - proposed * proposed) / 2), proposed, x)
        total += x * x
    return xp.mean(total) / count + 10


def langevin(xp, x):
    rng, v = xp.random.default_rng(0), xp.zeros_like(x)
    for _ in range(rounds(x, 2_000_000)):
        v += 0.01 * (x - x**3 - v) + 0.1 * (rng.random(x.shape) - 0.5)
        x = x + 0.01 * v
    return xp.mean(x * x) + 10


def perceptron(xp, x, first, second):
    weights, y = [first / 8, second / 8], x[:, :1] * x[:, 1:2]
    means, squares = ([xp.zeros_like(w) for w in weights] for _ in range(2))
    for step in range(1, 1 + rounds(x, 1_000_000, 100)):
        hidden = xp.tanh(x @ weights[0])
        error = (hidden @ weights[1] - y) / x.shape[0]
        slopes = x.T @ (error @ weights[1].T * (1 - hidden**2)), hidden.T @ error
        for w, mean, square, slope in zip(weights, means, squares, slopes):
            mean[...] = 0.9 * mean + 0.1 * slope
            square[...] = 0.999 * square + 0.001 * slope**2
            w -= 0.01 * mean / (1 - 0.9**step) / (xp.sqrt(square / (1 - 0.999**step)) + 1e-8)
    return tuple(weights)


def running_average(xp, x):
    y = copy(xp, x)
    for i in range(1, x.shape[0]):
        y[i] = 0.9 * y[i - 1] + 0.1 * x[i]
    return y


def gauss_seidel(xp, u):
    u = copy(xp, u)
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            u[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
    return u


def insertion_sort(xp, x):
    x = copy(xp, x)
    for i in range(1, x.shape[0]):
        while i and x[i - 1] > x[i]:
            x[i - 1], x[i] = x[i], x[i - 1]
            i -= 1
    return x


GRIDS, SIDES, LENGTHS = (40, 300, 2000), (40, 200, 1000), (100, 10_000, 1_000_000)
# Each with its sizes, and the shapes of its inputs at a size.
PROGRAMS = [
    (heat, GRIDS, lambda n: [(n, n)]),
    (jacobi, GRIDS, lambda n: [(n, n)] * 2),
    (wave, LENGTHS, lambda n: [n]),
    (maxwell, GRIDS, lambda n: [(n, n)] * 3),
    (burgers, GRIDS, lambda n: [(n, n)] * 2),
    (reaction_diffusion, SIDES, lambda n: [(n, n)] * 2),
    (filter_rows, GRIDS, lambda n: [(n, n)]),
    (filter_columns, SIDES, lambda n: [(n, n)]),
    (tridiagonal_sweeps, GRIDS, lambda n: [(n, n)]),
    (shortest_paths, SIDES, lambda n: [(n, n)]),
    (gram_schmidt, (40, 150, 600), lambda n: [(n, 2 * n)]),
    (elimination, (40, 150, 600), lambda n: [(n, n)]),
    (cholesky, SIDES, lambda n: [(n, n)]),
    (substitution, GRIDS, lambda n: [(n, n), n]),
    (sparse_rows, (2000, 100_000, 4_000_000), lambda n: [n, max(200, n // 100)]),
    (convolution, GRIDS, lambda n: [(n, n), (5, 5)]),
    (pooling, (4, 100, 2000), lambda n: [(n, 24, 24)]),
    (rank_one_updates, SIDES, lambda n: [(n, n), (100, n)]),
    (conjugate_gradients, (1000, 30_000, 1_000_000), lambda n: [n]),
    (power_iteration, GRIDS, lambda n: [(n, n), n]),
    (oscillators, (10, 3000, 1_000_000), lambda n: [n, n]),
    (metropolis, LENGTHS, lambda n: [n]),
    (langevin, LENGTHS, lambda n: [n]),
    (perceptron, (32, 512, 16_384), lambda n: [(n, 16), (16, 64), (64, 1)]),
]
ELEMENTS = [
    (running_average, (2000,), lambda n: [n]),
    (gauss_seidel, (40,), lambda n: [(n, n)]),
    (insertion_sort, (100,), lambda n: [n]),
]


def _cases(programs):
    for function, sizes, shapes in programs:
        draws = function in (metropolis, langevin)  # each library has its own stream
        for n in sizes:
            yield Case(
                f"{function.__name__.replace('_', ' ')} {n}",
                function,
                uniform(np.float64, *shapes(n)),
                tolerance=0.05 if draws else 1e-6,
                jittable=False,
                only=DRAWING if draws else MUTATING,
            )


def cases(size):
    return list(_cases(PROGRAMS))


def element_cases(size):
    return list(_cases(ELEMENTS))
