"""Rules of one's own and checkpoints, in the forms that programs call them."""

import concurrent.futures
import dataclasses
import functools
import operator
import threading

import numpy as np
import pytest

import tenferro_array_api as xp
from tenferro_array_api import errors


def with_rule(function, backward, **options):
    custom = xp.custom_vjp(function, **options)
    custom.defvjp(lambda *args, **kwargs: (function(*args, **kwargs), None), backward)
    return custom


def forward(function):
    return lambda x: xp.jvp(function, (x,), (1.0,))[1]


def test_a_rule_gets_keywords_and_defaults_by_position(device):
    f = with_rule(lambda x, y=2.0, *, shift=0: x * y + shift, lambda _, g: (7 * g, 9 * g))
    assert xp.grad(lambda a: f(x=a))(1.0).item() == 7
    value, slope = xp.value_and_grad(lambda a: f(3.0, shift=5, y=a))(1.0)
    assert (value.item(), slope.item()) == (8, 9)


@pytest.mark.parametrize("function", [xp.sin, functools.partial(xp.multiply, 2), max])
def test_a_rule_for_a_function_that_is_not_plain(device, function):
    f = xp.custom_vjp(function)
    f.defvjp(lambda x: (x, None), lambda _, g: (7 * g,))
    assert xp.grad(f)(1.0).item() == 7


def test_a_rule_on_an_empty_view(device):
    f = with_rule(lambda x: x, lambda _, g: (7 * g,))
    assert xp.grad(lambda x: f(x[:0]).sum() + x[0])(xp.ones(2)).tolist() == [1, 0]


def test_a_function_with_a_rule_never_writes_its_argument(device):
    doubled = with_rule(lambda x: x.__imul__(2), lambda _, g: (2 * g,))

    def f(x):
        return xp.sum(doubled(x) + x)

    assert f(xp.ones(2)).item() == xp.value_and_grad(f)(xp.ones(2))[0].item() == 6


def test_a_rule_reads_a_fixed_array_as_it_was(device):
    scaled = with_rule(lambda by, x: by * x, lambda by, _, g: (by * g,), nondiff_argnums=[0])

    def f(x):
        by = xp.full(2, 3.0)
        y = scaled(by, x)
        by[0] = 0
        return y.sum()

    assert xp.grad(f)(xp.ones(2)).tolist() == [3, 3]
    with pytest.raises(errors.InvalidArgumentError, match="negative"):
        xp.custom_vjp(f, nondiff_argnums=[-1])


@pytest.mark.parametrize("inner", [xp.grad, forward])
def test_an_inner_derivative_of_what_a_function_closes_over(device, inner):
    def through(wrap):
        return xp.value_and_grad(lambda a: inner(lambda w: wrap(lambda a: a * a * w)(a))(1.0))(3.0)

    assert [x.item() for x in through(xp.checkpoint)] == [9, 6]
    with pytest.raises(errors.MissingDerivativeError, match="as an argument"):
        through(lambda function: with_rule(function, lambda _, g: (g,)))


def test_checkpoint_notices_a_loops_variable_that_has_moved_on(device):
    def f(weights):
        y = 2 * weights[0]
        for weight in weights:
            y = xp.checkpoint(lambda y: y * weight)(y)  # noqa: B023
        return y

    with pytest.raises(errors.InvalidArgumentError, match="other arrays"):
        xp.grad(f)([1.0, 1.0])


def test_checkpoints_overlap_in_threads(device):
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    @xp.checkpoint
    def square(x, began, may_end):
        began.set()
        assert may_end.wait(30)
        return x * x

    def f(x):
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            first = pool.submit(square, x, first_began, second_began)
            assert first_began.wait(30)
            second = pool.submit(square, x, second_began, first_ended)
            y = first.result()
            first_ended.set()
            return y + second.result()

    assert xp.grad(f)(3.0).item() == 12


@pytest.mark.parametrize("work", [operator.imul, xp.multiply])
def test_checkpoint_refuses_work_in_another_thread(device, work):
    def f(x, weights):
        return xp.checkpoint(lambda y: pool.submit(work, y, weights).result())(x).sum()

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with pytest.raises(errors.InvalidArgumentError, match="thread"):
            xp.grad(f, (0, 1))(xp.ones(2), xp.ones(2))


def test_threads_pull_through_one_checkpoint(device):
    sevenfold = with_rule(lambda x: x, lambda _, g: (7 * g,))
    pull = xp.vjp(xp.checkpoint(lambda x: sevenfold(sevenfold(x))), 1.0)[1]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: pull(float(n))[0].item(), range(40)))
    assert found == [49 * n for n in range(40)]


def test_an_object_that_may_hide_arrays_is_refused(device):
    holder = dataclasses.make_dataclass("Holder", ["x"])
    with pytest.raises(errors.DTypeError, match="got Holder"):
        xp.grad(lambda x: x * xp.stop_gradient(holder(x)).x)(3.0)
    with pytest.raises(errors.DTypeError, match="got Holder"):
        xp.grad(lambda held: held.x)(holder(3.0))
    assert xp.stop_gradient(["name", 1, np.float32(2), None]) == ["name", 1, 2, None]


def test_a_tuple_whose_class_needs_more_than_its_items(device):
    class Outcome(tuple):
        def __new__(cls, statistic, error):
            return super().__new__(cls, (statistic, error))

    slopes = forward(lambda x: Outcome(x * x, -x))(3.0)
    assert [slope.item() for slope in slopes] == [6, -1]


def test_argnums_as_an_array(device):
    assert [g.item() for g in xp.grad(xp.multiply, np.arange(2))(2.0, 3.0)] == [3, 2]
