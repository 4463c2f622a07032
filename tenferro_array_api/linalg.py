"""Linear algebra on matrices and stacks of them."""

from numpy.linalg import LinAlgError  # the base of ours, so it catches SciPy's too

from ._extensions.exponential import expm
from ._extensions.linalg import lstsq, lu, solve_triangular, svd_truncated
from ._numpy.linalg import cond, multi_dot, norm, tensorinv, tensorsolve
from ._standard.linalg import (
    cholesky,
    cross,
    det,
    diagonal,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    matrix_norm,
    matrix_power,
    matrix_rank,
    outer,
    pinv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
    trace,
    vector_norm,
)
from ._standard.linear_algebra import matmul, matrix_transpose, tensordot, vecdot

__all__ = [name for name in dir() if not name.startswith("_")]
