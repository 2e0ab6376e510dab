"""How cores pass between threads: one that waits for a job lends its core to the tasks inside that job.

So no more threads work at once than the outermost batch was given, and a lent core is back when the wait ends.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

# Threads that wait are not at work, so there are more threads than cores. They start only as they are needed.
_THREADS_PER_CORE, _LEAST_POOL_SIZE = 4, 32

_lock = threading.Lock()  # for every job's spare cores and tasks


@cache
def _pool() -> ThreadPoolExecutor:
    size = max(_THREADS_PER_CORE * (os.cpu_count() or 1), _LEAST_POOL_SIZE)
    return ThreadPoolExecutor(size, thread_name_prefix="leastwise")


def _start_afresh() -> None:
    """A forked child has none of the threads, and one of them may have held the lock."""
    global _lock
    _lock = threading.Lock()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class Job:
    """Work for which threads may wait."""

    def __init__(self, spare_cores: int = 0) -> None:
        self.spare_cores = spare_cores
        self.open_batches: list[Batch] = []  # inside it, with tasks that nobody has begun; the oldest first
        self._finished = threading.Event()

    def finish(self) -> None:
        self._finished.set()

    def wait(self) -> None:
        if not self._finished.is_set():
            self.lend(1)
            self._finished.wait()

    def lend(self, cores: int) -> None:
        with _lock:
            self.spare_cores += cores
            wanted = sum(batch.tasks_left for batch in self.open_batches)
        self.start_helpers(wanted)

    def take_cores(self, most: int) -> int:
        with _lock:
            taken = min(most, self.spare_cores)
            self.spare_cores -= taken
        return taken

    def start_helpers(self, most: int) -> int:
        """On its spare cores. Return how many there are."""
        helpers = self.take_cores(most)
        for _ in range(helpers):
            _pool().submit(self._help)
        return helpers

    def _help(self) -> None:
        """Outer tasks come first: they are the larger, and cost the least to hand over."""
        while True:
            with _lock:
                if not self.open_batches:
                    self.spare_cores += 1
                    return
                batch = self.open_batches[0]
                index = batch.begin_task()
            batch.do_task(index)


class Batch(Job):
    """So many tasks, inside the `enclosing` jobs."""

    def __init__(self, size: int, enclosing: Sequence[Job], spare_cores: int) -> None:
        super().__init__(spare_cores)
        self.size = size
        self.enclosing = enclosing
        self.tasks_left = size
        self._unfinished = size

    def run(self, task: Callable[[int], None]) -> None:
        """Call `task`, which must not raise, with each index: here, and on any core that is spare or becomes so."""
        self._task = task
        with _lock:
            for job in self._lenders():
                job.open_batches.append(self)
        wanted = self.size - 1
        for job in self._lenders():
            wanted -= job.start_helpers(wanted)

        while True:
            with _lock:
                if not self.tasks_left:
                    break
                index = self.begin_task()
            self.do_task(index)
        self.wait()

    def _lenders(self) -> list[Job]:
        """The innermost first, since its cores can serve the fewest others."""
        return [self, *reversed(self.enclosing)]

    def begin_task(self) -> int:
        """The next one's index. The caller holds the lock."""
        index = self.size - self.tasks_left
        self.tasks_left -= 1
        if not self.tasks_left:
            for job in self._lenders():
                job.open_batches.remove(self)
        return index

    def do_task(self, index: int) -> None:
        self._task(index)
        with _lock:
            self._unfinished -= 1
            if not self._unfinished:
                del self._task  # it refers to this batch, and a cycle would keep its arrays until the next collection
                self.finish()


@contextmanager
def borrowed_cores(enclosing: Sequence[Job], most: int) -> Iterator[int]:
    """A `with` block that has so many of these jobs' spare cores to itself."""
    loans: dict[Job, int] = {}
    try:
        for job in reversed(enclosing):
            loans[job] = job.take_cores(most - sum(loans.values()))
        yield sum(loans.values())
    finally:
        for job, cores in loans.items():
            if cores:
                job.lend(cores)
