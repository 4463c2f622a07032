"""Buffers and text. The functions that need files are in tests/test_shapes.py."""

UNTIMED = """
np.fromiter(range(5), float, 3); np.fromiter(np.arange(3), int); np.fromstring("1, 2.5", sep=",")
np.frombuffer(b"abcd", np.uint8, 2, 1).tolist(); np.loadtxt(["1 2", "3 4"], int, unpack=True)
np.genfromtxt(["1,", "3,4"], delimiter=","); np.array2string(x, precision=2, separator=","); np.array_repr(f, 60, 3)
np.array_str(z, precision=1); np.get_printoptions()["precision"]; np.format_float_positional(f[0, 0])
np.format_float_scientific(x[0, 0], 3); np.binary_repr(-i[0, 0], 8); np.base_repr(i[0, 0], 3, 1)
"""
