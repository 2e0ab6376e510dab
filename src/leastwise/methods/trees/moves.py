"""Small trees written as lists of moves, which `sweep.py` applies to a byte for each row.

A row starts each tree with the label 0. A left child keeps its parent's label and a right child gets a new one, so a
split is a move: the rows with one label that pass a test get another. Parents come first, so the last label is a leaf.

A test looks at a plane, which is a byte for each row. Planes come from readings of the columns. A reading of numbers
counts how many of up to 255 thresholds a value exceeds, in one plane for each side that a gap may take. A reading of
levels has a plane for each byte of a level's bit, so a set of levels is a move for each of its bytes.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.nodes import LEAF, MISSING_LEFT, Nodes, column_of, kind_of, make_test, tests_levels
from leastwise.runtime.arrays import Array, aligned_zeros
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel, step

BYTE = 255  # the greatest, with every bit set
MOST_NODES = 2 * BYTE + 1  # of a tree whose labels fit in a byte
PLANES_OF_NUMBERS, PLANES_OF_LEVELS = 2, 8
# Thresholds lie in rows this long, so that a search compares a value with the rows' ends and then with one row.
SIDE = 16

# A row with the label OLD gets the label NEW if its byte of the plane, under the MASK, exceeds the LIMIT.
OLD, NEW, MASK, LIMIT = range(4)
_NONE = -1


class Readings(NamedTuple):
    test: Array  # gives the column, and whether it is of levels
    planes: Array  # each one's first, and then their number
    starts: Array  # each one's first threshold, and then their number
    thresholds: Array  # each one's rise, and at least one infinity fills up its last row
    counts: Array  # of thresholds
    order: Array  # by column, as the values lie in memory


class Moves(NamedTuple):
    starts: Array  # each tree's first, and then their number
    plane: Array
    rule: Array  # (moves, 4)
    values: Array  # (trees, labels)


class _Places(NamedTuple):
    """For each split, its reading and the rank of its threshold there."""

    reading: Array
    rank: Array


class _Found(NamedTuple):
    """For each reading that there may be."""

    test: Array
    counts: Array


def as_moves(nodes: Nodes) -> tuple[Readings, Moves]:
    (splits,) = np.nonzero(nodes.test != LEAF)
    rising = splits[nodes.number[splits].argsort()]
    n_tests = int(nodes.test.max()) + 1
    found = _Found(test=np.empty(len(splits), np.int32), counts=np.empty(len(splits), np.int64))
    places = _Places(reading=np.empty(len(nodes.test), np.int32), rank=np.empty(len(nodes.test), np.uint8))
    n_readings, n_sets = _assign_readings(nodes, rising, np.full(n_tests, _NONE), found, places)

    tests, counts = found.test[:n_readings], found.counts[:n_readings]
    starts = _starts_of((counts // SIDE + 1) * SIDE)
    readings = Readings(
        test=tests,
        planes=_starts_of(np.where(tests_levels(tests), PLANES_OF_LEVELS, PLANES_OF_NUMBERS)),
        starts=starts,
        thresholds=aligned_zeros((starts[-1],)),
        counts=counts,
        order=tests.argsort(),
    )
    first_splits = splits.searchsorted(nodes.starts)
    splits_by_tree = first_splits[1:] - first_splits[:-1]
    most_moves = len(splits) + (PLANES_OF_LEVELS - 1) * n_sets
    moves = Moves(
        starts=np.zeros(len(nodes.starts), np.int64),
        plane=np.empty(most_moves, np.int32),
        rule=np.empty((most_moves, 4), np.uint8),
        values=np.zeros((len(splits_by_tree), splits_by_tree.max() + 1)),
    )
    readings.thresholds.fill(np.inf)
    _write_moves(nodes, places, np.zeros(len(nodes.test), np.uint8), readings, moves)
    return readings, moves


def _starts_of(sizes: Array) -> Array:
    """Of things that lie end to end, and then their end."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


@kernel
def _assign_readings(nodes: Nodes, rising: Array, latest: Array, found: _Found, places: _Places) -> tuple[int, int]:
    """Go through the splits by rising number. Return how many readings there are, and how many splits test levels.

    `latest` is for the last split that had each test.
    """
    n_readings = n_sets = 0
    for node in rising:
        is_set = tests_levels(nodes.test[node])
        test = nodes.test[node] if is_set else make_test(column_of(nodes.test[node]), MISSING_LEFT)
        before = latest[test]
        reading = rank = 0
        if before != _NONE:
            reading = places.reading[before]
            rank = 0 if is_set else places.rank[before] + (nodes.number[node] != nodes.number[before])
        if before == _NONE or rank == BYTE:
            reading = n_readings
            rank = 0
            found.test[reading] = test
            n_readings += 1
        found.counts[reading] = rank + 1
        places.reading[node] = reading
        places.rank[node] = rank
        latest[test] = node
        n_sets += is_set
    return n_readings, n_sets


@kernel
def _write_moves(nodes: Nodes, places: _Places, labels: Array, readings: Readings, moves: Moves) -> None:
    n_moves = 0
    for tree in range(len(moves.values)):
        root = nodes.starts[tree]
        new = 0
        for node in range(root, nodes.starts[tree + 1]):
            old = labels[node]
            number = nodes.number[node]
            if nodes.test[node] == LEAF:
                moves.values[tree, old] = number
                continue

            new += 1
            labels[root + nodes.left[node]] = old
            labels[root + nodes.left[node] + 1] = new
            reading = places.reading[node]
            plane = readings.planes[reading]
            if tests_levels(nodes.test[node]):
                for byte in range(PLANES_OF_LEVELS):
                    levels = (reinterpret(number, np.int64) >> 8 * byte) & BYTE
                    if levels:
                        _write_move(moves, n_moves, plane + byte, old, new, levels, 0)
                        n_moves += 1
            else:
                rank = places.rank[node]
                readings.thresholds[readings.starts[reading] + rank] = number
                _write_move(moves, n_moves, plane + kind_of(nodes.test[node]), old, new, BYTE, rank)
                n_moves += 1
        moves.starts[tree + 1] = n_moves


@step
def _write_move(moves: Moves, move: int, plane: int, old: int, new: int, mask: int, limit: int) -> None:
    moves.plane[move] = plane
    moves.rule[move, OLD] = old
    moves.rule[move, NEW] = new
    moves.rule[move, MASK] = mask
    moves.rule[move, LIMIT] = limit
