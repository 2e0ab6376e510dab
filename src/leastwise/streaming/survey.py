"""What the first pass over a table gathers: a sample of it, its notable rows, and its moments if those come cheap."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from leastwise.runtime.arrays import Array
from leastwise.streaming.draws import are_sampled
from leastwise.streaming.fold_moments import FoldMoments
from leastwise.streaming.notable import NotableRows
from leastwise.streaming.stream import Batch, BatchReader
from leastwise.table.columns.strays import Strays
from leastwise.table.outcomes import Unexposed
from leastwise.table.source import join
from leastwise.table.wild import MOST_WILD

ROW_NUMBER = "\0row"  # a column name that no table has


@dataclass(frozen=True)
class ExtremeRows:
    """Those with the least and greatest targets: enough of them to tell whether any is wild."""

    table: pa.Table
    y: Array

    @staticmethod
    def positions(y: Array) -> Array:
        count = MOST_WILD + 1
        if len(y) <= 2 * count:
            return np.arange(len(y))
        # Ties go to the earlier row, however the table is cut into batches.
        low, high = np.partition(y, count)[count], np.partition(y, -count - 1)[-count - 1]
        near_ends = np.flatnonzero((y <= low) | (y >= high))
        rising, falling = (near_ends[np.argsort(sign * y[near_ends], kind="stable")] for sign in (1, -1))
        return np.union1d(rising[:count], falling[:count])

    def __add__(self, other: "ExtremeRows") -> "ExtremeRows":
        y = np.concatenate([self.y, other.y])
        kept = self.positions(y)
        return ExtremeRows(table=join([self.table, other.table]).take(kept), y=y[kept])


@dataclass(frozen=True)
class Survey:
    """Of the usable rows. `moments` are of the target, and of the raw columns if all are numbers."""

    sample: list[pa.Table]
    notable: NotableRows
    notable_unusable: NotableRows  # which show how the target is written, and its codes for missing
    extreme: ExtremeRows
    moments: FoldMoments
    unusable: int
    unexposed: Unexposed
    target_strays: Strays
    usable_by_fold: Array

    @classmethod
    def of(cls, rate: float, categories: Collection[str], reader: BatchReader, batch: Batch) -> "Survey":
        numbered = batch.table.append_column(ROW_NUMBER, pa.array(batch.row_numbers))
        passed_over = batch.passed_over.append_column(ROW_NUMBER, pa.array(batch.passed_over_numbers))
        extreme = ExtremeRows.positions(batch.y)
        return cls(
            sample=[numbered.take(np.flatnonzero(are_sampled(batch.draws, rate)))],
            notable=NotableRows.of(numbered, batch.table.column_names, categories),
            notable_unusable=NotableRows.of(passed_over, [reader.target.name], categories=()),
            extreme=ExtremeRows(table=numbered.take(extreme), y=batch.y[extreme]),
            moments=FoldMoments.of(batch.raw, batch, reader.n_folds),
            unusable=passed_over.num_rows,
            unexposed=batch.unexposed,
            target_strays=batch.target_strays,
            usable_by_fold=np.bincount(batch.folds, minlength=reader.n_folds),
        )

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            sample=self.sample + other.sample,
            notable=self.notable + other.notable,
            notable_unusable=self.notable_unusable + other.notable_unusable,
            extreme=self.extreme + other.extreme,
            moments=self.moments + other.moments,
            unusable=self.unusable + other.unusable,
            unexposed=self.unexposed + other.unexposed,
            target_strays=self.target_strays + other.target_strays,
            usable_by_fold=self.usable_by_fold + other.usable_by_fold,
        )

    def thinned(self) -> "Survey":
        return replace(self, notable=self.notable.thinned(), notable_unusable=self.notable_unusable.thinned())
