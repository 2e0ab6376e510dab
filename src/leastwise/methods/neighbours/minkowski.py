"""Nearest neighbours by a Minkowski distance of any power, from a scan of all the points."""

import numpy as np

from leastwise.methods.neighbours.tree import Nearest
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel


@kernel
def scan(points: Array, power: float, queries: Array, nearest: Nearest) -> None:
    """Fill in `nearest`, with distances that rise. An infinite power is Chebyshev's distance."""
    n_points, n_columns = points.shape
    last = nearest.distances.shape[1] - 1
    for q in range(len(queries)):
        distances = nearest.distances[q]
        indices = nearest.indices[q]
        for place in range(last + 1):
            distances[place] = np.inf
            indices[place] = 0
        for point in range(n_points):
            # No distance is less than the widest gap, which rules most points out before any power is taken.
            widest = 0.0
            for j in range(n_columns):
                widest = max(widest, abs(points[point, j] - queries[q, j]))
            if widest >= distances[last]:
                continue

            distance = widest
            if widest > 0 and power < np.inf:
                total = 0.0  # of shares of the widest gap, which cannot overflow
                for j in range(n_columns):
                    total += (abs(points[point, j] - queries[q, j]) / widest) ** power
                distance *= total ** (1 / power)
            if distance >= distances[last]:
                continue

            place = last
            while place > 0 and distances[place - 1] > distance:
                distances[place] = distances[place - 1]
                indices[place] = indices[place - 1]
                place -= 1
            distances[place] = distance
            indices[place] = point
