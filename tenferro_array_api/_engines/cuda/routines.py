"""Products by cuBLAS, and factorizations and transforms of dense CuPy arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cufft
from cupy_backends.cuda.libs import cublas

from ..._dtypes import DType, float16, summed
from ..._layout import Layout
from ..cache import Cache
from ..engine import View

PREFIX = {"f": "s", "d": "d", "F": "c", "D": "z"}  # of a BLAS or LAPACK routine, by dtype

# CUDA_R_16F, CUBLAS_COMPUTE_32F and CUBLAS_GEMM_DEFAULT.
_HALF_TYPE, _SINGLE_SUMS, _ANY_ALGORITHM = 2, 68, -1
_NO_NARROW_SUMS = 16  # CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION


def new_handle() -> int:
    """By default cuBLAS may add up the parts of a long float16 product in float16."""
    handle = int(cublas.create())
    cublas.setMathMode(handle, _NO_NARROW_SUMS)
    return handle


def address_of(view: View) -> int:
    return int(view.buffer.block.address + view.offset * view.dtype.itemsize)


def _for_blas(stack: Layout) -> tuple[int, tuple[int, int]]:
    """cuBLAS reads columns, so it sees our rows as a transpose and computes Cᵀ = Bᵀ Aᵀ."""
    (_, rows, columns), (between, down, across) = stack.shape, stack.strides
    if across == 1 or columns == 1:
        return cublas.CUBLAS_OP_N, (max(down, columns), between)
    return cublas.CUBLAS_OP_T, (max(across, rows), between)


@functools.cache
def _factors(dtype: DType) -> tuple[np.ndarray, int, int]:
    """One and zero in host memory, and their addresses."""
    factors = np.array([1, 0], dtype)
    return factors, factors.ctypes.data, factors.ctypes.data + dtype.itemsize


def fit(*stacks: Layout) -> bool:
    """Whether cuBLAS can count their extents and strides."""
    return all(max(*stack.shape, *stack.strides[1:]) < 2**31 for stack in stacks)


def product(
    dtype: DType, left: Layout, right: Layout, target: Layout
) -> Callable[[int, int, int, int], None] | None:
    """It takes a handle and the three stacks' addresses. None if cuBLAS cannot multiply them."""
    (batch, m, n), k = target.shape, left.shape[2]
    if dtype.kind not in "fc" or not fit(left, right):
        return None
    (a_way, of_a), (b_way, of_b), (_, of_c) = map(_for_blas, (left, right, target))
    one, zero = _factors(summed(dtype))[1:]

    def multiply_halves(handle: int, a: int, b: int, c: int) -> None:
        factors = b, _HALF_TYPE, *of_b, a, _HALF_TYPE, *of_a
        result = c, _HALF_TYPE, *of_c, batch, _SINGLE_SUMS, _ANY_ALGORITHM
        cublas.gemmStridedBatchedEx(handle, b_way, a_way, n, m, k, one, *factors, zero, *result)

    if dtype is float16:
        return multiply_halves
    gemm = getattr(cublas, f"{PREFIX[dtype.char]}gemmStridedBatched")

    def multiply(handle: int, a: int, b: int, c: int) -> None:
        gemm(handle, b_way, a_way, n, m, k, one, b, *of_b, a, *of_a, zero, c, *of_c, batch)

    return multiply


_AS_IN_NUMPY = "cholesky det eig eigh eigvals eigvalsh inv qr slogdet solve svd"
FACTORIZATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(cupy.linalg, name) for name in _AS_IN_NUMPY.split()},
    "svdvals": functools.partial(cupy.linalg.svd, compute_uv=False),
}


_FFT_TYPES = {  # in single and double precision
    "fft": (cufft.CUFFT_C2C, cufft.CUFFT_Z2Z),
    "ifft": (cufft.CUFFT_C2C, cufft.CUFFT_Z2Z),
    "rfft": (cufft.CUFFT_R2C, cufft.CUFFT_D2Z),
    "irfft": (cufft.CUFFT_C2R, cufft.CUFFT_Z2D),
}


def unscaled_fft(plans: Cache, name: str, length: int, rows: Any, target: Any) -> None:
    """With a plan from our cache: CuPy's is the user's, and there is one for each thread."""
    kind = _FFT_TYPES[name][rows.dtype.char in "dD"]
    plan = plans.get(cufft.Plan1d, length, kind, rows.size // rows.shape[-1])
    plan.fft(rows, target, cufft.CUFFT_INVERSE if name[0] == "i" else cufft.CUFFT_FORWARD)
