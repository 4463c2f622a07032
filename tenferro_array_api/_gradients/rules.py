"""Importing this puts every rule, and the recorder, in place."""

from . import recorder, structural

__all__ = ["recorder", "structural"]
