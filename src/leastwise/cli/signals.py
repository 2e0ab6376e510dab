"""Requests to terminate become exceptions, as Ctrl-C does, since unwinding removes any half-written file."""

import signal
from types import FrameType

# As in a shell, a signal gives this status plus its number.
_SIGNALLED = 128


def stop_on_signals() -> None:
    signal.signal(signal.SIGTERM, _stop)


def _stop(number: int, _frame: FrameType | None) -> None:
    raise SystemExit(_SIGNALLED + number)
