"""Local regression on several columns, among the neighbours that a search has found."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.neighbours.local_system import Fits, Smoother, System, closeness, solve
from leastwise.methods.neighbours.points import Neighbours, PointArrays
from leastwise.methods.rounding import DOUBLE_ROUNDING
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step, summing_kernel


class Design(NamedTuple):
    """Room for one neighbourhood. Every array runs along its points."""

    columns: Array  # each term, and last the target
    weights: Array
    weighted_column: Array

    @classmethod
    def empty(cls, terms: int, n_points: int) -> "Design":
        return cls(
            columns=np.empty((terms + 1, n_points)), weights=np.empty(n_points), weighted_column=np.empty(n_points)
        )


class _Ball(NamedTuple):
    size: int  # in points
    radius: float
    inner_rows: float  # those that are not on its edge
    edge_rows: float


@step
def _ball(distances: Array, indices: Array, counts: Array, k: int) -> _Ball:
    """The points that hold the k nearest rows, and any that tie with the last."""
    size = 0
    rows = 0.0
    while size < len(indices) and rows < k:
        rows += counts[indices[size]]
        size += 1
    radius = distances[size - 1]
    while size < len(indices) and distances[size] <= radius * (1 + TIE):
        rows += counts[indices[size]]
        size += 1

    edge_rows = 0.0
    inner_size = size
    while inner_size and distances[inner_size - 1] >= radius * (1 - TIE):
        inner_size -= 1
        edge_rows += counts[indices[inner_size]]
    return _Ball(size=size, radius=radius, inner_rows=rows - edge_rows, edge_rows=edge_rows)


@step
def _offset(value: float, origin: float) -> float:
    """Zero if only rounding parts the two: a column can be constant in a neighbourhood and vary elsewhere."""
    offset = value - origin
    return offset if abs(offset) > DOUBLE_ROUNDING * abs(origin) else 0.0


@summing_kernel
def fit_among_neighbours(
    points: PointArrays, X: Array, found: Neighbours, smoother: Smoother, design: Design, system: System, fits: Fits
) -> None:
    """The terms are 1, then each column, then the products of each pair of columns, as far as the degree allows."""
    columns, weights, weighted_column = design
    p = X.shape[1]
    terms = len(system.query)
    linear_terms = p if smoother.degree else 0
    for q in range(len(found.rows)):
        row = found.rows[q]
        distances = found.distances[q]
        indices = found.indices[q]
        nearest = indices[0]
        origin = points.targets[nearest, 0]
        for setting in range(len(smoother.ks)):
            k = smoother.ks[setting]
            ball = _ball(distances, indices, points.counts, k)
            size = ball.size
            unit = 1 / ball.radius if ball.radius > 0 else 0.0
            edge_share = min((k - ball.inner_rows) / ball.edge_rows, 1.0)
            tricube = smoother.tricube and ball.inner_rows > 0  # it gives the edge no weight

            # The terms of each neighbour, and of the query.
            for m in range(size):
                point = indices[m]
                columns[0, m] = 1.0
                columns[terms, m] = points.targets[point, 0] - origin
                weights[m] = points.weights[point] * closeness(distances[m] * unit, tricube, edge_share)
                for j in range(linear_terms):
                    columns[1 + j, m] = _offset(points.locations[point, j], points.locations[nearest, j]) * unit
            system.query[0] = 1.0
            term = 1 + p
            for j in range(linear_terms):
                system.query[1 + j] = (X[row, j] - points.locations[nearest, j]) * unit
                if smoother.degree == 2:
                    for other in range(j + 1):
                        system.query[term] = system.query[1 + j] * system.query[1 + other]
                        for m in range(size):
                            columns[term, m] = columns[1 + j, m] * columns[1 + other, m]
                        term += 1

            # The normal equations. The target's products with the terms are their right side.
            for j in range(terms + 1):
                for m in range(size):
                    weighted_column[m] = weights[m] * columns[j, m]
                products = system.gram[j] if j < terms else system.right
                for other in range(min(j + 1, terms)):
                    column = columns[other]
                    total = 0.0
                    for m in range(size):
                        total += weighted_column[m] * column[m]
                    penalty = smoother.ridge * system.gram[0, 0] / p if j == other > 0 else 0.0
                    products[other] = total + penalty
            fits.values[setting, row] = origin + solve(system)

            if smoother.with_variance:
                variance = 0.0
                for m in range(size):
                    influence = 0.0
                    for j in range(terms):
                        influence += system.query[j] * columns[j, m]
                    variance += (weights[m] * influence) ** 2 / points.weights[indices[m]]
                fits.variances[setting, row] = variance
                fits.leverages[setting, row] = system.query[0]
