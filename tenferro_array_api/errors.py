"""Typed errors. Each also derives from the built-in that NumPy users already catch."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

__all__ = [
    "AssignmentError",
    "AxisError",
    "DTypeError",
    "DeviceMismatchError",
    "DeviceUnavailableError",
    "DivisionByZeroError",
    "DroppedGradientError",
    "ErrorKind",
    "ExchangeError",
    "IndexTypeError",
    "IndexingError",
    "InvalidArgumentError",
    "KindError",
    "LeftOutError",
    "LinAlgError",
    "MatrixShapeError",
    "MissingDerivativeError",
    "MissingProtocolError",
    "NegativeIntegerExponentError",
    "ObservationError",
    "OutOfMemoryError",
    "ProviderError",
    "ResourceLimitError",
    "ScalarOverflowError",
    "SessionClosedError",
    "ShapeError",
    "TenferroError",
    "UnknownKeyError",
    "UnsupportedDTypeError",
    "UnsupportedOperationError",
    "WorkspaceSizeOverflowError",
]


class ErrorKind(enum.StrEnum):
    """The family of an error."""

    VALIDATION = "VALIDATION"
    UNSUPPORTED = "UNSUPPORTED"
    NUMERICAL_FAILURE = "NUMERICAL_FAILURE"
    BACKEND_FAILURE = "BACKEND_FAILURE"
    RUNTIME_STATE = "RUNTIME_STATE"


def _operands_of_call() -> list[Any]:
    """The arrays given to the call into this package that is now running.

    They are read from the stack, so that a call that succeeds pays nothing, and a check that
    knows only shapes needs no arrays passed down to it. Operators are compiled and leave no frame
    there, so they call `TenferroError.about`.
    """
    operands: list[Any] = []
    frame = inspect.currentframe()
    while frame and (frame := frame.f_back):
        if frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
            names, rest, _, values = inspect.getargvalues(frame)
            given: list[Any] = [values.get(name) for name in (*names, rest or "")]
            items = (x for one in given for x in (one if type(one) in (list, tuple) else [one]))
            operands = [x for x in items if type(x).__module__ == __package__] or operands
        elif operands:
            break
    return operands


class TenferroError(Exception):
    """The base of every error. ``op`` names the operation that failed.

    ``dtype`` and ``device`` are those at fault, or else those of the call's arrays: the first
    one's dtype, and the device on which they meet. They are None if there are neither.
    """

    kind: ClassVar[ErrorKind]

    def __init__(
        self, op: str, message: str = "", *, device: object = None, dtype: np.dtype | None = None
    ) -> None:
        Exception.__init__(self, op, message)
        self.op = op
        self.device = None if device is None else str(device)
        self.dtype = dtype
        self.about(*_operands_of_call())

    def about(self, *operands: Any) -> Self:
        """Takes the fields that it still lacks from those of these operands that are our arrays."""
        ours = (x for x in operands if type(x).__module__ == __package__)
        if arrays := [x for x in ours if hasattr(x, "_placed")]:  # one being made has none
            leader = max(arrays, key=lambda x: (x._placed, x.device != "cpu"))
            self.device = str(leader.device) if self.device is None else self.device
            self.dtype = arrays[0].dtype if self.dtype is None else self.dtype
        return self

    def __str__(self) -> str:
        return ": ".join(part for part in self.args if part)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, self.__dict__


class ShapeError(TenferroError, ValueError):
    """Shapes do not fit the operation or each other."""

    kind = ErrorKind.VALIDATION


class ObservationError(ShapeError, RuntimeError):
    """The weights of `cov` are not one for each observation."""


class AxisError(TenferroError, np.exceptions.AxisError):
    """An axis is out of range or repeated."""

    kind = ErrorKind.VALIDATION


class IndexingError(TenferroError, IndexError):
    """An index is out of range or malformed."""

    kind = ErrorKind.VALIDATION


class DTypeError(TenferroError, TypeError):
    """The operation is not defined for this dtype or type of argument."""

    kind = ErrorKind.VALIDATION


class IndexTypeError(DTypeError, IndexingError):
    """Indices or counts are not integers."""


class KindError(DTypeError, ValueError):
    """`finfo` or `iinfo` was given a dtype of the other kind."""


class MissingProtocolError(DTypeError, AttributeError):
    """An object lacks the DLPack methods."""


class InvalidArgumentError(TenferroError, ValueError):
    """An argument has a value that the operation does not accept."""

    kind = ErrorKind.VALIDATION


class ScalarOverflowError(InvalidArgumentError, OverflowError):
    """A Python integer does not fit the dtype that it has to take."""


class AssignmentError(InvalidArgumentError, AttributeError):
    """An attribute of an array cannot take this value."""


class UnknownKeyError(InvalidArgumentError, KeyError):
    """An array's `flags` has no such key."""


class ExchangeError(InvalidArgumentError, BufferError):
    """Memory cannot be shared as asked, through DLPack or the buffer protocol."""


class UnsupportedDTypeError(TenferroError, TypeError):
    """The dtype is not one of the standard's, or the device lacks it."""

    kind = ErrorKind.UNSUPPORTED


class UnsupportedOperationError(TenferroError, NotImplementedError):
    """The device does not implement the operation."""

    kind = ErrorKind.UNSUPPORTED


class LeftOutError(TenferroError, AttributeError):
    """The name belongs to a part of NumPy that is left out, such as dates or strings."""

    kind = ErrorKind.UNSUPPORTED


class ResourceLimitError(TenferroError, ValueError):
    """The request is past a fixed limit of the library or the device."""

    kind = ErrorKind.UNSUPPORTED


class DivisionByZeroError(TenferroError, ZeroDivisionError):
    """An integer was divided by zero."""

    kind = ErrorKind.NUMERICAL_FAILURE


class NegativeIntegerExponentError(TenferroError, ValueError):
    """An integer was raised to a negative integer power."""

    kind = ErrorKind.NUMERICAL_FAILURE


class LinAlgError(TenferroError, np.linalg.LinAlgError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""

    kind = ErrorKind.NUMERICAL_FAILURE


class MatrixShapeError(ShapeError, LinAlgError):
    """An operand of `linalg` is not a matrix, or not a square one."""


class ProviderError(TenferroError, RuntimeError):
    """A call into a driver, compiler or numerical library failed."""

    kind = ErrorKind.BACKEND_FAILURE

    def __init__(
        self,
        op: str,
        message: str = "",
        *,
        device: object = None,
        library: str = "",
        call: str = "",
        status: int | str | None = None,
    ) -> None:
        super().__init__(op, message, device=device)
        self.library = library
        self.call = call
        self.status = status


class OutOfMemoryError(TenferroError, MemoryError):
    """The device has no memory left, even after its pool was released."""

    kind = ErrorKind.BACKEND_FAILURE


class WorkspaceSizeOverflowError(TenferroError, OverflowError):
    """A library routine needs more workspace than its interface can describe."""

    kind = ErrorKind.BACKEND_FAILURE


class DeviceUnavailableError(TenferroError, RuntimeError):
    """The device, its driver or its Python packages are missing."""

    kind = ErrorKind.RUNTIME_STATE


class DeviceMismatchError(TenferroError, ValueError):
    """Arrays placed on different devices met in one operation."""

    kind = ErrorKind.RUNTIME_STATE


class MissingDerivativeError(UnsupportedOperationError):
    """A derivative that is needed is not implemented."""


class DroppedGradientError(TenferroError, RuntimeError):
    """A value that is being differentiated would leave the arrays, and lose its gradient."""

    kind = ErrorKind.RUNTIME_STATE


class SessionClosedError(TenferroError, RuntimeError):
    """A session was used outside its ``with`` block."""

    kind = ErrorKind.RUNTIME_STATE


def typed_call(op: str, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """A call into NumPy, whose refusals become our errors."""
    try:
        return function(*args, **options)
    except TenferroError:
        raise
    except OverflowError as error:
        raise ScalarOverflowError(op, str(error)) from None
    except TypeError as error:
        raise DTypeError(op, str(error)) from None
    except ValueError as error:
        raise InvalidArgumentError(op, str(error)) from None
    except MemoryError as error:
        raise OutOfMemoryError(op, str(error)) from None
