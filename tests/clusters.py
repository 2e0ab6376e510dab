"""Dask clusters on loopback, and ways to harm them."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager

from distributed import Client, LocalCluster

from leastwise.search.progress import Progress

_ON_LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 50,
}

WITHOUT_LEASTWISE = """
class Absent:
    def find_spec(self, name, *_):
        if name == "leastwise":
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
"""


@contextmanager
def local_client(n_workers=2, processes=False, threads=1):
    with (
        LocalCluster(n_workers=n_workers, processes=processes, threads_per_worker=threads, **_ON_LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def dask_process(role, *arguments, setup=""):
    """A scheduler or a worker, in a process that first runs `setup`."""
    script = f"import sys\n{setup}\nfrom distributed.cli.dask_{role} import main\nmain()"
    command = [sys.executable, "-c", script, "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    process = subprocess.Popen([*command, *map(os.fspath, arguments)], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker_process(address, setup=""):
    return dask_process("worker", address, "--no-nanny", "--nthreads=1", setup=setup)


def lose(client, addresses):
    """Workers leave without handing over what they hold."""
    for address in list(addresses):
        client.sync(client.cluster.scheduler.remove_worker, address, stimulus_id="test")


def add_worker(client):
    client.cluster.scale(len(client.cluster.worker_spec) + 1)


class Midway(Progress):
    """Does something once, when the first method has a result."""

    def __init__(self, action):
        self.action = action
        self.once = threading.Lock()

    def advance(self, share, doing):
        if share and self.once.acquire(blocking=False):
            self.action()
