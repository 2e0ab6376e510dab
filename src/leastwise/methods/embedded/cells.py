"""Points cut into cells of equal size, several times over: a row near a border in one partition is not in the next."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.embedded.distances import measure
from leastwise.methods.state import indexes_into, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Ints, Singles, for_kernel
from leastwise.runtime.kernel import step
from leastwise.runtime.stored import Stored

_JUDGED_POINTS = 128  # from which the direction of a cut is chosen


class CellArrays(NamedTuple):
    """`Cells`, for a kernel."""

    directions: Array
    thresholds: Array
    starts: Array  # of each cell in a partition's order, and last the end
    coordinates: Array  # (partitions, axes, points), each in its partition's order


@dataclass(frozen=True)
class Cells(Stored):
    """Each partition is a complete binary tree of cuts. Cut k has cuts 2k + 1 below it and 2k + 2 above."""

    points: Singles
    orders: Ints  # (partitions, points): cell after cell
    directions: Singles  # (partitions, cuts, axes)
    thresholds: Singles  # (partitions, cuts)

    @classmethod
    def of(cls, points: Array, most_points: int, partitions: int, random: np.random.Generator) -> "Cells":
        """Points that fit in one cell get one partition."""
        n_cells = count_cells(len(points), most_points)
        trees = [_partition(points, n_cells, random) for _ in range(partitions if n_cells > 1 else 1)]
        orders, directions, thresholds = map(np.stack, zip(*trees, strict=True))
        return cls(points=points, orders=orders, directions=directions, thresholds=thresholds)

    @property
    def spans(self) -> list[slice]:
        """Of the cells, in any partition's order."""
        return _spans(len(self.points), self.thresholds.shape[1] + 1)

    @cached_property
    def arrays(self) -> CellArrays:
        return CellArrays(
            directions=for_kernel(self.directions, np.float32),
            thresholds=for_kernel(self.thresholds, np.float32),
            starts=np.array([0, *(span.stop for span in self.spans)]),
            coordinates=for_kernel(self.points[self.orders].transpose(0, 2, 1), np.float32),
        )

    def scratch(self) -> Array:
        """Room for the distances to any cell's points."""
        return np.empty(self.arrays.starts[1] + 1, np.float32)

    def check(self, n_axes: int) -> None:
        require(self.orders.ndim == 2 and self.orders.size, "cells")
        partitions, n_points = self.orders.shape
        require(self.points.shape == (n_points, n_axes) and indexes_into(self.orders, n_points), "cells")
        require(self.thresholds.ndim == 2 and len(self.thresholds) == partitions, "cuts")
        require(self.directions.shape == (*self.thresholds.shape, n_axes), "cuts")
        n_cells = self.thresholds.shape[1] + 1
        require(n_cells.bit_count() == 1 and n_cells <= n_points, "cuts")


def count_cells(n_points: int, most_points: int) -> int:
    """The least power of two that will do."""
    return 1 << ((n_points - 1) // most_points).bit_length()


def _spans(n_points: int, n_cells: int) -> list[slice]:
    return [slice(cell * n_points // n_cells, (cell + 1) * n_points // n_cells) for cell in range(n_cells)]


def _partition(points: Array, n_cells: int, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """The order, directions and thresholds of one tree."""
    order = np.arange(len(points), dtype=np.int32)
    directions = np.empty((n_cells - 1, points.shape[1]), np.float32)
    thresholds = np.empty(n_cells - 1, np.float32)
    for level in range(n_cells.bit_length() - 1):
        threads.checkpoint()
        halves = _spans(len(points), 2 << level)
        for cut, (lower, upper) in enumerate(zip(halves[::2], halves[1::2], strict=True), start=2**level - 1):
            rows = order[lower.start : upper.stop]
            inside = points.take(rows, axis=0)
            directions[cut] = _long_direction(inside, random)
            heights = inside @ directions[cut]
            middle = lower.stop - lower.start
            rising = np.argpartition(heights, middle)
            thresholds[cut] = (heights[rising[:middle]].max() + heights[rising[middle]]) / 2
            rows[:] = rows[rising]
    return order, directions, thresholds


def _long_direction(points: Array, random: np.random.Generator) -> Array:
    """One step of power iteration from a random start: cells come out compact, and yet differ between partitions."""
    judged = points[random.integers(len(points), size=_JUDGED_POINTS)]
    centred = judged - judged.mean(axis=0)
    return centred.T @ (centred @ random.standard_normal(points.shape[1]))


@step
def measure_cell(cells: CellArrays, partition: int, point: Array, scratch: Array) -> tuple[int, Array]:
    """The cell in which a point falls, and its distances to that cell's points."""
    n_cuts = cells.thresholds.shape[1]
    node = 0
    while node < n_cuts:
        height = 0.0
        for axis in range(len(point)):
            height += point[axis] * cells.directions[partition, node, axis]
        node = 2 * node + 1 + (height > cells.thresholds[partition, node])
    cell = node - n_cuts
    distances = scratch[: cells.starts[cell + 1] - cells.starts[cell]]
    measure(point, cells.coordinates[partition], cells.starts[cell], distances)
    return cell, distances
