"""The moments of each fold's own rows, from one pass. A fold trains on the sum of the others'."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from leastwise.methods.linear.moments import Moments
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.streaming.stream import Batch
from leastwise.study.fold_data import Block


@dataclass(frozen=True)
class FoldMoments:
    by_fold: list[Moments]

    @classmethod
    def of(cls, features: Array, batch: Batch, n_folds: int) -> Self:
        sizes = np.bincount(batch.folds, minlength=n_folds)
        ends = np.cumsum(sizes)
        starts = ends - sizes
        # A reader's rows lie column by column, so their transpose needs no copy.
        given = Block(X=for_kernel(features.T), y=for_kernel(batch.rates), weights=for_kernel(batch.rate_weights))
        dealt = Block(X=np.empty(features.shape), y=np.empty(len(features)), weights=np.empty(len(features)))
        _deal(given, batch.folds, starts.copy(), dealt)
        folds = map(slice, starts, ends)
        return cls([Moments.of(dealt.X[rows], dealt.y[rows, None], dealt.weights[rows]) for rows in folds])

    def __add__(self, other: "FoldMoments") -> "FoldMoments":
        return FoldMoments(list(map(operator.add, self.by_fold, other.by_fold)))

    def of_columns(self, columns: list[int]) -> "FoldMoments":
        return FoldMoments([moments.of_columns(columns) for moments in self.by_fold])

    def outside(self, fold: int) -> Moments:
        """Of the rows that this fold trains on."""
        return reduce(operator.add, (moments for other, moments in enumerate(self.by_fold) if other != fold))


@kernel
def _deal(by_column: Block, folds: Array, next_places: Array, dealt: Block) -> None:
    """Turn columns into rows, grouped by fold, in one pass."""
    for row in range(len(folds)):
        place = np.uint64(next_places[folds[row]])
        next_places[folds[row]] += 1
        dealt.y[place] = by_column.y[row]
        dealt.weights[place] = by_column.weights[row]
        for column in range(len(by_column.X)):
            dealt.X[place, column] = by_column.X[column, row]
