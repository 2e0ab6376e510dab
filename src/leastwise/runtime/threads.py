"""One thread pool, used at one level at a time, with BLAS held to a single thread inside it."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple, TypeVar

from leastwise.errors import InputError
from leastwise.runtime import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

# Several of the user's threads can be fitting at once, and a pool starts its threads only as they are needed.
_LEAST_POOL_SIZE = 32


class Stopped(BaseException):
    """Work was abandoned: a sibling task failed, the user interrupted, or time ran out."""


class _Scope(NamedTuple):
    threads: int
    deadline: float = float("inf")
    failures: tuple[list[BaseException], ...] = ()  # one list for each enclosing `each`


@cache
def cores() -> int:
    """Those that this process may run on, within a container's quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _default_threads() -> int:
    """Process pools, such as joblib's and Dask's, tell each of their workers its share in this variable."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores(), int(share)) if share.isdecimal() and int(share) else cores()


_scope: ContextVar[_Scope | None] = ContextVar("leastwise_threads", default=None)


def _current() -> _Scope:
    return _scope.get() or _Scope(_default_threads())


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
    return ThreadPoolExecutor(max(cores(), _LEAST_POOL_SIZE), thread_name_prefix="leastwise")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class limit:
    """A `with` block that uses at most `threads` threads, and stops at a `time.monotonic()` deadline.

    None keeps the enclosing limit, and a negative number counts back from all cores, as in scikit-learn.
    """

    def __init__(self, threads: int | None = None, deadline: float | None = None) -> None:
        scope = _current()
        if threads == 0:
            raise InputError("The number of threads cannot be 0. Leave it out to use every core.")
        if threads is not None:
            allowed = threads if threads > 0 else max(scope.threads + 1 + threads, 1)
            scope = _Scope(threads=allowed, deadline=scope.deadline, failures=scope.failures)
        if deadline is not None:
            scope = scope._replace(deadline=deadline)
        self.scope = scope

    def __enter__(self) -> None:
        self.token = _scope.set(self.scope)
        blas.ONE_THREAD.enter()

    def __exit__(self, *_: object) -> None:
        blas.ONE_THREAD.leave()
        _scope.reset(self.token)


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]` on the pool. Calls made inside `function` run serially."""
    items = list(items)
    if len(items) == 1:
        checkpoint()
        return [function(items[0])]

    results: dict[int, Result] = {}
    pending = iter(enumerate(items))

    def drain() -> None:
        for index, item in pending:
            checkpoint()
            results[index] = function(item)

    workers = min(count(), len(items))
    if workers <= 1:
        drain()
    else:
        _run_together(drain, workers)
    return [results[index] for index in range(len(items))]


def _run_together(task: Callable[[], None], workers: int) -> None:
    """Run a task on this thread and on others of the pool. The first failure stops them all, and is raised."""
    scope = _current()
    failures: list[BaseException] = []
    inner = _Scope(threads=1, deadline=scope.deadline, failures=(*scope.failures, failures))

    def work() -> None:
        token = _scope.set(inner)
        try:
            task()
        except BaseException as error:
            failures.append(error)
        finally:
            _scope.reset(token)

    with limit():
        helpers = [_pool().submit(work) for _ in range(workers - 1)]
        try:
            work()
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        except BaseException as error:
            failures.append(error)
            raise
    if failures:
        raise failures[0]
