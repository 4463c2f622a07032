"""Whole tensor networks. Every library follows the same path, which is found beforehand.

The peers run a prepared opt_einsum expression. We run one `einsum` call, or in the cases named
"in pairs" that same expression.
"""

import functools
import itertools
import math
import random

import numpy as np
import opt_einsum

import tenferro_array_api

from .case import Case


class Network:
    def __init__(self, seed=0):
        self.terms, self.output, self.extents = [], [], []
        self.random = random.Random(seed)

    def label(self, low, high=None):
        self.extents.append(self.random.randint(low, high or low))
        return len(self.extents) - 1

    def add(self, *labels):
        self.terms.append(labels)

    @functools.cached_property
    def shapes(self):
        return [tuple(self.extents[label] for label in term) for term in self.terms]

    @functools.cached_property
    def expression(self):
        *terms, output = (
            "".join(map(opt_einsum.get_symbol, t)) for t in (*self.terms, self.output)
        )
        return f"{','.join(terms)}->{output}"

    @functools.cached_property
    def path(self):
        """Each trial has a fixed seed, and sets of integers have the same order in every process."""
        search, terms = opt_einsum.RandomGreedy(max_repeats=8), [*map(frozenset, self.terms)]
        return search(terms, frozenset(self.output), dict(enumerate(self.extents)))

    @functools.cached_property
    def in_pairs(self):
        return opt_einsum.contract_expression(self.expression, *self.shapes, optimize=self.path)

    def inputs(self, dtype):
        """Of magnitudes that leave the result near 1."""
        rng = np.random.default_rng(0)
        summed = math.prod(n for label, n in enumerate(self.extents) if label not in self.output)
        mean = math.exp(-math.log(summed) / len(self.terms))
        arrays = [rng.uniform(0, 2 * mean, shape) for shape in self.shapes]
        if np.dtype(dtype).kind == "c":
            arrays = [a * np.exp(0.3j * rng.standard_normal(a.shape)) for a in arrays]
        return [a.astype(dtype) for a in arrays]


def chain(count, low, high):
    net = Network()
    labels = [net.label(low, high) for _ in range(count + 1)]
    for pair in itertools.pairwise(labels):
        net.add(*pair)
    net.output = [labels[0], labels[-1]]
    return net


def overlap(sites, low, high):
    """Of two matrix product states."""
    net = Network()
    physical = [net.label(2, 6) for _ in range(sites)]
    for _ in range(2):
        bonds = [[], *([net.label(low, high)] for _ in range(sites - 1)), []]
        for site, (left, right) in zip(physical, itertools.pairwise(bonds)):
            net.add(*left, site, *right)
    return net


def _mera_state(net, wires, low, high):
    while len(wires) > 2:
        inner = [net.label(low, high) for _ in wires]
        for n in range(1, len(wires), 2):
            pair = n, (n + 1) % len(wires)
            net.add(*(wires[at] for at in pair), *(inner[at] for at in pair))
        wires = [net.label(low, high) for _ in inner[::2]]
        for n, wire in enumerate(wires):
            net.add(inner[2 * n], inner[2 * n + 1], wire)
    net.add(*wires)


def mera(sites, physical, low, high, is_closed):
    """A binary MERA's state vector, or the overlap of two."""
    net = Network()
    wires = [net.label(*physical) for _ in range(sites)]
    for _ in range(1 + is_closed):
        _mera_state(net, wires, low, high)
    net.output = [] if is_closed else wires
    return net


def circuit(rows, columns, depth, is_diagonal):
    """One amplitude. Diagonal two-qubit gates keep their wires, which become hyperedges."""
    net = Network()
    wires = {place: net.label(2) for place in np.ndindex(rows, columns)}
    for wire in wires.values():
        net.add(wire)
    for layer in range(depth):
        down, parity = layer % 2, layer // 2 % 2
        for r, c in list(wires):
            pair = (r, c), (r + down, c + 1 - down)
            if pair[1] not in wires or (r if down else c) % 2 != parity:
                continue
            old = [wires[place] for place in pair]
            wires.update({place: net.label(2) for place in pair})
            new = [wires[place] for place in pair]
            for term in (old, *zip(old, new)) if is_diagonal else (old + new,):
                net.add(*term)
    for wire in wires.values():
        net.add(wire)
    return net


def sentences(words, hidden, batch, is_balanced):
    """The likelihoods of a batch under a tree of hidden states, and a second tree beside it."""
    net = Network()
    net.output = [net.label(batch)]
    leaves = [(net.label(hidden), net.label(hidden)) for _ in range(words)]
    for pair in leaves:
        token = net.label(7, 11)
        net.add(*net.output, token)
        net.add(token, *pair)
    for side in range(2):
        level = [pair[side] for pair in leaves[side * is_balanced :] + leaves[: side * is_balanced]]
        while len(level) > 2:
            parent = net.label(hidden)
            net.add(level[0], level[1], parent)
            level = [*level[2:], parent] if is_balanced else [parent, *level[2:]]
        net.add(*level)
    return net


def markov_field(side, states, batch):
    """The partition function on a grid with diagonals. A batch has its own field at each site."""
    net = Network()
    net.output = [net.label(batch)] if batch else []
    sites = {place: net.label(states) for place in np.ndindex(side, side)}
    for (r, c), site in sites.items():
        net.add(*net.output, site)
        for other in ((r + 1, c), (r, c + 1), (r + 1, c + 1)):
            if other in sites:
                net.add(site, sites[other])
    return net


NETWORKS = {
    "chain of small matrices": ("float64", chain, 300, 2, 16),
    "chain of matrices": ("float64", chain, 100, 16, 400),
    "MPS, bonds to 12": ("complex128", overlap, 150, 2, 12),
    "MPS, bonds to 128": ("float64", overlap, 100, 8, 128),
    "open MERA": ("float64", mera, 16, (2, 3), 4, 12, False),
    "closed MERA": ("float64", mera, 32, (2, 4), 2, 6, True),
    "circuit": ("complex128", circuit, 4, 5, 20, False),
    "circuit of diagonal gates": ("complex64", circuit, 4, 5, 15, True),
    "sentences, 4 states": ("float64", sentences, 22, 4, 2000, False),
    "sentences, 12 states": ("float32", sentences, 5, 12, 1000, True),
    "Markov field": ("float64", markov_field, 10, 3, 0),
    "batch of Markov fields": ("float32", markov_field, 6, 3, 500),
}


def _whole(net, xp, *arrays):
    if xp is tenferro_array_api:
        return xp.einsum(net.expression, *arrays, optimize=net.path)
    return net.in_pairs(*arrays)


def _in_pairs(net, xp, *arrays):
    return net.in_pairs(*arrays)


def cases(size):
    for name, (dtype, make, *options) in NETWORKS.items():
        net = make(*options)
        inputs = functools.partial(net.inputs, dtype)
        for suffix, run in (("", _whole), (", in pairs", _in_pairs)):
            function = functools.partial(run, net)
            yield Case(name + suffix, function, inputs, only=("numpy", "cupy", "torch"))
