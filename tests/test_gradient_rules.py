"""Each rule agrees with central differences, in both modes and at second order."""

import sys

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import _dtypes
from tenferro_array_api._core.primitive import Routine
from tenferro_array_api._gradients.linear import RULES
from tenferro_array_api._kernels import functions, reducers, totals
from tenferro_array_api._kernels.operation import Function, Rule

from .derivatives import check_derivatives, on_each_device, order_on, rows, sample


def at(ufunc, x, key, *terms):
    ufunc.at(x, key, *terms)
    return x


def assigned(x, key, value):
    x[key] = value
    return x


def draws():
    return xp.random.default_rng(0)


def with_gaps(x):
    return xp.where(xp.asarray(np.eye(*x.shape, dtype=bool)), np.nan, x)


# Of a matrix x with 3 rows and 4 columns, whose elements lie in (0.2, 0.8).
OF_ANY = """
xp.sum(x, 0); xp.mean(x, 1, keepdims=True); xp.prod(x); xp.prod(x.reshape(2, 3, 2), (0, 2))
xp.var(x, 1, ddof=1); xp.std(x, 0, keepdims=True); xp.linalg.vector_norm(x, axis=1); xp.max(x, 0)
xp.nanmean(with_gaps(x), 1); xp.nanvar(with_gaps(x), 1, ddof=1); xp.nanstd(with_gaps(x))
xp.cumsum(x, 1); xp.cumprod(x, 0); xp.cumprod(x.ravel()[1:]); xp.sort(x, 0); xp.partition(x.ravel(), 5)
xp.divide.accumulate(x, 1); xp.power.reduce(x); xp.add.reduceat(x, [0, 3, 1], 1)
xp.multiply.reduceat(x, [0, 3, 1], 1); at(xp.multiply, x, [0, 2, 0], x[1]); at(xp.sin, x, [1, 1])
at(xp.subtract, x, [0, 0], x[1:]); xp.subtract.reduce(x, 1, where=[True, False, True, True], initial=x[0, 0])
x @ x.T; x[[0, 0, 2]]; xp.roll(x, 1, 1); xp.prod(x[:, :0], 1) + xp.linalg.norm(x[:0]) + x[0, 0]
"""
OF_REALS = """
xp.min(x); xp.fmax.reduce(with_gaps(x)); xp.fmin.reduce(with_gaps(x), 1); xp.hypot.reduce(x)
xp.logaddexp.reduce(x, 1); xp.logaddexp2.reduce(x); xp.maximum.accumulate(x, 1); xp.logaddexp.accumulate(x)
xp.minimum.reduceat(x, [0, 2], 1); at(xp.maximum, x[0], [0, 0, 1, 0], x[1]); xp.cumsum(x, 0, complex)
xp.prod(x, 1, complex)
"""


# Of the 0-d arrays a and b, and of a vector v.
OF_SCALARS = """
xp.full(3, a); xp.full_like(v, a); xp.linspace(a, b, 4, retstep=True); xp.linspace(0, b, 3, endpoint=False)
xp.linspace(a * 1j, b, 3); xp.linspace(v, b, 3); xp.logspace(a, b, 3, base=b); xp.geomspace(a, b, 4)
xp.arange(a, 3, b / 2); xp.arange(b); xp.mgrid[a:b:3j, 0:1:a]; xp.r_[a, v, a:b:3j]; xp.clip(v, a, b / 3)
xp.pad(v, 1, constant_values=a); xp.pad(v, 2, "linear_ramp", end_values=(a, b)); xp.insert(v, 1, a)
xp.nan_to_num(v * [1, np.nan, np.inf, 1], nan=a, posinf=b); xp.sum(v, initial=a); xp.max(v, initial=b)
xp.interp(v, [0.3, 0.5], v[:2], a, b); xp.quantile(v, a); xp.diff(v, prepend=a); xp.ediff1d(v, a, [a, b])
xp.trapezoid(v, dx=a); xp.gradient(v, a); xp.histogram(v, 3, (a / 2, b), True, v); xp.select([v > 0.5], [v], a)
xp.piecewise(v, [v > 0.5], [a, xp.sin]); xp.var(v, mean=a); xp.average(v, weights=v * a); xp.polyint(v, k=a)
assigned(v, slice(2), [a, b]); assigned(v.flat, [0, 2], [a, b])[:]; (v.fill(a), v); (v.put([1], [a]), v)
(xp.fill_diagonal(m := xp.outer(v, v), a), m); (xp.copyto(v, a, where=v > 0.5), v); (xp.place(v, v > 0.5, [a, b]), v)
(v.resize(6, refcheck=False), v); xp.fromiter([a, b], float); xp.block([a, v]); xp.vectorize(divmod)(v, a)
xp.fromfunction(lambda i: i * a, (3,)); xp.poly1d([a, b])(v); xp.heaviside([0, 1], a)
draws().normal(a, b, 3); draws().uniform(a, b, 3); draws().lognormal(a, b); draws().exponential(v)
draws().laplace(a, b); draws().logistic(a, b); draws().gumbel(a, b); draws().rayleigh(b); draws().weibull(b)
draws().pareto(b); draws().power(b); draws().triangular(0, a, b); draws().wald(a, b); draws().vonmises(a, 2)
draws().multivariate_normal(v[:2], xp.diag(v[2:]) + a)
draws().gamma(2, b); draws().permutation(v); draws().choice(v, 5); draws().poisson(b) * a
"""
CASES = [(row, "float64") for row in rows(OF_ANY + OF_REALS)]
CASES += [(row, "complex128") for row in rows(OF_ANY)]


@on_each_device("case", CASES, 35, " of ".join)
def test_rule(device, case):
    check_derivatives(eval(f"lambda x: {case[0]}"), sample((3, 4), case[1]), order=order_on(device))


def defined(kind, package=xp):
    """The package's instances of a class, at the top of a module or in a tuple or dict there."""
    found = {}
    for name, module in sorted(sys.modules.items()):
        for value in vars(module).values() if name.startswith(package.__name__) else ():
            many = (
                value.values()
                if type(value) is dict
                else value
                if type(value) is tuple
                else [value]
            )
            found.update({one: None for one in many if isinstance(one, kind)})
    return list(found)


def float_operations(package):
    """Each elementwise function, for each kind of floats that it takes and gives."""
    for function in defined(Function, package):
        for dtype in _dtypes.float64, _dtypes.complex128:
            if dtype.kind in function.kinds:
                second = int if function.rule is Rule.SCALING else dtype
                if function.resolve((dtype, second)).dtype.kind in "fc":
                    yield function, dtype


OPERATIONS = [*float_operations(functions)]  # the special functions have their own table
# Those that do not take any floats for every operand.
AS_CALLED = {
    functions.ldexp: lambda x: functions.ldexp(x, 3),
    functions.round_to_fraction: lambda x, _: xp.round(x, 1),
    functions.round_to_unit: lambda x, _: xp.round(x, -1),
    functions.complex_pair: lambda a, b: functions.complex_pair(a, xp.real(b)),
    functions.divide_parts: lambda a, b: functions.divide_parts(a, xp.real(b)),
    functions.multiply_parts: lambda a, b: functions.multiply_parts(a, xp.real(b)),
    functions.where: lambda a, b, c: functions.where(xp.real(a) > 0.5, b, c),
    functions.overwrite: lambda a, b, c: functions.overwrite(a, xp.real(b) > 0.5, c),
}


@on_each_device("case", OPERATIONS, 60, lambda case: f"{case[0].name} of {case[1]}")
def test_elementwise_rule(device, case):
    function, dtype = case
    slopes = function.slopes
    # On both sides of 0 and of 1, so that some lie in each function's domain.
    points = [*sample((len(slopes), 4), dtype.name) + np.array([0, 0, 1, -1])]
    check_derivatives(AS_CALLED.get(function, function), *points, order=order_on(device))


@pytest.mark.parametrize("other", [2, 0.7, True, np.float32(1.5), np.arange(1, 5)], ids=repr)
def test_an_operand_that_is_a_number_or_whole(other):
    pairs = [f for f, dtype in OPERATIONS if len(f.slopes) == 2 and dtype.kind == "f"]
    with xp.session("cpu"):
        for f in [f for f in pairs if f not in AS_CALLED]:
            check_derivatives(lambda x, f=f: (f(x, other), f(other, x)), sample((4,)), order=1)


def test_every_elementwise_function_has_a_rule():
    assert [
        f.name for f, _ in float_operations(xp) if not any(s is not None for s in f.slopes)
    ] == []


def test_every_reduction_has_a_rule():
    of_floats = {name for function, name in reducers.NAMES.items() if function.slopes}
    assert {"max", "hypot"} < of_floats | totals.OF_NOTHING.keys() <= RULES.keys()


def test_every_routine_has_a_rule():
    rules = {"cumulative": "accumulate", "matmul": "contract", "reduceat": "equivalent"}
    rules |= {"sort": "take", "partition": "take", "correlate": "equivalent"}
    of_floats = {one.name for one in defined(Routine)} - {"argsort", "packbits", "unpackbits"}
    assert {rules.get(name, name) for name in of_floats} - RULES.keys() == set()


@on_each_device("row", rows(OF_SCALARS), 20)
def test_numbers_that_are_arguments(device, row):
    check_derivatives(eval(f"lambda a, b, v: {row}"), 0.3, 1.7, sample((4,)), order=1)
