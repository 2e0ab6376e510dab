"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numba
from numba import extending
from numba.core import event

from leastwise.runtime.kernel_cache import KernelCache
from leastwise.runtime.main_thread import off_main_thread
from leastwise.runtime.step_compiler import StepCompiler

Kernel = Callable[..., Any]

# Kernels never allocate, so reference counting would only slow them and their compilation.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_STEP_OPTIONS = _OPTIONS | {"forceinline": True, "pipeline_class": StepCompiler}
# Blanket fastmath would also assume that nothing is NaN.
_REORDERED_SUMS = {"reassoc", "contract"}


def kernel(function: Kernel, **options: Any) -> Kernel:
    """Compile a loop that Python calls. It releases the GIL, checks no bounds and is cached on disk."""
    dispatcher: Any = numba.njit(function, **_OPTIONS, **options)
    dispatcher._cache = KernelCache(function)  # Numba has no public way to choose one
    # LLVM calls back into Python while it makes machine code, and ctypes would discard a Ctrl-C raised there.
    dispatcher.compile = off_main_thread(dispatcher.compile)
    return dispatcher


def intrinsic(define: Kernel) -> Kernel:
    """An operation given as LLVM instructions. Its first parameter is Numba's own, and callers leave it out."""
    return extending.intrinsic(define)


def summing_kernel(function: Kernel) -> Kernel:
    """A kernel whose sums may be reordered, so that they vectorise."""
    return kernel(function, fastmath=_REORDERED_SUMS)


def when_compiling(call: Callable[[], None]) -> AbstractContextManager[object]:
    """A `with` block in which `call` is made whenever a kernel is not found in the cache."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            call()

        def on_end(self, _: event.Event) -> None:
            pass

    return event.install_listener("numba:compile", Listener())


def step(function: Kernel) -> Kernel:
    """A part of a kernel, which only other compiled code calls."""
    # As an overload it compiles once for all whole numbers; as a kernel it would compile again for each constant.
    return extending.register_jitable(fastmath=False, **_STEP_OPTIONS)(function)


def summing_step(function: Kernel) -> Kernel:
    """A step whose sums may be reordered. A plain step keeps its order even inside a `summing_kernel`."""
    return extending.register_jitable(fastmath=_REORDERED_SUMS, **_STEP_OPTIONS)(function)
