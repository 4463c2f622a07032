"""The array's attributes and methods."""

UNTIMED = """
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
