"""The math library: elementary functions of float32 and float64, written once in the IR."""
