"""The fields of a DLPack capsule that its producer's library gives no way to set."""

from __future__ import annotations

import ctypes
from typing import Any

_IS_COPIED = 2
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


def head(capsule: Any, mark_copied: bool = False) -> TensorHead:
    name = _name(capsule)
    if name != b"dltensor_versioned":
        return TensorHead.from_address(_pointer(capsule, b"dltensor"))
    managed = _Versioned.from_address(_pointer(capsule, name))
    managed.flags |= _IS_COPIED * mark_copied
    return managed.tensor
