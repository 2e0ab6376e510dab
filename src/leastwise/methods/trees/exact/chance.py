"""A node's random draws: the order in which its columns are tried, and their random thresholds."""

import numpy as np

from leastwise.methods.trees.exact.cells import Column, value_at
from leastwise.methods.trees.exact.split import MIDWAY
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below, scramble
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

# A node's counters come in threes: one picks the column of a turn, and two are for the threshold of a column.
_STRIDE = 3


@step
def node_draws(seed: int, n_rows: int, start: int, stop: int) -> int:
    """A node's first counter. It follows from its range, so the order in which nodes are grown cannot change it."""
    return scramble(seed + scramble(start * n_rows + stop)) >> 1


@step
def draw_column(order: Array, turn: int, draws: int) -> int:
    """One step of Fisher and Yates's shuffle. Those not yet drawn are in `order` from `turn` on."""
    other = np.uint64(turn + draw_below(draws + _STRIDE * turn, len(order) - turn))
    column = order[other]
    order[other] = item(order, turn)
    return column


@step
def random_share(draws: int, column: int) -> float:
    """How far from a column's least value to its greatest the threshold lies."""
    return scramble(draws + _STRIDE * column + 1) * 2.0**-63


@step
def between_rows(column: Column, rows: Array, draws: int) -> float:
    """A threshold midway between the values of two random rows. A row with a gap yields to the next."""
    one = other = np.nan
    for draw in range(1, _STRIDE):
        one = other
        position = draw_below(draws + _STRIDE * column.number + draw, len(rows))
        for _ in range(len(rows)):
            other = value_at(column, item(rows, position))
            if other == other:
                break
            position = (position + 1) % len(rows)
    return one + (other - one) * MIDWAY
