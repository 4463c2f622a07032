"""Making arrays."""

TIMED = """
np.array(x); np.array(x, np.float32, order="F"); np.array([x, y]); np.copy(x); np.copy(x.T); np.copy(x.T, "C")
np.ascontiguousarray(x.T); np.asfortranarray(x); np.asarray_chkfinite(x); np.require(x.T, np.float32, "C")
np.full_like(x, r); np.zeros_like(x.T); np.identity(S); np.tri(S); np.diag(r); np.diagflat(t, 1)
np.linspace(r, r + 1, S); np.logspace(0, 2, N); np.geomspace(1, 9, N); np.indices((S, S)); np.vander(r)
np.fromfunction(lambda row, column: row * column / 7, (S, S))
"""

UNTIMED = """
np.array([[1, 2], [3, 4]], ndmin=3); np.array(3); np.array([1, 2.5], "f4"); np.array(range(4)); np.array([])
np.array([x[0, 0], x[1, 1], 2]); np.array([f[0, 0], f[1, 1]]); np.array([f[0, 0], 2.0]); np.array((m[0, 0], True))
np.array([[x[0, 0], 1], (2, z[0, 1])]); np.array([[x, y], [i, j]], np.float32); np.array([r, numpy.ones(S), [1] * S])
np.array([i[0, 0], 7], np.uint8); np.array([x.sum(), y.sum()]); np.array([x[:0], y[:0]]); np.sum([x, y], axis=0)
np.array(x, copy=False) is x; np.array(x, copy=None) is x; np.array(x) is x; np.asanyarray(x) is x
np.asarray(x, float, "C") is x; np.asarray(a=i, dtype=float); np.asarray([1, 2], like=x)
[np.isfortran(np.array(one, order=order)) for one in (x, x.T, x.T[::2]) for order in "CFAK"]
[np.isfortran(np.ones_like(one, order=order)) for one in (x, x.T, x.T[::2]) for order in "CFAK"]
np.isfortran(np.zeros((2, 3), order="F")); np.isfortran(np.eye(3, order="F")); np.ascontiguousarray(3)
np.require(x, requirements=["C", "W", "A"]) is x; np.require(x[1:], requirements="O")
np.zeros(3, int); np.ones((2, 3), bool, "F"); np.empty([2, 3], complex).shape; np.zeros(3, like=x); np.zeros(())
np.full((2, 3), [1, 2, 3]); np.full((2, S), r, np.float32); np.full(2, numpy.float32(1)); np.full(3, 1.5, int)
np.zeros_like(x, int, shape=(2, 3)); np.ones_like([r, r]); np.full_like(i, 2.5, shape=4); np.empty_like(x, bool).shape
np.eye(3, 4, 1, int); np.eye(N=3, M=2, k=-1); np.identity(2, bool); np.tri(3, 5, 1, int); np.tri(3, k=-1)
np.arange(1, 9, 2, float); np.arange(stop=3); np.arange(start=1, stop=3); np.arange(0, 1, 0.25)
np.linspace(0, 1); np.linspace(0, 1, 5, False, True); np.linspace(0, 1, 1, retstep=True)
np.linspace(0, 9, 4, dtype=int)
np.linspace(r, 2, 4, axis=1, retstep=True); np.linspace([0, 1], [[1], [2j]], 3); np.linspace(f[0, 0], f[0, 1], 4)
np.linspace(i[0], 50, 3, dtype=int, axis=-1); np.linspace(r, r, 0); np.linspace(start=1, stop=2, num=3)
np.logspace(0, 3, 4, False, 2, np.float32); np.logspace(0, 1, 3, base=r, axis=1); np.logspace(r, 2, 3, base=[[2], [3]])
np.geomspace(-1, -1000, 4); np.geomspace(1j, 1000j, 4, False); np.geomspace(r, 5, 3, axis=1); np.geomspace(1, 2, 1)
np.geomspace(-1 + 0j, 1, 5); np.geomspace(1, 2, 0); np.geomspace(1, 8, 4, dtype=np.float32)
np.meshgrid(r, h, sparse=True); np.meshgrid(r, h, p[:2], indexing="ij", copy=False); np.meshgrid(t, [1, 2])
np.indices((2, 3), float, True); np.indices(()); np.fromfunction(lambda row, more: row + more, (3,), dtype=int, more=2)
np.diag(x, 1); np.diag(r, -2); np.diag(v=h); np.tril(x, 1); np.triu(m=c, k=-1); np.triu(r)
np.vander(h, 3, True); np.vander(p[:3]); np.vander(h, 0); np.vander(f[0], 2)
"""
