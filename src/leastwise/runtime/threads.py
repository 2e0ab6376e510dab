"""Running tasks on threads, within limits on their number and on time, with BLAS held to a single thread."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, NamedTuple, TypeVar

from leastwise.errors import InputError
from leastwise.runtime import blas
from leastwise.runtime.jobs import Batch, Job, borrowed_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")


class Stopped(BaseException):
    """Work was abandoned: a sibling task failed, the user interrupted, or time ran out."""


class _Scope(NamedTuple):
    threads: int
    deadline: float = float("inf")
    failures: tuple[list[BaseException], ...] = ()  # one list for each enclosing `each`
    jobs: tuple[Job, ...] = ()  # the enclosing ones that may lend cores, the outermost first


@cache
def cores() -> int:
    """Those that this process may run on, within a container's quota."""
    import joblib

    return int(joblib.cpu_count())


@cache
def _default_threads() -> int:
    """Process pools, such as joblib's and Dask's, tell each of their workers its share in this variable."""
    share = _own_environment().get("OMP_NUM_THREADS", "")
    return min(cores(), int(share)) if share.isdecimal() and int(share) else cores()


def _own_environment() -> Mapping[str, str]:
    """Starting a local Dask cluster writes its workers' share into this process's environment too, and leaves it."""
    if "distributed" not in sys.modules:
        return os.environ
    if sys.platform == "win32":  # which forgets how a process started, so only a pool's worker can trust what it finds
        from multiprocessing import parent_process

        return os.environ if parent_process() else {}
    import psutil

    return psutil.Process().environ()  # as it was when the process started


_scope: ContextVar[_Scope | None] = ContextVar("leastwise_threads", default=None)


def _current() -> _Scope:
    return _scope.get() or _Scope(_default_threads())


def count() -> int:
    """How many threads are the caller's own. Inside a task, that is one."""
    return _current().threads


def available() -> int:
    """The caller's own threads and those that are idle just now: into how many tasks it is worth cutting work."""
    scope = _current()
    return scope.threads + sum(job.spare_cores for job in scope.jobs)


def seconds_left() -> float:
    return _current().deadline - time.monotonic()


def out_of_time() -> bool:
    return seconds_left() < 0


def checkpoint() -> None:
    """Raise `Stopped` if the result is no longer wanted. Long fits call this between kernels."""
    scope = _scope.get()
    if scope and (any(scope.failures) or time.monotonic() > scope.deadline):
        raise Stopped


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


@contextmanager
def _within(scope: _Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def working_on(job: Job) -> AbstractContextManager[None]:
    """A `with` block whose tasks can use the cores of the threads that wait for this job."""
    scope = _current()
    return _within(scope._replace(jobs=(*scope.jobs, job)))


@contextmanager
def reserved(most: int) -> Iterator[None]:
    """A `with` block that makes idle threads its own, up to `most` in all. So `count()` tasks can run at once."""
    scope = _current()
    own = min(scope.threads, most)
    with borrowed_cores(scope.jobs, most - own) as borrowed, _within(scope._replace(threads=own + borrowed, jobs=())):
        yield


def each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]` on threads. A call made inside `function` gets those that fall idle."""
    items = list(items)
    scope = _current()
    if len(items) > 1 and (scope.threads > 1 or scope.jobs):
        return _each_together(function, items, scope)
    results = []
    for item in items:
        checkpoint()
        results.append(function(item))
    return results


def both(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """The results of two calls that need nothing from each other."""
    calls: list[Callable[[], Any]] = [first, second]
    of_first, of_second = each(lambda call: call(), calls)
    return of_first, of_second


def _each_together(function: Callable[[Item], Result], items: list[Item], scope: _Scope) -> list[Result]:
    """The first failure stops the other tasks, and is raised."""
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    context = copy_context()  # which has NumPy's handling of errors too

    def task(index: int) -> None:
        try:
            if not failures:
                results[index] = context.copy().run(call, items[index])
        except BaseException as error:
            failures.append(error)

    def call(item: Item) -> Result:
        _scope.set(inner)
        checkpoint()
        return function(item)

    batch = Batch(len(items), scope.jobs, spare_cores=scope.threads - 1)
    inner = scope._replace(threads=1, failures=(*scope.failures, failures), jobs=(*scope.jobs, batch))
    with limit():
        try:
            batch.run(task)
        except BaseException as error:
            failures.append(error)
            raise
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]
