"""Short everyday programs, which mix fusable work with shifts, writes, gathers and products."""

import math

from .case import Case, uniform


def layer_norm(xp, x, gain):
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.var(x, axis=-1, keepdims=True) + 1e-5) * gain


def causal_attention(xp, q):
    steps = xp.arange(q.shape[1], device=q.device)
    scores = xp.where(steps[:, None] >= steps, q @ q.mT / 5.6, -1e9)
    weights = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True) @ q


def game_of_life(xp, noise):
    cells = xp.astype(noise > 0, xp.uint8)
    shifts = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    for _ in range(3):
        around = sum(xp.roll(cells, shift, axis=(0, 1)) for shift in shifts)
        cells = xp.astype((around == 3) | ((cells == 1) & (around == 2)), xp.uint8)
    return cells


def periodic_wave(xp, u):
    v = xp.zeros_like(u)
    for _ in range(4):
        v = v + 0.1 * (sum(xp.roll(u, n, axis=a) for n in (1, -1) for a in (0, 1)) - 4 * u)
        u = u + 0.1 * v
    return u


def heat_in_place(xp, u):
    u = xp.asarray(u, copy=True)
    for _ in range(4):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] += 0.1 * (around - 4 * u[1:-1, 1:-1])
    return u


def conjugate_gradients(xp, b):
    x, residual, direction, size = xp.zeros_like(b), b, b, xp.vecdot(b, b)
    for _ in range(6):
        image = 2.5 * direction
        image[1:] -= direction[:-1]
        image[:-1] -= direction[1:]
        step = size / xp.vecdot(direction, image)
        x, residual = x + step * direction, residual - step * image
        earlier, size = size, xp.vecdot(residual, residual)
        direction = residual + size / earlier * direction
    return x


def logistic_descent(xp, samples, labels):
    weights = xp.zeros_like(samples[0])
    for _ in range(5):
        errors = 1 / (1 + xp.exp(-(samples @ weights))) - labels
        weights = weights - 0.1 * (samples.T @ errors) / samples.shape[0]
    return weights


def lorenz_step(xp, u):
    def slope(u):
        x, y, z = u[:, 0], u[:, 1], u[:, 2]
        return xp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], axis=1)

    return u + 0.01 * slope(u + 0.005 * slope(u))


def interpolation(xp, x, heights):
    grid = xp.linspace(-1, 1, heights.shape[0], dtype=x.dtype, device=x.device)
    right = xp.clip(xp.searchsorted(grid, x), 1, heights.shape[0] - 1)
    share = (x - grid[right - 1]) / (grid[right] - grid[right - 1])
    return heights[right - 1] * (1 - share) + heights[right] * share


def shortest_paths(xp, lengths):
    lengths = abs(lengths)
    for k in range(8):
        lengths = xp.minimum(lengths, lengths[:, k : k + 1] + lengths[k : k + 1, :])
    return lengths


def nearest_neighbours(xp, points):
    distances = xp.sum((points[:, None] - points) ** 2, axis=-1)
    return xp.argsort(distances, axis=1, stable=True)[:, :5]


def smoothing_by_fft(xp, x):
    steps = xp.arange(x.shape[0] // 2 + 1, dtype=x.dtype, device=x.device)
    return xp.fft.irfft(xp.fft.rfft(x) * xp.exp(-steps / 100), n=x.shape[0])


def tiny_systems(xp, factors, sides):
    return xp.linalg.solve(
        factors @ factors.mT + xp.eye(3, dtype=sides.dtype, device=sides.device), sides
    )


def cases(size):
    side = math.isqrt(size)
    shapes = {
        layer_norm: [(max(1, size // 768), 768), (768,)],
        causal_attention: [(8, math.isqrt(size // 8), 32)],
        game_of_life: [(side, side)],
        periodic_wave: [(side, side)],
        heat_in_place: [(side, side)],
        conjugate_gradients: [(size,)],
        logistic_descent: [(size // 20, 20), (size // 20,)],
        lorenz_step: [(size // 3, 3)],
        interpolation: [(size,), (1000,)],
        shortest_paths: [(side, side)],
        nearest_neighbours: [(side, 8)],
        smoothing_by_fft: [(size,)],
        tiny_systems: [(size // 9, 3, 3), (size // 9, 3, 1)],
    }
    return [
        Case(f.__name__, f, uniform("float64", *own), jittable=False) for f, own in shapes.items()
    ]
