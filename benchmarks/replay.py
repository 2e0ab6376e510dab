"""How long a record of tasks would take on any number of cores, under the rules of `runtime/jobs.py`."""

import heapq
import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(eq=False)
class Task:
    """Steps that one thread takes in order."""

    steps: list = field(default_factory=list)


class Work(NamedTuple):
    seconds: float
    holds_gil: bool = False


class TeamWork(NamedTuple):
    """It is shared with the cores that are idle as it begins."""

    seconds: float
    most_members: int


class Each(NamedTuple):
    tasks: list[Task]


class Need(NamedTuple):
    """Of a cached thing. The first thread that needs it makes it, and others wait for that."""

    making: Task


@dataclass(eq=False)
class _Job:
    spare_cores: int = 0
    open_batches: list = field(default_factory=list)
    waiters: list = field(default_factory=list)
    is_finished: bool = False


@dataclass(eq=False, kw_only=True)
class _Batch(_Job):
    enclosing: tuple
    tasks_left: deque
    unfinished: int

    @property
    def lenders(self):
        return (*self.enclosing, self)


def seconds_on(cores, task, team_serial_share):
    """That share of a team's work is not shortened by more members: what each repeats, and the waits at barriers."""
    return Replay(cores, team_serial_share).seconds_of(task)


class Replay:
    """A thread is a generator, which yields the time at which it goes on or the job for which it waits."""

    def __init__(self, cores, team_serial_share):
        self._team_serial_share = team_serial_share
        self.now = 0.0
        self._root = _Job(spare_cores=cores - 1)
        self._gil_free_from = 0.0
        self._makings = {}
        self._agenda = []
        self._tie_breakers = itertools.count()

    def seconds_of(self, task):
        self._resume(self._take_steps(task, (self._root,)), self.now)
        while self._agenda:
            self.now, _, thread = heapq.heappop(self._agenda)
            awaited = next(thread, None)
            if isinstance(awaited, _Job):
                awaited.waiters.append(thread)
            elif awaited is not None:
                self._resume(thread, awaited)
        return self.now

    def _resume(self, thread, time):
        heapq.heappush(self._agenda, (time, next(self._tie_breakers), thread))

    def _take_steps(self, task, jobs):
        for step in task.steps:
            match step:
                case Work(seconds, holds_gil=False):
                    yield self.now + seconds
                case Work(seconds, holds_gil=True):
                    self._gil_free_from = max(self._gil_free_from, self.now) + seconds
                    yield self._gil_free_from
                case TeamWork():
                    yield from self._work_as_team(step, jobs)
                case Each(tasks):
                    yield from self._run_batch(tasks, jobs)
                case Need(making):
                    yield from self._get(making, jobs)

    def _work_as_team(self, work, jobs):
        loans = {}
        for job in reversed(jobs):
            loans[job] = min(job.spare_cores, work.most_members - 1 - sum(loans.values()))
            job.spare_cores -= loans[job]
        members = 1 + sum(loans.values())
        serial = self._team_serial_share
        yield self.now + work.seconds * (serial + (1 - serial) / members)
        for job, cores in loans.items():
            self._lend(job, cores)

    def _run_batch(self, tasks, jobs):
        batch = _Batch(enclosing=jobs, tasks_left=deque(tasks), unfinished=len(tasks))
        wanted = len(tasks) - 1
        for job in reversed(batch.lenders):
            job.open_batches.append(batch)
            wanted -= self._start_helpers(job, wanted)
        while batch.tasks_left:
            yield from self._do_next_task(batch)
        yield from self._wait(batch)

    def _do_next_task(self, batch):
        task = batch.tasks_left.popleft()
        if not batch.tasks_left:
            for job in batch.lenders:
                job.open_batches.remove(batch)
        yield from self._take_steps(task, batch.lenders)
        batch.unfinished -= 1
        if not batch.unfinished:
            self._finish(batch)

    def _get(self, making, jobs):
        if making in self._makings:
            yield from self._wait(self._makings[making])
        else:
            job = self._makings[making] = _Job()
            yield from self._take_steps(making, (*jobs, job))
            self._finish(job)

    def _wait(self, job):
        if not job.is_finished:
            self._lend(job, 1)
            yield job

    def _finish(self, job):
        job.is_finished = True
        for thread in job.waiters:
            self._resume(thread, self.now)

    def _lend(self, job, cores):
        job.spare_cores += cores
        self._start_helpers(job, sum(len(batch.tasks_left) for batch in job.open_batches))

    def _start_helpers(self, job, most):
        helpers = min(most, job.spare_cores)
        job.spare_cores -= helpers
        for _ in range(helpers):
            self._resume(self._help(job), self.now)
        return helpers

    def _help(self, job):
        while job.open_batches:
            yield from self._do_next_task(job.open_batches[0])
        job.spare_cores += 1
