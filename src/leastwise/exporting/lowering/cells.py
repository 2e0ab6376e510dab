"""The rough kernel and soft neighbours, in a row's cell of each partition, and in the precision of `predict`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from leastwise.exporting.graph.axes import coordinates_of_group
from leastwise.exporting.graph.tables import look_up, sum_of_trees
from leastwise.exporting.lowering.states import predicted
from leastwise.methods.embedded import rough_kernel, soft_neighbours
from leastwise.methods.embedded.cells import Cells
from leastwise.methods.embedded.model import InCells
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, MISSING_LEFT, make_test
from leastwise.runtime.arrays import Array


class _Measured(NamedTuple):
    cells: Array  # (rows, partitions). They are numbered on from one partition to the next
    distances: Array  # (rows, partitions, members)


@predicted.register
def _rough_kernel(state: rough_kernel.RoughKernel, X: Array) -> Array:
    cells, distances = _measured(state, X, state.precision)
    distances = np.minimum(distances, rough_kernel.UNRELATED)
    similarities = (1 + state.smoothness * distances) * np.exp(-distances)
    duals = look_up(_by_cell(state.cells, state.duals, padding=0), cells)
    by_partition = (duals * similarities).sum(axis=2) + look_up(state.means.ravel(), cells)
    return state.from_totals(by_partition.astype(float).sum(axis=1))


@predicted.register
def _soft_neighbours(state: soft_neighbours.SoftNeighbours, X: Array) -> Array:
    cells, distances = _measured(state, X, np.float32)
    targets, weights = (look_up(_by_cell(state.cells, table, padding=0), cells) for table in state.in_order)
    nearest = distances.min(axis=2)[:, :, None]
    shares = weights * np.exp(np.maximum(nearest - distances, -soft_neighbours.UNRELATED))
    by_partition = (shares * targets).sum(axis=2) / shares.sum(axis=2)
    return state.from_totals(by_partition.astype(float).sum(axis=1))


def _measured(state: InCells, X: Array, precision: DTypeLike) -> _Measured:
    points = state.embedding(X)
    cells = _cells_of(points, state.cells)
    members = _by_cell(state.cells, state.cells.orders)
    coordinates = coordinates_of_group(state.cells.points, members, cells).astype(precision)
    differences = coordinates - points.astype(precision)[:, None, :, None]
    return _Measured(cells=cells, distances=np.sqrt((differences * differences).sum(axis=2)))


def _by_cell(cells: Cells, in_order: Array, padding: float | None = None) -> Array:
    """From (partitions, points) to (cells, members)."""
    return np.concatenate(cells.by_cell(in_order, padding))


def _cells_of(points: Array, cells: Cells) -> Array:
    """Copies of one training row can lie on a cut, so the heights are rounded just as `Cells.visits` rounds them."""
    partitions, n_cuts, n_axes = cells.directions.shape
    heights = points.astype(float)  # a partition without cuts reads none
    if n_cuts:
        heights = (points[:, None] * cells.directions.reshape(-1, n_axes)).astype(float).sum(axis=2)
    return sum_of_trees(heights, [_as_tree(cells, partition) for partition in range(partitions)])


def _as_tree(cells: Cells, partition: int) -> Forest:
    """On the heights along all partitions' cuts. Its leaves hold the cells' numbers."""
    n_cuts = cells.thresholds.shape[1]
    n_cells = n_cuts + 1
    cuts, leaves = np.arange(n_cuts), np.arange(n_cells)
    tests = [make_test(partition * n_cuts + cut, MISSING_LEFT) for cut in range(n_cuts)]
    return Forest(
        starts=np.array([0, n_cuts + n_cells], np.int32),
        test=np.array(tests + [LEAF] * n_cells, np.int32),
        number=np.concatenate([cells.thresholds[partition], partition * n_cells + leaves], dtype=float),
        left=np.concatenate([2 * cuts + 1, n_cuts + leaves], dtype=np.int32),
    )
