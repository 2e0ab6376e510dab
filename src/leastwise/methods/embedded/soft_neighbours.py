"""The mean target of a cell's rows, each weighted by exp(-distance).

The embedding is learned so that each row is predicted well by the others: neighbourhood components analysis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.methods.embedded.cells import CellArrays, measure_cell
from leastwise.methods.embedded.learning import Rows, Sizes, embed
from leastwise.methods.embedded.model import InCells
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Singles
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step, summing_kernel

UNRELATED = np.float32(30)  # beyond the nearest. Further, products of shares would be subnormal, which is slow


@dataclass(frozen=True)
class SoftNeighbours(InCells):
    targets: Singles
    weights: Singles

    @cached_property
    def in_order(self) -> tuple[Array, Array]:
        return self.targets[self.cells.orders], self.weights[self.cells.orders]

    def add_predictions(self, points: Array, totals: Array) -> None:
        targets, weights = self.in_order
        _add_predictions(self.cells.arrays, targets, weights, points, self.cells.scratch(), totals)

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
def _add_predictions(
    cells: CellArrays,
    targets: Array,
    weights: Array,
    points: Array,
    scratch: Array,
    totals: Array,
) -> None:
    for partition in range(len(targets)):
        for row in range(len(points)):
            cell, distances = measure_cell(cells, partition, points[row], scratch)
            cell_targets = targets[partition, cells.starts[cell] :]
            cell_weights = weights[partition, cells.starts[cell] :]
            nearest = _least(distances)
            total = weight = np.float32(0)
            for other in range(len(distances)):
                share = cell_weights[other] * exp_single(max(nearest - distances[other], -UNRELATED))
                total += share * cell_targets[other]
                weight += share
            totals[row] += total / weight


@step
def _least(distances: Array) -> np.float32:
    """None is negative, so their bits are in the same order, and a minimum of integers vectorises."""
    least = reinterpret(distances[0], np.int32)
    for other in range(len(distances)):
        least = min(least, reinterpret(distances[other], np.int32))
    return reinterpret(least, np.float32)
