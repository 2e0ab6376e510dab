"""Parquet files, as row groups that can be read in any order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.files.folders import File, require_same_columns, with_partition
from leastwise.table.files.periods import periods_as_dates
from leastwise.table.names import unique_names
from leastwise.table.source import Part, Source, batch_rows

_BUFFER_BYTES = 2**20
# Parts are read on many threads, which take turns at the Python that each batch needs. Numbers are the smallest and
# quickest cells, so a part of nothing else is read in batches that are this many times the usual size.
_LONG_BATCH = 2


@dataclass(frozen=True)
class RowGroup:
    file: File
    index: int
    stored: list[str]  # the columns to read, in order
    batch_rows: int

    def batches(self) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        settings = {"buffer_size": _BUFFER_BYTES, "pre_buffer": False, "page_checksum_verification": True}
        try:
            with pq.ParquetFile(self.file.path, **settings) as file:
                chosen = None if file.schema_arrow.names == self.stored else self.stored
                for batch in file.iter_batches(self.batch_rows, [self.index], chosen, use_threads=False):
                    yield _finished(pa.Table.from_batches([batch]), self.file)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.file.path} is damaged: {str(error).splitlines()[0]}") from error


def open_parquet(files: Sequence[File], name: str) -> Source:
    groups = []
    parts = []
    rows = 0
    first_schema, _ = _describe(files[0].path)
    empty = _finished(first_schema.empty_table(), files[0])
    usual_rows = batch_rows(len(first_schema))
    are_numbers = all(_kind(field.type) == "number" for field in first_schema)
    rows_in_parts = _LONG_BATCH * usual_rows if are_numbers else usual_rows
    for file in files:
        schema, sizes = _describe(file.path)
        own = _finished(schema.empty_table(), file)
        require_same_columns(_names_and_kinds(own), _names_and_kinds(empty), file.path, files[0].path)
        located = file._replace(path=file.path.absolute())  # a worker has another working directory
        for index, size in enumerate(sizes):
            group = RowGroup(file=located, index=index, stored=first_schema.names, batch_rows=usual_rows)
            parts.append(Part(rows_before=rows, piece=replace(group, batch_rows=rows_in_parts)))
            groups.append(group)
            rows += size

    def batches(_: frozenset[str]) -> Iterator[pa.Table]:
        if not rows:
            yield empty
        for group in groups:
            yield from group.batches()

    return Source(name=name, columns=empty.column_names, batches=batches, rows=rows, parts=parts)


def _describe(path: Path) -> tuple[pa.Schema, list[int]]:
    """The columns, without a frame's unnamed index, and the number of rows in each row group."""
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            schema, metadata = file.schema_arrow, file.metadata
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or is not Parquet: {str(error).splitlines()[0]}") from error
    fields = [field for field in schema if not field.name.startswith(("__index_level_", "__null_dask_index__"))]
    return pa.schema(fields), [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]


def _finished(table: pa.Table, file: File) -> pa.Table:
    table = periods_as_dates(table).rename_columns(unique_names(table.column_names))
    return with_partition(table, file)


def _names_and_kinds(table: pa.Table) -> list[str]:
    return [f"{field.name} ({_kind(field.type)})" for field in table.schema]


def _kind(stored: pa.DataType) -> str:
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    if any(is_kind(stored) for is_kind in numeric):
        return "number"
    return "date" if pa.types.is_temporal(stored) else "text"
