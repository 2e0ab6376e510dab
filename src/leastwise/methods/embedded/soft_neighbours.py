"""The mean target of a cell's rows, each weighted by exp(-distance).

The embedding is learned so that each row is predicted well by the others: neighbourhood components analysis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods.embedded.cells import Visits, measure_cell
from leastwise.methods.embedded.learning import Rows, Sizes, embed
from leastwise.methods.embedded.model import InCells
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Singles, aligned_zeros
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step, summing_kernel

UNRELATED = np.float32(30)  # beyond the nearest. Further, products of shares would be subnormal, which is slow


class _ByCell(NamedTuple):
    coordinates: Array
    targets: Array
    weights: Array


@dataclass(frozen=True)
class SoftNeighbours(InCells):
    targets: Singles
    weights: Singles

    @property
    def in_order(self) -> tuple[Array, Array]:
        return self.targets[self.cells.orders], self.weights[self.cells.orders]

    @cached_property
    def by_cell(self) -> _ByCell:
        targets, weights = (self.cells.in_vectors(values, np.float32) for values in self.in_order)
        return _ByCell(coordinates=self.cells.coordinates(np.float32), targets=targets, weights=weights)

    def add_predictions(self, by_cell: _ByCell, points: Array, totals: Array) -> None:
        squares = aligned_zeros(by_cell.targets.shape[2:], np.float32)
        _add_predictions(by_cell, points, self.cells.visits(points), squares, totals)

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        require(self.targets.shape == self.weights.shape == (len(self.cells.points),), "targets")
        require((self.weights > 0).all(), "weights")


class LeaveOneOut:
    """Minus half the weighted squared error, when each row of a batch is predicted from the others."""

    first_distance = 7.0  # so that a few of a batch's rows share most of the weight

    def slopes(self, distances: Array, batch: Rows, rate: float) -> Array:
        if len(distances) == 1:
            return np.zeros_like(distances)
        shares = -distances
        np.fill_diagonal(shares, -np.inf)
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(shares.clip(min=-UNRELATED, out=shares), out=shares)
        shares *= batch.weights
        np.fill_diagonal(shares, 0)
        totals = shares.sum(axis=1)
        predicted = shares @ batch.y / totals

        # Moving a neighbour away draws the prediction from that neighbour's target, by its share.
        shares *= predicted[:, None] - batch.y
        shares *= (batch.weights * (batch.y - predicted) / totals)[:, None]
        return shares + shares.T


def fit_soft_neighbours(X: Array, y: Array, weights: Array, sizes: Sizes, seed: int) -> SoftNeighbours:
    embedded = embed(X, y, weights, LeaveOneOut(), sizes, seed)
    return SoftNeighbours(
        embedding=embedded.embedding,
        cells=embedded.cells,
        centre=embedded.centre,
        spread=embedded.spread,
        targets=embedded.rows.y,
        weights=embedded.rows.weights,
    )


@summing_kernel
def _add_predictions(cells: _ByCell, points: Array, visits: Visits, squares: Array, totals: Array) -> None:
    for partition in range(len(visits.rows)):
        for row in visits.rows[partition]:
            cell = visits.cells[partition, row]
            measure_cell(cells.coordinates[partition, cell], points[row], squares)
            cell_targets = cells.targets[partition, cell]
            cell_weights = cells.weights[partition, cell]
            nearest = np.sqrt(_least(squares))
            total = weight = np.float32(0)
            for other in range(len(squares)):
                share = cell_weights[other] * exp_single(max(nearest - np.sqrt(squares[other]), -UNRELATED))
                total += share * cell_targets[other]
                weight += share
            totals[row] += total / weight


@step
def _least(squares: Array) -> np.float32:
    """None is negative, so their bits are in the same order, and a minimum of integers vectorises."""
    least = reinterpret(squares[0], np.int32)
    for other in range(len(squares)):
        least = min(least, reinterpret(squares[other], np.int32))
    return reinterpret(least, np.float32)
