"""More fusable workloads, of the kinds on which compilers are compared, at uneven sizes.

The size is about that of the largest array that the source describes.
"""

import math

from .case import Case, uniform
from .programs import layer_norm, lorenz_step


def rms_norm(xp, x, residual, gain):
    x = x + residual
    return x, x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-6) * gain


def log_sum_exp(xp, x):
    top = xp.max(x, axis=1, keepdims=True)
    return top[:, 0] + xp.log(xp.sum(xp.exp(x - top), axis=1))


def softmax_of_long_rows(xp, x):
    powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def softmax_of_short_rows(xp, x):
    return softmax_of_long_rows(xp, x)


def masked_softmax(xp, scores, mask):
    return softmax_of_long_rows(xp, xp.where(mask > 0.25, scores * 0.125, -1e9))


def softmax_of_columns(xp, x):
    return softmax_of_long_rows(xp, x.T).T


def batch_norm(xp, x, gain):
    mean = xp.mean(x, axis=(0, 2, 3), keepdims=True)
    variance = xp.mean((x - mean) ** 2, axis=(0, 2, 3), keepdims=True)
    y = (x - mean) / xp.sqrt(variance + 1e-5) * gain
    return xp.where(y > 0, y, 0.01 * y)


def rotary_embedding(xp, x, angles):
    first, second, cos, sin = x[..., :64], x[..., 64:], xp.cos(angles), xp.sin(angles)
    return xp.concat([first * cos - second * sin, first * sin + second * cos], axis=-1)


def adam_step(xp, weights, gradient, mean, squares):
    mean, squares = 0.9 * mean + 0.1 * gradient, 0.999 * squares + 0.001 * gradient**2
    return weights - 1e-3 * (mean / 0.19) / (xp.sqrt(squares / 0.002) + 1e-8), mean, squares


def haversine(xp, latitude, longitude):
    across = xp.cos(latitude) * math.cos(0.7) * xp.sin((longitude - 0.2) / 2) ** 2
    return 12742 * xp.asin(xp.sqrt(xp.sin((latitude - 0.7) / 2) ** 2 + across))


def heat_in_space(xp, u):
    centre, i = u[1:-1, 1:-1, 1:-1], slice(1, -1)
    around = u[2:, i, i] + u[:-2, i, i] + u[i, 2:, i] + u[i, :-2, i] + u[i, i, 2:] + u[i, i, :-2]
    return centre + 0.1 * (around - 6 * centre)


def sobel(xp, image):
    down = image[:-2] + 2 * image[1:-1] + image[2:]
    across = image[:, :-2] + 2 * image[:, 1:-1] + image[:, 2:]
    return xp.sqrt((down[:, 2:] - down[:, :-2]) ** 2 + (across[2:] - across[:-2]) ** 2)


def residual_norm(xp, u, source):
    around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    return xp.sqrt(xp.sum((around - 4 * u[1:-1, 1:-1] - source[1:-1, 1:-1]) ** 2))


def reaction_diffusion(xp, u, v):
    def laplacian(w):
        return sum(xp.roll(w, n, axis=axis) for n in (1, -1) for axis in (0, 1)) - 4 * w

    growth = u * v * v
    return u + 0.16 * laplacian(u) - growth + 0.06 * (1 - u), v + 0.08 * laplacian(v) + growth


def lennard_jones(xp, points):
    squared = xp.sum((points[:, None] - points) ** 2, axis=-1) + 0.5
    sixth = 1 / (squared * squared * squared)
    return xp.sum(4 * (sixth * sixth - sixth))


def kernel_density(xp, samples, grid):
    return xp.mean(xp.exp(-0.5 * ((grid[:, None] - samples) / 0.1) ** 2), axis=1) / 0.2507


def nearest_centre(xp, points, centres):
    return xp.argmin(xp.sum((points[:, None, :] - centres) ** 2, axis=2), axis=1)


def cosine_similarity(xp, a, b):
    return xp.sum(a * b, axis=1) / xp.sqrt(xp.sum(a * a, axis=1) * xp.sum(b * b, axis=1))


def correlation(xp, x, y):
    x, y = x - xp.mean(x), y - xp.mean(y)
    return xp.sum(x * y) / xp.sqrt(xp.sum(x * x) * xp.sum(y * y))


def rescale(xp, x):
    low = xp.min(x)
    return (x - low) / (xp.max(x) - low)


def huber_loss(xp, x, y):
    error = xp.abs(x - y)
    return xp.mean(xp.where(error < 1, 0.5 * error * error, error - 0.5))


def grey_levels(xp, image):
    return (0.299 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2]) ** 0.45


def pooling(xp, x):
    images, rows, columns = x.shape
    return xp.max(xp.reshape(x, (images, rows // 2, 2, columns // 2, 2)), axis=(2, 4))


def symmetric_part(xp, a):
    return xp.tanh(0.5 * (a + a.T))


def logistic_map(xp, x):
    for _ in range(100):
        x = 2.9 * x * (1 - x)
    return x


def row_and_column_sums(xp, x):
    weights = xp.exp(x)
    return xp.sum(weights, axis=0), xp.sum(weights, axis=1)


def trapezoids(xp, y):
    return xp.sum(0.01 * (y[:, 1:] + y[:, :-1]) / 2, axis=1)


def cases(size):
    side, edge = math.isqrt(size) - 2, round(size ** (1 / 3))

    def rows(*shape):
        return max(1, size // math.prod(shape)), *shape

    shapes = {
        layer_norm: [rows(768), (768,)],
        rms_norm: [rows(5120), rows(5120), (5120,)],
        log_sum_exp: [rows(32000)],
        softmax_of_long_rows: [rows(50257)],
        softmax_of_short_rows: [rows(10)],
        masked_softmax: [rows(197, 197), (197, 197)],
        softmax_of_columns: [rows(1000)],
        batch_norm: [rows(64, 56, 56), (64, 1, 1)],
        rotary_embedding: [rows(500, 128), (500, 64)],
        adam_step: [(size // 2,)] * 4,
        haversine: [(size,)] * 2,
        heat_in_space: [(edge,) * 3],
        sobel: [(side, side)],
        residual_norm: [(side, side)] * 2,
        reaction_diffusion: [(side, side)] * 2,
        lennard_jones: [(side, 3)],
        kernel_density: [(10 * side,), (side // 10,)],
        nearest_centre: [(size // 160, 8), (20, 8)],
        cosine_similarity: [rows(300)] * 2,
        correlation: [(size,)] * 2,
        rescale: [(size,)],
        huber_loss: [(size,)] * 2,
        grey_levels: [rows(1000, 3)],
        pooling: [rows(112, 112)],
        symmetric_part: [(side, side)],
        lorenz_step: [rows(3)],
        logistic_map: [(size,)],
        row_and_column_sums: [(side, side)],
        trapezoids: [rows(101)],
    }
    return [
        Case(f"{function.__name__} {dtype}", function, uniform(dtype, *own, low=0))
        for dtype in ("float32", "float64")
        for function, own in shapes.items()
    ]
