"""Reductions and scans, in NumPy's call forms."""

TIMED = """
np.sum(x, 0, where=m); np.max(x, 1, initial=0.5, where=m); np.mean(x, where=m); np.var(x, 0, where=m)
np.std(x, 1, mean=np.mean(x, 1, keepdims=True)); np.amax(x); np.amin(x, 0); np.ptp(x); np.ptp(x, 0)
np.cumsum(x); np.cumsum(x, 1, out=o); np.cumprod(x * 0.001 + 0.9995, 0)
np.nansum(n); np.nanprod(n * 0.001 + 0.9995, 1); np.nanmean(n, 0); np.nanvar(n, 1); np.nanstd(n)
np.nanmax(n); np.nanmin(n, 0); np.nanargmax(n); np.nanargmin(n, 1); np.nancumsum(n, 1)
np.nancumprod(n * 0.001 + 0.9995, 0)
"""
UNTIMED = """
np.sum(a=i, axis=(0, 1), dtype=np.float32, keepdims=True); np.sum(x, 1, None, o[0]); np.sum(f, 0, out=o[1])
np.sum(x, 0, out=j[0]); np.sum(m, 0, None, None, True, 3, k); np.sum(x[:0], 0, initial=2); np.sum(z, where=m[0])
np.sum(i, initial=2.5); np.sum(x, where=False); np.prod(t, 1, initial=2, where=t > 0.5); np.prod(i[:3], 0, float)
np.max(x, 0, o[0]); np.max(i, 1, None, True, 20); np.min(x[:0], 0, initial=1); np.min(i, initial=9, where=m)
np.max(m, 0, initial=False, where=k); np.min(z, 0, initial=0.1); np.ptp(i, 1, j[0]); np.ptp(x, keepdims=True)
np.any(m, 0, k[0]); np.any(i > 35, 1, where=k); np.all(x, 1, None, True); np.all(m, 0, where=m | k)
np.mean(f, 0, np.float64); np.mean(i, 1, np.int64); np.mean(x, 0, None, o[0]); np.mean(n, 1, where=x > 0.1)
np.mean(i, keepdims=True, where=m); np.mean(z, where=m); np.var(x, 0, None, None, 1, True); np.var(f, dtype=np.float64)
np.var(z, where=m, ddof=1); np.var(x, mean=0.5, where=m, correction=1); np.std(i, 1, out=o[0])
np.std(n, 0, where=x > 0.1)
np.argmax(x, 0); np.argmin(x, 1, j[0]); np.argmax(a=x, keepdims=True); np.count_nonzero(m, 0)
np.cumsum(i, 0, np.float32); np.cumprod(t, out=np.zeros_like(t).ravel()); np.cumulative_sum(x, axis=0, out=o)
np.cumulative_prod(h, out=v[:6], include_initial=True); np.nancumsum(n, None, None, v); np.nancumprod(i[:3], 0)
np.nansum(n, 0, None, o[0]); np.nansum(n, 1, keepdims=True, initial=1, where=m); np.nanprod(n[:4], 0, where=m[:4])
np.nanmax(n, 1, o[0]); np.nanmax(n, 0, initial=0.9, where=m); np.nanmin(i, keepdims=True); np.nanmin(n, initial=np.nan)
np.nanmean(n, None, None, None, True, where=m); np.nanmean(i); np.nanvar(n, 0, None, o[0], 1); np.nanstd(n, where=m)
np.nanvar(n, mean=0.5, correction=1); np.nanargmax(n, 0, j[0]); np.nanargmin(n, keepdims=True)
"""
