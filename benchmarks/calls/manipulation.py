"""Rearranging, joining and splitting arrays."""

TIMED = """
np.ravel(x, "F"); np.ravel(x[:, 1:]); np.reshape(x, -1, order="F"); np.rot90(x) + 0; np.fliplr(x) + 0; np.flipud(x) + 0
np.concatenate([x, y], None); np.concatenate((x[:2], y[2:]), 0, o); np.concatenate([x, i], dtype=np.float32)
np.hstack([x, y]); np.vstack([v, w]); np.dstack([x, y]); np.column_stack([v, w]); np.append(v, 1.0)
np.block([[x, y], [y, x]]); np.delete(x, 1, 1); np.delete(v, q[:S]); np.delete(v, slice(None, None, 3))
np.insert(x, 1, r, 1); np.insert(v, q[:S], r); np.resize(h, (S, S)); np.resize(x, N + S); np.trim_zeros(v)
np.copyto(o, x); np.copyto(o, x, where=m); np.pad(x, 2); np.pad(x, 2, "edge"); np.pad(x, 2, "wrap")
np.pad(x, 2, "reflect"); np.pad(x, 2, "linear_ramp"); np.pad(x, 2, "mean"); np.r_[v, 0, w]; np.c_[v, w]
np.mgrid[:S, 0:1:S * 1j]; np.lib.stride_tricks.sliding_window_view(v, 5).sum(-1)
np.lib.stride_tricks.sliding_window_view(x, (3, 3)).max((2, 3))
"""

UNTIMED = """
np.shape(x); np.ndim(c); np.size(x); np.size(c, 1); np.size(c, (0, 2)); np.shape([r, r]); np.ndim(1.0)
np.size([[1, 2]])
[np.ravel(one, order) for one in (c, c.T, c.transpose(1, 0, 2), c.T[::-1, ::2]) for order in "CFAK"]; np.ravel(r[0])
np.reshape(c.T, (-1, len(c)), "A"); np.reshape(x, shape=N, copy=True); np.reshape([r[0], 2], (2, 1))
np.atleast_1d(x[0, 0]); np.atleast_1d(r, x); np.atleast_2d(r); np.atleast_2d(r[0], [r[1]]); np.atleast_3d(r[0], r, x, c)
np.transpose(a=c, axes=(1, 0, 2)); np.permute_dims(c); np.swapaxes(c, axis1=0, axis2=-1); np.rollaxis(c, 2)
np.moveaxis(c, source=0, destination=-1); np.rollaxis(c, 0, 3); np.rollaxis(c, 0, -1); np.squeeze(x[None, :1])
np.squeeze(x[:1], 0); np.expand_dims(a=r, axis=[0, 2]); np.flip(c, (0, 2)); np.broadcast_to(r, (2, S), True)
[np.rot90(c, turns, (2, 0)) for turns in range(-1, 4)]; np.roll(x, (1, 2), (0, 1)); np.roll(x, (1, 2), 0); np.roll(x, 2)
np.tile(r, 2); np.tile(A=h, reps=[2, 2]); np.repeat(x, 2, 1); np.repeat(r[0], 2); np.repeat(h, [1, 0, 2, 0, 1])
np.repeat(r, m[0])
[np.isfortran(one) for one in (np.concatenate([x.T, y.T]), np.block([x.T, y.T]), np.delete(x.T, 0, 0))]
np.insert(r[:0], [0, 0], h[:2]); np.insert(r, [0, 0, S], 1)
np.concatenate(x); np.concatenate([r, [1, 2]]); np.concatenate([x, y], 1, dtype=int, casting="unsafe")
np.stack([r, r], 1, o[:, :2]); np.stack((x, y), dtype=np.float32); np.hstack([1, r, r[0]])
np.hstack((x, i), dtype="f4")
np.vstack([r, x]); np.vstack([r[0], 2]); np.dstack([r, r]); np.column_stack([r, x]); np.append(x, y[:1], 0)
np.append([], r)
np.block([r, 1, h]); np.block([[x, r[:, None]], [r, 0]]); np.block([[[r]], [[r]]]); np.block(x); np.block([c, c])
np.block(r[0])
np.split(v, S); np.split(x, [1, 3, 2, 999], 1); np.split(x, np.asarray([2])); np.array_split(v, 7); np.array_split(h, 7)
np.hsplit(x, [2]); np.hsplit(r, 1); np.vsplit(x, 3); np.dsplit(c, [-1])
np.delete(x, -1); np.delete(x, [0, -1, 0], 0); np.delete(r, m[0]); np.delete(r, []); np.delete(c, slice(1, -1), 1)
np.delete(x, slice(-2, 1, -2), 1); np.delete(r, slice(1, None, 10**12)); np.delete(r, slice(2, 7, 4))
np.delete(r, slice(3, 1)); np.delete(r, p[0]); np.delete(v, i[:2] % 9); np.insert(r, S, [1, 2])
np.insert(i, -1, 2.5, 0)
np.insert(x, [1], r[:, None], 1); np.insert(r, [3, 1, 1, -1], h[:4]); np.insert(r, slice(0, 4, 2), 9)
np.insert(r, [], [])
np.insert(r, m[0], 0); np.insert(x, (1, 3), 7, axis=1); np.insert(x, 2, [r, r], 0); np.resize(x, (2, 2))
np.resize(r[:0], 3)
np.resize(x.T, 0); np.trim_zeros(np.pad(r, 2), "F"); np.trim_zeros(np.pad(x, 2)); np.trim_zeros(r * 0, "b")
np.trim_zeros([0, 1, 0]); np.copyto(i, x * 9, "unsafe"); np.copyto(f, 2); np.copyto(x, r, where=m[0]); np.copyto(x, x.T)
[np.pad(x[:3, :4], ((7, 2), (1, 9)), mode) for mode in ("edge", "wrap", "reflect", "symmetric", "linear_ramp")]
[np.pad(i, (1, 2), mode, stat_length=((2, 3), (999, 1))) for mode in ("maximum", "minimum", "mean", "median")]
[np.pad(h, (11, 14), mode, reflect_type="odd") for mode in ("reflect", "symmetric")]; np.pad(r[:1], 3, "reflect")
np.pad(x, [[1], [2]], constant_values=((1, 2), (3, 4))); np.pad(i, 3, "linear_ramp", end_values=(5, -4))
np.pad(r[0], 1)
np.pad(x, 1, "empty")[1:-1, 1:-1]; np.pad(x[:0], ((0, 0), (1, 1)), "mean"); np.pad(x[:0], 1)
np.isfortran(np.pad(x.T, 1))
np.pad(x[:2, :3], 1, lambda line, widths, axis, options: assign(line, 0, options["first"] + axis), first=7)
np.r_[1:4, 0, h]; np.r_[-1:1:5j]; np.r_[f[0], 1.5]; np.r_["1", x, y]; np.r_["0,2", r, r]; np.r_["1,2,0", r, 0:S]
np.r_["0,3,1", r, r]; np.c_[x, r]; np.c_[0:3, 3:6]; np.c_[x[:1], 0, 1]; np.s_[1:, ::2]; np.index_exp[2]; np.mgrid[1:4]
np.mgrid[0:2, -1:1:0.5, :3]; np.mgrid[0:1:1j, 2:0:-1]; np.ogrid[0:3, 0:1:3j]; np.ogrid[-1:1:5j]; np.ogrid[:2, 1:3]
np.broadcast(x, r).shape; list(np.broadcast(h[:2, None], h[2:])); np.broadcast(np.broadcast(x, 1), r).numiter
[np.shares_memory(x[:, ::2], one) for one in (x, y, x[:, 1::2], x.T[2], x[0, 0], x.view(np.uint8)[:, 8:16], [1])]
[np.may_share_memory(v[:4:2], one) for one in (v[1:2], v[4:], v + 1, v[:0])]
np.lib.stride_tricks.sliding_window_view(x + 1, (2, 3), (1, 1))
np.lib.stride_tricks.sliding_window_view(x.T[::-1], 2, 0)
np.lib.stride_tricks.as_strided(v[3:] * 2, (4, 3), (16, 8)); np.lib.stride_tricks.as_strided(v[9:10], (3, 2), (-24, 0))
np.lib.stride_tricks.as_strided(x * 2, (S - 1, 2), (8 * S - 8, 24)) + 1; np.lib.stride_tricks.as_strided(x, (2, 3))
assign(np.lib.stride_tricks.as_strided(x, (S,), (8 * S + 8,)), ..., 0)
assign(np.lib.stride_tricks.sliding_window_view(v, 3, writeable=True), 1, 0)
"""
