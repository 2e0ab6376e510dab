"""Open whatever the user calls a table."""

import glob
import lzma
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from leastwise.errors import InputError
from leastwise.table import formats
from leastwise.table.names import unique_names
from leastwise.table.source import Dialect, Source
from leastwise.table.text import COMPRESSED, TextFile

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def open_table(table: Any, dialect: Dialect, expected: Sequence[str] = ()) -> Source:
    """`expected` names some of the columns, which settles where the header is."""
    if isinstance(table, Source):
        return table
    if hasattr(table, "to_delayed"):
        return _open_partitions(table)
    if not isinstance(table, str | os.PathLike):
        return Source.of("the table", formats.arrow_table(table))
    name = "standard input" if table == "-" else os.fspath(table)
    try:
        paths = files_of(table)
        if _is_parquet(paths[0]):
            source = formats.open_parquet(paths, name)
        elif len(paths) == 1:
            source = _open_file(paths[0], name, dialect, expected)
        else:
            source = _chain(name, paths, [_open_file(path, str(path), dialect, expected) for path in paths])
    except UnicodeError as error:
        raise InputError(f"{name} mixes text encodings. Save it again as UTF-8.") from error
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error
    return replace(source, files=list(map(str, paths)))


def files_of(table: str | os.PathLike[str]) -> list[Path]:
    pattern = os.path.expanduser(table)
    path = Path(pattern)
    if pattern == "-" or (path.exists() and not path.is_dir()):
        return [path]
    found = list(path.rglob("*")) if path.is_dir() else list(map(Path, glob.glob(pattern, recursive=True)))
    found = [file for file in found if file.is_file() and not file.name.startswith((".", "_"))]
    if not found:
        raise InputError(f"The folder {pattern} holds no tables." if path.is_dir() else f"There is no file {pattern}.")
    # part-2 comes before part-10.
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq") or _start(path) == b"PAR1"


def _open_file(path: Path, name: str, dialect: Dialect, expected: Sequence[str]) -> Source:
    suffix = path.suffix.lower()
    # Web exports often call delimited text ".xls".
    if suffix in _SPREADSHEETS and (suffix != ".xls" or _start(path) in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")):
        return formats.open_spreadsheet(path, name, dialect.sheet, expected)
    if dialect.sheet:
        raise InputError(f"{name} is not a spreadsheet, so it has no sheet {dialect.sheet!r}.")
    suffix = Path(path.stem).suffix.lower() if suffix in COMPRESSED else suffix
    file = TextFile(path, name)
    if suffix == ".arff":
        return formats.open_arff(file, name)
    from leastwise.table import delimited

    if suffix in (".jsonl", ".ndjson", ".json") or _start(file.path).startswith(b'{"'):
        return delimited.open_json_lines(file, name)
    return delimited.open_delimited(file, name, dialect, expected)


def _chain(name: str, paths: list[Path], sources: list[Source]) -> Source:
    columns = sources[0].columns
    for path, source in zip(paths, sources, strict=True):
        formats.require_same_columns(source.columns, columns, path, paths[0])

    def scan(verbatim: bool) -> Iterator[Any]:
        return (table.select(columns) for source in sources for table in source.scan(verbatim))

    return Source(name, columns, scan, sum(source.rows for source in sources))


def _open_partitions(frame: Any) -> Source:
    """A Dask DataFrame, whose partitions are computed one at a time wherever they are needed."""
    *before, rows = accumulate(map(int, frame.map_partitions(len).compute()), initial=0)
    parts = list(zip(before, frame.to_delayed(), strict=True))

    def scan(_: bool) -> Iterator[Any]:
        return (table for _before, part in parts for table in formats.read_part(part))

    return Source("the table", unique_names(frame.columns), scan, rows, parts=parts)
