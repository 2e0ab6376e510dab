"""The files that a path, a folder or a glob stands for."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.files.text import STANDARD_INPUT
from leastwise.table.inputs import FilePath
from leastwise.table.names import listing, name_key

# Also the lock file of an open workbook, and a folder's description.
_HIDDEN = (".", "_", "~$", "README", "readme")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NUMBER = 20


class File(NamedTuple):
    path: Path
    # The columns that its folders name, as in `region=north`. Only folders below the one that was given count.
    partition: dict[str, str | None]


def files_of(table: FilePath) -> list[File]:
    """In natural order, without hidden files or those in hidden folders."""
    pattern = os.path.expanduser(table)
    path = Path(pattern)
    if pattern == STANDARD_INPUT or (path.exists() and not path.is_dir()):
        return [File(path=path, partition={})]
    if path.is_dir():
        root = path
        found = list(path.rglob("*"))
    else:
        root = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
        found = list(map(Path, glob.glob(pattern, recursive=True)))

    files = []
    for file in sorted(filter(Path.is_file, found), key=_natural_order):
        steps = file.relative_to(root).parts
        if not any(step.startswith(_HIDDEN) for step in steps):
            files.append(File(path=file, partition=_partition(steps[:-1])))
    if not files:
        raise InputError(f"The folder {pattern} holds no tables." if path.is_dir() else f"There is no file {pattern}.")
    return files


def _natural_order(path: Path) -> str:
    """Puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_LONGEST_NUMBER), str(path))


def _partition(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = [folder.split("=", 1) for folder in folders if "=" in folder]
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def added_columns(own: Sequence[str], file: File) -> list[str]:
    """A column that the file has itself is kept as it is."""
    keys = set(map(name_key, own)) if file.partition else set()
    return [name for name in file.partition if name_key(name) not in keys]


def with_partition(table: pa.Table, file: File) -> pa.Table:
    for name in added_columns(table.column_names, file):
        table = table.append_column(name, pa.repeat(pa.scalar(file.partition[name], pa.string()), table.num_rows))
    return table


def require_same_columns(own: Sequence[str], first: Sequence[str], path: Path, first_path: Path) -> None:
    if odd := sorted(set(own) ^ set(first)):
        raise InputError(f"{path} has other columns than {first_path.name}: they differ in {listing(odd)}.")
