"""A timer that sends a signal. Windows has none, so there a thread sends it."""

import _thread
import signal
import time

HAS_TIMER = hasattr(signal, "setitimer")
ALARM = signal.SIGALRM if HAS_TIMER else signal.SIGBREAK
_latest = None


def set_alarm(seconds, interval=0):
    """It replaces the last one, which zero seconds only cancel."""
    global _latest
    if HAS_TIMER:
        signal.setitimer(signal.ITIMER_REAL, seconds, interval)
        return
    _latest = object()
    if seconds:
        _thread.start_new_thread(_ring, (_latest, seconds, interval))


def _ring(alarm, seconds, interval):
    while seconds:
        time.sleep(seconds)
        if alarm is not _latest:
            return
        _thread.interrupt_main(ALARM)
        seconds = interval
