"""Rearranging, joining and splitting arrays."""

TIMED = """
np.ravel(x, "F"); np.ravel(x[:, 1:]); np.reshape(x, -1, order="F"); np.rot90(x) + 0; np.fliplr(x) + 0; np.flipud(x) + 0
np.concatenate([x, y], None); np.concatenate((x[:2], y[2:]), 0, o); np.concatenate([x, i], dtype=np.float32)
np.hstack([x, y]); np.vstack([v, w]); np.dstack([x, y]); np.column_stack([v, w]); np.append(v, 1.0)
np.block([[x, y], [y, x]])
"""

UNTIMED = """
np.shape(x); np.ndim(c); np.size(x); np.size(c, 1); np.size(c, (0, 2)); np.shape([r, r]); np.ndim(1.0)
np.size([[1, 2]])
[np.ravel(one, order) for one in (c, c.T, c.transpose(1, 0, 2), c.T[::-1, ::2]) for order in "CFAK"]; np.ravel(3)
np.reshape(c.T, (-1, len(c)), "A"); np.reshape(x, shape=N, copy=True); np.reshape([1, 2], (2, 1))
np.atleast_1d(x[0, 0]); np.atleast_1d(r, x); np.atleast_2d(r); np.atleast_2d(1, [2]); np.atleast_3d(r[0], r, x, c)
np.transpose(a=c, axes=(1, 0, 2)); np.permute_dims(c); np.swapaxes(c, axis1=0, axis2=-1); np.rollaxis(c, 2)
np.moveaxis(c, source=0, destination=-1); np.rollaxis(c, 0, 3); np.rollaxis(c, 0, -1); np.squeeze(x[None, :1])
np.squeeze(x[:1], 0); np.expand_dims(a=r, axis=[0, 2]); np.flip(c, (0, 2)); np.broadcast_to(r, (2, S), True)
[np.rot90(c, turns, (2, 0)) for turns in range(-1, 4)]; np.roll(x, (1, 2), (0, 1)); np.roll(x, (1, 2), 0); np.roll(x, 2)
np.tile(r, 2); np.tile(A=h, reps=[2, 2]); np.repeat(x, 2, 1); np.repeat(3, 2); np.repeat(h, [1, 0, 2, 0, 1])
np.repeat(r, m[0])
np.concatenate(x); np.concatenate([r, [1, 2]]); np.concatenate([x, y], 1, dtype=int, casting="unsafe")
np.stack([r, r], 1, o[:, :2]); np.stack((x, y), dtype=np.float32); np.hstack([1, r, r[0]])
np.hstack((x, i), dtype="f4")
np.vstack([r, x]); np.vstack([1, 2]); np.dstack([r, r]); np.column_stack([r, x]); np.append(x, y[:1], 0)
np.append([], r)
np.block([r, 1, h]); np.block([[x, r[:, None]], [r, 0]]); np.block([[[r]], [[r]]]); np.block(x); np.block([c, c])
np.block(1)
np.split(v, S); np.split(x, [1, 3, 2, 999], 1); np.split(x, np.asarray([2])); np.array_split(v, 7); np.array_split(h, 7)
np.hsplit(x, [2]); np.hsplit(r, 1); np.vsplit(x, 3); np.dsplit(c, [-1])
"""
