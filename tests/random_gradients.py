"""Random programs with views, writes, loops and branches, against central differences.

    python -m tests.random_gradients --device webgpu --count 1000

A program is a list of statements on square matrices. Its functions are smooth and its masks are
fixed, so that differences are a fair reference.
"""

import random

import numpy as np

import tenferro_array_api as xp

from . import random_programs
from .derivatives import check_derivatives

# The larger ones are fused and parked, and the largest are rebuilt when written.
SIDES = [*[3, 4, 5, 8] * 4, 40, 190, 190, 370]
NESTED_EVERY = 8  # seeds, since the second order takes ten times as long
MATRICES = "abc"


class Writer:
    """Of a program's source."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.side, self.is_complex = self.rng.choice(SIDES), self.rng.random() < 0.35

    def span(self, length):
        step = self.rng.choice([1, 1, -1, 2] if 2 * length <= self.side else [1, 1, -1])
        reach = abs(step) * (length - 1)
        low = self.rng.randrange(self.side - reach)
        if step < 0:
            return f"{low + reach}:{low - 1 if low else ''}:-1"
        return f"{low}:{low + reach + 1}:{step}"

    def matrix(self):
        name = self.rng.choice(MATRICES)
        return self.rng.choice(
            [name, name, f"{name}.T", f"{name}[::-1]", f"{name}.reshape(-1)[::-1].reshape(n, n)"]
        )

    def positions(self, shape):
        """Along the first axis, with many repeats or with some."""
        return f"{self.rng.choice(['few', 'spread'])}[:{shape[0]}] % {shape[0]}"

    def view(self, shape):
        matrix, pick = self.matrix(), self.rng.randrange(self.side)
        if len(shape) == 2:
            whole = [matrix] * 2 * (shape == (self.side,) * 2)
            return self.rng.choice([f"{matrix}[{', '.join(map(self.span, shape))}]", *whole])
        if not shape:
            return f"{matrix}[{pick}, {self.rng.randrange(self.side)}, ...]"
        span = self.span(shape[0])
        diagonal = f"{self.rng.choice(MATRICES)}.reshape(-1)[:: n + 1][{span}]"
        return self.rng.choice([f"{matrix}[{pick}, {span}]", f"{matrix}[{span}, {pick}]", diagonal])

    def value(self, shape, depth=2):
        """An expression that has this shape, and is about as large as its operands."""
        if not depth or self.rng.random() < 0.25:
            return self.view(shape)
        x, y = (self.value(shape, depth - 1) for _ in range(2))
        smaller = self.value(shape[self.rng.randint(0, len(shape)) :], depth - 1)
        choices = [
            f"({x} * {smaller})",
            f"(({x} - {y}) / 2)",
            f"({x} / (1 + xp.real({y}) ** 2))",
            f"bounded({x})",
            f"xp.conj({x})",
            f"({x}.real * {y} + {x}.imag)",
            f"xp.broadcast_to({smaller}, {shape})",
            f"xp.where(fixed{self.window(shape)}, {x}, {smaller})",
            f"({x} * xp.mean({y}) + xp.var({y}) / 4)",
            f"again({x}, {y} * 1)",
            f"squared({x})",
            f"({x} * {self.matrix()}[1, 2])",
        ]
        if shape:
            choices += [
                f"{x}[{self.positions(shape)}]",
                f"xp.roll({x}, 1, -1)",
                f"(xp.cumsum({x}, 0) / {shape[0]})",
                f"xp.concat([{x}[1:], {y}[:1]])",
                f"({self.view((shape[0], 2))} @ {self.value((2, *shape[1:]), depth - 1)} / 2)",
                f"({x} - xp.mean({y}, -1, keepdims=True))",
            ]
        return self.rng.choice(choices)

    def window(self, shape):
        return f"[{', '.join([*map(self.span, shape), *['0'] * (2 - len(shape))])}]"

    def shape(self):
        lengths = [self.side, self.side, self.side - 1, self.side - 1, self.side // 2, 2]
        return tuple(self.rng.choice(lengths) for _ in range(self.rng.choice([0, 1, 2, 2, 2])))

    def write(self):
        shape, name = self.shape(), self.rng.choice(MATRICES)
        target, value = self.view(shape), self.value(shape)
        mask, part = f"fixed{self.window(shape)}", self.rng.choice(["real", "imag"])
        part = part if self.is_complex else "real"
        choices = [
            f"{target}[...] = {value}",
            f"{target}[...] = {self.view(shape)}",
            f"{target}[...] = {self.value(shape[1:])}",
            f"{target}[...] = 0.5",
            f"{target}[...] {self.rng.choice('+-*')}= {value}",
            f"xp.multiply({value}, {self.view(shape)}, out={target}, where={mask})",
            f"{target}.{part}[...] += xp.real({value})",
            f"held = {target}; {name}[...] = bounded({name}); held *= {value}",
            f"held = {value}; {target}[...] = 0.25; {self.view(shape)}[...] += held",
            f"{name} = xp.array({self.value((self.side,) * 2)}, dtype=a.dtype, order='C')",
            f"{name} = {self.rng.choice(MATRICES)}",
            f"{name} = xp.full((n, n), 0.5, dtype=a.dtype)",
            f"xp.synchronize({name})",
            f"held = xp.vjp(lambda u: bounded(u * {target}), {value})[1]; "
            f"{target}[...] = {self.value(shape)}; {self.view(shape)}[...] = held({value})[0]",
            f"{target}[...] = xp.jvp(lambda u: bounded(u * {target}), [{value}], [{target}])[1]",
            f"{name}[...] = bounded({self.matrix()})",
        ]
        if shape:
            repeated = self.positions(shape)
            choices += [
                f"{target}[{mask}] = ({value})[{mask}]",
                f"{target}[{mask}] *= {self.value(())}",
                f"{target}[{mask}] = {self.value(())}",
                f"{target}[{repeated}] = {value}",
                f"{target}[{repeated}] += {value}",
                f"{target}.{part}[{repeated}] = xp.real({value})",
                f"xp.add.at({target}, {repeated}, {value} / n)",
                f"xp.multiply.at({target}, spread[:{shape[0]}] % {shape[0]}, 1 + {value} / n)",
            ]
        return self.rng.choice(choices)

    def statements(self):
        kind, name = self.rng.random(), self.rng.choice(MATRICES)
        if kind < 0.1:
            row = f"{name}[i] = bounded({name}[i - 1] * {self.value((self.side,))})"
            return ["for i in range(1, 3):", f"    {row}", f"    {self.write()}"]
        if kind < 0.2:
            test = f"if xp.real({self.value(())}) > 0.123:"
            return [test, f"    {self.write()}", "else:", f"    {self.write()}"]
        return [self.write()]

    def source(self):
        lines = [line for _ in range(self.rng.randint(2, 8)) for line in self.statements()]
        lines.append(f"return a, b, c, {self.value(self.shape())}, {self.matrix()}.imag")
        return "\n    ".join(["def program(a, b):", "c = xp.ones_like(a)", *lines])


def bounded(x):
    return x / xp.sqrt(1 + xp.real(x * xp.conj(x)))


@xp.checkpoint
def again(x, y):
    y *= bounded(y)
    return x * y


squared = xp.custom_vjp(lambda x: x * x)
squared.defvjp(lambda x: (squared(x), x), lambda x, g: (2 * g * xp.conj(x),))


def check(writer, source, seed):
    rng, n = np.random.default_rng(seed), writer.side
    names = {"xp": xp, "n": n, "bounded": bounded, "again": again, "squared": squared}
    names["fixed"] = xp.asarray(rng.random((n, n)) < 0.5)
    names["few"], names["spread"] = (xp.asarray(rng.integers(0, end, n)) for end in (2, n))
    exec(source, names)
    real, imag = rng.uniform(-0.7, 0.7, (2, 2, n, n))
    points = real + 1j * imag if writer.is_complex else real
    check_derivatives(names["program"], *points, order=1 if (seed + 1) % NESTED_EVERY else 2)


def failures(seeds, device):
    found = []
    for seed in seeds:
        writer = Writer(seed)
        source = writer.source()
        try:
            with xp.session(device):
                check(writer, source, seed)
        except Exception as error:
            found.append(f"seed {seed}, side {writer.side}: {error!r:.300}\n{source}")
    return found


if __name__ == "__main__":
    random_programs.main(failures, __doc__)
