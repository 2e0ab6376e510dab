"""Run tasks on a Dask cluster. Dask schedules them, and repeats those of a worker that dies."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime import threads
from leastwise.table.inputs import is_dask_task

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 10


def _on_worker(function: Callable[[Any, Any], Any], shared: "_Box", task: Any) -> Any:
    with threads.limit(1):  # Dask gives each task one thread
        return function(shared.value, tuple(part.value if isinstance(part, _Box) else part for part in task))


class Cluster:
    """A `Runner`. What the tasks share is sent once, and to every worker, so that it outlives any one of them."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.sent: tuple[Any, Any] = None, None

    def __call__(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        tasks: Sequence[Any],
        deliver: Callable[[int, Any], None],
    ) -> None:
        from distributed import CancelledError, KilledWorker, as_completed

        client = self.client
        if self.sent[0] is not shared:
            self.sent = shared, client.scatter(_Box(shared), broadcast=True, hash=False)
        placed, batch = self.sent[1], uuid.uuid4().hex
        futures = {}
        for index, task in enumerate(tasks):
            parts = tuple(client.compute(part) if is_dask_task(part) else _Box(part) for part in task)
            futures[
                client.submit(_on_worker, function, placed, parts, key=f"leastwise-{batch}-{index}", priority=-index)
            ] = index
        left = threads.seconds_left()
        try:
            for future in as_completed(futures, client.loop, timeout=max(left, 0) if left < float("inf") else None):
                deliver(futures[future], future.result())
        except TimeoutError:
            raise threads.Stopped from None
        except (CancelledError, KilledWorker, ConnectionError) as error:
            raise InputError(f"The Dask cluster lost the work: {str(error)[:200]}") from error
        finally:
            for future in futures:
                future.release()


class _Box:
    """Keeps Dask from looking inside a value for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


@contextmanager
def runner_for(scheduler: str | None, client: Any) -> Iterator[Runner]:
    """Without either, work runs on this machine's threads and Dask is never imported."""
    if scheduler is None and client is None:
        yield run_here
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('Dask is not installed. Install leastwise with its extra: pip install ".[dask]"') from error
    try:
        connected = client or Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, or start one with: dask scheduler"
        ) from error
    try:
        try:
            connected.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError("The Dask scheduler has no workers. Start one with: dask worker ADDRESS") from error
        yield Cluster(connected)
    finally:
        if client is None:
            connected.close()
