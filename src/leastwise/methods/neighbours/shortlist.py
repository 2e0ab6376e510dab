"""A query's nearest points so far, kept in order by vector instructions.

A shortlist is two rows of doubles: rising distances, and their points' indices. Each row starts with a vector of
sentinels, which saves insertion a test for the start.
"""

import numpy as np

from leastwise.runtime.arrays import Array, round_up
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import DOUBLES, item, load, shift_in, splat, store, where_below

DISTANCES, INDICES = range(2)
NEAREST = DOUBLES  # the position of the first entry


def shortlist_shape(length: int) -> tuple[int, int]:
    return 2, NEAREST + round_up(length, DOUBLES)


@step
def clear(shortlist: Array) -> None:
    for at in range(0, shortlist.shape[1], DOUBLES):
        store(shortlist, at, splat(shortlist, -np.inf if at < NEAREST else np.inf))


@step
def insert(shortlist: Array, distance: float, index: int) -> None:
    """From the far end, every lane that holds a greater distance takes its left neighbour's entry, or the new one."""
    width = shortlist.shape[1]
    new = splat(shortlist, distance)
    new_index = splat(shortlist, index)
    at = width - DOUBLES
    while True:
        held = load(shortlist, at)
        held_indices = load(shortlist, width + at)
        left = shift_in(load(shortlist, at - DOUBLES), held)
        left_indices = shift_in(load(shortlist, width + at - DOUBLES), held_indices)
        incoming = where_below(new, left, left, new)
        incoming_indices = where_below(new, left, left_indices, new_index)
        store(shortlist, at, where_below(new, held, incoming, held))
        store(shortlist, width + at, where_below(new, held, incoming_indices, held_indices))
        if not distance < item(shortlist, at - 1):
            break
        at -= DOUBLES
