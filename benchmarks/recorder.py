"""Run work on one thread, as if it had many, and record its tasks for `replay.py`."""

import gc
import itertools
import time
from contextlib import contextmanager
from unittest.mock import patch

from benchmarks.gil import GilSampler
from benchmarks.replay import Each, Need, Task, TeamWork, Work
from leastwise.runtime import threads
from leastwise.runtime.cache import Cache
from leastwise.runtime.jobs import Batch


def record(work, cores):
    """The work is cut into the tasks that it would have on so many cores."""
    gc.disable()  # or its passes over the growing record would count as work that holds the GIL
    try:
        return Recorder().record(work, cores)
    finally:
        gc.enable()


class Recorder:
    def __init__(self):
        self._sampler = GilSampler()
        self._task = Task()
        self._since = 0.0
        self._makings = {}  # by cache and key

    def record(self, work, cores):
        real_get = Cache.get
        with (
            patch.object(Batch, "run", lambda batch, task: self._run_batch(batch.size, task)),
            patch.object(Cache, "get", lambda cache, key, make: self._get(real_get, cache, key, make)),
            patch.object(threads, "reserved", self._team),
            threads.limit(cores),
            self._sampler.running(),
        ):
            self._since = time.thread_time()
            work()
            self._note_work()
        return self._task

    def _note_work(self):
        """The processor time since the last note is shared evenly among the samples of the GIL."""
        seconds = time.thread_time() - self._since
        samples = self._sampler.read()
        for holds_gil, run in itertools.groupby(samples):
            self._task.steps.append(Work(seconds * len(list(run)) / len(samples), bool(holds_gil)))
        self._sampler.start_again()
        self._since = time.thread_time()

    @contextmanager
    def _recording_into(self, task):
        self._note_work()
        outer, self._task = self._task, task
        try:
            yield
        finally:
            self._note_work()
            self._task = outer

    def _run_batch(self, size, call):
        tasks = [Task() for _ in range(size)]
        for index, task in enumerate(tasks):
            with self._recording_into(task):
                call(index)
        self._task.steps.append(Each(tasks))

    def _get(self, real_get, cache, key, make):
        def make_and_record():
            making = self._makings[id(cache), key] = Task()
            with self._recording_into(making):
                return make()

        try:
            return real_get(cache, key, make_and_record)
        finally:
            self._note_work()
            self._task.steps.append(Need(self._makings[id(cache), key]))

    @contextmanager
    def _team(self, most_members):
        alone = Task()
        with self._recording_into(alone), threads.limit(1):
            yield
        in_python = sum(step.seconds for step in alone.steps if step.holds_gil)
        in_kernel = sum(step.seconds for step in alone.steps if not step.holds_gil)
        self._task.steps += [Work(in_python, holds_gil=True), TeamWork(in_kernel, most_members)]
