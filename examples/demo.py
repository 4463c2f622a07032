"""Runs unmodified SciPy and scikit-learn on every device, beside NumPy."""

import os
import time

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # SciPy reads this when it is imported

import numpy as np
import scipy.special
import scipy.stats
import sklearn
import sklearn.datasets
import sklearn.preprocessing

import tenferro_array_api as xp


def standardise(data):
    with sklearn.config_context(array_api_dispatch=True):
        return sklearn.preprocessing.StandardScaler().fit_transform(data)


CALLS = {
    "scipy.stats.zscore": scipy.stats.zscore,
    "scipy.special.softmax": lambda data: scipy.special.softmax(data, axis=1),
    "StandardScaler().fit_transform": standardise,
}


def load_data(size):
    """scikit-learn's copy of the Wisconsin breast cancer measurements, tiled to about ``size``."""
    table = sklearn.datasets.load_breast_cancer().data
    return np.tile(table, (1 + size // table.size, 1))


def best_time(call, data, wait=lambda result: None):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        wait(result := call(data))
        times.append(time.perf_counter() - start)
    return result, 1e3 * min(times)


def main():
    data, info = load_data(2**23), xp.__array_namespace_info__()
    expected = {name: best_time(call, data) for name, call in CALLS.items()}
    print(f"{data.shape[0]:,} rows of {data.shape[1]} measurements")
    for device in info.devices():
        print(f"\n{device}: {device.description}")
        x = xp.asarray(data, device=device, copy=True)
        for name, call in CALLS.items():
            (result, ours), (reference, theirs) = best_time(call, x, xp.synchronize), expected[name]
            np.testing.assert_allclose(
                result, reference, atol=1e-9 if x.dtype == xp.float64 else 1e-3
            )
            print(f"  {name:32}{ours:8.1f} ms   NumPy {theirs:6.1f} ms   results agree")


if __name__ == "__main__":
    main()
