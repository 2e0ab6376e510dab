"""A Gaussian process in each cell, with the kernel (1 + smoothness * d) exp(-d) at a distance d.

A smoothness of 0 gives the Laplace kernel, and 1 the Matérn 3/2. It is learned with the embedding and the penalty, by
the marginal likelihood.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.embedded.cells import Visits, measure_cell
from leastwise.methods.embedded.distances import distances_among
from leastwise.methods.embedded.learning import Rows, Sizes, embed
from leastwise.methods.embedded.model import InCells
from leastwise.methods.kernel.adam import Adam
from leastwise.methods.state import require
from leastwise.runtime import lapack, threads
from leastwise.runtime.arrays import Array, Singles, aligned_zeros
from leastwise.runtime.exponential import decay, exp_single
from leastwise.runtime.kernel import kernel, step, summing_kernel

_FIRST_LOG_PENALTY, _FIRST_LOGIT_OF_SMOOTHNESS = -3.0, -1.0
_MOST_LOG = 8.0  # of either, in size
_SPEED = 2  # of those two, against the embedding's
# Single precision needs this much on the diagonal, and now and then these multiples of it.
_LEAST_NOISE = 3e-4
_JITTERS = (1, 10, 1000)
UNRELATED = np.float32(25)  # further, products of similarities would be subnormal, which is slow
# In single precision, a prediction is off by up to 4e-7 of the target's spread times the length of its cell's duals.
_LONGEST_SINGLE_DUALS = 64
_LEAST_VARIANCE = 1e-12  # a neighbourhood can have one target throughout


class _ByCell(NamedTuple):
    coordinates: Array
    means: Array
    duals: Array


@dataclass(frozen=True)
class RoughKernel(InCells):
    smoothness: float
    means: Singles  # (partitions, cells)
    duals: Singles  # (partitions, points), each in its partition's order

    @cached_property
    def precision(self) -> type[np.floating]:
        """Where there is little noise, the duals are large and nearly cancel, so that rounding shows in their sum."""
        squares = np.add.reduceat(self.duals.astype(float) ** 2, [span.start for span in self.cells.spans], axis=1)
        return np.float64 if squares.max() > _LONGEST_SINGLE_DUALS**2 else np.float32

    @cached_property
    def by_cell(self) -> _ByCell:
        duals = self.cells.in_vectors(self.duals, self.precision)
        return _ByCell(coordinates=self.cells.coordinates(self.precision), means=self.means, duals=duals)

    def add_predictions(self, by_cell: _ByCell, points: Array, totals: Array) -> None:
        add = _add_predictions if self.precision == np.float32 else _add_precise_predictions
        visits = self.cells.visits(points)
        squares = aligned_zeros(by_cell.duals.shape[2:], self.precision)
        add(by_cell, self.precision(self.smoothness), points.astype(self.precision), visits, squares, totals)

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        require(self.duals.shape == self.cells.orders.shape, "coefficients")
        require(self.means.shape == (len(self.duals), len(self.cells.spans)), "means of cells")


class Likelihood:
    """The log marginal likelihood of a batch about its mean, with the signal's variance at its best for that batch."""

    first_distance = 1.0

    def __init__(self) -> None:
        self.logs = np.array([_FIRST_LOG_PENALTY, _FIRST_LOGIT_OF_SMOOTHNESS])
        self.adam = Adam(momentum=0.7, memory=0.9, epsilon=1e-4)

    @property
    def smoothness(self) -> float:
        return float(1 / (1 + np.exp(-self.logs[1])))

    def noise(self, weights: Array) -> Array:
        return np.maximum(np.exp(self.logs[0]) / weights, _LEAST_NOISE)

    def factored(self, distances: Array, weights: Array) -> Array:
        """The Cholesky factor of the rows' covariance."""
        covariance = np.empty_like(distances)
        for jitter in _JITTERS:
            _write_similarities(distances, np.float32(self.smoothness), covariance)
            covariance.flat[:: len(weights) + 1] += jitter * self.noise(weights)
            if lapack.factor(covariance):
                return covariance
        raise InputError("its kernel matrix was singular")

    def slopes(self, distances: Array, batch: Rows, rate: float) -> Array:
        y = batch.y - _mean(batch)
        factored = self.factored(distances, batch.weights)
        dual = lapack.solve(factored, y)
        dual /= np.sqrt(max(float(dual @ y) / len(y), _LEAST_VARIANCE))
        lapack.invert(factored)
        inverse = factored

        smoothness = self.smoothness
        upper = np.zeros_like(distances)
        smoothness_slope = _write_slopes(distances, np.float32(smoothness), dual, inverse, upper)
        penalty_slope = self.noise(batch.weights) @ (dual**2 - inverse.diagonal()) / 2
        gradient = np.array([penalty_slope, smoothness_slope * smoothness * (1 - smoothness)])
        self.logs = np.clip(self.logs + _SPEED * rate * self.adam.direction(gradient), -_MOST_LOG, _MOST_LOG)
        return upper + upper.T


def fit_rough_kernel(X: Array, y: Array, weights: Array, sizes: Sizes, seed: int) -> RoughKernel:
    likelihood = Likelihood()
    embedded = embed(X, y, weights, likelihood, sizes, seed)
    cells = embedded.cells
    spans = cells.spans
    means = np.empty((len(cells.orders), len(spans)), np.float32)
    duals = np.empty(cells.orders.shape, np.float32)

    def solve(place: tuple[int, ...]) -> None:
        partition, cell = place
        members = cells.orders[partition, spans[cell]]
        rows = embedded.rows.take(members)
        means[place] = _mean(rows)
        factored = likelihood.factored(distances_among(cells.points[members]), rows.weights)
        duals[partition, spans[cell]] = lapack.solve(factored, rows.y - means[place])

    threads.each(solve, np.ndindex(means.shape))
    return RoughKernel(
        embedding=embedded.embedding,
        cells=cells,
        centre=embedded.centre,
        spread=embedded.spread,
        smoothness=likelihood.smoothness,
        means=means,
        duals=duals,
    )


def _mean(rows: Rows) -> np.float32:
    return rows.weights @ rows.y / rows.weights.sum()


@step
def _similarity(distance: np.float32, smoothness: np.float32) -> np.float32:
    distance = min(distance, UNRELATED)
    return (np.float32(1) + smoothness * distance) * exp_single(-distance)


@kernel
def _write_similarities(distances: Array, smoothness: np.float32, out: Array) -> None:
    """The upper triangle."""
    for i in range(len(out)):
        from_diagonal = distances[i, i:]
        similarities = out[i, i:]
        for j in range(len(similarities)):
            similarities[j] = _similarity(from_diagonal[j], smoothness)


@summing_kernel
def _write_slopes(distances: Array, smoothness: np.float32, dual: Array, inverse: Array, out: Array) -> float:
    """Write the upper triangle of the likelihood's slopes in the distances, and return its slope in the smoothness."""
    total = np.float32(0)
    for i in range(len(out)):
        own_dual = dual[i]
        duals, inverses, from_diagonal, slopes = dual[i:], inverse[i, i:], distances[i, i:], out[i, i:]
        for j in range(len(slopes)):
            distance = min(from_diagonal[j], UNRELATED)
            decayed = (own_dual * duals[j] - inverses[j]) * exp_single(-distance)
            slopes[j] = decayed * (smoothness - np.float32(1) - smoothness * distance)
            total += decayed * distance
    return float(total)


@summing_kernel
def _add_predictions(
    cells: _ByCell, smoothness: np.float32, points: Array, visits: Visits, squares: Array, totals: Array
) -> None:
    for partition in range(len(visits.rows)):
        for row in visits.rows[partition]:
            cell = visits.cells[partition, row]
            measure_cell(cells.coordinates[partition, cell], points[row], squares)
            duals = cells.duals[partition, cell]
            total = cells.means[partition, cell]
            for other in range(len(squares)):
                total += duals[other] * _similarity(np.sqrt(squares[other]), smoothness)
            totals[row] += total


@summing_kernel
def _add_precise_predictions(
    cells: _ByCell, smoothness: float, points: Array, visits: Visits, squares: Array, totals: Array
) -> None:
    for partition in range(len(visits.rows)):
        for row in visits.rows[partition]:
            cell = visits.cells[partition, row]
            measure_cell(cells.coordinates[partition, cell], points[row], squares)
            duals = cells.duals[partition, cell]
            total = np.float64(cells.means[partition, cell])
            for other in range(len(squares)):
                distance = min(np.sqrt(squares[other]), UNRELATED)
                total += duals[other] * (1 + smoothness * distance) * decay(distance)
            totals[row] += total
