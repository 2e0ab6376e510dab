"""A runner on Dask. Dask repeats the tasks of a worker that dies, but cannot bring back the data that it was sent."""

import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from leastwise.evaluation.cluster.parcels import checked_call, pack, pack_task, unpack_task
from leastwise.evaluation.cluster.watch import Watch
from leastwise.evaluation.engine import Result, RunnerError, Shared, Task

# With no result between them. Work that kills each worker it reaches must not be sent for ever.
_MOST_LOSSES = 4
_KEEPS_DYING = (
    "The Dask cluster keeps losing this work, as when its workers run out of memory. "
    "See their logs, give each more memory or fewer threads, and repeat the fit."
)


class _Sent(NamedTuple):
    shared: object
    on_workers: Future


def _run_task(shared: object, pickled: bytes, *partitions: object) -> object:
    function, task = unpack_task(pickled, partitions)
    return function(shared, task)


def _refuse_unfit_workers(error: BaseException | None) -> None:
    """If a task's error is the fault of the workers, neither another try nor another method would fare better."""
    if isinstance(error, KilledWorker):
        raise RunnerError(_KEEPS_DYING) from error
    if isinstance(error, ImportError | OSError):  # one lacks code or a file
        raise RunnerError(f"The Dask cluster cannot do the work. {error}") from error


class Cluster:
    """A `Runner`. Several threads may call it at once, as the folds of a stream do."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._watch = Watch(client)
        self._call = checked_call()
        self._last_sent: _Sent | None = None
        self._watch.require_a_first_worker()

    def __call__(
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[Task],
        deliver: Callable[[int, Result], None],
    ) -> None:
        with closing(self._results(function, shared, tasks)) as results:
            for index, result in results:
                deliver(index, result)

    def _results(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Generator[tuple[int, Result], None, None]:
        """After a loss, what the tasks share is sent again, and those without a result are submitted again."""
        waiting = dict(enumerate(tasks))
        losses = 0
        while waiting:
            try:
                with ExitStack() as cleanup:
                    for index, result in self._try_once(function, shared, waiting, cleanup):
                        del waiting[index]
                        losses = 0
                        yield index, result
            except (CancelledError, OSError, ClosedClientError) as error:
                self._last_sent = None
                self._watch.require_a_worker_still()
                losses += 1
                if losses == _MOST_LOSSES:
                    raise RunnerError(f"{_KEEPS_DYING} The last error was {error!r}.") from error
            except Exception:
                self._watch.workers()  # a client whose scheduler has just died fails in many ways, which this explains
                raise

    def _try_once(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Mapping[int, Task], cleanup: ExitStack
    ) -> Iterator[tuple[int, Result]]:
        on_workers = self._send(shared)
        self._spread(on_workers, most_copies=len(tasks))
        submitted = {}
        for index, task in tasks.items():
            future = self._submit(on_workers, (function, task), priority=-index)  # earlier tasks are run first
            cleanup.callback(future.release)
            answer = self._watch.start(partial(self.client.gather, future, asynchronous=True))
            submitted[answer] = index, future
        for answer in self._watch.as_completed(submitted):
            index, future = submitted[answer]
            if future.status == "error":
                _refuse_unfit_workers(answer.exception())
            yield index, answer.result()

    def _submit(self, on_workers: Future, work: object, priority: int) -> Future:
        packed = pack_task(work)
        partitions = map(self.client.compute, packed.lazy)  # which never come to this machine
        key = f"leastwise-{uuid.uuid4().hex}"
        return self.client.submit(self._call, on_workers, packed.pickled, *partitions, key=key, priority=priority)

    def _send(self, shared: object) -> Future:
        """What the tasks share goes to one worker, and serves later calls too."""
        sent = self._last_sent  # read once, since another thread may replace it
        if sent is None or sent.shared is not shared:
            parcel = pack(partial(_run_task, shared))
            try:
                future = self._watch.wait_for(partial(self.client.scatter, parcel, hash=False, asynchronous=True))
            except KeyError as error:  # the scheduler's, if the worker died as it took the parcel
                raise CancelledError from error
            sent = self._last_sent = _Sent(shared=shared, on_workers=future)
        return sent.on_workers

    def _spread(self, on_workers: Future, most_copies: int) -> None:
        """Tasks go where their data is, and Dask drops idle copies. So each worker is made to fetch one.

        Dask's own broadcast never ends if a worker dies during it.
        """
        fetches = [
            self.client.submit(len, on_workers, workers=[worker], allow_other_workers=True, priority=1, pure=False)
            for worker in self._watch.workers()[:most_copies]
        ]
        self._watch.wait_for(partial(self.client.gather, fetches, errors="skip", asynchronous=True))
