"""Choose where tasks run, and connect to a cluster if there is one."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner, run_here

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_SECONDS = 4


@contextmanager
def runner_for(scheduler: str | None, client: "Client | None") -> Iterator[Runner]:
    """Without either, work runs on this machine's threads and Dask is never imported."""
    if scheduler is None and client is None:
        yield run_here
        return
    with _connected(scheduler) if client is None else nullcontext(client) as connected:
        from leastwise.evaluation.cluster.runner import Cluster

        yield Cluster(connected)


@contextmanager
def _connected(scheduler: str | None) -> Iterator["Client"]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('Dask is not installed. Install leastwise with its extra: pip install ".[dask]"') from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, or start one with: dask scheduler"
        ) from error
    try:
        yield client
    finally:
        with suppress(OSError):  # taking leave of a dead scheduler must not hide the result, or the real error
            client.close()
