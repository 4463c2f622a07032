"""The fields of a DLPack capsule that its producer's library gives no way to read or set."""

from __future__ import annotations

import ctypes
from typing import Any

READ_ONLY, IS_COPIED = 1, 2
_VERSIONED = b"dltensor_versioned"
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


class TensorHead(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (("header", ctypes.c_uint64 * 3), ("flags", ctypes.c_uint64), ("tensor", TensorHead))


def _versioned(capsule: Any) -> _Versioned | None:
    if _name(capsule) != _VERSIONED:
        return None
    return _Versioned.from_address(_pointer(capsule, _VERSIONED))


def head(capsule: Any) -> TensorHead:
    managed = _versioned(capsule)
    return managed.tensor if managed else TensorHead.from_address(_pointer(capsule, b"dltensor"))


def flags(capsule: Any) -> int:
    """A capsule from before version 1 has none."""
    managed = _versioned(capsule)
    return managed.flags if managed else 0


def add_flags(capsule: Any, added: int) -> None:
    if managed := _versioned(capsule):
        managed.flags |= added
