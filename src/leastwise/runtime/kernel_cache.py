"""Compiled kernels on disk. Whatever goes wrong with them costs a compile and no more.

Numba's own cache will not do: it runs damaged machine code, fails on a full disk, reads no folder that it cannot write
to, and checks only a kernel's own file, by its date.
"""

import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.cpu import CPUContext
from numba.misc.appdirs import AppDirs

from leastwise.errors import InputError
from leastwise.runtime.files import write_atomically
from leastwise.runtime.llvm import NumbaType
from leastwise.runtime.processor import REGISTER_BITS
from leastwise.runtime.sources import digest

_CHECKSUM_BYTES = 16
_TOOLS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)


def folders() -> list[Path]:
    """All are read, and the first that can be is written to."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / "leastwise"]
    in_package = Path(__file__).parents[1] / "__pycache__"
    users_own = Path(AppDirs(appname="leastwise", appauthor=False).user_cache_dir)
    return [in_package, users_own]


def writable_folder() -> Path:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    tried = " or ".join(map(str, folders()))
    raise InputError(f"Cannot write compiled code to {tried}. Set NUMBA_CACHE_DIR to a folder that can be written.")


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECKSUM_BYTES]


def _read_intact(file: Path) -> bytes | None:
    try:
        stored = file.read_bytes()
    except OSError:
        return None
    content = stored[_CHECKSUM_BYTES:]
    return content if stored[:_CHECKSUM_BYTES] == _checksum(content) else None


class KernelCache(NullCache):
    """A file for each signature, named by all that its code depends on. Processes share them without an index."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _file_name(self, signature: Sequence[NumbaType], context: CPUContext) -> str | None:
        """None if there is no telling what the code depends on. It is then neither loaded nor saved."""
        function = self._function
        sources = digest(Path(function.__code__.co_filename))
        if sources is None:
            return None
        processor = (context.codegen().magic_tuple(), REGISTER_BITS)
        key = (function.__module__, sources, list(map(str, signature)), processor, _TOOLS)
        return f"{function.__name__}-{_checksum(repr(key).encode()).hex()}.nbc"

    def load_overload(self, signature: Sequence[NumbaType], context: CPUContext) -> CompileResult | None:
        # Numba would first load all that compiling needs, which takes 0.3 s. Code that never allocates uses none of it.
        name = self._file_name(signature, context)
        if name is None:
            return None
        for folder in folders():
            if content := _read_intact(folder / name):
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Sequence[NumbaType], compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        name = self._file_name(signature, compiled.target_context)
        if name is None:
            return
        content = serialize.dumps(compiled._reduce())
        for folder in folders():
            with suppress(OSError, InputError):
                folder.mkdir(parents=True, exist_ok=True)
                with write_atomically(folder / name) as file:
                    file.write(_checksum(content) + content)
                return
