"""Reading rows by a schema."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from leastwise.runtime.arrays import Array
from leastwise.table.columns.missing_codes import without_declared
from leastwise.table.columns.schema import Schema
from leastwise.table.columns.strays import Strays


@dataclass
class Reader:
    """Reads the batches of one table in turn. The schema must spell the names as the table does."""

    schema: Schema
    source: str
    rows_read: int = 0
    strays: dict[str, Strays] = field(default_factory=dict)

    def __call__(self, table: pa.Table) -> Array:
        """The table as (rows, columns). A cell that cannot be read counts as missing, with a note."""
        row_numbers = np.arange(self.rows_read + 1, self.rows_read + 1 + table.num_rows)
        raw = np.empty((len(self.schema.columns), table.num_rows))
        for j, column in enumerate(self.schema.columns):
            cells = without_declared(table.column(column.name), self.schema.missing)
            reading = column.read(cells)
            raw[j] = reading.values
            if reading.stray.any() and self.schema.names.index(column.name) == j:  # a column can be asked for twice
                found = Strays.among(cells, reading.stray, row_numbers)
                self.strays[column.name] = self.strays.get(column.name, Strays()) + found
        self.rows_read += table.num_rows
        return raw.T

    @property
    def notes(self) -> list[str]:
        return [f"{self._describe_strays(name)} They count as missing." for name in self.strays]

    def _describe_strays(self, name: str) -> str:
        kind = self.schema.columns[self.schema.names.index(name)].kind
        return f"In {self.source}, column {name!r} has cells that are not {kind}s, such as {self.strays[name].example}."
