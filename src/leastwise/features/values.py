"""Columns as they are: numbers in their own units, and for trees the codes of levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import BUILT, EXPOSURE, Columns, Learned, Step, Target, as_sources
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array, Flags, Floats
from leastwise.runtime.kernel import kernel, step
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, TEXT, Column


@dataclass(frozen=True)
class Values(Step):
    # A value outside these counts as the nearer one.
    low: Floats
    high: Floats
    fills: Floats  # for gaps. NaN leaves them
    are_codes: Flags

    keeps_order = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        is_category = table.of_kind(CATEGORY)
        if encoding.for_trees:
            needed = np.array([len(column.levels) <= encoding.most_levels for column in table.columns])
            needed &= ~table.of_kind(TEXT, EXPOSURE)
        elif encoding.is_in_own_units:
            needed = table.of_kind(NUMBER, DATE, BUILT) & varying_columns(table)
        else:
            needed = np.zeros_like(is_category)
        sources = as_sources(np.flatnonzero(needed))
        return cls(
            sources=sources,
            low=table.limits.low[sources],
            high=table.limits.high[sources],
            fills=np.full(len(sources), np.nan),
            are_codes=is_category[sources],
        )

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        if encoding.for_trees:
            return Learned(self)
        means = table.summaries(np.mean, self.sources)
        return Learned(replace(self, fills=np.array(means)))

    def changes_nothing(self, table: Columns) -> bool:
        """Whether these rows are their own features, which spares a copy of them."""
        if len(self) < len(table.columns):
            return False
        limits_a_value = (table.ranges.low < self.low) | (table.ranges.high > self.high)
        fills_a_gap = table.has_gaps & ~np.isnan(self.fills)
        return not (limits_a_value | fills_a_gap).any()

    def write(self, values: Array, places: Array, out: Array) -> None:
        _write_values(values, self.sources, self.low, self.high, self.fills, places, out)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        column = columns[self.sources[feature]]
        return quantity_name(column)

    def definition(self, feature: int, columns: Sequence[Column], had_gaps: bool) -> list[str]:
        name = self.name(feature, columns)
        low, high = self.low[feature], self.high[feature]
        lines = []
        if had_gaps and not np.isnan(self.fills[feature]):
            lines.append(f"A missing {name} counts as {self.fills[feature]:.10g}.")
        if np.isfinite(low) and np.isfinite(high):
            lines.append(f"Outside {low:.10g} to {high:.10g}, {name} counts as the nearer of those.")
        return lines

    @property
    def holds_codes(self) -> Array:
        return self.are_codes

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(self.low, self.high, self.fills, self.are_codes)


def quantity_name(column: Column) -> str:
    return f"days({column.name})" if column.kind == DATE else column.name


def varying_columns(table: Columns) -> Array:
    low, high = table.ranges
    return varies(low, (high - low) / 2) & (table.limits.low < table.limits.high)


@step
def held_within(value: float, low: float, high: float) -> float:
    """A gap fails both comparisons, and stays a gap."""
    value = low if value < low else value
    return high if value > high else value


@kernel
def _write_values(
    values: Array, sources: Array, low: Array, high: Array, fills: Array, places: Array, out: Array
) -> None:
    for row in range(len(values)):
        for feature in range(len(sources)):
            value = held_within(values[row, np.uint32(sources[feature])], low[feature], high[feature])
            out[row, np.uint32(places[feature])] = fills[feature] if np.isnan(value) else value
