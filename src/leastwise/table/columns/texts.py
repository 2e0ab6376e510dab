"""The strings behind a batch's raw rows, which hold only a code for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa

from leastwise.runtime.arrays import Array

if TYPE_CHECKING:
    from leastwise.table.columns.terms import Bags

# How a column's words are read. Those of names are cut into pieces too, which finds their stems and misspellings.
PROSE, NAMES = "prose", "names"
# A string or a term that fewer rows have is rare, and could point to one of them.
LEAST_COMMON_ROWS = 5


@dataclass(frozen=True)
class Strings:
    """The different cells of one column, and the code that stands for each in the raw rows."""

    cells: pa.Array
    codes: Array  # rising
    wording: str

    @classmethod
    def numbered(cls, cells: pa.Array, wording: str) -> Self:
        return cls(cells=cells, codes=np.arange(len(cells), dtype=float), wording=wording)

    @cached_property
    def bags(self) -> "Bags":
        from leastwise.table.columns.terms import bags_of  # a table without text never loads its kernel

        return bags_of(self.cells, with_pieces=self.wording == NAMES)

    @cached_property
    def bags_of_whole_words(self) -> "Bags":
        """Without pieces, which even nonsense can share with real words."""
        return self.bags if self.wording == PROSE else replace(self, wording=PROSE).bags

    def positions(self, values: Array) -> Array:
        """In `cells`, or -1 for a value that stands for no string."""
        found = np.searchsorted(self.codes, values)
        return np.where(np.append(self.codes, np.nan)[found] == values, found, -1)

    def cell(self, value: float) -> str:
        [position] = self.positions(np.array([value]))
        return "" if position < 0 else self.cells[position].as_py()


# By the positions of the columns whose words are read.
Texts: TypeAlias = Mapping[int, Strings]
NO_TEXTS: Texts = {}


class Batch(NamedTuple):
    """Rows that have been read. Their codes for text mean nothing beside another batch's `texts`."""

    raw: Array
    texts: Texts
