"""Points cut into cells of equal size, several times over: a row near a border in one partition is not in the next."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from leastwise.methods.embedded.cutting import cut_into_cells
from leastwise.methods.state import indexes_into, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Ints, Singles, aligned_zeros, for_kernel, round_up
from leastwise.runtime.kernel import step, summing_kernel
from leastwise.runtime.long_tables import row_blocks
from leastwise.runtime.simd import VECTOR_BYTES, item, load, multiply_add, splat, store
from leastwise.runtime.stored import Stored


class Visits(NamedTuple):
    """Each is (partitions, rows)."""

    rows: Array  # cell after cell, so that a cell's points are fetched once
    cells: Array  # in which each row falls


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
        generators = random.spawn(partitions if n_cells > 1 else 1)
        trees = threads.each(partial(cut_into_cells, points, n_cells), generators)
        orders, directions, thresholds = map(np.stack, zip(*trees, strict=True))
        return cls(points=points, orders=orders, directions=directions, thresholds=thresholds)

    @property
    def spans(self) -> list[slice]:
        """Of the cells, in any partition's order."""
        return _spans(len(self.points), self.thresholds.shape[1] + 1)

    def by_cell(self, in_order: Array, padding: float | None = None, multiple: int = 1) -> Array:
        """From (partitions, points) to (partitions, cells, members), with members to a multiple of some number.

        A short cell is filled up with the padding, or its last member.
        """
        starts, stops = np.array([[span.start, span.stop] for span in self.spans]).T[:, :, None]
        positions = starts + np.arange(round_up((stops - starts).max(), multiple))
        table = in_order.take(np.minimum(positions, stops - 1), axis=1)
        if padding is not None:
            table[:, positions >= stops] = padding
        return table

    def in_vectors(self, in_order: Array, precision: DTypeLike) -> Array:
        """`by_cell`, filled up with zeros to whole vectors."""
        return self.by_cell(in_order, padding=0, multiple=_lanes(precision)).astype(precision)

    def coordinates(self, precision: DTypeLike) -> Array:
        """(partitions, cells, vectors, axes, lanes), as `measure_cell` reads them."""
        lanes = _lanes(precision)
        members = self.by_cell(self.orders, multiple=lanes)
        members = members.reshape(*members.shape[:2], -1, lanes)
        coordinates = aligned_zeros((*members.shape[:3], self.points.shape[1], lanes), precision)

        def fill(cells: slice) -> None:
            coordinates[:, cells] = self.points.take(members[:, cells], axis=0).swapaxes(-1, -2)

        threads.each(fill, row_blocks(members.shape[1], coordinates[:, 0].size))
        return coordinates

    def visits(self, points: Array) -> Visits:
        cells = np.empty((len(self.orders), len(points)), np.int32)
        _locate(for_kernel(self.directions, np.float32), for_kernel(self.thresholds, np.float32), points, cells)
        return Visits(rows=cells.argsort(axis=1), cells=cells)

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


def _lanes(precision: DTypeLike) -> int:
    return VECTOR_BYTES // np.dtype(precision).itemsize


@summing_kernel
def _locate(directions: Array, thresholds: Array, points: Array, cells: Array) -> None:
    """All rows go down a level together, so that none waits for its last cut."""
    n_cuts = thresholds.shape[1]
    for partition in range(len(cells)):
        nodes = cells[partition]
        for row in range(len(points)):
            nodes[row] = 0
        n_passed = 0
        while n_passed < n_cuts:
            for row in range(len(points)):
                node = np.uint32(nodes[row])
                height = 0.0
                for axis in range(points.shape[1]):
                    height += points[row, axis] * directions[partition, node, axis]
                nodes[row] = 2 * node + 1 + (height > thresholds[partition, node])
            n_passed = 2 * n_passed + 1
        for row in range(len(points)):
            nodes[row] -= n_cuts


@step
def measure_cell(coordinates: Array, point: Array, squares: Array) -> None:
    """A point's squared distances to those of one cell. They are summed from differences, as in training."""
    n_vectors, n_axes, lanes = coordinates.shape
    for vector in range(n_vectors):
        total = splat(squares, 0)
        for axis in range(n_axes):
            difference = load(coordinates, (vector * n_axes + axis) * lanes) - splat(squares, item(point, axis))
            total = multiply_add(difference, difference, total)
        store(squares, vector * lanes, total)
