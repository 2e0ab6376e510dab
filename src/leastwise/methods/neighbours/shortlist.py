"""A query's nearest points so far, kept in order by vector instructions.

A shortlist is two rows of doubles: rising distances, and their points' indices. Each row starts with a vector of
sentinels, which saves insertion a test for the start.
"""

from typing import TypeAlias

import numpy as np

from leastwise.runtime.arrays import Array, round_up
from leastwise.runtime.instructions import lowest_bit
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import DOUBLES, Vector, item, load, shift_in, splat, store, where_below

DISTANCES, INDICES = range(2)
NEAREST = DOUBLES  # the position of the first entry

_Entries: TypeAlias = tuple[Vector, Vector]  # distances and indices


def shortlist_shape(length: int) -> tuple[int, int]:
    return 2, NEAREST + round_up(length, DOUBLES)


@step
def clear(shortlist: Array) -> None:
    for at in range(0, shortlist.shape[1], DOUBLES):
        store(shortlist, at, splat(shortlist, -np.inf if at < NEAREST else np.inf))


@step
def insert(shortlist: Array, distance: float, index: int) -> None:
    """A vector at a time from the far end, until the one that takes the new entry."""
    width = shortlist.shape[1]
    new = splat(shortlist, distance), splat(shortlist, index)
    at = width - DOUBLES
    while True:
        _store(shortlist, at, _after_inserting(new, _load(shortlist, at - DOUBLES), _load(shortlist, at)))
        if not distance < item(shortlist, at - 1):
            break
        at -= DOUBLES


@step
def insert_marked(shortlist: Array, marks: int, distances: Array, first_index: int) -> None:
    """Insert each of the `distances` whose bit is set in `marks`. Their points are numbered from `first_index`."""
    if shortlist.shape[1] > NEAREST + DOUBLES:
        while marks:
            at = lowest_bit(marks)
            marks &= marks - 1
            insert(shortlist, item(distances, at), first_index + at)
        return

    # A list of one vector stays in registers, so that an insertion need not wait for the last to reach memory.
    sentinels = _load(shortlist, 0)
    held = _load(shortlist, NEAREST)
    while marks:
        at = lowest_bit(marks)
        marks &= marks - 1
        new = splat(shortlist, item(distances, at)), splat(shortlist, first_index + at)
        held = _after_inserting(new, sentinels, held)
    _store(shortlist, NEAREST, held)


@step
def _after_inserting(new: _Entries, previous: _Entries, held: _Entries) -> _Entries:
    """Every lane that holds a greater distance takes its left neighbour's entry, or the new one."""
    distance = new[DISTANCES]
    left = shift_in(previous[DISTANCES], held[DISTANCES])
    left_indices = shift_in(previous[INDICES], held[INDICES])
    incoming = where_below(distance, left, left, distance)
    incoming_indices = where_below(distance, left, left_indices, new[INDICES])
    return (
        where_below(incoming, held[DISTANCES], incoming, held[DISTANCES]),  # in this form it is one instruction
        where_below(distance, held[DISTANCES], incoming_indices, held[INDICES]),
    )


@step
def _load(shortlist: Array, at: int) -> _Entries:
    return load(shortlist, at), load(shortlist, shortlist.shape[1] + at)


@step
def _store(shortlist: Array, at: int, entries: _Entries) -> None:
    store(shortlist, at, entries[DISTANCES])
    store(shortlist, shortlist.shape[1] + at, entries[INDICES])
