"""Functions and their arguments, packed so that only a worker with this very code opens them.

Dask unpickles what it carries, on the scheduler and on the workers, where missing or different code fails obscurely or
gives other results. So it is handed plain bytes, and one function that needs nothing of leastwise.
"""

import hashlib
import io
import pickle
import threading
import weakref
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cloudpickle

import leastwise
from leastwise.runtime import threads
from leastwise.table.inputs import is_dask_task

Parcel: TypeAlias = "array[int]"  # of bytes. Unlike `bytes`, it can be referred to weakly

_DIGEST_CHARACTERS = 12

_opened: dict[int, Callable[..., object]] = {}  # what is in each parcel that this process still holds, by its id
_opening = threading.Lock()


class PackedTask(NamedTuple):
    pickled: bytes
    lazy: list[object]  # Dask's own objects in it, which are left out for the cluster to compute


@cache
def code_version() -> str:
    """The version with a digest of the source, since many commits share a version."""
    package = Path(leastwise.__file__).parent
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("*.py")):
        source = (package / name).read_text(encoding="utf-8")  # as text, so that line endings do not count
        digest.update(f"{name}\0{source}\0".encode())
    return f"{leastwise.__version__}+{digest.hexdigest()[:_DIGEST_CHARACTERS]}"


def pack(function: Callable[..., object]) -> Parcel:
    return array("B", cloudpickle.dumps(function))


def pack_task(task: object) -> PackedTask:
    lazy: list[object] = []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not is_dask_task(value):
                return None
            lazy.append(value)
            return len(lazy) - 1

    file = io.BytesIO()
    Pickler(file).dump(task)
    return PackedTask(pickled=file.getvalue(), lazy=lazy)


def unpack_task(pickled: bytes, computed: Sequence[object]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> object:
            return computed[position]

    return Unpickler(io.BytesIO(pickled)).load()


def call(parcel: Parcel, *arguments: object) -> object:
    with threads.limit(1):  # a worker runs a task on each of its threads
        return _open(parcel)(*arguments)


def _open(parcel: Parcel) -> Callable[..., object]:
    """Once on each worker, so that its tasks share what they learn of each fold."""
    with _opening:
        if id(parcel) not in _opened:
            _opened[id(parcel)] = pickle.loads(parcel)
            weakref.finalize(parcel, _opened.pop, id(parcel))
        return _opened[id(parcel)]


def checked_call() -> Callable[..., object]:
    """`call`, which raises ImportError on a worker that lacks this code, however late it joined."""
    wanted = code_version()

    # A nested function is pickled whole, not by its name. It must use none of this module's globals.
    def leastwise_task(parcel: "array[int]", *arguments: object) -> object:
        import socket

        def refusal(problem: str) -> ImportError:
            return ImportError(
                f"A Dask worker on {socket.gethostname()} {problem}. "
                f"Install the same leastwise as here ({wanted}) on every worker, and restart them."
            )

        try:
            from leastwise.evaluation.cluster import parcels
        except ImportError as error:
            if error.name == "leastwise":
                raise refusal("has no leastwise") from None
            raise refusal(f"has another leastwise, or an incomplete one ({error})") from None
        if parcels.code_version() != wanted:
            raise refusal(f"has another leastwise ({parcels.code_version()})")
        return parcels.call(parcel, *arguments)

    return leastwise_task
