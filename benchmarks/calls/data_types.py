"""Dtypes, their routines, and `emath`."""

TIMED = "np.emath.sqrt(g); np.emath.log(x)"

UNTIMED = """
np.astype(x, float); np.astype(x * 9, "i4"); np.sum(e, dtype=np.intp); np.zeros_like(x, dtype=complex)
x * np.float32(2); i + np.int8(1); np.add(m, np.True_); np.euler_gamma; np.dtype(np.double) == x.dtype
np.issubdtype(f.dtype, np.floating); np.issubdtype(e.dtype, np.signedinteger); np.isdtype(i.dtype, np.int_)
np.promote_types(e.dtype, "i1"); np.result_type(f, 1.0, np.int16); np.result_type(int, f); np.common_type(f, i)
np.common_type(f, f * 1j); np.can_cast(x, np.single); np.can_cast(x.dtype, "f4", casting="same_kind")
np.min_scalar_type(-300); np.min_scalar_type(i.max()); np.min_scalar_type(x); np.mintypecode("fd"); np.typename("d")
np.finfo(float).nmant; float(np.finfo(f.dtype).resolution); np.finfo(1.0).maxexp; np.iinfo(int).max
np.isscalar(x[0, 0]); np.isscalar(x[0, 0, ...]); np.isscalar(x); np.isscalar(2.5); np.iterable(x); np.iterable(x.sum())
np.iscomplexobj(z); np.iscomplexobj([z, x]); np.isrealobj(x); np.isrealobj(1j); np.iinfo(e.dtype).kind
np.emath.sqrt(i - 9); np.emath.log2(-f); np.emath.log10(g); np.emath.logn(2, g); np.emath.power(i, -1)
np.emath.power(g, 1.5); np.emath.arccos(g); np.emath.arcsin(x); np.emath.arctanh(g)
"""
