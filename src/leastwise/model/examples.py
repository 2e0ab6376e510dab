"""Training rows to set beside a new row: a typical one, and those that are most like it."""

from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np

from leastwise.features.encoder import Encoder
from leastwise.methods.neighbours.search import Index
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Floats, Longs
from leastwise.runtime.sampling import sample_of, sample_rows
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import Schema
from leastwise.table.training import Training

_SIMILAR_ROWS = 5
_MOST_CELLS = 200_000  # 1.6 MB of the model file
_ROWS_FOR_MEDIANS = 50_000
_COMMONEST_LEVEL = 0  # a column lists its levels from the commonest down


def typical_row(schema: Schema, raw: Array) -> Array:
    """Each column's lower median, which is a value that occurs, or its commonest level. NaN is an average text."""
    ordered = np.sort(sample_of(raw, _ROWS_FOR_MEDIANS), axis=0)  # gaps go last
    n_present = np.count_nonzero(~np.isnan(ordered), axis=0)
    middle = np.maximum(n_present - 1, 0) // 2
    medians = ordered[middle, np.arange(len(middle))]
    return np.select([schema.is_text, schema.is_category], [np.nan, _COMMONEST_LEVEL], medians)


def written_row(schema: Schema, row: Array) -> dict[str, str]:
    """A row's cells as a person would write them, by the names of their columns."""
    return {
        column.name: column.write(value)
        for column, value in zip(schema.columns, row, strict=True)
        if not column.is_ignored
    }


class SimilarRow(TypedDict):
    row: int  # its number in the training table
    distance: float
    target: float
    values: dict[str, str]


@dataclass(frozen=True)
class Examples(Stored):
    """Training rows, kept only with a model that holds rows anyway."""

    raw: Floats
    y: Floats
    row_numbers: Longs

    @classmethod
    def of(cls, table: Training) -> Self:
        most_rows = max(_MOST_CELLS // table.raw.shape[1], 1)
        kept = sample_rows(len(table.y), most_rows)
        return cls(
            raw=table.raw[kept].copy(),
            y=table.y[kept].copy(),
            row_numbers=table.row_numbers[kept].astype(np.int64),
        )

    def nearest(self, encoder: Encoder, schema: Schema, raw: Array) -> list[list[SimilarRow]]:
        """For each row, the most similar examples, nearest first."""
        count = min(_SIMILAR_ROWS, len(self.y))
        similar: list[list[SimilarRow]] = [[] for _ in raw]

        def keep(rows: Array, distances: Array, indices: Array) -> None:
            for i, row in enumerate(rows):
                similar[row] = [self._describe(schema, indices[i, k], distances[i, k]) for k in range(count)]

        Index(encoder(self.raw)).visit(encoder(raw), count, keep)
        return similar

    def _describe(self, schema: Schema, example: int, distance: float) -> SimilarRow:
        return SimilarRow(
            row=int(self.row_numbers[example]),
            distance=float(distance),
            target=float(self.y[example]),
            values=written_row(schema, self.raw[example]),
        )

    def check(self, n_columns: int) -> None:
        n_rows = self.y.size
        require(n_rows > 0, "examples")
        require(self.raw.shape == (n_rows, n_columns), "examples")
        require(self.y.shape == self.row_numbers.shape == (n_rows,), "examples")
