"""Mathematics that is no ufunc, windows and polynomials."""

TIMED = """
np.ediff1d(v); np.gradient(v); np.gradient(x, 0.1); np.gradient(x, u, axis=1, edge_order=2); np.trapezoid(v)
np.trapezoid(x, u); np.interp(v, u, r); np.interp(np.cumsum(v) / N, u, r); np.interp(v * S, np.sort(p), r)
np.interp(np.cumsum(d[::-1]), np.cumsum(d), v); np.unwrap(g * 3); np.angle(z); np.sinc(g); np.i0(g * 3)
np.nan_to_num(n)
np.real_if_close(z); np.bartlett(N); np.blackman(N); np.hamming(N); np.hanning(N); np.kaiser(N, 8.6)
np.polyval(h, v); np.polyfit(v, w, 2); np.polyadd(v, r); np.polysub(v, w); np.polymul(v, h)
np.polyder(v)
np.polyint(v)
"""
UNTIMED = """
np.gradient(n, np.arange(S, like=n) * 2.0, axis=0)
np.diff(x, 2, 0, 0.5, y[:1]); np.diff(a=i, append=3); np.ediff1d(i, [1, 2], 7); np.ediff1d(v[:0], to_begin=h)
np.gradient(i); np.gradient(f, 2.0, u); np.gradient(c, 1, 2, axis=(2, 1), edge_order=2)
np.gradient(z, np.sort(p), axis=0)
np.gradient(x[:2], axis=0); np.trapezoid(i, dx=0.5, axis=0); np.trapezoid(x, y); np.trapezoid(z, x=u, axis=0)
np.interp(n, u, z[0], -1, 2j); np.interp(0.5, u, r); np.interp(i, r * 9, u, period=7); np.interp(u, u, r)
np.interp(x, [0.5], [2], left=1); np.interp(f, [0, 0.5, 1], [np.inf, np.inf, 1]); np.unwrap(i, period=8)
np.unwrap(i, None, 0, period=7); np.unwrap(f * 20, 4); np.angle(z - 0.5, True); np.angle(g); np.angle(i); np.sinc(i)
np.sinc(z); np.sinc(f); np.i0(i); np.i0(f * 30); np.nan_to_num(g / m, posinf=9, neginf=-9); np.nan_to_num(i)
np.nan_to_num(n, False, 2); np.nan_to_num(n + z, nan=1); np.real_if_close(x + 1e-15j); np.real_if_close(z, tol=1)
np.real_if_close(i); np.bartlett(0); np.hanning(1); np.hamming(M=2); np.kaiser(1, 3); np.kaiser(7, beta=30)
np.polyval([1, 2, 3], i); np.polyval(h, 2); np.polyval(t[:3, :1], z[0]); np.polyfit(r, x, 1, w=u, cov=True)
np.polyfit(r, u, 2, 1e-9, True); np.polyfit(p, u, 1, cov="unscaled"); np.poly(h); np.poly(z[0, :3]); np.poly(b[:3, :3])
np.sort(np.roots(np.poly(np.cumsum(h + 1)))); np.sort(abs(np.roots(h))); np.roots(h[:3] * [1, 1, 0])
np.polyadd(h, 1); np.polysub([1, 2], h); np.polymul(h * [0, 1, 1, 1, 1], [1, 2]); np.polydiv(h, h[:2] + 1)
np.polydiv(h[:2], h); np.polyder(d, 2); np.polyint(h, 2, [1, 2]); np.polyint(p, m=2, k=3); np.poly1d(h)(x)
(2 * np.poly1d(h) ** 2 - np.poly1d(h[:2], True) / 3 + 1).c; np.poly1d(h).deriv().integ(2).coeffs; str(np.poly1d(h))
np.poly1d(h)(np.poly1d(h[:2]))[2]; [part.c for part in np.poly1d(h) / [1, 2]]; np.poly1d(h).order
"""
