"""A table that can be read, whole or in batches."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa

from leastwise.table.limits import check_width
from leastwise.table.names import find_columns

BATCH_CELLS = 2**21


class Part(NamedTuple):
    """A piece of a table that can be read on its own. See `files.opening.read_part`."""

    rows_before: int
    piece: object


@dataclass(frozen=True, kw_only=True)
class Source:
    """For speed, a text file gives columns that look like plain numbers as doubles, unless they are `verbatim`."""

    name: str
    columns: list[str]
    batches: Callable[[frozenset[str]], Iterator[pa.Table]]  # of the verbatim columns; yields at least one table
    rows: int  # known or estimated
    is_text_file: bool = False
    is_comma_separated: bool = False
    verbatim: frozenset[str] = frozenset()
    files: Sequence[str] = ()
    parts: Sequence[Part] = ()
    members: Sequence["Source"] = ()  # the files, if it is several with a header each
    notes: list[str] = field(default_factory=list)  # which a scan may add to
    advice: str = ""  # for a user who names a column that is not there

    def __post_init__(self) -> None:
        check_width(len(self.columns), self.name)

    @classmethod
    def of(cls, name: str, table: pa.Table) -> "Source":
        size = batch_rows(table.num_columns)

        def batches(_: frozenset[str]) -> Iterator[pa.Table]:
            return (table.slice(start, size) for start in range(0, max(table.num_rows, 1), size))

        return cls(name=name, columns=table.column_names, batches=batches, rows=table.num_rows)

    def find(self, names: Sequence[str], role: str = "column") -> list[str]:
        """These columns, as the table spells them."""
        return find_columns(names, self.columns, self.name, role, self.advice)

    def as_written(self, names: Collection[str] | None = None) -> "Source":
        """With these columns, or by default all, kept as the file writes them: 1.10 is another code than 1.1."""
        return replace(self, verbatim=self.verbatim.union(self.columns if names is None else names))

    def scan(self) -> Iterator[pa.Table]:
        return self.batches(self.verbatim)

    def read(self) -> pa.Table:
        tables = list(self.scan())
        if self.is_text_file and mixed_columns(tables):
            tables = list(self.as_written().scan())
        return join(tables)


def add_note(notes: list[str], note: str) -> None:
    """A table can be scanned several times, and each scan finds the same things."""
    if note not in notes:
        notes.append(note)


def batch_rows(width: int) -> int:
    return max(BATCH_CELLS // max(width, 1), 1)


def mixed_columns(tables: Sequence[pa.Table]) -> list[int]:
    """The positions of the columns whose type differs between the tables."""
    schemas = {tuple(table.schema.types) for table in tables}
    return [j for j, types in enumerate(zip(*schemas, strict=True)) if len(set(types)) > 1]


def join(tables: Sequence[pa.Table]) -> pa.Table:
    """One table. A column that is numbers in some batches and text in others becomes text."""
    for j in mixed_columns(tables):
        are_numbers = all(_holds_numbers(table.column(j).type) for table in tables)
        common = pa.float64() if are_numbers else pa.large_string()
        tables = [
            table.set_column(j, table.column_names[j], table.column(j).cast(common, safe=False)) for table in tables
        ]
    return pa.concat_tables(tables, promote_options="default") if len(tables) > 1 else tables[0]


def _holds_numbers(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind))
