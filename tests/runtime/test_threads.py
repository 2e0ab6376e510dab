"""Barriers prove that tasks run at once: one that is not filled breaks, and fails its test."""

import gc
import threading
import time
import weakref

import numpy as np
import pytest

from leastwise.runtime import threads
from leastwise.runtime.cache import Cache

PATIENCE = 20  # seconds


def meet(size):
    barrier = threading.Barrier(size, timeout=PATIENCE)
    threads.each(lambda _: barrier.wait(), range(size))


def wait_for_idle_threads(count):
    deadline = time.monotonic() + PATIENCE
    while threads.available() <= count and time.monotonic() < deadline:
        time.sleep(0.001)


@pytest.mark.parametrize("long_task", [0, 1, 2])
def test_an_inner_call_gets_every_thread_that_falls_idle(long_task):
    with threads.limit(4):
        threads.each(lambda task: meet(4) if task == long_task else None, range(3))


def test_threads_that_wait_for_a_cached_thing_help_to_make_it():
    cache = Cache()
    makers = []

    def make():
        makers.append(threading.get_ident())
        meet(3)
        return "made"

    with threads.limit(3):
        assert threads.each(lambda _: cache.get("key", make), range(6)) == ["made"] * 6
    assert len(makers) == 1


def test_a_thing_that_could_not_be_made_is_tried_again():
    cache = Cache()
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1 / 0)
    assert cache.get("key", lambda: 1) == 1


@pytest.mark.parametrize("limit", [1, 2, 5])
def test_nested_calls_keep_their_order_and_their_limit(limit):
    cores = threading.Semaphore(limit)
    cache = Cache()

    def leaves(path):
        if len(path) == 2 and path[1] == 0:
            cache.get(path[0] % 2, lambda: leaves((9, 9)))
        if len(path) < 3:
            return [leaf for below in threads.each(leaves, [(*path, k) for k in range(4)]) for leaf in below]
        assert cores.acquire(blocking=False)
        time.sleep(0.001 * path[2])
        cores.release()
        return [path]

    with threads.limit(limit):
        assert leaves(()) == list(np.ndindex(4, 4, 4))


def test_a_limit_inside_a_task_takes_no_idle_threads():
    def task(_):
        with threads.limit(1):
            return set(threads.each(lambda _: time.sleep(0.002) or threading.get_ident(), range(5)))

    with threads.limit(6):
        assert [len(used) for used in threads.each(task, range(2))] == [1, 1]


def test_reserved_threads_run_at_once_and_are_given_back():
    def task(index):
        if index:
            return None
        wait_for_idle_threads(3)
        with threads.reserved(3):
            meet(3)
            size = threads.count()
        meet(4)
        return size

    with threads.limit(4):
        assert threads.each(task, range(2))[0] == 3


def test_an_inner_failure_stops_the_outer_tasks():
    def inner(index):
        if index == 2:
            raise KeyboardInterrupt
        while True:
            threads.checkpoint()

    with pytest.raises(KeyboardInterrupt), threads.limit(4):
        threads.each(lambda task: threads.each(inner, range(3)) if task else inner(0), range(2))


def test_tasks_handle_numerical_errors_as_their_caller_does():
    barrier = threading.Barrier(2, timeout=PATIENCE)

    def handling(_):
        barrier.wait()
        return np.geterr()["over"]

    with threads.limit(2), np.errstate(over="ignore"):
        assert threads.each(handling, range(2)) == ["ignore"] * 2


def test_results_are_freed_without_the_garbage_collector():
    gc.disable()
    try:
        with threads.limit(2):
            result = weakref.ref(threads.each(np.zeros, [1, 2])[0])
        deadline = time.monotonic() + PATIENCE
        while result() is not None and time.monotonic() < deadline:
            time.sleep(0.001)
        assert result() is None
    finally:
        gc.enable()
