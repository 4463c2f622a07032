"""Random numbers. Only seeded legacy calls share NumPy's stream, so other rows test a range."""

TIMED = """
np.random.RandomState(0).rand(N); np.random.random(N) < 1; np.random.randn(N) < 99; np.random.randint(9, size=N) < 9
np.random.default_rng(0).exponential(2, N) >= 0; np.random.default_rng(0).gamma(2.5, size=N) >= 0
np.random.default_rng(0).poisson(5, N) >= 0; np.random.default_rng(0).binomial(999, 0.3, N) <= 999
np.random.default_rng(0).choice(v, N) < 1; np.random.default_rng(0).choice(r, N, p=r / r.sum()) < 1
np.random.default_rng(0).permutation(v) < 1
"""

UNTIMED = """
np.random.RandomState(1).normal(h, 2, (3, 5)); np.random.RandomState(1).choice(v, 4, replace=False)
np.random.RandomState(1).shuffle(x); np.random.RandomState(1).permutation(r); np.random.RandomState(1).randint(p + 1)
"""
