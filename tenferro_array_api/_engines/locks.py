"""The re-entrant lock that every operation takes."""

import sys

if sys.version_info >= (3, 13):  # fastrlock relies on the GIL, which these can do without
    from threading import RLock
else:
    from fastrlock.rlock import FastRLock as RLock  # in a quarter of the time

__all__ = ["RLock"]
