"""Reading and writing by index, loops over elements, and the user's own functions."""

TIMED = """
np.take(v, q + 5, mode="wrap"); np.take(x, p - 2, 0, o, "clip"); np.put(x, q, w); np.put(x.T, q, h)
np.put_along_axis(x, j % S, 0.5, 1); np.putmask(x, m, y); np.putmask(x, m, h); np.place(x, m, h); np.fill_diagonal(x, r)
np.choose(i % 3, [x, y, 0]); np.choose(i % 5, h); np.select([m, k], [x, y], -1); np.compress(m[0], x, 1)
np.extract(m, x)
x[np.ix_(p, p)]; np.ravel_multi_index((i, j), (40, 40)); np.unravel_index(q, (S, S)); np.tril_indices(S)
np.triu_indices_from(x, 1); np.mask_indices(S, np.triu); np.piecewise(x, [m, k], [np.sqrt, 2, np.negative])
np.apply_along_axis(np.cumsum, 1, x); np.apply_over_axes(np.sum, c, (0, 2)); np.vectorize(max)(t, 0.5)
"""

UNTIMED = """
np.take(x, [[0, -1]]); np.take(x, 1, 1); np.take(r, 2); np.take(r, []); np.take(r, [True, False]); np.take(r[0], 0, 0)
np.take(v, e[0], mode="wrap"); np.take_along_axis(x, p, None); np.put(x, [0, -1, 0], [1, 2]); np.put(i, 1, 2.5)
np.put(x[:, 1:], [-1, 2], 0); np.put(r, [999, -999], [1, 2], "clip"); np.put(r, [999], 3, mode="wrap")
np.put(r, [0], [])
np.put_along_axis(x, p[:2], h[:2], None); np.putmask(x.T, m, 0); np.putmask(v, i % 2, [1, 2]); np.place(x.T, m, 3)
np.place(x, m & False, []); np.place(x, m, y); np.fill_diagonal(x[:, :2], [1, 2, 3], True); np.fill_diagonal(x[:2], 0)
np.fill_diagonal(c[:2, :2, :2], h); np.fill_diagonal(x, x[::-1]); np.choose(m, [f, 1]); np.choose(p % 5, x[:5])
np.choose(0, [r])
np.choose(i, (x, r), o, "clip"); np.choose(i - 9, [1, 2.5, 3], mode="wrap"); np.choose(m[0, 0], (r[0], 2))
np.choose(i[:, :1] % 2, x[:2]); np.select([m[0], k], [1, f]); np.select([m], [1]); np.select([m[0, 0]], [i], 0.5)
np.compress([0, 1], x, axis=0); np.compress([True, False, True], x); np.compress([1, 1], r, out=h[:2])
np.extract(i % 2, v)
np.ix_(m[0], p); x[np.ix_([], [0])]; np.ravel_multi_index(i[:2], (9, 5), ("wrap", "clip"), "F")
np.ravel_multi_index((p[0], 1), (S, 2)); np.unravel_index(x.argmax(), x.shape); np.unravel_index(e, (4, 8, 9), "F")
np.unravel_index(p, S); np.diag_indices(3, 3); np.diag_indices_from(x); np.tril_indices(3, -1, 4)
np.triu_indices(3, 1, 2)
np.tril_indices_from(x[:2], 1); np.mask_indices(3, np.tril, -1); np.diagonal(a=c, offset=1, axis1=2, axis2=0)
list(np.ndindex(2, 3)); list(np.ndindex((2,))); list(np.ndindex()); list(np.ndenumerate(x[:2, :2]))
[list(np.nditer(x.T[:2, 2::-1], order=order)) for order in "CFK"]; list(np.nditer([x[:2, :2], r[:2]]))
[assign(one, ..., 2 * one) for one in np.nditer(h, op_flags=["readwrite"])]
(lambda loop: [(loop.multi_index, loop.index) for _ in loop])(np.nditer(x[:2, :3].T, ["multi_index", "f_index"]))
np.apply_along_axis(np.diag, 0, x[:3, :2]); np.apply_along_axis(lambda line, by: line[0] * by, -1, c[:2, :2], by=2)
np.apply_along_axis(len, 0, r); np.apply_over_axes(np.cumsum, x, -1); np.piecewise(r, r < 0.5, [1])
np.piecewise(i, [m], [lambda part, by: part / by, 7], 2); np.piecewise(r[0], [False, True], [1, np.exp])
np.vectorize(divmod)(i[:2], 7); np.vectorize(round, [np.float32])(h, ndigits=1); np.vectorize(otypes="d")(abs)(h[:0])
np.vectorize(lambda one, table: table[one], excluded={1})(p[:3], list(range(S)))
np.vectorize(lambda one: np.exp(one))(h)
np.vectorize(lambda row, by: row.cumsum() * by, signature="(n),()->(n)")(x[:3], h[:3]); np.vectorize(abs)(r[0])
np.frompyfunc(max, 2, 1)(h, 0.5).astype(float); np.frompyfunc(divmod, 2, 2)(p, 2)[1].astype(int)
"""
