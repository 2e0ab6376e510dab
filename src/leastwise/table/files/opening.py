"""Open whatever the user calls a table."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.dialect import Dialect
from leastwise.table.files.folders import File, added_columns, files_of, require_same_columns, with_partition
from leastwise.table.files.frames import arrow_table
from leastwise.table.files.parquet import RowGroup, open_parquet
from leastwise.table.files.partitions import Compute, Partition, compute_by_default, open_partitions
from leastwise.table.files.text import COMPRESSED, STANDARD_INPUT, TextFile, wrong_encoding
from leastwise.table.inputs import TableLike, is_dask_frame, is_path
from leastwise.table.source import Source, add_note

_FRAME = "the table"
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
# How each kind of file starts.
_PARQUET_MARK = b"PAR1"
_WORKBOOK_MARKS = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_MARKUP = re.compile(r"\s*(<(!doctype|\?xml|html|table)\b|%PDF-)", re.IGNORECASE)
_DAMAGE = (EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def open_table(
    table: TableLike,
    dialect: Dialect,
    expected: Sequence[str] = (),
    numeric: Collection[str] = (),
    compute: Compute = compute_by_default,
) -> Source:
    """`expected` names some of the columns, which settles where the header is. `numeric` ones must be numbers."""
    if is_dask_frame(table):
        return open_partitions(table, _FRAME, compute)
    if not is_path(table):
        return Source.of(_FRAME, arrow_table(table))

    name = "standard input" if table == STANDARD_INPUT else os.fspath(table)
    try:
        files = files_of(table)
        if _is_parquet(files[0].path):
            source = open_parquet(files, name)
        elif len(files) == 1 and not files[0].partition:
            source = _open_file(files[0].path, name, dialect, expected, numeric)
        else:
            members = [_open_member(file, dialect, expected, numeric) for file in files]
            for file, member in zip(files, members, strict=True):
                require_same_columns(member.columns, members[0].columns, file.path, files[0].path)
            source = chain(name, members)
    except UnicodeError as error:
        raise wrong_encoding(name, dialect.encoding or "in one encoding") from error
    except _DAMAGE as error:
        raise InputError(f"{name} is damaged, or is not what its name says: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
    return replace(source, files=[str(file.path) for file in files])


def read_part(piece: object) -> Iterator[pa.Table]:
    """The batches of a row group, a whole source, or a Dask partition."""
    if isinstance(piece, Source):
        return piece.scan()
    assert isinstance(piece, RowGroup | Partition)
    return piece.batches()


def chain(name: str, members: Sequence[Source]) -> Source:
    """Files with the same columns, one after another."""
    columns = members[0].columns
    notes = [note for member in members for note in member.notes]

    def batches(verbatim: frozenset[str]) -> Iterator[pa.Table]:
        for member in members:
            yield from (table.select(columns) for table in member.batches(verbatim))
            for note in member.notes:
                add_note(notes, note)

    return Source(
        name=name,
        columns=columns,
        batches=batches,
        rows=sum(member.rows for member in members),
        is_text_file=any(member.is_text_file for member in members),
        is_comma_separated=all(member.is_comma_separated for member in members),
        members=members,
        notes=notes,
        advice=members[0].advice,
    )


def _start(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    with path.open("rb") as file:
        return file.read(len(_PARQUET_MARK))


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq") or _start(path) == _PARQUET_MARK


def _is_spreadsheet(path: Path) -> bool:
    """Web exports often call delimited text ".xls", and a workbook is sometimes renamed ".csv"."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".csv"):
        return _start(path) in _WORKBOOK_MARKS
    return suffix in _SPREADSHEETS


def _open_member(file: File, dialect: Dialect, expected: Sequence[str], numeric: Collection[str]) -> Source:
    source = _open_file(file.path, str(file.path), dialect, expected, numeric)

    def batches(verbatim: frozenset[str]) -> Iterator[pa.Table]:
        return (with_partition(table, file) for table in source.batches(verbatim))

    return replace(source, columns=[*source.columns, *added_columns(source.columns, file)], batches=batches)


def _open_file(path: Path, name: str, dialect: Dialect, expected: Sequence[str], numeric: Collection[str]) -> Source:
    """Each format's library is imported only when it is needed."""
    if _is_spreadsheet(path):
        from leastwise.table.files.sheets import open_spreadsheet

        return open_spreadsheet(path, name, dialect, expected)
    if dialect.sheet:
        raise InputError(f"{name} is not a spreadsheet, so it has no sheet {dialect.sheet!r}.")
    if path.suffix.lower() == ".dta":
        from leastwise.table.files.stata import open_stata

        return open_stata(path, name, dialect.encoding, numeric)

    file = TextFile(path, name, dialect.encoding)
    unpacked = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    source = _open_text(file, unpacked.suffix.lower(), dialect, expected)
    if not file.note:
        return source
    source.notes.insert(0, file.note)
    return replace(source, advice=f"{source.advice} {file.note}".strip())


def _open_text(file: TextFile, suffix: str, dialect: Dialect, expected: Sequence[str]) -> Source:
    first_line = file.head()[0]
    if _MARKUP.match(first_line):
        raise InputError(f"{file.name} is a web page, XML or PDF, and not a table. Save it as CSV, xlsx or Parquet.")
    if suffix == ".arff":
        from leastwise.table.files.arff import open_arff

        return open_arff(file)
    from leastwise.table.files import delimited

    if suffix in _JSON_LINES or first_line.startswith('{"'):
        return delimited.open_json_lines(file)
    return delimited.open_delimited(file, dialect, expected)
