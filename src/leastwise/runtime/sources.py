"""Which of the package's files are compiled into a kernel."""

import re
import time
import zlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# Parsing the sources would add a tenth of a second to every start.
_OWN_IMPORT = re.compile(r"^from leastwise\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# Most files with kernels import this to call them. Nothing of it, or of what it imports, can be compiled.
_THREADS = _PACKAGE / "runtime" / "threads.py"
_STARTED = time.time()  # before any module with kernels was read


@cache
def _imported_files(file: Path) -> list[Path]:
    """The package's own files that this one imports at its top. An imported name may itself be a module."""
    candidates = []
    for module, names in _OWN_IMPORT.findall(file.read_text(encoding="utf-8")):
        home = _PACKAGE.joinpath(*module.split("."))
        candidates.append(home.with_suffix(".py"))
        if home.is_dir():
            candidates += [home / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [candidate for candidate in candidates if candidate.is_file() and candidate != _THREADS]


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


def _has_changed_since_start(file: Path) -> bool:
    status = file.stat()
    changed = max(status.st_mtime, status.st_ctime)  # an installer may link a file in, which keeps its old date
    return _STARTED < changed <= time.time()  # a date in the future is only another machine's clock


@cache
def digest(file: Path) -> int | None:
    """It changes with anything that a kernel in this file is compiled from.

    None if the package was edited or upgraded under this process, whose code may then not be what the files hold.
    """
    try:
        sources = sorted(sources_of(file))
        content = b"".join(source.read_bytes() for source in sources)
        return None if any(map(_has_changed_since_start, sources)) else zlib.crc32(content)
    except OSError:
        return None
