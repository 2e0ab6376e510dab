"""Crosses of columns with few values: what each combination adds to a model that takes them one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.sketch import LEAST_ROWS, largest_gains, sketch_of
from leastwise.features.step import BUILT, Columns, Learned, Step, Target, as_sources
from leastwise.methods.categories import FOLDS, level_means_by_fold
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints, Longs
from leastwise.runtime.hashing import find_keys, row_keys
from leastwise.runtime.sampling import sample_of, sample_rows
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column
from leastwise.table.columns.texts import LEAST_COMMON_ROWS

_MOST_COLUMNS = 7
_MOST_CROSSED = 3
_MOST_KEPT = 4
# A number counts as a category if its values come this often on average, in a sample.
_LEAST_REPEATS, _SAMPLED_ROWS = 5, 2000
# A cross must explain this share of what the sketch leaves, in rows that it did not learn from.
_LEAST_GAIN = 0.01
_SEARCHED_ROWS = 20_000


@dataclass(frozen=True)
class Cross(Stored):
    columns: Ints
    keys: Longs  # of the combinations that were seen, in order
    effects: Floats
    combinations: Floats | None = None  # the values behind each key, which an export needs

    def __call__(self, values: Array) -> Array:
        positions, is_found = find_keys(self.keys, _keys(values, self.columns))
        return np.where(is_found, self.effects[positions], 0.0)

    def check(self, n_columns: int) -> None:
        require(self.columns.ndim == 1 and len(self.columns) and indexes_into(self.columns, n_columns), "crosses")
        require(self.keys.ndim == 1 and len(self.keys) and self.effects.shape == self.keys.shape, "crosses")
        require(self.combinations is None or self.combinations.shape == (len(self.keys), len(self.columns)), "crosses")


class _Candidate(NamedTuple):
    cross: Cross
    cross_fitted: Array


@dataclass(frozen=True)
class Crosses(Step):
    crosses: tuple[Cross, ...]

    builds = BUILT
    extra = "crosses of categories"
    names_its_picks = True
    needs_sketch = True
    uses_target = True

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        pairs = list(combinations(_discrete(table)[:_MOST_KEPT], 2))[:_MOST_KEPT]
        return cls._of(
            [Cross(columns=as_sources(pair), keys=np.zeros(1, np.int64), effects=np.zeros(1)) for pair in pairs]
        )

    @classmethod
    def _of(cls, crosses: Sequence[Cross]) -> Self:
        return cls(sources=as_sources([cross.columns[0] for cross in crosses]), crosses=tuple(crosses))

    def learn(self, table: Columns, encoding: Encoding, target: Target) -> Learned:
        sketch = sketch_of(table, target)
        columns = sketch.important(_discrete(table), _MOST_COLUMNS)
        residuals = sketch.residuals()
        chosen = _search(table, target, residuals, columns, len(self))
        fitted = [_fit(table.values, one, residuals, target) for one in chosen]
        cross_fitted = np.array([one.cross_fitted for one in fitted]).reshape(len(fitted), len(target.y)).T
        return Learned(self._of([one.cross for one in fitted]), cross_fitted)

    def write(self, values: Array, places: Array, out: Array) -> None:
        for cross, place in zip(self.crosses, places, strict=True):
            out[:, place] = cross(values)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        return f"effect({' × '.join(columns[source].name for source in self.crosses[feature].columns)})"

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        require(len(self.crosses) == len(self), "crosses")
        for cross in self.crosses:
            cross.check(n_columns)


def _discrete(table: Columns) -> Array:
    if len(table.values) < LEAST_ROWS:
        return np.empty(0, np.intp)
    free = table.free(NUMBER, CATEGORY)
    ordered = np.sort(sample_of(table.values, _SAMPLED_ROWS)[:, free], axis=0)
    distinct = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
    repeats = distinct * _LEAST_REPEATS <= len(ordered)
    return free[(distinct > 1) & (repeats | table.of_kind(CATEGORY)[free])]


def _keys(values: Array, columns: Array) -> Array:
    return row_keys([values[:, column] for column in columns])


def _fit(values: Array, columns: Array, residuals: Array, target: Target) -> _Candidate:
    """A rare combination's key and effect would give a row away, so they are kept only if rows may be."""
    keys, first_rows, codes, counts = np.unique(
        _keys(values, columns), return_index=True, return_inverse=True, return_counts=True
    )
    effects, cross_fitted = level_means_by_fold(codes, len(keys), residuals, target.weights, target.folds(FOLDS))
    is_kept = target.keeps_rows | (counts >= LEAST_COMMON_ROWS)
    seen = values[np.ix_(first_rows[is_kept], columns)]
    cross = Cross(columns=columns, keys=keys[is_kept], effects=effects[is_kept], combinations=seen)
    return _Candidate(cross=cross, cross_fitted=np.where(is_kept[codes], cross_fitted, 0.0))


def _search(table: Columns, target: Target, residuals: Array, columns: Array, most: int) -> list[Array]:
    """Of all pairs, and the best pairs with a further column, those that explain most of the residuals."""
    rows = sample_rows(len(residuals), _SEARCHED_ROWS)
    values, residuals, target = table.values[rows], residuals[rows], target.take(rows)
    total = target.weights @ residuals**2 or 1.0

    def gain(crossed: tuple[int, ...]) -> float:
        fitted = _fit(values, as_sources(crossed), residuals, target).cross_fitted
        return 1 - target.weights @ (residuals - fitted) ** 2 / total

    gains = {pair: gain(pair) for pair in combinations(sorted(columns), 2)}
    for size in range(2, _MOST_CROSSED):
        best = max((crossed for crossed in gains if len(crossed) == size), key=gains.__getitem__, default=None)
        wider = [tuple(sorted((*best, column))) for column in columns if column not in best] if best else []
        gains |= {crossed: gain(crossed) for crossed in wider}
    found = list(gains)
    kept = largest_gains(np.array(list(gains.values())), most, _LEAST_GAIN)
    return [as_sources(found[position]) for position in kept]
