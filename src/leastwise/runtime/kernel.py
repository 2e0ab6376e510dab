"""The one way in which loops are compiled."""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numba
from numba.core import event

Kernel = Callable[..., Any]

# Numba checks only a kernel's own file for staleness. The files that kernels elsewhere call into
# are all in this package, so a digest of them goes into every cache entry's name.
_SHARED_DIGEST = zlib.crc32(
    b"".join(
        Path(__file__).with_name(name).read_bytes() for name in ("kernel.py", "simd.py", "primitives.py")
    )
)


def _compile(function: Kernel, **options: Any) -> Any:
    # Kernels never allocate, so reference counting would only slow them and their compilation.
    return numba.njit(function, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)


def kernel(function: Kernel, **options: Any) -> Kernel:
    """Compile a loop that Python calls. It releases the GIL, checks no bounds and is cached on disk."""
    function.__qualname__ += f"_{_SHARED_DIGEST:08x}"
    try:
        return _compile(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the home folder is writable
        return _compile(function, **options)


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

    return event.install_listener("numba:compile", Listener())  # type: ignore[no-any-return]


def step(function: Kernel) -> Kernel:
    """Compile a part of a kernel, which only other compiled code calls."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True, fastmath=False)
