"""Tables of one or two axes, laid end to end in one array for the kernels."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from leastwise.methods.additive.axes import Axis, cell_below
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

NO_AXIS = -1


class Layout(NamedTuple):
    """A table's cells run along its inner axis first. A curve has no outer axis."""

    outer: Array  # the number of each table's outer axis, among the distinct axes
    inner: Array
    heights: Array  # the size of the outer axis
    widths: Array
    starts: Array  # where each table's cells start, and last where they all end

    @classmethod
    def of(cls, tables: Sequence[Sequence[Axis]]) -> Self:
        numbers = {axis: number for number, axis in enumerate(distinct_axes(tables))}
        heights = np.array([axes[0].size if len(axes) == 2 else 1 for axes in tables], np.int64)
        widths = np.array([axes[-1].size for axes in tables], np.int64)
        return cls(
            outer=np.array([numbers[axes[0]] if len(axes) == 2 else NO_AXIS for axes in tables], np.int64),
            inner=np.array([numbers[axes[-1]] for axes in tables], np.int64),
            heights=heights,
            widths=widths,
            starts=np.append(0, np.cumsum(heights * widths)),
        )


def distinct_axes(tables: Sequence[Sequence[Axis]]) -> list[Axis]:
    """In the order in which they first come, so that adding a table renumbers none."""
    return list(dict.fromkeys(axis for axes in tables for axis in axes))


class Grid(NamedTuple):
    """One table of a `Layout`, inside a kernel."""

    outer: int
    inner: int
    height: int
    width: int
    start: int


@step
def grid_of(layout: Layout, table: int) -> Grid:
    return Grid(
        layout.outer[table], layout.inner[table], layout.heights[table], layout.widths[table], layout.starts[table]
    )


class Place(NamedTuple):
    """Where a row lies in a table: past a cell, by a fraction of the way to the next along each axis."""

    cell: int
    across: float  # along the inner axis
    down: float


@step
def place_of(grid: Grid, positions: Array, row: int) -> Place:
    inner_position = np.float64(positions[np.uint64(grid.inner), np.uint64(row)])
    column = cell_below(inner_position, grid.width)
    if grid.outer == NO_AXIS:
        return Place(grid.start + column, inner_position - column, 0.0)
    outer_position = np.float64(positions[np.uint64(grid.outer), np.uint64(row)])
    line = cell_below(outer_position, grid.height)
    return Place(grid.start + line * grid.width + column, inner_position - column, outer_position - line)
