"""Whether another user could replace what a file or folder holds."""

from __future__ import annotations

import ctypes
import functools
import os
import stat
import sys
from ctypes import POINTER, byref, c_uint8, c_uint16, c_uint32, c_void_p, c_wchar_p
from pathlib import Path

if sys.platform != "win32":

    def is_private(path: Path) -> bool:
        status = path.stat()
        return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)

else:
    _security, _system = ctypes.WinDLL("advapi32"), ctypes.WinDLL("kernel32")
    # The system and its administrators, who can do anything anyway, and two names for the owner.
    _TRUSTED = {"S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"}
    # To write, append, delete a child, delete, change the rights or the owner, and the generic two.
    _CHANGING = 0x2 | 0x4 | 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000
    _ALLOWS, _DENIES = 0, 1
    _ONLY_FOR_CHILDREN = 0x8
    _FILE_OBJECT, _OWNER_AND_RIGHTS = 1, 0x1 | 0x4
    _PROCESS_TOKEN, _TOKEN_USER = c_void_p(-4), 1

    class _Rule(ctypes.Structure):
        """An entry of an access control list. The identifier of whom it is about follows."""

        _fields_ = (("kind", c_uint8), ("flags", c_uint8), ("size", c_uint16), ("rights", c_uint32))

    def _name(identifier: int | None) -> str | None:
        text = c_wchar_p()
        if not _security.ConvertSidToStringSidW(c_void_p(identifier), byref(text)):
            raise OSError("a security identifier cannot be read")
        name = text.value
        _system.LocalFree(text)
        return name

    @functools.cache
    def _user() -> str | None:
        record, size = (c_void_p * 32)(), c_uint32()  # the first word points at the identifier
        room = ctypes.sizeof(record)
        _security.GetTokenInformation(_PROCESS_TOKEN, _TOKEN_USER, record, room, byref(size))
        return _name(record[0])

    def _is_trusted(identifier: int | None) -> bool:
        return (name := _name(identifier)) in _TRUSTED or name == _user()

    def _admits_others(rules: c_void_p) -> bool:
        found, number = POINTER(_Rule)(), 0
        while _security.GetAce(rules, number, byref(found)):
            rule, number = found.contents, number + 1
            if rule.kind == _DENIES or rule.flags & _ONLY_FOR_CHILDREN:
                continue
            whom = ctypes.addressof(rule) + ctypes.sizeof(rule)
            if rule.rights & _CHANGING and not (rule.kind == _ALLOWS and _is_trusted(whom)):
                return True
        return False

    def is_private(path: Path) -> bool:
        owner, rules, descriptor = c_void_p(), c_void_p(), c_void_p()
        answers = byref(owner), None, byref(rules), None, byref(descriptor)
        asked = str(path), _FILE_OBJECT, _OWNER_AND_RIGHTS
        if failure := _security.GetNamedSecurityInfoW(*asked, *answers):
            raise ctypes.WinError(failure)
        try:  # without a list, everyone may do anything
            return bool(rules) and _is_trusted(owner.value) and not _admits_others(rules)
        finally:
            _system.LocalFree(descriptor)
