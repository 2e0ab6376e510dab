"""Things that are made at most once, however many threads ask."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from leastwise.runtime import threads
from leastwise.runtime.jobs import Job

Made = TypeVar("Made")


class Cache:
    """A pickled copy starts empty, so that only the rows travel to a Dask worker."""

    def __init__(self) -> None:
        self._items: dict[Hashable, Any] = {}
        self._being_made: dict[Hashable, Job] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()

    def get(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Threads that ask while it is being made lend their cores to the one that makes it."""
        while key not in self._items:
            own = Job()
            try:
                job = self._being_made.setdefault(key, own)
                if job is not own:
                    job.wait()
                elif key not in self._items:
                    with threads.working_on(own):
                        self._items[key] = make()
            finally:
                if self._being_made.get(key) is own:
                    del self._being_made[key]
                own.finish()
        return self._items[key]

    def clear(self) -> None:
        self._items.clear()
