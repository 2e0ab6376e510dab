"""An indicator for each column that has gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import Columns, Step, as_sources
from leastwise.features.values import quantity_name
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import DATE, NUMBER, Column


@dataclass(frozen=True)
class GapIndicators(Step):
    makes_indicators = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        if encoding.for_trees:
            return cls(sources=as_sources([]))
        has_values = ~np.isnan(table.ranges.low)
        needed = table.of_kind(NUMBER, DATE) & table.has_gaps & has_values
        return cls(sources=as_sources(np.flatnonzero(needed)))

    def write(self, values: Array, places: Array, out: Array) -> None:
        out[:, places] = np.isnan(values[:, self.sources])

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        column = columns[self.sources[feature]]
        return f"[{quantity_name(column)} is missing]"
