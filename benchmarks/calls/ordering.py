"""Sorting, searching, sets, logic and packed bits."""

TIMED = """
np.partition(v, N // 3)[N // 3]; np.partition(x, 2)[:, 2]; np.partition(v, [3, N // 2])[[3, N // 2]]
v[np.argpartition(v, N // 3)[N // 3]]; np.argpartition(x, 0)[:, 0]; np.lexsort((v, d)); np.sort_complex(z)
np.where(m); np.argwhere(m); np.flatnonzero(m); np.unique(v); np.unique(d); np.unique(d, True, True, True)
np.unique(v, return_inverse=True); np.unique(i, axis=0); np.unique(d[: N // 20 * 2].reshape(-1, 2), axis=0)
np.isin(d, p); np.isin(q, q[::2] * 3); np.isin(v, w[:S]); np.intersect1d(v, v[::2]); np.union1d(v, w)
np.setdiff1d(v, v[::2]); np.setxor1d(v, v[::2]); np.isclose(x, y, 0.1); np.allclose(x, x); np.array_equal(x, y)
np.array_equiv(x, r); np.isposinf(x); np.isneginf(x); np.iscomplex(z); np.isreal(z); np.packbits(m)
np.packbits(m, 1); np.packbits(i); np.unpackbits(e); np.unpackbits(e, 0)
"""
UNTIMED = """
np.sort(x, 0, "stable"); np.sort(a=i, axis=None); np.argsort(i, None, "mergesort"); np.argsort(i, 0, stable=True)
np.partition(n, (0, -2), 0)[[0, -2]]; np.sort(np.partition(i, 4, None, "introselect")[:4]); np.partition(z, p)
np.sort(np.argpartition(x, [1, 3], axis=0)[:3], 0); np.lexsort(i[:3]); np.lexsort([i, m], 0); np.sort_complex(r)
np.sort_complex(e); np.searchsorted(u, x, "right"); np.searchsorted(a=r, v=0.5, sorter=np.argsort(r)); np.nonzero(a=i)
np.argwhere(c > 0.5); np.argwhere(x[0, 0]); np.flatnonzero(i.T > 30); np.unique(n, return_counts=True)
np.unique(n, True, equal_nan=False); np.unique(i, return_inverse=True); np.sort(np.unique(m, sorted=False))
np.unique(m[:, :3], True, True, True, 0); np.unique(c > 0.001, True, True, True, axis=1); np.unique(i[:0], axis=0)
np.isin(i, [3, 4], invert=True); np.isin(e, j, False, True, kind="table"); np.isin(x, y[0], kind="sort")
np.isin(element=i - 20, test_elements=e); np.intersect1d(i, j * 2, return_indices=True); np.intersect1d(q, p, True)
np.union1d(i, [0.5]); np.setdiff1d(q, p, True); np.setdiff1d(i, j * 2); np.setxor1d(q, p + 1, assume_unique=True)
np.setxor1d(i[:0], j[:0]); np.isclose(n, n, equal_nan=True); np.isclose(i, j, atol=r * 9); np.isclose(f, 0.5, 0.3, 0)
np.isclose(z, x, rtol=1); np.isclose(1 / (m * 1.0), np.inf); np.allclose(n, n); np.allclose(n, n, 0, 0, True)
np.array_equal(n, n, equal_nan=True); np.array_equal(x, r); np.array_equal(h, h.tolist()); np.array_equiv(x, h)
np.array_equiv(o, 0); np.isposinf(g / o, m); np.isneginf(g / o, out=o); np.isposinf(i); np.iscomplex(x); np.isreal(i)
np.packbits(i > 9, 0, "little"); np.packbits(m[:0], axis=1); np.unpackbits(e, 1, 11, "little")
np.unpackbits(e, count=-3); np.unpackbits(e[:1], 0, 12)
"""
