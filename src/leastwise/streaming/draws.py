"""Random bits for each row of a stream, which decide its fold and whether it is sampled."""

from dataclasses import dataclass

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.hashing import row_keys, scrambled

# Steps this many times the usual difference between near copies seldom fall between two of them.
_STEP_PER_DIFFERENCE = 100
# Keeps round numbers away from the edges of the steps.
_STEP_OFFSET = 0.381966
_ROW_NUMBER_BITS = 40
_DRAW_BITS = 63


def row_draws(row_numbers: Array, seed: int) -> Array:
    """Random bits for each row, from its number alone, so that how the table is cut up does not matter."""
    return scrambled(np.asarray(row_numbers, np.int64) + (seed << _ROW_NUMBER_BITS))


def are_sampled(draws: Array, rate: float) -> Array:
    return draws <= min(int(rate * 2**_DRAW_BITS), 2**_DRAW_BITS - 1)


@dataclass(frozen=True)
class CopyKey:
    """Gives a row and its copies the same random bits, from their contents, wherever in the table they lie."""

    # For each column and then the target: values in one step of this size count as the same. Zero is for exact values.
    steps: Array

    def __call__(self, raw: Array, y: Array) -> Array:
        columns = zip([*raw.T, y], self.steps, strict=True)
        return row_keys([np.floor(cells / step + _STEP_OFFSET) if step else cells for cells, step in columns])

    @classmethod
    def of(cls, raw: Array, y: Array, labels: Array) -> "CopyKey":
        """From a sample, and the position of each of its rows' original."""
        repeats = np.flatnonzero(labels != np.arange(len(y)))
        rows = np.column_stack([raw[repeats], y[repeats]])
        originals = np.column_stack([raw[labels[repeats]], y[labels[repeats]]])
        return cls(steps=_STEP_PER_DIFFERENCE * np.nan_to_num(np.abs(rows - originals)).mean(axis=0))
