"""Reading rows by a schema."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from leastwise.runtime.arrays import Array
from leastwise.table.columns.missing_codes import DeclaredCodes, without_codes
from leastwise.table.columns.schema import NUMBER, Column, Schema
from leastwise.table.columns.strays import Strays
from leastwise.table.columns.texts import Batch
from leastwise.table.outcomes import Amounts


@dataclass
class Reader:
    """Reads the batches of one table in turn. The schema must spell the names as the table does."""

    schema: Schema
    source: str
    of_trials: "Reader | None" = None  # reads that one column, which is no part of the raw rows
    rows_read: int = 0
    strays: dict[str, Strays] = field(default_factory=dict)
    codes_met: dict[str, float] = field(default_factory=dict)  # for each column, a guessed code that it had

    def __call__(self, table: pa.Table) -> Array:
        """The table as (rows, columns). A cell that cannot be read counts as missing, with a note."""
        return self.batch(table).raw

    def batch(self, table: pa.Table) -> Batch:
        """The same rows, with the strings of the columns whose words are read."""
        row_numbers = np.arange(self.rows_read + 1, self.rows_read + 1 + table.num_rows)
        declared = DeclaredCodes(self.schema.missing)
        raw = np.empty((len(self.schema.columns), table.num_rows))
        texts = {}
        for j, column in enumerate(self.schema.columns):
            if column.is_ignored:
                raw[j] = 0
                continue
            cells = declared.out_of_cells(table.column(column.name))
            if column.wording:
                raw[j], texts[j] = column.read_words(cells)
                continue
            reading = column.read(cells)
            if column.kind == NUMBER:
                raw[j] = self._without_guessed_codes(column, declared.out_of_reading(reading).values)
            else:
                raw[j] = reading.values
            if reading.stray.any() and self.schema.names.index(column.name) == j:  # a column can be asked for twice
                found = Strays.among(cells, reading.stray, row_numbers)
                self.strays[column.name] = self.strays.get(column.name, Strays()) + found
        if (place := self.schema.exposure) is not None:
            exposure = Amounts(role="exposure", name=self.schema.columns[place].name, values=raw[place])
            exposure.require(np.ones(table.num_rows, bool), row_numbers, self.source)
        self.rows_read += table.num_rows
        return Batch(raw=raw.T, texts=texts)

    def trials(self, table: pa.Table) -> Array | None:
        return self.of_trials(table)[:, 0] if self.of_trials else None

    @property
    def notes(self) -> list[str]:
        strays = [f"{self._describe_strays(name)} They count as missing." for name in self.strays]
        codes = [
            f"In {self.source}, column {name!r} has {code:.7g}, which counts as missing, as it did in training. "
            "If it is real, use --missing none."
            for name, code in self.codes_met.items()
        ]
        return [*strays, *codes, *(self.of_trials.notes if self.of_trials else ())]

    def _without_guessed_codes(self, column: Column, values: Array) -> Array:
        for code in column.missing_codes:
            if (values == code).any():
                self.codes_met.setdefault(column.name, code)
        return without_codes(values, column.missing_codes)

    def _describe_strays(self, name: str) -> str:
        kind = self.schema.columns[self.schema.names.index(name)].kind
        return f"In {self.source}, column {name!r} has cells that are not {kind}s, such as {self.strays[name].example}."
