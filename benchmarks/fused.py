"""Workloads of many elementwise operations and reductions, in plain Array API code.

The size is that of the largest array that the source describes.
"""

import math

from .case import Case, uniform


def normal_cdf(xp, x):
    """Abramowitz and Stegun 26.2.17."""
    t = 1 / (1 + 0.2316419 * xp.abs(x))
    series = t * (
        0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    )
    tail = xp.exp(-0.5 * x * x) * series * (1 / math.sqrt(2 * math.pi))
    return xp.where(x > 0, 1 - tail, tail)


def black_scholes(xp, spot, strike, years, rate=0.02, volatility=0.3):
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * xp.exp(-rate * years)
    call = spot * normal_cdf(xp, d1) - discounted * normal_cdf(xp, d1 - spread)
    return call, call - spot + discounted


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def softmax(xp, x):
    powers = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return powers / xp.sum(powers, axis=1, keepdims=True)


def standardise(xp, x):
    return (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)


def kmeans_distances(xp, points, centres):
    return xp.sum((points[:, None, :] - centres) ** 2, axis=2)


def jacobi(xp, u, source):
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - source[1:-1, 1:-1])


def nbody(xp, x, y, z, mass):
    dx, dy, dz = (c[None, :] - c[:, None] for c in (x, y, z))
    squared = dx * dx + dy * dy + dz * dz + 0.01
    pull = mass / (squared * xp.sqrt(squared))
    return tuple(xp.sum(pull * d, axis=1) for d in (dx, dy, dz))


def orbits(xp, real, imag):
    """Where each has got to, and in how many steps."""
    x, y, count = xp.zeros_like(real), xp.zeros_like(real), xp.zeros_like(real)
    for _ in range(20):
        xx, yy = x * x, y * y
        inside = xx + yy <= 4
        x, y = xp.where(inside, xx - yy + real, x), xp.where(inside, 2 * x * y + imag, y)
        count = count + xp.astype(inside, count.dtype)
    return x, y, count


def mandelbrot(xp, real, imag):
    return orbits(xp, real, imag)[2]


def cases(size):
    side = math.isqrt(size)
    for dtype in ("float32", "float64"):
        for function, inputs in (
            (black_scholes, uniform(dtype, size, size, size, low=0.5, high=2)),
            (gelu, uniform(dtype, size, low=-4, high=4)),
            (softmax, uniform(dtype, (size // 1024, 1024), low=-4, high=4)),
            (standardise, uniform(dtype, (size // 128, 128))),
            (kmeans_distances, uniform(dtype, (size // 512, 16), (32, 16))),
            (jacobi, uniform(dtype, (side, side), (side, side))),
            (nbody, uniform(dtype, side, side, side, side)),
            (mandelbrot, uniform(dtype, size, size, low=-1.5, high=1.5)),
        ):
            yield Case(f"{function.__name__} {dtype}", function, inputs)
