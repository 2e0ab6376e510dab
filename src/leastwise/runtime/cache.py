"""Things that are made at most once, however many threads ask."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Made = TypeVar("Made")


class Cache:
    """A pickled copy starts empty, so that only the rows travel to a Dask worker."""

    def __init__(self) -> None:
        self._items: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()

    def get(self, key: Hashable, make: Callable[[], Made]) -> Made:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._items:
                self._items[key] = make()
            return self._items[key]

    def clear(self) -> None:
        self._items.clear()
