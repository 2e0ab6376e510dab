"""Cut points into cells of equal size, by halving them again and again across a long direction."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.draws import draw_below
from leastwise.runtime.instructions import prefetch_row, reinterpret
from leastwise.runtime.kernel import summing_kernel, summing_step
from leastwise.runtime.selecting import INDEX_BITS, key_of, select

_JUDGED_POINTS = 128  # from which the direction of a cut is chosen
_CELLS_PER_CALL = 256  # between which Ctrl-C and time limits are heard
_LOOK_AHEAD = 16  # a cell's points are scattered, so each is fetched this many early


class Tree(NamedTuple):
    """Cut k has cuts 2k + 1 below it and 2k + 2 above."""

    order: Array  # of the points, cell after cell
    directions: Array
    thresholds: Array


def cut_into_cells(points: Array, n_cells: int, random: np.random.Generator) -> Tree:
    """Their number is a power of two."""
    points = for_kernel(points, np.float32)
    n_points, n_axes = points.shape
    keyed = Tree(
        order=np.arange(n_points, dtype=np.int64),
        directions=random.standard_normal((n_cells - 1, n_axes), np.float32),
        thresholds=np.empty(n_cells - 1, np.float32),
    )
    seed = int(random.integers(2**62))
    for cells in blocks(n_cells, _CELLS_PER_CALL):
        threads.checkpoint()
        _cut(points, keyed, cells.start, cells.stop, seed, np.empty((2, n_axes)))
    return keyed._replace(order=(keyed.order & INDEX_BITS).astype(np.int32))


@summing_kernel
def _cut(points: Array, tree: Tree, first_cell: int, stop_cell: int, seed: int, sums: Array) -> None:
    """Halve every run of cells that starts at one of these. That is depth first, so points are still cached."""
    n_cells = len(tree.thresholds) + 1
    for cell in range(first_cell, stop_cell, 2):
        span = n_cells
        while span > 1:
            if cell % span == 0:
                cut = (n_cells + cell) // span - 1
                start = cell * len(points) // n_cells
                middle = (cell + span // 2) * len(points) // n_cells
                stop = (cell + span) * len(points) // n_cells
                keys = tree.order[start:stop]
                _turn_to_long_direction(points, keys, seed + cut * _JUDGED_POINTS, sums, tree.directions[cut])
                tree.thresholds[cut] = _halve(points, keys, middle - start, tree.directions[cut])
            span //= 2


@summing_step
def _turn_to_long_direction(points: Array, keys: Array, draws: int, sums: Array, direction: Array) -> None:
    """One step of power iteration from a random start: cells come out compact, and yet differ between partitions."""
    centre, turned = sums[0], sums[1]
    for axis in range(len(direction)):
        centre[axis] = turned[axis] = 0.0
    for draw in range(draws, draws + _JUDGED_POINTS):
        point = points[keys[draw_below(draw, len(keys))] & INDEX_BITS]
        for axis in range(len(direction)):
            centre[axis] += point[axis] * (1 / _JUDGED_POINTS)
    for draw in range(draws, draws + _JUDGED_POINTS):
        point = points[keys[draw_below(draw, len(keys))] & INDEX_BITS]
        along = 0.0
        for axis in range(len(direction)):
            along += (point[axis] - centre[axis]) * direction[axis]
        for axis in range(len(direction)):
            turned[axis] += (point[axis] - centre[axis]) * along
    for axis in range(len(direction)):
        direction[axis] = turned[axis]


@summing_step
def _height(points: Array, key: int, direction: Array) -> np.float32:
    point = points[np.uint64(key & INDEX_BITS)]
    height = np.float32(0)
    for axis in range(len(direction)):
        height += point[axis] * direction[axis]
    return height


@summing_step
def _halve(points: Array, keys: Array, n_lower: int, direction: Array) -> float:
    """Put so many of the lowest points first, and return a height between them and the rest."""
    for i in range(len(keys)):
        prefetch_row(points, keys[min(i + _LOOK_AHEAD, len(keys) - 1)] & INDEX_BITS)
        single_bits = np.int64(reinterpret(_height(points, keys[i], direction), np.int32))
        keys[i] = key_of(single_bits << 32, keys[i] & INDEX_BITS)
    select(keys, n_lower)

    highest_below, lowest_above = keys[0], keys[n_lower]
    for key in keys[:n_lower]:
        highest_below = max(highest_below, key)
    for key in keys[n_lower:]:
        lowest_above = min(lowest_above, key)
    return (_height(points, highest_below, direction) + _height(points, lowest_above, direction)) / 2
