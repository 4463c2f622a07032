"""Products, `linalg` and `fft`, in NumPy's forms."""

TIMED = """
np.dot(v, w); np.dot(x, r); np.dot(a, b); np.vdot(z, z); np.inner(a, b); np.outer(r, u)
np.matvec(s, s[:, 0]); np.vecmat(r, x); np.kron(t, t); np.kron(x[::2, ::2], y[:2, :2]); np.trace(x)
np.cross(s[:, 0, :3], s[:, 1, :3]); np.einsum("ij,ij->i", x, y)
np.linalg.norm(x); np.linalg.norm(x, axis=1); np.linalg.norm(v, 1); np.linalg.norm(v, 3)
np.linalg.norm(x, np.inf); np.linalg.cond(b); np.linalg.cond(b, 1); np.linalg.multi_dot([a, b, b[:, :3]])
np.linalg.tensorinv(b, 1); np.linalg.tensorsolve(b, a[0]); np.linalg.svd(b, compute_uv=False)
np.linalg.svd(a, hermitian=True).S; abs(np.linalg.qr(b, "r")); np.linalg.eigvalsh(b, "U")
np.linalg.pinv(a, hermitian=True); np.linalg.matrix_rank(b, 0.5); np.linalg.lstsq(b, a[0])[:]
np.linalg.lstsq(x[:, : S // 8 + 1], r, rcond=None)[:]
np.fft.fft2(x); np.fft.ifft2(z); np.fft.rfft2(x); np.fft.irfft2(z)
"""

UNTIMED = """
np.dot(2, x); np.dot(f, 2.0); np.dot(i, j); np.dot(m, k); np.dot(c, c[0, 0]); np.dot(c, c[:2].mT)
np.dot(c[0, 0], c.mT)
np.dot(x, y, o); np.dot(h, [1, 2, 3, 4, 5]); np.dot(numpy.arange(5), h); np.dot(x[:, :0], y[:0]); np.dot(z[0], z[1])
np.vdot(i, x.T); np.vdot(h[0], h[1]); np.inner(z, z[0]); np.inner(c[:2], c[:3]); np.inner(h, 2); np.inner(2, c)
np.outer(t, h); np.outer(r, p, out=o); np.outer(h[:0], h); np.outer(m[0], k[0]); np.outer(3, h)
np.matmul(x, y, out=o); np.matmul(i, j, o); np.matmul(f, f, dtype=np.float64)
np.matmul(x, y, dtype=np.float32); np.matmul(s.T, s.T, axes=[(0, 1), (1, 0), (0, 1)])
np.matvec(x, r); np.matvec(z, y[:3], out=None); np.matvec(x, y, out=o); np.vecmat(z[:2], x); np.vecmat(s[:, 0], s)
np.vecdot(z, x, axis=0); np.vecdot(x, y, keepdims=True); np.vecdot(x, y, axis=0, keepdims=True)
np.vecdot(x, y, out=o[0]); np.vecdot(x, y, axes=[0, 1]); np.vecdot(i, j, dtype=np.float64)
np.tensordot(x, y); np.tensordot(h, h, 0); np.tensordot(x, y, (0, 1)); np.tensordot(a=x, b=y, axes=[[0, 1], [1, 0]])
np.kron(h, t); np.kron(t, h); np.kron(h, h); np.kron(2, i); np.kron(t.T, z[:2, :3].T); np.kron(h[:0], t)
np.kron(s[:2], t)
np.cross(h[:3], [1, 2, 3])
np.cross(x[:3], y[:3], axis=0); np.cross(x[:3], y[:, :3], axisa=0, axisc=0); np.cross(x[:3], y[:3], 0, 0)
np.trace(c); np.trace(c, 1, 2, 0); np.trace(e, -1); np.trace(m); np.trace(i, dtype=np.float32)
np.trace(s, 0, 1, 2, None, s[:, 0, 0].copy())
np.einsum("ij,jk", x, y, out=o); np.einsum("ij,jk", i, j, out=o); np.einsum("ij->i", e, dtype=np.int64)
np.einsum("ij,j", x, r, dtype=np.float32, casting="same_kind"); np.einsum("ij,jk", x, y, order="F")
np.einsum(x, [0, 1], y, [1, 2], [2, 0], order="C"); np.einsum(s, [..., 0, 0], [...]); np.einsum("i,->i", h, 2.0)
np.einsum("ij,jk,k", x, y, r, optimize=True); np.einsum("ij,jk,k", a, b, a[0], optimize=False)
np.einsum("ij,jk", m, k)
np.einsum("ij,jk,k", x, y, r, optimize=("greedy", 10**6)); np.einsum_path("ij,jk,k", x, y, r)
np.einsum("ij,jk,k", x, y, r, optimize=np.einsum_path(x, [0, 1], y, [1, 2], r, [2], optimize="optimal")[0])
np.linalg.norm(c); np.linalg.norm(i); np.linalg.norm(m); np.linalg.norm(z, keepdims=True); np.linalg.norm(h[0])
[np.linalg.norm(g[0], order) for order in (0, 1, -1, 2, -2, 0.5, np.inf, -np.inf)]
[np.linalg.norm(b, order) for order in (None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)]
np.linalg.norm(c, 1, (2, 0), True); np.linalg.norm(c, None, (0, 1)); np.linalg.norm(i, 1, 0, True)
np.linalg.norm(h[:0])
[np.linalg.cond(s[:9], order) for order in (None, 2, -2, "fro", 1, -1, np.inf, -np.inf)]
np.linalg.cond(x[:5, :3]); np.linalg.cond(b * 0); np.linalg.cond(s[:2] * [[[1]], [[0]]], 1)
np.linalg.cond(b * np.nan, 1)
np.linalg.multi_dot([r, x, y, u]); np.linalg.multi_dot([r, x, y]); np.linalg.multi_dot([x, y])
np.linalg.multi_dot([x, y, g], out=o)
np.linalg.multi_dot([x[:1], y[:, :1], x[:1], u])
np.linalg.tensorinv(s[0].reshape(2, 2, 4)); np.linalg.tensorsolve(s[0].reshape(4, 2, 2), h[:4])
np.linalg.tensorsolve(s[0].reshape(2, 2, 4), h[:4], axes=(0, 1))
np.linalg.svd(i[:5], False, False); np.linalg.svd(s[:9] - 9, compute_uv=False, hermitian=True)
[(found.U * found.S) @ found.Vh for found in [np.linalg.svd(s[0] - 9, hermitian=True)]]
abs(np.linalg.qr(x[:, :4], mode="r")); abs(np.linalg.qr(i[:3], "r")); np.linalg.qr(x[:0], "r")
np.linalg.qr(g[:6, :4], "raw"); np.linalg.qr(z[:3, :5], "raw"); np.linalg.qr(s[:2], "raw")
np.linalg.eigh(z[:5, :5], "U").eigenvalues; abs(np.linalg.eigh(a=z[:5, :5], UPLO="U")[1])
np.linalg.eigvalsh(i[:5, :5])
np.linalg.pinv(i[:4], 0.2); np.linalg.pinv(s[:2], rcond=[0.1, 0.9]); np.linalg.pinv(z[:, :3], rtol=1e-9)
np.linalg.matrix_rank(i[:5], tol=200); np.linalg.matrix_rank(s[:2], [0, 9], True); np.linalg.matrix_rank(h)
np.linalg.matrix_rank(h * 0)
np.linalg.lstsq(x[:, :3], y[:, :2])[:]; np.linalg.lstsq(x[:3], h[:3])[:]; np.linalg.lstsq(i[:, :2], p, -1)[:]
np.linalg.lstsq(z[:, :2], r)[:]
np.linalg.lstsq(x[:, :3], r, 0.9)[:]; np.linalg.lstsq(x[:, :0], r)[:]; np.linalg.lstsq(f[:, :2], f[0])[:]
np.linalg.solve(a=i[:4, :4], b=j[0, :4]); np.linalg.solve(f[:2, :2], e[0, :2]); np.linalg.inv(i[:4, :4])
np.linalg.det(i[:4, :4])
np.linalg.matrix_power(i[:4, :4], n=3); np.linalg.matrix_power(i[:4, :4], -2); np.linalg.slogdet(a=i[:4, :4])
np.fft.fft(i, 8, 0, "ortho"); np.fft.ifft(a=m, n=5); np.fft.rfft(e, None, 0); np.fft.irfft(i, 7)
np.fft.hfft(i, 9, 0); np.fft.ihfft(i, 5)
np.fft.fft(x, out=z); np.fft.ifft(z, out=z); np.fft.irfft(z, S, out=o); np.fft.fftn(x, None, (0,), None, z)
np.fft.fft2(x, out=z)
np.fft.fftn(x, (4, 5), (0, 1), "forward"); np.fft.ifftn(z[:6, :6], axes=(0, 0)); np.fft.rfftn(i, (4, 6), (1, 0))
np.fft.irfftn(x, (4, 7), (0, 1))
np.fft.fft2(s[:3]); np.fft.ifft2(f, (4, 6)); np.fft.rfft2(i, None, (1, 0), "ortho"); np.fft.irfft2(z, s=(5, 6))
np.fft.fftshift(x, 0); np.fft.ifftshift(i, (0, 1)); np.fft.fftfreq(S, 0.1); np.fft.rfftfreq(n=S, d=2)
"""
