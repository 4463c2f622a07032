"""A kernel's parameters as bytes: little-endian, each naturally aligned, and whole words in all."""

from __future__ import annotations

from typing import Any, Final

from librt import strings
from librt.strings import BytesWriter
from librt.vecs import vec
from mypy_extensions import i32, i64, u8, u32

NO_INDICES: Final = vec[i64]()
# The codes of `struct`.
_FLOAT64: Final = ord("d")
_FLOAT32: Final = ord("f")
_INT64: Final = ord("q")
_UINT64: Final = ord("Q")
_INT32: Final = ord("i")


def _align(writer: BytesWriter) -> None:
    if i64(len(writer)) & 4:
        strings.write_i32_le(writer, 0)


def _write_integer(writer: BytesWriter, code: u8, number: i64) -> None:
    if code in (_INT64, _UINT64):
        _align(writer)
        strings.write_i64_le(writer, number)
    elif code == _INT32:
        strings.write_i32_le(writer, i32(number))
    else:
        strings.write_u32_le(writer, u32(number))


def _write(writer: BytesWriter, code: u8, value: Any) -> None:
    if code == _FLOAT64:
        _align(writer)
        strings.write_f64_le(writer, value)
    elif code == _FLOAT32:
        strings.write_f32_le(writer, value)
    elif code == _UINT64:
        _align(writer)
        strings.write_u64_le(writer, value)
    else:
        _write_integer(writer, code, value)


def packed(
    codes: vec[u8],
    scalars: list[Any],
    offsets: vec[i64] = NO_INDICES,
    sizes: vec[i64] = NO_INDICES,
) -> BytesWriter:
    """Of these values in turn, with a code for each."""
    assert len(codes) == len(scalars) + len(offsets) + len(sizes)
    writer = BytesWriter()
    place: i64 = 0
    for value in scalars:
        _write(writer, codes[place], value)
        place += 1
    for offset in offsets:
        _write_integer(writer, codes[place], offset)
        place += 1
    for size in sizes:
        _write_integer(writer, codes[place], size)
        place += 1
    _align(writer)
    return writer
