"""Holding BLAS to a single thread while our own threads run."""

import os
import sys
import threading
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from threadpoolctl import LibController


@cache
def _libraries(with_scipy: bool) -> list["LibController"]:
    """The loaded BLAS libraries. SciPy brings its own, hence the cache's key."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(library: "LibController", threads: int) -> None:
    # From version 3.8 threadpoolctl obeys only the first thread that ever asked, but any may be the last out.
    set_num_threads = getattr(library, "_real_set_num_threads", library.set_num_threads)
    set_num_threads(threads)


class _Setting(NamedTuple):
    library: "LibController"
    threads: int


class _Limit:
    """BLAS's thread count is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.before: dict[str, _Setting] = {}  # by the library's file

    def enter(self) -> None:
        with self.lock:
            self.users += 1
            for library in _libraries("scipy.linalg" in sys.modules):
                if library.filepath not in self.before:
                    self.before[library.filepath] = _Setting(library, library.get_num_threads())
                    _set_threads(library, 1)

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            while not self.users and self.before:
                _, setting = self.before.popitem()
                _set_threads(setting.library, setting.threads)

    def renew_lock(self) -> None:
        """In a forked child, the lock may be held by a thread that was not copied."""
        self.lock = threading.Lock()


ONE_THREAD = _Limit()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ONE_THREAD.renew_lock)
