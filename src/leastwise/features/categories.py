"""Numbers for a category: an indicator for each level, or each level's effect on the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import CYCLE, Columns, Learned, Step, Target, as_sources
from leastwise.methods.categories import level_means
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Longs, blocks
from leastwise.runtime.kernel import kernel
from leastwise.table.columns.ids import is_named_as_id
from leastwise.table.columns.schema import CATEGORY, Column

# Beside standardised numbers, two levels should lie about two deviations apart.
_SCALED_HEIGHT = 1.5
_LEAST_ROWS_FOR_SCALED_INDICATOR = 4
# With fewer, an indicator for each weekday, month or hour would only fit noise.
_ROWS_PER_LEVEL_OF_A_CYCLE = 8
# Scaled effects are divided by their spread plus this share of the target's, so that slight ones stay slight.
_DAMPING = 0.1
_EFFECTS_PER_LINE = 6


@dataclass(frozen=True)
class LevelIndicators(Step):
    """A feature is `height` where its column has its level, and otherwise zero."""

    levels: Floats
    height: float

    makes_indicators = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        sources: list[int] = []
        levels: list[int] = []
        for source in np.flatnonzero(table.of_kind(CATEGORY, CYCLE)).tolist():
            chosen = _levels_to_indicate(table, source, encoding)
            sources += [source] * len(chosen)
            levels += chosen
        height = _SCALED_HEIGHT if encoding.is_scaled else 1.0
        return cls(sources=as_sources(sources), levels=np.array(levels, float), height=height)

    def write(self, values: Array, places: Array, out: Array) -> None:
        _write_indicators(values, self.sources, self.levels, self.height, places, out)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        column = columns[self.sources[feature]]
        return f"[{column.name} = {column.write(self.levels[feature])}]"

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(self.levels)


def _levels_to_indicate(table: Columns, source: int, encoding: Encoding) -> list[int]:
    column = table.columns[source]
    if encoding.for_trees:
        return []
    if column.kind == CYCLE:
        return _levels_of_cycle(table.present(source)) if encoding.is_in_own_units else []

    counts = np.bincount(table.codes(source), minlength=len(column.levels))
    commonest_first = np.argsort(-counts, kind="stable")
    if encoding.is_scaled:
        common = commonest_first[counts[commonest_first] >= _LEAST_ROWS_FOR_SCALED_INDICATOR]
        first = 1 if len(column.levels) == 2 else 0  # half of a pair says all there is
        return common[first : int(encoding.most_levels)].tolist()
    if len(column.levels) > encoding.most_levels:
        return []
    # The commonest level is the reference, which an unseen one is taken for. A new ID is to be average instead.
    first = 0 if is_named_as_id(column.name) else 1
    return commonest_first[first : np.count_nonzero(counts)].tolist()


def _levels_of_cycle(values: Array) -> list[int]:
    """The first is the reference."""
    levels = np.flatnonzero(np.bincount(values.astype(np.intp)))
    return levels[1:].tolist() if len(values) >= _ROWS_PER_LEVEL_OF_A_CYCLE * len(levels) else []


@kernel
def _write_indicators(values: Array, sources: Array, levels: Array, height: float, places: Array, out: Array) -> None:
    for row in range(len(values)):
        for feature in range(len(sources)):
            has_level = values[row, np.uint32(sources[feature])] == levels[feature]
            out[row, np.uint32(places[feature])] = height if has_level else 0.0


@dataclass(frozen=True)
class TargetEncoding(Step):
    """A level's shrunk mean target, less the overall mean. It is zero for an unseen level."""

    effects: Floats  # of each feature's levels in turn
    starts: Longs  # where each feature's effects start, and last where they all end

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        sizes = np.array([len(column.levels) for column in table.columns])
        sources = as_sources(np.flatnonzero(sizes > encoding.most_levels))
        starts = np.append(0, np.cumsum(sizes[sources]))
        return cls(sources=sources, effects=np.zeros(starts[-1]), starts=starts)

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        all_effects = []
        cross_fitted = np.empty((len(target.y), len(self)))
        for feature, source in enumerate(self.sources.tolist()):
            n_levels = len(table.columns[source].levels)
            effects, by_row = level_means(table.codes(source), n_levels, target.y, target.weights, target.seed + source)
            scale = 1 / (by_row.std() + _DAMPING * target.y.std() or 1) if encoding.is_scaled else 1.0
            all_effects.append(effects * scale)
            cross_fitted[:, feature] = by_row * scale
        return Learned(replace(self, effects=np.concatenate(all_effects)), cross_fitted)

    def write(self, values: Array, places: Array, out: Array) -> None:
        _write_effects(values, self.sources, self.effects, self.starts, places, out)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        column = columns[self.sources[feature]]
        return f"effect({column.name})"

    def definition(self, feature: int, columns: Sequence[Column], had_gaps: bool) -> list[str]:
        column = columns[self.sources[feature]]
        effects = self.effects[self.starts[feature] : self.starts[feature + 1]]
        listed = [f"{column.write(code)}: {effect:.8g}" for code, effect in enumerate(effects)]
        rows = ["    " + ", ".join(listed[part]) for part in blocks(len(listed), _EFFECTS_PER_LINE)]
        return [f"{self.name(feature, columns)} is as listed here, and 0 for any other level:", *rows]

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        require(self.effects.ndim == 1 and self.starts.shape == (len(self) + 1,), "effects of levels")
        require(indexes_into(self.starts, len(self.effects) + 1), "effects of levels")


@kernel
def _write_effects(values: Array, sources: Array, effects: Array, starts: Array, places: Array, out: Array) -> None:
    for row in range(len(values)):
        for feature in range(len(sources)):
            code = values[row, sources[feature]]
            is_seen = 0 <= code < starts[feature + 1] - starts[feature]
            out[row, places[feature]] = effects[starts[feature] + int(code)] if is_seen else 0.0
