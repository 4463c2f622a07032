"""The array's attributes and methods."""

TIMED = """
x.T.copy(); x.T.flatten(); x.astype(np.float32); x.fill(2.5); i.byteswap(); z.conj()
x.flat[q]; x.T.flat[::3]; assign(x.flat, slice(None, None, S + 1), 0).base; assign(x.T.flat, q, v).base
"""
UNTIMED = """
m.all(0), m.any(axis=1, keepdims=True), x.argmax(1), x.argmin(), v.argsort(), m.nonzero()
x.max(0), x.min(1, None, True), x.max(initial=2), x.sum(0, np.float32), x.sum(where=m), t.prod(1), x.mean((0, 1))
x.std(0, None, None, 1), x.var(ddof=1); x.cumsum(1, out=o) is o; t.cumprod(); x.clip(0.2, 0.7), x.clip(max=0.5)
g.round(); x.diagonal(1); x.dot(r); r.repeat(2); u.searchsorted(r, "right"); x.take(p, 1); x.T.ravel(), x.ravel("F")
x.astype(np.int32, "F").strides, x.T.astype(float).strides, x.astype(float, copy=False) is x
i.astype("float64", casting="safe", subok=False); x.T.copy().strides, x.copy("F").strides, x.T.copy("K").strides
x.put([0, -1], [5, 6]); i.T.put(q + N, 3, mode="wrap"); x.compress(r > 0.5, 1); (i % 2).choose([x, y])
x.round(2); v[v.argpartition(3)[3]]; x.partition(2, 0), x[2].copy(), x.sort(0); z.conj(z) is z
 x.trace(), c.trace(1, 0, 2); x.clip(0.2, 0.7, o) is o
x.flatten("F"), x.flatten().base; x.reshape(-1), x.reshape(1, -1), x.reshape((S, 1, S), order="F")
x.resize(N); x.resize((2, S + 1), refcheck=False); r.resize(S, 2, refcheck=False); x.T.resize(1, S, S)
x.sort(); x.sort(0, "stable"); x[::2, ::-1].sort(axis=0); i.fill(2.7); x[1:].fill(y[0, 0])
z.conjugate(), m.conj(), i.conj(); z.byteswap().byteswap(), e.byteswap(), m.byteswap(), i.T.astype(np.int16).byteswap()
z.T.byteswap().tobytes(), f.byteswap().tobytes(), i[0, 0].byteswap(); i.byteswap(True) is i
z.getfield(np.float64, 8); i.setfield(3, np.int32, 4); x.view(np.int64), x.view(np.ndarray), f.view(dtype=np.uint8)
c.transpose(), c.transpose(1, 0, 2), c.transpose((2, 0, 1)), c.swapaxes(0, -1), x[:1].squeeze(), x[:1].squeeze(0)
x.flat[3], x.T.flat[-2], x[::2].flat[1:9:2], x.T.flat[m.ravel()], x.flat[[[1], [2]]], x.T.flat[...], x.flat.copy()
list(t[:2, :2].T.flat), len(x.flat), x.flat.base is x, isinstance(x.flat, np.flatiter), x.flat == v, x.flat < 0.5
[(next(it), it.index, it.coords) for it in [t[:2, :2].flat] * 4]; x.flat[:3].fill(0)
setattr(x, "flat", 3); setattr(i.T, "flat", [1.5, 2, 3]); setattr(x, "flat", y.T); setattr(x, "flat", [])
assign(x.T.flat, 4, 9).base; assign(x[::2].flat, slice(1, 7), h).base; assign(x.flat, [1, 1, 0], r).base
x.shape, x.ndim, x.size, x.itemsize, x.nbytes, x.dtype, len(x); x.T; c.mT; z.real, z.imag, x.real, x.imag
x.strides, x.T.strides, c[::-1, :, ::2].strides, x[:1].strides, v.reshape(-1, 1).strides, x[0, 0].strides
x.base, x[1:][::2].base is x, x.T.base is x, z.real.base is z, x.view(np.int64).base is x, (x + 1).base
[repr(view.flags) for view in (x, x.T, x[::2], x[:1], x[:0], np.broadcast_to(r, (2, S)))]
[(a.forc, a.fnc, a.carray, a.behaved, a.fortran, a.contiguous, a["C"], a["OWNDATA"]) for a in (x.flags, x.T.flags)]
x.setflags(write=False), x.flags.writeable, x[1:].flags["W"], x.setflags(True), x.flags.writeable
setattr(x, "shape", -1); setattr(v, "shape", (S, -1, 1)); setattr(x, "real", y)
setattr(z, "real", x); setattr(z, "imag", 2); setattr(z.T, "imag", r)
x[:1, :1].item(), x.item(7), x.T.item(-2), i.item(1, 2), m.item((1, 2)), z.item(3); t.tolist()
x.tobytes(), x.T.tobytes(), i.tobytes("F"), x.T.tobytes(order="A"), m[::2].tobytes()
divmod(9.5, x); divmod(i, 7); x[0, 0].is_integer(), i[0, 0].is_integer()
isinstance(x, np.ndarray); assign(np.ndarray((S, 3), dtype=np.int32), ..., 2); np.ndarray((S, 3), order="F").strides
np.ndarray((2, 3), np.float64, x, 16); np.ndarray(shape=(3, 2), buffer=i, dtype=int, order="F")
np.ndarray((3, 2), float, v, 24, (-8, 32)); assign(np.ndarray(4, np.int32, i), 1, 5)
"""
