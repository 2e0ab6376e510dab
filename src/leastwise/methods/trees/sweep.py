"""The predictor for small trees, for which it is quicker to put every row to every test. See `moves.py`."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.moves import BYTE, LIMIT, MASK, NEW, OLD, PLANES_OF_LEVELS, SIDE, Moves, Readings
from leastwise.methods.trees.nodes import MISSING_LEFT, MISSING_RIGHT, column_of, level_bit, tests_levels
from leastwise.runtime.arrays import Array, aligned_zeros
from leastwise.runtime.kernel import intrinsic, kernel, step
from leastwise.runtime.llvm import Builder, Context, Definition, Signature, TypingContext, Value, Values
from leastwise.runtime.searching import count_below
from leastwise.runtime.simd import VECTOR_BYTES, Vector, item, load, splat, store

TILE_ROWS = 4 * VECTOR_BYTES  # their labels stay in four vectors
_GROUP_TREES = 16  # whose leaves are added to a row's total while that is in a register
_SUMMED_ROWS = 4  # at once, so that no addition waits for the last


class Tile(NamedTuple):
    """Scratch space for `TILE_ROWS` rows."""

    column: Array
    planes: Array
    labels: Array  # for each tree of a group
    totals: Array

    @classmethod
    def of(cls, readings: Readings) -> "Tile":
        return cls(
            column=aligned_zeros((TILE_ROWS,)),
            planes=aligned_zeros((readings.planes[-1], TILE_ROWS), np.uint8),
            labels=aligned_zeros((_GROUP_TREES, TILE_ROWS), np.uint8),
            totals=np.empty(TILE_ROWS),
        )


@kernel
def sweep(readings: Readings, moves: Moves, X: Array, first_row: int, stops: Array, tile: Tile, sums: Array) -> None:
    """`X` is the rows from `first_row` on. `sums` gets the sum of the first trees, for each of the rising `stops`."""
    for start in range(0, len(X), TILE_ROWS):
        n_rows = min(TILE_ROWS, len(X) - start)
        _fill(readings, X[start : start + n_rows], tile.column[:n_rows], tile.planes)
        for row in range(TILE_ROWS):
            tile.totals[row] = 0.0

        tree = 0
        for stage in range(len(stops)):
            while tree < stops[stage]:
                n_trees = min(_GROUP_TREES, stops[stage] - tree)
                for member in range(n_trees):
                    _label(moves, tree + member, tile.planes, tile.labels[member])
                _add_leaves(moves.values[tree : tree + n_trees], tile.labels, n_rows, tile.totals)
                tree += n_trees
            for row in range(n_rows):
                sums[stage, first_row + start + row] = tile.totals[row]


@step
def _fill(readings: Readings, X: Array, values: Array, planes: Array) -> None:
    for reading in readings.order:
        column = column_of(readings.test[reading])
        for row in range(len(values)):
            values[row] = item(X, row * X.shape[1] + column)

        own = planes[readings.planes[reading] :]
        if tests_levels(readings.test[reading]):
            for row in range(len(values)):
                bit = level_bit(values[row])
                for byte in range(PLANES_OF_LEVELS):
                    own[byte, row] = (bit >> 8 * byte) & BYTE
        else:
            gaps_low, gaps_high = own[MISSING_LEFT], own[MISSING_RIGHT]
            _rank(readings.thresholds[readings.starts[reading] :], readings.counts[reading], values, gaps_low)
            for row in range(len(values)):
                gaps_high[row] = BYTE if np.isnan(values[row]) else gaps_low[row]


@step
def _rank(thresholds: Array, count: int, values: Array, ranks: Array) -> None:
    """How many thresholds each value exceeds. A gap exceeds none."""
    stride = 1 if count <= SIDE else SIDE
    for row in range(len(values)):
        ranks[row] = 0
    for at in range(stride - 1, count, stride):
        threshold = thresholds[at]
        for row in range(len(values)):
            ranks[row] += stride * (values[row] > threshold)
    if stride == SIDE:
        for row in range(len(values)):
            ranks[row] += count_below(thresholds, np.int64(ranks[row]), SIDE, values[row])


@step
def _label(moves: Moves, tree: int, planes: Array, out: Array) -> None:
    """Find each row's leaf."""
    first = second = third = fourth = splat(planes, 0)
    for move in range(moves.starts[tree], moves.starts[tree + 1]):
        at = item(moves.plane, move) * TILE_ROWS
        old = splat(planes, item(moves.rule, 4 * move + OLD))
        new = splat(planes, item(moves.rule, 4 * move + NEW))
        mask = splat(planes, item(moves.rule, 4 * move + MASK))
        limit = splat(planes, item(moves.rule, 4 * move + LIMIT))
        first = _moved(first, load(planes, at), old, new, mask, limit)
        second = _moved(second, load(planes, at + VECTOR_BYTES), old, new, mask, limit)
        third = _moved(third, load(planes, at + 2 * VECTOR_BYTES), old, new, mask, limit)
        fourth = _moved(fourth, load(planes, at + 3 * VECTOR_BYTES), old, new, mask, limit)
    store(out, 0, first)
    store(out, VECTOR_BYTES, second)
    store(out, 2 * VECTOR_BYTES, third)
    store(out, 3 * VECTOR_BYTES, fourth)


@intrinsic
def _moved(
    _: TypingContext, labels: Vector, plane: Vector, old: Vector, new: Vector, mask: Vector, limit: Vector
) -> Definition:
    """`new` in the lanes in which `labels == old and plane & mask > limit`, and `labels` in the rest."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        labels, plane, old, new, mask, limit = args
        is_here = builder.icmp_unsigned("==", labels, old)
        passes = builder.icmp_unsigned(">", builder.and_(plane, mask), limit)
        return builder.select(builder.and_(is_here, passes), new, labels)

    return labels(labels, plane, old, new, mask, limit), generate


@step
def _add_leaves(values: Array, labels: Array, n_rows: int, totals: Array) -> None:
    """Tree after tree, as a walk adds them, so that a row's sum does not depend on the rows beside it."""
    for row in range(0, n_rows, _SUMMED_ROWS):
        first, second, third, fourth = totals[row], totals[row + 1], totals[row + 2], totals[row + 3]
        for tree in range(len(values)):
            leaves = values[tree]
            at = tree * TILE_ROWS + row
            first += leaves[item(labels, at)]
            second += leaves[item(labels, at + 1)]
            third += leaves[item(labels, at + 2)]
            fourth += leaves[item(labels, at + 3)]
        totals[row], totals[row + 1], totals[row + 2], totals[row + 3] = first, second, third, fourth
