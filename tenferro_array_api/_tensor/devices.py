"""The name under which a stored `Device` opens."""

from .._core.devices import named

__all__ = ["named"]
