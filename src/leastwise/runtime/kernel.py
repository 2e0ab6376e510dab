"""The one way in which loops are compiled."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import extending
from numba.core import event

Kernel = Callable[..., Any]

# Kernels never allocate, so reference counting would only slow them and their compilation.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def _digest(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def kernel(function: Kernel, **options: Any) -> Kernel:
    """Compile a loop that Python calls. It releases the GIL, checks no bounds and is cached on disk."""
    # Numba checks only a kernel's own file for staleness, so the sources of its steps go into its cached name.
    function.__qualname__ += (
        f"_{_digest(Path(function.__code__.co_filename).parent):x}_{_digest(Path(__file__).parent):x}"
    )
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(function, **_OPTIONS, **options)


def intrinsic(define: Kernel) -> Kernel:
    """An operation given as LLVM instructions. Its first parameter is Numba's own, and callers leave it out."""
    return extending.intrinsic(define)


def summing_kernel(function: Kernel) -> Kernel:
    """A kernel whose sums may be reordered, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def when_compiling(call: Callable[[], None]) -> AbstractContextManager[Any]:
    """A `with` block in which `call` is made whenever a kernel is not found in the cache."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            call()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def step(function: Kernel) -> Kernel:
    """A part of a kernel, which only other compiled code calls."""
    # As an overload it compiles once for all whole numbers; as a kernel it would compile again for each constant.
    return extending.register_jitable(forceinline=True, fastmath=False, **_OPTIONS)(function)
