"""Importing this puts every rule, and the recorder, in place."""

from . import folds, recorder, sequential, structural

__all__ = ["folds", "recorder", "sequential", "structural"]
