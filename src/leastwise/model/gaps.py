"""Wider intervals for rows with a gap where no training row had one, whose cost no residual has shown."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.model.extrapolation import Domain
from leastwise.runtime.arrays import Array, blocks

_BLOCK_CELLS = 2**21  # 16 MB


class Swing(NamedTuple):
    """How far each row's prediction could move. Neither is negative."""

    fall: Array
    rise: Array


def reach_of_gaps(predict: Callable[[Array], Array], domain: Domain, raw: Array, predicted: Array) -> Swing:
    """How far each prediction falls and rises as its missing values take their columns' ends.

    The effects of several gaps add as independent errors do.
    """

    def shift(rows: Array, columns: Array, ends: Array) -> Array:
        filled = raw[rows]
        filled[np.arange(len(rows)), columns] = ends[columns]
        return predict(filled) - predicted[rows]

    gap_rows, gap_columns = np.nonzero(np.isnan(raw) & ~domain.had_gaps)
    gaps_per_block = max(_BLOCK_CELLS // raw.shape[1], 1)
    squared_fall = np.zeros(len(raw))
    squared_rise = np.zeros(len(raw))
    for block in blocks(len(gap_rows), gaps_per_block):
        rows = gap_rows[block]
        at_low = shift(rows, gap_columns[block], domain.low)
        at_high = shift(rows, gap_columns[block], domain.high)
        fall = np.minimum(np.minimum(at_low, at_high), 0)
        rise = np.maximum(np.maximum(at_low, at_high), 0)
        squared_fall += np.bincount(rows, fall**2, len(raw))
        squared_rise += np.bincount(rows, rise**2, len(raw))
    return Swing(fall=np.sqrt(squared_fall), rise=np.sqrt(squared_rise))
