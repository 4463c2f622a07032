"""Quantiles, averages, correlations and histograms."""

TIMED = """
np.median(v); np.median(x, 0); np.median(x, 1); np.nanmedian(n); np.nanmedian(n, 1); np.quantile(v, 0.3)
np.percentile(v, [5, 25, 50, 75, 95]); np.percentile(x, 90, 0); np.nanquantile(n, 0.3, 0); np.nanpercentile(n, [25, 75])
np.quantile(v, h, method="inverted_cdf", weights=w); np.average(v, weights=w); np.average(x, 0, r)
np.cov(v, w); np.cov(x[: S // 8]); np.corrcoef(v, w); np.corrcoef(x[: S // 8]); np.correlate(v, h); np.convolve(v, h)
np.convolve(v, r[:50], "same"); np.convolve(v[: 30 * S], r); np.correlate(v[: 6 * S], w[: 6 * S], "full")
np.bincount(d); np.bincount(q); np.bincount(d, v); np.digitize(v, u); np.histogram(v); np.histogram(g, 1000, (-3, 3))
np.histogram(v, u); np.histogram(v, 20, weights=w); np.histogram(g, "auto"); np.histogram_bin_edges(v, 50)
np.histogram2d(v, w, 30); np.histogramdd(v[: N // 3 * 3].reshape(-1, 3), 8)
"""
_METHODS = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull
linear median_unbiased normal_unbiased lower higher midpoint nearest""".split()
_RULES = "doane fd rice scott sqrt sturges".split()
UNTIMED = """
np.median(i, (0, 1), keepdims=True); np.median(x, 1, o[0]); np.median(n, 0); np.median(z, 0); np.median(x[:, :0], 0)
np.median(+x, overwrite_input=True); np.nanmedian(n, 0, o[0], False, False); np.nanmedian(i); np.quantile(i, [0, 1])
np.quantile(c, t[:2], (2, 0), keepdims=True); np.quantile(f, 0.4); np.quantile(f, [0.4]); np.percentile(a=i, q=30)
np.percentile(x, [10, 90], 0, o[:2]); np.nanquantile(n, h, 1, method="lower"); np.nanpercentile(n, 50, 1, keepdims=True)
np.percentile(x, [0, 40, 100], 1, method="inverted_cdf", weights=r); np.quantile(x, [], 0)
np.nanquantile(n, h, 0, method="inverted_cdf", weights=i); np.nanpercentile(n, 30, method="inverted_cdf", weights=y)
np.average(i); np.average(x, 1, returned=True); np.average(i, 0, j, True, keepdims=True); np.average(f, weights=f)
np.average(c, (2, 0), c[:, 0].T); np.cov(v); np.cov(x, rowvar=False, bias=True); np.cov(z[:3], ddof=2)
np.cov(x[:3], y[0], fweights=j[0], aweights=r); np.cov(i[:3], dtype=np.float32); np.cov(x[:2], aweights=r)
np.corrcoef(r); np.corrcoef(x[:, :3], y[:, :2], False); np.corrcoef(z[:3]); np.corrcoef(f[:3], dtype=np.float32)
np.correlate(r, h, "same"); np.correlate(h[:4], r, "same"); np.correlate(h, r); np.correlate(z[0, :3], z[1], "full")
np.convolve(h[:4], r, "same"); np.convolve(d, d[:4], "valid"); np.convolve(m[0], k[0]); np.convolve(r, 2)
np.convolve(r, [1, np.inf]); np.convolve(f[0], f[1, ::-2]); np.convolve(v[:2000], w[:1500])
np.bincount(d, minlength=50); np.bincount(e[0], weights=i[0]); np.bincount(m[0]); np.bincount(d[:0], None, 2)
np.digitize(n, u[::-1]); np.digitize(i, [5, 10, 10, 30], True); np.digitize(i, bins=[30, 10, 5], right=True)
np.histogram(i, 7); np.histogram(i, [0, 5, 5, 20]); np.histogram(f, 9, density=True); np.histogram(x, 4, weights=i)
np.histogram(n, 5, (0.2, 0.6), True, y); np.histogram(x, u, weights=z); np.histogram(v[:0]); np.histogram(e * 0, 3)
np.histogram(i, "auto", (5, 30)); np.histogram_bin_edges(r, "stone"); np.histogram_bin_edges(f, 3, (0, 1), f)
np.histogram2d(v, d, (3, 4), [(0, 1), (5, 30)], True, w); np.histogram2d(v, w, u); np.histogram2d(r, u, [u, 3])
np.histogramdd([v, w, d], (2, [0, 0.3, 1], 4), density=True); np.histogramdd(v, weights=d); np.histogramdd(f[:, :2])
"""
UNTIMED += "".join(f"np.quantile(i, [0, 0.13, 0.25, 0.5, 1], 1, method={m!r})\n" for m in _METHODS)
UNTIMED += "".join(f"np.histogram_bin_edges(g, {rule!r})\n" for rule in _RULES)
