"""Where the special functions are sampled, and their values there from mpmath.

`python -m tests.special_reference DEVICE DTYPE COUNT` prints our worst errors beside SciPy's.
"""

import functools
import sys

import mpmath as mp
import numpy as np
import scipy.special

import tenferro_array_api as xp


def _beta(a, b, x, upper=False):
    """By the textbook continued fraction, as mpmath's series stalls for large parameters."""
    if x > (a + 1) / (a + b + 2):
        return _beta(b, a, 1 - x, not upper)
    c, d, total, earlier, n = mp.mpf(1), mp.mpf(0), mp.mpf(1), 0, 0
    while n < 4 or n % 2 or abs(earlier / total - 1) > 1e-24:
        earlier = earlier if n % 2 else total
        n, m = n + 1, n // 2 + 1
        term = (-(a + m - 1) * (a + b + m - 1) if n % 2 else m * (b - m)) * x
        term /= (a + n - 1) * (a + n)
        d, c = 1 / (1 + term * d), 1 + term / c
        total /= c * d
    lower = x**a * (1 - x) ** b / (a * mp.beta(a, b)) * total
    return 1 - lower if upper else lower


def _gamma(a, x, upper):
    if a > 100:
        return _beta(a, mp.mpf(10) ** 40, x / mp.mpf(10) ** 40, upper)
    return mp.gammainc(a, *((x, mp.inf) if upper else (0, x)), regularized=True)


def _ndtri(p):
    start = scipy.special.ndtri(float(p))
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), (start, start + 1e-9), tol=1e-50)


def _stdtr(df, t):
    tail = _beta(df / 2, mp.mpf(0.5), df / (df + t * t)) / 2
    return 1 - tail if t > 0 else tail


EXACT = {
    "erf": mp.erf,
    "erfc": mp.erfc,
    "erfinv": mp.erfinv,
    "ndtr": mp.ncdf,
    "log_ndtr": lambda x: mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x)),
    "ndtri": _ndtri,
    "gammaln": lambda x: mp.loggamma(x).real,
    "psi": mp.digamma,
    "betaln": lambda a, b: mp.log(abs(mp.beta(a, b))),
    "gammainc": functools.partial(_gamma, upper=False),
    "gammaincc": functools.partial(_gamma, upper=True),
    "chdtrc": lambda df, x: _gamma(df / 2, x / 2, upper=True),
    "betainc": _beta,
    "stdtr": _stdtr,
    "fdtrc": lambda dfn, dfd, x: _beta(dfd / 2, dfn / 2, dfd / (dfd + dfn * x)),
    "expit": lambda x: 1 / (1 + mp.exp(-x)),
    "logit": lambda p: mp.log(p / (1 - p)),
    "xlogy": lambda x, y: x * mp.log(y),
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "entr": lambda x: -x * mp.log(x),
    "rel_entr": lambda x, y: x * mp.log(x / y),
}


def sample(name, dtype, count):
    """Operands, with ``count`` points in each of several regions."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    reach, digits = -np.log(info.tiny) - 8, -np.log10(info.eps) - 0.5

    def between(low, high):
        return rng.uniform(low, high, count)

    def decades(low, high):
        return 10 ** between(low, high)

    def signed(x):
        return x * rng.choice([-1, 1], count)

    def deviations():
        return signed(between(0, 1) ** 3 * np.sqrt(2 * reach))

    def around(a):
        return a, a * np.exp(deviations() / np.sqrt(a))

    def odds(a, b):
        return np.exp((deviations() * np.sqrt(1 / a + 1 / b)).clip(-12, 12))

    def shapes():
        ranges = [(-8, 1), (-1, 2.5), (2, 7)]
        return [(decades(*p), decades(*q)) for p in ranges for q in ranges]

    tiny, wide = np.exp(-between(0, reach)), np.exp(between(-reach, reach) / 2)
    near_one = 1 - decades(-digits, 0)
    if name in ("erf", "erfc", "ndtr", "log_ndtr", "expit"):
        edge = {"erf": 6, "erfc": np.sqrt(reach), "expit": reach}.get(name, np.sqrt(2 * reach))
        regions = [signed(tiny), between(-3, 3), between(-edge, edge), signed(decades(0, 9))]
    elif name in ("erfinv", "ndtri", "logit", "entr"):
        regions = [tiny, near_one, between(0, 1), 0.5 + signed(decades(-digits, -1))]
    elif name in ("gammaln", "psi"):
        roots = rng.choice([1, 2, 1.4616321449683623], count) + signed(decades(-digits, 0))
        regions = [signed(tiny), wide, between(0, 12), roots, -between(0, 3), -decades(0, 3)]
    elif name == "betaln":
        regions = [*shapes(), (between(-20, 20), between(-20, 20))]
    elif name in ("gammainc", "gammaincc", "chdtrc"):
        regions = [(decades(-12, 1), decades(-6, 2)), (between(0, 4), between(0, 6))]
        regions += [(decades(-3, 1), tiny), (decades(-1, 2), between(0, reach))]
        regions += [around(decades(0, 2.5)), around(decades(2, 8))]
        # Where the method changes sides.
        a, shift = decades(-6, 4), 1 + signed(decades(-digits, 0))
        regions.append((a, a + shift * (2 if name == "chdtrc" else 1)))
    elif name == "betainc":
        regions = [(a, b, 1 / (1 + b / a * odds(a, b))) for a, b in shapes()]
        regions += [(a, b, (a + 1) / (a + b + 2)) for a, b in shapes()[:6]]
        regions += [(decades(-2, 1), decades(-2, 2), x) for x in (tiny, near_one, between(0, 1))]
    elif name == "fdtrc":
        regions = [(2 * a, 2 * b, odds(a, b)) for a, b in shapes()]
    elif name == "stdtr":
        regions = [(decades(-3, 2), signed(decades(-8, 8))), (decades(0, 3), between(-4, 4))]
        regions += [(decades(2, 12), deviations()), (decades(2, 12), between(-3, 3))]
    else:
        regions = [(wide, wide * near_one), (decades(-3, 3), wide), (between(0, 2), between(0, 2))]
    return [x.astype(dtype) for x in np.hstack([np.atleast_2d(region) for region in regions])]


@functools.cache
def cases(name, dtype, count):
    """Operands and exact values, but for those that the dtype's normal numbers cannot hold."""
    operands, info = sample(name, dtype, count), np.finfo(dtype)
    estimate = np.abs(getattr(scipy.special, name)(*(x.astype(float) for x in operands)))
    operands = [x[(estimate > info.tiny * 100) & (estimate < info.max)] for x in operands]
    with mp.workdps(100 if len(operands) > 1 else 60):
        exact = [float(EXACT[name](*map(mp.mpf, map(float, row)))) for row in zip(*operands)]
    return operands, np.array(exact)


def errors(name, dtype, count, namespace=xp.special, array=xp.asarray):
    """Relative, in machine epsilons. Absolute near the zeros that come from cancellation."""
    operands, exact = cases(name, dtype, count)
    actual = np.asarray(getattr(namespace, name)(*map(array, operands)))
    assert actual.dtype == dtype
    cancels = name == "betaln" or (name in ("gammaln", "psi") and operands[0] < -1)
    return np.abs(actual - exact) / np.maximum(np.abs(exact), cancels) / np.finfo(dtype).eps


COMPLEX = {
    "erf": mp.erf,
    "erfc": mp.erfc,
    "ndtr": lambda z: mp.erfc(-z / mp.sqrt(2)) / 2,
    "psi": mp.digamma,
}


@functools.cache
def complex_cases(name, dtype, count):
    """Around 0 and psi's root, beside both axes, and far out along the diagonals."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)

    def ring(low, high):
        return 10 ** rng.uniform(low, high, count) * np.exp(2j * np.pi * rng.random(count))

    line, far = rng.normal(size=(2, count)) * [[5], [1e-9]], 10 ** rng.uniform(1, 12, count)
    regions = [ring(-25, -1), ring(-1, 0.5), ring(0.3, 1.5), 1.4616321449683623 + ring(-12, -1)]
    regions += [line[0] + 1j * line[1], line[1] + 1j * line[0], far + 1j * (far + line[0] / far)]
    z = np.hstack(regions).astype(dtype)
    with mp.workdps(70):
        exact = np.array([complex(COMPLEX[name](mp.mpc(complex(point)))) for point in z])
    fits = (abs(exact) > info.tiny / info.eps) & (abs(exact) < info.max / 2)
    return z[fits], exact[fits]


def complex_errors(name, dtype, count, namespace=xp.special, array=xp.asarray):
    """Relative to the magnitude, in machine epsilons. Absolute among psi's roots on the left."""
    z, exact = complex_cases(name, dtype, count)
    actual = np.asarray(getattr(namespace, name)(array(z)))
    assert actual.dtype == dtype
    cancels = name == "psi" and z.real < 0
    return np.abs(actual - exact) / np.maximum(np.abs(exact), cancels) / np.finfo(dtype).eps


if __name__ == "__main__":
    device, dtype, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
    is_complex = np.dtype(dtype).kind == "c"
    measure = complex_errors if is_complex else errors
    with xp.session(device):
        for name in COMPLEX if is_complex else EXACT:
            ours, theirs = (
                measure(name, dtype, count),
                measure(name, dtype, count, scipy.special, np.asarray),
            )
            operands = (complex_cases if is_complex else cases)(name, dtype, count)[0]
            where = np.asarray(operands)[..., ours.argmax()].tolist()
            print(f"{name:10} {ours.max():8.1f} SciPy {theirs.max():12.1f}   ours at {where}")
