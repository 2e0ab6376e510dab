"""Wait on a cluster, but not on a dead one. Dask's own calls would wait for a worker for ever."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeVar, cast

from distributed import Client

from leastwise.evaluation.engine import RunnerError
from leastwise.runtime import threads

if TYPE_CHECKING:
    from tornado.platform.asyncio import BaseAsyncIOLoop

Result = TypeVar("Result")

_POLL_SECONDS = 0.25
_FIRST_WORKER_SECONDS = 10
# Work is at stake by now, and a busy machine takes a while to restart a worker.
_NEXT_WORKER_SECONDS = 30
# A scheduler does not answer while it takes in a large table.
_ANSWER_SECONDS = 60

_NO_SCHEDULER = "The connection to the Dask scheduler is lost. Check that it runs, connect again, and repeat the fit."


class Watch:
    def __init__(self, client: Client) -> None:
        self.client = client

    def start(self, request: Callable[[], Awaitable[Result]]) -> Future[Result]:
        """Make an asynchronous request of the client, on its own thread."""

        async def answer() -> Result:
            return await request()

        loop = cast("BaseAsyncIOLoop", self.client.loop)
        return asyncio.run_coroutine_threadsafe(answer(), loop.asyncio_loop)

    def wait_for(self, request: Callable[[], Awaitable[Result]]) -> Result:
        [answer] = self.as_completed([self.start(request)])
        return answer.result()

    def as_completed(self, answers: Collection[Future[Result]]) -> Iterator[Future[Result]]:
        done: SimpleQueue[Future[Result]] = SimpleQueue()
        for answer in answers:
            answer.add_done_callback(done.put)
        for _ in answers:
            yield self._next_of(done)

    def _next_of(self, done: SimpleQueue[Future[Result]]) -> Future[Result]:
        while True:
            threads.checkpoint()
            try:
                return done.get(timeout=_POLL_SECONDS)
            except Empty:
                self.require_a_worker_still()

    def require_a_first_worker(self) -> None:
        if not self._has_worker_within(_FIRST_WORKER_SECONDS):
            raise RunnerError("The Dask scheduler has no workers. Start one with: dask worker ADDRESS")

    def require_a_worker_still(self) -> None:
        if not self._has_worker_within(_NEXT_WORKER_SECONDS):
            raise RunnerError(
                f"The Dask cluster lost all its workers, and none joined within {_NEXT_WORKER_SECONDS} seconds. "
                "See their logs for the cause, start them again, and repeat the fit."
            )

    def _has_worker_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.workers():
            if time.monotonic() > deadline:
                return False
            threads.checkpoint()
            time.sleep(_POLL_SECONDS)
        return True

    def workers(self) -> list[str]:
        """Their addresses."""
        self._require_connection()
        deadline = time.monotonic() + _ANSWER_SECONDS
        answer = self.start(lambda: self.client.nthreads(asynchronous=True))
        while not wait([answer], timeout=_POLL_SECONDS).done:
            threads.checkpoint()
            self._require_connection()
            if time.monotonic() > deadline:
                raise RunnerError(_NO_SCHEDULER)
        try:
            return list(answer.result())
        except Exception as error:  # which includes the request's being cancelled
            raise RunnerError(_NO_SCHEDULER) from error

    def _require_connection(self) -> None:
        if self.client.status != "running":
            raise RunnerError(_NO_SCHEDULER)
