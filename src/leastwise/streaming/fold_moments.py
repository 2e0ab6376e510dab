"""The moments of each fold's own rows, from one pass. A fold trains on the sum of the others'."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from leastwise.methods.linear.moments import Moments, add_panel_products, mirror_lower_triangle
from leastwise.runtime.arrays import Array, aligned_zeros, for_kernel, round_up
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import DOUBLES, LINE_DOUBLES, load, splat, store
from leastwise.streaming.stream import Batch
from leastwise.study.fold_data import Block

_DEALT_ROWS = 64  # at a time, a column after a column
_PANEL_ROWS = 2 * _DEALT_ROWS  # a fold's are multiplied out once another deal might not fit
_PANEL_CELLS = _PANEL_ROWS * DOUBLES


class _Sums(NamedTuple):
    """Each has an entry for each fold."""

    origins: Array
    grams: Array  # as `Moments.of_gram` takes them
    panels: Array  # the rows that wait to be multiplied, shaped (strips, rows, lanes)
    roots: Array  # of their weights
    depths: Array  # how many they are


@dataclass(frozen=True)
class FoldMoments:
    by_fold: list[Moments]

    @classmethod
    def of(cls, features: Array, batch: Batch, n_folds: int) -> Self:
        n_columns = features.shape[1]
        size = n_columns + 1
        width = round_up(size + 1, DOUBLES)
        sums = _Sums(
            origins=np.zeros((n_folds, width)),
            grams=np.zeros((n_folds, width, width)),
            panels=aligned_zeros((n_folds, width // DOUBLES, _PANEL_ROWS, DOUBLES)),
            roots=np.empty((n_folds, _PANEL_ROWS)),
            depths=np.zeros(n_folds, np.int64),
        )
        # A reader's rows lie column by column, so their transpose needs no copy.
        by_column = Block(X=for_kernel(features.T), y=for_kernel(batch.rates), weights=for_kernel(batch.rate_weights))
        _choose_origins(by_column, batch.folds, np.full(n_folds, -np.inf), sums.origins)
        _accumulate(by_column, batch.folds, np.empty(_DEALT_ROWS, np.uint64), sums)
        both = zip(sums.grams, sums.origins, strict=True)
        return cls([Moments.of_gram(gram, origin[:size], n_columns) for gram, origin in both])

    def __add__(self, other: "FoldMoments") -> "FoldMoments":
        return FoldMoments(list(map(operator.add, self.by_fold, other.by_fold)))

    def of_columns(self, columns: list[int]) -> "FoldMoments":
        return FoldMoments([moments.of_columns(columns) for moments in self.by_fold])

    def outside(self, fold: int) -> Moments:
        """Of the rows that this fold trains on."""
        return reduce(operator.add, (moments for other, moments in enumerate(self.by_fold) if other != fold))


@kernel
def _choose_origins(by_column: Block, folds: Array, heaviest: Array, origins: Array) -> None:
    """As in `Moments.of`, a fold's origin is its heaviest row."""
    X, y, weights = by_column
    for row in range(len(folds)):
        fold = np.uint64(folds[row])
        if weights[row] > heaviest[fold]:
            heaviest[fold] = weights[row]
            for j in range(len(X)):
                origins[fold, j] = X[j, row]
            origins[fold, len(X)] = y[row]


@kernel
def _accumulate(by_column: Block, folds: Array, places: Array, sums: _Sums) -> None:
    """Deal the rows into their folds' panels, which are multiplied out as they fill, and so never leave the cache."""
    X, y, weights = by_column
    p, n = X.shape
    for start in range(0, n, _DEALT_ROWS):
        count = min(_DEALT_ROWS, n - start)
        for k in range(count):
            own = np.uint64(folds[start + k])  # an unsigned index needs no test for a negative one
            depth = sums.depths[own]
            sums.depths[own] += 1
            sums.roots[own, np.uint64(depth)] = np.sqrt(weights[start + k])
            places[k] = folds[start + k] * sums.panels[0].size + depth * DOUBLES

        for j in range(p + 1):
            column = X[j, start:] if j < p else y[start:]
            for ahead in range(_DEALT_ROWS, 2 * _DEALT_ROWS, LINE_DOUBLES):
                prefetch(column, ahead)
            lane = np.uint64(j // DOUBLES * _PANEL_CELLS + j % DOUBLES)
            for k in range(count):
                sums.panels.flat[places[k] + lane] = column[k]

        for fold in range(len(sums.depths)):
            if sums.depths[fold] + _DEALT_ROWS > _PANEL_ROWS or start + count == n:
                _empty_panels(sums, fold, p + 1)
    for fold in range(len(sums.depths)):
        mirror_lower_triangle(sums.grams[fold], p + 2)


@step
def _empty_panels(sums: _Sums, fold: int, size: int) -> None:
    """Shift and weigh the fold's waiting rows of `size` values, give each a last one, and add their products."""
    panels = sums.panels[fold]
    depth = sums.depths[fold]
    for strip in range(len(panels)):
        origin = load(sums.origins[fold], strip * DOUBLES)
        for k in range(depth):
            at = strip * _PANEL_CELLS + k * DOUBLES
            store(panels, at, (load(panels, at) - origin) * splat(panels, sums.roots[fold, k]))
    for k in range(depth):
        panels[size // DOUBLES, k, size % DOUBLES] = sums.roots[fold, k]
    add_panel_products(panels, depth, size + 1, sums.grams[fold])
    sums.depths[fold] = 0
