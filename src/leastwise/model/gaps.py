"""Wider intervals for rows with a gap where no training row had one, whose cost no residual has shown."""

from collections.abc import Callable

import numpy as np

from leastwise.model.extrapolation import Domain
from leastwise.runtime.arrays import Array, blocks

_BLOCK_CELLS = 2**21


def reach_of_gaps(predict: Callable[[Array], Array], domain: Domain, raw: Array, predicted: Array) -> Array:
    """How far each prediction falls and rises as its missing values take their columns' ends: (2, rows).

    The effects of several gaps add as independent errors do.
    """
    rows, columns = np.nonzero(np.isnan(raw) & ~domain.had_gaps)
    squares = np.zeros((2, len(raw)))
    for part in blocks(len(rows), max(_BLOCK_CELLS // raw.shape[1], 1)):
        shifts = []
        for ends in (domain.low, domain.high):
            filled = raw[rows[part]]
            filled[np.arange(len(filled)), columns[part]] = ends[columns[part]]
            shifts.append(predict(filled) - predicted[rows[part]])
        fall, rise = np.minimum(np.min(shifts, axis=0), 0), np.maximum(np.max(shifts, axis=0), 0)
        squares[0] += np.bincount(rows[part], fall**2, len(raw))
        squares[1] += np.bincount(rows[part], rise**2, len(raw))
    return np.sqrt(squares)
