"""A table that can be read, whole or in batches, and how its cells are written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.limits import check_width

BATCH_CELLS = 2**21


@dataclass(frozen=True)
class Dialect:
    """What a file may leave unsettled."""

    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise InputError(f"decimal must be 'point' or 'comma', not {self.decimal!r}.")
        if self.dates not in (None, "day-first", "month-first"):
            raise InputError(f"dates must be 'day-first' or 'month-first', not {self.dates!r}.")


@dataclass
class Source:
    """`scan(verbatim)` yields at least one Arrow table; with `verbatim`, cells that were text stay text."""

    name: str
    columns: list[str]
    scan: Callable[[bool], Iterator[Any]]
    rows: int  # known or estimated
    files: Sequence[str] = ()
    # Pieces that can be read in any order, each with the number of rows before it. See `formats.read_part`.
    parts: Sequence[tuple[int, Any]] = ()

    def __post_init__(self) -> None:
        check_width(len(self.columns), self.name)

    @classmethod
    def of(cls, name: str, table: Any) -> "Source":
        size = max(BATCH_CELLS // max(table.num_columns, 1), 1)
        starts = range(0, max(table.num_rows, 1), size)
        return cls(name, table.column_names, lambda _: (table.slice(start, size) for start in starts), table.num_rows)

    def read(self, verbatim: bool = False) -> Any:
        return join(list(self.scan(verbatim)))


def join(tables: Sequence[Any]) -> Any:
    """One table. A column that is numbers in some batches and text in others becomes text."""
    kinds = {tuple(table.schema.types) for table in tables}
    mixed = [j for j, own in enumerate(zip(*kinds, strict=True)) if len(set(own)) > 1]
    for j in mixed:
        own = [table.column(j).type for table in tables]
        numeric = all(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind) for kind in own)
        kind = pa.float64() if numeric else pa.large_string()
        tables = [
            table.set_column(j, table.column_names[j], table.column(j).cast(kind, safe=False)) for table in tables
        ]
    return pa.concat_tables(tables, promote_options="default") if len(tables) > 1 else tables[0]
