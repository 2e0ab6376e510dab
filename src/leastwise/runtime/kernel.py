"""The one way in which loops are compiled."""

import re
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
# Blanket fastmath would also assume that nothing is NaN.
_REORDERED_SUMS = {"reassoc", "contract"}

_PACKAGE = Path(__file__).parents[1]
# Parsing the sources would add a tenth of a second to every start.
_OWN_IMPORT = re.compile(r"^from leastwise\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _imported_files(file: Path) -> list[Path]:
    """The package's own files that this one imports at its top. An imported name may itself be a module."""
    candidates = []
    for module, names in _OWN_IMPORT.findall(file.read_text(encoding="utf-8")):
        home = _PACKAGE.joinpath(*module.split("."))
        candidates.append(home.with_suffix(".py"))
        if home.is_dir():
            candidates += [home / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [candidate for candidate in candidates if candidate.is_file()]


def sources_of(file: Path) -> set[Path]:
    """Every file from which a kernel in this one can take a step or a constant."""
    found = set()
    waiting = [file]
    while waiting:
        source = waiting.pop()
        if source not in found:
            found.add(source)
            waiting += _imported_files(source)
    return found


@cache
def _digest(file: Path) -> int:
    return zlib.crc32(b"".join(source.read_bytes() for source in sorted(sources_of(file))))


def kernel(function: Kernel, **options: Any) -> Kernel:
    """Compile a loop that Python calls. It releases the GIL, checks no bounds and is cached on disk."""
    # Numba checks only a kernel's own file for staleness, so the sources of its steps go into its cached name.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename)):x}"
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(function, **_OPTIONS, **options)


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
    return extending.register_jitable(forceinline=True, fastmath=False, **_OPTIONS)(function)


def summing_step(function: Kernel) -> Kernel:
    """A step whose sums may be reordered. A plain step keeps its order even inside a `summing_kernel`."""
    return extending.register_jitable(forceinline=True, fastmath=_REORDERED_SUMS, **_OPTIONS)(function)
