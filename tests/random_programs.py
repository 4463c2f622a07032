"""Random programs, run on this namespace and on a NumPy model of it.

    python -m tests.random_programs --device webgpu --count 10000

Values stay small whole numbers, so every result must match bit for bit, the sign of zero included.
`random_statistics` covers the rest of the range.
"""

import argparse
import concurrent.futures
import contextlib
import multiprocessing
import random
import signal
import threading

import numpy as np

import tenferro_array_api as xp

from .alarms import ALARM, set_alarm
from .helpers import have_same_bits

# On both sides of the CPU's threshold for deferring, and of vector, pack and tile edges.
SHAPES = [(), (1,), (5,), (0, 3), (4, 4), (2, 3, 4), (63, 65), (32767,), (32768,), (128, 256)]
SHAPES += [(183, 183), (11000, 3), (2, 16400), (33, 32, 33), (2049, 17), (260, 260), (515, 515)]
SHAPES += [(1, 70001), (70001, 1), (70001, 2), (3, 70001)]
DTYPES = ["int8", "int32", "int64", "float32", "float64", "complex64"]
LIMIT = 100
MAX_SIZE = 300_000


def _mirror_rows(m, a, i):
    a[i] = -a[i - 1]
    a[-i] = a[i + 1]
    return a[i] + 1


def _shift_a_growing_slice(m, a, i):
    a[1 : i + 1] = -a[:i]
    return m.sum(a[i : i + 9], dtype=a.dtype) + 0


def _choose_neighbours(m, a, i):
    a[1:-1] = m.where(a[:-2] == 1, a[2:], -a[1:-1])
    a[0], a[-1] = a[1], 1
    return a[(i, *[0] * (a.ndim - 1))]


def _undo_an_update(m, a, i):
    step = a[i] * 2
    a[i:] += step
    a[i:] -= step
    return m.sum(step * step, dtype=a.dtype) == 0


BODIES = [_mirror_rows, _shift_a_growing_slice, _choose_neighbours, _undo_an_update]


def _clip(m, x, a, b):
    a[a > b] = 1
    return a


def _add_in_place(m, x, a, b):
    a += b
    return a


def _write_an_end(m, x, a, b):
    a[:1] = b[-1:]
    return a


# What programs do with two totals, which a GPU computes in their reduction's kernel.
SEQUELS = [_clip, _add_in_place, _write_an_end]
SEQUELS += [
    lambda m, x, a, b: a - b,
    lambda m, x, a, b: a[::-1] + b,
    lambda m, x, a, b: m.where(a > b, a, 2 - b),
    lambda m, x, a, b: a - m.max(b),
    lambda m, x, a, b: m.min(x - a, axis=1, keepdims=True) + b,
    lambda m, x, a, b: m.max(m.where(x > a, x, b)) + a,
]


class Program:
    """Holds pairs of our array and its model, which share memory in the same way."""

    def __init__(self, seed):
        self.rng, self.data = random.Random(seed), np.random.default_rng(seed)
        self.shapes, self.dtypes = self.rng.sample(SHAPES, 2), self.rng.sample(DTYPES, 2)
        self.pairs, self.values, self.outside, self.log = [], [], [], []

    def fresh(self, shape=None, dtype=None):
        shape = self.rng.choice(self.shapes) if shape is None else shape
        return np.asarray(self.data.integers(-3, 4, shape), dtype or self.rng.choice(self.dtypes))

    def pick(self, suits=lambda model: True):
        found = [pair for pair in self.pairs if suits(pair[1])]
        return self.rng.choice(found[-3:] if self.rng.random() < 0.6 else found) if found else None

    def partner(self, shape, suits=lambda model: True):
        """A pair that broadcasts to ``shape``; often a rearrangement of one that exists."""

        def fits(model):
            tail = shape[len(shape) - model.ndim :]
            return model.ndim <= len(shape) and all(n in (1, m) for n, m in zip(model.shape, tail))

        pair = self.pick(lambda model: fits(model) and suits(model))
        if pair is None:
            return None
        x, model = pair
        if model.ndim and self.rng.random() < 0.2:
            return x[::-1], model[::-1]
        return (x.T, model.T) if fits(model.T) and self.rng.random() < 0.3 else pair

    def keep(self, x, model, is_view=False):
        if not is_view:
            # As on a NumPy scalar, `asarray` gives an ordinary 0-d array.
            x, model = xp.asarray(x), np.array(model)
        assert (x.shape, x.dtype) == (model.shape, model.dtype)
        if model.size <= MAX_SIZE and np.abs(model).max(initial=0) <= LIMIT:
            self.pairs.append((x, model))

    def keep_total(self, x, model):
        """The sign of a zero depends on the order of the terms here, so both become +0."""
        self.keep(x + 0, model + 0)

    def index(self, shape):
        return tuple(self.rng.randrange(-extent, extent) for extent in shape)

    def key(self, shape):
        def item(extent):
            cut = self.rng.randint(0, min(3, extent))
            slices = [
                slice(None),
                slice(cut, None),
                slice(extent - cut),
                slice(1, -1),
                slice(None, None, -1),
            ]
            return self.rng.choice(
                [*slices, slice(cut, None, 2), cut if cut < extent else slice(None)]
            )

        return (*map(item, shape[: self.rng.randint(1, 3)]), ...)

    def create(self):
        model = self.fresh()
        if self.rng.random() < 0.3:
            return self.keep(xp.full(model.shape, 2, dtype=model.dtype), np.full_like(model, 2))
        return self.keep(xp.asarray(model, copy=True), model)

    def view(self):
        x, model = self.pick()
        key = self.rng.choice(
            [self.key(model.shape), (..., None), (None, ...)][: 1 + 2 * (model.ndim < 3)]
        )
        choices = [
            lambda a, m: a[key],
            lambda a, m: a.T,
            lambda a, m: m.broadcast_to(a, (2, *a.shape)),
        ]
        change = self.rng.choice(choices[: 2 + (0 < model.size and model.ndim < 3)])
        self.keep(change(x, xp), change(model, np), is_view=True)

    def convert(self):
        x, model = self.pick()
        dtype = model.dtype if model.dtype.kind == "c" else self.rng.choice(self.dtypes)
        if self.rng.random() < 0.5:
            return self.keep(xp.astype(x, dtype), model.astype(dtype))
        return self.keep(xp.reshape(x, x.shape[::-1], copy=True), model.reshape(model.shape[::-1]))

    def compute(self):
        x, model = self.pick()
        y, other = self.partner(model.shape) if self.rng.random() < 0.8 else (2, 2)
        name = self.rng.choice(["add", "subtract", "multiply", "where"])
        if name == "where":
            return self.keep(xp.where(x == 1, y, -x), np.where(model == 1, other, -model))
        return self.keep(getattr(xp, name)(y, x), getattr(np, name)(other, model))

    def chain(self):
        """Long enough to be cut."""
        x, model = self.pick()
        y, other = self.partner(model.shape, lambda other: other.dtype == model.dtype)
        for _ in range(self.rng.randint(1, 90)):
            x = (x + y) - y
        self.keep(x, (model + other) - other)

    def iterate(self):
        """A loop that watches its variable, by totals that it collects or by writes."""
        x, model = self.pick()
        if not model.ndim or not model.size:
            return
        log, model_log = x + 0, model + 0
        totals, key, logs = [], self.key(model.shape), self.rng.random() < 0.5
        for _ in range(self.rng.choice([4, 14])):
            x, model = 1 - x, 1 - model
            if logs:
                log[key], model_log[key] = x[key], model[key]
            else:
                total = model[key].sum(dtype=model.dtype) + 0
                totals.append((xp.sum(x[key], dtype=x.dtype), total))
        for pair in totals:
            self.check(pair)
        self.keep(x, model)
        self.keep(log, model_log)

    def reduce(self):
        x, model = self.pick()
        if model.ndim and model.size:
            names = [
                "sum",
                "cumulative_sum",
                *["max", "argmin", "sort"] * (model.dtype.kind != "c"),
            ]
            name, axis = self.rng.choice(names), self.rng.randrange(model.ndim)
            ours, theirs = getattr(xp, name)(x, axis=axis), getattr(np, name)(model, axis=axis)
            self.keep_total(ours, theirs)
            if name == "sum" and model.dtype.kind == "f":
                self.check((xp.mean(x, axis=axis), model.mean(axis) + 0))

    def centre(self):
        """A reduction that its own operand meets again."""
        x, model = self.pick()
        if model.ndim and model.size and model.dtype.kind != "c":
            options = {"axis": self.rng.choice([-1, -1, 0]), "keepdims": True}
            top, model_top = xp.max(x, **options), model.max(**options)
            self.keep_total(top, model_top)
            self.keep(x - (top - 1), model - (model_top - 1))

    def summarise(self):
        """Totals of rows and what follows from them, with nothing read in between."""
        pair = self.pick(lambda model: model.ndim == 2 and model.size and model.dtype.kind != "c")
        if pair is None:
            return
        pair = [a.T for a in pair] if self.rng.random() < 0.5 else pair
        totals = [
            [getattr(a, name)(axis=1, keepdims=True).astype(a.dtype) for a in pair]
            for name in self.rng.choices(["max", "min", "any"], k=2)
        ]
        for sequel in self.rng.choices(SEQUELS, k=self.rng.randint(1, 6)):
            operands = pair, *self.rng.choices(totals, k=2)
            totals.append([sequel(*given) for given in zip((xp, np), *operands)])
        for x, model in self.rng.sample(totals, 2):
            self.keep_total(x, model)

    def combine(self):
        x, model = self.pick()
        if not model.ndim or not model.size:
            return
        index, matrix = (
            self.data.integers(-len(model), len(model), len(model)),
            self.fresh((model.shape[-1], 2)),
        )
        axis = self.rng.choice([0, -1])
        function = self.rng.choice(
            [
                lambda a, m: a[m.asarray(index)],
                lambda a, m: a[a != 0],
                lambda a, m: m.concat([a, a[:1] + 1]),
                lambda a, m: a @ m.asarray(matrix) + 0,
                lambda a, m: a @ m.asarray(matrix[:, 0]) + 0,
                lambda a, m: m.roll(a, int(index[0]), axis=axis) - a,
                lambda a, m: m.stack([a, -a[::-1], a + 1], axis=axis),
                lambda a, m: m.take(a, m.asarray(index % a.shape[axis])[:50], axis=axis),
            ]
        )
        self.keep(function(x, xp), function(model, np))

    def write(self):
        pair = self.pick(lambda model: model.flags.writeable)
        if pair is None:
            return
        x, model = pair
        key = self.key(model.shape) if self.rng.random() < 0.6 else ...
        found = self.partner(model[key].shape, lambda other: other.dtype == model.dtype)
        y, other = found if found and self.rng.random() < 0.7 else (x[key], model[key])
        kind = self.rng.choice(["assign", "computed", "add", "mask", "indices"])
        if kind == "assign":
            x[key], model[key] = y, other.copy()
        elif kind == "computed":
            value, copy = -y, np.array(-other)
            x[key], model[key] = value, copy
            self.keep(value, copy)
        elif kind == "add" and np.abs(model[key] + other).max(initial=0) <= LIMIT:
            x[key] += y
            model[key] += other.copy()
        elif kind == "mask":
            x[key][y != x[key]] = 1
            model[key][other != model[key]] = 1
        elif model.ndim and model.size:
            axis = self.rng.randrange(model.ndim)
            before, index = (
                (slice(None),) * axis,
                self.data.integers(0, x.shape[axis], x.shape[axis]),
            )
            x[(*before, xp.asarray(index))], model[(*before, index)] = x, model.copy()

    def swap(self):
        pair = self.pick(lambda model: model.flags.writeable and model.size)
        if pair is not None:
            first, second = self.index(pair[1].shape), self.index(pair[1].shape)
            for a in pair:
                a[first], a[second] = a[second], a[first]

    def collect(self):
        """Elements and running totals, which no later write may change."""
        x, model = self.pick()
        if model.size:
            at = self.index(model.shape)
            element, number = x[at], model[at]
            for _ in range(self.rng.randint(1, 3)):
                self.values.append((element, number))
                element -= x[at]
                number = np.subtract(number, model[at])

    def sweep(self):
        """A body that repeats until it is compiled, on slices that move, grow and shrink."""
        pair = self.pick(lambda model: model.flags.writeable and model.ndim and len(model) > 2)
        if pair is None or not pair[1].size:
            return
        body, rounds = self.rng.choice(BODIES), self.rng.choice([3, 12, 40])
        kept = []
        for a, m in zip(pair, (xp, np)):
            kept.append([body(m, a, 1 + n % (len(a) - 2)) for n in range(rounds)])
        self.values += self.rng.sample([*zip(*kept)], 2)

    def interrupt(self):
        """A real signal while an array is computed. Its handler reads another, and raises."""
        if threading.current_thread() is not threading.main_thread():
            return
        (x, model), watched = self.pick(), self.pick()
        seen = []

        def handle(*_):
            seen.append(np.array(watched[0]))
            raise KeyboardInterrupt

        earlier = signal.signal(ALARM, handle)
        with contextlib.suppress(KeyboardInterrupt):
            try:
                set_alarm(self.rng.uniform(1e-6, 3e-4))
                self.check((xp.positive(x), model))
            finally:
                set_alarm(0)
        signal.signal(ALARM, earlier)
        assert all(have_same_bits(one, watched[1]) for one in seen)

    def share(self):
        """Memory that outside code writes later."""
        if xp.ones(()).device != "cpu":
            x, model = self.pick(lambda model: model.flags.writeable) or self.pick()
            return self.pairs.append((xp.from_dlpack(x), model))
        if self.rng.random() < 0.5 and (pair := self.pick(lambda model: model.flags.writeable)):
            return self.outside.append((np.asarray(pair[0]), pair[1]))
        host, model = (
            self.rng.choice(self.outside)
            if self.outside and self.rng.random() < 0.4
            else [None] * 2
        )
        if host is None:
            host = self.fresh()
            self.outside.append((host, model := host.copy()))
        return self.pairs.append((self.rng.choice([xp.asarray, xp.from_dlpack])(host), model))

    def write_outside(self):
        if self.outside:
            host, model = self.rng.choice(self.outside)
            host[...] = model[...] = self.fresh(host.shape, host.dtype)

    def drop(self):
        items = self.rng.choice([self.pairs, self.pairs, self.outside])
        if len(items) > (items is self.pairs):
            del items[self.rng.randrange(len(items))]

    def check(self, pair=None):
        x, model = pair or self.pick()
        key = self.key(model.shape) if pair is None and self.rng.random() < 0.5 else ...
        assert have_same_bits(np.array(x[key]), model[key])

    def run(self, steps=40):
        weights = {"create": 2, "view": 5, "convert": 2, "compute": 9, "chain": 0.5, "iterate": 0.5}
        weights |= {"reduce": 3, "centre": 2, "combine": 2, "write": 7, "share": 1}
        weights |= {"write_outside": 1, "drop": 5, "check": 2}
        weights |= {"swap": 2, "collect": 2, "sweep": 0.7, "interrupt": 0.3, "summarise": 1.5}
        self.create()
        for action in self.rng.choices(list(weights), weights.values(), k=steps):
            self.log.append(action)
            getattr(self, action)()
            if self.rng.random() < 0.002:
                xp.runtime.engine().reset_buffer_pool()
            if self.rng.random() < 0.00002:
                xp.runtime.engine().clear_runtime_caches()
        for pair in self.pairs + self.values:
            self.check(pair)


def failures(seeds, device):
    """A line for each program whose results differ from the model's."""
    found = []
    with xp.session(device):
        for seed in seeds:
            program = Program(seed)
            try:
                program.run()
            except Exception as error:
                found.append(f"seed {seed}, after {program.log[-3:]}: {error!r:.200}")
    return found


def main(find_failures, description):
    """The command line of a search over seeds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    batches = [seeds[start : start + 50] for start in range(0, len(seeds), 50)]
    failed, spawn = 0, multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(options.processes, spawn) as pool:
        for batch, found in zip(
            batches, pool.map(find_failures, batches, [options.device] * len(batches))
        ):
            failed += len(found)
            print(
                *found,
                f"{batch.stop - seeds.start} seeds, {failed} failed",
                sep="\n",
                flush=True,
            )
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main(failures, __doc__)
