"""Holding BLAS to a single thread while our own threads run."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple


class _Library(NamedTuple):
    file: str
    get_threads: Callable[[], int]
    set_threads: Callable[[int], object]


@cache
def _libraries(with_scipy: bool) -> list[_Library]:
    """The loaded BLAS libraries. SciPy brings its own, hence the cache's key."""
    from threadpoolctl import ThreadpoolController

    libraries = []
    for controller in ThreadpoolController().select(user_api="blas").lib_controllers:
        # From version 3.8 threadpoolctl obeys only the first thread that ever asked, but any may be the last out.
        setter = getattr(controller, "_real_set_num_threads", controller.set_num_threads)
        libraries.append(_Library(file=controller.filepath, get_threads=controller.get_num_threads, set_threads=setter))
    return libraries


class _Limit:
    """BLAS's thread count is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.restorers: dict[str, Callable[[], object]] = {}  # by the library's file

    def enter(self) -> None:
        with self.lock:
            self.users += 1
            for library in _libraries("scipy.linalg" in sys.modules):
                if library.file not in self.restorers:
                    self.restorers[library.file] = partial(library.set_threads, library.get_threads())
                    library.set_threads(1)

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            while not self.users and self.restorers:
                _, restore = self.restorers.popitem()
                restore()

    def renew_lock(self) -> None:
        """In a forked child, the lock may be held by a thread that was not copied."""
        self.lock = threading.Lock()


ONE_THREAD = _Limit()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ONE_THREAD.renew_lock)
