"""Which of the package's files are compiled into a kernel."""

import re
import zlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# Parsing the sources would add a tenth of a second to every start.
_OWN_IMPORT = re.compile(r"^from leastwise\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# Most files with kernels import this to call them. Nothing of it, or of what it imports, can be compiled.
_THREADS = _PACKAGE / "runtime" / "threads.py"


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


@cache
def digest(file: Path) -> int:
    """It changes with anything that a kernel in this file is compiled from."""
    return zlib.crc32(b"".join(source.read_bytes() for source in sorted(sources_of(file))))
