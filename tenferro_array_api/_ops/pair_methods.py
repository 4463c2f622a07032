"""Which method contracts a pair of tensors."""

from __future__ import annotations

import math

from .. import _layout
from .._dtypes import DType
from .._engines.engine import Engine
from . import networks
from .terms import MAX_SIZE, Term

SKINNY = 8  # rows and columns of a matrix that one kernel applies to a large tensor
SKINNY_SIZE = 1 << 15  # elements of that tensor, below which its kernel is not worth compiling
PLAIN_TERMS = 1 << 16  # that BLAS adds up accurately enough
_SKINNY_INTERLEAVED = 4  # on a CPU, if its vectors must be sorted out by shuffles
_MATRIX_LABELS = 3
_FUSED_AXES = 4  # that a fused kernel crosses well, once neighbours are merged
# A skinny or fused kernel takes the host longer than a network's, which so many terms make up for.
_FUSED_TERMS = 1 << 15
_FUSED_TERMS_ON_GPU = 1 << 23  # but for dot products, whose operands are often still to be computed
_SMALL_SIDE = 64  # of results for which BLAS has no use for threads, while our kernel has
_KERNEL_TERMS = 1 << 22  # of a stack of those, or of long sums into one, that is worth compiling it
_FUSED_SIDE = 3  # of a result of long sums: beyond it a fused kernel rereads too much
_BLAS_TERMS = 1 << 27  # from here on BLAS is the best for what it can read in place


class Choice:
    """``volumes`` are those of the batch, the rows, the columns and the summed axes.

    Products of matrices keep to BLAS and to fused kernels where they can: the one needs no compiler,
    and the other joins the work around it.
    """

    def __init__(
        self,
        op: str,
        a: Term,
        b: Term,
        volumes: tuple[int, int, int, int],
        dtype: DType,
        engine: Engine,
    ) -> None:
        self._a, self._b, self._volumes, self._engine = a, b, volumes, engine
        batch, m, n, _ = volumes
        self._extent = dict(zip(a.labels + b.labels, a.layout.shape + b.layout.shape))
        self._terms, sizes = math.prod(volumes), (a.layout.size, b.layout.size, batch * m * n)
        self._fits_network = networks.take(dtype) and 0 < min(sizes) <= max(sizes) <= MAX_SIZE
        has_few_labels = len(self._extent) <= _MATRIX_LABELS + (batch > 1)
        self._is_of_matrices = op in ("matmul", "vecdot") or (op == "gradient" and has_few_labels)

    def method(self, is_aligned: bool) -> str:
        """``is_aligned``: the larger operand's fastest axis is the result's too."""
        (batch, m, n, k), engine = self._volumes, self._engine
        is_free = self._fits_network and not self._is_of_matrices
        is_dot = m == n == 1 or len(self._extent) < _MATRIX_LABELS
        fewest = _FUSED_TERMS_ON_GPU if engine.is_gpu and not is_dot else _FUSED_TERMS
        if is_free and self._terms < fewest:
            return "network"
        widest = SKINNY if is_aligned or engine.is_gpu else _SKINNY_INTERLEAVED
        if batch == 1 < k and max(min(m, n), k) <= widest and max(m, n) * k >= SKINNY_SIZE:
            return "fused" if self._is_brief() else "skinny"
        is_tiny = max(m, n) <= engine.tiny_matrix
        is_stack = is_tiny and k <= engine.tiny_matrix and batch > 1
        is_covariance = is_tiny and k >= PLAIN_TERMS and not engine.is_gpu
        if is_covariance and min(m, n) > _FUSED_SIDE and self._outruns_blas():
            return "network"
        if min(m, n, k) == 1 or is_stack or is_covariance:
            return "network" if is_free and not self._fuses_well() else "fused"
        return "fused" if self._is_brief() else "matmul"

    def _is_brief(self) -> bool:
        is_product = min(self._volumes[1:]) > 1 and len(self._extent) <= _layout.MAX_RANK
        return is_product and self._terms <= self._engine.brief_product

    def _outruns_blas(self) -> bool:
        _, m, n, _ = self._volumes
        return self._fits_network and max(m, n) <= _SMALL_SIDE and self._terms >= _KERNEL_TERMS

    def _fuses_well(self) -> bool:
        sides = sorted((self._a, self._b), key=lambda term: -term.layout.size)
        large, small = (term.strides() for term in sides)
        order = sorted(self._extent, key=lambda n: (-abs(large.get(n, 0)), -abs(small.get(n, 0))))
        strides = [tuple(side.get(label, 0) for label in order) for side in (large, small)]
        shape = tuple(self._extent[label] for label in order)
        return len(_layout.merge_axes(shape, strides)) <= _FUSED_AXES

    def prefers_network_to_gemm(self, is_in_place: bool) -> bool:
        """Our kernels never transpose an operand, but they would copy one that has gaps."""
        if not (self._fits_network and is_in_place):
            return self._fits_network
        if not all(networks.gapless(x.layout).equals(x.layout) for x in (self._a, self._b)):
            return False
        reasons = self._is_of_matrices, self._terms >= _BLAS_TERMS
        if self._engine.is_gpu:
            return not all(reasons)
        return self._outruns_blas() or not any(reasons)
