"""Keeping Ctrl-C and requests to terminate from code that would lose them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_postponed() -> Iterator[None]:
    """A `with` block at whose end Python's handlers are called for the signals that came during it."""
    is_main = threading.current_thread() is threading.main_thread()  # no other thread runs a handler
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    arrived: list[int] = []
    try:
        for number in handlers:
            signal.signal(number, lambda number, _frame: arrived.append(number))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in handlers.keys() & arrived:
            handlers[number](number, None)
