"""Random bits for each row of a stream, which decide its fold and whether it is sampled."""

from dataclasses import dataclass

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import scramble
from leastwise.runtime.kernel import kernel

# Steps this many times the usual difference between near copies seldom fall between two of them.
_STEP_PER_DIFFERENCE = 100
# Keeps round numbers away from the edges of the steps.
_STEP_OFFSET = 0.381966
_ROW_NUMBER_BITS = 40
_DRAW_BITS = 63


def row_draws(row_numbers: Array, seed: int) -> Array:
    """Random bits for each row, from its number alone, so that how the table is cut up does not matter."""
    draws = np.array(row_numbers, np.int64)
    _draw(draws, seed)
    return draws


@kernel
def _draw(numbers: Array, seed: int) -> None:
    for i in range(len(numbers)):
        numbers[i] = scramble(numbers[i] + (seed << _ROW_NUMBER_BITS))


def are_sampled(draws: Array, rate: float) -> Array:
    return draws <= min(int(rate * 2**_DRAW_BITS), 2**_DRAW_BITS - 1)


@dataclass(frozen=True)
class CopyKey:
    """Gives a row and its copies the same random bits, from their contents, wherever in the table they lie."""

    # For each column and then the target: values in one step of this size count as the same. Zero is for exact values.
    steps: Array

    def __call__(self, raw: Array, y: Array) -> Array:
        keys = np.zeros(len(y), np.int64)
        for cells, step in zip([*raw.T, y], self.steps, strict=True):
            values = np.floor(cells / step + _STEP_OFFSET) if step else cells + 0.0  # adding turns -0.0 into 0.0
            bits = np.where(np.isnan(values), np.inf, values).view(np.int64)  # NaN has many bit patterns
            keys = row_draws(keys ^ bits, seed=0)
        return keys

    @classmethod
    def of(cls, raw: Array, y: Array, labels: Array) -> "CopyKey":
        """From a sample, and the position of each of its rows' original."""
        repeats = np.flatnonzero(labels != np.arange(len(y)))
        rows = np.column_stack([raw[repeats], y[repeats]])
        originals = np.column_stack([raw[labels[repeats]], y[labels[repeats]]])
        return cls(steps=_STEP_PER_DIFFERENCE * np.nan_to_num(np.abs(rows - originals)).mean(axis=0))
