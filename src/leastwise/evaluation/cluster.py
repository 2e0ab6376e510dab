"""Run tasks on a Dask cluster. Dask schedules them, and repeats those of a worker that dies."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime import threads
from leastwise.table.inputs import is_dask_task

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 10
_MOST_QUOTED_CHARACTERS = 200


class _Box:
    """Keeps Dask from looking inside a value for tasks of its own, as it would in a tuple or a dataclass."""

    def __init__(self, value: object) -> None:
        self.value = value


class _Sent(NamedTuple):
    value: object
    on_workers: "Future"


def _on_worker(function: Callable[[Any, Any], object], shared: _Box, parts: tuple[object, ...]) -> object:
    task = tuple(part.value if isinstance(part, _Box) else part for part in parts)
    with threads.limit(1):  # Dask gives each task one thread
        return function(shared.value, task)


class Cluster:
    """A `Runner`, whose tasks are tuples."""

    def __init__(self, client: "Client") -> None:
        self.client = client
        self._sent: _Sent | None = None

    def __call__(
        self,
        function: Callable[[Any, Any], Any],
        shared: object,
        tasks: Sequence[Any],
        deliver: Callable[[int, Any], None],
    ) -> None:
        from distributed import CancelledError, KilledWorker, as_completed

        index_of = self._submit(function, shared, tasks)
        try:
            for future in as_completed(index_of, self.client.loop, timeout=_timeout()):
                deliver(index_of[future], future.result())
        except TimeoutError:
            raise threads.Stopped from None
        except (CancelledError, KilledWorker, ConnectionError) as error:
            raise InputError(f"The Dask cluster lost the work: {str(error)[:_MOST_QUOTED_CHARACTERS]}") from error
        finally:
            for future in index_of:
                future.release()

    def _submit(
        self, function: Callable[[Any, Any], object], shared: object, tasks: Sequence[tuple[object, ...]]
    ) -> dict["Future", int]:
        """Each task's future, with its index. Earlier tasks are run first."""
        on_workers = self._broadcast(shared)
        batch = uuid.uuid4().hex
        index_of = {}
        for index, task in enumerate(tasks):
            # A partition of a frame is computed on the cluster, and never comes to this machine.
            parts = tuple(self.client.compute(part) if is_dask_task(part) else _Box(part) for part in task)
            key = f"leastwise-{batch}-{index}"
            future = self.client.submit(_on_worker, function, on_workers, parts, key=key, priority=-index)
            index_of[future] = index
        return index_of

    def _broadcast(self, shared: object) -> "Future":
        """What the tasks share is sent once, and to every worker, so that it outlives any one of them."""
        if self._sent is None or self._sent.value is not shared:
            on_workers = self.client.scatter(_Box(shared), broadcast=True, hash=False)
            self._sent = _Sent(value=shared, on_workers=on_workers)
        return self._sent.on_workers


def _timeout() -> float | None:
    seconds = threads.seconds_left()
    return None if seconds == math.inf else max(seconds, 0)


@contextmanager
def runner_for(scheduler: str | None, client: "Client | None") -> Iterator[Runner]:
    """Without either, work runs on this machine's threads and Dask is never imported."""
    if scheduler is None and client is None:
        yield run_here
        return
    with ExitStack() as cleanup:
        if client is None:
            client = _connect(scheduler)
            cleanup.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError("The Dask scheduler has no workers. Start one with: dask worker ADDRESS") from error
        yield Cluster(client)


def _connect(scheduler: str | None) -> "Client":
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('Dask is not installed. Install leastwise with its extra: pip install ".[dask]"') from error
    try:
        return Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, or start one with: dask scheduler"
        ) from error
