"""Compiling the later methods in other processes, while a first comparison compiles the earlier ones.

Numba compiles one kernel at a time in a process, however many cores there are. These processes hand nothing back: they
only fill the cache. So whatever becomes of them, the comparison gives the same result.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from leastwise.catalogue.listing import PILOT
from leastwise.catalogue.method import AnyMethod
from leastwise.catalogue.network import NETWORK
from leastwise.catalogue.trees import MODEL_TREE
from leastwise.errors import InputError
from leastwise.runtime import threads
from leastwise.runtime.kernel import when_compiling
from leastwise.runtime.kernel_cache import writable_folder
from leastwise.runtime.memory import available_bytes

_PROGRAM = "leastwise.workflow.spare_process"
_SLOW_TO_COMPILE = (MODEL_TREE, NETWORK)  # they are begun at once, to be ready when the pilot is
_MOST_PROCESSES = 4  # with more, the comparison's own start would be all that is left to wait for
_LEAST_METHODS = 3  # for each process, which takes about as long to start as one method takes to compile
_BYTES_PER_PROCESS = 2**30  # three times its need, so that the comparison keeps room


@contextmanager
def spare_compilers(methods: Sequence[AnyMethod]) -> Iterator[None]:
    """A `with` block that starts them when it first finds a kernel missing, and stops them at its end."""
    names = [method.name for method in _in_order(methods)]
    spare_cores = min(threads.count(), threads.cores()) - 1
    wanted = min(spare_cores, len(names) // _LEAST_METHODS, _MOST_PROCESSES)
    processes: list[subprocess.Popen[bytes]] = []
    may_begin = True
    lock = threading.Lock()  # any thread of this process may be the one that compiles

    def begin() -> None:
        nonlocal may_begin
        with lock, suppress(OSError):  # the system may allow no more processes
            if may_begin:
                may_begin = False
                count = _affordable(wanted)
                processes.extend(_start(names[first::count]) for first in range(count))

    try:
        with when_compiling(begin):
            yield
    finally:
        with lock:
            may_begin = False
        for process in processes:
            process.kill()
            process.wait()


def _in_order(methods: Sequence[AnyMethod]) -> list[AnyMethod]:
    """So that little is compiled twice. A comparison takes the pilot, and then the rest from the most complex down."""
    later = [method for method in methods if not (method is PILOT or method.is_naive or method.needs)]
    return sorted(later, key=lambda method: method not in _SLOW_TO_COMPILE)


def _is_plain_python() -> bool:
    """And not a program that embeds it, which must not be started again."""
    program = os.path.basename(sys.executable or "")
    return program.lower().startswith("python")


def _affordable(wanted: int) -> int:
    if not (wanted and _is_plain_python()):
        return 0
    try:
        writable_folder()
    except InputError:
        return 0
    return min(wanted, available_bytes() // _BYTES_PER_PROCESS)


def _start(names: Sequence[str]) -> "subprocess.Popen[bytes]":
    """It finds the same packages as this process."""
    search_path = os.pathsep.join(folder for folder in sys.path if folder and isinstance(folder, str))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", _PROGRAM, *names],
        env=os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
