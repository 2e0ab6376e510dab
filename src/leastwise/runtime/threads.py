"""One thread pool, used at one level at a time, with BLAS held to a single thread inside it."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeVar

from leastwise.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Stopped(BaseException):
    """Work was abandoned: a sibling task failed, the user interrupted, or time ran out."""


class _Scope(NamedTuple):
    threads: int
    deadline: float = float("inf")
    failures: tuple[list[BaseException], ...] = ()  # one list for each enclosing `each`


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_scope: ContextVar[_Scope | None] = ContextVar("leastwise_threads", default=None)


def _current() -> _Scope:
    return _scope.get() or _Scope(cores())


def count() -> int:
    """How many threads the caller may use."""
    return _current().threads


def seconds_left() -> float:
    return _current().deadline - time.monotonic()


def out_of_time() -> bool:
    return seconds_left() < 0


def checkpoint() -> None:
    """Raise `Stopped` if the result is no longer wanted. Long fits call this between kernels."""
    scope = _scope.get()
    if scope and (any(scope.failures) or time.monotonic() > scope.deadline):
        raise Stopped


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(cores(), 32), "leastwise")


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """The loaded BLAS libraries. SciPy brings its own, hence the cache's key."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(library: Any, threads: int) -> None:
    # From version 3.8 threadpoolctl obeys only the first thread that ever asked, but any may be the last out.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


class _BlasLimit:
    """BLAS's thread count is process-wide, so the first caller in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.before: dict[str, tuple[Any, int]] = {}

    def enter(self) -> None:
        with self.lock:
            self.users += 1
            for library in _blas_libraries("scipy.linalg" in sys.modules):
                if library.filepath not in self.before:
                    self.before[library.filepath] = library, library.get_num_threads()
                    _set_blas_threads(library, 1)

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            while not self.users and self.before:
                _set_blas_threads(*self.before.popitem()[1])


_blas = _BlasLimit()


def _after_fork() -> None:
    _pool.cache_clear()
    _blas.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class limit:
    """A `with` block that uses at most `threads` threads, and stops at a `time.monotonic()` deadline.

    None keeps the enclosing limit, and a negative number counts back from all cores, as in scikit-learn.
    """

    def __init__(self, threads: int | None = None, deadline: float | None = None) -> None:
        scope = _current()
        if threads is not None:
            if threads == 0:
                raise InputError("The number of threads cannot be 0. Leave it out to use every core.")
            scope = scope._replace(threads=threads if threads > 0 else max(scope.threads + 1 + threads, 1))
        self.scope = scope if deadline is None else scope._replace(deadline=deadline)

    def __enter__(self) -> None:
        self.token = _scope.set(self.scope)
        _blas.enter()

    def __exit__(self, *_: object) -> None:
        _blas.leave()
        _scope.reset(self.token)


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]` on the pool. Calls made inside `function` run serially."""
    items = list(items)
    scope = _current()
    results: list[Any] = [None] * len(items)
    pending = iter(enumerate(items))

    def drain() -> None:
        for index, item in pending:
            checkpoint()
            results[index] = function(item)

    workers = min(scope.threads, len(items))
    if workers <= 1:
        drain()
        return results

    failures: list[BaseException] = []
    inner = _Scope(1, scope.deadline, (*scope.failures, failures))

    def work() -> None:
        token = _scope.set(inner)
        try:
            drain()
        except BaseException as error:
            failures.append(error)
        finally:
            _scope.reset(token)

    with limit():
        helpers = [_pool().submit(work) for _ in range(workers - 1)]
        try:
            work()
            wait([helper for helper in helpers if not helper.cancel()])
        except BaseException as error:
            failures.append(error)
            raise
    if failures:
        raise failures[0]
    return results


def team(function: Callable[[int], None], members: int) -> None:
    """Run `function(member)` for all members at once, for kernels that wait for each other.

    Members get threads of their own: one queued behind other work on the pool would stall the rest.
    """
    others = [threading.Thread(target=function, args=(member,), daemon=True) for member in range(1, members)]
    for other in others:
        other.start()
    function(0)
    for other in others:
        other.join()
