"""A kernel's parameters as bytes: little-endian, each naturally aligned, and whole words in all."""

from __future__ import annotations

from typing import Any, Final

from librt.strings import (
    BytesWriter,
    write_f32_le,
    write_f64_le,
    write_i32_le,
    write_i64_le,
    write_u32_le,
    write_u64_le,
)
from librt.vecs import vec
from mypy_extensions import i32, i64, u8, u32

from .._kernels import ir

NO_INDICES: Final = vec[i64]()
# A parameter's code is its dtype's place here.
_DTYPES: Final = ("int64", "int32", "uint32", "uint64", "float64", "float32")
_INT32: Final = 1
_UINT32: Final = 2
_UINT64: Final = 3
_FLOAT64: Final = 4
_FLOAT32: Final = 5


def codes_of(kernel: ir.Kernel) -> vec[u8]:
    return vec[u8]([_DTYPES.index(value.dtype.name) for value in kernel.parameters])


def _align(writer: BytesWriter) -> None:
    if i64(len(writer)) & 4:
        write_i32_le(writer, 0)


def _write_integer(writer: BytesWriter, code: u8, number: i64) -> None:
    if code == _INT32:
        write_i32_le(writer, i32(number))
    elif code == _UINT32:
        write_u32_le(writer, u32(number))
    else:
        _align(writer)
        write_i64_le(writer, number)


def _write_float(writer: BytesWriter, code: u8, number: float) -> None:
    if code == _FLOAT32:
        write_f32_le(writer, number)
    else:
        _align(writer)
        write_f64_le(writer, number)


def _write(writer: BytesWriter, code: u8, value: Any) -> None:
    if code >= _FLOAT64:
        _write_float(writer, code, value)
    elif code == _UINT64:
        _align(writer)
        write_u64_le(writer, value)
    else:
        _write_integer(writer, code, value)


def byte_count(codes: vec[u8]) -> int:
    return len(packed(codes, [0] * len(codes)))


def packed(
    codes: vec[u8],
    scalars: list[Any],
    offsets: vec[i64] = NO_INDICES,
    sizes: vec[i64] = NO_INDICES,
) -> BytesWriter:
    """Of these values in turn, with a code for each."""
    writer = BytesWriter()
    count = write(writer, codes, 0, scalars, offsets, sizes)
    assert count == len(codes)
    return writer


def write(
    writer: BytesWriter,
    codes: vec[u8],
    place: i64,
    scalars: list[Any],
    offsets: vec[i64],
    sizes: vec[i64],
) -> i64:
    """With the codes from ``place`` on. Gives the place after them."""
    for value in scalars:
        _write(writer, codes[place], value)
        place += 1
    for offset in offsets:
        _write_integer(writer, codes[place], offset)
        place += 1
    for size in sizes:
        _write_integer(writer, codes[place], size)
        place += 1
    if place == len(codes):
        _align(writer)
    return place
