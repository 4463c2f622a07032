"""The functions, operators and kinds of indexing of the Array API standard."""

TIMED = """
np.abs(x); np.acos(x); np.acosh(x + 1); np.add(x, y); np.asin(x); np.asinh(x); np.atan(x); np.atan2(x, y)
np.atanh(x); np.bitwise_and(i, j); np.bitwise_invert(i); np.bitwise_left_shift(i, j); np.bitwise_or(i, j)
np.bitwise_right_shift(i, j); np.bitwise_xor(i, j); np.ceil(x); np.conj(z) * 2; np.copysign(x, y); np.cos(x)
np.cosh(x); np.divide(x, y); np.equal(x, y); np.exp(x); np.expm1(x); np.floor(x); np.floor_divide(x, y)
np.greater(x, y); np.greater_equal(x, y); np.hypot(x, y); np.imag(z) * 2; np.isfinite(x); np.isinf(x)
np.isnan(x); np.less(x, y); np.less_equal(x, y); np.log(x); np.log10(x); np.log1p(x); np.log2(x)
np.logaddexp(x, y); np.logical_and(m, k); np.logical_not(m); np.logical_or(m, k); np.logical_xor(m, k)
np.maximum(x, y); np.minimum(x, y); np.multiply(x, y); np.negative(x); np.nextafter(x, y); np.not_equal(x, y)
np.positive(z) * 2; np.pow(x, y); np.real(z) * 2; np.reciprocal(x); np.remainder(x, y); np.round(x)
np.sign(x); np.signbit(x); np.sin(x); np.sinh(x); np.sqrt(x); np.square(x); np.subtract(x, y); np.tan(x)
np.tanh(x); np.trunc(x)
x + y; x * 2.0; -x; x < y; x ** 2; x ** 2.5; x // y; x % y; i // 7; i % j; i ** 3; i & j; ~m
x + x[0]; x + x[:, :1]; x + i; z * z; z / (z + 1); abs(z); np.exp(z); np.where(m, x, y); np.clip(x, 0.2, 0.7)
np.astype(x, np.float32); np.astype(x * 9, np.int32); np.astype(i, np.float64); np.asarray(x, copy=True)
np.zeros_like(x); np.ones_like(x); np.full_like(x, 3); np.tril(x); np.triu(x)
np.arange(N, device=v.device); np.eye(S, dtype=x.dtype, device=x.device)
np.linspace(0, 1, N, dtype=v.dtype, device=v.device)
np.meshgrid(x[0], y[0])[0] + 0
np.sum(x); np.sum(x, axis=0); np.sum(x, axis=1); np.prod(x * 0 + 1, axis=1); np.mean(x); np.mean(x, axis=0)
np.max(x); np.min(x, axis=0); np.max(x, axis=1); np.std(x); np.var(x, axis=0); np.var(x, axis=1); np.sum(i)
np.argmax(x); np.argmin(x, axis=0); np.argmax(x, axis=1); np.any(m, axis=1); np.all(m, axis=0); np.count_nonzero(m)
np.cumulative_sum(v); np.cumulative_sum(x, axis=0); np.cumulative_prod(x * 0 + 1, axis=1); np.diff(x)
np.sort(v); np.sort(x); np.sort(x, axis=0); np.argsort(v); np.argsort(x); np.sort(i)
np.searchsorted(np.sort(x[0]), y); np.sort(np.unique_values(i)); np.unique_counts(i)[1]; np.unique_inverse(i)[1]
np.isin(i, j[0] * 2); np.nonzero(m)[1]
np.concat([x, y]); np.concat([x, y], axis=1); np.stack([x, y], axis=-1); np.roll(x, 3, axis=1)
np.tile(x[0], (x.shape[0], 1))
np.repeat(x, 2, axis=0); np.repeat(x, 2, axis=1); np.repeat(v, q % 3); np.flip(x) + 0; np.reshape(x.T, (-1,))
np.take(v, q); np.take(x, p, axis=0); np.take(x, p, axis=1); np.take_along_axis(x, j % x.shape[1], axis=1)
x[m]; x[m[:, 0]]; x[p]; v[q]; x[p, p]; x[1:, ::2] + 0
assign(x, m, 1.0); assign(x, m, y[m]); assign(x, p, y); assign(v, q, 2.0); assign(x, (slice(1, None),), y[1:])
a @ a; x @ y[0]; s @ s; np.vecdot(x, y); np.tensordot(a, a, axes=((0,), (0,))); np.linalg.outer(x[0], y[0])
np.linalg.vector_norm(x); np.linalg.matrix_norm(x); np.linalg.trace(x); np.linalg.cross(s[:, 0, :3], s[:, 1, :3])
np.linalg.inv(a); np.linalg.inv(s); np.linalg.solve(a, a); np.linalg.det(s); np.linalg.slogdet(a)[1]
np.linalg.cholesky(a); np.linalg.cholesky(s); abs(np.linalg.qr(a)[1]); np.linalg.eigh(a)[0]; np.linalg.svdvals(a)
np.linalg.matrix_power(a, 3); np.linalg.pinv(a); np.linalg.matrix_rank(a)
np.fft.fft(z); np.fft.ifft(z, axis=0); np.fft.rfft(x); np.fft.irfft(z); np.fft.fftn(z); np.fft.fftshift(x)
"""
UNTIMED = """
np.broadcast_arrays(x, r); np.broadcast_shapes((S, 1), (3,)); np.matrix_transpose(s); np.unstack(s[:3], axis=1)
np.unique_all(i); np.linalg.diagonal(s, offset=1); np.linalg.matmul(a, b)
np.linalg.matrix_transpose(s); np.linalg.tensordot(a, b, axes=1); np.linalg.vecdot(x, y, axis=0)
np.sort(np.linalg.eigvals(s[:3]).real); np.sort(np.linalg.eig(s[:3]).eigenvalues.real)
"""
