"""Ctrl-C and requests to terminate. Both become exceptions, since unwinding removes any half-written file."""

import _thread
import signal
import threading
import traceback
from types import FrameType

# As in a shell, a signal gives this status plus its number.
_SIGNALLED = 128
# LLVM calls back into this module while it makes machine code, and ctypes discards whatever a callback raises.
_CALLED_BY_LLVM = "llvmlite.binding.executionengine"
_RETRY_SECONDS = 0.01


def stop_on_signals() -> None:
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # a shell shields its background jobs so
        signal.signal(signal.SIGINT, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    if _would_be_discarded(frame):
        threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number]).start()
    elif number == signal.SIGINT:
        raise KeyboardInterrupt
    else:
        raise SystemExit(_SIGNALLED + number)


def _would_be_discarded(frame: FrameType | None) -> bool:
    modules = (caller.f_globals.get("__name__") for caller, _ in traceback.walk_stack(frame))
    return _CALLED_BY_LLVM in modules
