"""A number less its mean among the rows of the same level: a flat's area, against others in its district."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.sketch import LEAST_ROWS, largest_gains, sketch_of
from leastwise.features.step import BUILT, Columns, Learned, Step, Target, as_sources
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.table.columns.schema import NUMBER, Column

_MOST_NUMBERS, _MOST_CATEGORIES = 6, 5
_MOST_KEPT = 4
# With fewer levels, a tree finds this by itself.
_LEAST_LEVELS = 4
_PRIOR_ROWS = 2  # the pull of each level's mean toward the overall one


@dataclass(frozen=True)
class RelativeToLevels(Step):
    categories: Ints
    means: tuple[Floats, ...]  # for each level, and last for an unseen one

    builds = BUILT
    extra = "numbers relative to their category's mean"
    needs_sketch = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        pairs = list(product(table.free(NUMBER)[:_MOST_KEPT], _categories(table)[:_MOST_KEPT]))[:_MOST_KEPT]
        numbers, categories = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
        return cls(sources=numbers, categories=categories, means=(np.zeros(1),) * len(pairs))

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        sketch = sketch_of(table, target)
        numbers = sketch.important(table.free(NUMBER), _MOST_NUMBERS)
        categories = sketch.important(_categories(table), _MOST_CATEGORIES)
        candidates = RelativeToLevels(
            sources=as_sources(np.repeat(numbers, len(categories))),
            categories=as_sources(np.tile(categories, len(numbers))),
            means=tuple(_level_means(table, number, category) for number, category in product(numbers, categories)),
        )
        if not len(candidates):
            return Learned(candidates)
        kept = largest_gains(sketch.gains_beside_own(candidates.results(table.values[sketch.rows])), len(self))
        means = tuple(candidates.means[position] for position in kept)
        return Learned(
            RelativeToLevels(sources=candidates.sources[kept], categories=candidates.categories[kept], means=means)
        )

    def write(self, values: Array, places: Array, out: Array) -> None:
        for number, category, means, place in zip(self.sources, self.categories, self.means, places, strict=True):
            codes = values[:, category]
            is_seen = (codes >= 0) & (codes < len(means))
            out[:, place] = values[:, number] - means[np.where(is_seen, codes, -1).astype(np.intp)]

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        return f"({columns[self.sources[feature]].name} within {columns[self.categories[feature]].name})"

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(self.categories)
        require(indexes_into(self.categories, n_columns) and len(self.means) == len(self), "means of levels")
        require(all(means.ndim == 1 and len(means) for means in self.means), "means of levels")


def _categories(table: Columns) -> Array:
    has_levels = [len(column.levels) >= _LEAST_LEVELS for column in table.columns]
    return np.flatnonzero(np.array(has_levels) & (len(table.values) >= LEAST_ROWS))


def _level_means(table: Columns, number: int, category: int) -> Array:
    values = table.present(number)
    codes = table.codes(category)[~np.isnan(table.values[:, number])]
    size = len(table.columns[category].levels) + 1
    deviations = np.bincount(codes, values - values.mean(), size)
    return values.mean() + deviations / (np.bincount(codes, minlength=size) + _PRIOR_ROWS)
